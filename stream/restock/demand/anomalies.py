"""What a closed period turned out to be: ordinary, a spike, a drop, or the proof of a shift."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints, Table, compiled, with_room
from restock.demand.distribution import COUNT, NORMAL, TAIL, Distribution
from restock.demand.level import Path

NONE, SPIKE, DROP, SHIFT = 0, 1, 2, 3

_ANOMALIES_IN_A_SHIFT = 3
_PERIODS_TO_SETTLE = 6
_HABIT_DAYS = 90
_HABIT_PACE = 1.0
_FIRST = 1.0
_RUN = np.dtype([(name, "f8") for name in ("side", "periods", "anomalies", "level", "noise", "sold", "factor")])
"""Its side (0 for none) and length, the level and noise before it, and its sums."""


@dataclass(frozen=True)
class Verdict:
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


def flag(predicted: Distribution, sold: Floats, observed: Bools, sold_out: Bools) -> tuple[Ints, Floats, Floats]:
    """The kind, z and weight of each row's period."""
    kind, z, weight = np.zeros(len(sold), np.int64), np.zeros(len(sold)), np.ones(len(sold))
    judged = observed & predicted.informed
    high = np.flatnonzero(judged & (sold > predicted.mean))
    kind[high[sold[high] > predicted.take(high).spike_limit()]] = SPIKE
    # Nothing within 1.5σ below the mean is as rare as a drop.
    low = np.flatnonzero(judged & ~sold_out & (sold < predicted.mean - 1.5 * np.sqrt(predicted.variance)))
    if len(low):
        on_shelf = predicted.take(low)
        kind[low[sold[low] < on_shelf.quantile(on_shelf.absent + (1 - on_shelf.absent) * TAIL)]] = DROP
    if len(odd := np.flatnonzero(kind)):
        z[odd], weight[odd] = predicted.take(odd).surprise(sold[odd])
    return kind, z, weight


class Run(NamedTuple):
    """By row, after a period."""

    shift: Bools
    """The run has just become a shift."""
    settled: Bools
    """The shift has lasted long enough to take its level as the series' own."""
    level: Floats
    z: Floats


class Runs:
    """Periods in a row on one side of what was expected before the first of them.

    The level soon follows a lasting change, and its periods stop looking odd. So a run is judged by the level at its
    start. It begins beyond 2σ, lasts while periods lie beyond 1.25σ, and is a shift at its third beyond 2.5σ.
    """

    def __init__(self, period_days: int) -> None:
        self._period_days = period_days
        self.state = np.zeros(0, _RUN)
        self.habit = np.zeros(0)
        """A fading count of each series' anomalies."""

    def make_room(self, size: int) -> None:
        self.state, self.habit = with_room(self.state, size, 0), with_room(self.habit, size, 0)

    def learn(self, sold: Floats, judged: Bools, level: Floats, path: Path, family: Ints) -> Run:
        return Run(*_follow(self.state, sold, judged, level, path.mean[:, 0], path.variance[:, 0], family))

    def rebase(self, growth: float) -> None:
        """Levels have moved against the season, which has taken over part of some runs: those must still count."""
        self.state["level"][self.state["side"] * (growth - 1) < 0] *= growth

    def weights(self, weight: Floats) -> tuple[Floats, Floats]:
        """The share of each deviation that the level takes in, and the share that the noise does.

        A lone anomaly keeps its `weight`, and adds to the noise as if it had been at the limit. In a series with a
        habit of them they are part of demand: they count for up to twice the limit, and four times in the noise.
        """
        habit, odd = self.habit[: len(weight)], np.flatnonzero(weight < 1)
        habit *= 1 - self._period_days / _HABIT_DAYS
        to_level, to_noise, limit = weight.copy(), weight.copy(), np.sqrt(weight[odd])
        to_level[odd] += np.minimum(_HABIT_PACE * habit[odd], 1) * 2 * limit * (1 - limit)
        to_noise[odd] = np.minimum(limit * np.minimum(_FIRST + _HABIT_PACE * habit[odd], 4), 1)
        habit[odd] += 1
        return to_level, to_noise


@compiled
def _score(sold: float, mean: float, noise: float, family: int) -> float:
    """The root of the deviance: close to z, and far quicker. `noise` is the variance over the mean."""
    if family == NORMAL:
        return (sold - mean) / math.sqrt(noise * mean)
    if family == COUNT:
        sold, size = max(sold - 0.5, mean) if sold > mean else min(sold + 0.3, mean), mean / max(noise - 1, 1e-3)
        deviance = sold * math.log(sold / mean) - (sold + size) * math.log((sold + size) / (mean + size))
    else:
        deviance = mean / noise * (sold / mean - 1 - math.log(max(sold / mean, 0.1)))
    return math.copysign(math.sqrt(max(2 * deviance, 0.0)), sold - mean)


@compiled
def _follow(
    state: Table, sold: Floats, judged: Bools, level: Floats, mean: Floats, variance: Floats, family: Ints
) -> tuple[Bools, Bools, Floats, Floats]:
    shift, settled = np.zeros(len(sold), np.bool_), np.zeros(len(sold), np.bool_)
    levels, scores = np.zeros(len(sold)), np.zeros(len(sold))
    for row in range(len(sold)):
        run = state[row]
        if not judged[row] or (run.side == 0 and (sold[row] - mean[row]) ** 2 < 2 * variance[row]):
            continue
        factor, noise = mean[row] / level[row], variance[row] / mean[row]
        if run.side:
            z = _score(sold[row], run.level * factor, run.noise, family[row])
            run.side *= z * run.side > 1.25
        if not run.side:
            z = _score(sold[row], mean[row], noise, family[row])
            if abs(z) <= 2:
                continue
            run.side, run.level, run.noise = math.copysign(1.0, z), level[row], noise
            run.periods = run.anomalies = run.sold = run.factor = 0.0
        run.periods += 1
        run.anomalies += abs(z) > 2.5
        run.sold += sold[row]
        run.factor += factor
        levels[row], scores[row] = run.sold / run.factor, z
        shift[row] = abs(z) > 2.5 and run.anomalies == _ANOMALIES_IN_A_SHIFT
        if run.anomalies >= _ANOMALIES_IN_A_SHIFT and run.periods >= _PERIODS_TO_SETTLE:
            settled[row], run.side = True, 0.0
    return shift, settled, levels, scores
