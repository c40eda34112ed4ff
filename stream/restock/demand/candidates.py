"""Unlike forecasts of one series, for the blend to weigh. Each is right for some kind of item."""

import math
from datetime import date
from functools import lru_cache

import numpy as np

from restock.contract.arrays import Floats, Ints, Table, compiled
from restock.demand.cohorts import AGES, FIRST_ROOT, RATE, WEEKS, age_class
from restock.demand.days import feasts
from restock.demand.parameters import (
    FEAST_WINDOW,
    IN_SEASON,
    LAUNCH_AFTER_DAYS,
    SEASON_AGREEMENT,
    SEASON_CEILING,
    SEASON_FLOOR,
    SURE_AGREEMENT,
)
from restock.demand.record import WEEKS_KEPT

COUNT = 15
FILTERS, ON_SHELF, MONTH, QUARTER, YEAR, WEEK, FLAT = range(7)
CATEGORY, SKU, SIBLINGS, LAST_YEAR, GROWN, CROSTON, LAUNCHES, MIDDLE = range(7, COUNT)
"""The filters' forecast, with and without the chance of being off the shelf. The mean level of the last 4, 13 and 52
weeks. The sales of the last week, and of the last four, with no season. The level of those four with the category's or
the SKU's season trusted in full. The year's level, moved as the SKU has moved at all locations.
The same days of the last two years, as they were, and smoothed and grown as this year has. The usual sale over the
usual gap. What earlier launches sold at the same age. The middle half of the last 13 weeks, which leaves out bursts
and gaps alike."""

SPANS = (1, 2, 4, 13, 26, 52)
"""Weeks over which `mean_rates` looks back."""
_OLDER_YEAR = 0.35
"""The weight of the year before last, where both are known."""
_LAUNCH_WEEKS = (0.5, 2.0)
"""In a new item's `QUARTER` and `YEAR`, earlier launches count for so many weeks of its own sales."""


@lru_cache(maxsize=64)
def feast_table(countries: tuple[str | None, ...], first_year: int, last_year: int) -> Ints:
    """A row for each moving holiday: the index of its country, and its ordinal then and in the two years before."""
    table = [
        (number, *(day.toordinal() for day in days))
        for number, country in enumerate(countries)
        for year in range(first_year, last_year + 1)
        for days in (feasts(country, year).values() if country else ())
    ]
    return np.array(table, np.int64).reshape(-1, 4)


def week_so_far(day: date) -> float:
    """The share of its week that has passed on the morning of `day`."""
    return day.weekday() / 7


@compiled
def mean_rate(weeks: Table, span: float, so_far: float) -> float:
    """Over the last `span` weeks that were observed; NaN if none was."""
    total = weight = 0.0
    for ago in range(len(weeks)):
        if not np.isnan(weeks[ago]):
            share = min(1.0 if ago else so_far, span - weight)
            total, weight = total + share * weeks[ago], weight + share
            if weight >= span:
                break
    return total / weight if weight else np.nan


