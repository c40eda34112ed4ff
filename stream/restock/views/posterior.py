"""A series' belief about its demand in the open period."""

from datetime import date

import numpy as np
from msgspec import Struct

from restock.demand.forecast import Forecast
from restock.engine.series import Key
from restock.engine.shard import Engine

LEVELS = (0.05, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)


class Posterior(Struct, frozen=True):
    """The posterior predictive distribution of demand, in units, over the `days` from `start`."""

    location: str
    sku: str
    start: date
    days: int
    mean: float
    standard_deviation: float
    quantiles: dict[str, float]
    """By probability: demand is no more than `quantiles["0.95"]` with a chance of at least 95%."""


def summaries(forecast: Forecast) -> list[list[float]]:
    """By row: the mean, the standard deviation and the quantiles of the first period."""
    demand = forecast.total(np.full(len(forecast.mean), forecast.period_days))
    columns = [demand.mean, np.sqrt(demand.variance), *(np.maximum(demand.quantile(level), 0) for level in LEVELS)]
    rows: list[list[float]] = np.round(columns, 4).T.tolist()
    return rows


def posterior(key: Key, start: date, days: int, summary: list[float]) -> Posterior:
    mean, deviation, *quantiles = summary
    return Posterior(*key, start, days, mean, deviation, dict(zip(map(str, LEVELS), quantiles, strict=True)))


def posterior_of(engine: Engine, key: Key) -> Posterior | None:
    if (row := engine.state.series.rows.get(key)) is None:
        return None
    days = engine.settings.period_days
    return posterior(key, engine.opens, days, summaries(engine.forecast(np.array([row]), days))[0])
