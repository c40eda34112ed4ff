"""Square's exports: item sales, and the item library, which is both the catalogue and the stock."""

import polars as pl

from restock.files.formats.reader import COMPONENTS, has_sheet
from restock.files.reading import Reading
from restock.files.tables.cells import read_label, readings
from restock.files.tables.columns import ITEMS
from restock.files.tables.long_frames import map_distinct
from restock.files.tables.sheet import Sheet

_ONLY_VARIATION = "Regular"
_QUANTITY_AT = "current quantity "


def is_item_sales(table: Sheet) -> bool:
    return all(map(table.find, ("Item", "Qty", "Price Point Name")))


def reshape_item_sales(table: Sheet) -> None:
    name = _full_name(table.text_of("Item"), table.text_of("Price Point Name"))
    table.name_missing_skus(table.text_of("SKU"), name)
    table.derive("name", name, of=["Item", "Price Point Name"])
    if table.find("Category"):
        table.derive("category", table.text_of("Category").replace("None", None), of=["Category"])


def _full_name(item: pl.Expr, variation: pl.Expr) -> pl.Expr:
    """An item's name with its variation, which tells its sizes apart."""
    return pl.concat_str(item, variation.replace(_ONLY_VARIATION, None), separator=" - ", ignore_nulls=True)


def is_library(table: Sheet) -> bool:
    return all(map(table.find, ("Item Name", "Variation Name", "SKU")))


def reshape_library(table: Sheet) -> None:
    name = _full_name(table.text_of("Item Name"), table.text_of("Variation Name"))
    table.name_missing_skus(table.text_of("SKU"), name)
    if table.layout is ITEMS:
        table.derive("name", name, of=["Item Name", "Variation Name"])
        table.assign("supplier_sku", table.find("Default Vendor Code"))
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


def convert_sell_by_units(frames: list[pl.DataFrame], reading: Reading) -> None:
    """Sales of a sell-by unit become sales of the item that is stocked: two glasses are 0.4 of a bottle."""
    if not (shares := _sell_by_units(reading)):
        return
    for n, frame in enumerate(frames):
        share = map_distinct(frame["sku"], lambda sku: shares[sku][1] if sku in shares else None, pl.Float64)
        frames[n] = frame.with_columns(
            map_distinct(frame["sku"], lambda sku: shares[sku][0] if sku in shares else sku, pl.Categorical),
            (pl.col("quantity") * share.fill_null(1)).round(6),
            *(pl.when(share.is_null()).then(field) for field in ("price", "name") if field in frame.columns),
        )
    reading.notes.append(f"Sales of {len(shares):,} sell-by unit(s) count for the items that are stocked.")


def _sell_by_units(reading: Reading) -> dict[str, tuple[str, float]]:
    """For each, the stocked SKU and how much of it one unit is. Only the library's workbook has that sheet."""
    lists = reading.sources.items, reading.sources.stock
    if (source := next((each for each in lists if has_sheet(each, COMPONENTS)), None)) is None:
        return {}
    sheet = Sheet(source, ITEMS, reading, COMPONENTS)
    rows = sheet.cells.with_columns(
        sku=sheet.text_of("SKU").fill_null(_full_name(sheet.text_of("Item Name"), sheet.text_of("Variation Name"))),
        handle=sheet.text_of("Reference Handle"),
        base=sheet.text_of("Stock-by Reference Handle"),
        sold=sheet.text_of("Sell-by Equivalent").fill_null("1"),
        stocked=sheet.text_of("Stock-by Equivalent").fill_null("1"),
    ).drop_nulls("sku")
    skus, shares = {handle: read_label(sku) for sku, handle in rows.select("sku", "handle").iter_rows()}, {}
    for sku, base, *amounts in rows.select("sku", "base", "sold", "stocked").drop_nulls().iter_rows():
        sold, stocked = (readings(amount).get("point", 0) for amount in amounts)
        if (stocked_sku := skus.get(base)) and sold > 0 and stocked > 0:
            shares[read_label(sku) or sku] = stocked_sku, stocked / sold
        else:
            sheet.warn(f"the sheet {COMPONENTS} does not say what {sku!r} is stocked as.")
    return shares
