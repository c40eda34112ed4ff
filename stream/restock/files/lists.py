"""The files that go with the sales: stock, open orders, items, plans and deliveries."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec
import polars as pl

from restock.contract.errors import InputError
from restock.contract.events import MAX_QUANTITY, Count, Delivery, Event, Item, Order, Plan
from restock.files import columns
from restock.files.catalogue import Catalogue
from restock.files.columns import Layout
from restock.files.limits import MAX_MONEY
from restock.files.reading import Reading, require_understood
from restock.files.sources import Source
from restock.files.tables import Table

UNNUMBERED = "open"
_DATES = ("date", "due", "start", "end", "ordered", "received")
_E = TypeVar("_E", bound=Event)
Row = dict[str, Any]


def read_stock(source: Source, reading: Reading, catalogue: Catalogue) -> list[tuple[int, Count]]:
    """Counts, each with its line. Rows of one series and date are bins or lots, and are added up."""
    totals: dict[tuple[str, str, str | None], Row] = {}
    rows = list(_rows(source, columns.STOCK, reading, catalogue, located=True))
    if not rows:
        raise InputError(f"{source} has no rows of stock")
    for row in rows:
        key = (row["location"], row["sku"], row.get("date"))
        if key in totals:
            totals[key]["on_hand"] += row["on_hand"]
        else:
            totals[key] = row | {"time": row.get("date")}
    if repeats := len(rows) - len(totals):
        reading.warnings.append(
            f"{source.name}: {repeats:,} rows repeat an SKU at a location, and were added to its stock."
        )
    return _events(source, list(totals.values()), Count, reading)


def read_open_orders(source: Source, reading: Reading, catalogue: Catalogue) -> list[tuple[int, Order]]:
    """An order with no number is named by its rank in its series."""
    rows = list(_rows(source, columns.OPEN_ORDERS, reading, catalogue, located=True))
    ranks: Counter[tuple[str, str, str | None]] = Counter()
    for row in rows:
        number = row.get("order_id")
        ranks[key := (row["location"], row["sku"], number)] += 1
        if number is None or ranks[key] > 1:
            row["order_id"] = f"{number or UNNUMBERED}#{ranks[key]}"
    return _events(source, [row | {"placed_earlier": True} for row in rows], Order, reading)


def read_items(source: Source, reading: Reading, catalogue: Catalogue) -> list[tuple[int, Item]]:
    return _events(source, list(_rows(source, columns.ITEMS, reading, catalogue, located=False)), Item, reading)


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
    table.begin()
    values = {field: _read_field(table, field) for field in table.columns}
    for first, last in (("start", "end"), ("ordered", "received")):
        if first in values:
            days = [values[field].cast(pl.String).str.head(10) for field in (first, last)]
            table.reject(days[1] < days[0], f"{last} is before {first}")
    if layout is columns.STOCK:
        repeated = ~table.cells.select(pl.struct(pl.exclude("line")).is_first_distinct()).to_series()
        table.set_aside(repeated, "it repeats an earlier row")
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


def _read_field(table: Table, field: str) -> pl.Series:
    if field in _DATES:
        return table.time(field, *_DATES)
    if field in ("sku", "order_id", "replaces", "order_days"):
        return table.text(field)
    if field in ("location", "supplier"):
        return table.name(field)
    if field in ("name", "category"):
        return table.label(field)
    if field in ("service_level", "fill_rate", "promo"):
        return table.share(field)
    if field == "active":
        return table.flag(field)
    return table.number(field, MAX_QUANTITY if field in ("on_hand", "quantity") else MAX_MONEY)


def _events(source: Source, rows: list[Row], kind: type[_E], reading: Reading) -> list[tuple[int, _E]]:
    """Check rows against the contract's limits, as an event from any other source is."""
    events, before = [], len(reading.rejected)
    for row in rows:
        line = row.pop("line")
        given = {field: value for field, value in row.items() if value is not None}
        try:
            events.append((line, msgspec.convert(given, kind)))
        except msgspec.ValidationError as error:
            reading.reject(line, str(error).replace("`$.", "`"), ",".join(map(str, given.values())))
    require_understood(source, len(events), reading.rejected[before:])
    return events
