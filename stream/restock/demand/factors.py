"""Everything that multiplies a series' level: the calendar, prices, the chain's season and its groups' own."""

import math
from datetime import date
from typing import NamedTuple

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints, compiled
from restock.demand.days import occasion, week_of_year
from restock.demand.effects import CATEGORY, HOLIDAY, LAST_PRICE, PRICE, PROMO, SKU, WEEKDAY, Causes, Effects
from restock.demand.inputs import Catalog, Conditions
from restock.demand.level import Drivers
from restock.demand.parameters import NOTABLE_PRICE_CUT, UPLIFT_DOUBT
from restock.demand.prices import Prices
from restock.demand.profiles import Profiles
from restock.demand.seasons import Seasons

HINTS = 10
_SHOCKS = 8.0
"""Shocks last for days and hit groups unevenly, so effects allow for several times the chain's."""


class FactorParts(NamedTuple):
    """The drivers of some rows and periods, and the parts of them that learning needs again."""

    drivers: Drivers
    causes: Causes
    price: Floats
    chain: Floats
    category: Floats
    sku: Floats
    """The last three are log factors."""


class Factors:
    def __init__(self, period_days: int) -> None:
        self._period_days = period_days
        self.effects, self.prices, self.seasons = Effects(period_days), Prices(period_days), Seasons(period_days)
        self.categories, self.skus = Profiles(), Profiles()

    def make_room(self, catalog: Catalog) -> None:
        self.effects.make_room(catalog)
        self.prices.make_room(len(catalog.sku))
        self.seasons.make_room(len(catalog.sku))
        self.categories.make_room(catalog.category)
        self.skus.make_room(catalog.sku)

    def read(self, days: list[date], catalog: Catalog, rows: Ints, conditions: Conditions | None) -> FactorParts:
        """With no `conditions`, for the calendar alone."""
        shape = (len(rows), len(days))
        x, unknown, doubt = np.zeros((3, *shape)), np.ones(shape), np.zeros(shape)
        if conditions:
            x, unknown, doubt = self.prices.regressors(rows, conditions)
        causes = self.effects.causes(days, catalog, rows, x)
        logs, effect_doubt = self.effects.read(causes)
        chain = self.seasons.ahead(days)
        weeks = np.array([week_of_year(day) for day in days])
        category, sku = (
            self.categories.ahead(causes.groups[CATEGORY], weeks),
            self.skus.ahead(causes.groups[SKU], weeks),
        )
        uplift, is_open = (conditions.uplift, conditions.open) if conditions else (unknown, unknown)
        factor, lift, price = _multiply(logs, chain, category + sku, unknown, uplift, is_open, doubt)
        return FactorParts(Drivers(factor, lift, doubt + effect_doubt), causes, price, chain, category, sku)

    def occasions(self, days: list[date], catalog: Catalog) -> Ints:
        """By location and period, the weekday and the holiday's slot on which a shop may be closed by habit."""
        occasions = np.full((2, len(catalog.countries), len(days)), -1)
        if self._period_days == 1:
            occasions[0] = [day.weekday() for day in days]
            for country in set(catalog.countries) - {None}:
                slots = [self.effects.holiday_slot(min(occasion(day, 1, country), 0)) for day in days]
                occasions[1, [each == country for each in catalog.countries]] = slots
        return occasions

    def hints(self, catalog: Catalog, rows: Ints) -> Floats:
        """By row, `HINTS` numbers that the blend is told of its groups, its price and the chain."""
        category, sku = self.categories.hints(catalog.category[rows]), self.skus.hints(catalog.sku[rows])
        crowd = np.full(len(rows), self.seasons.common["crowd"][0])
        return np.column_stack([category, sku, self.prices.state["last"][rows], crowd])

    def untrusted_seasons(self, days: list[date], catalog: Catalog, rows: Ints) -> tuple[Floats, Floats]:
        """By row and period, what the profiles of its category and of its SKU hold beyond the factor."""
        weeks = np.array([week_of_year(day) for day in days])
        return self.categories.untrusted(catalog.category[rows], weeks), self.skus.untrusted(catalog.sku[rows], weeks)

    def untried_promotions(self, rows: Ints, conditions: Conditions) -> Bools:
        """By row and period: a promotion or a price cut is planned, of a kind that the chain has not seen."""
        untried = (conditions.promo > 0) & self.effects.untried(PROMO)
        if self.effects.untried(PRICE) and np.isfinite(conditions.price).any():
            cut = self.prices.regressors(rows, conditions)[0][PRICE] < math.log(1 - NOTABLE_PRICE_CUT)
            untried |= cut & np.isfinite(conditions.price)
        return untried

    def learn(
        self,
        day: date,
        parts: FactorParts,
        price: Floats,
        demand: Floats,
        sold: Floats,
        weight: Floats,
        observed: Bools,
        periods: Floats,
        mean: Floats,
        variance: Floats,
    ) -> tuple[Floats, float]:
        """Return the period's factor in hindsight, and the growth of the chain's level.

        `sold` is `demand` with anomalies down-weighted.
        `mean` and `variance` were forecast for an item on the shelf, `weight` is the chance that it was there, and
        `periods` counts those it has been observed for.
        """
        factor, known = parts.drivers.factor[:, 0], np.maximum(mean, 1e-12)
        noise = np.maximum(variance / known - known * parts.drivers.doubt[:, 0], 1e-6 * known + 1e-9)
        information = weight * np.minimum(periods / 5, 1) * mean / noise
        hindsight = factor * self.effects.learn(parts.causes, sold / known, information, _SHOCKS * self.seasons.shock)
        self.prices.learn(price, parts.causes.x[PRICE, :, 0], parts.price[:, 0], observed)

        category, sku = parts.category[:, 0], parts.sku[:, 0]
        # What a holiday has just explained is no news of the season.
        holiday = parts.causes.slots[HOLIDAY, parts.causes.country, 0] >= 0
        exposure = np.where(holiday, hindsight, factor) * np.exp(-parts.chain[0] - category - sku)
        shares = self.seasons.share[: len(sold)] * exposure * observed
        # A season looks like an anomaly until it is learned, but like one that most series share.
        whole = np.minimum(demand, np.maximum(sold, 4 * mean))
        shared = abs(np.sign(demand - sold).sum()) / max(np.count_nonzero(observed & (periods > 0)), 1)
        sold = sold + min(max(3 * shared - 0.75, 0.0), 1.0) * (whole - sold)
        chain, move, index = self.seasons.learn(day, sold, exposure, known, noise, weight, periods)
        self.categories.add(parts.causes.groups[CATEGORY], whole * weight, shares * index, noise)
        self.skus.add(parts.causes.groups[SKU], whole * weight, shares * index * np.exp(category), noise)
        return hindsight * np.exp(chain - parts.chain[0]), float(np.exp(move))

    def close_week(self, day: date) -> None:
        self.categories.close_week(day)
        self.skus.close_week(day)


@compiled
def _multiply(
    logs: Floats, chain: Floats, groups: Floats, unknown: Floats, uplift: Floats, is_open: Floats, doubt: Floats
) -> tuple[Floats, Floats, Floats]:
    """The whole factor, the lift, and the price's part of that. Adds the uplift's variance to `doubt`."""
    factor, lift, price = np.zeros(groups.shape), np.zeros(groups.shape), np.zeros(groups.shape)
    for row in range(len(groups)):
        for t in range(len(chain)):
            price[row, t] = _exp(logs[PRICE, row, t]) * unknown[row, t]
            lift[row, t] = price[row, t] * _exp(logs[PROMO, row, t] + logs[LAST_PRICE, row, t]) * uplift[row, t]
            factor[row, t] = _exp(logs[WEEKDAY, row, t] + chain[t] + groups[row, t]) * lift[row, t] * is_open[row, t]
            if uplift[row, t] != 1:
                doubt[row, t] += UPLIFT_DOUBT * math.log(max(uplift[row, t], 0.1)) ** 2
    return factor, lift, price


@compiled
def _exp(log: float) -> float:
    return math.exp(min(max(log, -8.0), 8.0)) if log else 1.0
