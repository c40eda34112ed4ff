"""Effects of the calendar, prices and promotions, pooled from the whole chain down to one series.

    log factor = Σ β[table, group, slot] · x

A table has a cell for each group (the chain, a location, a category, an SKU or a series) and slot (such as a weekday).
x is 1 for the calendar and comes from `prices.py` otherwise. A cell holds its information I and its score S, and

    β = S / (I + 1/τ²)

so a cell that has seen little stays near zero and its series borrow from the wider groups. Each period the tables
learn in turn, widest first, each from what the ones before left unexplained. A table's τ is learned too, by Newton
steps on how well its cells predict, which switches off the tables that a shop has no use for.
"""

import math
from datetime import date
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from restock.contract.arrays import Floats, Ints, Table, compiled, with_room
from restock.demand.days import MONTH_PARTS, month_part, occasion, periods_from
from restock.demand.inputs import Catalog
from restock.demand.parameters import USUAL_ELASTICITY, USUAL_PROMOTION_LIFT

CHAIN, LOCATION, CATEGORY, SKU, SERIES = range(5)
PRICE, PROMO, LAST_PRICE, WEEKDAY, MONTH_DAY, HOLIDAY = range(6)
"""Causes. Those before WEEKDAY have an x of their own."""
OCCASIONS = 256

_SLOTS = (1, 1, 1, 7, MONTH_PARTS, OCCASIONS)
_PRICE_MEMORY_DAYS = 210
_USUAL_EFFECTS = (USUAL_ELASTICITY, math.log(USUAL_PROMOTION_LIFT), 0.0)
_TABLES = [
    # cause, group, first guess at τ, and for the calendar how many periods a cell remembers
    (WEEKDAY, CHAIN, 0.3, 50),
    (WEEKDAY, LOCATION, 0.1, 50),
    (WEEKDAY, CATEGORY, 0.05, 100),
    (WEEKDAY, SKU, 0.1, 100),
    (WEEKDAY, SERIES, 0.05, 100),
    (HOLIDAY, CHAIN, 0.2, 10),
    (HOLIDAY, LOCATION, 0.05, 10),
    (HOLIDAY, CATEGORY, 0.1, 10),
    (MONTH_DAY, CHAIN, 0.03, 60),
    (MONTH_DAY, LOCATION, 0.03, 100),
    (MONTH_DAY, CATEGORY, 0.03, 100),
    (MONTH_DAY, SKU, 0.03, 200),
    (PRICE, CHAIN, 1.5, 0),
    (PRICE, CATEGORY, 0.5, 0),
    (PRICE, SKU, 0.5, 0),
    (PRICE, SERIES, 0.3, 0),
    (PROMO, CHAIN, 0.5, 0),
    (PROMO, SKU, 0.2, 0),
    (LAST_PRICE, CHAIN, 0.3, 0),
]
_TABLE = np.dtype(
    [(name, "i8") for name in ("cause", "group", "offset")]
    + [(name, "f8") for name in ("keep", "first_guess", "log_variance", "evidence")]
)


class Causes(NamedTuple):
    """What acts on some rows over some periods."""

    groups: Ints
    """By kind of group and row; -1 for none."""
    country: Ints
    """By row, an index into `slots`."""
    slots: Ints
    """By cause, country and period; -1 for none."""
    x: Floats
    """By cause, row and period."""


