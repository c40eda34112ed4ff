"""A learner, shared by all series, that corrects forecasts by how earlier ones turned out.

The filters look one period ahead, but orders rest on totals over weeks. So each Monday the forecasts of a sample of
series are put by, and compared with their sales one and three weeks later. Three linear functions of a series' traits
then move its mean, its spread and its odds of being absent. They take one Gauss-Newton step a week on the quantile
loss, held towards zero by a ridge, so a small shop's forecasts stay as its filters made them.
"""

from collections.abc import Sequence

import numpy as np
from scipy import special

from restock.contract.arrays import Floats, Ints, Table, compiled
from restock.demand.forecast import ABSENCE, FAR_DAYS, MEAN, NEAR_DAYS, combine

SAMPLE = 256
_LEVELS = np.array([0.2, 0.5, 0.8, 0.9, 0.95, 0.99])
_RIDGE = 700.0
_WEEKLY_KEPT = 0.99
_MOST_SERIES = 300
"""Series err together, so a week is never worth more than so many independent ones."""
_FEW_SERIES = 30
"""Fewer than about so many have no range of traits to learn from, and count for little."""
_COMMON_ERROR = 0.3
"""The standard deviation of a week's error in all means at once, which says nothing of the traits."""
_NUDGE = 0.02
_MEAN, _ADDED, _SOLD = 0, 1, 4


