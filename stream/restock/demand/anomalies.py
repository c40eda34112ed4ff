"""What a closed period turned out to be: ordinary, a spike, a drop, or the proof of a shift."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints, Table, compiled, with_room
from restock.demand.distribution import LIMIT, Distribution, score

NONE, SPIKE, DROP, SHIFT = 0, 1, 2, 3

_ANOMALIES_IN_A_SHIFT = 3
PERIODS_TO_SETTLE = 6
_NEAR = 1.7
_HABIT_DAYS = 90
_RUN = np.dtype(
    [(name, "f4") for name in ("side", "credit", "periods", "anomalies", "level", "noise", "peak", "sold", "factor")]
)
"""Its side (0 for none), σ in hand and length, the level and noise before it, its highest rate and sums."""


@dataclass(frozen=True)
class Findings:
    """One period, judged by the beliefs held before it."""

    predicted: Distribution
    observed: Bools
    """False where the series was out of stock or not yet launched, or its location closed or silent."""
    kind: Ints
    z: Floats
    """Zero where `kind` is NONE."""
    weight: Floats
    silent: Bools
    """By location code."""


def flag(on_shelf: Distribution, sold: Floats, observed: Bools, no_drop: Bools) -> tuple[Ints, Floats, Floats]:
    """The kind, z and weight of each row's period."""
    kind, z, weight = np.zeros(len(sold), np.int64), np.zeros(len(sold)), np.ones(len(sold))
    suspects = _suspects(sold, on_shelf.mean, on_shelf.variance, observed & on_shelf.informed, no_drop)
    if len(suspects):
        scores, weight[suspects] = on_shelf.take(suspects).surprise(sold[suspects])
        kind[suspects] = SPIKE * (scores > LIMIT) + DROP * (scores < -LIMIT)
        z[suspects] = scores * (np.abs(scores) > LIMIT)
    return kind, z, weight


@compiled
def _suspects(sold: Floats, mean: Floats, variance: Floats, judged: Bools, no_drop: Bools) -> Ints:
    """Nothing within 1.5σ of the mean is an anomaly, unless demand is so lumpy that any sale is rare."""
    suspects, found = np.zeros(len(sold), np.int64), 0
    for row in range(len(sold)):
        high, far = sold[row] > mean[row], (sold[row] - mean[row]) ** 2 > 1.5**2 * variance[row]
        if judged[row] and (far or (high and variance[row] > 25 * mean[row] ** 2)) and (high or not no_drop[row]):
            suspects[found] = row
            found += 1
    return suspects[:found]


class Run(NamedTuple):
    """By row, after a period."""

    credible: Floats
    """After a run's first anomaly, how much of the sales to believe; elsewhere NaN."""
    shift: Bools
    """The run has just become a shift."""
    settled: Bools
    """The shift has lasted long enough to take its level as the series' own."""
    level: Floats
    z: Floats


class Runs:
    """Periods in a row on one side of what was expected before the first of them.

    The level soon follows a lasting change, and its periods stop looking odd. So a run is judged by the level at its
    start. It begins beyond 1.7σ, lasts while periods average 1.25σ, and is a shift at its third beyond 2.5σ.
    A period beyond 1.7σ counts as 0.4 of one.
    """

    def __init__(self, period_days: int) -> None:
        self._period_days = period_days
        self.state = np.zeros(0, _RUN)
        self.habit = np.zeros(0)
        """A fading count of each series' anomalies."""

    def make_room(self, size: int) -> None:
        self.state, self.habit = with_room(self.state, size, 0), with_room(self.habit, size, 0)

    def learn(
        self, sold: Floats, shows: Floats, judged: Bools, level: Floats, on_shelf: Distribution, came_back: Bools
    ) -> Run:
        """The old level of a series that lately `came_back` says little, so its rise need not last to be believed."""
        expected = on_shelf.mean, on_shelf.variance, on_shelf.family
        return Run(*_follow(self.state, sold, shows, judged, came_back, level, *expected))

    def end(self, rows: Ints) -> None:
        self.state["side"][rows] = 0

    def weights(self, weight: Floats) -> tuple[Floats, Floats]:
        """The share of each deviation that the level takes in, and the share that the noise does.

        A lone anomaly keeps its `weight`, and adds to the noise as if it had been at the limit. In a series with a
        habit of them they are part of demand: they count for up to twice the limit, and four times in the noise.
        """
        return _weights(self.habit, weight, 1 - self._period_days / _HABIT_DAYS)


