"""The yardstick's data sets as arrays, fed straight to the demand model."""

import importlib.util
import sys
import tomllib
from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np
import polars as pl

from restock.demand.beliefs import Beliefs
from restock.demand.inputs import Catalog, Conditions, Observation


def yardstick(shared):
    spec = importlib.util.spec_from_file_location("score", shared / "yardstick/score.py")
    module = sys.modules["score"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@dataclass(frozen=True)
class Sales:
    """Each array is series by periods."""

    catalog: Catalog
    dates: list[date]
    sold: np.ndarray
    sold_out: np.ndarray
    price: np.ndarray
    promo: np.ndarray
    origins: list[int]
    horizon: int
    period_days: int
    known_ahead: bool
    young: bool = False

    @classmethod
    def of(cls, shared, name):
        panel = yardstick(shared).load(name)
        rows = panel.rows if "category" in panel.rows.columns else panel.rows.with_columns(category=None)
        series = rows.unique("row").sort("row")
        codes = series.select(pl.col("location", "sku", "category").cast(pl.String).rank("dense").fill_null(0))
        location, sku, category = (column.to_numpy().astype(np.int64) - 1 for column in codes)
        size, countries = len(series), (None,) * (location.max() + 1)
        sold = panel.grid("quantity", 0)
        unstated = np.full(size, -1), np.full(size, np.nan), (sold % 1 > 0).sum(1) > 0.2 * (sold > 0).sum(1)
        grids = sold, panel.grid("in_stock", 1) == 0, panel.grid("price", np.nan)
        known = "known_ahead" in tomllib.loads((shared / "yardstick/sets.toml").read_text())[name]
        schedule = panel.origins, panel.horizon, panel.period_days, known, panel.young
        catalog = Catalog(location, sku, category, *unstated, countries)
        mondays = [day - timedelta(day.weekday() % panel.period_days) for day in panel.dates]
        return cls(catalog, mondays, *grids, panel.grid("promo", 0), *schedule)

    def in_country(self, country):
        return replace(self, catalog=replace(self.catalog, countries=(country,) * len(self.catalog.countries)))

    def exercises(self, part):
        """Whether leaving out this part of the model could change anything here."""
        return {
            "weekdays": self.period_days == 1,
            "closed days": self.period_days == 1 and (self.sold.sum(0) == 0).any(),
            "prices": np.isfinite(self.price).any(),
            "priors": self.young,  # Only a series' first weeks feel them.
        }.get(part, True)

    def conditions(self, first, periods, known=True):
        ones, span = np.ones((len(self.sold), periods)), slice(first, first + periods)
        price, promo = (self.price[:, span].copy(), self.promo[:, span].copy()) if known else (ones * np.nan, ones * 0)
        return Conditions(price, promo, ones, ones)

    def learn(self, beliefs, period):
        sold, sold_out = self.sold[:, period].copy(), self.sold_out[:, period].copy()
        observation = Observation(sold, sold_out, self.conditions(period, 1), empty=sold_out & (sold == 0))
        return beliefs.learn(self.dates[period], self.catalog, observation)

    def forecast(self, beliefs, origin, periods):
        ahead = self.conditions(origin, periods, self.known_ahead)
        return beliefs.forecast(self.dates[origin], self.catalog, np.arange(len(self.sold)), ahead)

    def forecasts(self, periods, model="counts"):
        """Each origin that leaves room for so many periods, with its forecast."""
        beliefs, origins = Beliefs(model, self.period_days), set(self.origins)
        for period in range(min(max(origins), len(self.dates) - periods) + 1):
            if period in origins:
                yield period, self.forecast(beliefs, period, periods)
            self.learn(beliefs, period)

    def outcome(self, origin, forecast, periods):
        """The rows that the yardstick scores, what they sold, and their forecast."""
        settled = self.sold[:, : origin - 28 // self.period_days + 1].any(1)
        scored = self.sold[:, :origin].any(1) & (settled != self.young)
        rows = np.flatnonzero(scored & ~self.sold_out[:, origin : origin + periods].any(1))
        total = forecast.total(np.full(len(self.sold), float(periods * self.period_days)))
        return rows, self.sold[rows, origin : origin + periods].sum(1), total.take(rows)
