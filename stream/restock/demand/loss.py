"""How badly the blend forecast some lessons, and the slope of that against the network's outputs.

The loss is mostly the quantile loss of the total up to each block's end. Smaller terms keep the mean unbiased, the
chance of no demand honest, and every candidate's share off zero, from where it could not learn to rise.

Arrays are by lesson and block, and then by quantile or candidate.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from restock.contract.arrays import Bools, Floats, Ints, Table
from restock.demand import blend
from restock.demand.candidates import COUNT, FILTERS, LAST_YEAR, ON_SHELF, QUARTER
from restock.demand.network import ABSENCE, LASTING, LUMPS, NOISE, SHIFT
from restock.demand.traits import CUSHION, DOUBT, LUMP

_LEVELS = np.array([0.2, 0.5, 0.8, 0.9, 0.95, 0.99])[:, None, None]
_LEVEL_WEIGHTS = np.array([0.5, 1, 1, 1, 1.3, 1.3])[:, None, None] / 6
_BLOCK_WEIGHTS = np.array([0.7, 2.5, 1, 0.8, 1.2, 0.7, 0.8, 1.2, 0.5, 0.5])
"""Most orders cover a week or a few."""
_OF_MEAN, _OF_ZERO, _OF_SHARES = 0.12, 0.03, 0.0004
_GRID = 141


class Outcomes(NamedTuple):
    """What became of some forecasts. `ends`, `scales` and `totals` are those of their `Evidence`."""

    ends: Ints
    scales: Floats
    totals: Table
    sold: Floats
    """Up to each block's end."""
    known: Bools
    whole: Bools
    """By lesson: it sells whole units."""


class Totals(NamedTuple):
    """Of demand up to each block's end: given that there is any, the mean and the variance; and the chance of none."""

    given: Floats
    variance: Floats
    absent: Floats


def loss(outputs: Table, outcomes: Outcomes, jitter: Floats) -> tuple[float, Floats]:
    """The mean loss, and its slopes. Each lesson counts in units of an error to expect, which its outcome cannot move.

    Whole units are spread by `jitter`, a column from -0.5 to 0.5, so that the best smooth quantile rounds to the best
    whole one.
    """
    mix, sums = blend.mix(outputs, outcomes.scales, outcomes.ends), outcomes.totals.astype(np.float64)
    step, (size, error) = outcomes.whole[:, None].astype(np.float64), _yardsticks(outcomes, sums)
    parts = mix.shares * sums[..., :COUNT] * mix.shift[..., None]
    mean, of_filters = parts.sum(2), mix.noise * sums[..., COUNT] / (sums[..., ON_SHELF] + 1e-18)
    absent = blend.MOST_ABSENT * mix.stays_absent.cumprod(1)
    present = 1 - absent
    given = (mean.cumsum(1) + 1e-4 * error) / present
    noise, doubt = (mean * (of_filters + mix.lumps)).cumsum(1) / present, (mean * mix.doubt).cumsum(1) / present
    floored = noise + doubt**2 < 1.001 * step * given
    totals = Totals(given, np.where(floored, 1.001 * given, noise + doubt**2) + 1e-6 * error**2, absent)

    weight = outcomes.known * _BLOCK_WEIGHTS[: size.shape[1]] * np.sqrt(np.minimum(size / error, 2.0)) / size.size
    value, to_given, to_variance, to_absent = weight * (
        _quantile_loss(totals, outcomes.sold + step * jitter * (outcomes.sold > 0), step) / error
        + _deviance(totals, np.minimum(outcomes.sold, size + 25 * error), 0.1 * size)
        * (_OF_MEAN * size / error / (error + size))
        + _surprise(totals, outcomes.sold > 0, step) * _OF_ZERO
    )

    # The chain rule, back through the formulas of `blend.py`.
    to_given, to_variance = to_given + 1.001 * floored * to_variance, ~floored * to_variance
    to_absent += (to_given * given + to_variance * (noise + 2 * doubt**2)) / present
    to_noise, to_doubt = _from_here_on(to_variance / present), _from_here_on(2 * to_variance * doubt / present)
    to_mean = _from_here_on(to_given / present) + to_noise * (of_filters + mix.lumps) + to_doubt * mix.doubt
    slopes = np.empty(outputs.shape)
    slopes[..., :COUNT] = to_mean[..., None] * (parts - mix.shares * mean[..., None])
    slopes[..., SHIFT] = to_mean * mean * blend.shift_unit(outcomes.scales)
    slopes[..., SHIFT] *= 1 - np.tanh(np.maximum(outputs[..., SHIFT], 0)) ** 2
    slopes[..., NOISE], slopes[..., LUMPS] = to_noise * mean * of_filters, to_noise * mean * mix.lumps
    slopes[..., LASTING] = to_doubt * mean * mix.doubt
    slopes[..., ABSENCE] = _from_here_on(to_absent * absent) * (1 - mix.stays_absent)
    slopes[..., :COUNT] += _OF_SHARES * weight[..., None] * (mix.shares - 1 / COUNT)
    return float((value - _OF_SHARES * weight * np.log(mix.shares).mean(2)).sum()), slopes


