"""Whether a file of sales says how many units each row is."""

from restock.contract.errors import InputError
from restock.files.tables import cells, dates
from restock.files.tables.header_words import UNKNOWN, meanings
from restock.files.tables.matching import fits, mostly
from restock.files.tables.sheet import Sheet

_COULD_COUNT = {UNKNOWN, "quantity", "sold", "sale", "unit", "item", "order", "line", "total", "net", "day", "week"}
_NUMBERINGS = ({"day"}, {"week"}, {"line"}, {"order", "line"})
_LEAST_LABEL = 100
"""A column of whole numbers that are all at least this is taken for ids, such as members' numbers, not quantities."""


def require_units(table: Sheet) -> None:
    """Check that the quantities are units. With no such column, a row is one unit only if no column could be one."""
    given = table.columns.get("quantity") or (None if table.is_named("quantity") else table.find("sales"))
    if given and mostly(table.sample(given), cells.is_money):
        raise InputError(
            f"{table.source}: the quantities are sums of money. Name the units with --column quantity=HEADER"
        )
    if "quantity" not in table and not table.is_named("quantity"):
        numeric = table.rivals.get("quantity") or _numeric_columns(table)
        if numeric or not _are_till_lines(table):
            table.rivals["quantity"] = [name for name in numeric if not _are_labels(table.sample(name))]
            table.doubts["quantity"] = " (or --column quantity= if each row is one unit)"


def _numeric_columns(table: Sheet) -> list[str]:
    """The unused columns of numbers that could be the quantity. A bare `Amount` in whole numbers is one."""
    names = [
        name
        for name, header in table.unused().items()
        if (words := meanings(header)) <= _COULD_COUNT and words not in _NUMBERINGS
    ]
    if (
        "amount" in table
        and table.title("amount").lower() == "amount"
        and _are_whole(table.sample(table.columns["amount"]))
    ):
        names.append(table.columns["amount"])
    return [name for name in names if fits(table.sample(name), "numbers")]


def _are_whole(sample: list[str]) -> bool:
    return all(cell.removesuffix(".0").isdecimal() for cell in sample)


def _are_labels(sample: list[str]) -> bool:
    return _are_whole(sample) and min(map(float, sample)) >= _LEAST_LABEL


def _are_till_lines(table: Sheet) -> bool:
    """Whether the rows are single sales: they have a time of day or a ticket, or an item comes up twice in a day."""
    if "ticket" in table or "time" in table or "date" not in table or "sku" not in table:
        return "ticket" in table or "time" in table
    if any(map(dates.has_clock, table.sample(table.columns["date"]))):
        return True
    keys = [table.columns[field] for field in ("date", "location", "sku") if field in table]
    return table.cells.select(keys).is_duplicated().any()