class Effects:
    def __init__(self, period_days: int) -> None:
        self._period_days = period_days
        widths, tables = [0] * 5, []
        for cause, group, spread, memory in _TABLES:
            if cause != WEEKDAY or period_days == 1:
                spread /= period_days if cause == HOLIDAY else 1  # A holiday is a small part of a week.
                keep = 1 - (1 / memory if memory else period_days / _PRICE_MEMORY_DAYS)
                tables.append((cause, group, widths[group], keep, 2 * math.log(spread), 2 * math.log(spread), 0.0))
                widths[group] += _SLOTS[cause]
        self.tables = np.array(tables, _TABLE)
        self.chain = np.zeros((1, widths[CHAIN], 2), np.float32)
        self.assume_priors()
        self.location, self.category, self.sku, self.series = (np.zeros((0, w, 2), np.float32) for w in widths[1:])
        self.occasions = np.zeros(0, np.int64)
        """The code of each holiday slot, in the order they were met."""

    def assume_priors(self) -> None:
        """Until the chain has seen a price change or a promotion, it takes them to do what they usually do."""
        for table in self.tables[self.tables["group"] == CHAIN]:
            cell = self.chain[0, table["offset"]]
            if table["cause"] < WEEKDAY and cell[0] == 0:
                cell[1] = _USUAL_EFFECTS[table["cause"]] * math.exp(-table["log_variance"])

    def untried(self, cause: int) -> bool:
        """Whether the chain's effect of `PRICE` or `PROMO` still rests more on its prior than on sales."""
        tables = self.tables[(self.tables["group"] == CHAIN) & (self.tables["cause"] == cause)]
        return any(self.chain[0, table["offset"], 0] < 1 / math.exp(table["first_guess"]) for table in tables)

    def make_room(self, catalog: Catalog) -> None:
        self.location = with_room(self.location, len(catalog.countries), 0)
        self.category = with_room(self.category, int(catalog.category.max(initial=-1)) + 1, 0)
        self.sku = with_room(self.sku, int(catalog.sku.max(initial=-1)) + 1, 0)
        self.series = with_room(self.series, len(catalog.sku), 0)

    def meet(self, day: date, catalog: Catalog) -> None:
        """Give a slot to each holiday that this period is near."""
        for country in dict.fromkeys(catalog.countries):
            code = occasion(day, self._period_days, country)
            if code and code not in self.occasions and len(self.occasions) < OCCASIONS - 1:
                self.occasions = np.append(self.occasions, code)

    def holiday_slot(self, code: int) -> int:
        """A holiday not met yet gets the last slot, which never learns."""
        if not code:
            return -1
        found = np.flatnonzero(self.occasions == code)
        return int(found[0]) if len(found) else OCCASIONS - 1

    def causes(self, days: list[date], catalog: Catalog, rows: Ints, x: Floats) -> Causes:
        countries = {country: number for number, country in enumerate(dict.fromkeys(catalog.countries))}
        slots = _calendar_slots(days[0], len(days), self._period_days, len(countries)).copy()
        for country, number in countries.items():
            if country is not None:
                slots[HOLIDAY, number] = [self.holiday_slot(occasion(day, self._period_days, country)) for day in days]
        location = catalog.location[rows]
        groups = np.array([np.zeros_like(rows), location, catalog.category[rows], catalog.sku[rows], rows])
        return Causes(groups, np.array([countries[each] for each in catalog.countries], np.int64)[location], slots, x)

    def read(self, causes: Causes) -> tuple[Floats, Floats]:
        """Log factors by cause (the calendar's all under WEEKDAY), row and period, and the variance of their sum."""
        return _read(self.tables, self._cells(), *causes)

    def learn(self, causes: Causes, ratio: Floats, information: Floats, shock: float) -> Floats:
        """Learn from each row's ratio of sales to forecast, and return by what factor its effects have grown.

        `information` is one over the ratio's variance. `shock` is the variance of what hits all series at once, such as
        the weather: it limits what one period can teach, however many series share a cell.
        """
        return _learn(self.tables, self._cells(), *causes, ratio, information, shock)

    def _cells(self) -> tuple[Table, ...]:
        return self.chain, self.location, self.category, self.sku, self.series


@lru_cache(maxsize=16)
def _calendar_slots(first: date, count: int, period_days: int, countries: int) -> Ints:
    """`Causes.slots`, with no holidays."""
    days, slots = periods_from(first, period_days, count), np.zeros((len(_SLOTS), countries, count), np.int64)
    slots[WEEKDAY], slots[MONTH_DAY] = [day.weekday() for day in days], [month_part(day) for day in days]
    slots[HOLIDAY] = -1
    return slots


