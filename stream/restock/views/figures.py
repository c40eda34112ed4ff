"""How the business is going, in figures that add up across shards."""

from collections import defaultdict
from datetime import date, timedelta

import numpy as np
from msgspec import Struct

from restock.contract.arrays import Floats, Ints
from restock.engine.recent import INFORMED, OBSERVED, PERIODS, SOLD_OUT, expected
from restock.engine.shard import Engine
from restock.engine.state import State
from restock.views.surplus import excesses

_ROWS_AT_ONCE = 10_000


class Week(Struct, frozen=True, array_like=True):
    """One week's totals, from a Monday. All but `lost_value` are in units."""

    starts: date
    sold: float
    lost: float
    """Demand that is estimated to have found the shelf empty."""
    lost_value: float
    judged: float
    """Sold in periods that had a forecast, and stock throughout."""
    error: float
    """The sum over series of how far the forecasts for those periods, added up, were from the sales."""


class StockValue(Struct, frozen=True, array_like=True):
    """The stock on one day, valued at cost."""

    day: date
    value: float
    overstock: float
    uncosted: int
    """Series in stock that have no cost, and so are left out."""


class Waste(Struct, frozen=True, array_like=True):
    """Goods that expire, and were written off or missed by a count."""

    day: date
    units: float
    value: float


class Figures(Struct, frozen=True):
    """One shard's, after a period has closed. For each week or day the latest stands, since sales may come late."""

    shard: int
    weeks: list[Week]
    stock: StockValue
    waste: list[Waste]

    @property
    def sku(self) -> str:
        """What its record is keyed by, so that a shard's figures stay in order."""
        return str(self.shard)


def figures(engine: Engine, shard: int, since: date) -> Figures:
    """A shard's figures, for the weeks from the one that holds `since`, as far back as the engine keeps them."""
    return Figures(shard, _weeks(engine.state, since), stock_value(engine), _waste(engine.state))


def stock_value(engine: Engine) -> StockValue:
    state = engine.state
    rows, excess = excesses(state)
    costs, on_hand = state.series.terms["unit_cost"][: len(state.series)], state.ledger.stock["on_hand"]
    held = np.flatnonzero(on_hand[: len(costs)] > 0)
    return StockValue(
        day=state.calendar.date_at(state.clock or 0, None),
        value=round(float(np.nansum(on_hand[held] * costs[held])), 2),
        overstock=round(float(np.nansum(excess * costs[rows])), 2),
        uncosted=int(np.isnan(costs[held]).sum()),
    )


def _weeks(state: State, since: date) -> list[Week]:
    calendar, now = state.calendar, state.learner.window.open
    a_week, oldest = 7 // calendar.period_days, now - PERIODS
    first = calendar.period_of(since - timedelta(since.weekday()))
    first = max(first, oldest + -oldest % a_week)  # Periods are numbered from a Monday.
    starts, rows = np.arange(first, now, a_week), state.all_rows()
    totals = np.zeros((5, len(starts)))
    for at in range(0, len(rows) * bool(len(starts)), _ROWS_AT_ONCE):
        totals += _sums(state, rows[at : at + _ROWS_AT_ONCE], first - oldest, starts - first)
    return [
        Week(calendar.first_day(start), *sums)
        for start, sums in zip(starts.tolist(), totals.T.round(2).tolist(), strict=True)
        if any(sums)
    ]


def _sums(state: State, rows: Ints, skipped: int, starts: Ints) -> Floats:
    """The fields of `Week`, by week. `starts` counts from the period `skipped` of those that are kept."""
    past = state.learner.recent.past(rows, state.learner.window.open)[:, skipped:]
    sold, flags, mean = past["sold"].astype(np.float64), past["flags"], np.expm1(past["log_mean"].astype(np.float64))
    short = flags & (SOLD_OUT | INFORMED) == SOLD_OUT | INFORMED
    lost = np.zeros(sold.shape)
    if short.any():
        families = state.learner.forecast(rows, 1).family[np.nonzero(short)[0]]
        demand = expected(past[short], families)
        lost[short] = np.where(sold[short] > 0, demand.at_least(sold[short]) - sold[short], demand.mean)
    judged = flags & (OBSERVED | INFORMED | SOLD_OUT) == OBSERVED | INFORMED
    worth = np.nan_to_num(state.series.terms["unit_worth"][rows])[:, None]
    weekly = [np.add.reduceat(each, starts, 1) for each in (sold, lost, lost * worth, sold * judged)]
    error = np.abs(np.add.reduceat((mean - sold) * judged, starts, 1))
    return np.array([each.sum(0) for each in (*weekly, error)])


def _waste(state: State) -> list[Waste]:
    """The waste of each day that is not yet sealed."""
    calendar, rows = state.calendar, np.fromiter(state.stock.books, np.int64)
    by_day: dict[date, Floats] = defaultdict(lambda: np.zeros(2))
    for row in rows[state.shelves.can_expire(rows)].tolist():
        losses = state.ledger.adjustments(row)
        losses += [(count.time, count.difference) for count in state.stock.books[row].counts]
        cost = float(np.nan_to_num(state.series.terms["unit_cost"][row]))
        for time, change in losses:
            if change < 0:
                by_day[calendar.date_at(time, state.series.keys[row][0])] -= change, change * cost
    first, today = calendar.first_day(state.learner.window.first), calendar.date_at(state.clock or 0, None)
    days = (first + timedelta(n) for n in range((today - first).days + 1))
    return [Waste(day, *by_day[day].round(2).tolist()) for day in days]
