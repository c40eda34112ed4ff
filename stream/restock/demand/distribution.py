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
    """Demand with a given mean and variance: none with the chance `absent`, and otherwise from its family."""

    mean: Floats
    variance: Floats
    family: Ints
    informed: Bools
    """The belief rests on enough sales to call another one odd."""
    absent: Floats | float = 0.0
    """The chance that the item is off the shelf throughout."""

    def take(self, index: Any) -> "Distribution":
        absent = self.absent if isinstance(self.absent, float) else self.absent[index]
        return Distribution(self.mean[index], self.variance[index], self.family[index], self.informed[index], absent)

    def quantile(self, level: float | Floats) -> Floats:
        """The least demand x with P(demand <= x) >= level."""
        return self._present()._quantile((level - self.absent) / (1 - self.absent))

    def cdf(self, x: Floats) -> Floats:
        """P(demand <= x)."""
        return self.absent * (x >= 0) + (1 - self.absent) * self._present()._tail(x, upper=False)

    def shortage(self, x: Floats) -> Floats:
        """E[max(demand - x, 0)] = E[demand; demand > x] - x P(demand > x)."""
        present = self._present()
        mean, variance = present._moments()
        # Weighting a count or an amount by its size adds one to its shape.
        above = mean * present._tail(x - (self.family == COUNT), upper=True, extra_shape=1.0)
        bell = np.sqrt(variance / (2 * np.pi)) * np.exp(-0.5 * (x - mean) ** 2 / variance)
        above += np.where(self.family == NORMAL, bell, 0.0)
        short, of_none = np.maximum(above - x * present._tail(x, upper=True), 0.0), np.maximum(-x, 0.0)
        return np.where(self.mean > 0, self.absent * of_none + (1 - self.absent) * short, of_none)

    def at_least(self, x: Floats) -> Floats:
        """E[demand | demand >= x], for x above zero."""
        present = self._present()
        reached = present._tail(present._just_under(x), upper=True)
        return x + np.where(reached > 1e-9, present.shortage(x) / np.maximum(reached, 1e-9), 0.0)

    def spike_limit(self) -> Floats:
        """A total strictly above this is a spike. Coming back to the shelf is none."""
        return np.where(self.informed & (self.mean > 0), self._present()._quantile(1 - TAIL), np.inf)

    def surprise(self, x: Floats) -> tuple[Floats, Floats]:
        """The Normal score z that has the same tail as x, and the share of x's deviation that beliefs take in.

        That weight is 1 up to 2.5σ, and 1/k² for a deviation k times as large.
        """
        present = self._present()
        mean, variance = present._moments()
        high = x > mean
        tail = np.where(high, present._tail(present._just_under(x), upper=True), present._tail(x, upper=False))
        z = np.sign(x - mean) * np.abs(special.ndtri(np.clip(tail, 1e-300, 0.5)))
        z = np.where(self.family == NORMAL, (x - mean) / np.sqrt(variance), z)
        limit = np.abs(present._quantile(np.where(high, 1 - TAIL, TAIL)) - mean)
        # One ordinary sale of a very slow item may pass the limit, and must still count in full.
        usual = np.maximum(limit, np.where(high & (self.family != NORMAL), variance / mean, 0.0)) + _TINY
        return z, (usual / np.maximum(np.abs(x - mean), usual)) ** 2

    def _present(self) -> "Distribution":
        """Demand given that the item is on the shelf."""
        mean = self.mean / (1 - self.absent)
        return Distribution(mean, self.variance / (1 - self.absent) - self.absent * mean**2, self.family, self.informed)

    def _just_under(self, x: Floats) -> Floats:
        return np.where(self.family == COUNT, np.ceil(x) - 1, x)

    def _quantile(self, level: float | Floats) -> Floats:
        levels = np.full(len(self.mean), level, dtype=np.float64)
        result = _small_count_quantiles(self.mean, self.variance, self.family, levels)
        rest = np.flatnonzero(result < 0)
        if len(rest):
            result[rest] = self.take(rest)._smooth_quantile(levels[rest])
        return result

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
        if mean[row] <= 0 or levels[row] <= 0:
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
