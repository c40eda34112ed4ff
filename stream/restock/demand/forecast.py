"""Demand in the periods ahead."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints, Table, compiled
from restock.demand.distribution import Distribution
from restock.demand.notes import Note

_CELLS_AT_ONCE = 100_000


@dataclass(frozen=True)
class Forecast:
    """Rows by periods, from the first period not yet learned."""

    mean: Floats
    """Zero while the location is closed."""
    variance: Floats
    """Of the total up to the period's end, given that there is any demand."""
    absent: Floats
    """The chance of no demand at all, as when off the shelf or out of season, until the period's end."""
    faded: Bools
    """By row: the series has stopped selling, or has never sold and has no prior from the planner."""
    family: Ints
    period_days: int
    notes: Ints
    """By row, the `Note` flags that hold however far ahead one looks."""
    period_notes: Table
    """By row and period, the flags of that period alone: plans, promotions and seasons."""

    @classmethod
    def blank(cls, shape: tuple[int, ...], family: Ints, period_days: int) -> "Forecast":
        mean, variance, absent = np.zeros((3, *shape))
        faded, notes = np.zeros(len(mean), np.bool_), np.zeros(len(mean), np.int64)
        return cls(mean, variance, absent, faded, family, period_days, notes, np.zeros(shape, np.uint8))

    def cut(self, periods: int) -> "Forecast":
        names = ("mean", "variance", "absent", "period_notes")
        arrays: dict[str, Any] = {name: np.ascontiguousarray(getattr(self, name)[:, :periods]) for name in names}
        return replace(self, **arrays)

    def notes_over(self, days: Floats) -> Ints:
        """Every `Note` that bears on the first `days` days of each row."""
        within = np.arange(self.mean.shape[1]) * self.period_days < np.reshape(days, (-1, 1))
        notes: Ints = self.notes | np.bitwise_or.reduce(self.period_notes * within, axis=1)
        return np.where(notes & Note.IN_SEASON, notes & ~int(Note.OUT_OF_SEASON), notes)

    def total(self, days: Floats) -> Distribution:
        """Demand over the first `days` days of each row."""
        periods = np.full(len(self.mean), days / self.period_days, dtype=np.float64)
        mean, variance, absent = _totals(self.mean, self.variance, self.absent, periods)
        return Distribution(mean, variance, self.family, ~self.faded, absent)


@compiled
def _totals(mean: Floats, variance: Floats, absent: Floats, periods: Floats) -> tuple[Floats, Floats, Floats]:
    """Inside a period, variance grows in step with the mean, apart from what comes of being absent."""
    total, spread, chance = np.zeros(len(mean)), np.zeros(len(mean)), np.zeros(len(mean))
    for row in range(len(mean)):
        last = min(max(math.ceil(periods[row]), 1), mean.shape[1]) - 1
        share, before = min(max(periods[row] - last, 0.0), 1.0), 0.0
        for t in range(last):
            before += mean[row, t]
        total[row] = before + share * mean[row, last]
        for t, weight in ((last - 1, 1 - share), (last, share)):
            chance[row] += weight * absent[row, max(t, 0)]
            if t >= 0:
                spread[row] += weight * variance[row, t] * (1 - absent[row, t])
        spread[row] += total[row] ** 2 * chance[row] / (1 - chance[row])
    return total, spread, chance


def in_parts(rows: Ints, days: float) -> list[Ints]:
    """Split rows into parts whose forecasts over so many days take little memory."""
    return np.array_split(rows, 1 + int(len(rows) * days) // _CELLS_AT_ONCE)
