"""The chain's yearly season, trend and passing waves, learned from all its series at once.

Each period the series are summed into one index, which launches and stock-outs do not move. Kalman filters follow

    log index = level + wave + month + week of the year + shock

where the level drifts along a trend, the wave dies away, the shock lasts one period, and neighbouring weeks are alike.
One year cannot tell a season from a drift, so several filters run with different guesses, weighted by their likelihood.

All that applies as far as the index is a crowd's. A few series are better followed by their own filters, and get only
the season of earlier years: otherwise one item's odd week would be read as a season, and counted twice.
"""

import math
from datetime import date
from functools import lru_cache

import numpy as np

from restock.contract.arrays import Floats, Table, compiled, with_room
from restock.demand.days import WEEKS, periods_from, year_position

_LEVEL, _TREND, _WAVE, _MONTHS, _WEEKS = 0, 1, 2, 3, 15
_SIZE = _WEEKS + WEEKS
_GUESSES = [
    # Standard deviations of: the level's daily drift, the wave, the smooth season, single weeks, single months.
    (0.001, 0.025, 0.02, 0.01, 0.005),
    (0.0005, 0.01, 0.04, 0.03, 0.01),
    (0.004, 0.09, 0.06, 0.04, 0.01),
    (0.0015, 0.04, 0.14, 0.09, 0.03),
    (0.002, 0.15, 0.3, 0.25, 0.05),
    (0.004, 0.07, 0.4, 0.3, 0.05),
    (0.001, 0.003, 0.05, 0.003, 0.15),
]
_WAVE_KEPT = 0.85
"""From one day to the next."""
_TREND_SPREAD = 2e-4
_TREND_DAYS = 730
_SHARE_DAYS = 500
_CROWD = 5
"""So many equal series get half of the index's level and wave."""
_COMMON = np.dtype([(name, "f8") for name in ("shock", "evidence", "crowd", "index")])


class Seasons:
    def __init__(self, period_days: int) -> None:
        self._period_days = period_days
        self._wave_kept = _WAVE_KEPT**period_days
        self.mean = np.zeros((len(_GUESSES), _SIZE))
        self.covariance = np.array([_prior(guess, period_days) for guess in _GUESSES])
        self.weights = np.full(len(_GUESSES), 1 / len(_GUESSES))
        self.blend = np.zeros(_SIZE)
        """The filters' weighted mean."""
        self.remembered = np.zeros(_SIZE)
        """The same, but with the months and weeks near today as they were a quarter ago."""
        self.common = np.array([(0.05**2, 1.0, 0.0, 1.0)], _COMMON)
        self.share = np.zeros(0)
        """What each series usually sells when the index is 1."""
        trend = (_TREND_SPREAD * period_days) ** 2 * 2 * period_days / _TREND_DAYS
        self._drift = np.array(
            [(g[0] ** 2 * period_days, trend, g[1] ** 2 * (1 - self._wave_kept**2)) for g in _GUESSES]
        )

    def make_room(self, size: int) -> None:
        self.share = with_room(self.share, size, 0)

    @property
    def shock(self) -> float:
        """The variance of what moves all series for one period."""
        return float(self.common["shock"][0])

    def ahead(self, days: list[date]) -> Floats:
        """The log factor of each period, from the first not yet learned."""
        steps, year = np.arange(len(days)), self._season()
        season = (_bases(days[0], len(days), self._period_days) * year).sum(1)
        trend = (
            self.blend[_TREND] * _TREND_DAYS / self._period_days * -np.expm1(-steps * self._period_days / _TREND_DAYS)
        )
        factor: Floats = season + self.common["crowd"] * (trend + self.blend[_WAVE] * self._wave_kept**steps)
        return factor

    def learn(
        self, day: date, sold: Floats, exposure: Floats, mean: Floats, noise: Floats, shows: Floats, periods: Floats
    ) -> tuple[float, float, float]:
        """Learn from a period whose other effects are `exposure` and whose forecast had variance `mean` · `noise`.

        Returns the period's log factor in hindsight, how far every series' level should move, and the index.
        """
        common, basis, before = self.common[0], _basis(day, self._period_days), self.blend
        rate = self._period_days / _SHARE_DAYS
        ratio, variance, crowd, index = _index(
            self.share, sold, exposure, mean, noise, shows, periods, common["index"], rate
        )
        shock = 0.0
        if crowd and variance < 100:
            shock = _update(self.mean, self.covariance, self.weights, self.common, basis, math.log(ratio), variance)
            common["crowd"] += 0.2 * ((crowd > 1.5) * crowd**2 / (crowd**2 + _CROWD**2) - common["crowd"])
        _advance(self.mean, self.covariance, self._drift, self._wave_kept, 1 - self._period_days / _TREND_DAYS)
        self.blend = (self.weights[:, None] * self.mean).sum(0)
        expected = (basis * self.blend).sum() + self.blend[_LEVEL] + self.blend[_WAVE]
        common["index"] = math.exp(min(max(expected, -20), 20))
        _remember(self.remembered, self.blend, year_position(day))
        season = float((basis * self._season()).sum())
        move = common["crowd"] * (self.blend[_LEVEL] - before[_LEVEL])
        return season + common["crowd"] * (self.blend[_WAVE] + shock) + move, move, index

    def _season(self) -> Floats:
        season: Floats = self.remembered + self.common["crowd"] * (self.blend - self.remembered)
        return season


