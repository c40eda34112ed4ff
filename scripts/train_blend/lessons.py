"""Runs the filters over a shop, and keeps what the blend would be told beside what then sold."""

from datetime import date, timedelta

import numpy as np

from restock.contract.arrays import Floats, Ints, Table
from restock.demand import rhythm, training
from restock.demand.blend import BLOCK_ENDS
from restock.demand.evidence import gather
from restock.demand.filters import Filters
from restock.demand.inputs import Conditions, Observation
from scripts.train_blend.shops import Shop

_ORIGINS = {1: 70, 7: 30}
"""By the days in a period."""
_ROWS_AT_ONCE = 20


def lessons_of(shop: Shop, seed: int) -> Table:
    """From random days and series. A shop's first months are rare, so they are picked more often."""
    random, step, periods = np.random.default_rng(seed), shop.period_days, shop.sold.shape[1]
    filters, lessons = Filters("counts", step), [np.zeros(0, training.lesson_type(len(BLOCK_ENDS)))]
    origins = set(random.integers(1, periods - 28 // step, _ORIGINS[step]).tolist())
    origins |= set(random.integers(1, 28 // step + 1, 3 if step == 1 else 1).tolist())
    origins |= set(random.integers(28 // step, 150 // step, 8 if step == 1 else 3).tolist())
    for period in range(max(origins) + 1):
        if period in origins and len(rows := np.flatnonzero(filters.periods)):
            odds = _odds(filters, rows, _day(shop, period))
            picked = random.choice(rows, min(len(rows), _ROWS_AT_ONCE), replace=False, p=odds / odds.sum())
            lessons.append(lessons_at(shop, filters, period, np.sort(picked)))
        learn(shop, filters, period)
    return np.concatenate(lessons, dtype=lessons[0].dtype)


def _odds(filters: Filters, rows: Ints, day: date) -> Floats:
    """The turn of a season is rare, and is picked more often. Regular buyers are not the blend's to forecast."""
    sold, _, habits = filters.record.extract(rows, day)
    before, after = (np.fmax(sold[:, weeks], 0).mean(1) for weeks in (slice(52, 55), slice(44, 51)))
    turning = (np.maximum(before, after) > 3 * np.minimum(before, after)) & (habits["sales"] > 12)
    regular = rhythm.is_regular(habits, day, filters.period_days)
    return training.worth(habits, day) * np.where(turning, 3.0, 1.0) * np.where(regular, 0.1, 1.0)


def learn(shop: Shop, filters: Filters, period: int) -> None:
    ones, now, day = np.ones((len(shop.sold), 1)), slice(period, period + 1), _day(shop, period)
    conditions = Conditions(shop.price[:, now].copy(), shop.promo[:, now].copy(), ones, ones)
    sales = shop.sold[:, period].copy(), shop.sold_out[:, period].copy()
    filters.learn(day, shop.catalog, Observation(*sales, conditions, stocked=shop.offered[:, period].copy()))
    if day.weekday() + shop.period_days == 7:
        filters.close_week(day, shop.catalog)


def lessons_at(shop: Shop, filters: Filters, period: int, rows: Ints) -> Table:
    """A total is `known` if the history reaches its end, and the series was never sold out before."""
    ends = np.array(BLOCK_ENDS) // shop.period_days
    ahead, conditions = slice(period, period + ends[-1]), Conditions.blank(len(rows), ends[-1])
    left = shop.sold[:, ahead].shape[1]
    if shop.plans_ahead:
        conditions.price[:, :left], conditions.promo[:, :left] = shop.price[rows, ahead], shop.promo[rows, ahead]
    evidence = gather(filters, _day(shop, period), shop.catalog, rows, int(ends[-1]), conditions).evidence
    lessons, last = training.lessons_from(evidence, ~shop.catalog.fractional[rows]), ends.clip(1, left) - 1
    lessons["sold"] = shop.sold[rows, ahead].cumsum(1)[:, last]
    lessons["known"] = (shop.sold_out[rows, ahead].cumsum(1)[:, last] == 0) & (ends > 0) & (ends <= left)
    return lessons


def _day(shop: Shop, period: int) -> date:
    return shop.first + timedelta(period * shop.period_days)
