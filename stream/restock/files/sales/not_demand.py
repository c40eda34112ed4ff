"""Rows of a sales export that are no demand for goods: drafts, cancelled orders, tips, postage."""

import re
from collections import Counter
from collections.abc import Callable

import polars as pl

from restock.files.tables import cells, dates
from restock.files.tables.header_words import meanings
from restock.files.tables.sheet import text
from restock.files.tables.table import Table

_NOT_SOLD = re.compile(
    r"\b(draft|quot(e|ation)s?|estimates?|pro ?forma|cancel(l?ed|lation)?|void(ed)?|expired|failed|declined|rejected"
    r"|abandoned|deleted|trash|unavailable|brouillon|devis|annulee?|entwurf|angebot|storniert|borrador|cancelad[oa])\b"
    r"|^(sent|test|saved|parked)$"
)
_REFUNDED = re.compile(r"\b(refunded|returned|restocked|remboursee?|erstattet|reembolsad[oa])\b")
_RETURN = re.compile(r"(customer |sales? )?(return|refund)s?( receipt)?|credit (note|memo)|retoure?|avoir|gutschrift")
_PARTLY = re.compile(r"\b(part(ial|ially|ly)?|not|non|no|request(ed)?)\b")
_OTHER_MOVE = re.compile(
    r"(stock |goods )?(purchases?|restock|receipt|received|transfer( in| out)?|adjust(ment)?|waste|damaged?|write off)"
)
"""Types of row in a ledger of stock movements that are not sales. They apply only if other rows are called sales."""
_SALE = re.compile(r"sales?|sold")
_ABOUT_THE_ORDER = {"order", "sale", "line", "item", "payment", "delivery", "returned", "code", "current", "name"}
_TYPE_HEADER = re.compile(r"(event|movement|entry|record|detailed) ?type", re.IGNORECASE)

_CHARGE = (
    r"tips?|gratuity|postage|p p|carriage|shipping|freight|delivery|handling|discounts?|donations?|deposit|rounding"
    r"|down ?payment|custom (amount|sale)|services?|labou?r|installation|trinkgeld|pourboire|versand(kosten)?|porto"
)
_QUALIFIER = (
    r"standard|express|next|day|local|free|flat|rate|international|extra|staff|driver|order|and|packing|packaging"
    r"|costs?|protection|insurance"
)
_NOT_GOODS = re.compile(
    rf"(({_QUALIFIER}) )*({_CHARGE})( ({_QUALIFIER}|{_CHARGE}))*"
    r"|(.* )?(e? ?gift ?(card|voucher|certificate)s?|gutschein|carte cadeau|fees?|charges|surcharge|postage|commission"
    r"|(service|delivery|shipping|bag|cover) charge)"
)
"""Names of charges. The whole name must match: `Beef tips`, `Carriage clock` and `Gift card holder` are goods."""
_NOT_GOODS_KIND = re.compile(r"(.* )?service|digital|download(able)?|virtual|event|ticket|membership|subscription")


def is_charge(name: str) -> bool:
    """Whether a line of this name, such as `Tip` or `Postage`, is money and no goods."""
    return bool(_NOT_GOODS.fullmatch(_words(name)))


def is_service(kind: str) -> bool:
    """Whether an item of this type, such as `Service` or `Gift Card`, is never in stock."""
    return bool(_NOT_GOODS_KIND.fullmatch(_words(kind))) or is_charge(kind)


def _words(cell: str) -> str:
    """Lower case, without accents, signs, numbers and currencies: `Gift Card - $25` is `gift card`."""
    return " ".join(re.findall(r"[^\W\d_]+", cells.without_accents(cells.without_currency(cell)).lower()))


def leave_out(table: Table) -> pl.Series:
    """Remove the rows that are not demand, and note how many. Return which of the rest are marked as returns."""
    kept = set(map(cells.spelling, table.reading.sources.keep))
    told = set(map(cells.spelling, table.reading.sources.leave_out))
    statuses, kinds = _status_columns(table), _kind_columns(table)
    names = [table.columns[field] for field in ("sku", "name") if field in table]
    spared = table.where_any([*statuses, *kinds, *names] if kept else [], lambda cell: cells.spelling(cell) in kept)

    def drop(counts: Counter[str], name: str, rows: pl.Series) -> None:
        if (rows := table.leave_out(rows & ~spared)).any():
            counts.update(dict(table.cells.filter(rows).group_by(text(name)).len().iter_rows()))

    unsold, unstocked = Counter[str](), Counter[str]()
    for name in [*statuses, *kinds, *names] if told else []:
        drop(unsold, name, table.where(name, lambda cell: cells.spelling(cell) in told))
    for name in statuses:
        drop(unsold, name, _not_sold(table, name))
    for name, header in _flag_columns(table).items():
        if flagged := table.leave_out(table.where(name, _is_set) & ~spared & ~_is_negative(table)).sum():
            unsold[header] += int(flagged)
    for name, test in kinds.items():
        drop(unstocked, name, table.where(name, test))
    drop(unstocked, names[-1], _named_as_charges(table))
    for counts, what in ((unsold, "not sales"), (unstocked, "not goods")):
        if counts:
            ranked = sorted(counts.items(), key=lambda pair: (-pair[1], str(pair[0])))
            which = cells.listed(f"{rows:,} {value or 'unnamed'!r}" for value, rows in ranked)
            table.note(f"left out {counts.total():,} row(s) that are {what}: {which}. --keep puts one of these back.")
    return table.where_any(statuses, lambda cell: bool(_RETURN.fullmatch(_words(cell))))