@compiled
def _read(
    tables: Table, cells: tuple[Table, ...], groups: Ints, country: Ints, slots: Ints, x: Floats
) -> tuple[Floats, Floats]:
    _, rows, periods = x.shape
    logs, doubt = np.zeros((WEEKDAY + 1, rows, periods)), np.zeros((rows, periods))
    for table in tables:
        cause, own, prior = table.cause, cells[table.group], math.exp(-table.log_variance)
        if cause == HOLIDAY and (slots[cause] < 0).all():
            continue
        for row in range(rows):
            group = groups[table.group, row]
            for t in range(periods if group >= 0 else 0):
                slot, size = slots[cause, country[row], t], x[cause, row, t] if cause < WEEKDAY else 1.0
                if slot >= 0 and size != 0:
                    known = group < len(own)
                    variance = 1 / (prior + (own[group, table.offset + slot, 0] if known else 0.0))
                    if known:
                        logs[min(cause, WEEKDAY), row, t] += size * own[group, table.offset + slot, 1] * variance
                    doubt[row, t] += size * size * variance
    return logs, doubt


@compiled
def _learn(
    tables: Table,
    cells: tuple[Table, ...],
    groups: Ints,
    country: Ints,
    slots: Ints,
    x: Floats,
    ratio: Floats,
    information: Floats,
    shock: float,
) -> Floats:
    shrunk = np.ones(len(ratio))
    for table in tables:
        cause, own = table.cause, cells[table.group]
        by_country = cause == HOLIDAY
        for nation in range(slots.shape[1] if by_country else min(slots.shape[1], 1)):
            slot = slots[cause, nation, 0]
            if slot < 0 or (by_country and slot == OCCASIONS - 1):
                continue
            sums = np.zeros((len(own), 3))
            for row in range(len(ratio)):
                group, size = groups[table.group, row], x[cause, row, 0] if cause < WEEKDAY else 1.0
                if group >= 0 and size != 0 and (country[row] == nation or not by_country):
                    weight = information[row] * size
                    sums[group, 0] += weight * size
                    sums[group, 1] += weight * (ratio[row] * shrunk[row] - 1)
                    sums[group, 2] += weight * size * size
            steps = _update_cells(table, own, table.offset + slot, sums, shock)
            for row in range(len(ratio)):
                group, size = groups[table.group, row], x[cause, row, 0] if cause < WEEKDAY else 1.0
                if group >= 0 and size != 0 and (country[row] == nation or not by_country):
                    step = steps[group] * size
                    shrunk[row] *= 1 - step + step * step / 2 if abs(step) < 0.02 else math.exp(-step)
    return 1 / shrunk


@compiled
def _update_cells(table: Any, cells: Table, slot: int, sums: Floats, shock: float) -> Floats:
    """`sums` has, by group, the sums of information times x², times x · (ratio - 1), and times x³."""
    prior, steps, gradient, curvature = math.exp(-table.log_variance), np.zeros(len(cells)), 0.0, 0.0
    usual = _USUAL_EFFECTS[table.cause] if table.group == CHAIN and table.cause < WEEKDAY else 0.0
    for group in range(len(cells)):
        if sums[group, 0] < 1e-12:
            continue
        damping = 1 / (1 + sums[group, 0] * shock)
        news, score, typical = sums[group, 0] * damping, sums[group, 1] * damping, sums[group, 2] / sums[group, 0]
        before = cells[group, slot, 0] + prior
        variance, after = 1 / before, 1 / (before + news)
        effect, step = cells[group, slot, 1] * variance, score * after
        slope = (effect - usual) * prior * variance  # of the effect, against log τ²
        gradient += score * slope * before * after
        curvature += news * slope * slope * before * after
        if abs(step * typical) > 0.02:  # The step was worked out for the factor, and the cell holds its logarithm.
            step = math.log1p(max(step * typical, -0.8)) / typical
        steps[group] = step
        cells[group, slot, 0] = (cells[group, slot, 0] + news) * table.keep
        cells[group, slot, 1] = (effect + step) * (before + news) * table.keep + (1 - table.keep) * usual * prior
    if curvature > 0:
        table.evidence = 0.995 * table.evidence + curvature
        moved = table.log_variance + min(max(gradient / (table.evidence + 10), -0.3), 0.3)
        table.log_variance = min(max(moved, table.first_guess - 7), table.first_guess + 3)
    return steps