@compiled
def _middle_rate(weeks: Table, ordered: Floats) -> float:
    """The mean of the middle half of the last whole weeks, as many as `ordered` has room for; NaN if none was seen."""
    count = 0
    for week in weeks[1 : len(ordered) + 1]:
        if not np.isnan(week):
            at, count = count, count + 1
            while at and ordered[at - 1] > week:
                ordered[at], at = ordered[at - 1], at - 1
            ordered[at] = week
    total = 0.0
    for at in range(count // 4, count - count // 4):
        total += ordered[at]
    return total / (count - count // 4 * 2) if count else np.nan


@compiled
def mean_rates(sold: Table, levels: Table, level: Floats, so_far: float) -> Floats:
    """By row, the mean `LEVEL` rate over each of `SPANS`, the `SOLD` rate over four weeks and over one, and `MIDDLE`.

    The `SOLD` rates have the anomalies in them, but only up to a few times the level.
    """
    rates, ordered = np.zeros((len(sold), len(SPANS) + 3)), np.zeros(13)
    for i in range(len(sold)):
        for k, span in enumerate(SPANS):
            rate = mean_rate(levels[i], span, so_far)
            rates[i, k] = level[i] if np.isnan(rate) else rate
        for k, span in enumerate((4, 1)):
            rate = mean_rate(sold[i], span, so_far)
            rates[i, len(SPANS) + k] = level[i] if np.isnan(rate) else min(rate, 1.5 * (rates[i, 2 - 2 * k] + level[i]))
        rate = _middle_rate(levels[i], ordered)
        rates[i, -1] = level[i] if np.isnan(rate) else rate
    return rates


@compiled
def _shifts(sold: Table, today: int, first: int, count: int, step: int, country: int, table: Ints) -> Ints:
    """For `count` days from `first`, `step` apart: how many days back the same day was, one and two years before."""
    back = np.empty((2, count), np.int64)
    back[0], back[1] = (365, 730) if step == 1 else (364, 728)
    for feast in table:
        ago = (today - 1) // 7 - (feast[2] - 2) // 7
        if feast[0] != country or ago < 4 or ago + 3 >= WEEKS_KEPT:
            continue
        if sold[ago : ago + 3].sum() > 1.5 * max(sold[ago - 3 : ago].sum(), sold[ago + 3 : ago + 9].sum() / 2):
            for year in range(2):
                by_date = feast[2 + year] + 365 * (year + 1)
                for t in range(count):
                    day = first + t * step
                    if min(feast[1], by_date) + FEAST_WINDOW[0] <= day <= max(feast[1], by_date) + FEAST_WINDOW[1]:
                        back[year, t] = feast[1] - feast[2 + year]
    return back


@compiled
def _rate_on(sold: Table, ago: int, weekday: int) -> float:
    """A past day's rate. In a week between a low one and a high one, a season is taken to have turned on one day."""
    before, rate, after = sold[min(ago + 1, WEEKS_KEPT - 1)], float(sold[ago]), sold[ago - 1]
    low, high = min(before, after), max(before, after)
    if not (low < rate < high and 2 * IN_SEASON * low < high):
        return rate
    days_after = 7 * (rate - before) / (after - before)
    return float(before + min(max(days_after - (6 - weekday), 0.0), 1.0) * (after - before))


@compiled
def earlier_years(
    weeks: Table, habits: Table, opened: Ints, country: Ints, table: Ints, today: int, periods: int, period_days: int
) -> tuple[Table, Floats]:
    """What each row sold on the same days of earlier years, and how this year compares.

    The first array is by row, period, and: last year, the year before, and their mean over five weeks; NaN if unknown.
    The second is by row, the last 4 or 13 weeks, and: their sales, and those of a year before, over the weeks known.
    """
    then = np.full((len(weeks), periods, 3), np.nan, np.float32)
    compared, week = np.zeros((len(weeks), 2, 2)), (today - 1) // 7
    for i in range(len(weeks)):
        sold, own = weeks[i], habits[i]
        back = _shifts(sold, today, today, periods, period_days, country[i], table)
        for t in range(periods):
            day, smooth, weight = today + t * period_days + period_days // 2, 0.0, 0.0
            if day - own.first_day < 300:
                continue
            wrapped = 364 * ((day - today + 7) // 364)
            for year in range(2):
                past = day - wrapped - back[year, t]
                ago = week - (past - 1) // 7
                if past < own.first_day:
                    if not year and past > opened[i] and own.first_day - opened[i] >= LAUNCH_AFTER_DAYS:
                        then[i, t, 0] = 0.0
                elif 0 < ago < WEEKS_KEPT:
                    then[i, t, year] = _rate_on(sold, ago, (past - 1) % 7) if period_days == 1 else sold[ago]
                for near in range(max(ago - 2, 1), min(ago + 3, WEEKS_KEPT)):
                    if not np.isnan(sold[near]):
                        share = (3 - abs(near - ago)) ** 2 * (_OLDER_YEAR if year else 1 - _OLDER_YEAR)
                        smooth, weight = smooth + share * sold[near], weight + share
            then[i, t, 2] = smooth / weight if weight else then[i, t, 0]
        back = _shifts(sold, today, today - 91, 13, 7, country[i], table)
        for ago in range(1, 14):
            earlier = ago + (back[0, 13 - ago] + 3) // 7
            if not np.isnan(sold[ago] + sold[earlier]):
                for span in range(0 if ago <= 4 else 1, 2):
                    compared[i, span, 0] += sold[ago]
                    compared[i, span, 1] += sold[earlier]
    return then, compared


@compiled
def paths(
    habits: Table,
    rates: Floats,
    then: Table,
    compared: Floats,
    launches: Floats,
    opened: Ints,
    mean: Floats,
    on: Floats,
    factor: Floats,
    lift: Floats,
    category: Floats,
    sku: Floats,
    siblings: Floats,
    today: int,
    period_days: int,
) -> tuple[Table, Floats]:
    """Demand by row, candidate and period, and by row and period the factor apart from the season.

    A candidate with nothing to go by repeats a plain mean.
    `mean` is the filters' for an item on the shelf, and `on` its chance of being there. `lift` includes closures.
    The periods make whole weeks.
    """
    size, periods = mean.shape
    out, week, plains = np.empty((size, COUNT, periods), np.float32), 7 // period_days, np.zeros((size, periods))
    for i in range(size):
        own, path, plain = habits[i], out[i], plains[i]
        month, quarter, year, flat = rates[i, 2], rates[i, 3], rates[i, 5], rates[i, 6]
        for start in range(0, periods, week):  # The factor, less whatever differs from week to week
            total = days = 0.0
            for t in range(start, start + week):
                if lift[i, t] > 0:
                    total, days = total + factor[i, t] / lift[i, t], days + 1
            for t in range(start, start + week):
                plain[t] = factor[i, t] * days / total if total > 0 else 0.0
        cushion = 2.0 * own.size * min(period_days / 3.5, 1.0)
        now, before = compared[i, 1] + 2 * compared[i, 0]
        growth = min(max((now + cushion) / (before + cushion), 0.05), 5.0)
        # Time on offer before the first sale sold nothing, and a first sale says less than later ones do.
        launched, age_weeks = 0.0, (today - own.first_day) / 7
        gap = max(own.gap, (today - own.last_day - own.unseen) / min(own.sales, 3), period_days)
        offered = age_weeks / (age_weeks + min(own.offered, 365.0) / 7)
        first_share = min(own.first_size / (year * age_weeks * week + 1e-9), 1.0) if age_weeks < 26 else 0.0
        for t in range(periods):
            f, last, older, smooth = factor[i, t], then[i, t, 0], then[i, t, 1], then[i, t, 2]
            path[FILTERS, t], path[ON_SHELF, t] = mean[i, t] * on[i, t], mean[i, t]
            path[MONTH, t], path[MIDDLE, t] = month * f, rates[i, -1] * f
            path[FLAT, t], path[WEEK, t] = flat * plain[t], rates[i, 7] * plain[t]
            path[SIBLINGS, t] = year * siblings[i] * f
            path[CATEGORY, t], path[SKU, t] = month * f * category[i, t], month * f * sku[i, t]
            if np.isnan(last):
                last = smooth
            elif not np.isnan(older):
                last += _OLDER_YEAR * (min(older, 10 * (last + year)) - last)
            path[LAST_YEAR, t] = year * f if np.isnan(last) else last * plain[t]
            path[GROWN, t] = quarter * f if np.isnan(smooth) else smooth * growth * plain[t]
            if t % week == 0:
                age = age_class((today + t * period_days + 3 - own.first_day) // 7)
                known = age < AGES and launches[age, WEEKS] > 0.5
                known = known and (own.first_day - opened[i] >= LAUNCH_AFTER_DAYS or age_weeks < 26)
                launched = launches[age, RATE] / launches[age, FIRST_ROOT] * math.sqrt(own.first_size) if known else -1
            path[LAUNCHES, t] = launched * plain[t] if launched >= 0 else year * f
            for k in range(2):
                prior = _LAUNCH_WEEKS[k] / (_LAUNCH_WEEKS[k] + age_weeks) if launched >= 0 and age_weeks < 26 else 0.0
                rate = year * (1 - first_share * (launched >= 0)) if k else quarter
                path[QUARTER + k, t] = (1 - prior) * rate * offered * f + prior * path[LAUNCHES, t]
            path[CROSTON, t] = own.size * period_days / gap * plain[t]
    return out, plains


@compiled
def hold_to_season(
    paths: Table, sold: Table, then: Table, compared: Floats, agreement: Floats, plain: Floats
) -> Floats:
    """Draw the candidates of an item whose season has come again towards bounds set by its earlier years.

    `plain` is each period's factor apart from the season. Returns how firmly each row was held, from 0 to 1.
    """
    held = np.zeros(len(paths))
    for i in range(len(paths)):
        weeks, roots, known = sold[i], 0.0, 0.0
        for ago in range(1, 53):
            if not np.isnan(weeks[ago]):
                roots, known = roots + math.sqrt(weeks[ago]), known + 1
        usual = (roots / known) ** 2
        peak = min(weeks[1], weeks[2], weeks[3], weeks[51], weeks[52]) / usual
        peak = 0.0 if np.isnan(weeks[1] + weeks[2] + weeks[3] + weeks[51] + weeks[52]) else peak
        repeated = min(max((agreement[i] - SEASON_AGREEMENT) / (SURE_AGREEMENT - SEASON_AGREEMENT), 0.0), 1.0)
        firm = max(repeated, min(math.log2(peak / IN_SEASON), 1.0)) if peak > IN_SEASON else repeated
        if not firm:
            continue
        held[i] = firm
        growth = (compared[i, 0, 0] + usual) / (compared[i, 0, 1] + usual)
        for t in range(paths.shape[2]):
            last, older, smooth = then[i, t, 0], then[i, t, 1], then[i, t, 2]
            ceiling = (SEASON_CEILING * max(smooth, last) * max(growth, 1.0) + usual / 4) * plain[i, t]
            floor = SEASON_FLOOR * min(last, older) * min(growth, 1.0) * plain[i, t]
            for k in range(COUNT):
                if paths[i, k, t] > ceiling and k != ON_SHELF:
                    paths[i, k, t] += firm * (ceiling - paths[i, k, t])
                elif paths[i, k, t] < floor and k != ON_SHELF and not np.isnan(older):
                    paths[i, k, t] += repeated * (floor - paths[i, k, t])
    return held
