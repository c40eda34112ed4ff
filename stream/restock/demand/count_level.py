"""The level of the count model: a bank of gamma-Poisson filters for each series.

    sales ~ Poisson(factor · level · wave), φ times as variable

The level drifts and the wave dies away. Their product has a gamma belief with mean m and relative variance Q, which a
period's sales y update exactly:

    m' = m · (1/Q + y/φ) / (1/Q + factor · m/φ),    Q' = 1 / (1/Q + y/φ)

The change is split between level and wave by their covariance, as in a Kalman filter. Each filter of the bank assumes
another pace of drift and size of wave. They are weighted by their negative binomial likelihood, and the weights lean
towards those of the other series.
"""

import math
from typing import Any

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints, Table, compiled, with_room
from restock.demand.level import Drivers, Lesson, Path, Start

BANK = [
    # The level's daily drift, the wave's size (both as relative standard deviations), and what a day leaves of a wave.
    (0.002, 0.01, 0.9),
    (0.013, 0.1, 0.9),
    (0.04, 0.1, 0.9),
    (0.013, 0.3, 0.97),
    (0.026, 0.35, 0.85),
    (0.1, 0.2, 0.7),
    (0.026, 0.7, 0.95),
    (0.04, 0.8, 0.7),
]
_LEANING = 0.004
"""How far a series' weights move towards everyone's in a day."""
_NOISE_MEMORY = 150
_FIRST_DOUBT = 1.4
_MOST_DOUBT = 3.0
_SHIFT_DOUBT = 0.03

_DOUBTS = ("level_doubt", "both_doubt", "wave_doubt")
"""The relative variances of level and wave, and between them their covariance."""
_PACE = ("drift", "stir", "kept")
"""Per period: the variance that the level gains, that the wave gains, and the share of the wave that is left."""
_FILTER = np.dtype([(name, "f4") for name in ("level", "wave", *_DOUBTS, "weight")])
_SETTING = np.dtype([(name, "f8") for name in (*_PACE, "weight")])
_SUMMARY = np.dtype([(name, "f8") for name in ("now", "slow", *_DOUBTS, *_PACE, "scatter", "mass", "mass_square")])
"""The bank's weighted mean, and discounted sums of squared errors, of means and of squared means."""


class CountLevel:
    def __init__(self, period_days: int, bank: list[tuple[float, float, float]]) -> None:
        self._period_days = period_days
        self.bank = np.zeros(len(bank), _SETTING)
        for k, (drift, wave, daily) in enumerate(bank):
            kept = daily**period_days
            self.bank[k] = (drift**2 * period_days, wave**2 * (1 - kept**2), kept, 1 / len(bank))
        self.filters = np.zeros((0, len(bank)), _FILTER)
        self.summary = np.zeros(0, _SUMMARY)
        self.level = np.zeros(0)

    def make_room(self, size: int) -> None:
        self.filters, self.summary, self.level = (
            with_room(a, size, 0) for a in (self.filters, self.summary, self.level)
        )

    def ahead(self, rows: Ints, start: Start, drivers: Drivers, fractional: Bools) -> Path:
        return Path(*_ahead(self.summary, np.zeros(1, _SUMMARY), rows, *start, *drivers, fractional))

    def learn(self, lesson: Lesson, start: Start, fractional: Bools, growth: float) -> None:
        _learn(
            self.filters, self.summary, self.level, self.bank, *lesson, *start, fractional, growth, self._period_days
        )

    def cap(self, row: int, level: float, noise: float) -> None:
        own, filters = self.summary[row], self.filters[row]
        filters["level"] = np.minimum(filters["level"], level)
        filters["wave"] = np.minimum(filters["wave"], level / filters["level"])
        own["now"], own["slow"] = min(own["now"], level), min(own["slow"], level)
        own["scatter"], self.level[row] = min(own["scatter"], noise * own["mass"]), own["now"]
        own["mass_square"] = min(own["mass_square"], max(level, noise) * own["mass"])


