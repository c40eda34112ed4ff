"""The beliefs to go back to when something arrives late.

They are what the current beliefs were when they had learned the last sealed period. To learn every period a second
time would double the cost of a history, so they wait until they are asked for, and while nobody asks they skip ahead
to copies of the current ones. Either way gives the same arrays.
"""

from datetime import date

from restock.demand import stored
from restock.demand.anomalies import Findings
from restock.demand.beliefs import Beliefs
from restock.demand.inputs import Catalog, Observation

_WORTH_A_COPY = 2
"""A copy is taken once this many periods wait to be learned. With late events every day, that never happens."""
_MOST_TO_COPY = 50_000
"""A shard with more series than this learns each period twice, to save the memory of a copy."""


def learn(beliefs: Beliefs, day: date, catalog: Catalog, observation: Observation) -> Findings:
    """Learn one period.

    Empty periods before the first sale are skipped, as their number depends on when events arrived.
    """
    begun = beliefs.filters.periods.any() or observation.sold.any()
    return (beliefs if begun else stored.copy(beliefs)).learn(day, catalog, observation)


class SealedBeliefs:
    def __init__(self, beliefs: Beliefs) -> None:
        self._beliefs = beliefs
        self._arrears: list[tuple[date, Catalog, Observation]] = []
        self._ahead: tuple[date, Beliefs] | None = None

    def get(self) -> Beliefs:
        while self._arrears:
            learn(self._beliefs, *self._arrears.pop(0))
        return self._beliefs

    def seal(self, day: date, catalog: Catalog, observation: Observation) -> None:
        """Add a period, exactly as the current beliefs learned it."""
        self._arrears.append((day, catalog, observation))
        if self._ahead and self._ahead[0] == day:
            self._beliefs, self._arrears, self._ahead = self._ahead[1], [], None

    def offer(self, day: date, current: Beliefs) -> None:
        """Keep a copy of the current beliefs, which have just learned the period of `day`, if that will save work."""
        if len(current.filters.periods) > _MOST_TO_COPY:
            self.go_back()
        elif self._ahead is None and len(self._arrears) >= _WORTH_A_COPY:
            self._ahead = day, stored.copy(current)

    def go_back(self) -> Beliefs:
        """Return the sealed beliefs, and drop any copy of later ones, which are about to be learned again."""
        self._ahead = None
        return self.get()
