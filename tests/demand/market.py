"""Drives beliefs with arrays of sales, as the engine does with events."""

import copy
from datetime import date, timedelta

import numpy as np

from restock.demand import stored
from restock.demand.beliefs import Beliefs
from restock.demand.inputs import Catalog, Conditions, Observation

MONDAY = date(2024, 1, 1)


def catalog(size, countries=(None,), **columns):
    plain = {
        "location": np.zeros(size, np.int64),
        "sku": np.arange(size),
        "category": np.full(size, -1),
        "replaces": np.full(size, -1),
        "expected_daily_demand": np.full(size, np.nan),
        "fractional": np.zeros(size, bool),
    }
    return Catalog(**plain | {name: np.array(values) for name, values in columns.items()}, countries=countries)


def conditions(size, periods, price=np.nan, promo=0.0, uplift=1.0, open=1.0):
    return Conditions(*(np.full((size, periods), value, float) for value in (price, promo, uplift, open)))


class Market:
    def __init__(self, size=1, model="counts", period_days=1, **columns):
        self.catalog, self.day = catalog(size, **columns), MONDAY
        self.beliefs = Beliefs(model, period_days)

    @property
    def rows(self):
        return np.arange(len(self.catalog.sku))

    def fork(self):
        other = copy.copy(self)
        other.beliefs = stored.copy(self.beliefs)
        return other

    def sell(self, sales, sold_out=False, new_normal=None, **known):
        """`sales` is by series and period, and the rest broadcast to that. Returns the findings of each period."""
        sales = np.atleast_2d(np.asarray(sales, float))
        sold_out, whole = np.broadcast_to(sold_out, sales.shape), conditions(*sales.shape, **known)
        findings = []
        for t in range(sales.shape[1]):
            column = Conditions(*(values[:, [t]].copy() for values in vars(whole).values()))
            observation = Observation(sales[:, t].copy(), sold_out[:, t].copy(), column, new_normal)
            findings.append(self.beliefs.learn(self.day, self.catalog, observation))
            self.day += timedelta(self.beliefs.period_days)
        return findings

    def forecast(self, periods=14, rows=None, **known):
        rows = self.rows if rows is None else np.array(rows)
        return self.beliefs.forecast(self.day, self.catalog, rows, conditions(len(rows), periods, **known))

    def total(self, days=14, **known):
        return self.forecast(-(-days // self.beliefs.period_days), **known).total(np.full(len(self.rows), float(days)))

    def daily(self, days=14, **known):
        return self.total(days, **known).mean / days

    def reorder_point(self):
        return self.total().quantile(0.95)

    def spike_limit(self):
        return self.beliefs.filters.expect(
            self.day, self.catalog, self.rows, conditions(len(self.rows), 1)
        ).spike_limit()


def poisson(rates, periods, seed=0):
    """`rates` is by series, or by series and period."""
    rates = np.asarray(rates, float)
    rates = rates.reshape(-1, 1) if rates.ndim < 2 else rates
    return np.random.default_rng(seed).poisson(rates, (len(rates), periods)).astype(float)


def kinds(findings):
    """By series and period."""
    return np.array([found.kind for found in findings]).T
