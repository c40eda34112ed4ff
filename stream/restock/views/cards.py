"""A card for each series: all that a planner is shown of it, apart from what each sale changes."""

import math
from collections import defaultdict
from datetime import date, datetime

import numpy as np
from msgspec import Struct, structs

from restock.contract.arrays import Floats, Ints, Table
from restock.contract.decisions import Anomaly, ReorderPoint
from restock.engine.calendar import to_datetime
from restock.engine.ledger import AHEAD
from restock.engine.plans import DatedPlan
from restock.engine.recent import PAST, Surprise, weigh
from restock.engine.shard import Engine
from restock.engine.state import State
from restock.engine.targets import by_horizon
from restock.supply import policy
from restock.supply.book import Book
from restock.supply.standing import Standing
from restock.views.months import by_month
from restock.views.open_supply import ProbablyArrived, inferences
from restock.views.points import points
from restock.views.posterior import summaries

FORECAST_DAYS = (42, 364)
"""The fewest and the most days of forecast on a card. Between them, it has as many as the policy reads."""


class CardTrigger(Struct, array_like=True, gc=False):
    id: str
    time: datetime
    quantity: float
    open: float
    withdrawn: bool


class CardOrder(Struct, array_like=True, gc=False):
    id: str
    placed: date
    quantity: float
    open: float
    due: date
    unit_cost: float | None
    source: str | None = None
    """Set for a transfer, which is no purchase."""
    picking: bool = False
    """A transfer that is approved, and not yet shipped."""


class Card(Struct, array_like=True, gc=False):
    standing: Standing
    status: str
    triggers: list[CardTrigger]
    orders: list[CardOrder]
    probably_arrived: list[ProbablyArrived]
    revision: int
    """For the `as_of` of an approval or a dismissal."""
    ordered_at: int
    """The revision at which its newest order was placed, unless that was cancelled."""
    found: tuple[date, float] | None
    """The date of the latest count that found more than the books, and the units that no receipt has explained."""
    opens: date
    """The first day of the open period."""
    period_days: int
    packed_past: bytes
    packed_forecast: bytes
    belief: list[float]
    """As `posterior.summaries` gives it."""
    packed_months: bytes
    stated_here: list[str]
    """The settings that `item` events give for this location."""
    stated_everywhere: list[str]
    surprises: list[Surprise]
    plans: list[DatedPlan]
    """With its location's closures."""

    @property
    def past(self) -> Table:
        """The periods before the open one."""
        return np.frombuffer(self.packed_past, PAST)

    @property
    def forecast(self) -> Floats:
        """Expected sales in each period from the open one."""
        return np.frombuffer(self.packed_forecast, np.float32).astype(np.float64)

    @property
    def months(self) -> Floats:
        """The forecast, and the sales of a year before, by month."""
        return np.frombuffer(self.packed_months, np.float32).astype(np.float64).reshape(2, -1)

    def at(self, point: ReorderPoint) -> "Card":
        """The card with its stock and status updated from the series' newer reorder point."""
        shelf = self.standing.shelf.after_sales(math.nan if point.on_hand is None else point.on_hand)
        return structs.replace(self, standing=structs.replace(self.standing, shelf=shelf), status=point.status)


def cards(engine: Engine, rows: Ints) -> list[Card]:
    """Make the card of each of these rows, which are in rising order."""
    state, period = engine.state, engine.state.learner.window.open
    opens, no_book = state.calendar.first_day(period), Book()
    anomalies, found = _anomalies(state, set(rows.tolist())), []
    columns = (
        rows.tolist(),
        state.positions.standings(rows, state.clock or 0),
        points(engine, rows),
        state.learner.recent.past(rows, period),
        _forecasts(state, rows),
        by_month(state, rows).astype(np.float32),
    )
    for row, standing, point, past, (forecast, belief), months in zip(*columns, strict=True):
        book = state.stock.books.get(row, no_book)
        placed = [line.serial for line in (*book.orders.values(), *book.past_orders.values()) if line.quantity]
        price = standing.item.price or standing.item.unit_cost
        sold = state.ledger.stock["sold"][row]
        card = Card(
            standing=standing,
            status=point.status,
            triggers=[
                CardTrigger(line.id, to_datetime(line.placed), line.quantity, line.open, line.withdrawn)
                for line in book.open_triggers()
            ],
            orders=[
                CardOrder(
                    line.id,
                    date.fromordinal(line.day),
                    line.quantity,
                    line.open,
                    date.fromordinal(line.due),
                    line.unit_cost,
                    line.source,
                    line.is_being_picked,
                )
                for line in book.open_orders()
            ],
            probably_arrived=inferences(engine, row),
            ordered_at=max(placed, default=0),
            revision=book.changes,
            found=_found(book),
            opens=opens,
            period_days=state.calendar.period_days,
            packed_past=past.tobytes(),
            packed_forecast=forecast,
            belief=belief,
            packed_months=months.tobytes(),
            stated_here=list(state.series.stated.values(point.location, point.sku)),
            stated_everywhere=list(state.series.stated.values(None, point.sku)),
            surprises=[
                each
                for one, ago, said in anomalies[row]
                if (each := weigh(one, past, ago, price, said, float(sold[(period - ago) % AHEAD])))
            ],
            plans=[
                span
                for span in (*state.plans.spans.get(point.sku, ()), *state.plans.spans.get(None, ()))
                if span.location in (None, point.location) and span.last >= opens.toordinal()
            ],
        )
        found.append(card)
    return found


def _found(book: Book) -> tuple[date, float] | None:
    """The value of `Card.found`. A find that a later count took back was a miscount, and is passed over."""
    missed = 0.0
    for count in reversed(book.counts):
        if (units := round(count.difference - count.explained - missed, 6)) > 0:
            return date.fromordinal(count.day), units
        missed = -units if count.difference else missed
    return None


def _forecasts(state: State, rows: Ints) -> list[tuple[bytes, list[float]]]:
    """By row: the values of `Card.packed_forecast` and `Card.belief`."""
    days = np.clip(policy.days_needed(state.targets.terms(rows)), *FORECAST_DAYS)
    periods = np.ceil(days / state.calendar.period_days).astype(np.int64).tolist()
    packed = [(b"", list[float]())] * len(rows)
    for part, longest in by_horizon(days):
        forecast = state.learner.forecast(rows[part], longest)
        for at, mean, belief in zip(part.tolist(), forecast.mean, summaries(forecast), strict=True):
            packed[at] = mean[: periods[at]].astype(np.float32).tobytes(), belief
    return packed


def _anomalies(state: State, rows: set[int]) -> dict[int, list[tuple[Anomaly, int, str | None]]]:
    """By row: each recent anomaly, how many periods ago it was, and a planner's verdict."""
    notes, open_period = state.learner.recent.notes, state.learner.window.open
    found: dict[int, list[tuple[Anomaly, int, str | None]]] = defaultdict(list)
    for period, by_row in notes.anomalies.items():
        for row in by_row.keys() & rows:
            verdict = notes.verdicts.get(period, {}).get(row)
            found[row] += [(anomaly, open_period - period, verdict) for anomaly in by_row[row]]
    return found
