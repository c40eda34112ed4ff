"""Made-up businesses for the blend to learn from. Each draws its own character first, and then its items.

Demand is built day by day from causes that trade is known to have: drift, seasons, launches and ends, gaps on the
shelf, promotions, lumps, regular buyers and slips at the till. Arrays are series by days unless they say otherwise.
"""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
from scipy.signal import lfilter

from restock.contract.arrays import Bools, Floats
from restock.demand.inputs import Catalog

YEAR = 365.25


@dataclass(frozen=True)
class Shop:
    """Arrays are series by periods."""

    catalog: Catalog
    first: date
    period_days: int
    sold: Floats
    sold_out: Bools
    price: Floats
    promo: Floats
    offered: Bools
    """The books show stock."""
    plans_ahead: bool


class Maker:
    def __init__(self, seed: int) -> None:
        self.random = random = np.random.default_rng(seed)
        self.period_days = 1 if self.chance(0.33) else 7
        weeks = int(random.integers(45, 170) if self.period_days == 1 else random.integers(70, 260))
        self.days = np.arange(7 * weeks)
        self.tidy = self.chance(0.2)
        """Nothing drifts: what is not season, step, launch or end is pure noise."""
        self.locations = int(random.choice([1, 1, 1, 3, 8]))
        size = int(random.integers(1, 9)) if self.chance(0.3 if self.tidy else 0.1) else int(random.integers(40, 160))
        self.skus = max(size // self.locations, 1)
        self.size = self.skus * self.locations
        self.sku = np.repeat(np.arange(self.skus), self.locations)
        self.family = random.integers(0, 5, self.skus)
        self.lumpy = self.chance(0.15 if self.tidy else 0.3)
        self.lots = random.lognormal(0, random.uniform(0.4, 1.8) * self.lumpy, (self.size, 1))
        """Each series' lots against the usual ones. Some trades sell one part singly and another by the crate."""
        self.churn = float(self.between(0.08, 1.2) if self.chance(0.55) else self.between(0.005, 0.08))
        """About the share of the range that is replaced in a year."""

    def chance(self, odds: float) -> bool:
        return bool(self.random.random() < odds)

    def between(self, low: float, high: float, size: int | None = None) -> Floats:
        """Evenly in the logarithm; a column if there is a `size`."""
        return np.exp(self.random.uniform(np.log(low), np.log(high), size and (size, 1)))

    def some(self, share: float | Floats, size: int) -> Bools:
        return self.random.random((size, 1)) < share

    def wave(self, size: int, days: float) -> Floats:
        """Noise of variance 1 that forgets itself over about so many days."""
        kept = np.exp(-1 / days)
        noise = self.random.standard_normal((size, len(self.days)), np.float32)
        noise[:, 1:] *= np.sqrt(1 - kept**2)
        return np.asarray(lfilter([1], [1, -kept], noise))

    def spells(self, size: int, rate: Floats, days: Floats, scatter: float) -> Floats:
        """A standard Normal number throughout each spell, and 0 between them. `rate` and `days` are columns."""
        out = np.zeros((size, len(self.days)))
        for row, start in zip(*np.nonzero(self.random.random(out.shape) < rate), strict=True):
            length = int(days[row, 0] * self.random.lognormal(0, scatter)) + 1
            out[row, start : start + length] = self.random.standard_normal()
        return out

    def wander(self, size: int, restless: float) -> Floats:
        """The logarithm of a level: waves of three lengths, a slow trend, and jumps."""
        own = restless * self.random.lognormal(0, 0.5, (size, 1))
        log = sum(
            self.wave(size, float(self.between(low, 3 * low))) * own * self.random.uniform(0.1, most)
            for low, most in ((1, 1.0), (15, 0.9), (120, 1.6))
        )
        trend = np.cumsum(self.wave(size, 200), 1) * own * self.between(0.0005, 0.005)
        jumps = self.random.random(trend.shape) < self.between(1e-4, 2e-3)
        steps = np.zeros(trend.shape)
        steps[jumps] = self.random.normal(0, 0.3 + restless, jumps.sum())
        return np.asarray(log + trend - trend.mean(1, keepdims=True) + np.cumsum(steps, 1))

    def year(self, size: int, jitter: float) -> tuple[Floats, Floats]:
        """Days from the peak of each row's year, and how strong that year's peak is."""
        since = self.days + self.random.uniform(0, YEAR, (size, 1))
        number, rows = (since // YEAR).astype(int), np.arange(size)[:, None]
        late, strength = self.random.normal(0, 1, (2, size, 8))[:, rows, number]
        return since % YEAR - YEAR / 2 + late * 25 * jitter, np.exp(strength * jitter * 1.5)

    def smooth_season(self, size: int) -> Floats:
        """A logarithm, of about ±1."""
        phases, log = self.random.uniform(0, 7, (4, size, 1)), np.zeros((size, len(self.days)))
        for k, phase in enumerate(phases, 1):
            log += self.random.normal(0, 1 / k, (size, 1)) * np.cos(k * 2 * np.pi * self.days / YEAR + phase)
        return log

    def peak(self, size: int, jitter: float, shortest: float) -> Floats:
        """From 0 to about 1: a hill, a climb that ends at once, or a plateau."""
        apart, strength = self.year(size, jitter)
        width, shape = self.between(shortest, 80, size), self.random.integers(0, 3, (size, 1))
        hill = np.exp(-2 * (apart / width) ** 2)
        climb = np.exp(-np.abs(apart) / np.where(apart < 0, width / 1.5, 3))
        return np.asarray(np.choose(shape, [hill, climb, np.abs(apart) < width]) * strength)

    def chain(self) -> Floats:
        """What moves all series: a season with its peaks, the weather, growth and the days of the week."""
        log = self.smooth_season(1) * self.between(0.02, 0.4)
        for _ in range(self.random.integers(0, 4)):
            log += self.peak(1, 0.05, 3) * self.random.normal(0.15, 0.3)
        log = log * (not self.tidy or self.chance(0.5))
        log += self.wander(1, float(self.between(0.015, 0.12))) * 0.7 * (not self.tidy)
        log += self.days * self.random.normal(0, 0.12) / YEAR * self.chance(0.7)
        if not self.tidy and self.chance(0.5):  # Storms, strikes and holidays that nobody has told the model of
            log += self.spells(1, self.between(1e-3, 2e-2, 1), self.between(1, 5, 1), 0.6) * self.between(0.1, 1)
        if self.tidy and self.chance(0.5):
            return np.ones((1, len(self.days)))
        week = self.random.lognormal(0, self.between(0.03, 0.4), 7)
        week[self.random.integers(7)] *= self.chance(0.75)
        return np.asarray(np.exp(log) * week[self.days % 7] / week.mean())

    def seasons(self) -> Floats:
        """By SKU: its own year, or its family's."""
        size, jitter = self.skus + 5, 0.02 if self.tidy else float(self.between(0.04, 0.7))
        smooth = np.exp(self.smooth_season(size) * self.between(0.01, 0.45) * self.between(0.3, 2, size))
        floor = self.between(0.005, 0.5, size) * self.some(0.55, size)
        peaked = self.some(self.between(0.2 if self.tidy else 0.03, 0.6) * self.chance(0.65), size)
        shapes = np.where(peaked, floor + self.peak(size, jitter, 8), 1.0 if self.tidy else smooth)
        shapes /= np.sqrt(shapes.mean(1, keepdims=True) + 0.01)
        return np.where(self.some(self.random.uniform(0, 0.8), self.skus), shapes[self.family], shapes[5:])

    def lives(self) -> tuple[Floats, Floats]:
        """By SKU: launches that climb or burst, ends that are sudden or slow, and flops. Also the days of launch."""
        size, length, random = self.skus, len(self.days), self.random
        churn = self.churn * (0.2 if self.tidy else 1)
        born = np.where(self.some(min(churn + 0.08, 0.8), size), random.integers(0, length, (size, 1)), -2000)
        age = self.days - born
        burst = random.normal(random.normal(0.1, 0.5), 0.7, (size, 1)) * (not self.tidy)
        curve = np.exp(burst * np.exp(-age.clip(0) / (self.between(7, 90) * self.between(0.5, 2, size))))
        unsettled = self.between(0.25, 1.4) * (not self.tidy) * np.exp(-age.clip(0) / self.between(20, 150))
        curve *= np.exp(self.wave(size, float(self.between(6, 30))) * unsettled)
        curve *= np.where(born > 0, self.between(0.5, 3), 1)
        trial = self.some(self.between(0.08, 0.7) * (not self.tidy), size) & (age < self.between(2, 40, size))
        curve *= np.where(trial, self.between(0.03, 0.5, size), 1)
        if self.chance(0.3):  # The first order fills the customer's shelves.
            curve *= 1 + (age == 0) * self.between(1, 12, size)
        flops = self.some(self.between(0.04, 0.95) if self.lumpy else self.between(0.01, 0.25), size) & (born > 0)
        life = np.where(
            flops, self.between(1, 20, size), random.exponential(self.between(0.6, 4) * 365 / churn, (size, 1))
        )
        fading = np.where(self.some(random.uniform(0.2, 0.8), size) | flops, 0.5, self.between(7, 150, size))
        left = np.exp(-(self.days - born.clip(0) - life).clip(0) / fading)
        revived = self.some(random.uniform(0, 0.6) * (not self.tidy), size) * random.lognormal(-0.2, 0.6, (size, 1))
        left = np.maximum(left, revived * (self.days > born.clip(0) + life + self.between(15, 400, size)))
        return curve * (age >= 0) * np.maximum(left, self.between(0.002, 0.1, size) * self.some(0.2, size)), born

    def on_shelf(self) -> Floats:
        """Gaps that nobody records, of days to months. An item may come back from one at another level."""
        if self.tidy or self.chance(0.35):
            return np.ones((self.size, len(self.days)))
        rate, days = self.between(3e-4, 1e-2), self.between(3, 60)
        own = self.spells(
            self.size, rate * self.between(0.2, 3, self.size), days * self.between(0.5, 2, self.size), 1.2
        )
        shared = self.spells(self.skus, rate * self.between(0.05, 1, self.skus), np.full((self.skus, 1), days), 1.2)
        on = (own == 0) & (shared[self.sku] == 0)
        if self.chance(0.2):  # A market, where much of the range comes and goes with its supply.
            on &= (self.wave(self.skus, float(self.between(60, 400))) > self.random.normal(-0.4, 0.8, (self.skus, 1)))[
                self.sku
            ]
        stays = np.cumsum(np.diff(on, prepend=True) & on, 1) % 64
        levels = self.random.lognormal(0, self.between(0.03, 0.4) * np.sqrt(days / 8), (self.size, 64))
        blips = self.spells(self.size, rate * self.between(0.1, 3), np.full((self.size, 1), 2.0), 0.7)
        on &= blips == 0
        trickle = self.between(0.01, 0.4, self.size) * self.some(self.random.uniform(0, 0.3), self.size)
        return np.asarray(np.maximum(on, trickle) * np.take_along_axis(levels, stays, 1))

    def bursts(self, size: int, restless: float) -> Floats:
        """The logarithm of what displays, local events and a rival's empty shelf do for a week or a few."""
        days = np.full((size, 1), self.between(3, 20))
        spells = self.spells(size, self.between(1e-3, 2e-2) * self.between(0.3, 2, size), days, 0.8)
        return np.asarray((spells + 0.6 * (spells != 0)) * min(restless * self.between(0.7, 4), 0.7))

    def odd_weeks(self, size: int) -> Floats:
        """The logarithm of what lasts for one week and leaves no trace: a leaflet, a bulk buyer, a late delivery."""
        shocks = self.random.standard_t(4, (size, len(self.days) // 7)).clip(-8, 8) * self.between(0.02, 0.25)
        return np.roll(shocks.repeat(7, 1), self.random.integers(7) * (self.period_days == 1), 1)

    def promotions(self) -> tuple[Floats, Floats]:
        """The log of the price over the usual one, and the lift."""
        if self.tidy or self.chance(0.55):
            return np.zeros((self.size, len(self.days))), np.ones((self.size, len(self.days)))
        weeks, random = len(self.days) // 7, self.random
        starts = random.random((self.skus, weeks)) < self.between(0.03, 0.35) * self.between(0.3, 2, self.skus)
        on = lfilter(np.ones(random.integers(1, 4)), [1], starts) > 0
        cut = (on * random.uniform(0.05, 0.45, on.shape))[self.sku] * (random.random((self.size, weeks)) < 0.9)
        response = self.between(1, 4.5) * self.between(0.6, 1.5, self.skus) * random.lognormal(0, 0.35, on.shape)
        response = response * np.exp(0.25 * self.wave(self.skus, 150)[:, ::7])
        tired = 1 - np.roll(on, 1, 1) * random.uniform(-0.1, 0.5)  # A promotion's later weeks sell less.
        log = np.minimum(cut * (response * tired)[self.sku], 3.5)
        dip = np.roll(log, 1, 1) * random.uniform(0, 0.25)
        return -cut.repeat(7, 1), np.exp(log - dip).repeat(7, 1)

    def sales(self, rate: Floats, fractional: bool) -> Floats:
        """Customers arrive at random, and each takes one unit or a lot."""
        random, size = self.random, self.size
        mean = rate.mean(1, keepdims=True)
        lot = self.between(1.5, 30) * self.lots if self.lumpy else self.between(1, 2.5)
        lot = np.maximum(
            lot * (mean / np.median(mean + 1e-9) + 1e-3) ** random.uniform(0, 0.6 if self.lumpy else 0.3), 1
        )
        if not self.lumpy and not fractional and (self.tidy or self.chance(0.15)):
            return np.round(rate) if self.tidy and self.chance(0.4) else random.poisson(rate).astype(np.float64)
        orders = random.poisson(rate / lot)
        scatter = (random.uniform(0.1, 1.3) if self.lumpy else random.uniform(0.1, 0.7)) * random.uniform(
            0.6, 1.2, (size, 1)
        )
        log_variance = np.log1p(np.expm1(scatter**2) / np.maximum(orders, 1))
        beyond = np.exp(random.standard_normal(rate.shape) * np.sqrt(log_variance) - log_variance / 2)
        if fractional:
            return np.asarray(orders * lot * beyond * self.between(0.1, 2))
        return np.asarray(orders + np.floor(orders * (lot - 1) * beyond + random.random(rate.shape)))

    def regular_buyers(self, sold: Floats, alive: Bools) -> None:
        """Give some series to one customer, who takes about the same at about the same interval."""
        random = self.random
        for row in np.flatnonzero(self.some(self.between(0.01, 0.1) * self.lumpy, self.size)):
            gap, lot = random.choice([7, 14, 28, 30.4, self.between(5, 100)]), self.between(3, 1000)
            late, uneven = self.between(0.01, 0.4, 2)[:, 0] * self.chance(0.7)
            days = np.cumsum(gap * random.lognormal(0, late, int(len(self.days) / gap) + 9)) - random.uniform(0, gap)
            days = days[(days >= 0) & (days < len(self.days))].astype(int)
            sold[row] = random.poisson(lot / gap * 0.1, len(self.days)) * self.chance(0.1)
            sold[row, days] += np.ceil(lot * random.lognormal(0, uneven, len(days)))
            sold[row] *= alive[row]

    def shop(self) -> Shop:
        random, size, step = self.random, self.size, self.period_days
        restless = float(self.between(0.04, 0.45) if self.chance(0.85) else self.between(0.003, 0.06))
        shared = random.uniform(0.3, 0.9) if self.locations > 1 else 1.0
        typical = self.between(0.015, 12) if self.lumpy or self.chance(0.15) else self.between(0.2, 80)
        level = typical * random.lognormal(0, random.uniform(0.0 if self.tidy else 0.5, 1.6), (self.skus, 1))
        drift = (
            self.wander(self.skus, restless * shared)[self.sku] + self.wander(5, restless / 3)[self.family[self.sku]]
        )
        drift += self.bursts(self.skus, restless)[self.sku]
        if self.locations > 1:
            drift += self.wander(size, restless * np.sqrt(1 - shared**2)) + self.bursts(size, restless / 2)
        drift += self.odd_weeks(self.skus)[self.sku] + self.odd_weeks(size) * 0.7 * (self.locations > 1)
        if self.tidy:  # A few lasting steps, and no more
            drift = np.cumsum((random.random(drift.shape) < 7e-4) * random.normal(-0.25, 0.7, drift.shape), 1)
        (lives, born), (log_price, lift) = self.lives(), self.promotions()
        rate = (level * lives * self.seasons())[self.sku] * self.chain()
        rate *= self.lots ** random.uniform(0.4, 1) * random.lognormal(0, 0.4 * (self.locations > 1), (size, 1))
        rate = np.minimum(rate * np.exp(drift.clip(-6, 4)), 1e5)
        fractional = not self.tidy and self.chance(0.12)
        sold = self.sales(rate * lift * self.on_shelf(), fractional)
        unit = sold.sum() / (rate.sum() + 1e-9) if fractional else 1.0
        self.regular_buyers(sold, lives[self.sku] > 0.3)
        slips = (random.random(sold.shape) < self.between(3e-5, 2e-3)) & (sold > 0)
        sold[slips] = np.ceil(sold[slips] * (2 + 3 * random.pareto(1.5, slips.sum())))
        one_offs = self.some(self.between(0.003, 0.05), size) & (born[self.sku] > 0)
        for row in np.flatnonzero(one_offs):  # One large order, and little after it
            sold[row] *= not self.lumpy or self.chance(0.3)
            sold[row, born[self.sku[row], 0]] = np.ceil(typical * self.between(10, 30_000 if self.lumpy else 3000))

        sold = sold.reshape(size, -1, step).sum(2)
        sold_out = (self.spells(size, self.between(1e-4, 3e-3, size), np.full((size, 1), 10), 1) != 0)[:, ::step]
        sold_out &= self.chance(0.3)
        seen = self.chance(0.65) and bool(log_price.any())
        priced = seen and self.chance(0.7)
        price = np.exp(log_price[:, ::step]) if priced else np.full(sold.shape, np.nan)
        promo = (log_price[:, ::step] < 0) * float(seen and (not priced or self.chance(0.5)))
        offered = (self.days >= born[self.sku])[:, ::step] & self.chance(0.25)
        ahead = (self.days >= born[self.sku]) & (self.days < born[self.sku].clip(0) + 60)
        stated = (rate * ahead).sum(1) / ahead.sum(1).clip(1) * unit * random.lognormal(0, 0.4, size)
        catalog = Catalog(
            location=np.tile(np.arange(self.locations), self.skus),
            sku=self.sku,
            category=self.family[self.sku] if self.chance(0.5) else np.full(size, -1),
            replaces=np.full(size, -1),
            expected_daily_demand=np.where(self.some(0.5 * self.chance(0.15), size)[:, 0], stated, np.nan),
            fractional=np.full(size, fractional),
            countries=(None,) * self.locations,
        )
        first = date(2018, 1, 1) + timedelta(weeks=int(random.integers(0, 200)))
        return Shop(catalog, first, step, sold * ~sold_out, sold_out, price, promo, offered, seen and self.chance(0.7))
