"""The terms of many series as a table, for the policy."""

import math
import re

import numpy as np

from restock.contract.arrays import Floats, Table
from restock.contract.events import WEEKDAYS, Item
from restock.contract.settings import DEFAULT_TERMS

YEARLY_HOLDING_RATE = 0.25
"""The share of its cost that a unit costs to hold for a year, where `holding_cost` is not given."""

_LEAST_RISK = 1e-6
"""Nearer to certainty than this, a quantile may come out infinite."""
_NUMBERS = (
    *("lead_time_days", "review_days", "cover_days", "service_level", "fill_rate", "shelf_life_days"),
    *("pack_size", "min_order", "min_stock", "max_stock", "holding_cost", "order_cost", "stockout_cost", "unit_worth"),
)
TERMS = np.dtype([*((name, "f8") for name in _NUMBERS), ("lead_variance", "f8"), ("order_days", "u1"), ("active", "?")])
"""NaN stands for not given. `order_days` has a bit per weekday, Monday lowest."""


def as_row(item: Item) -> tuple[float, ...]:
    """An item's terms, with the defaults filled in."""
    given = {name: value for name in _NUMBERS if (value := getattr(item, name, None)) is not None}
    if item.unit_cost and item.holding_cost is None:
        given["holding_cost"] = item.unit_cost * YEARLY_HOLDING_RATE / 52
    defaults = {
        "lead_time_days": DEFAULT_TERMS.lead_time_days,
        "review_days": 0 if item.order_days else DEFAULT_TERMS.review_days,
        "cover_days": DEFAULT_TERMS.cover_days,
        "unit_worth": item.stockout_cost or item.price or item.unit_cost,
    }
    if item.fill_rate is None and not (item.stockout_cost is not None and given.get("holding_cost")):
        defaults["service_level"] = DEFAULT_TERMS.service_level
    given |= {
        aim: min(max(given[aim], _LEAST_RISK), 1 - _LEAST_RISK)
        for aim in ("service_level", "fill_rate")
        if aim in given
    }
    numbers = [math.nan if (value := (defaults | given).get(name)) is None else value for name in _NUMBERS]
    weekdays = {WEEKDAYS.index(word[:3]) for word in re.findall("[a-z]+", (item.order_days or "").lower())}
    return (*numbers, 0.0, sum(1 << weekday for weekday in weekdays), item.active is not False)


def days_until_order_day(order_days: Table, weekday: int | Floats) -> Floats:
    """From a weekday to the next one on which the supplier takes orders: 0 if it does then, or on any."""
    wait = np.zeros(len(order_days))
    for days in range(6, -1, -1):
        wait[(order_days >> ((np.asarray(weekday).astype(np.int64) + days) % 7)) & 1 == 1] = days
    return wait


def on_weekday(terms: Table, weekday: int) -> Table:
    """Terms as they stand on one weekday: an order waits for the next order day, and must last until the one after."""
    terms = terms.copy()
    bound = terms["order_days"] > 0
    if bound.any():
        wait = days_until_order_day(terms["order_days"], weekday)
        gap = np.maximum(np.ceil(terms["review_days"]), 1)
        gap += days_until_order_day(terms["order_days"], weekday + wait + gap)
        terms["lead_time_days"] += wait
        terms["review_days"][bound] = gap[bound]
    return terms
