"""Sales exports as one frame of rows in time order, each a sale, a return or an adjustment."""

from collections import defaultdict
from datetime import date, datetime

import polars as pl

from restock.contract.errors import InputError
from restock.contract.events import MAIN_LOCATION, MAX_QUANTITY
from restock.engine.calendar import Calendar, to_instant
from restock.files.limits import MAX_MONEY
from restock.files.reading import Reading
from restock.files.sales.days_covered import stray_days
from restock.files.sales.layouts import place_online_orders, reshape
from restock.files.sales.row_ranks import ranked
from restock.files.sources import Source
from restock.files.tables import cells, dates
from restock.files.tables.columns import SALES
from restock.files.tables.long_frames import keep_rows, map_distinct, sort_rows
from restock.files.tables.table import Table

KIND = pl.Enum(["sale", "return", "adjustment"])
_SLOT = ["location", "sku", "instant"]
_ORDER = pl.col("instant") * 2 + (pl.col("quantity") < 0)
"""A return follows the sales of its moment, so it finds the one it cancels whichever way the file is sorted."""


def read_sales(reading: Reading, calendar: Calendar, now: int) -> pl.DataFrame:
    """The columns are those of `History.sales`."""
    frames = [_read_file(source, reading) for source in reading.sources.sales]
    place_online_orders(frames, reading)
    # Each is let go as it is taken, so that sorting can free its columns.
    frames = [ranked(sort_rows(_dated(frames.pop(0), calendar), _ORDER)) for _ in reading.sources.sales]
    sales = frames.pop() if len(frames) == 1 else sort_rows(_merge(frames, reading), _ORDER)
    if strays := stray_days(sales["date"], now):
        stray = sales["date"].is_in(list(strays))
        for (day,), rows in sales.filter(stray).group_by("date"):
            _reject(rows, strays[day], reading)
        sales = keep_rows(sales, ~stray)
    _note_offsets(sales["time"], calendar, reading)
    _note_near_twins(sales["sku"], reading)
    return _classify(sales, reading)


def net_sales(sales: pl.DataFrame, period_days: int) -> pl.DataFrame:
    """Units sold by `date` (a period's first day), `location` and `sku`, less the sales that returns cancel."""
    keys = ["date", "location", "sku"]
    net = (pl.col("type") == "sale").sum().cast(pl.Int64) - (pl.col("type") == "return").sum()
    return (
        sales.lazy()
        .with_columns(pl.col("date").dt.truncate("1w" if period_days == 7 else "1d"))
        .filter(pl.col("type") != "adjustment")
        .group_by(*keys, "quantity")
        .agg(times=net.clip(0))
        .group_by(keys)
        .agg((pl.col("quantity") * pl.col("times")).sum())
        .sort(keys)
        .collect()
    )


def _read_file(source: Source, reading: Reading) -> pl.DataFrame:
    table = Table(source, SALES, reading)
    reshape(table)
    table.begin()
    time = table.time("date").alias("time")
    if "time" in table:
        clock = table.read("time", dates.read_clock, pl.String)
        joined = (time.cast(pl.String).str.head(10) + "T" + clock).str.strip_suffix("T00:00:00")
        time = joined.fill_null(time.cast(pl.String)).cast(pl.Categorical).alias("time")
    values = [time, table.text("sku")]
    if "location" in table:
        values.append(table.name("location", required=True))
    if "quantity" in table:
        quantity = table.number("quantity", MAX_QUANTITY, required=True)
    else:
        _require_till_lines(table, time)
        quantity = pl.repeat(1.0, len(time), eager=True).alias("quantity")
    values += [quantity, *_price(table, quantity)]
    readers = {"promo": table.share, "in_stock": table.flag, "category": table.label, "name": table.label}
    values += [read(field) for field, read in readers.items() if field in table]
    if "out_of_stock" in table and "in_stock" not in table:
        values.append((~table.flag("out_of_stock")).alias("in_stock"))
    if reading.sources.tickets and "ticket" in table:
        values.append(table.label("ticket"))
    del time, quantity
    frame = table.finish(values)
    return frame if "location" in table else frame.with_columns(location=pl.lit(MAIN_LOCATION, pl.Categorical))


def _price(table: Table, quantity: pl.Series) -> list[pl.Series]:
    if "price" in table:
        table.columns.pop("amount", None)
        price = table.number("price", MAX_MONEY)
    elif "amount" in table:
        each = table.number("amount", MAX_MONEY) / quantity.abs().replace(0, None)
        price = each.round(4).clip(-MAX_MONEY, MAX_MONEY)
    else:
        return []
    table.reject((price < 0) & (quantity > 0), "a negative price for a positive quantity: neither a sale nor a return")
    return [(price.abs() if (price < 0).any() else price).alias("price")]


