"""Predictive distributions of demand, one per row."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from restock.contract.arrays import Bools, Floats, Ints, compiled

COUNT, AMOUNT, NORMAL = 0, 1, 2
"""Families: the negative binomial, its continuous counterpart the gamma, and the Normal."""

TAIL = 0.0062
"""What a Normal has beyond 2.5σ on one side."""

_TINY = 1e-12
_LONGEST_SUM = 250


@dataclass(frozen=True)
class Distribution:
    """Demand with a given mean and variance. A count's variance is at least its mean."""

    mean: Floats
    variance: Floats
    family: Ints
    informed: Bools
    """Per row: the belief rests on enough sales to call another one odd."""

    def take(self, index: Any) -> "Distribution":
        return Distribution(self.mean[index], self.variance[index], self.family[index], self.informed[index])

    def quantile(self, level: float | Floats) -> Floats:
        """The least demand x with P(demand <= x) >= level."""
        levels = np.full(len(self.mean), level, dtype=np.float64)
        result = _small_count_quantiles(self.mean, self.variance, self.family, levels)
        rest = np.flatnonzero(result < 0)
        if len(rest):
            result[rest] = self.take(rest)._smooth_quantile(levels[rest])
        return result

    def cdf(self, x: Floats) -> Floats:
        """P(demand <= x)."""
        return self._tail(x, upper=False)

    def shortage(self, x: Floats) -> Floats:
        """E[max(demand - x, 0)] = E[demand; demand > x] - x P(demand > x)."""
        mean, variance = self._moments()
        # Weighting a count or an amount by its size adds one to its shape.
        above = mean * self._tail(x - (self.family == COUNT), upper=True, extra_shape=1.0)
        bell = np.sqrt(variance / (2 * np.pi)) * np.exp(-0.5 * (x - mean) ** 2 / variance)
        above += np.where(self.family == NORMAL, bell, 0.0)
        return np.where(self.mean > 0, np.maximum(above - x * self._tail(x, upper=True), 0.0), np.maximum(-x, 0.0))

    def spike_limit(self) -> Floats:
        """A total strictly above this is a spike."""
        return np.where(self.informed, self.quantile(1 - TAIL), np.inf)

    def surprise(self, x: Floats) -> tuple[Floats, Floats]:
        """The Normal score z with the same tail as x, and the weight min(1, (2.5 / z)²) that x deserves."""
        at_least = self._tail(np.where(self.family == COUNT, np.ceil(x) - 1, x), upper=True)
        tail = np.where(x > self.mean, at_least, self.cdf(x))
        z = np.sign(x - self.mean) * np.abs(special.ndtri(np.clip(tail, 1e-300, 0.5)))
        z = np.where(self.family == NORMAL, (x - self.mean) / np.sqrt(self._moments()[1]), z)
        return z, (2.5 / np.maximum(np.abs(z), 2.5)) ** 2

    def _moments(self) -> tuple[Floats, Floats]:
        """Mean and variance, moved just inside the range where every formula holds."""
        mean = np.maximum(self.mean, _TINY)
        return mean, np.maximum(self.variance, mean * np.where(self.family == COUNT, 1 + 1e-6, _TINY))

    def _tail(self, x: Floats, upper: bool, extra_shape: float = 0.0) -> Floats:
        """P(demand > x) if `upper`, else P(demand <= x)."""
        mean, variance = self._moments()
        x = np.broadcast_to(x, mean.shape)
        result = special.ndtr((mean - x if upper else x - mean) / np.sqrt(variance))
        for family in (COUNT, AMOUNT):
            rows = self.family == family
            m, v, at = mean[rows], variance[rows], np.maximum(x[rows], 0.0)
            if family == COUNT:
                size, units = m * m / (v - m) + extra_shape, np.floor(at) + 1
                tail = special.betainc(units, size, 1 - m / v) if upper else special.betainc(size, units, m / v)
            else:
                tail = (special.gammaincc if upper else special.gammainc)(m * m / v + extra_shape, at * m / v)
            result[rows] = np.where(x[rows] < 0, float(upper), tail)
        return np.where(self.mean > 0, np.asarray(result), (x < 0) == upper)

    def _smooth_quantile(self, levels: Floats) -> Floats:
        """Large counts use the shifted gamma with the same first three moments."""
        mean, variance = self._moments()
        count = self.family == COUNT
        scale = variance / mean - 0.5 * count
        shape = variance / scale**2
        skewed = mean + scale * (special.gammaincinv(shape, levels) - shape)
        normal = mean + np.sqrt(variance) * special.ndtri(levels)
        result: Floats = np.where(self.family == NORMAL, normal, np.where(count, np.round(skewed), skewed))
        return np.maximum(result, 0.0)


@compiled
def _small_count_quantiles(mean: Floats, variance: Floats, family: Ints, levels: Floats) -> Floats:
    """Add up the probabilities of 0, 1, 2... units. Rows where that is no option get -1."""
    result = np.full(len(mean), -1.0)
    for row in range(len(mean)):
        if mean[row] <= 0:
            result[row] = 0.0
        elif family[row] == COUNT and mean[row] < _LONGEST_SUM:
            excess = max(variance[row] / mean[row] - 1, 1e-6)
            size, odds = mean[row] / excess, excess / (1 + excess)
            term = total = math.exp(-size * math.log1p(excess))
            units = 0
            while total < levels[row] and units < 4 * _LONGEST_SUM:
                term *= odds * (size + units) / (units + 1)
                total += term
                units += 1
            if total >= levels[row]:
                result[row] = units
    return result