@lru_cache
def _prior(guess: tuple[float, ...], period_days: int) -> Floats:
    _, wave, smooth, weeks, months = guess
    apart = np.abs(np.sin(np.pi * np.subtract.outer(np.arange(WEEKS), np.arange(WEEKS)) / WEEKS)) * WEEKS / np.pi
    covariance = np.diag([0.1, (_TREND_SPREAD * period_days) ** 2, wave**2, *[months**2] * 12, *[0.0] * WEEKS])
    covariance[_WEEKS:, _WEEKS:] = smooth**2 * np.exp(-0.5 * (apart / 6) ** 2) + weeks**2 * np.exp(-apart / 2)
    return covariance


@lru_cache(maxsize=16)
def _bases(first: date, count: int, period_days: int) -> Floats:
    return np.array([_basis(day, period_days) for day in periods_from(first, period_days, count)])


@lru_cache(maxsize=1024)
def _basis(first: date, period_days: int) -> Floats:
    """How much of the period each month and each week of the year makes up."""
    basis = np.zeros(_SIZE)
    for day in periods_from(first, 1, period_days):
        week, part = divmod(year_position(day), 1)
        basis[_MONTHS + day.month - 1] += 1
        basis[_WEEKS + int(week)] += 1 - part
        basis[_WEEKS + (int(week) + 1) % WEEKS] += part
    return basis / period_days


@compiled
def _index(
    share: Floats,
    sold: Floats,
    exposure: Floats,
    mean: Floats,
    noise: Floats,
    shows: Floats,
    periods: Floats,
    expected_index: float,
    least_rate: float,
) -> tuple[float, float, float, float]:
    """Sales over their usual shares, the variance of its logarithm, how many equal series that is worth, and a steadier
    index, by which the shares are then updated."""
    total = usual = variance = squares = 0.0
    for row in range(len(sold)):
        if shows[row] > 0 and periods[row] > 0:
            expected = share[row] * exposure[row] * expected_index + 1e-12
            # A series that has moved far from its usual share has reasons of its own.
            apart = max(expected / mean[row], mean[row] / expected, 1.25) / 1.25
            weight = shows[row] * min(periods[row] / 5, 1.0) / math.sqrt(math.sqrt(noise[row])) / apart**3
            total += weight * sold[row]
            usual += weight * expected
            variance += weight**2 * expected * noise[row] / shows[row]
            squares += (weight * expected) ** 2
    ratio, crowd, index = 1.0, 0.0, expected_index
    if usual > 1e-9:
        variance, crowd = variance / usual**2, usual**2 / squares
        ratio = expected_index * (total / usual + variance / 2) / (1 + variance / 2)
        index = (ratio + 10 * variance * expected_index) / (1 + 10 * variance)
    for row in range(len(sold)):
        if shows[row] > 0:
            rate = shows[row] * max(least_rate, 1 / (periods[row] + 1))
            share[row] += rate * (sold[row] / exposure[row] / index - share[row])
    return ratio, variance, crowd, index


