"""Sales sheets that are not a plain row for each sale, and fields that only their cells can point to."""

import re
from collections import defaultdict
from contextlib import suppress
from datetime import date

import polars as pl

from restock.contract.errors import InputError
from restock.files.tables import cells, dates, periods
from restock.files.tables.header_words import UNKNOWN, meanings
from restock.files.tables.long_frames import map_distinct
from restock.files.tables.matching import fits, mostly
from restock.files.tables.sheet import Sheet, text
from restock.files.vendors import shopify, square

_MEASURES = {"quantity": "quantity", "sold": "quantity", "sale": "quantity", "price": "price", "promo": "promo"}
_NAMES_OF_AN_ITEM = 3
_MOST_LIKE_AN_SKU = ({"item"}, {"name", "code"}, {"name"}, set[str]())
"""Words of a header, the surest first."""
_PARTS = re.compile(r"[\s_:|/-]+")


def reshape(table: Sheet) -> None:
    """Leave the table with a row for each sale, and its fields in the right columns."""
    if shopify.is_orders(table):
        shopify.reshape_orders(table)
    elif square.is_item_sales(table):
        square.reshape_item_sales(table)
    else:
        _periods_across(table)
        _date_from_parts(table)
        _date_from_cells(table)
        _date_above_rows(table)
        _sku_from_cells(table)
        _items_across(table)
        _fill_down(table)
        _require_name_of_item(table)


def _periods_across(table: Sheet) -> None:
    """Unpivot a sheet that has a column for each day, week or month."""
    if table.has("date") and table.has("quantity"):
        return
    days = periods.first_days(table.unused())
    others = periods.undated([header for name, header in table.unused().items() if name not in days])
    if others and not (table.has("date") or table.has("quantity")):
        raise InputError(
            f"{table.source} has a column for each period, but headers such as {others[0]!r} and {others[-1]!r} "
            "give no dates. Write each period's first day in their place, or put the year in a row above the weeks "
            "or months"
        )
    if len(days) >= 2:
        table.columns.pop("amount", None)
        if not table.columns.keys() & {"sku", "name"} and list(table.unused().keys() - days.keys()) == ["0"]:
            table.assign("sku", "0")
        table.unpivot("date", {day: {"quantity": name} for name, day in _distinct(table, days).items()})
        table.note(f"it has a column for each of {len(days):,} periods.")


def _distinct(table: Sheet, labels: dict[str, str]) -> dict[str, str]:
    seen = set()
    for label in labels.values():
        if label in seen:
            raise InputError(f"{table.source} has two columns for {label!r}: rename one")
        seen.add(label)
    return labels


def _date_from_parts(table: Sheet) -> None:
    """Make the date from a year in one column, and a week, a month, or a month and a day in others."""
    if table.has("date") or table.is_named("date"):
        return
    parts: dict[str, str] = {}
    for name, header in table.headers().items():
        if len(words := meanings(header) - {"code", "order", "sale", "date"}) == 1 and table.sample(name):
            parts.setdefault(min(words), name)
    if "day" in parts and not fits(table.sample(parts["day"]), "numbers"):
        del parts["day"]
    units = next((units for units in (("month", "day"), ("week",), ("month",)) if set(units) <= parts.keys()), None)
    if not units or "year" not in parts:
        return

    def join(cell: str) -> str:
        year, period, *day = (part.removesuffix(".0") for part in cell.split("/"))
        with suppress(ValueError, OverflowError):
            if units == ("week",):
                return str(periods.first_day(int(year), f"W{period}" if period.isdigit() else period) or cell)
            return str(date(int(year), dates.month_number(period) or int(period), int(day[0]) if day else 1))
        return cell

    used = [parts[unit] for unit in ("year", *units)]
    written = table.cells.select(pl.concat_str(map(text, used), separator="/")).to_series()
    table.derive("date", map_distinct(written, join, pl.Categorical), of=[table.headers()[name] for name in used])


def _date_from_cells(table: Sheet) -> None:
    """Take the one column of written dates as the date, whatever it is called. Plain numbers are not taken."""
    if not (table.has("date") or "date" in table.rivals or table.is_named("date")):
        found = [name for name in table.unused() if mostly(table.sample(name), dates.is_written)]
        if len(found) == 1 and "person" not in meanings(table.headers()[found[0]]):
            table.columns["date"] = found[0]
        elif found:
            table.rivals["date"] = found


def _date_above_rows(table: Sheet) -> None:
    """Fill in the date where it stands above its rows: alone in a row, in an item's place, or above the header."""
    if table.has("date") or "date" in table.rivals:
        return

    def as_date(cell: str) -> str | None:
        return dates.unlabelled(cell) if dates.is_heading(cell) else None

    filled = [text(name) for name in table.headers()]
    alone = pl.when(pl.sum_horizontal(cell.is_not_null() for cell in filled) == 1).then(pl.coalesce(filled))
    names = [text(table.columns[field]) for field in ("sku", "name") if field in table]
    days = map_distinct(table.cells.select(pl.coalesce(alone, *names)).to_series(), as_date, pl.String)
    if days.count():
        first = as_date(" ".join(filter(None, table.above)).strip())
        table.derive("date", days.forward_fill().fill_null(pl.lit(first, pl.String)))
        has_item = pl.coalesce(names or filled).is_not_null()  # A row with none is a day's total.
        table.keep(pl.lit(days.is_null()) & has_item)
        table.note("each date stands above its rows.")