@compiled
def update(belief: Any, sold: float, exposure: float, reference: float) -> float:
    """Update one filter with sales and their factor, both divided by φ.

    Returns the log likelihood by Stirling's formula, less terms that are the same for every filter of the bank.
    """
    mean = float(belief.level) * belief.wave
    doubt = max(float(belief.level_doubt) + 2 * belief.both_doubt + belief.wave_doubt, 1e-9)
    shape = 1 / doubt
    ratio, doubt_after = (shape + sold) / (shape + exposure * mean), 1 / (shape + sold)
    to_level, learned = (float(belief.level_doubt) + belief.both_doubt) * shape, doubt - doubt_after
    belief.level_doubt -= to_level**2 * learned
    belief.both_doubt -= to_level * (1 - to_level) * learned
    belief.wave_doubt -= (1 - to_level) ** 2 * learned
    belief.level = max(belief.level * (1 + min(max(to_level, 0.0), 1.0) * (ratio - 1)), 1e-12)
    belief.wave = mean * ratio / belief.level
    likelihood = shape * math.log(ratio)
    if sold > 0:
        stirling = (shape + sold + 1 / 6) / (shape + 1 / 6) * (shape * doubt_after) ** 2
        likelihood += sold * math.log(ratio * mean / reference) + 0.5 * math.log(stirling)
    return likelihood


@compiled
def _noise(own: Any, mean: float, lift: float, fractional: bool) -> float:
    """φ, the variance over the mean. Its excess over Poisson's grows slowly with the level, and in step with a lift."""
    least = 0.01 * mean if fractional else 1.0
    excess = own.scatter / own.mass - least
    if excess <= 0:
        return least
    return least + float(excess * lift * math.sqrt(math.sqrt(mean / lift * own.mass / own.mass_square)))


@compiled
def _guess_noise(own: Any, mean: float, fractional: bool) -> None:
    own.mass = 3 * mean
    own.mass_square = own.mass * mean
    own.scatter = own.mass * (0.3 * mean if fractional else 1 + 0.15 * mean)


@compiled
def _ahead(
    summary: Table,
    spare: Table,
    rows: Ints,
    start_level: Floats,
    start_doubt: Floats,
    factor: Floats,
    lift: Floats,
    doubt: Floats,
    fractional: Bools,
) -> tuple[Floats, Floats, Floats]:
    mean, variance, added = np.zeros(factor.shape), np.zeros(factor.shape), np.zeros(factor.shape)
    for i, row in enumerate(rows):
        if row < len(summary) and summary[row].now > 0:
            own = summary[row]
        elif start_level[i] > 0:
            own = spare[0]
            own.now, own.slow, own.level_doubt = start_level[i], start_level[i], start_doubt[i]
            _guess_noise(own, start_level[i], fractional[i])
        else:
            continue
        wave, level_doubt, both_doubt, wave_doubt = own.now - own.slow, own.level_doubt, own.both_doubt, own.wave_doubt
        with_level = with_wave = 0.0  # the covariance of the total so far with each
        for t in range(factor.shape[1]):
            m = mean[i, t] = (own.slow + wave) * factor[i, t]
            if m > 0:
                relative = level_doubt + 2 * both_doubt + wave_doubt + doubt[i, t]
                variance[i, t] = m * _noise(own, m, lift[i, t], fractional[i]) + m * m * relative
                added[i, t] = variance[i, t] + 2 * m * (with_level + with_wave)
            with_level += m * (level_doubt + both_doubt)
            with_wave = (with_wave + m * (both_doubt + wave_doubt)) * own.kept
            wave, level_doubt, both_doubt = wave * own.kept, level_doubt + own.drift, both_doubt * own.kept
            wave_doubt = wave_doubt * own.kept**2 + own.stir
    return mean, variance, added


