"""A prior for a series that has never sold, from the best source there is.

In order: the planner's own figure, the item it replaces, the same SKU at other locations (scaled by their size), and
the rest of its category. The last two are as doubtful as the series they rest on are unlike each other.
"""

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints
from restock.demand.inputs import Catalog
from restock.demand.level import Start

_STATED_DOUBT = 0.25
_SUCCESSOR_DOUBT = 0.025
"""Relative variances: a planner guesses to within half, and a new pack sells within a sixth of the old."""
_MOST_DOUBT = 1.0


def start(catalog: Catalog, rows: Ints, level: Floats, peers: Bools, stated: Floats) -> Start:
    """`level` is by row of the catalog, `peers` are the rows to learn from, and `stated` is by row of `rows`."""
    mean, doubt = np.zeros(len(rows)), np.ones(len(rows))
    own, location, sku = level[peers], catalog.location[peers], catalog.sku[peers]

    # A location's size is how its levels stand to those of the same SKUs everywhere.
    usual = _pool(sku, own, sku)[0]
    shops, typical = len(catalog.countries), own.mean() if len(own) else 1.0
    size = (np.bincount(location, own, shops) + typical) / (np.bincount(location, usual, shops) + typical)

    for groups in (catalog.category, catalog.sku):
        pooled, spread = _pool(groups[peers], own / size[location], groups[rows])
        found = (pooled > 0) & (groups[rows] >= 0)
        mean[found], doubt[found] = (pooled * size[catalog.location[rows]])[found], spread[found]
    replaced = np.where(catalog.replaces[rows] >= 0, level[catalog.replaces[rows]], 0.0)
    for given, its_doubt in ((replaced, _SUCCESSOR_DOUBT), (stated, _STATED_DOUBT)):
        found = given > 0
        mean[found], doubt[found] = given[found], its_doubt
    mean[stated == 0] = 0.0
    return Start(mean, doubt)


def doubt_if_belied(prior: Start, sold: Floats, factor: Floats, fractional: Bools) -> Start:
    """A first period far from its prior shows the prior to be a poor one."""
    doubt, first = prior.doubt.copy(), np.flatnonzero((prior.level * factor > 0) & (sold > 0))
    expected = np.maximum(prior.level[first] * factor[first], ~fractional[first])
    doubt[first] = np.maximum(doubt[first], np.log(sold[first] / expected) ** 2 - 2 / np.maximum(sold[first], 1))
    return Start(prior.level, np.minimum(doubt, 3.0))


def _pool(groups: Ints, levels: Floats, wanted: Ints) -> tuple[Floats, Floats]:
    """The mean level of each wanted group, and the relative variance of one more member."""
    size = int(wanted.max(initial=-1)) + 2
    count, total, squares = (np.bincount(groups + 1, levels**power, size)[wanted + 1] for power in (0, 1, 2))
    mean = total / np.maximum(count, 1)
    scatter = np.maximum(squares / np.maximum(mean, 1e-12) ** 2 - count, 0.0)
    return mean, np.minimum((scatter + 1.0) / (count + 1), _MOST_DOUBT)
