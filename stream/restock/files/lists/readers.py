"""The files that go with the sales: stock, open orders, items, plans and deliveries."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, TypeVar

import msgspec
import polars as pl

from restock.contract.errors import InputError
from restock.contract.events import ITEM_SETTINGS, Count, Delivery, Event, Item, Order, Plan, Recipe
from restock.contract.fields import MAX_QUANTITY
from restock.contract.settings import Settings
from restock.engine.calendar import Calendar
from restock.engine.facts import Refused
from restock.engine.recipes import Recipes
from restock.files.limits import MAX_MONEY
from restock.files.lists.known_names import Catalogue
from restock.files.lists.layouts import prepare
from restock.files.reading import Reading, require_understood
from restock.files.sales.not_demand import is_service
from restock.files.sources import Source
from restock.files.tables import columns
from restock.files.tables.columns import Layout
from restock.files.tables.long_frames import map_distinct
from restock.files.tables.table import Table

UNNUMBERED = "open"
INCOMING = "incoming"
"""Begins the number of an order that comes from a stock file's incoming units."""
_DATES = ("date", "due", "expires", "start", "end", "ordered", "received")
_TEXTS = (
    *("sku", "component", "order_id", "status", "replaces", "supplier_sku", "price_breaks"),
    *("order_days", "delivery_days", "supplier_holidays"),
)
_READ_ELSEWHERE = ("incoming",)
_SHOWN = 5
_MOST_TIERS = 20
_RETIRED = {"archived", "discontinued", "inactive", "draft", "delisted", "obsolete", "deleted", "retired", "disabled"}
_RETIRING: dict[str, Callable[[Any], bool]] = {
    "status": lambda status: status.lower() in _RETIRED,
    "item_type": is_service,
    "discontinued": bool,
}
_NOT_COMING = re.compile(
    r"\b(cancel|closed|complete|received|delivered|done|fulfilled|void|rejected|deleted|draft|rfq|quot)", re.IGNORECASE
)
_PARTLY = re.compile(r"\b(part|not|to be|awaiting|pending|being)", re.IGNORECASE)
_E = TypeVar("_E", bound=Event)
Row = dict[str, Any]


def read_stock(source: Source, reading: Reading, catalogue: Catalogue) -> list[tuple[int, Count]]:
    """Counts, each with its line. Rows of one series and date are bins or lots, and are added up."""
    totals: dict[tuple[str, str, str | None], Row] = {}
    rows = list(_rows(source, columns.STOCK, reading, catalogue, located=True))
    if not rows:
        raise InputError(f"{source} has no rows of stock")
    for row in rows:
        series = {field: row[field] for field in ("line", "location", "sku")}
        total = totals.setdefault(
            (row["location"], row["sku"], row.get("date")), series | {"time": row.get("date"), "on_hand": 0, "lots": {}}
        )
        total["on_hand"] += row["on_hand"]
        if row.get("reserved"):
            total["reserved"] = total.get("reserved", 0) + row["reserved"]
        if row.get("expires") and row["on_hand"] > 0:
            day = row["expires"][:10]
            total["lots"][day] = total["lots"].get(day, 0) + row["on_hand"]
    if repeats := len(rows) - len({(row["location"], row["sku"], row.get("date"), row.get("expires")) for row in rows}):
        reading.warnings.append(
            f"{source.name}: {repeats:,} rows repeat an SKU at a location, and were added to its stock."
        )
    for total in totals.values():
        _fit_lots(total)
    return _events(source, list(totals.values()), Count, reading)


def _fit_lots(count: Row) -> None:
    """Cut the lots, oldest first, to no more than the count's total, which rows below zero have lowered."""
    gone = sum(count["lots"].values()) - max(count["on_hand"], 0)
    for day in sorted(count["lots"]):
        taken = min(max(gone, 0), count["lots"][day])
        count["lots"][day], gone = count["lots"][day] - taken, gone - taken
    count["lots"] = {day: units for day, units in count["lots"].items() if units > 0}


def read_open_orders(source: Source, reading: Reading, catalogue: Catalogue) -> list[tuple[int, Order]]:
    """What is still to come of each order. One with no number is named by its rank in its series."""
    rows = list(_rows(source, columns.OPEN_ORDERS, reading, catalogue, located=True))
    ranks: Counter[tuple[str, str, str | None]] = Counter()
    ended: Counter[str] = Counter()
    still_open, unnumbered = [], INCOMING if source == reading.sources.stock else UNNUMBERED
    for row in rows:
        number, status, received = row.get("order_id"), row.pop("status", None) or "", row.pop("received", None)
        ranks[key := (row["location"], row["sku"], number)] += 1
        if number is None or ranks[key] > 1:
            row["order_id"] = f"{number or unnumbered}#{ranks[key]}"
        if _NOT_COMING.search(status) and not _PARTLY.search(status):
            ended[repr(status)] += 1
        elif received and received >= row["quantity"]:
            ended["received in full"] += 1
        else:
            still_open.append(row | {"quantity": round(row["quantity"] - (received or 0), 6), "placed_earlier": True})
    if ended:
        kinds = ", ".join(f"{number:,} {status}" for status, number in ended.most_common(_SHOWN))
        reading.notes.append(f"{source.name}: left out {ended.total():,} line(s) with nothing to come: {kinds}.")
    return _events(source, still_open, Order, reading)