@compiled
def _weights(habit: Floats, weight: Floats, kept: float) -> tuple[Floats, Floats]:
    to_level, to_noise = weight.copy(), weight.copy()
    for row in range(len(weight)):
        habit[row] = habit[row] * kept if habit[row] > 1e-6 else 0.0
        if weight[row] < 1:
            limit = math.sqrt(weight[row])
            to_level[row] += min(habit[row] / 2, 1.0) * 2 * limit * (1 - limit)
            to_noise[row] = min(limit * min(1 + habit[row] / 2, 4.0), 1.0)
            habit[row] += 1
    return to_level, to_noise


@compiled
def _follow(
    state: Table,
    sold: Floats,
    shows: Floats,
    judged: Bools,
    came_back: Bools,
    level: Floats,
    mean: Floats,
    variance: Floats,
    family: Ints,
) -> tuple[Floats, Bools, Bools, Floats, Floats]:
    credible, shift = np.full(len(sold), np.nan), np.zeros(len(sold), np.bool_)
    settled = np.zeros(len(sold), np.bool_)
    levels, scores = np.zeros(len(sold)), np.zeros(len(sold))
    for row in range(len(sold)):
        run = state[row]
        if not judged[row] or (run.side == 0 and (sold[row] - mean[row]) ** 2 < 2 * variance[row]):
            continue
        factor, noise = mean[row] / level[row], variance[row] / mean[row]
        if run.side:
            z = score(sold[row], run.level * factor, run.level * factor * run.noise, family[row])
            run.credit = min(run.credit + z * run.side - 1.25, 1.0)
            run.side *= run.credit > 0
        if not run.side:
            z = score(sold[row], mean[row], variance[row], family[row])
            if abs(z) <= _NEAR:
                continue
            run.side, run.level, run.noise = math.copysign(1.0, z), level[row], noise
            run.peak = sold[row] / factor
            run.credit, run.periods, run.anomalies, run.sold, run.factor = 1.0, 0.0, 0.0, 0.0, 0.0
        # A period far above the rest of its run is a spike of its own, and no period more than triples a level.
        apart, most = sold[row] > 2 * run.peak * factor + 3 * noise, 3 * (mean[row] + noise)
        run.peak = max(run.peak, sold[row] / factor)
        if apart:
            continue
        run.periods += 1
        before = run.anomalies
        run.anomalies += 1.0 if z * run.side > LIMIT else 0.4 * (z * run.side > _NEAR)
        is_comeback = came_back[row] and run.side > 0
        if run.periods > 1 and (sold[row] <= most or is_comeback):  # The first may be a spike.
            run.sold += sold[row]
            run.factor += factor * shows[row]
        if run.anomalies >= 2:
            credible[row] = min(sold[row], most)
        levels[row], scores[row] = run.sold / run.factor if run.factor > 1e-6 * factor else np.nan, z
        shift[row] = before < _ANOMALIES_IN_A_SHIFT <= run.anomalies
        # Nothing but zeros may be an absence, and must last longer.
        has_lasted = run.periods >= PERIODS_TO_SETTLE * (1 if run.sold else 3)
        if run.anomalies >= _ANOMALIES_IN_A_SHIFT and (has_lasted or is_comeback):
            settled[row], run.side = sold[row] > 0 or run.sold == 0, 0.0
    return credible, shift, settled, levels, scores
