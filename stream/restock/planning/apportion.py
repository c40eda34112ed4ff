"""Whole numbers with a given sum, in proportion to a forecast. Arrays in, arrays out.

Each method has a scale: as it grows, every SKU's quantity rises a unit at a time and never falls. So the cost rises
too, and one bisection finds the largest allocation within a limit. With every cost 1, the limit is the total.
"""

import math

import numpy as np
from scipy.special import betaincinv, betaln, xlog1py

from restock.contract.arrays import Floats, Ints
from restock.contract.errors import InputError

MAX_TOTAL = 10**12
INTERVAL = (0.05, 0.95)
_ROUNDING = 1 + 4e-15
"""Three units at 0.10 cost a hair over 0.30 in floating point."""
_EXACT_BELOW = 64


def divergence(quantities: Ints, forecast: Floats) -> float:
    """KL(allocation ‖ forecast) in nats: Σ q·log(q / p), where q and p are each one's shares of its own sum."""
    given = quantities > 0
    if (forecast[given] == 0).any():
        return math.inf
    if not given.any():
        return math.nan
    shares, wanted = quantities[given] / quantities.sum(), forecast[given] / forecast.sum()
    # These are the same sum, in terms that are each at least zero: they do not cancel when the match is close.
    excess = (shares - wanted) / wanted
    terms = xlog1py(shares, excess) - wanted * excess
    return max(float(terms.sum() + forecast[~given].sum() / forecast.sum()), 0.0)


def closest(forecast: Floats, costs: Floats, limit: float) -> Ints:
    """The least-divergence allocation of the largest total whose cost is within `limit`.

    An SKU's k-th unit adds k·log k − (k − 1)·log(k − 1) − log p to the objective. That rises with k, so the optimum
    takes the units that add least: all those under a threshold. Ties go to the larger forecast, then the earlier SKU.
    """
    shares = forecast / forecast.sum()
    low, high = 0.0, min((limit + 2 * float(costs.sum())) / float(costs @ shares), 4.0 * MAX_TOTAL)
    below, above = np.zeros(len(shares), np.int64), _round_at_threshold(high * shares)
    _require_bounded(above, costs, limit)
    while low < (middle := (low + high) / 2) < high:
        unsettled, trial = below < above, below.copy()
        trial[unsettled] = _round_at_threshold(middle * shares[unsettled])
        if _affordable(trial, costs, limit):
            low, below = middle, trial
        else:
            high, above = middle, trial
    tied = np.flatnonzero(below < above)
    tied = tied[np.argsort(-forecast[tied], kind="stable")]
    spent = (below * costs).sum(dtype=np.longdouble) + costs[tied].cumsum(dtype=np.longdouble)
    below[tied[spent <= limit * _ROUNDING]] += 1
    return below


def _round_at_threshold(ideal: Floats) -> Ints:
    """From n, round up at (n + 1)^(n + 1) / (e·n^n): at 0.37, 1.47, 2.48 and so on towards the halves."""
    whole = np.floor(ideal)
    threshold = (whole + 1) * np.exp(xlog1py(whole, 1 / whole.clip(1)) - 1)
    return np.asarray(whole + (ideal >= threshold), np.int64)


def resampled(weights: Floats, costs: Floats, limit: float, seed: int) -> Ints:
    """Draw a mix from Dirichlet(`weights`), then units from that mix until the next would pass `limit`.

    Units that arrive as independent Poisson streams are, in order, categorical draws. Halving the stretch of time in
    which the money runs out takes some forty steps, however many units there are.
    """
    random = np.random.default_rng(seed)
    mix = np.zeros(len(weights))
    mix[weights > 0] = random.dirichlet(weights[weights > 0])
    duration = min((2 * limit + 100 * costs.max()) / max(costs @ mix, 1e-300), 4.0 * MAX_TOTAL)
    taken, arriving = np.zeros(len(weights), np.int64), random.poisson(duration * mix)
    _require_bounded(arriving, costs, limit)
    while arriving.sum() > 1:
        earlier = random.binomial(arriving, 0.5)
        if _affordable(taken + earlier, costs, limit):
            taken, arriving = taken + earlier, arriving - earlier
        else:
            arriving = earlier
    return taken


def _affordable(quantities: Ints, costs: Floats, limit: float) -> bool:
    return bool((quantities * costs).sum() <= limit * _ROUNDING)


def _require_bounded(most: Ints, costs: Floats, limit: float) -> None:
    if _affordable(most, costs, limit):
        raise InputError(f"the budget buys over {MAX_TOTAL:,} units, which is the limit: check the unit costs")


def credible_interval(weights: Floats, total: int) -> tuple[Ints, Ints]:
    """The 5% and 95% quantiles of each SKU's quantity under resampling, which is beta-binomial.

    Small quantiles are exact. The rest come from the beta distribution of the same mean and variance.
    """
    rest = weights.sum() - weights
    bounds = np.tile(np.where(rest > 0, 0, total), (2, 1))
    varies = (weights > 0) & (rest > 0)
    if total > 0:
        a, b = weights[varies], rest[varies]
        shrink = max(total - 1, 1) / (weights.sum() + total)
        found = np.rint(total * betaincinv(a * shrink, b * shrink, np.array(INTERVAL)[:, None])).astype(np.int64)
        small = (found[0] < _EXACT_BELOW) | (total < _EXACT_BELOW)
        counted = _count_up(a[small], b[small], total)
        found[:, small] = np.where(counted < _EXACT_BELOW, counted, found[:, small].clip(_EXACT_BELOW))
        bounds[:, varies] = found
    return bounds[0], bounds[1]


def _count_up(a: Floats, b: Floats, total: int) -> Ints:
    """The interval's ends, by adding up probabilities from zero. `_EXACT_BELOW` stands for that or more."""
    log_chance = betaln(a, b + total) - betaln(a, b)
    so_far, ends = np.zeros(len(a)), np.zeros((2, len(a)), np.int64)
    for k in range(min(total, _EXACT_BELOW)):
        so_far += np.exp(log_chance)
        ends += so_far < np.array(INTERVAL)[:, None] - 1e-12
        log_chance += np.log((total - k) * (a + k) / ((k + 1) * (b + (total - k - 1))))
    return ends


def cut_and_round(forecast: Floats, total: int) -> Ints:
    """Every forecast changed by the same percentage, and rounded. It seldom sums to the total."""
    return np.asarray(np.floor(forecast / forecast.sum() * total + 0.5), np.int64)


def best_sellers(forecast: Floats, total: int) -> Ints:
    """The largest forecasts in full, until the total runs out. Any surplus goes to the largest."""
    order = np.argsort(-forecast, kind="stable")
    quantities = np.zeros(len(forecast), np.int64)
    quantities[order] = np.diff(np.ceil(forecast[order]).cumsum().clip(max=total), prepend=0)
    quantities[order[0]] += total - quantities.sum()
    return quantities


def equal_shares(forecast: Floats, total: int) -> Ints:
    """The same for every SKU with a forecast. The odd units go to the largest."""
    order = np.argsort(-forecast, kind="stable")[: np.count_nonzero(forecast)]
    each, odd = divmod(total, len(order))
    quantities = np.zeros(len(forecast), np.int64)
    quantities[order] = each + (np.arange(len(order)) < odd)
    return quantities
