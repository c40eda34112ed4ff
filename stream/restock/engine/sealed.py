"""The beliefs to go back to when something arrives late.

They are what the current beliefs were when they had learned the last sealed period. To learn every period a second
time would double the cost of a history, so they wait until they are asked for, and while nobody asks they skip ahead
to copies of the current ones. Either way gives the same arrays.
"""

from datetime import date

from restock.demand import stored
from restock.demand.anomalies import Verdict
from restock.demand.beliefs import Beliefs
from restock.demand.inputs import Catalog, Observation

_WORTH_A_COPY = 2
"""Periods in arrears. A shard with late events every day never gets there, and keeps no third set of beliefs."""
_MOST_TO_COPY = 50_000
"""Series. A larger shard learns each period twice, and saves the memory."""


def learn(beliefs: Beliefs, day: date, catalog: Catalog, observation: Observation) -> Verdict:
    """Beliefs begin with the first sale. How many empty periods come before it depends on when events arrived."""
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
        """The current beliefs have just learned the period of `day`."""
        if len(current.filters.periods) > _MOST_TO_COPY:
            self.go_back()
        elif self._ahead is None and len(self._arrears) >= _WORTH_A_COPY:
            self._ahead = day, stored.copy(current)

    def go_back(self) -> Beliefs:
        """The periods not yet sealed are about to be learned again, so a copy from among them is of no use."""
        self._ahead = None
        return self.get()
