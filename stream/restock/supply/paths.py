"""Paths that demand may take: a fixed, evenly spread sample, so that the same facts always give the same advice."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from restock.contract.arrays import Floats, Ints, compiled
from restock.demand.distribution import COUNT, NORMAL

PATHS = 1021
_GENERATOR = 76
"""With `PATHS`, a Korobov lattice that is even in every few dimensions (L'Ecuyer and Lemieux, 2000)."""
_SCORES: Floats = special.ndtri((np.arange(PATHS) + 0.5) / PATHS)
LEVEL, DELAY, ABSENCE, FIRST_SPAN = range(4)
"""The lattice's dimensions."""
_STEPS = 200
"""A skewed distribution's quantiles are found to within its mean over this."""
_BELL_SHAPE = 20
"""A gamma with a larger shape is so nearly Normal that a formula gives its quantiles."""


@dataclass(frozen=True)
class Sample:
    """Rows by paths. It stands in for a `Distribution`."""

    draws: Floats

    def take(self, rows: Ints) -> "Sample":
        return Sample(self.draws[rows])

    def quantile(self, level: Floats) -> Floats:
        places = np.ceil(level * PATHS).astype(np.int64) - 1
        return np.sort(self.draws)[np.arange(len(places)), places]

    def shortage(self, x: Floats) -> Floats:
        return _mean_excess(self.draws, x)


@compiled
def scores(dimension: int) -> Floats:
    """A standard Normal score for each path. Those of two dimensions are as good as independent."""
    stride = 1
    for _ in range(dimension):
        stride = stride * _GENERATOR % PATHS
    found, place = np.zeros(PATHS), dimension * dimension * 389 % PATHS
    for path in range(PATHS):
        found[path] = _SCORES[place]
        place += stride - PATHS * (place + stride >= PATHS)
    return found


@compiled
def demand_paths(means: Floats, noise: float, doubt: float, absent: float, family: int) -> Floats:
    """Spans by paths, for consecutive spans with these mean demands. See `prediction.noise_and_doubt`."""
    demand, level = np.zeros((len(means), PATHS)), scores(LEVEL)
    presence, on_sale_from = scores(ABSENCE), _SCORES[min(int(absent * PATHS + 0.5), PATHS - 1)]
    for span in range(len(means)):
        mean = means[span] / (1 - absent)
        if mean < 1e-9:
            continue
        variance = max(noise * mean + doubt * mean**2, 1e-12)
        quantiles, shared = _quantiles(mean, variance, family), doubt * mean**2 / variance
        shared, own = 1.0 if len(means) == 1 else min(shared, 1.0), scores(FIRST_SPAN + span)
        for path in range(PATHS):
            if presence[path] >= on_sale_from:
                score = math.sqrt(shared) * level[path] + math.sqrt(1 - shared) * own[path]
                demand[span, path] = quantiles[min(int(PATHS / 2 * math.erfc(-score / math.sqrt(2))), PATHS - 1)]
    return demand


@compiled
def _quantiles(mean: float, variance: float, family: int) -> Floats:
    """At the middle of each of `PATHS` equally likely slices."""
    found, shape = np.zeros(PATHS), mean**2 / variance
    if family == NORMAL or (shape > _BELL_SHAPE and (family != COUNT or mean > _STEPS)):
        for path in range(PATHS):
            cube = mean * (1 - 1 / (9 * shape) + _SCORES[path] / math.sqrt(9 * shape)) ** 3  # Wilson and Hilferty's
            normal = max(mean + math.sqrt(variance) * _SCORES[path], 0.0)
            found[path] = normal if family == NORMAL else np.rint(cube) if family == COUNT else cube
        return found

    # Add up the chances of 0, 1, 2... steps. In small steps, a negative binomial is a gamma.
    step = max(mean, variance / mean) / _STEPS
    step = max(math.floor(step), 1.0) if family == COUNT else step
    excess = max(variance / mean / step - 1, 1e-6)
    size, odds = mean / step / excess, excess / (1 + excess)
    term = total = math.exp(-size * math.log1p(excess))
    steps = 0
    for path in range(PATHS):
        while total < (path + 0.5) / PATHS and steps < 100 * _STEPS:
            term *= odds * (size + steps) / (steps + 1)
            total += term
            steps += 1
        found[path] = steps * step
    return found


@compiled
def _mean_excess(draws: Floats, x: Floats) -> Floats:
    excess = np.zeros(len(draws))
    for row in range(len(draws)):
        for path in range(PATHS):
            excess[row] += max(draws[row, path] - x[row], 0.0)
        excess[row] /= PATHS
    return excess
