"""Predictive distributions of demand, one per row."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from restock.contract.arrays import Bools, Floats, Ints, compiled

COUNT, AMOUNT, NORMAL = 0, 1, 2
"""Families: the negative binomial, its continuous counterpart the gamma, and the Normal."""

LIMIT = 2.5
TAIL = 0.0062
"""What a Normal has beyond `LIMIT` σ on one side."""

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
        reached = present._tail(np.where(self.family == COUNT, np.ceil(x) - 1, x), upper=True)
        return x + np.where(reached > 1e-9, present.shortage(x) / np.maximum(reached, 1e-9), 0.0)

    def spike_limit(self) -> Floats:
        """A total strictly above this is a spike. Coming back to the shelf is none."""
        present = self._present()
        return np.where(self.informed & (self.mean > 0), present._quantile(present._spike_level()), np.inf)

    def surprise(self, x: Floats) -> tuple[Floats, Floats]:
        """The Normal score z that has the same tail as x, and the share of x's deviation that beliefs take in.

        Only an anomaly has a z beyond 2.5. The weight is 1 up to the limit, and 1/k² for a deviation k times as large.
        """
        present = self._present()
        limit = present._quantile(np.where(x > present.mean, present._spike_level(), TAIL))
        return _surprises(np.asarray(x, np.float64), present.mean, present.variance, self.family, limit)

    def _spike_level(self) -> Floats:
        """A sale is judged among the periods that have one: that a slow item sold at all is no anomaly."""
        zero = chance_of_zero(self.mean, np.maximum(self.variance, _TINY), self.family == AMOUNT)
        return 1 - TAIL * np.where(self.family == NORMAL, 1.0, np.maximum(1 - zero, 1e-4))

    def _present(self) -> "Distribution":
        """Demand given that the item is on the shelf."""
        if isinstance(self.absent, float) and not self.absent:
            return self
        mean = self.mean / (1 - self.absent)
        return Distribution(mean, self.variance / (1 - self.absent) - self.absent * mean**2, self.family, self.informed)

    def _quantile(self, level: float | Floats) -> Floats:
        levels = np.full(len(self.mean), level, dtype=np.float64)
        result = _small_count_quantiles(self.mean, self.variance, self.family, levels)
        (rest,) = (result < 0).nonzero()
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
def chance_of_zero(mean: Floats, variance: Floats, fractional: Bools) -> Floats:
    """The negative binomial's; for amounts, that of a Poisson number of sales of unequal size."""
    zero = np.ones(len(mean))
    for row in range(len(mean)):
        if mean[row] > 0:
            excess = max(variance[row] / mean[row] - 1, 1e-6)
            rate = 1.25 * mean[row] ** 2 / variance[row] if fractional[row] else mean[row] * math.log1p(excess) / excess
            zero[row] = math.exp(-min(rate, 20.0))
    return zero


@compiled
def score(x: float, mean: float, variance: float, family: int) -> float:
    """The z with the same tail as x, by the saddlepoint formula r + log(u/r)/r, where r² is the deviance."""
    if family == NORMAL:
        return (x - mean) / math.sqrt(variance)
    if family == COUNT:
        x, size = max(x - 0.5, mean) if x > mean else min(x + 0.5, mean), mean / max(variance / mean - 1, 1e-3)
        growth = math.log1p((x - mean) / (mean + size))
        deviance = 2 * (x * math.log(x / mean) - (x + size) * growth)
        u = 2 * math.sinh((math.log(x / mean) - growth) / 2) * math.sqrt(x * (1 + x / size))
    elif x <= 0:  # A gamma is never zero, but goods by weight are sold to a whole number of customers.
        return -max(mean * math.sqrt(2 / variance) - 0.8, 0.0)
    else:
        ratio, shape = max(x / mean, 1e-3), mean**2 / variance
        deviance, u = 2 * shape * (ratio - 1 - math.log(ratio)), (ratio - 1) * math.sqrt(shape)
    r = math.copysign(math.sqrt(max(deviance, 0.0)), x - mean)
    return r + math.log(u / r) / r if abs(r) > 0.5 and u / r > 0 else r


@compiled
def _surprises(x: Floats, means: Floats, variances: Floats, family: Ints, limit: Floats) -> tuple[Floats, Floats]:
    z, weight = np.zeros(len(x)), np.ones(len(x))
    for row in range(len(x)):
        mean, variance = max(means[row], _TINY), max(variances[row], _TINY)
        side, size = math.copysign(1.0, x[row] - mean), abs(score(x[row], mean, variance, family[row]))
        odd = (x[row] - limit[row]) * side > 0
        z[row] = side * (max(size, LIMIT + 0.01) if odd else min(size, LIMIT))
        # One ordinary sale of a very slow item may pass the limit, and must still count in full.
        usual = max(abs(limit[row] - mean), variance / mean if side > 0 and family[row] != NORMAL else _TINY)
        if odd and abs(x[row] - mean) > usual:
            weight[row] = (usual / (x[row] - mean)) ** 2
    return z, weight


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
