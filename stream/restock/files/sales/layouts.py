"""Sales exports that are not a plain row for each sale: wide sheets, and Shopify's and Square's own."""

import polars as pl

from restock.contract.errors import InputError
from restock.contract.events import MAIN_LOCATION
from restock.files.reading import Reading
from restock.files.tables import cells, dates
from restock.files.tables.columns import squash
from restock.files.tables.long_frames import map_distinct
from restock.files.tables.table import Table

ONLINE_LOCATION = "online"
_UNPLACED = "(online order)"


def reshape(table: Table) -> None:
    """Leave the table with a row for each sale, and its fields in the right columns."""
    position = {squash(header): str(n) for n, header in enumerate(table.header)}
    if {"name", "lineitemquantity"} <= position.keys():
        _shopify(table, position)
    elif {"item", "qty", "pricepointname"} <= position.keys():
        _square(table, position)
    elif "date" not in table:
        _unpivot(table)
    if "quantity" in table and any(map(cells.is_money, table.distinct("quantity")[:100])):
        name = table.columns["quantity"]
        if table.cells[name].head(1000).cast(pl.String).map_elements(cells.is_money, pl.Boolean).mean() > 0.5:  # type: ignore[operator]
            raise InputError(
                f"{table.source}: the quantities are sums of money. Name the units with --column quantity=HEADER"
            )


def place_online_orders(frames: list[pl.DataFrame], reading: Reading) -> None:
    """Give Shopify's online orders a location, the same in every file. Where there is one shop, they take its stock."""
    locations = {location for frame in frames for location in frame["location"].unique()}
    if _UNPLACED not in locations:
        return
    shops, told = sorted(locations - {_UNPLACED}), reading.sources.online_location
    wanted = told or (ONLINE_LOCATION if len(shops) > 1 else shops[0] if shops else MAIN_LOCATION)
    place = next((shop for shop in shops if cells.spelling(shop) == cells.spelling(wanted)), wanted)
    lines = sum(int((frame["location"] == _UNPLACED).sum()) for frame in frames)
    said = f"Online orders name no location ({lines:,} of the rows). They count at {place!r}"
    if told or not shops:
        reading.notes.append(f"{said}.")
    elif place in shops:
        reading.notes.append(f"{said}. If they are sent from elsewhere, name it with --online-location.")
    else:
        reading.warnings.append(
            f"{said}, which needs stock of its own. If one of the shops sends them, name it with --online-location."
        )
    for n, frame in enumerate(frames):
        placed = map_distinct(frame["location"], lambda name: place if name == _UNPLACED else name, pl.Categorical)
        frames[n] = frame.with_columns(placed)


def _text(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.String).str.strip_chars().replace("", None)


def _shopify(table: Table, position: dict[str, str]) -> None:
    """An order's own fields are on its first line only, and `Name` is its number."""
    order = position["name"]
    table.columns = {field: name for field, name in table.columns.items() if name != order} | {"ticket": order}
    own = [position[name] for name in ("createdat", "location", "cancelledat") if name in position]
    table.cells = table.cells.with_columns(_text(name).forward_fill().over(order) for name in own)
    if "location" in table:
        table.cells = table.cells.with_columns(_text(table.columns["location"]).fill_null(_UNPLACED))
    if "cancelledat" in position:
        kept = table.cells.filter(pl.col(position["cancelledat"]).is_null())
        if cancelled := table.cells.height - kept.height:
            table.reading.notes.append(f"{table.source.name}: {cancelled:,} lines of cancelled orders are not demand.")
        table.cells = kept
    if "lineitemname" in position:
        table.columns["name"] = position["lineitemname"]
        _name_missing_skus(table, _text(position["lineitemname"]))


def _square(table: Table, position: dict[str, str]) -> None:
    """An item's sizes share its name, and are told apart by their price point."""
    size = _text(position["pricepointname"]).replace("Regular", None)
    _name_missing_skus(table, pl.concat_str(_text(position["item"]), size, separator=" - ", ignore_nulls=True))


def _name_missing_skus(table: Table, name: pl.Expr) -> None:
    if "sku" in table and table.columns["sku"] != table.columns.get("name"):
        sku = table.columns["sku"]
        table.cells = table.cells.with_columns(_text(sku).fill_null(name))


def _unpivot(table: Table) -> None:
    """Turn a column for each period into a row for each."""
    periods = {name: header for name, header in table.unused().items() if dates.is_date(header)}
    if len(periods) < 2:
        return
    table.columns = {field: name for field, name in table.columns.items() if field not in ("quantity", "amount")}
    table.cells = (
        table.cells.with_columns(pl.col(list(periods)).cast(pl.String).cast(pl.Categorical))
        .unpivot(list(periods), index=["line", *table.columns.values()], variable_name="date", value_name="quantity")
        .filter(_text("quantity").is_not_null() & (_text("quantity") != "-"))
        .with_columns(pl.col("date").replace_strict(periods, return_dtype=pl.Categorical))
    )
    table.columns |= {"date": "date", "quantity": "quantity"}
    table.header = ["" if str(n) in periods else header for n, header in enumerate(table.header)]
    table.reading.notes.append(f"{table.source.name} has a column for each of {len(periods):,} periods.")
