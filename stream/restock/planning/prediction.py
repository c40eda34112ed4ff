"""What the posterior says of each month: the past as fitted, and the future as simulated.

A quadratic that fits the past well may go anywhere after it, so a forecast is held back in two ways. Its trend slows
down, and its mean is drawn towards last year's sales, quickly where the trend explains little of the history.

The fit takes locations to err independently, so many of them make it too sure of the trend that they share. The months
ahead therefore also get a shock common to all, a random walk as large as the history's.
"""

from typing import NamedTuple

import numpy as np

from restock.contract.arrays import Floats
from restock.planning.model import CUSHION, Parameters, trend_powers
from restock.planning.months import Months

DAMPING = (0.92, 0.97)
"""Each month ahead moves along the trend by this share of the move before. Each draw has its own, from this range."""
OWN_MONTH = 1 / 3
"""In last year's sales, the weight of a location's own month against its average in the shared season."""
_UNFITTED = 0.5
"""About the share of a random walk's yearly changes, by variance, that a quadratic fitted to four years leaves."""


class MonthlyPrediction(NamedTuple):
    """By location and month."""

    mean: Floats
    q05: Floats
    q95: Floats


def predict(months: Months, draws: Parameters, ahead: int, seed: int, damped: bool = True) -> MonthlyPrediction:
    """For every month of `months`, and `ahead` more. Up to `months.end`, each is given the months before it."""
    random = np.random.default_rng(seed)
    end, of_year = months.end, months.month_of_year(ahead)
    days = np.tile(months.lengths(ahead), (len(months.locations), 1))
    days[:, :end] = np.where(months.days > 0, months.days, days[:, : len(months)])[:, :end]
    persistence, gain, shape = draws.persistence[:, None], draws.gain[:, None], draws.noise**-2

    def usual_at(month: int, age: Floats) -> Floats:
        log_rate = draws.season[:, [of_year[month]]] + (trend_powers(age) * draws.trend).sum(axis=-1)
        return np.asarray(days[:, month] * np.exp(log_rate))

    def simulate(mean: Floats) -> tuple[Floats, Floats]:
        counts = random.poisson(random.gamma(shape, mean / shape)).astype(float)
        return counts, np.vstack([mean.mean(axis=0), np.quantile(counts, [0.05, 0.95], axis=0, method="inverted_cdf")])

    def carried(carry: Floats, counts: Floats, usual: Floats) -> Floats:
        return np.asarray(persistence * ((1 - gain) * carry + gain * np.log((counts + CUSHION) / (usual + CUSHION))))

    ages, carry = months.ages().clip(0), np.zeros_like(shape)
    columns, carries, departures = [], [], []
    for month in range(end):
        usual = usual_at(month, ages[:, month])
        columns.append(simulate(usual * np.exp(carry))[1])
        carry = carried(carry, np.where(months.days[:, month] > 0, months.counts[:, month], usual), usual)
        carries.append(carry.mean(axis=0))
        departures.append(np.log((months.counts[:, month] + CUSHION) / (usual.mean(axis=0) + CUSHION)))

    trust = _trust(months, draws, np.column_stack(carries)) if damped else 1.0
    share = random.uniform(*DAMPING, size=persistence.shape) if damped else 1.0
    last_year, age = _last_year(months, np.exp(draws.season.mean(axis=0))), ages[:, end - 1]
    shock_size = shared_shock(np.where(months.days[:, :end] > 0, np.column_stack(departures), np.nan))
    shock = np.ones_like(persistence)
    for step, month in enumerate(range(end, len(of_year)), 1):
        age = age + share**step
        usual = usual_at(month, age)
        anchor = last_year[:, of_year[month]] * days[:, month]
        usual *= (anchor / (usual * np.exp(carry)).mean(axis=0)) ** (1 - trust**step)
        shock = shock * random.lognormal(-(shock_size**2) / 2, shock_size, shock.shape)
        usual *= shock
        counts, column = simulate(usual * np.exp(carry))
        columns.append(column)
        carry = carried(carry, counts, usual)

    values = np.stack(columns, axis=-1)
    values[..., end:] *= ~(months.shut_every_year()[:, of_year[end:]] | months.closed()[:, None])
    return MonthlyPrediction(*values)


def shared_shock(departures: Floats) -> float:
    """The monthly standard deviation of the random walk that all locations share.

    `departures` are log ratios of sales to the fit, by location and month, and NaN where not observed. Over a year, two
    locations' departures change together by as much as the walk has moved. The fit's own trend has followed most of a
    walk as long as the history, which `_UNFITTED` allows for.
    """
    lag = min(12, departures.shape[1] // 2)
    changes = departures[:, lag:] - departures[:, : departures.shape[1] - lag]
    seen = np.isfinite(changes).sum(axis=0)
    products, pairs = np.nansum(changes, axis=0) ** 2 - np.nansum(changes**2, axis=0), seen * (seen - 1)
    return float(np.sqrt(max(products.sum(), 0) / max(pairs.sum() * lag, 1) / _UNFITTED))


def _trust(months: Months, draws: Parameters, carry: Floats) -> Floats:
    """For each location, the trend's share in how its level has changed from one year to the next, from 0 to 1."""
    seen = months.days[:, : months.end] > 0
    _, growth, curve = draws.trend.mean(axis=0).T[..., None]
    slope = growth + 2 * curve * trend_powers(months.ages()[:, : months.end])[..., 1]
    by_trend = (seen * slope**2).sum(axis=1) / seen.sum(axis=1).clip(1)
    by_carry = 2 * np.mean(carry[seen] ** 2)  # a year apart, two values of it are all but independent
    return np.asarray(by_trend / (by_trend + by_carry))


def _last_year(months: Months, season: Floats) -> Floats:
    """Sales a day, by location and month of the year, going by each location's last twelve observed months."""
    of_year, seen = months.month_of_year(), months.days > 0
    recent = seen & (seen[:, ::-1].cumsum(axis=1)[:, ::-1] <= 12)
    exposure = recent * months.days * season[of_year]
    level = ((recent * months.counts).sum(axis=1) + 0.5) / exposure.sum(axis=1).clip(1)
    by_month = of_year[:, None] == np.arange(12)
    own = ((recent * months.counts) @ by_month + CUSHION) / (level[:, None] * exposure @ by_month + CUSHION)
    return np.asarray(level[:, None] * season * own**OWN_MONTH)
