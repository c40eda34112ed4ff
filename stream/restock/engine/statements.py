"""What `item` events have said of each setting, kept so that any of the latest can be voided."""

from bisect import bisect_right
from operator import attrgetter
from typing import Any, TypeVar

from msgspec import Struct

from restock.contract.events import ITEM_SETTINGS, Item

RIVALS = (("service_level", "fill_rate"), ("lead_time_days", "lead_time_working_days"))
"""Pairs of settings of which an item has only one: the more specific, then the later, then the second of the pair."""

_Value = TypeVar("_Value")
_NEVER_ZERO = {"service_level", "fill_rate", "shelf_life_days"}
_LEAST = 1e-12
_KEPT = 10
"""How many statements of one setting are kept, so that the latest can be voided."""
_OVERRULED = "\0"
"""A prefix for the id of an event for every location, to keep it apart from the same id on a location's own."""


class Statement(Struct, array_like=True, gc=False):
    """One field of an `item` event."""

    time: int
    value: Any
    """None puts the setting back to its default."""
    id: str | None = None
    since: int = 0
    """When the value last took the place of a different one."""


class Statements:
    def __init__(self) -> None:
        self.fields: dict[tuple[str | None, str], dict[str, list[Statement]]] = {}
        """By location (None for all) and SKU, then by setting, in time order. The last stands."""

    def names(self, location: str, sku: str) -> bool:
        return (None, sku) in self.fields or (location, sku) in self.fields

    def add(self, item: Item, time: int) -> None:
        fields = self.fields.setdefault((item.location, item.sku), {})
        for name in ITEM_SETTINGS:
            if (value := getattr(item, name)) is None and name not in item.clear:
                continue
            if value is not None:
                value = max(value, _LEAST) if name in _NEVER_ZERO else negligible_as_zero(value)
            said = fields.get(name, [])
            place = bisect_right(said, time, key=attrgetter("time"))
            before = said[place - 1] if place else self._last(None, item.sku, name)
            since = 0 if before is None or before.time > time else before.since if before.value == value else time
            earlier = said[:place] if item.id else []  # With no id it cannot be voided, so they will never stand again.
            fields[name] = [*earlier, Statement(time, value, item.id, since), *said[place:]][-_KEPT:]

    def overrule(self, location: str, general: Item, time: int) -> None:
        """Clear the location's own values of the settings that an event for every location gives or clears."""
        names = {name for name in ITEM_SETTINGS if getattr(general, name) is not None or name in general.clear}
        names |= {name for rivals in RIVALS if names.intersection(rivals) for name in rivals}
        if own := tuple(sorted(names & self.fields.get((location, general.sku), {}).keys())):
            id = general.id and _OVERRULED + general.id
            self.add(Item(location=location, sku=general.sku, id=id, clear=own), time)

    def void_overrule(self, location: str, sku: str, id: str) -> None:
        self.void(location, sku, _OVERRULED + id)

    def void(self, location: str | None, sku: str, id: str) -> bool:
        """Remove what the event with this id stated. Return False if it is not remembered."""
        fields, found = self.fields.get((location, sku), {}), False
        for name, said in fields.items():
            fields[name] = [each for each in said if each.id != id]
            found |= len(fields[name]) < len(said)
        return found

    def values(self, location: str | None, sku: str) -> dict[str, Any]:
        fields = self.fields.get((location, sku), {})
        values = {name: said[-1].value for name, said in fields.items() if said and said[-1].value is not None}
        for first, second in RIVALS:
            if first in values and second in values:
                del values[first if fields[second][-1].time >= fields[first][-1].time else second]
        return values

    def supplier_since(self, location: str, sku: str) -> int:
        """When the series changed from one supplier to its present one. 0 if it never has."""
        last = self._last(location, sku, "supplier") or self._last(None, sku, "supplier")
        return last.since if last else 0

    def source(self, location: str, sku: str) -> str | None:
        """The location that supplies a series, if any.

        A source that is stated for all locations does not hold for itself, nor for those that supply it. A cycle is
        refused, but a void can bring one back: then its locations have no source.
        """
        if own := self.upstream(location, sku):
            return None if location in own else own[0]
        general = self._last(None, sku, "source")
        if general and general.value and location not in (general.value, *self.upstream(general.value, sku)):
            return str(general.value)
        return None

    def upstream(self, location: str | None, sku: str) -> list[str]:
        """The source stated for this location, the one stated for that, and so on. A cycle is followed once round."""
        chain: list[str] = []
        while (said := self._last(location, sku, "source")) and said.value and said.value not in chain:
            chain.append(location := said.value)
        return chain

    def _last(self, location: str | None, sku: str, name: str) -> Statement | None:
        said = self.fields.get((location, sku), {}).get(name)
        return said[-1] if said else None


def negligible_as_zero(value: _Value) -> _Value | float:
    """Round a tiny quantity or cost to zero. One such as 1e-300 is valid, and dividing by it would overflow."""
    return 0.0 if isinstance(value, float) and value < _LEAST else value
