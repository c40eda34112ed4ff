"""Sales exports as one frame of rows in time order, each a sale, a return or an adjustment."""

from datetime import datetime
from pathlib import Path

import polars as pl

from restock.contract.errors import InputError
from restock.contract.events import MAIN_LOCATION, MAX_QUANTITY
from restock.engine.calendar import Calendar
from restock.files import cells, dates
from restock.files.columns import SALES
from restock.files.shapes import reshape
from restock.files.span import stray_days
from restock.files.tables import Reading, Table, map_distinct

MAX_MONEY = 1e12
KIND = pl.Enum(["sale", "return", "adjustment"])
_SLOT = ["location", "sku", "instant"]


def read_sales(reading: Reading, calendar: Calendar, now: int) -> pl.DataFrame:
    """The columns are those of `History.sales`."""
    frames = [_place(_read_file(path, reading), calendar) for path in reading.sources.sales]
    frames = [frame.with_columns(rank=_rank(frame)) for frame in frames]
    sales = frames.pop() if len(frames) == 1 else _merge(frames, reading)
    for day, cause in stray_days(sales["date"], now).items():
        _reject(sales.filter(pl.col("date") == day), cause, reading)
        sales = sales.filter(pl.col("date") != day)
    sales = _classify(sales, reading)
    # A return follows the sales of its moment, so that it finds the one it cancels whichever way the file is sorted.
    order = sales["instant"] * 2 + (sales["type"] == "return")
    return sales if order.is_sorted() else sales.sort(order, maintain_order=True)


def _read_file(path: Path, reading: Reading) -> pl.DataFrame:
    table = Table(path, SALES, reading)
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
    if reading.sources.tickets and "ticket" in table:
        values.append(table.label("ticket"))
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
    return [price.abs().alias("price")]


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
                f"{table.path} has no quantity column. Name it with --column quantity={(numeric or ['HEADER'])[0]}, "
                "or add --column quantity= if each row is one unit"
            )
    table.reading.notes.append(f"{table.path.name} has no quantity column: each row is one unit.")


def _place(frame: pl.DataFrame, calendar: Calendar) -> pl.DataFrame:
    """Add each row's instant and business day, by its location's time zone."""
    by_zone = {calendar.zone(location): location for location in frame["location"].unique()} or {"": None}
    placed: list[pl.Series] = []
    for zone, location in by_zone.items():
        instant = map_distinct(frame["time"], lambda text, at=location: calendar.instant(text, at), pl.Int64)  # type: ignore[misc]
        day = map_distinct(frame["time"], lambda text, at=location: _day(text, at, calendar), pl.Date)  # type: ignore[misc]
        if placed:
            here = map_distinct(frame["location"], calendar.zone, pl.Categorical) == zone
            instant, day = instant.zip_with(here, placed[0]), day.zip_with(here, placed[1])
        placed = [instant, day]
    return frame.with_columns(instant=placed[0], date=placed[1])


def _day(text: str, location: str | None, calendar: Calendar) -> object:
    moment = datetime.fromisoformat(text)
    return calendar.date_at(calendar.instant(text, location), location) if moment.tzinfo else moment.date()


def _rank(frame: pl.DataFrame) -> pl.Series:
    """Each row's place, from 1, among its series' rows of the same moment."""
    order = frame.select(
        pl.arg_sort_by([pl.col(name).to_physical() for name in _SLOT], maintain_order=True)
    ).to_series()
    starts = pl.repeat(False, frame.height, eager=True)
    for name in _SLOT:
        column = frame[name].to_physical().gather(order)
        starts |= column.ne_missing(column.shift())
    position = pl.int_range(frame.height, dtype=pl.UInt32, eager=True)
    rank = position - (position * starts).cum_max() + 1
    return position.scatter(order, rank)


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
    sales = sales.with_columns(type=kind, quantity=pl.when(unpaid).then(-quantity.abs()).otherwise(quantity.abs()))
    if "price" in sales.columns:
        sales = sales.with_columns(pl.col("price").replace(0, None))
    if "in_stock" in sales.columns:
        sales = sales.with_columns(pl.col("in_stock").fill_null(True))
    if returns := (sales["type"] == "return").sum():
        reading.notes.append(f"{returns:,} negative rows are returns: each cancels a like sale in its period, if any.")
    if adjustments := (sales["type"] == "adjustment").sum():
        reading.notes.append(f"{adjustments:,} rows at a price of zero are write-offs or the like, not demand.")
    return sales
