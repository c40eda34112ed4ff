"""What the correction knows of a series: numbers near -1 to 1 that hint at how its forecast will err."""

import math

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints, Table, compiled, with_room
from restock.demand.distribution import Distribution

_MEMORY_DAYS = (7.0, 28.0, 91.0, 365.0)
_HABIT_DAYS = 70.0
_OWN = 20
_STATE = np.dtype(
    [("sold", "f4", 4), ("factor", "f4", 4)]
    + [(name, "f4") for name in ("days", "error", "error_size", "root", "peak")]
)
"""Discounted sums for each memory. `error` is about last week's z; `root` and `peak` follow weekly rates."""


class Traits:
    def __init__(self, period_days: int) -> None:
        self._period_days = period_days
        self.state = np.zeros(0, _STATE)

    def make_room(self, size: int) -> None:
        self.state = with_room(self.state, size, 0)

    def learn(self, observed: Bools, sold: Floats, factor: Floats, shifted: Floats, predicted: Distribution) -> None:
        _learn(self.state, observed, sold, factor, shifted, predicted.mean, predicted.variance, self._period_days)

    def describe(self, rows: Ints, summary: Table, shelf: Table, hints: Floats) -> tuple[Floats, Floats]:
        """The traits of rows that have sold, and the relative standard deviation of each one's next week.

        Every trait comes twice, the second time multiplied by how uncertain the series is.
        """
        return _describe(self.state, rows, summary, shelf, hints, self._period_days)


def width(hints: int) -> int:
    return 2 * (_OWN + hints)


@compiled
def _learn(
    state: Table,
    observed: Bools,
    sold: Floats,
    factor: Floats,
    shifted: Floats,
    mean: Floats,
    variance: Floats,
    period_days: int,
) -> None:
    week = min(period_days / 5, 1.0)
    for row in range(len(sold)):
        own = state[row]
        if not observed[row]:
            continue
        for k, days in enumerate(_MEMORY_DAYS):
            kept = max(1 - 1.4 * period_days / days, 0.0)
            own.sold[k] = own.sold[k] * kept + sold[row] if own.sold[k] > 1e-12 else sold[row]
            own.factor[k] = own.factor[k] * kept + factor[row]
        if own.days > 0:
            z = min(max((sold[row] - mean[row]) / math.sqrt(variance[row] + 1e-9), -5.0), 5.0)
            own.error = (1 - week) * own.error + math.sqrt(week * (2 - week)) * z
        own.days += period_days
        rate, recent = period_days / min(own.days, _HABIT_DAYS), own.sold[0] / own.factor[0]
        own.error_size += period_days / _HABIT_DAYS * (abs(own.error) - 0.75 - own.error_size)
        own.root = own.root + rate * (math.sqrt(recent) - own.root) + 1e-12
        own.peak = max(own.peak * (1 - period_days / 365), recent, 1e-12)
        if shifted[row] > 0:  # What came before is no guide any more.
            for k in range(len(_MEMORY_DAYS)):
                own.sold[k] = shifted[row] * own.factor[k]
            own.root, own.peak, own.error = math.sqrt(shifted[row]), 1.2 * shifted[row], 0.0


@compiled
def _describe(
    state: Table, rows: Ints, summary: Table, shelf: Table, hints: Floats, period_days: int
) -> tuple[Floats, Floats]:
    size, periods = _OWN + hints.shape[1], 7 / period_days
    traits, spread = np.zeros((len(rows), 2 * size)), np.zeros(len(rows))
    for i, row in enumerate(rows):
        own, level, presence, x = state[row], summary[row], shelf[row], traits[i]
        rate, noise = level.now * (1 - 0.85 * presence.off), level.scatter / level.mass + 1e-9
        doubt, week = max(level.level_doubt + 2 * level.both_doubt + level.wave_doubt, 0.0), rate * periods
        spread[i] = math.sqrt(noise / (level.now * periods) + doubt)
        x[0] = 1.0
        x[1] = 0.5 * math.log(spread[i] ** 2 + presence.off / (1.05 - presence.off)) + 0.7
        for k in range(4):
            x[2 + k] = 2 * math.log((own.sold[k] + noise) / (rate * own.factor[k] + noise))
        x[6] = 2 * math.log(level.slow / level.now)
        x[7] = 2 * math.log((own.peak * periods + noise) / (week + noise)) - 1.4
        x[8] = 2 * math.log((own.root**2 * periods + noise / 3) / (week + noise / 3))
        x[9] = math.log(week + 0.3) / 2 - 1
        x[10] = (math.log(noise) - 1) / 1.5
        x[11] = 2 * math.sqrt(doubt) - 0.6
        x[12] = 2 / (1 + own.days / 28)
        x[13] = 2 * presence.off
        x[14] = 4 * presence.off * (1 - presence.off)
        x[15] = math.log1p(presence.gap / 7) / 2
        x[16] = (math.log((presence.spells + 0.5) / (presence.days_on + 100)) + 5) / 2
        x[17] = own.error / 3
        x[18] = (abs(own.error) - 0.7) / 3
        x[19] = 2 * own.error_size
        for k in range(hints.shape[1]):
            x[_OWN + k] = 2 * hints[i, k]
        for k in range(size):
            x[k] = min(max(x[k], -2.0), 2.0)
        for k in range(1, size):
            x[size + k] = x[k] * x[1] / 2
    return traits, spread
