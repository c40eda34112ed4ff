"""Beliefs stored in format 1, which had every filter of today's but no record of past weeks.

The record is filled from the periods that the snapshot kept for its charts, which are the last 56. The blend starts
from its first weights, in place of format 1's linear correction.
"""

from datetime import date, timedelta

import numpy as np

from restock.contract.arrays import Bools, Floats, Table
from restock.demand import stored
from restock.demand.beliefs import Beliefs
from restock.demand.filters import Filters, Model
from restock.demand.inputs import Catalog
from restock.demand.record import Entry

Past = list[tuple[date, Floats, Floats, Bools]]
"""Periods in order: the first day and, by row, the sales, the part of them that lasts, and whether it was observed."""


def with_new_parts(model: Model, period_days: int, arrays: dict[str, Table]) -> dict[str, Table]:
    """Today's arrays, of which the new ones are still blank: `fill` comes next."""
    blanks = stored.arrays_of(Beliefs(model, period_days))
    return {name: arrays.get(name, blank).astype(blank.dtype, copy=False) for name, blank in blanks.items()}


def fill(filters: Filters, catalog: Catalog, past: Past, today: date) -> None:
    """`past` ends with the last period that the filters have learned, and `today` begins the next."""
    filters.make_room(catalog)
    filters.factors.effects.assume_priors()
    record, size, step = filters.record, len(catalog.sku), filters.period_days
    rows, no, ones, seen = np.arange(size), np.zeros(size, np.bool_), np.ones(size), np.zeros(size)
    for day, sold, lasting, observed in past:
        factor = filters.factors.read([day], catalog, rows, None).drivers.factor[:, 0]
        shut = filters.drivers([day], catalog, rows, None).factor[:, 0] == 0
        entry = Entry(observed, shut, no, sold, ones, ones, lasting, factor, np.zeros(size), no, lasting != sold)
        record.learn(day, entry, growth=1.0, large_sale=0.0)
        seen += observed
        if day.weekday() + step == 7:
            record.close_week(day)

    # What lies before those periods is known only by its length, and by the time since the last sale.
    periods, habits = filters.periods[:size], record.habits[:size]
    older, silent = periods > seen, (periods > 0) & (habits["sales"] == 0)
    idle = filters.shelf.state["idle"][:size]
    first_day = today.toordinal() - np.maximum(periods * step, idle + step)
    habits["first_day"] = np.where(older | silent, first_day, habits["first_day"])
    habits["last_day"] = np.where(silent, today.toordinal() - step - idle, habits["last_day"])
    habits["sales"] = np.where(silent, 1, habits["sales"] * np.maximum(periods / np.maximum(seen, 1), 1))
    usual = np.maximum(filters.levels.level[:size], ~catalog.fractional)[silent]
    for name, value in (("size", usual), ("first_size", usual), ("last_size", usual), ("size_square", usual**2)):
        habits[name][silent] = value
    for location in np.unique(catalog.location[periods > 0]).tolist():
        filters.cohorts.opened[location] = habits["first_day"][(periods > 0) & (catalog.location == location)].min()
    filters.cohorts.note_typical(today - timedelta(1), habits, filters.levels.level[:size])
