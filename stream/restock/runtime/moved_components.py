"""Making the components' events of recipes again, after partitions were added.

A shard applies those events for its own SKUs without writing them to the log. If parent and component are now in
different shards, the component's shard has to work them out from the old partition's events.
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
        """Yield a batch with its components' events added. Give it one partition's batches in order.

        `owned` says which SKUs that partition had when it first read them.
        """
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
