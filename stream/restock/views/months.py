"""A series' forecast by month, beside what it sold in the same months a year before."""

from datetime import date, timedelta

import numpy as np

from restock.contract.arrays import Floats, Ints
from restock.engine.recent import first_day_of, month_of
from restock.engine.state import State

MONTHS = 6
"""How many months are shown, starting with that of the open period."""


def months_from(opens: date) -> list[date]:
    return [first_day_of(month_of(opens) + ahead) for ahead in range(MONTHS)]


def by_month(state: State, rows: Ints) -> Floats:
    """Monthly totals, with the shape (rows, 2, `MONTHS`): the forecast, then the sales of a year before.

    Rows are in rising order. A month that the sales do not cover is NaN. The first month's forecast includes what it
    has sold in closed periods.
    """
    days, opens = state.calendar.period_days, state.calendar.first_day(state.learner.window.open)
    now, recent = month_of(opens), state.learner.recent
    starts = [max((first_day_of(now + ahead) - opens).days, 0) for ahead in range(MONTHS + 1)]
    daily = np.repeat(state.learner.forecast(rows, starts[-1]).mean / days, days, 1)[:, : starts[-1]]
    ahead = np.add.reduceat(daily, starts[:-1], 1)
    ahead[:, 0] += recent.month(rows, now, days)[0]
    before = np.empty_like(ahead)
    for place, month in enumerate(range(now - 12, now - 12 + MONTHS)):
        sold, covered = recent.month(rows, month, days)
        before[:, place] = sold if covered == (first_day_of(month + 1) - timedelta(1)).day else np.nan
    return np.stack([ahead, before], 1)
