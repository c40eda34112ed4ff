"""Sales exports as one frame of rows in time order, each a sale, a return or an adjustment."""

from collections import defaultdict
from datetime import date, datetime

import polars as pl

from restock.contract.events import MAIN_LOCATION
from restock.contract.fields import MAX_QUANTITY
from restock.engine.calendar import Calendar, to_instant
from restock.files.limits import MAX_MONEY
from restock.files.reading import Reading
from restock.files.sales.days_covered import stray_days
from restock.files.sales.layouts import reshape
from restock.files.sales.not_demand import leave_out
from restock.files.sales.overlaps import merge
from restock.files.sales.quantities import require_units
from restock.files.sales.row_ranks import ranked
from restock.files.sources import Source
from restock.files.tables import cells, dates
from restock.files.tables.columns import SALES
from restock.files.tables.long_frames import keep_rows, map_distinct, sort_rows
from restock.files.tables.table import Table
from restock.files.vendors.shopify import place_online_orders
from restock.files.vendors.square import convert_sell_by_units

KIND = pl.Enum(["sale", "return", "adjustment"])
_ORDER = pl.col("instant") * 2 + (pl.col("quantity") < 0)
"""A return follows the sales of its moment, so that stock moves alike whichever way the file is sorted."""


def read_sales(reading: Reading, calendar: Calendar, now: int) -> pl.DataFrame:
    """The columns are those of `History.sales`."""
    frames = [_read_file(source, reading) for source in reading.sources.sales]
    place_online_orders(frames, reading)
    convert_sell_by_units(frames, reading)
    # Each is let go as it is taken, so that sorting can free its columns.
    frames = [ranked(sort_rows(_dated(frames.pop(0), calendar), _ORDER)) for _ in reading.sources.sales]
    sales = frames.pop() if len(frames) == 1 else ranked(sort_rows(merge(frames, reading), _ORDER))
    if strays := stray_days(sales["date"], now):
        stray = sales["date"].is_in(list(strays))
        for (day,), rows in sales.filter(stray).group_by("date"):
            reading.reject_sales(rows, strays[day])
        sales = keep_rows(sales, ~stray)
    _note_offsets(sales["time"], calendar, reading)
    _note_near_twins(sales["sku"], reading)
    return _classify(sales, reading)


def net_sales(sales: pl.DataFrame, period_days: int) -> pl.DataFrame:
    """Units sold by `date` (a period's first day), `location` and `sku`, less returns, down to zero."""
    keys = ["date", "location", "sku"]
    net = pl.when(pl.col("type") == "sale").then("quantity").otherwise(-pl.col("quantity"))
    return (
        sales.lazy()
        .with_columns(pl.col("date").dt.truncate("1w" if period_days == 7 else "1d"), quantity=net)
        .filter(pl.col("type") != "adjustment")
        .group_by(keys)
        .agg(pl.col("quantity").sum().round(6).clip(0))
        .sort(keys)
        .collect()
    )


def prepare(table: Table) -> None:
    """Leave a table of sales with a row for each, or say all that it lacks."""
    reshape(table)
    require_units(table)
    table.begin()


def _read_file(source: Source, reading: Reading) -> pl.DataFrame:
    table = Table(source, SALES, reading)
    prepare(table)
    is_return = leave_out(table)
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
        table.note("it has no quantity column, so each row is one unit.")
        quantity = pl.repeat(1.0, len(time), eager=True).alias("quantity")
    if is_return.any():
        quantity = (-quantity.abs()).zip_with(is_return, quantity)
    values += [quantity, *_price(table, quantity)]
    readers = {"promo": table.share, "in_stock": table.flag, "category": table.label, "name": table.label}
    values += [read(field) for field, read in readers.items() if field in table]
    if "out_of_stock" in table and "in_stock" not in table:
        values.append((~table.flag("out_of_stock")).alias("in_stock"))
    if reading.sources.tickets and "ticket" in table:
        values.append(table.label("ticket"))
    if len(reading.sources.sales) > 1:
        witnesses = {"till": "till", "ticket": "receipt"}
        values += [table.label(field).alias(name) for field, name in witnesses.items() if field in table]
    else:
        table.columns.pop("till", None)
    del time, quantity, is_return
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
        reading.notes.append(f"{returns:,} negative rows are returns: they come off their period's sales.")
    if adjustments := (sales["type"] == "adjustment").sum():
        reading.notes.append(f"{adjustments:,} rows at a price of zero are write-offs or the like, not demand.")
    return sales
