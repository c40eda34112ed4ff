"""The level of the paper's model: a Normal belief N(m, v), and Normal noise of variance σ².

The first 12 weeks give the prior: their mean, and their variance as σ². Each period's sales y, with weight w, then give

    1/v' = 1/v + w/σ²,    m' = v' · (m/v + w·y/σ²)

after which the belief moves along the recent trend and widens a little, to be the next period's prior.
"""

import math

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints, Table, compiled, with_room
from restock.demand.level import Drivers, Lesson, Path, Start

PRIOR_DAYS = 84
WEEKLY_GAIN = 0.15
"""In the long run, the share of the level that rests on the last week."""

_TREND_DAYS = 180
_NOISE_DAYS = 365
_STATE = np.dtype([(name, "f8") for name in ("days", "worth", "trend", "noise", "errors")])
"""`worth` is σ²/v: how many periods the belief is worth. `errors` counts those behind `noise`, which is σ²."""


class NormalLevel:
    def __init__(self, period_days: int) -> None:
        self._period_days = period_days
        self.state = np.zeros(0, _STATE)
        self.level = np.zeros(0)

    def make_room(self, size: int) -> None:
        self.state, self.level = with_room(self.state, size, 0), with_room(self.level, size, 0)

    def ahead(self, rows: Ints, start: Start, drivers: Drivers, fractional: Bools) -> Path:
        known = rows < len(self.level)
        state, level = np.zeros(len(rows), _STATE), np.zeros(len(rows))
        state[known], level[known] = self.state[rows[known]], self.level[rows[known]]
        new = level == 0
        level = np.where(new, start.level, level)
        noise = np.where(new, level, np.maximum(state["noise"], (0.05 * level) ** 2))[:, None]
        doubt = np.where(new, level**2 * start.doubt, noise[:, 0] / np.maximum(state["worth"], 1e-9))[:, None]
        factor, periods = drivers.factor, np.arange(drivers.factor.shape[1])
        reach = _TREND_DAYS / self._period_days * -np.expm1(-periods * self._period_days / _TREND_DAYS)
        mean = np.maximum(level[:, None] + state["trend"][:, None] * reach, 0.0) * factor
        variance = noise * factor + doubt * factor**2 + mean**2 * drivers.doubt
        return Path(mean, variance, variance + 2 * doubt * factor * (np.cumsum(factor, axis=1) - factor))

    def learn(self, lesson: Lesson, start: Start, fractional: Bools, growth: float) -> None:
        weight, demand, lasting, scatter, factor, _, shifted = lesson
        known = (weight, demand, lasting, scatter, factor, shifted)
        _learn(self.state, self.level, *known, *start, growth, self._period_days)

    def cap(self, row: int, level: float, noise: float) -> None:
        self.level[row] = min(self.level[row], level)
        self.state["noise"][row] = min(self.state["noise"][row], max(noise, 1.0) * level)


@compiled
def _learn(
    state: Table,
    level: Floats,
    weight: Floats,
    demand: Floats,
    lasting: Floats,
    scatter: Floats,
    factor: Floats,
    shifted: Floats,
    start_level: Floats,
    start_doubt: Floats,
    growth: float,
    period_days: int,
) -> None:
    widening = (WEEKLY_GAIN * period_days / 7) ** 2
    for row in range(len(weight)):
        own, first = state[row], level[row] == 0
        if first and (weight[row] == 0 or demand[row] == 0):
            continue
        if first:
            own.noise = demand[row] * min(demand[row], 1 + 0.1 * demand[row])
            if start_level[row] > 0:
                level[row], own.worth = start_level[row], own.noise / (start_doubt[row] * start_level[row] ** 2)
        if shifted[row] >= 0:
            if shifted[row] * 10 < level[row]:  # The old noise is of another scale.
                own.noise, own.errors = shifted[row] * (1 + 0.1 * shifted[row]), 1.0
            level[row], own.worth, own.trend = shifted[row], 3.0, 0.0
        elif weight[row] > 0:
            expected, news = level[row] * factor[row], factor[row]
            if not first and not math.isnan(scatter[row]):
                own.errors = min(own.errors + 1, _NOISE_DAYS / period_days)
                square = (scatter[row] - expected) ** 2 / news * own.worth / (own.worth + news)
                own.noise += (square - own.noise) / own.errors
            if demand[row] != expected:
                news *= min(max((lasting[row] - expected) / (demand[row] - expected), 0.0), 1.0)
            own.worth += news
            step = news / own.worth * (demand[row] / factor[row] - level[row])
            level[row] += step
            own.days += period_days
            if own.days > PRIOR_DAYS:
                own.trend += step * period_days / _TREND_DAYS
        if own.days >= PRIOR_DAYS:
            own.worth = 1 / (1 / own.worth + widening)
            own.trend *= 1 - period_days / _TREND_DAYS
        level[row] = max((level[row] + own.trend * (weight[row] > 0)) * growth, 1e-6)