@compiled
def _learn(
    filters: Table,
    summary: Table,
    level: Floats,
    bank: Table,
    weight: Floats,
    demand: Floats,
    lasting: Floats,
    scatter: Floats,
    factor: Floats,
    lift: Floats,
    shifted: Floats,
    start_level: Floats,
    start_doubt: Floats,
    fractional: Bools,
    growth: float,
    period_days: int,
) -> None:
    likelihood, votes = np.zeros(len(bank)), np.zeros(len(bank))
    for row in range(len(weight)):
        own, beliefs, sold, first = summary[row], filters[row], lasting[row], summary[row].now == 0
        if first and (weight[row] == 0 or sold == 0):
            continue
        if first:
            known = start_level[row] > 0
            own.now = max(start_level[row] if known else 0.7 * sold / factor[row], 1e-6)
            _guess_noise(own, sold, fractional[row])
            _begin(beliefs, bank, own.now, start_doubt[row] if known else _FIRST_DOUBT)
        if shifted[row] > 0:
            _begin(beliefs, bank, shifted[row], _SHIFT_DOUBT)
            if shifted[row] * 10 < own.now:  # The old noise is of another scale.
                _guess_noise(own, shifted[row] * factor[row], fractional[row])
        elif weight[row] > 1e-6:
            expected = own.now * factor[row]
            noise, hindsight = _noise(own, expected, lift[row], fractional[row]), 0.0
            worth = weight[row] / noise
            for k, belief in enumerate(beliefs):
                likelihood[k] = update(belief, sold * worth, factor[row] * worth, own.now)
                hindsight += factor[row] * belief.weight * belief.level * belief.wave
            _reweigh(beliefs, bank, likelihood, _LEANING * period_days * weight[row])
            for k, belief in enumerate(beliefs):
                votes[k] += belief.weight * weight[row]
            if not first and not math.isnan(scatter[row]):
                # The errors before and after an update multiply, on average, to the noise alone.
                square = max((scatter[row] - expected) * (scatter[row] - hindsight), 0.0) / lift[row] ** 2
                kept, mass = 1 - weight[row] * math.sqrt(period_days) / _NOISE_MEMORY, hindsight / lift[row]
                own.scatter = own.scatter * kept + weight[row] * square
                own.mass = own.mass * kept + weight[row] * mass
                own.mass_square = own.mass_square * kept + weight[row] * mass**2
        _advance(beliefs, bank, own, growth)
        level[row] = own.now
    total = votes.sum()
    for k in range(len(bank) if total > 0 else 0):
        voted = 0.95 * votes[k] / total + 0.05 / len(bank)
        bank[k].weight += 0.01 * math.sqrt(period_days) * total / (total + 5) * (voted - bank[k].weight)


@compiled
def _begin(beliefs: Table, bank: Table, level: float, doubt: float) -> None:
    for k, belief in enumerate(beliefs):
        belief.level, belief.wave, belief.weight = level, 1.0, bank[k].weight
        belief.level_doubt, belief.both_doubt = doubt, 0.0
        belief.wave_doubt = bank[k].stir / (1 - bank[k].kept ** 2)


@compiled
def _reweigh(beliefs: Table, bank: Table, likelihood: Floats, leaning: float) -> None:
    best, total = likelihood[0], 0.0
    for each in likelihood:
        best = max(best, each)
    for k, belief in enumerate(beliefs):
        belief.weight *= math.exp(max(likelihood[k] - best, -30.0))
        total += belief.weight
    for k, belief in enumerate(beliefs):
        belief.weight = belief.weight * ((1 - leaning) / total) + leaning * bank[k].weight


@compiled
def _advance(beliefs: Table, bank: Table, own: Any, growth: float) -> None:
    """Let a period pass in each filter, and sum the bank up."""
    now = square = slow = level_doubt = both_doubt = wave_doubt = drift = stir = kept = 0.0
    for k, belief in enumerate(beliefs):
        pace, weight = bank[k], float(belief.weight)
        belief.level = min(max(belief.level * growth, 1e-6), 1e13)
        belief.wave = 1 + pace.kept * (belief.wave - 1)
        belief.level_doubt = min(belief.level_doubt + pace.drift, _MOST_DOUBT)
        belief.both_doubt = belief.both_doubt * pace.kept if abs(belief.both_doubt) > 1e-15 else 0.0
        belief.wave_doubt = belief.wave_doubt * pace.kept**2 + pace.stir
        mean = float(belief.level) * belief.wave
        now, square, slow = now + weight * mean, square + weight * mean**2, slow + weight * belief.level
        level_doubt += weight * belief.level_doubt
        both_doubt += weight * belief.both_doubt
        wave_doubt += weight * belief.wave_doubt
        drift, stir, kept = (
            drift + weight * pace.drift,
            stir + weight * pace.stir,
            kept + weight * pace.stir * pace.kept,
        )
    own.now, own.slow, own.drift, own.stir, own.kept = now, slow, drift, stir, kept / stir
    own.level_doubt = level_doubt + min(max(square / now**2 - 1, 0.0), _MOST_DOUBT)
    own.both_doubt, own.wave_doubt = both_doubt, wave_doubt