def _require_till_lines(table: Table, time: pl.Series) -> None:
    """A row may stand for one unit only where the rows are till lines, and no other column could be the quantity."""
    if table.reading.sources.columns.get("quantity") != "":
        numeric = [
            header
            for name, header in table.unused().items()
            if any(cells.readings(str(cell)) and not cells.is_money(cell) for cell in table.cells[name].head(20))
        ]
        timed = any("T" in text for text in time.unique().drop_nulls())
        repeats = table.cells.select(
            table.columns[f] for f in ("date", "location", "sku") if f in table
        ).is_duplicated()
        if numeric or not (timed or "ticket" in table or repeats.any()):
            raise InputError(
                f"{table.source} has no quantity column. Name it with --column quantity={(numeric or ['HEADER'])[0]}, "
                "or add --column quantity= if each row is one unit"
            )
    table.reading.notes.append(f"{table.source.name} has no quantity column: each row is one unit.")


def _dated(frame: pl.DataFrame, calendar: Calendar) -> pl.DataFrame:
    """Add each row's instant and business day, by its location's time zone."""
    zones = {calendar.zone(location): location for location in frame["location"].unique()}
    instant, day = _in_zone(frame["time"], next(iter(zones.values()), None), calendar)
    for zone, location in list(zones.items())[1:]:
        here = map_distinct(frame["location"], calendar.zone, pl.Categorical) == zone
        own_instant, own_day = _in_zone(frame["time"], location, calendar)
        instant, day = own_instant.zip_with(here, instant), own_day.zip_with(here, day)
    return frame.with_columns(instant=instant, date=day)


def _in_zone(times: pl.Series, location: str | None, calendar: Calendar) -> tuple[pl.Series, pl.Series]:
    def day(text: str) -> date:
        moment = datetime.fromisoformat(text)
        return calendar.date_at(to_instant(moment), location) if moment.tzinfo else moment.date()

    return map_distinct(times, lambda text: calendar.instant(text, location), pl.Int64), map_distinct(
        times, day, pl.Date
    )


def _merge(frames: list[pl.DataFrame], reading: Reading) -> pl.DataFrame:
    """Count once what several exports hold. Where they differ, the one that reaches further is believed."""
    frames = sorted(frames, key=lambda frame: frame.select(pl.col("instant").max().fill_null(0)).item())
    sales = pl.concat(frames, how="diagonal")
    key = [*_SLOT, "rank"]
    kept = sales.select(pl.struct(key).is_last_distinct()).to_series()
    sales, repeats = sales.filter(kept), sales.filter(~kept)
    differing = repeats.join(sales, on=[*key, "quantity"], how="anti")
    _reject(differing, "another file has a different quantity for this SKU and time", reading)
    if repeats.height:
        reading.notes.append(f"{repeats.height:,} rows are in more than one file, and count once.")
    return sales


def _reject(rows: pl.DataFrame, cause: str, reading: Reading) -> None:
    for line, time, location, sku, quantity in rows.select("line", "time", "location", "sku", "quantity").iter_rows():
        reading.reject(line, cause, f"{time},{location},{sku},{quantity:g}")


def _note_offsets(times: pl.Series, calendar: Calendar, reading: Reading) -> None:
    if calendar.zones == ["UTC"] and len(times) and datetime.fromisoformat(times[0]).utcoffset():
        reading.warnings.append(f"Times are like {times[0]}, but days end at midnight UTC: give your --timezone.")


def _note_near_twins(skus: pl.Series, reading: Reading) -> None:
    spellings = defaultdict(list)
    for sku in sorted(skus.unique()):
        spellings[cells.spelling(sku)].append(sku)
    if twins := [names for names in spellings.values() if len(names) > 1]:
        example = " and ".join(map(repr, twins[0]))
        reading.warnings.append(f"SKUs that differ only in case are kept apart: {example} ({len(twins):,} such).")


def _classify(sales: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """Goods that move at no price are write-offs, samples or corrections, unless the item is always free."""
    quantity, unpaid = pl.col("quantity"), pl.lit(False)
    if "price" in sales.columns:
        priced = sales["sku"].filter(sales["price"] > 0).unique()
        if len(priced):
            unpaid = (pl.col("price") == 0) & ((quantity < 0) | (quantity > 0) & pl.col("sku").is_in(priced.implode()))
    kind = (
        pl.when(unpaid)
        .then(pl.lit("adjustment", KIND))
        .when(quantity < 0)
        .then(pl.lit("return", KIND))
        .otherwise(pl.lit("sale", KIND))
    )
    sales = sales.with_columns(type=kind)
    if (sales["type"] != "sale").any():
        sales = sales.with_columns(quantity=pl.when(unpaid).then(-quantity.abs()).otherwise(quantity.abs()))
    if "price" in sales.columns and (sales["price"] == 0).any():
        sales = sales.with_columns(pl.col("price").replace(0, None))
    if "in_stock" in sales.columns:
        sales = sales.with_columns(pl.col("in_stock").fill_null(True))
    if returns := (sales["type"] == "return").sum():
        reading.notes.append(f"{returns:,} negative rows are returns: each cancels a like sale in its period, if any.")
    if adjustments := (sales["type"] == "adjustment").sum():
        reading.notes.append(f"{adjustments:,} rows at a price of zero are write-offs or the like, not demand.")
    return sales
