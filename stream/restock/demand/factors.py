"""Everything that multiplies a series' level: the calendar, prices, the chain's season and its groups' own."""

from datetime import date
from typing import NamedTuple

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints
from restock.demand.components import Component
from restock.demand.days import occasion
from restock.demand.effects import CATEGORY, PRICE, SKU, WEEKDAY, Causes, Effects
from restock.demand.inputs import Catalog, Conditions
from restock.demand.level import Drivers
from restock.demand.prices import Prices
from restock.demand.profiles import Profiles
from restock.demand.seasons import Seasons

HINTS = 7
_UPLIFT_DOUBT = 0.1
"""The variance of a planner's error, as a share of the square of the uplift's logarithm."""
_SHOCKS = 4.0
"""Shocks last for days and hit groups unevenly, so effects allow for several times the chain's."""


class Reading(NamedTuple):
    """The drivers of some rows and periods, and the parts of them that learning needs again."""

    drivers: Drivers
    causes: Causes
    price: Floats
    chain: Floats
    category: Floats
    sku: Floats
    """The last four are log factors."""


class Factors:
    def __init__(self, period_days: int, without: frozenset[Component]) -> None:
        self._period_days, self._without = period_days, without
        self.effects, self.prices, self.seasons = (
            Effects(period_days, without),
            Prices(period_days),
            Seasons(period_days),
        )
        self.categories, self.skus = Profiles(), Profiles()

    def make_room(self, catalog: Catalog) -> None:
        self.effects.make_room(catalog)
        self.prices.make_room(len(catalog.sku))
        self.seasons.make_room(len(catalog.sku))
        self.categories.make_room(catalog.category)
        self.skus.make_room(catalog.sku)

    def read(self, days: list[date], catalog: Catalog, rows: Ints, conditions: Conditions | None) -> Reading:
        """With no `conditions`, for the calendar alone."""
        shape = (len(rows), len(days))
        x, unknown, doubt = np.zeros((3, *shape)), np.ones(shape), np.zeros(shape)
        if conditions:
            x, unknown, doubt = self.prices.regressors(rows, conditions)
        causes = self.effects.causes(days, catalog, rows, x)
        logs, effect_doubt = self.effects.read(causes)
        chain = self.seasons.ahead(days)
        category, sku = self.categories.ahead(causes.groups[CATEGORY], days), self.skus.ahead(causes.groups[SKU], days)
        lift = _bounded_exp(logs[:WEEKDAY].sum(0)) * unknown
        factor = _bounded_exp(logs[WEEKDAY] + chain + category + sku)
        if conditions:
            lift *= conditions.uplift
            factor *= lift * conditions.open
            if (conditions.uplift != 1).any():
                doubt += _UPLIFT_DOUBT * np.log(np.maximum(conditions.uplift, 0.1)) ** 2
        drivers = Drivers(factor, lift, doubt + effect_doubt)
        return Reading(drivers, causes, logs[PRICE] + np.log(unknown), chain, category, sku)

    def occasions(self, days: list[date], catalog: Catalog) -> Ints:
        """By location and period, the weekday and the holiday's slot on which a shop may be closed by habit."""
        occasions = np.full((2, len(catalog.countries), len(days)), -1)
        if self._period_days == 1 and "closed days" not in self._without:
            occasions[0] = [day.weekday() for day in days]
            for country in set(catalog.countries) - {None}:
                slots = [self.effects.holiday_slot(min(occasion(day, 1, country), 0)) for day in days]
                occasions[1, [each == country for each in catalog.countries]] = slots
        return occasions

    def hints(self, day: date, catalog: Catalog, rows: Ints) -> Floats:
        """What the correction is told of each row's groups and price."""
        category, sku = self.categories.hints(catalog.category[rows], day), self.skus.hints(catalog.sku[rows], day)
        return np.column_stack([*category, *sku, self.prices.state["last"][rows]])

    def learn(
        self,
        day: date,
        reading: Reading,
        price: Floats,
        sold: Floats,
        weight: Floats,
        observed: Bools,
        periods: Floats,
        mean: Floats,
        variance: Floats,
    ) -> tuple[Floats, float]:
        """Return the period's factor in hindsight, and the growth of the chain's level.

        `mean` and `variance` were forecast for an item on the shelf, `weight` is the chance that it was there, and
        `periods` counts those it has been observed for.
        """
        factor, known = reading.drivers.factor[:, 0], np.maximum(mean, 1e-12)
        noise = np.maximum(variance / known - known * reading.drivers.doubt[:, 0], 1e-6 * known + 1e-9)
        information = weight * np.minimum(periods / 5, 1) * mean / noise
        hindsight = factor * self.effects.learn(reading.causes, sold / known, information, _SHOCKS * self.seasons.shock)
        self.prices.learn(price, reading.causes.x[PRICE, :, 0], _bounded_exp(reading.price[:, 0]), observed)
        if "chain season" in self._without:
            return hindsight, 1.0

        category, sku = reading.category[:, 0], reading.sku[:, 0]
        exposure = factor * np.exp(-reading.chain[0] - category - sku)
        shares = self.seasons.share[: len(sold)] * exposure * observed
        chain, move, index = self.seasons.learn(day, sold, exposure, noise, observed, periods)
        if "group seasons" not in self._without:
            counted = sold * (shares > 0)
            self.categories.add(reading.causes.groups[CATEGORY], counted, shares * index, noise)
            self.skus.add(reading.causes.groups[SKU], counted, shares * index * np.exp(category), noise)
        return hindsight * np.exp(chain - reading.chain[0]), float(np.exp(move))

    def close_week(self, day: date) -> None:
        self.categories.close_week(day)
        self.skus.close_week(day)


def _bounded_exp(logs: Floats) -> Floats:
    factor: Floats = np.exp(np.minimum(np.maximum(logs, -8.0), 8.0))
    return factor
