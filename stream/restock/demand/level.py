"""What the two models of a series' level have in common. A level is demand in a period whose factor is 1."""

from typing import NamedTuple, Protocol

from restock.contract.arrays import Bools, Floats, Ints


class Drivers(NamedTuple):
    """What is known to move demand, by row and period."""

    factor: Floats
    """Demand over the level: everything multiplied together."""
    lift: Floats
    """The part of the factor that is due to prices, promotions and the planner's uplift."""
    doubt: Floats
    """The factor's relative variance."""


class Start(NamedTuple):
    """The prior of each row that has never sold; a level of zero where it has none."""

    level: Floats
    doubt: Floats


class Path(NamedTuple):
    """Demand while the item is on the shelf, by row and period."""

    mean: Floats
    variance: Floats
    added: Floats
    """What the period adds to the variance of the total so far."""


class Lesson(NamedTuple):
    """What a closed period teaches, by row."""

    weight: Floats
    """The chance that it shows demand at all; 0 where it was not observed."""
    demand: Floats
    """Sales, raised where they were a lower bound."""
    lasting: Floats
    """Demand, less what down-weighting takes off an anomaly."""
    scatter: Floats
    """Demand as the noise should see it; NaN where it says nothing of the noise."""
    factor: Floats
    lift: Floats
    shifted: Floats
    """A new level to jump to, or NaN."""


class Level(Protocol):
    level: Floats
    """By row; zero until the first sale."""

    def make_room(self, size: int) -> None: ...

    def ahead(self, rows: Ints, start: Start, drivers: Drivers, fractional: Bools) -> Path: ...

    def learn(self, lesson: Lesson, start: Start, fractional: Bools, growth: float) -> None:
        """Update every row, then multiply its level by the chain's `growth` and move on to the next period."""

    def cap(self, row: int, level: float, noise: float) -> None:
        """Lower a series' level and its noise, the variance over the mean, to at most these."""
