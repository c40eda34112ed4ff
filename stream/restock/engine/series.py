"""The shard's series: which row each one has, and its settings."""

import sys
from collections import defaultdict
from typing import Any, TypeVar

import numpy as np
from msgspec import Struct, structs

from restock.contract.arrays import Ints, Table, with_room
from restock.contract.events import ITEM_SETTINGS, Item, Terms
from restock.contract.settings import Settings
from restock.demand.inputs import Catalog
from restock.supply import terms

Key = tuple[str, str]
"""Location and SKU."""

_Value = TypeVar("_Value")
_SERVICE_AIMS = {"service_level", "fill_rate"}
_NEVER_ZERO = {*_SERVICE_AIMS, "shelf_life_days"}
_LEAST = 1e-12
_COLUMNS = {"location": 0, "sku": 0, "category": -1, "replaces": -1, "expected": np.nan, "fractional": False}


class Stated(Struct, array_like=True, gc=False):
    """One field of an `item` event."""

    time: int
    value: Any


class Series:
    def __init__(self, settings: Settings) -> None:
        self.keys: list[Key] = []
        self.rows: dict[Key, int] = {}
        self.stated: dict[tuple[str | None, str], dict[str, Stated]] = {}
        self.locations: dict[str, int] = {}
        self.categories: dict[str, int] = {}
        self.terms: Table = np.zeros(0, terms.TERMS)
        self.columns = {name: np.full(0, blank) for name, blank in _COLUMNS.items()}
        self.suppliers: list[str | None] = []
        self._skus: dict[str, int] = {}
        self._rows_of_sku: dict[str, list[int]] = defaultdict(list)
        self._awaiting_predecessor: dict[Key, set[int]] = defaultdict(set)
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        self.settings = settings
        self._plain_terms = np.array(terms.as_row(Item(sku="", **_given(settings))), terms.TERMS)
        """Of a series that no `item` event has named."""
        for row in range(len(self)):
            self.resolve(row)

    def __len__(self) -> int:
        return len(self.keys)

    def is_awaited(self, key: Key) -> bool:
        """The series is not known yet, and another is said to replace it."""
        return key in self._awaiting_predecessor

    def add(self, key: Key) -> tuple[int, list[int]]:
        """Return the new row, and the rows of series that were waiting for it."""
        key = location, sku = sys.intern(key[0]), sys.intern(key[1])
        row = self.rows[key] = len(self.keys)
        self.keys.append(key)
        self._rows_of_sku[sku].append(row)
        if row == len(self.terms):
            self.terms = with_room(self.terms, row + 1, 0)
            self.columns = {name: with_room(self.columns[name], row + 1, blank) for name, blank in _COLUMNS.items()}
        self.columns["location"][row] = self.locations.setdefault(location, len(self.locations))
        self.columns["sku"][row] = self._skus.setdefault(sku, len(self._skus))
        self.suppliers.append(None)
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
        return np.array([self.rows[location, sku]] if (location, sku) in self.rows else [], np.int64)

    def state(self, item: Item, time: int) -> Ints:
        """Take in an `item` event, and return the rows that it touches."""
        stated = self.stated.setdefault((item.location, item.sku), {})
        for name in ITEM_SETTINGS:
            if (value := getattr(item, name)) is not None and (name not in stated or time >= stated[name].time):
                stated[name] = Stated(time, max(value, _LEAST) if name in _NEVER_ZERO else negligible_as_zero(value))
        rows = self.select(item.location, item.sku)
        for row in rows.tolist():
            self.resolve(row)
        return rows

    def item(self, row: int) -> Item:
        """A series' settings. The most specific stands: the series, its SKU, supplier, category, then everything."""
        location, sku = self.keys[row]
        own = [_values(self.stated.get(key, {})) for key in ((None, sku), (location, sku))]
        named = own[0] | own[1]
        groups = [
            self.settings,
            self.settings.categories.get(named.get("category", "")),
            self.settings.suppliers.get(named.get("supplier", "")),
        ]
        fields: dict[str, Any] = {}
        for level in (*(_given(group) for group in groups if group is not None), *own):
            if _SERVICE_AIMS & level.keys():
                fields = {name: value for name, value in fields.items() if name not in _SERVICE_AIMS}
            fields |= level
        return Item(location=location, sku=sku, **fields)

    def resolve(self, row: int) -> None:
        """Bring a row of the arrays in line with the settings."""
        if self.keys[row] not in self.stated and (None, self.keys[row][1]) not in self.stated:
            self.terms[row] = self._plain_terms
            return
        item = self.item(row)
        self.terms[row] = terms.as_row(item)
        self.suppliers[row] = item.supplier
        if item.category is not None:
            self.columns["category"][row] = self.categories.setdefault(item.category, len(self.categories))
        if item.expected_daily_demand is not None:
            self.columns["expected"][row] = item.expected_daily_demand
        self.columns["replaces"][row] = -1
        if item.replaces not in (None, item.sku):
            predecessor = (self.keys[row][0], item.replaces)
            self.columns["replaces"][row] = self.rows.get(predecessor, -1)
            if predecessor not in self.rows:
                self._awaiting_predecessor[predecessor].add(row)

    def catalog(self) -> Catalog:
        location, sku, category, replaces, expected, fractional = (self.columns[name][: len(self)] for name in _COLUMNS)
        countries = tuple(self.settings.country_of(name) for name in self.locations)
        return Catalog(location, sku, category, replaces, expected, fractional, countries)

    def catalog_as_it_was(self, size: int) -> Catalog:
        """A copy to keep, from when there were `size` series. None of their settings may have changed since."""
        location, sku, category, replaces, expected, fractional = (
            self.columns[name][:size].copy() for name in _COLUMNS
        )
        countries = self.catalog().countries[: location.max(initial=-1) + 1]
        return Catalog(location, sku, category, replaces, expected, fractional, countries)


def negligible_as_zero(value: _Value) -> _Value | float:
    """A quantity or a cost as small as 1e-300 is valid, and would overflow whatever is divided by it."""
    return 0.0 if isinstance(value, float) and value < _LEAST else value


def _values(stated: dict[str, Stated]) -> dict[str, Any]:
    """Of a service level and a fill rate, only the later one holds."""
    values = {name: field.value for name, field in stated.items()}
    if values.keys() >= _SERVICE_AIMS:
        del values["service_level" if stated["fill_rate"].time >= stated["service_level"].time else "fill_rate"]
    return values


def _given(group: Terms) -> dict[str, Any]:
    return {
        name: value
        for name, value in zip(Terms.__struct_fields__, structs.astuple(group), strict=False)
        if value is not None
    }
