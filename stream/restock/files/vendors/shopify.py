"""Shopify's exports of orders, inventory and products. Each is left with a row for each variant, in plain fields."""

import polars as pl

from restock.contract.events import MAIN_LOCATION
from restock.files.reading import Reading
from restock.files.tables import cells
from restock.files.tables.columns import ITEMS, STOCK, squash
from restock.files.tables.long_frames import map_distinct
from restock.files.tables.sheet import Sheet, text

ONLINE_LOCATION = "online"
_UNPLACED = "(online order)"
_ONLY_VARIANT = "Default Title"
_NOT_STOCKED = "not stocked"
_ORDER_FIELDS = ("Created at", "Location", "Cancelled at", "Financial Status", "Fulfillment Status")
_PRODUCT_FIELDS = ("Title", "Vendor", "Type", "Product Category", "Status", "Gift Card")
_VARIANT_HEADERS = ("handle", "title", "option", "sku", "hscode", "coo")
"""How each header of the inventory export begins, if it is not a location's name."""


def is_orders(table: Sheet) -> bool:
    return bool(table.find("Name") and table.find("Lineitem quantity"))


def reshape_orders(table: Sheet) -> None:
    """Put the export of orders into shape.

    An order's own fields are on its first line only, and `Name` is its number.
    """
    order = table.find("Name")
    assert order
    table.columns = {field: name for field, name in table.columns.items() if name != order} | {"ticket": order}
    own = filter(None, map(table.find, _ORDER_FIELDS))
    table.cells = table.cells.with_columns(text(name).forward_fill().over(text(order)) for name in own)
    is_online = text(table.columns["location"]).is_null() if "location" in table else pl.lit(True)
    if title := table.find("Lineitem name"):
        table.assign("name", title)
        sku = table.text_of("Lineitem sku")
        if table.find("Lineitem requires shipping"):
            _mark_goods(table, title, is_online, sku)
        table.name_missing_skus(sku, text(title))
    if "location" in table:
        table.cells = table.cells.with_columns(text(table.columns["location"]).fill_null(_UNPLACED))
    elif not table.is_named("location"):
        table.derive("location", pl.lit(_UNPLACED))


def _mark_goods(table: Sheet, title: str, is_online: pl.Expr, sku: pl.Expr) -> None:
    """Add the column `goods`: whether a line's item is ever shipped, or null where that says nothing.

    At the till, or in a shop that only hands over, no line may require shipping.
    """
    ships = table.text_of("Lineitem requires shipping").str.to_lowercase() == "true"
    is_telling = ships.any().over("online") | (pl.col("online") & sku.is_null() & (sku.count() > 0))
    goods = pl.when(ships.any().over(title)).then(True).when(pl.col("telling").any().over(title)).then(False)
    table.cells = table.cells.with_columns(online=is_online).with_columns(telling=is_telling).with_columns(goods=goods)


def place_online_orders(frames: list[pl.DataFrame], reading: Reading) -> None:
    """Give online orders a location, the same in every file. Where there is one shop, they take its stock."""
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
    if not told and place not in shops:
        reading.online_location = place
    for n, frame in enumerate(frames):
        placed = map_distinct(frame["location"], lambda name: place if name == _UNPLACED else name, pl.Categorical)
        frames[n] = frame.with_columns(placed)


def is_variants(table: Sheet) -> bool:
    """Whether the table is the export of products or that of inventory."""
    return bool(table.find("Handle", "URL handle") and table.find("Title") and table.find("Variant SKU", "SKU"))


def reshape_variants(table: Sheet) -> None:
    """Leave a row for each variant, with its product's fields, which the export has only on the product's first row."""
    handle = table.text_of("Handle", "URL handle")
    own = filter(None, map(table.find, _PRODUCT_FIELDS))
    table.cells = table.cells.with_columns(text(name).forward_fill().over(handle) for name in own)
    options = [table.text_of(f"Option{n} Value") for n in (1, 2, 3)]
    sku, price = table.text_of("Variant SKU", "SKU"), table.text_of("Variant Price", "Price")
    table.keep(pl.coalesce(sku, price, *options).is_not_null())
    variant = pl.concat_str(options, separator=" / ", ignore_nulls=True).replace(["", _ONLY_VARIANT], None)
    name = pl.concat_str(table.text_of("Title"), variant, separator=" - ", ignore_nulls=True)  # as an order has it
    table.name_missing_skus(sku, name)
    if table.layout is ITEMS:
        _product_fields(table, name)
    elif table.layout is STOCK:
        _stock_fields(table)
    if "on_hand" in table:
        table.keep(text(table.columns["on_hand"]).str.to_lowercase().ne_missing(_NOT_STOCKED))


def _product_fields(table: Sheet, name: pl.Expr) -> None:
    table.derive("name", name, of=["Title"])
    table.assign("price", table.find("Variant Price", "Price"))
    if table.find("Type", "Product Category"):
        table.derive("category", pl.coalesce(map(table.text_of, ("Type", "Product Category"))), of=["Type"])
    if table.find("Gift Card"):
        table.assign("discontinued", table.find("Gift Card"))


def _stock_fields(table: Sheet) -> None:
    """Take what is available as the stock, as webhooks do: committed units have been counted as sold already."""
    if available := table.find("Available", "Variant Inventory Qty", "Inventory quantity"):
        table.assign("on_hand", available)
        table.assign("reserved", None)
        if table.find("Variant Inventory Tracker", "Inventory tracker"):
            table.keep(table.text_of("Variant Inventory Tracker", "Inventory tracker").is_not_null())
    elif not table.find("Location", "On hand", "Vendor") and not table.is_named("on_hand"):
        places = {header: name for name, header in table.headers().items() if not _is_about_variant(header)}
        table.columns = {"sku": table.columns["sku"]}
        table.unpivot("location", {place: {"on_hand": name} for place, name in places.items()})


def _is_about_variant(header: str) -> bool:
    return squash(header).removesuffix("name").removesuffix("value").rstrip("123") in _VARIANT_HEADERS
