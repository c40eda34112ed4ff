"""The forecast as a blend of unlike candidates, weighed by a small network that also says how far off it may be.

The days ahead are cut into blocks. For each, the network turns the traits of the series and of the block into:

    mean     m = exp(u · shift) · Σ softmax(weights) · candidate
    noise    n = m · (filters' variance over mean · exp(noise) + lump · exp(lumps))
    doubt    d = m · level's doubt · exp(lasting)
    absence  the chance of no demand at all so far, as a share of that chance a block before

where u is small for a steady series, and the shift is under 1, so that no forecast is far above all its candidates.
Given any demand, the total so far has the variance Σ n / p + (Σ d / p)², with p one less the chance of absence. So
noise adds up as independent errors do, and doubt as a lasting one does.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from restock.contract.arrays import Floats, Ints, Table, compiled
from restock.demand import network
from restock.demand.candidates import COUNT, ON_SHELF
from restock.demand.network import ABSENCE, LASTING, LUMPS, NOISE, SHIFT
from restock.demand.parameters import UPLIFT_DOUBT
from restock.demand.traits import DOUBT, LUMP, SPREAD

BLOCK_ENDS = (2, 7, 14, 21, 28, 42, 63, 91, 133, 182)
"""Days. Later blocks are as long as the last, and are treated like it."""
MOST_ABSENT = 0.995


class Evidence(NamedTuple):
    """All that the blend is told of some rows."""

    ends: Ints
    """The period at which each block ends. In a weekly run the first block is empty."""
    series: Table
    """Traits by row."""
    scales: Floats
    blocks: Table
    """Traits by row and block."""
    totals: Table
    """By row and block: of each candidate, and then of the filters' variance."""
    paths: Table
    """By row, candidate and period."""
    variance: Floats
    """The filters', by row and period."""


class Mix(NamedTuple):
    """The network's outputs as the factors of the formulas above, by row and block."""

    shares: Floats
    """Of each candidate, on a third axis."""
    shift: Floats
    noise: Floats
    lumps: Floats
    doubt: Floats
    stays_absent: Floats


@lru_cache
def block_ends(periods: int, period_days: int) -> Ints:
    """Of the blocks that cover so many periods, and at least a week. The array is shared between callers."""
    ends = [days // period_days for days in BLOCK_ENDS]
    while ends[-1] < periods:
        ends.append(2 * ends[-1] - ends[-2])
    return np.array(ends[: max(int(np.searchsorted(ends, periods)), 1) + 1])


def shift_unit(scales: Floats) -> Floats:
    """u, as a column."""
    return np.minimum(scales[:, SPREAD, None], 0.5) + 0.05


def mix(outputs: Table, scales: Floats, ends: Ints) -> Mix:
    logs = outputs.astype(np.float64)
    logs[..., SHIFT] = np.maximum(np.tanh(logs[..., SHIFT]), 0) + np.minimum(logs[..., SHIFT], 0)
    logs[..., SHIFT] *= shift_unit(scales)
    factors = np.exp(np.clip(logs, -20, 20))
    shift, noise, lumps, lasting = (np.minimum(factors[..., at], 150.0) for at in (SHIFT, NOISE, LUMPS, LASTING))
    shares = factors[..., :COUNT] / factors[..., :COUNT].sum(2, keepdims=True)
    stays_absent = np.where(ends > 0, factors[..., ABSENCE] / (1 + factors[..., ABSENCE]), 1.0)
    return Mix(shares, shift, noise, lumps * scales[:, LUMP, None], lasting * scales[:, DOUBT, None], stays_absent)


def blend(weights: Table, evidence: Evidence, uplift: Floats, held: Floats) -> tuple[Floats, Floats, Floats]:
    """By row and period: the mean; and of the total so far, the variance given any demand and the chance of none.

    The planner's `uplift`, by row and period, multiplies the mean and adds a doubt of its own. A row whose
    candidates are `held` to its season, from 0 to 1, is shifted so much the less.
    """
    outputs = network.forward(weights, evidence.series, evidence.blocks).outputs
    factors = mix(outputs, evidence.scales, evidence.ends)
    factors = factors._replace(shift=factors.shift ** (1 - held[:, None]))
    return _by_period(*factors, evidence.ends, evidence.paths, evidence.variance, uplift)


@compiled
def _by_period(
    shares: Floats,
    shift: Floats,
    of_filters: Floats,
    of_lumps: Floats,
    lasting: Floats,
    stays_absent: Floats,
    ends: Ints,
    paths: Table,
    filters_variance: Floats,
    uplift: Floats,
) -> tuple[Floats, Floats, Floats]:
    shape = filters_variance.shape
    mean, variance, absent = np.zeros(shape), np.zeros(shape), np.zeros(shape)
    for row in range(len(paths)):
        start, noise, doubt, guessed, chance = 0, 0.0, 0.0, 0.0, MOST_ABSENT
        for block in range(len(ends)):
            end, total, so_far = ends[block], 0.0, 0.0
            for t in range(start, end):
                for k in range(COUNT):
                    mean[row, t] += shares[row, block, k] * paths[row, k, t]
                mean[row, t] *= shift[row, block] * uplift[row, t]
                total += mean[row, t]
            before, chance = chance, chance * stays_absent[row, block]
            for t in range(start, end):
                m, ratio = mean[row, t], filters_variance[row, t] / (paths[row, ON_SHELF, t] + 1e-18)
                so_far += m
                noise += m * (of_filters[row, block] * ratio + of_lumps[row, block])
                doubt += m * lasting[row, block]
                if uplift[row, t] != 1:
                    guessed += m * abs(math.log(max(uplift[row, t], 0.1)))
                # Within the first block, all is known of absence that will be.
                share = so_far / total if start and total > 0 else 1.0
                absent[row, t] = before + share * (chance - before)
                present = 1 - absent[row, t]
                variance[row, t] = noise / present + (doubt**2 + UPLIFT_DOUBT * guessed**2) / present**2
            start = end
    return mean, variance, absent
