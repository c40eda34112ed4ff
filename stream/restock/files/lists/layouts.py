"""Puts a list into shape: the tills' own exports, and columns that stand in for one another."""

import polars as pl

from restock.files.tables import cells, columns
from restock.files.tables.header_words import meanings
from restock.files.tables.table import Table
from restock.files.vendors import shopify, square

_INCOMING = ("incoming", *columns.STOCK.fields["incoming"].split(","))


def prepare(table: Table) -> None:
    """Leave the table with a row for each SKU and its fields in the right columns, or say all that it lacks."""
    if shopify.is_variants(table):
        shopify.reshape_variants(table)
    elif square.is_library(table):
        square.reshape_library(table)
    elif "sku" not in table and (name := table.columns.pop("name", None) or table.find("description", "name")):
        table.assign("sku", name)
    if table.layout is columns.STOCK:
        _stock_to_sell(table)
    elif table.layout is columns.OPEN_ORDERS and table.source == table.reading.sources.stock:
        _incoming_stock(table)
    elif "quantity" in table and table.columns["quantity"] == table.find(*columns.OUTSTANDING.split(",")):
        table.columns.pop("received", None)
    table.begin()


def _stock_to_sell(table: Table) -> None:
    """Choose the column of stock.

    `available` is used in place of `on_hand`, unless there is a `reserved` to subtract.
    """
    available = table.columns["available"] if table.has("available") else None
    table.columns.pop("available", None)
    if available and "reserved" not in table:
        table.assign("on_hand", available)
    if "on_hand" in table and "available" in meanings(table.title("on_hand")):
        table.columns.pop("reserved", None)
    if not table.has("incoming"):
        table.columns.pop("incoming", None)


def _incoming_stock(table: Table) -> None:
    """The stock file as the list of open orders: each row's incoming units, if it has any."""
    if incoming := table.find(table.reading.sources.columns_of("stock").get("incoming") or "incoming", *_INCOMING):
        table.columns = {field: name for field, name in table.columns.items() if field in ("sku", "location", "due")}
        table.columns["quantity"] = incoming
        table.keep(pl.lit(table.where(incoming, lambda cell: max(cells.readings(cell).values(), default=0) > 0)))