@compiled
def _update(
    mean: Floats, covariance: Floats, weights: Floats, common: Table, basis: Floats, seen: float, noise: float
) -> float:
    """A Kalman update of each filter, with Student's tails. Learns the shocks' variance, and returns this one."""
    state, likelihood = common[0], np.zeros(len(mean))
    gradient = curvature = shock = 0.0
    for k in range(len(mean)):
        gain, error, variance = np.zeros(_SIZE), seen, noise + state.shock
        for a in range(_SIZE):
            loading = 1.0 if a == _LEVEL or a == _WAVE else basis[a]  # noqa: SIM109
            if loading:
                error -= loading * mean[k, a]
                for b in range(_SIZE):
                    gain[b] += loading * covariance[k, a, b]
        variance += gain[_LEVEL] + gain[_WAVE] + (gain * basis).sum()
        score = error**2 / variance
        likelihood[k] = 0.995 * math.log(weights[k]) - 0.5 * math.log(variance) - 3.5 * math.log1p(score / 6)
        gradient += weights[k] * (min(score, 9.0) - 1) * state.shock / variance
        curvature += weights[k] * (state.shock / variance) ** 2
        precision = 1 / (variance * max(1.0, math.sqrt(score) / 2.5))
        shock += weights[k] * error * state.shock * precision
        for a in range(_SIZE):
            own, row = gain[a], covariance[k, a]
            mean[k, a] += own * error * precision
            for b in range(_SIZE):
                row[b] -= own * gain[b] * precision
    state.evidence = 0.97 * state.evidence + curvature
    state.shock = min(max(state.shock * math.exp(min(max(gradient / (state.evidence + 1), -0.5), 0.5)), 1e-6), 1.0)
    best, total = likelihood[0], 0.0
    for each in likelihood:
        best = max(best, each)
    for k in range(len(mean)):
        weights[k] = math.exp(likelihood[k] - best) + 1e-6
        total += weights[k]
    weights /= total
    return shock


@compiled
def _remember(remembered: Floats, blend: Floats, today: float) -> None:
    for first, count in ((_MONTHS, 12), (_WEEKS, WEEKS)):
        centre = blend[first : first + count].mean()
        for n in range(count):
            if WEEKS / 4 < ((n + 0.5) * WEEKS / count - today) % WEEKS < 3 * WEEKS / 4:
                remembered[first + n] = blend[first + n] - centre


@compiled
def _advance(mean: Floats, covariance: Floats, drift: Floats, wave_kept: float, trend_kept: float) -> None:
    for k in range(len(mean)):
        mean[k, _LEVEL] += mean[k, _TREND]
        mean[k, _TREND] *= trend_kept
        mean[k, _WAVE] *= wave_kept
        for b in range(_SIZE):
            covariance[k, _LEVEL, b] += covariance[k, _TREND, b]
            covariance[k, _TREND, b] *= trend_kept
            covariance[k, _WAVE, b] *= wave_kept
        for a in range(_SIZE):
            covariance[k, a, _LEVEL] += covariance[k, a, _TREND]
            covariance[k, a, _TREND] *= trend_kept
            covariance[k, a, _WAVE] *= wave_kept
        for a in range(3):
            covariance[k, a, a] += drift[k, a]
