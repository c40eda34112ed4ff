"""Recipes and bundles: what happens to a parent happens to its components.

Each sale, return, adjustment or void of a parent is followed by one for each component, with an id made from the
parent's. Those are ordinary events: they nest, a repeat counts once, and they can be sent on to another shard.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct, structs
from xxhash import xxh3_128_hexdigest

from restock.contract.events import MAIN_LOCATION, Adjustment, Batch, Count, Event, Recipe, Return, Sale, Void
from restock.contract.fields import MAX_QUANTITY
from restock.engine.calendar import Calendar
from restock.engine.facts import Refused
from restock.engine.series import Key

USED = "~used:"
"""Begins the id of a component's event. Its depth follows."""
MOST_LEVELS = 9
_EVER = -(2**62)
_KEPT = 100
"""Versions of one recipe."""
_HANDED_DOWN = (Sale, Return, Adjustment, Void)
_Use = Sale | Return | Adjustment | Void


class RecipeVersion(Struct, array_like=True, gc=False):
    since: int
    components: dict[str, float]
    id: str | None


class Expanded(NamedTuple):
    batch: Batch
    """With the components' events after each parent's, on the same line."""
    elsewhere: list[tuple[int, Event]]
    """The arrival and event of each that is another shard's."""


class Recipes:
    def __init__(self, calendar: Calendar, first_count: Callable[[Key], float]) -> None:
        """`first_count` gives the time from which a series is stocked itself: infinite if it is not."""
        self._calendar, self._first_count = calendar, first_count
        self.versions: dict[str, list[RecipeVersion]] = {}
        """By parent, oldest first. Every shard has them all, so that each can see a cycle."""
        self.owns: Callable[[str], bool] = lambda sku: True

    def add(self, event: Recipe, time: int) -> None:
        """A parent's first recipe, if it has no date, also holds for earlier sales that are reported after it."""
        known = self.versions.get(event.sku, [])
        since = self._calendar.instant(event.start, None) if event.start else time if known or event.time else _EVER
        place = bisect_right(known, since, key=_since)
        if event.id or not place or known[place - 1].components != event.components:
            version = RecipeVersion(since, event.components, event.id)
            self._replace(event.sku, [*known[:place], version, *known[place:]][-_KEPT:])

    def void(self, sku: str, id: str | None) -> None:
        """Remove a version of a recipe. The components of sales that were made under it stay used."""
        known = self.versions.get(sku, [])
        if all(version.id != id for version in known):
            raise Refused("no recipe that is still remembered has that SKU and id")
        self._replace(sku, [version for version in known if version.id != id])

    def components(self, sku: str, time: float) -> dict[str, float]:
        return _in_force(self.versions.get(sku, []), time)

    def expand(self, batch: Batch) -> Iterator[Expanded]:
        """Yield the batch in parts, with each parent's event followed by its components'.

        Apply each part before asking for the next: a part ends at any event that can change how later ones are
        expanded.
        """
        events, arrivals, lines, elsewhere = [], [], [], list[tuple[int, Event]]()
        for event, arrival, line in zip(*batch, strict=True):
            own = [event]
            if is_parent := getattr(event, "sku", None) in self.versions:
                for each in own:
                    for use in self._uses(each, arrival):
                        own.append(use) if self.owns(use.sku or "") else elsewhere.append((arrival, use))
            events += own
            arrivals += [arrival] * len(own)
            lines += [line] * len(own)
            if type(event) is Recipe or (is_parent and type(event) in (Count, Void)):
                yield Expanded(Batch(events, arrivals, lines), elsewhere)
                events, arrivals, lines, elsewhere = [], [], [], []
        yield Expanded(Batch(events, arrivals, lines), elsewhere)

    def _uses(self, event: Event, arrival: int) -> list[_Use]:
        """The events for the components that follow from one event of a parent."""
        if not isinstance(event, _HANDED_DOWN) or not (versions := self.versions.get(event.sku or "")):
            return []
        if not isinstance(event, Void) and not event.quantity:
            return []
        if (depth := _depth(event.id or "") + 1) > MOST_LEVELS:  # Only two shards' views of a cycle can come to this.
            return []
        id = f"{USED}{depth}{xxh3_128_hexdigest(f'{event.sku}{chr(0)}{event.id}'.encode())}"
        if isinstance(event, Void):
            return _voids(event, id, versions)
        time = arrival if event.time is None else self._calendar.instant(event.time, event.location)
        stocked, uses = self._first_count((event.location, event.sku)) < time, list[_Use]()
        for sku, each in _in_force(versions, time).items():
            if not (units := max(min(round(event.quantity * each, 6), MAX_QUANTITY), -MAX_QUANTITY)):
                continue
            if isinstance(event, Sale):
                use = Sale(id=id, time=event.time, location=event.location, sku=sku, quantity=units)
                if stocked:  # It is demand, but the component left the shelf when the parent was made.
                    uses.append(Adjustment(id=id, time=event.time, location=event.location, sku=sku, quantity=units))
                uses.append(use)
            elif isinstance(event, Return):
                restocked = event.restocked and not stocked
                uses.append(structs.replace(event, id=id, sku=sku, quantity=units, restocked=restocked))
            elif not stocked:
                uses.append(structs.replace(event, id=id, sku=sku, quantity=units, page_action=None))
        return uses

    def _replace(self, sku: str, versions: list[RecipeVersion]) -> None:
        """Set an SKU's recipes. Raise `Refused` if that would at any time make a cycle, or too many levels."""
        after = self.versions | {sku: versions}
        for time in (*(version.since for version in versions), -_EVER):
            if path := _too_deep(after, sku, time):
                fault = "form a cycle" if path[-1] in path[:-1] else f"nest over {MOST_LEVELS} deep"
                raise Refused(f"the recipes would {fault}: {' uses '.join(path)}")
        self.versions[sku] = versions
        if not versions:
            del self.versions[sku]


def is_use(event: Event) -> bool:
    """Whether this is a component's event, made from a parent's."""
    return (getattr(event, "id", None) or "").startswith(USED)


_since = attrgetter("since")


def _in_force(versions: list[RecipeVersion], time: float) -> dict[str, float]:
    place = bisect_right(versions, time, key=_since)
    return versions[place - 1].components if place else {}


def _depth(id: str) -> int:
    return "0123456789".find(id[len(USED) : len(USED) + 1]) if id.startswith(USED) else 0


def _voids(event: Void, id: str, versions: list[RecipeVersion]) -> list[_Use]:
    """A void for every component's event that may have followed from the voided one.

    Any that names nothing is ignored.
    """
    kinds = {"sale": ("sale", "adjustment"), "return": ("return",), "adjustment": ("adjustment",)}.get(event.of, ())
    skus = dict.fromkeys(sku for version in versions for sku in version.components)
    where = event.location or MAIN_LOCATION
    return [
        structs.replace(event, of=kind, id=id, location=where, sku=sku, page_action=None)
        for sku in skus
        for kind in kinds
    ]


def _too_deep(recipes: dict[str, list[RecipeVersion]], sku: str, time: int) -> list[str] | None:
    """A chain of components from `sku` that comes back to it, or has too many levels."""
    paths = {sku: [sku]}
    for _ in range(MOST_LEVELS + 1):
        paths = {part: [*path, part] for end, path in paths.items() for part in _in_force(recipes.get(end, []), time)}
        if sku in paths or not paths:
            return paths.get(sku)
    return next(iter(paths.values()))
