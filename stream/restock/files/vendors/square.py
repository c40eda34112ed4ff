"""Square's exports: item sales, and the item library, which is both the catalogue and the stock."""

import polars as pl

from restock.files.tables.columns import ITEMS
from restock.files.tables.sheet import Sheet

_ONLY_VARIATION = "Regular"
_QUANTITY_AT = "current quantity "


def is_item_sales(table: Sheet) -> bool:
    return all(map(table.find, ("Item", "Qty", "Price Point Name")))


def reshape_item_sales(table: Sheet) -> None:
    name = _full_name(table.text_of("Item"), table.text_of("Price Point Name"))
    table.name_missing_skus(table.text_of("SKU"), name)
    table.derive("name", name, of=["Item", "Price Point Name"])


def _full_name(item: pl.Expr, variation: pl.Expr) -> pl.Expr:
    """An item's sizes share its name, and are told apart by their variation."""
    return pl.concat_str(item, variation.replace(_ONLY_VARIATION, None), separator=" - ", ignore_nulls=True)


def is_library(table: Sheet) -> bool:
    return all(map(table.find, ("Item Name", "Variation Name", "SKU")))


def reshape_library(table: Sheet) -> None:
    name = _full_name(table.text_of("Item Name"), table.text_of("Variation Name"))
    table.name_missing_skus(table.text_of("SKU"), name)
    if table.layout is ITEMS:
        table.derive("name", name, of=["Item Name", "Variation Name"])
        table.assign("category", table.find("Reporting Category", "Categories", "Category"))
        if table.find("Price"):
            table.derive("price", table.text_of("Price").replace(["variable", "Variable"], None), of=["Price"])
    elif not table.is_named("on_hand"):
        # A blank quantity is that of an item whose stock is not tracked there.
        places = {
            header[len(_QUANTITY_AT) :]: {"on_hand": column}
            for column, header in table.headers().items()
            if header.lower().startswith(_QUANTITY_AT)
        }
        if places:
            table.columns = {"sku": table.columns["sku"]}
            table.unpivot("location", places)
