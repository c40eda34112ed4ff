"""The SALES argument and the file options, for every command that reads a history.

A command decorated with `with_sources` gets them as its argument `sources`, to pass to `read_history`.
"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from restock.cli.options import option_group
from restock.contract.errors import InputError
from restock.files.sources import DateOrder, DecimalMark, Overlap, Sources


def _file(help: str, metavar: str | None = "FILE", envvar: str | None = None) -> Any:
    return Option(help=help, metavar=metavar, envvar=envvar, rich_help_panel="Files", show_default=False)


def read_sources(
    sales: Annotated[
        list[Path], Argument(metavar="SALES...", help="Sales exports (CSV, xlsx, Parquet), or events as JSON Lines.")
    ],
    stock: Annotated[Path | None, _file("Stock counts: sku, on_hand.")] = None,
    open_orders: Annotated[Path | None, _file("Orders not yet delivered: sku, quantity, due.")] = None,
    items: Annotated[Path | None, _file("Terms by SKU: supplier, lead_time_days, pack_size, unit_cost…")] = None,
    plans: Annotated[Path | None, _file("Prices and promotions ahead: sku, start, end, price, promo, uplift.")] = None,
    deliveries: Annotated[Path | None, _file("Past orders, to learn lead times: sku, ordered, received.")] = None,
    recipes: Annotated[Path | None, _file("What each SKU is made of: sku, component, quantity.")] = None,
    column: Annotated[list[str] | None, _file("Names a column, as in sku=Artikel. Repeatable.", "FIELD=HEADER")] = None,
    date_order: Annotated[DateOrder | None, _file("How to read 01/02/2026, if the file does not show.", None)] = None,
    decimal: Annotated[DecimalMark | None, _file("The decimal mark, if the file does not show.", None)] = None,
    sheet: Annotated[str | None, _file("The sheet to read, if a workbook has several alike.", "NAME")] = None,
    online_location: Annotated[
        str | None, _file("Where a Shopify export's online orders count.", "NAME", "RESTOCK_SHOPIFY_ONLINE_LOCATION")
    ] = None,
    overlap: Annotated[
        Overlap | None, _file("For files of the same days: add two tills, or replace a repeat.", None)
    ] = None,
    till: Annotated[str | None, _file("Marks the rows as one till's, to publish another's later.", "NAME")] = None,
    keep: Annotated[list[str] | None, _file("A status, type or item that is demand. Repeatable.", "TEXT")] = None,
    leave_out: Annotated[list[str] | None, _file("One that is not. Repeatable.", "TEXT")] = None,
) -> Sources:
    columns = {}
    for pair in column or []:
        field, equals, header = pair.partition("=")
        if not equals:
            raise InputError(f"--column takes FIELD=HEADER, as in sku=Artikel, not {pair!r}")
        columns[field.strip().lower()] = header.strip()
    return Sources(
        sales,
        stock,
        open_orders,
        items,
        plans,
        deliveries,
        columns,
        date_order,
        decimal,
        sheet,
        online_location,
        overlap,
        till,
        keep or (),
        leave_out or (),
        recipes=recipes,
    )


with_sources = option_group("sources", read_sources)
