"""The components' events that a shard applied without writing them to the log.

After partitions are added, a parent and its component may be in different shards. The component's shard then has to
work them out again from the old partition's events.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress

from restock.contract.events import Batch, Count, Recipe, Void
from restock.engine.calendar import Calendar
from restock.engine.facts import Refused
from restock.engine.recipes import Recipes


class MovedComponents:
    def __init__(self, calendar: Calendar) -> None:
        self._calendar, self._counted = calendar, dict[tuple[str, str], float]()
        self._recipes = Recipes(calendar, lambda key: self._counted.get(key, math.inf))

    def expand(self, batch: Batch, owned: Callable[[str], bool]) -> Iterator[Batch]:
        """Give it one partition's events in order. `owned` tells which SKUs that had when it read them."""
        self._recipes.owns = owned
        for part, _ in self._recipes.expand(batch):
            for event, arrival in zip(part.events, part.arrivals, strict=True):
                if isinstance(event, Count | Recipe | Void):
                    self._note(event, self._calendar.instant(event.time, event.location) if event.time else arrival)
            yield part

    def _note(self, event: Count | Recipe | Void, time: int) -> None:
        with suppress(Refused):
            if isinstance(event, Count):
                key = event.location, event.sku
                self._counted[key] = min(time, self._counted.get(key, time))
            elif isinstance(event, Recipe):
                self._recipes.add(event, time)
            elif event.of == "recipe":
                self._recipes.void(event.sku or "", event.id)
