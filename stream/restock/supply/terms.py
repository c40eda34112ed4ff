"""The terms of many series as a table, for the policy."""

import math
from collections.abc import Sequence

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints, Table
from restock.contract.events import Item
from restock.contract.settings import DEFAULT_TERMS
from restock.supply.schedule import Schedule, timing

YEARLY_HOLDING_RATE = 0.25
"""The share of its cost that a unit costs to hold for a year, where `holding_cost` is not given."""
FRESH_DAYS = 14
"""Goods that keep no longer than this are planned by whole days: a day more or less decides what is thrown away."""

_LEAST_RISK = 1e-6
"""Nearer to certainty than this, a quantile may come out infinite."""
_NUMBERS = (
    *("lead_time_days", "review_days", "cover_days", "service_level", "fill_rate", "shelf_life_days", "pack_size"),
    *("min_order", "min_stock", "max_stock", "holding_cost", "order_cost", "stockout_cost", "unit_cost", "unit_worth"),
    "min_order_value",
)
TERMS = np.dtype(
    [
        *((name, "f8") for name in _NUMBERS),
        ("delay", "f8"),  # days by which deliveries have been later than stated
        ("lead_variance", "f8"),
        ("wait", "f8"),  # days until the supplier takes an order
        ("backorders", "?"),
        ("active", "?"),
        ("has_price_breaks", "?"),
    ]
)
"""NaN stands for not given."""


def as_row(item: Item) -> tuple[float, ...]:
    """An item's terms as a record of `TERMS`, with the defaults filled in."""
    given = {name: value for name in _NUMBERS if (value := getattr(item, name, None)) is not None}
    if item.unit_cost and item.holding_cost is None:
        given["holding_cost"] = item.unit_cost * YEARLY_HOLDING_RATE / 52
    if item.shelf_life_days is not None:
        given["shelf_life_days"] = math.ceil(item.shelf_life_days)
    if item.lead_time_working_days is not None:
        given["lead_time_days"] = item.lead_time_working_days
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
    return (*numbers, 0.0, 0.0, 0.0, bool(item.backorders), item.active is not False, bool(item.price_breaks))


def is_fresh(terms: Table | np.void) -> Bools:
    fresh: Bools = terms["shelf_life_days"] <= FRESH_DAYS
    return fresh


def window_days(terms: Table | np.void) -> Floats:
    """Days that an order has to last from its delivery: until the next one can come, or until it spoils."""
    days: Floats = np.fmin(np.maximum(terms["review_days"], 1), terms["shelf_life_days"])
    return days


def on_day(terms: Table, schedules: Sequence[Schedule | None], today: Ints) -> Table:
    """A copy of `terms` whose lead time and review period allow for the supplier's calendar and usual delay.

    `schedules` and `today`, a date's ordinal, are by row.
    """
    terms = terms.copy()
    lead, review = terms["lead_time_days"], terms["review_days"]
    for at, schedule in enumerate(schedules):
        if schedule:
            terms["wait"][at], lead[at], review[at] = timing(schedule, int(today[at]), lead[at], review[at])
    lead[:] = np.maximum(lead + terms["delay"], terms["wait"])
    if (fresh := is_fresh(terms)).any():
        lead[fresh], review[fresh] = np.floor(lead[fresh] + 0.5), np.maximum(review[fresh].round(), 1)
    return terms
