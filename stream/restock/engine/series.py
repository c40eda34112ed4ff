"""The shard's series: which row each one has, and its settings."""

import sys
from collections import defaultdict
from typing import Any

import numpy as np
from msgspec import structs

from restock.contract.arrays import Bools, Ints, Table, with_room
from restock.contract.events import Item
from restock.contract.settings import Settings
from restock.contract.terms import Terms
from restock.demand.inputs import Catalog
from restock.engine.row_finder import RowFinder
from restock.engine.statements import RIVALS, Statements
from restock.supply import terms
from restock.supply.schedule import Schedule, schedule_of

Key = tuple[str, str]
"""Location and SKU."""

_COLUMNS = {"location": 0, "sku": 0, "category": -1, "replaces": -1, "expected": np.nan, "fractional": False}
_SUPPLIERS_TERMS = ("supplier", "supplier_sku", "supplier_holidays", "min_order", "min_order_value", "price_breaks")
"""Terms of buying from a supplier. A store with a source has them only if they are stated for the store itself."""


class Series:
    def __init__(self, settings: Settings) -> None:
        self.keys: list[Key] = []
        self.rows: dict[Key, int] = {}
        self.finder = RowFinder(self.rows)
        self.stated = Statements()
        self.locations: dict[str, int] = {}
        self.skus: dict[str, int] = {}
        self.categories: dict[str, int] = {}
        self.terms: Table = np.zeros(0, terms.TERMS)
        self.columns = {name: np.full(0, blank) for name, blank in _COLUMNS.items()}
        self.suppliers: list[str | None] = []
        """By row: the supplier, or what stands for the source. Deliveries with the same one share their delays."""
        self.sources: dict[int, str] = {}
        self.schedules: list[Schedule | None] = []
        self.successors: dict[int, set[int]] = {}
        """By row: the rows that are said to replace it."""
        self._rows_of_sku: dict[str, list[int]] = defaultdict(list)
        self._awaiting_predecessor: dict[Key, set[int]] = defaultdict(set)
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        self.settings = settings
        self._plain_item = Item(sku="", **_given(settings))
        self._plain_terms = np.array(terms.as_row(self._plain_item), terms.TERMS)
        """Of a series that no `item` event has named."""
        self._is_scheduled = schedule_of(self._plain_item, None) is not None
        for row in range(len(self)):
            self.resolve(row)

    def __len__(self) -> int:
        return len(self.keys)

    def is_awaited(self, key: Key) -> bool:
        """Whether another series is said to replace this one, which is not known yet."""
        return key in self._awaiting_predecessor

    def add(self, key: Key) -> tuple[int, list[int]]:
        """Add a series. Return its row, and the rows of the series that are said to replace it."""
        key = location, sku = sys.intern(key[0]), sys.intern(key[1])
        row = self.rows[key] = len(self.keys)
        self.keys.append(key)
        self._rows_of_sku[sku].append(row)
        if row == len(self.terms):
            self.terms = with_room(self.terms, row + 1, 0)
            self.columns = {name: with_room(self.columns[name], row + 1, blank) for name, blank in _COLUMNS.items()}
        self.columns["location"][row] = self.locations.setdefault(location, len(self.locations))
        self.columns["sku"][row] = self.skus.setdefault(sku, len(self.skus))
        self.suppliers.append(None)
        self.schedules.append(None)
        successors = sorted(each for each in self._awaiting_predecessor.pop(key, ()) if self.item(each).replaces == sku)
        for affected in (row, *successors):
            self.resolve(affected)
        return row, successors

    def select(self, location: str | None, sku: str | None) -> Ints:
        """The rows of a location, an SKU or both. None stands for all."""
        if sku is None:
            codes = self.columns["location"][: len(self)]
            return np.flatnonzero(codes >= 0 if location is None else codes == self.locations.get(location, -1))
        if location is None:
            return np.array(self._rows_of_sku.get(sku, []), np.int64)
        return np.array([] if (row := self.rows.get((location, sku))) is None else [row], np.int64)

    def item(self, row: int) -> Item:
        """A series' settings. The most specific stands: the series, its SKU, supplier, category, then everything."""
        location, sku = self.keys[row]
        if not self.stated.names(location, sku):
            return structs.replace(self._plain_item, location=location, sku=sku)
        own = [self.stated.values(None, sku), self.stated.values(location, sku)]
        source = self.stated.source(location, sku) if "source" in own[0] or "source" in own[1] else None
        if source:
            own[0] = {name: value for name, value in own[0].items() if name not in _SUPPLIERS_TERMS}
            own[1].pop("supplier", None)
        named = own[0] | own[1]
        groups = [
            self.settings,
            self.settings.categories.get(named.get("category", "")),
            self.settings.suppliers.get(named.get("supplier", "")),
        ]
        fields: dict[str, Any] = {}
        for level in (*(_given(group) for group in groups if group is not None), *own):
            for rivals in RIVALS:
                if not level.keys().isdisjoint(rivals):
                    fields = {name: value for name, value in fields.items() if name not in rivals}
            fields |= level
        if source:
            fields = {name: value for name, value in fields.items() if name in own[1] or name not in _SUPPLIERS_TERMS}
        fields["source"] = source
        return Item(location=location, sku=sku, **fields)

    def resolve(self, row: int) -> None:
        """Work out a row's terms, supplier, calendar and links afresh from its settings."""
        location, sku = self.keys[row]
        if not (self._is_scheduled or self.stated.names(location, sku)):
            self.terms[row], self.schedules[row] = self._plain_terms, None
            return
        item, columns = self.item(row), self.columns
        self.terms[row], self.suppliers[row] = terms.as_row(item), item.supplier
        self.sources.pop(row, None)
        if item.source:
            self.sources[row], self.suppliers[row] = item.source, f"\tfrom {item.source}"
        self.schedules[row] = schedule_of(item, self.settings.country_of(location))
        category = item.category and self.categories.setdefault(item.category, len(self.categories))
        columns["category"][row] = -1 if category is None else category
        columns["expected"][row] = np.nan if item.expected_daily_demand is None else item.expected_daily_demand
        self.successors.get(columns["replaces"][row], set()).discard(row)
        columns["replaces"][row] = -1
        if item.replaces is not None and item.replaces != sku:
            if (predecessor := self.rows.get((location, item.replaces))) is None:
                self._awaiting_predecessor[location, item.replaces].add(row)
            else:
                columns["replaces"][row] = predecessor
                self.successors.setdefault(predecessor, set()).add(row)

    def predecessors(self, row: int) -> list[int]:
        """The row that this one replaces, the one that that replaces, and so on. Empty if they form a cycle."""
        chain = [row]
        while (earlier := int(self.columns["replaces"][chain[-1]])) >= 0 and earlier not in chain:
            chain.append(earlier)
        return [] if earlier == row else chain[1:]

    def are_active(self, rows: Ints) -> Bools:
        """By row: whether it may be ordered, being `active` and not replaced."""
        active: Bools = self.terms["active"][rows]
        if self.successors:
            replaced = [any(map(self.predecessors, self.successors.get(row, ()))) for row in rows.tolist()]
            active &= ~np.array(replaced, np.bool_)
        return active

    def with_successors(self, row: int) -> list[int]:
        """The row, and those whose supply it is part of."""
        found = [row]
        for each in found:
            found += sorted(self.successors.get(each, set()).difference(found))
        return found

    def catalog(self) -> Catalog:
        location, sku, category, replaces, expected, fractional = (self.columns[name][: len(self)] for name in _COLUMNS)
        countries = tuple(self.settings.country_of(name) for name in self.locations)
        return Catalog(location, sku, category, replaces, expected, fractional, countries)

    def catalog_as_it_was(self, size: int) -> Catalog:
        """A copy of the catalog of the first `size` series.

        Their settings must not have changed since there were so many.
        """
        location, sku, category, replaces, expected, fractional = (
            self.columns[name][:size].copy() for name in _COLUMNS
        )
        countries = self.catalog().countries[: location.max(initial=-1) + 1]
        return Catalog(location, sku, category, replaces, expected, fractional, countries)


def _given(group: Terms) -> dict[str, Any]:
    return {
        name: value
        for name, value in zip(Terms.__struct_fields__, structs.astuple(group), strict=False)
        if value is not None
    }