def _status_columns(table: Table) -> list[str]:
    """The columns of the order's status, such as `Financial Status` or `Transaction Type`, not `Warranty Status`."""
    found = [
        name
        for name, header in table.unused().items()
        if _TYPE_HEADER.fullmatch(header.replace("_", " "))
        or meanings(header) - _ABOUT_THE_ORDER == {"status"}
        or meanings(header) - {"order", "sale", "line"} == {"type"}
    ]
    if table.is_named("status"):
        return [table.columns["status"]] if "status" in table else []
    return [table.columns["status"], *found] if "status" in table else found


def _not_sold(table: Table, name: str) -> pl.Series:
    said = {cell: _words(cell) for cell in table.texts(name)}
    is_ledger = any(map(_SALE.fullmatch, said.values()))
    whole = {cell: words for cell, words in said.items() if not _PARTLY.search(words)}
    out = {
        cell for cell, words in whole.items() if _NOT_SOLD.search(words) or (is_ledger and _OTHER_MOVE.fullmatch(words))
    }
    for cell in (cell for cell, words in whole.items() if _REFUNDED.search(words)):
        # Where only negative rows say so, they are the refunds themselves, and each cancels its own sale.
        if (table.where(name, cell.__eq__) & ~_is_negative(table)).any():
            out.add(cell)
    return table.where(name, out.__contains__)


def _is_negative(table: Table) -> pl.Series:
    quantity = [table.columns["quantity"]] if "quantity" in table else []
    return table.where_any(quantity, lambda cell: min(cells.readings(cell).values(), default=0) < 0)


def _flag_columns(table: Table) -> dict[str, str]:
    """The columns that mark a cancelled row, such as `Void?`.

    Not a number under `Returned`: it may be one unit of five.
    """
    found = {}
    for name, header in table.unused().items():
        words = meanings(header) - {"order", "line", "flag", "date"}
        if words == {"cancelled"} or (words == {"returned"} and not any(map(cells.readings, table.sample(name)))):
            found[name] = header
    return {} if table.is_named("status") else found


def _is_set(cell: str) -> bool:
    return (cells.is_flag(cell) and bool(cells.read_flag(cell))) or dates.is_written(cell)


def _kind_columns(table: Table) -> dict[str, Callable[[str], bool]]:
    """The columns that say what sort of thing was sold, each with its test for one that is not goods."""

    found: dict[str, Callable[[str], bool]] = {}
    for name, header in table.headers().items():
        words = meanings(header) - {"order", "line"}
        if header.lower() == "itemization type" or words == {"item", "type"}:
            found[name] = is_service if header.lower().startswith("item") else is_charge
        elif words == {"type"} and not any("cash" in cell.lower() for cell in table.texts(name)):
            found[name] = lambda cell: is_charge(cell) and _words(cell) != "delivery"  # which is how it was ordered
    if "category" in table:
        found.setdefault(table.columns["category"], lambda cell: is_charge(cell) and _words(cell) != "delivery")
    return found


def _named_as_charges(table: Table) -> pl.Series:
    """Mark every row of each SKU that is mostly named as a charge. With no names, the SKU itself is tested."""
    sku = table.columns["sku"]
    name = table.columns.get("name", sku)
    charges = table.where(name, is_charge)
    if "goods" in table.cells.columns:  # the till's own word
        charges = table.cells.select((~pl.col("goods")).fill_null(pl.lit(charges))).to_series()
    if name == sku or not charges.any():
        return charges
    named = table.cells.select(sku, charge=charges).filter(~table.blank("name") | charges)
    skus = named.group_by(sku).agg(pl.col("charge").mean()).filter(pl.col("charge") > 0.5)[sku]
    return table.cells[sku].is_in(skus.implode()).fill_null(False) | (charges & table.blank("sku"))
