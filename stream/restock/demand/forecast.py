"""Demand in the periods ahead."""

import math
from dataclasses import dataclass

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints, Table, compiled
from restock.demand.distribution import Distribution
from restock.demand.notes import Note

MEAN, SPREAD, ABSENCE = range(3)
"""What a correction moves: the logarithms of the mean, of the standard deviation, and of the odds of being absent."""
NEAR_DAYS, FAR_DAYS = 7, 21
"""There is one correction for the first week, and one for later days."""


@dataclass(frozen=True)
class Forecast:
    """Rows by periods, from the first period not yet learned."""

    mean: Floats
    """Zero while the location is closed."""
    variance: Floats
    """Of the total up to the period's end."""
    absent: Floats
    """The chance of being off the shelf until the period's end."""
    faded: Bools
    """By row: the series has stopped selling, or has never sold and has no prior from the planner."""
    family: Ints
    period_days: int
    notes: Ints
    """By row, the `Note` flags that hold however far ahead one looks."""
    period_notes: Table
    """By row and period, the flags of that period alone: plans, promotions and seasons."""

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
def combine(
    mean: Floats, added: Floats, on: Floats, gone: Floats, corrections: Floats, period_days: int
) -> tuple[Floats, Floats, Floats]:
    """Join demand on the shelf, the chances of being there and the corrections into the arrays of a `Forecast`."""
    result, variance, absent = np.zeros(mean.shape), np.zeros(mean.shape), np.zeros(mean.shape)
    for row in range(len(mean)):
        near, far = corrections[row, 0], corrections[row, 1]
        total = full = spread = grown = 0.0
        growth, odds_ratio, widening = math.exp(near[MEAN]), math.exp(near[ABSENCE]), math.exp(2 * near[SPREAD])
        for t in range(mean.shape[1]):
            days = (t + 1) * period_days
            if days - period_days == NEAR_DAYS:
                growth, odds_ratio = math.exp(far[MEAN]), math.exp(far[ABSENCE])
            if NEAR_DAYS < days <= FAR_DAYS:
                share = (days - NEAR_DAYS) / (FAR_DAYS - NEAR_DAYS)
                widening = math.exp(2 * (near[SPREAD] + share * (far[SPREAD] - near[SPREAD])))
            odds = min(max((gone[row, t] / (1 - gone[row, t]) + 0.002) * odds_ratio - 0.002, 0.0), 1e6)
            present = 1 / (1 + odds)
            result[row, t] = mean[row, t] * growth * on[row, t] * present / (1 - gone[row, t])
            total += result[row, t]
            full += mean[row, t]
            grown += mean[row, t] * growth
            spread += added[row, t]
            if grown > 0:
                # Given that it is there at all, it is there for this share of the time.
                there = min(total / present / grown, 1.0)
                given = (spread * there + full**2 * there * (1 - there) / 2) * widening * grown / full
                variance[row, t] = present * given + odds * total**2
            absent[row, t] = 1 - present
    return result, variance, absent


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
        for t, weight, upto in ((last - 1, 1 - share, before), (last, share, before + mean[row, last])):
            chance[row] += weight * absent[row, max(t, 0)]
            if t >= 0:
                spread[row] += weight * (variance[row, t] - upto**2 * absent[row, t] / (1 - absent[row, t]))
        spread[row] = max(spread[row], 0.0) + total[row] ** 2 * chance[row] / (1 - chance[row])
    return total, spread, chance
