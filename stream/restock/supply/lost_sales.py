"""Ordering by cost alone, when a sale that finds no stock is lost.

Demand that is lost before an order arrives never draws on that order. So the position has to cover not D, the demand
over the lead time and the review period, but X = D - (sales lost before the delivery). X depends on when each open
order is due and has no closed form; it is sampled, always with the same seed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from restock.contract.arrays import Floats, compiled

_PATHS = 4000


@dataclass(frozen=True)
class Sample:
    """Draws of X for one series, in rising order. It stands in for a distribution of one row."""

    draws: Floats

    def quantile(self, level: Floats) -> Floats:
        return self.draws[np.ceil(level * len(self.draws)).astype(np.int64) - 1]

    def shortage(self, x: Floats) -> Floats:
        return np.array([np.maximum(self.draws - x[0], 0).mean()])


def drawn_down(means: Floats, available: Sequence[float], noise: float, doubt: float, whole: bool) -> Sample:
    """Sample X over consecutive spans of time, with these mean demands.

    `available` is all the stock that has come by the start of each span but the last, which follows the new delivery.
    A span with mean m has the variance noise·m + doubt·m², and the second part is common to all spans.
    """
    return Sample(np.sort(_paths(means, np.array([*available, np.inf]), noise, doubt, whole)))


@compiled
def _paths(means: Floats, available: Floats, noise: float, doubt: float, whole: bool) -> Floats:
    np.random.seed(0)
    excess = max(noise - 1 if whole else noise, 1e-6)
    sold = np.zeros(_PATHS)
    for path in range(_PATHS):
        level = np.random.gamma(1 / doubt, doubt) if doubt > 1e-6 else 1.0
        for span in range(len(means)):
            if level * means[span] / excess > 0:
                rate = np.random.gamma(level * means[span] / excess, excess)
                demand = float(np.random.poisson(rate)) if whole else rate
                sold[path] = min(sold[path] + demand, available[span])
    return sold