def _sku_from_cells(table: Sheet) -> None:
    """With nothing called an item, what sells goes by its name, or by the column of text that is most like one."""
    if "sku" in table or "sku" in table.rivals:
        return
    if "name" in table and table.title("name").lower() != "name":
        table.columns["sku"] = table.columns.pop("name")
    elif "quantity" in table or len(_items_in_headers(table)) < 2:
        unused = table.unused()
        unknown = {
            name: meanings(header)
            for name, header in table.headers().items()
            if table.columns.get("name") == name or name in unused
            if meanings(header) <= {UNKNOWN, "name", "code", "item", "line", "type"} and table.sample(name)
        }
        texts = [name for name in unknown if mostly(table.sample(name), _is_words)]
        tiers = ([name for name in texts if words <= unknown[name]] for words in _MOST_LIKE_AN_SKU)
        if len(found := next(filter(None, tiers), [])) == 1:
            table.columns = {field: name for field, name in table.columns.items() if name != found[0]}
            table.columns["sku"] = found[0]
        elif not unknown and "category" in table:
            table.warn(f"it names no item, so each {table.title('category')!r} was read as one.")
            table.columns["sku"] = table.columns.pop("category")
        elif unknown:
            table.rivals["sku"] = found or list(unknown)


def _is_words(cell: str) -> bool:
    return not (cells.readings(cell) or dates.is_written(cell) or cells.is_flag(cell))


def _items_across(table: Sheet) -> None:
    """Unpivot a sheet with a column for each item: `Tea`, `Buns`, or `QTY_A`, `QTY_B`, `PROMO_A`, `PROMO_B`."""
    if "sku" in table or not table.has("date"):
        return
    items = _items_in_headers(table)
    if len(items) >= 2 and table.columns.get("quantity") in (None, *(each["quantity"] for each in items.values())):
        table.columns.pop("amount", None)
        table.unpivot("sku", items)
        table.warn(f"each of {len(items):,} columns was read as an item's sales: {cells.listed(items)}.")


def _items_in_headers(table: Sheet) -> dict[str, dict[str, str]]:
    """For each item, the columns of its quantity and of whatever else goes with it."""
    keys = [table.columns[field] for field in ("date", "time", "location") if field in table]
    if not keys or 2 * table.cells.select(keys).is_duplicated().sum() > table.cells.height:
        return {}  # It has several rows for a day, and so a column that tells them apart.
    marked: defaultdict[str, dict[str, str]] = defaultdict(dict)
    bare, unused = {}, table.unused()
    for name, header in table.headers().items():
        if table.columns.get("date") == name or not fits(table.sample(name), "money"):
            continue
        parts = _PARTS.split(header)
        for measure, item in ((parts[0], header[len(parts[0]) + 1 :]), (parts[-1], header[: -len(parts[-1]) - 1])):
            if field := next((_MEASURES[word] for word in meanings(measure) if word in _MEASURES), None):
                if _may_be_item(item := item.strip(" _:|/-")):
                    marked[item][field] = name
                break
        else:
            if _may_be_item(header) and name in unused and fits(table.sample(name), "numbers"):
                bare[name] = header
    items = {item: fields for item, fields in marked.items() if "quantity" in fields}
    return items if len(items) >= 2 else {item: {"quantity": name} for name, item in _distinct(table, bare).items()}


def _may_be_item(header: str) -> bool:
    """Whether a header could name an item, as `Rice` and `Item 7` could, and `Year` and `Total` could not."""
    words = meanings(header)
    return bool(header) and (UNKNOWN in words or (words <= {"item", "sku"} and not cells.is_nothing(header)))


def _fill_down(table: Sheet) -> None:
    """Copy down a date that is written only on an order's first line, or on a day's, as in a pivot table."""
    if "date" not in table or not table.blank("date").any() or table.blank("date")[0]:
        return
    items = ~table.blank("sku") if "sku" in table else pl.lit(True)
    rows = table.cells.with_columns(follows=table.blank("date")).filter(items)
    follows, stated = rows["follows"], rows.filter(~pl.col("follows"))[table.columns["date"]]
    by_order = "ticket" in table and rows.select(text(table.columns["ticket"]).is_null()).to_series().equals(follows)
    by_day = follows.sum() * 2 >= len(stated) and stated.is_unique().all() and len(table.distinct("sku")) > 1
    if not follows.any() or not (by_order or by_day):
        return
    continuing = rows.filter("follows")
    shared = [name for name in table.headers() if continuing.select(text(name).is_null().all()).item()]
    group = pl.lit((~table.blank("date")).cum_sum())
    table.cells = table.cells.with_columns(text(name).first().over(group) for name in shared)
    table.note(f"{follows.sum():,} row(s) with no date of their own take that of the row above.")


def _require_name_of_item(table: Sheet) -> None:
    """Drop a column called just `Name` if it is the customer's: it is beside an email, or varies within each SKU."""
    if "name" in table and "sku" in table and table.title("name").lower() == "name" and not table.is_named("name"):
        pairs = table.cells.select(table.columns["sku"], table.columns["name"]).unique()
        if pairs.height > _NAMES_OF_AN_ITEM * pairs.to_series().n_unique() or table.find("Email", "Phone"):
            del table.columns["name"]
