"""Judges a closed period: which series were odd, and how much of each one's sales the beliefs take in."""

from typing import NamedTuple

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints, Table, compiled
from restock.demand.anomalies import NONE, SHIFT, Runs, flag
from restock.demand.distribution import TAIL, Distribution
from restock.demand.inputs import Observation
from restock.demand.level import Path
from restock.demand.parameters import FALSE_START, PERIODS_TO_JUDGE

_SURELY_ABSENT, _LIKELY_ABSENT = 0.99, 0.9


class Expected(NamedTuple):
    """What the beliefs held of a period before it, by row."""

    path: Path
    predicted: Distribution
    on_shelf: Distribution
    """What sales are judged by."""
    zero: Floats
    """The chance of no demand on the shelf."""
    level: Floats
    factor: Floats
    young: Bools
    """Observed in few periods."""
    few_sales: Bools
    """Sold in few periods."""
    came_back: Bools


class Judgement(NamedTuple):
    """By row. `level.Lesson` says what `demand`, `lasting` and `scatter` are."""

    kind: Ints
    z: Floats
    weight: Floats
    demand: Floats
    lasting: Floats
    scatter: Floats
    shifted: Floats
    """Sales in such a period from now on, where the level jumps; elsewhere NaN."""
    restarted: Ints
    """The rows whose past is no guide at all: by the planner's word, or after a false start."""


@compiled
def judging_variance(mean: Floats, variance: Floats, periods: Floats, habits: Table, typical_size: float) -> Floats:
    """A period's variance, wide enough for what is no anomaly.

    A young series' noise is a guess, so only several times its mean is a spike. A series that sells in lumps may sell
    one of its usual size at any time; while it has had few, the usual size is also that of the other series.
    """
    wide = variance.copy()
    for row in range(len(mean)):
        own, size = habits[row], max(habits[row].size, 1e-9)
        if own.sales < periods[row] / 2:
            lump = max(own.size_square / size, 3 * typical_size / max(own.sales, 1))
            few = own.sales < min(periods[row] / 3, 12)
            wide[row] = max(wide[row], mean[row] * lump * (1.0 if few else 1 - 2 * mean[row] / size))
        if periods[row] < PERIODS_TO_JUDGE:
            wide[row] += mean[row] ** 2
    return wide


def judge(
    runs: Runs,
    expected: Expected,
    observation: Observation,
    observed: Bools,
    shows: Floats,
    jumps_at_once: bool,
) -> Judgement:
    """`shows` is the chance that a row's period shows its demand. Moves the `runs` on."""
    sold, sold_out, young, predicted = observation.sold, observation.sold_out, expected.young, expected.predicted
    mean, whole = expected.path.mean[:, 0], observed & ~sold_out
    no_drop = sold_out | (predicted.absent > _LIKELY_ABSENT) | young | ((sold == 0) & (expected.zero > TAIL))
    kind, z, weight = flag(expected.on_shelf, sold, observed, no_drop)
    judged = whole & ~young & (predicted.absent < _SURELY_ABSENT)
    run = runs.learn(sold, shows, judged, expected.level, expected.on_shelf, expected.came_back)
    weight, to_noise = runs.weights(weight)
    kind[run.shift], z[run.shift], to_noise[young] = SHIFT, run.z[run.shift], weight[young]
    (again,) = ((run.credible >= 0) & (weight < 1)).nonzero()
    weight[again] = np.maximum(weight[again], (run.credible[again] - mean[again]) / (sold[again] - mean[again]))

    demand = sold.copy()
    if len(short := np.flatnonzero(observed & sold_out & ~young)):
        demand[short] = predicted.take(short).at_least(sold[short])
    lasting, scatter = (np.where(share < 1, mean + share * (demand - mean), demand) for share in (weight, to_noise))

    # The count model's quick filters follow a shift until it settles. The Normal model has none, and jumps at once.
    jumps = run.settled | (run.shift & (sold > 0) & jumps_at_once)
    shifted = np.where(jumps, run.level * expected.factor, np.nan)
    restarts = expected.few_sales & whole & (sold >= 3) & (FALSE_START * sold < mean)
    if observation.new_normal is not None and len(told := np.flatnonzero(observed & observation.new_normal)):
        kind[told], z[told], weight[told], scatter[told], restarts[told] = NONE, 0.0, 1.0, mean[told], True
        runs.end(told)
    (restarted,) = restarts.nonzero()
    shifted[restarted] = lasting[restarted] = demand[restarted]
    return Judgement(kind, z, weight, demand, lasting, scatter, shifted, restarted)
