"""A card for each series: all that a planner is shown of it, apart from what each sale changes."""

import math
from collections import defaultdict
from datetime import date, datetime

import numpy as np
from msgspec import Struct, structs

from restock.contract.arrays import Floats, Ints, Table
from restock.contract.decisions import Anomaly, ReorderPoint
from restock.engine import lists
from restock.engine.calendar import to_datetime
from restock.engine.order_list import Standing, standings
from restock.engine.ordering import by_horizon
from restock.engine.plans import Span
from restock.engine.recent import PAST, Surprise, weigh
from restock.engine.state import State
from restock.supply import policy
from restock.supply.book import Book

FORECAST_DAYS = (42, 364)
"""At least, and at most. Between them, as far as the policy looks."""


class Supply(Struct, array_like=True, gc=False):
    """An open trigger or order."""

    id: str
    time: datetime
    quantity: float
    open: float
    due: date | None
    """None for a trigger."""


class Card(Struct, array_like=True, gc=False):
    standing: Standing
    status: str
    triggers: list[Supply]
    orders: list[Supply]
    last_order: str
    """The id of the newest order, open or not."""
    opens: date
    """The first day of the open period."""
    period_days: int
    packed_past: bytes
    packed_forecast: bytes
    surprises: list[Surprise]
    plans: list[Span]

    @property
    def past(self) -> Table:
        """The periods before the open one."""
        return np.frombuffer(self.packed_past, PAST)

    @property
    def forecast(self) -> Floats:
        """Expected sales in each period from the open one."""
        return np.frombuffer(self.packed_forecast, np.float32).astype(np.float64)

    def at(self, point: ReorderPoint) -> "Card":
        """The card after the sales made since it was written, which the series' point has taken in."""
        target, _ = self.standing.records
        target["reorder_point"], target["order_up_to"] = point.reorder_point, point.order_up_to
        on_hand = math.nan if point.on_hand is None else max(point.on_hand, 0.0)
        standing = structs.replace(self.standing, on_hand=on_hand, target=target.item())
        return structs.replace(self, standing=standing, status=point.status)


def cards(state: State, rows: Ints) -> list[Card]:
    """For rows in rising order."""
    calendar, period = state.calendar, state.learner.window.open
    opens, no_book = calendar.first_day(period), Book()
    pasts, anomalies = state.learner.recent.past(rows, period), _anomalies(state, set(rows.tolist()))
    columns = (
        rows.tolist(),
        standings(state, rows),
        lists.points(state, rows),
        pasts,
        _forecasts(state, rows),
    )
    found = []
    for row, standing, point, past, forecast in zip(*columns, strict=True):
        book = state.stock.books.get(row, no_book)
        triggers = [
            Supply(line.id, to_datetime(line.placed), line.quantity, line.open, None)
            for line in book.triggers.values()
            if line.open > 0
        ]
        orders = [
            Supply(line.id, to_datetime(line.placed), line.quantity, line.open, standing.date_at(due))
            for line in book.orders.values()
            if line.open > 0 and (due := state.ordering.due(row, line))
        ]
        newest = max((*book.orders.values(), *book.past_orders.values()), key=lambda line: line.rank, default=None)
        plans = [
            span
            for span in state.plans.spans.get(point.sku, ())
            if span.location in (None, point.location) and span.last >= opens.toordinal()
        ]
        price = standing.item.price or standing.item.unit_cost
        surprises = [each for anomaly, ago, said in anomalies[row] if (each := weigh(anomaly, past, ago, price, said))]
        found.append(
            Card(
                *(standing, point.status, triggers, orders, newest.id if newest else "", opens, calendar.period_days),
                *(past.tobytes(), forecast, surprises, plans),
            )
        )
    return found


def _forecasts(state: State, rows: Ints) -> list[bytes]:
    days = np.clip(policy.days_needed(state.ordering.terms(rows)), *FORECAST_DAYS)
    periods = np.ceil(days / state.calendar.period_days).astype(np.int64).tolist()
    packed = [b""] * len(rows)
    for part, longest in by_horizon(days):
        for at, mean in zip(part.tolist(), state.learner.forecast(rows[part], longest).mean, strict=True):
            packed[at] = mean[: periods[at]].astype(np.float32).tobytes()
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