class Correction:
    def __init__(self, period_days: int, width: int) -> None:
        self._period_days = period_days
        self.coefficients = np.zeros((2, 3, width))
        """For near and far days, and for what they move."""
        self.curvature = np.zeros((2, 3 * width, 3 * width))
        self.pull = np.zeros((2, 3 * width))
        self.pending = np.zeros(0, [("row", "i8"), ("spread", "f8"), ("step", "f8"), ("traits", "f8", width)])
        self.age = np.zeros(0, np.int64)
        self.paths = np.zeros((0, 5, FAR_DAYS // period_days))
        """Forecasts that await their outcome, oldest first. `step` is 1 for whole units, and `age` counts periods."""

    def of(self, traits: Floats, spread: Floats) -> Floats:
        """The corrections by row, near or far, and what they move."""
        return _outputs(self.coefficients, traits) * _units(spread)[:, None, :]

    def put_by(self, rows: Ints, traits: Floats, spread: Floats, step: Floats, path: Sequence[Floats]) -> None:
        """`path` is the first four arguments of `combine`."""
        new, kept = (
            np.zeros(len(rows), self.pending.dtype),
            slice(np.count_nonzero(self.age == self.paths.shape[2]), None),
        )
        new["row"], new["spread"], new["step"], new["traits"] = rows, spread, step, traits
        self.pending = np.concatenate([self.pending[kept], new])
        self.paths = np.concatenate([self.paths[kept], np.stack([*path, np.zeros_like(path[0])], axis=1)])
        self.age = np.concatenate([self.age[kept], np.zeros_like(rows)])

    def note(self, sold: Floats, scale: Floats) -> None:
        """Record a period. `scale` is what prices and closures did to it, and zero where it was not observed."""
        _note(self.pending, self.paths, self.age, sold, scale)

    def close_week(self) -> None:
        for head, days in enumerate((NEAR_DAYS, FAR_DAYS)):
            self._train(head, days // self._period_days)

    def _train(self, head: int, periods: int) -> None:
        (chosen,) = (self.age == periods).nonzero()
        # Far horizons overlap from week to week, so half of them say nearly as much.
        chosen = chosen[self.paths[chosen, _MEAN, :periods].sum(1) > 1e-6][:: 1 + head]
        if not len(chosen):
            return
        due, paths = self.pending[chosen], self.paths[chosen, :, :periods]
        traits, sold, step = due["traits"].copy(), paths[:, _SOLD].sum(1), due["step"]
        level, added, on, gone = (np.tile(paths[:, part], (4, 1)) for part in range(_SOLD))

        # The forecast as it is, and with each of the three corrections nudged in turn.
        corrections = np.tile(self.of(traits, due["spread"]), (4, 1, 1, 1))
        corrections[1:, :, head] += _NUDGE * np.eye(3)[:, None, :] * _units(due["spread"])
        means, variances, absents = combine(level, added, on, gone, corrections.reshape(-1, 2, 3), self._period_days)
        mean, variance, absent = (each.reshape(4, -1, 1) for each in (means.sum(1), variances[:, -1], absents[:, -1]))
        quantiles, density = _smooth_quantiles(mean, variance, absent, step[:, None])
        slopes = (quantiles[1:] - quantiles[0]) / _NUDGE

        # Large series count for more, though less so than in units.
        deviation = np.sqrt(variance[0, :, 0] + 0.3 * step + 1e-12)
        weight = np.sqrt(deviation)
        weight *= weight.sum() / (weight**2).sum()
        weight /= (_FEW_SERIES / weight.sum() + 1 + weight.sum() / _MOST_SERIES) * deviation

        covered = np.clip((quantiles[0] - sold[:, None]) / (step[:, None] + 1e-9) + 0.5, 0, 1)
        gradient = (weight * ((covered - _LEVELS) * slopes).sum(2)).T.copy()
        curvature = np.einsum("anl,bnl->nab", weight[:, None] * density * slopes, slopes).copy()
        _step(self.coefficients[head].reshape(-1), self.curvature[head], self.pull[head], traits, gradient, curvature)


@compiled
def _note(pending: Table, paths: Floats, age: Ints, sold: Floats, scale: Floats) -> None:
    for n in range(len(pending)):
        row = pending[n].row
        paths[n, _SOLD, age[n]] = sold[row] if scale[row] else 0.0
        paths[n, _MEAN, age[n]] *= scale[row]
        paths[n, _ADDED, age[n]] *= scale[row] ** 2
        age[n] += 1


def _units(spread: Floats) -> Floats:
    """A steady series' mean needs finer steps than an erratic one's."""
    units = np.ones((len(spread), 3))
    units[:, MEAN], units[:, ABSENCE] = 2 * np.minimum(spread, 0.7), 3.0
    return units


def _smooth_quantiles(mean: Floats, variance: Floats, absent: Floats, step: Floats) -> tuple[Floats, Floats]:
    """Quantiles at `_LEVELS` that have a slope, by Wilson and Hilferty's cube, and the first variant's densities."""
    present = 1 - absent
    mean = mean / present
    variance = np.maximum(variance / present - absent * mean**2, mean * (step + 1e-9))
    deviation, level = np.sqrt(variance), np.clip((_LEVELS - absent) / present, 1e-4, 1)
    z, skew = special.ndtri(level), np.clip((variance / mean - step / 2) / deviation / 3, 1e-4, 0.7)
    root = np.maximum(1 - skew**2 + z * skew, 0)
    quantiles = np.maximum(mean + deviation * (root * root * root - 1) / (3 * skew), 0) * np.minimum(20 * level, 1)
    density = present[0] * 0.4 * np.exp(-(z[0] ** 2) / 2) / np.maximum(root[0] ** 2, 0.3)
    return quantiles, np.maximum(density, 0.02) / deviation[0]


@compiled
def _outputs(coefficients: Floats, traits: Floats) -> Floats:
    outputs = np.zeros((len(traits), 2, 3))
    for row in range(len(traits)):
        for k in range(traits.shape[1]):
            for head in range(2):
                for moved in range(3):
                    outputs[row, head, moved] += coefficients[head, moved, k] * traits[row, k]
    return np.minimum(np.maximum(outputs, -1.5), 1.5)


@compiled
def _step(
    coefficients: Floats,
    total_curvature: Floats,
    pull: Floats,
    traits: Floats,
    gradient: Floats,
    curvature: Floats,
) -> None:
    """Add a week's quadratic model of the loss to those before, and move to the least of their sum.

    The loops are written out so that no threaded library, whose rounding may vary, has a say in a decision.
    """
    size, width = len(pull), traits.shape[1]
    slope, bend, scaled = np.zeros(size), np.zeros((size, size)), np.zeros(size)
    for row in range(len(traits)):
        for a in range(3):
            for b in range(a + 1):
                for k in range(width):
                    scaled[b * width + k] = curvature[row, a, b] * traits[row, k]
            for k in range(width):
                trait, line = traits[row, k], bend[a * width + k]
                slope[a * width + k] += gradient[row, a] * trait
                for j in range(a * width + width):
                    line[j] += trait * scaled[j]

    # The week's common error acts like the first coefficient, the mean's constant. Integrate it out.
    common, share = bend[:, 0].copy(), 1 / (bend[0, 0] + 1 / _COMMON_ERROR**2)
    system, target = np.zeros((size, size)), np.zeros(size)
    for i in range(size):
        pull[i] = _WEEKLY_KEPT * pull[i] - slope[i] + common[i] * slope[0] * share
        for j in range(size):
            news = bend[max(i, j), min(i, j)] - common[i] * common[j] * share
            pull[i] += news * coefficients[j]
            system[i, j] = total_curvature[i, j] = _WEEKLY_KEPT * total_curvature[i, j] + news
        system[i, i] += _RIDGE
        target[i] = pull[i]

    for i in range(size - 1, -1, -1):  # Gaussian elimination, on the lower triangle
        pivot = system[i]
        for j in range(i):
            ratio, line = pivot[j] / pivot[i], system[j]
            target[j] -= ratio * target[i]
            for k in range(j + 1):
                line[k] -= ratio * pivot[k]
    for i in range(size):
        for j in range(i):
            target[i] -= system[i, j] * coefficients[j]
        coefficients[i] = target[i] / system[i, i]
