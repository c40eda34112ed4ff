"""Beliefs about the demand of every series in a shard."""

from datetime import date, timedelta
from typing import Literal

import numpy as np

from restock.contract.arrays import Floats, Ints, Table
from restock.demand.anomalies import DROP, SPIKE, Verdict
from restock.demand.distribution import AMOUNT, COUNT, NORMAL, TAIL, Distribution
from restock.demand.forecast import Forecast
from restock.demand.inputs import Catalog, Conditions, Observation

_SERIES = np.dtype([("sold", "f8"), ("periods", "f8"), ("scatter", "f8"), ("idle", "f8")])


class Beliefs:
    """A discounted gamma-Poisson level per series."""

    def __init__(self, model: Literal["counts", "normal"], period_days: int) -> None:
        self.model = model
        self.period_days = period_days
        self._series: Table = np.zeros(0, _SERIES)

    def copy(self) -> "Beliefs":
        return Beliefs.from_arrays(self.model, self.period_days, self.arrays())

    def arrays(self) -> dict[str, Table]:
        return {"series": self._series}

    @classmethod
    def from_arrays(cls, model: Literal["counts", "normal"], period_days: int, arrays: dict[str, Table]) -> "Beliefs":
        beliefs = cls(model, period_days)
        beliefs._series = arrays["series"].copy()
        return beliefs

    def learn(self, day: date, catalog: Catalog, observation: Observation) -> Verdict:
        count, sold = len(catalog.sku), observation.sold
        state = self._series = self._grown(count)
        predicted = self.expect(day, catalog, np.arange(count), observation.conditions)
        observed = (sold > 0) | ((state["periods"] > 0) & ~observation.sold_out & (predicted.mean > 0))
        drop = predicted.informed & ~observation.sold_out & (sold < predicted.quantile(TAIL))
        kind = np.where(observed, SPIKE * (sold > predicted.spike_limit()) + DROP * drop, 0)
        z, weight = np.zeros(count), np.ones(count)
        odd = np.flatnonzero(kind)
        z[odd], weight[odd] = predicted.take(odd).surprise(sold[odd])
        keep = np.where(observed, 0.95**self.period_days, 1.0)
        error = (sold - predicted.mean) ** 2 * (state["periods"] > 0)
        state["scatter"] = keep * state["scatter"] + observed * weight**2 * error
        state["sold"] = keep * state["sold"] + observed * weight * sold
        state["periods"] = keep * state["periods"] + observed * weight
        state["idle"] = np.where(sold > 0, 0, state["idle"] + observed * self.period_days)
        return Verdict(predicted, observed, kind, z, weight, np.zeros(len(catalog.countries), dtype=bool))

    def forecast(self, day: date, catalog: Catalog, rows: Ints, conditions: Conditions) -> Forecast:
        state = self._grown(len(catalog.sku))[rows]
        periods = np.maximum(state["periods"], 1e-9)
        prior = np.nan_to_num(catalog.expected_daily_demand[rows]) * self.period_days
        level: Floats = np.where(state["periods"] > 0, state["sold"] / periods, prior)
        noise = np.maximum(state["scatter"] / np.maximum(state["sold"], 1e-9), 1.0)
        family = np.where(catalog.fractional[rows], AMOUNT, COUNT) if self.model == "counts" else rows * 0 + NORMAL
        mean = level[:, None] * conditions.open * conditions.uplift
        faded = (level == 0) | (state["idle"] > 365)
        return Forecast(mean, faded, noise, 1 / np.maximum(state["sold"], 1.0), family, self.period_days)

    def expect(self, day: date, catalog: Catalog, rows: Ints, conditions: Conditions) -> Distribution:
        last = Conditions(*(column[:, -1:] for column in vars(conditions).values()))
        ahead = day + timedelta(self.period_days * (conditions.open.shape[1] - 1))
        return self.forecast(ahead, catalog, rows, last).total(np.full(len(rows), float(self.period_days)))

    def _grown(self, count: int) -> Table:
        if count == len(self._series):
            return self._series
        return np.concatenate([self._series, np.zeros(count - len(self._series), _SERIES)])