def read_items(source: Source, reading: Reading, catalogue: Catalogue) -> list[tuple[int, Item]]:
    """An `item` event for each row.

    Of an SKU's rows that disagree, it keeps an active one with the smallest minimum.
    """
    by_item: defaultdict[tuple[str | None, str], list[tuple[int, Item]]] = defaultdict(list)
    for line, item in _events(source, list(_rows(source, columns.ITEMS, reading, catalogue, False)), Item, reading):
        by_item[item.location, item.sku].append((line, item))
    kept, repeated, tiers = [], [], 0
    for (_, sku), rows in by_item.items():
        if tiered := len(rows) > 1 and _as_price_breaks([item for _, item in rows]):
            rows, tiers = [(rows[0][0], tiered)], tiers + 1
        if len({item for _, item in rows}) > 1:
            lines, outcome = ", ".join(str(reading.locate(line)[1]) for line, _ in rows[:_SHOWN]), "were combined"
            if any(len({getattr(item, name) for _, item in rows} - {None}) > 1 for name in ITEM_SETTINGS):
                rows = [min(reversed(rows), key=lambda row: (row[1].active is False, row[1].min_order or 0))]
                outcome = f"disagree, so only line {reading.locate(rows[0][0])[1]} was used"
            repeated.append(f"{sku!r} (lines {lines} {outcome})")
        kept += rows
    if tiers:
        reading.notes.append(f"{source.name}: read the rows of {tiers:,} SKU(s) as price breaks, by their min_order.")
    if repeated:
        more = f" and {len(repeated) - _SHOWN:,} more" if len(repeated) > _SHOWN else ""
        reading.warnings.append(f"{source.name} repeats the SKU {', '.join(repeated[:_SHOWN])}{more}.")
    return sorted(kept, key=lambda row: row[0])


def _as_price_breaks(rows: list[Item]) -> Item | None:
    """One item, if the rows differ only in that a larger minimum order has a lower unit cost."""
    rows = sorted(set(rows), key=lambda item: item.min_order or 0)
    tiers = [(item.min_order or 0, item.unit_cost) for item in rows if item.unit_cost is not None]
    if not 1 < len(tiers) == len(rows) <= _MOST_TIERS or any(a[0] == b[0] or a[1] <= b[1] for a, b in pairwise(tiers)):
        return None
    said = {name: {getattr(item, name) for item in rows} - {None} for name in ITEM_SETTINGS}
    if any(len(values) > 1 for name, values in said.items() if name not in ("min_order", "unit_cost")):
        return None
    fields = {name: values.pop() for name, values in said.items() if len(values) == 1}
    plain = [[f"{number:.6f}".rstrip("0").rstrip(".") for number in tier] for tier in tiers[1:]]
    fields |= {"min_order": rows[0].min_order, "price_breaks": "; ".join(map(": ".join, plain))}
    return msgspec.structs.replace(rows[0], **fields)


def read_recipes(source: Source, reading: Reading, catalogue: Catalogue) -> list[tuple[int, Recipe]]:
    """A recipe for each SKU and start. A component that is listed twice is used twice."""
    recipes: dict[tuple[str, str], Row] = {}
    for row in _rows(source, columns.RECIPES, reading, catalogue, located=False):
        blank = {"line": row["line"], "sku": row["sku"], "start": row.get("start"), "components": {}}
        parts = recipes.setdefault((row.get("start") or "", row["sku"]), blank)["components"]
        parts[row["component"]] = parts.get(row["component"], 0) + row["quantity"]
    events = _events(source, [recipes[key] for key in sorted(recipes)], Recipe, reading)
    checked = Recipes(Calendar(Settings()), lambda key: 0)
    for line, event in events:
        try:
            checked.add(event, 0)
        except Refused as cause:
            raise InputError(f"{source}, line {reading.locate(line)[1]}: {cause}") from None
    return events


def read_plans(source: Source, reading: Reading, catalogue: Catalogue) -> list[tuple[int, Plan]]:
    return _events(source, list(_rows(source, columns.PLANS, reading, catalogue, located=False)), Plan, reading)


def read_deliveries(source: Source, reading: Reading, catalogue: Catalogue) -> list[tuple[int, Delivery]]:
    rows = list(_rows(source, columns.DELIVERIES, reading, catalogue, located=True))
    ranks: Counter[tuple[str, str, str]] = Counter()
    for row in rows:
        dates = f"{row['ordered']}/{row['received']}"
        ranks[key := (row["location"], row["sku"], dates)] += 1
        row["id"] = f"{dates}#{ranks[key]}"
    return _events(source, rows, Delivery, reading)