def _from_here_on(values: Floats) -> Floats:
    return values[:, ::-1].cumsum(1)[:, ::-1]


def _yardsticks(outcomes: Outcomes, sums: Floats) -> tuple[Floats, Floats]:
    """Roughly how large each total should be, and how far off."""
    scales, on_shelf = outcomes.scales[:, None], sums[..., ON_SHELF].cumsum(1)
    size = (sums[..., FILTERS] + sums[..., QUARTER] + sums[..., LAST_YEAR]).cumsum(1) / 3 + 0.05 * on_shelf
    size += 3 * scales[..., CUSHION] * (outcomes.ends + 1)
    noise = sums[..., COUNT].cumsum(1) / (on_shelf + 1e-18) + 0.1 * outcomes.whole[:, None] + 0.02 * scales[..., LUMP]
    return size, np.sqrt(size * noise + size**2 * (0.01 + 0.3 * np.minimum(scales[..., DOUBT] ** 2, 1)))


# Each term returns its value, and its slopes against the three `Totals`.


def _quantile_loss(totals: Totals, sold: Floats, step: Floats) -> Floats:
    """By the shifted gamma that `Distribution` uses for large counts, here for all, and not rounded."""
    given, variance, absent = totals
    scale, deviation = variance / given - step / 2, np.sqrt(variance)
    level = (_LEVELS - absent) / (1 - absent)
    inside, ramp = np.clip(level, 1e-3, 0.995), np.clip(15 * level, 0, 1)
    z, by_shape, by_odds = _gamma_scores(np.log(variance / scale**2), np.log(inside / (1 - inside)))
    height = np.maximum(given + deviation * z, 0)
    miss = sold - height * ramp
    pull = _LEVEL_WEIGHTS * ((miss < 0) - _LEVELS)
    live = pull * ramp * (height > 0)
    to_height, to_shape = live.sum(0), (live * by_shape).sum(0) * deviation
    to_level = live * deviation * by_odds * (inside == level) / (inside * (1 - inside))
    to_level += 15 * pull * height * (ramp == 15 * level)
    return np.array(
        [
            -(pull * miss).sum(0),
            to_height + to_shape * 2 * variance / (scale * given**2),
            (live * z).sum(0) / (2 * deviation) + to_shape * (1 / variance - 2 / (scale * given)),
            (to_level * (_LEVELS - 1)).sum(0) / (1 - absent) ** 2,
        ]
    )


def _deviance(totals: Totals, sold: Floats, cushion: Floats) -> Floats:
    """Poisson's, of the mean."""
    mean, sold = totals.given * (1 - totals.absent) + cushion, sold + cushion
    value, slope = mean - sold * (1 + np.log(mean / sold)), 1 - sold / mean
    return np.array([value, slope * (1 - totals.absent), np.zeros(mean.shape), -slope * totals.given])


def _surprise(totals: Totals, any_sold: Bools, step: Floats) -> Floats:
    """Minus the log chance of selling nothing, or something."""
    given, variance, absent = totals
    excess = np.maximum(variance / given - 1, 1e-4)
    arrivals = np.log1p(excess) / excess
    by_chance, by_excess = step * np.exp(-given * arrivals), (1 / (1 + excess) - arrivals) / excess
    zero = absent + (1 - absent) * by_chance
    chance = np.where(any_sold, 1 - zero, zero) + 1e-3
    to_zero = np.where(any_sold, 1, -1) / chance
    to_rate = -to_zero * (1 - absent) * by_chance
    slopes = to_rate * (arrivals - by_excess * variance / given), to_rate * by_excess, to_zero * (1 - by_chance)
    return np.array([-np.log(chance), *slopes])


@cache
def _gamma_table() -> Floats:
    """Standardised quantiles, in steps of a tenth: by log shape from -5, and by the level's log odds from -8."""
    shapes, levels = np.exp(np.arange(_GRID) / 10 - 5)[:, None], special.expit(np.arange(_GRID) / 10 - 8)
    table: Floats = ((special.gammaincinv(shapes, levels) - shapes) / np.sqrt(shapes)).ravel()
    return table


def _gamma_scores(log_shape: Floats, log_odds: Floats) -> tuple[Floats, Floats, Floats]:
    """The standardised quantile, and its slopes against both arguments."""
    across, along = np.clip(10 * log_shape + 50, 0, _GRID - 1.01), 10 * log_odds + 80
    row, column, table = across.astype(np.int64), along.astype(np.int64), _gamma_table()
    at, down, right = row * _GRID + column, across - row, along - column
    low, high = table[at], table[at + _GRID]
    low_rise, high_rise = table[at + 1] - low, table[at + _GRID + 1] - high
    low, high = low + right * low_rise, high + right * high_rise
    by_shape = 10 * (high - low) * (across == 10 * log_shape + 50)
    return low + down * (high - low), by_shape, 10 * (low_rise + down * (high_rise - low_rise))