def _rows(source: Source, layout: Layout, reading: Reading, catalogue: Catalogue, located: bool) -> Iterator[Row]:
    """Each good row's fields. With `located`, each has a location: where the file gives none, the SKU's only one."""
    table = Table(source, layout, reading)
    prepare(table)
    values = {field: _read_field(table, field) for field in table.columns if field not in _READ_ELSEWHERE}
    if layout is columns.ITEMS:
        values = _with_active(values)
    if "source" in values:
        names = values["source"].cast(pl.String)
        values["source"] = names.replace(catalogue.add_sources(names.drop_nulls().unique().sort().to_list()))
    if layout is columns.RECIPES:
        table.reject(values["quantity"] <= 0, "the quantity must be above zero")
        pairs = pl.DataFrame([values["sku"], values["component"]]).drop_nulls().rows()
        respelled = catalogue.add_components(pairs)
        values |= {field: values[field].cast(pl.String).replace(respelled) for field in ("sku", "component")}
    for first, last in (("start", "end"), ("ordered", "received")):
        if first in layout.required:
            days = [values[field].cast(pl.String).str.head(10) for field in (first, last)]
            table.reject(days[1] < days[0], f"{last} is before {first}")
    if layout is columns.STOCK:
        repeated = ~table.cells.select(pl.struct(pl.exclude("line")).is_first_distinct()).to_series()
        table.set_aside(repeated, "it repeats an earlier row")
    if layout is columns.STOCK and "incoming" in table and reading.sources.open_orders is None:
        reading.sources = msgspec.structs.replace(reading.sources, open_orders=source)
    frame = catalogue.match(source, table.finish(list(values.values())), reading, strict=layout is columns.STOCK)
    for row in frame.iter_rows(named=True):
        if located and row.get("location") is None:
            places = catalogue.locations_of(row["sku"])
            if len(places) > 1 and layout is not columns.DELIVERIES:
                raise InputError(
                    f"{source}, line {reading.locate(row['line'])[1]}: no location for {row['sku']!r}, "
                    f"and the sales have several ({', '.join(places[:5])}). Add a location column"
                )
            yield from (row | {"location": place} for place in places)
        else:
            yield row


def _with_active(values: dict[str, pl.Series]) -> dict[str, pl.Series]:
    """Set `active` to false where a status or a flag retires the item, or it is a service, unless `active` is given."""
    signs = [map_distinct(values.pop(field), test, pl.Boolean) for field, test in _RETIRING.items() if field in values]
    if signs:
        active = ~pl.DataFrame(signs).max_horizontal().alias("active")
        values["active"] = values["active"].fill_null(active) if "active" in values else active
    return values


def _read_field(table: Table, field: str) -> pl.Series:
    if field == "received" and table.layout is columns.OPEN_ORDERS:
        return table.number(field, MAX_QUANTITY)
    if field in _DATES:
        return table.time(field, *_DATES)
    if field in _TEXTS:
        return table.text(field)
    if field in ("location", "supplier", "source"):
        return table.name(field)
    if field.endswith("_days"):
        return table.days(field)
    if field in ("name", "category", "item_type"):
        return table.label(field)
    if field in ("service_level", "fill_rate", "promo"):
        return table.share(field)
    if field in ("active", "backorders", "discontinued"):
        return table.flag(field)
    return table.number(field, MAX_QUANTITY if field in ("on_hand", "quantity") else MAX_MONEY)


def _events(source: Source, rows: list[Row], kind: type[_E], reading: Reading) -> list[tuple[int, _E]]:
    """Check rows against the contract's limits, as an event from any other source is."""
    events, before = [], len(reading.rejected)
    needed = {"location", *(field.name for field in msgspec.structs.fields(kind) if field.required)}
    skipped: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
    for row in rows:
        line = row.pop("line")
        given = {field: value for field, value in row.items() if value is not None}
        event = _convert(given, kind)
        if isinstance(event, str):
            bare = {field: value for field, value in given.items() if field in needed}
            if isinstance(cause := _convert(bare, kind), str):
                reading.reject(line, cause, ",".join(map(str, given.values())))
                continue
            for field, value in given.items():
                if isinstance(cause := _convert(bare | {field: value}, kind), str):
                    skipped[field].append((reading.locate(line)[1], f"{field} {value!r} is not allowed ({cause})"))
                else:
                    bare[field] = value
            event = msgspec.convert(bare, kind)
        events.append((line, event))
    for faults in skipped.values():
        reading.skip_cells(source, [line for line, _ in faults], faults[0][1])
    require_understood(source, len(events), reading.rejected[before:])
    return events


def _convert(fields: Row, kind: type[_E]) -> _E | str:
    """The event, or what is wrong with it."""
    try:
        return msgspec.convert(fields, kind)
    except msgspec.ValidationError as error:
        return str(error).replace("`$.", "`")
