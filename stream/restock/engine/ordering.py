"""Reorder points and triggers.

A series' targets depend only on its beliefs at the last close, its settings and its plans. So they are worked out when
first needed, and loading history with no stock counts never pays for them.
"""

import math
from datetime import date, timedelta

import numpy as np
import xxhash
from msgspec import Struct, json

from restock.contract.arrays import Bools, Floats, Ints, Table, with_room
from restock.contract.decisions import Trigger
from restock.engine.calendar import DAY, Calendar, to_datetime, to_instant
from restock.engine.learning import Learner
from restock.engine.ledger import NEVER, Ledger
from restock.engine.series import Series
from restock.engine.stock import Stock
from restock.engine.suppliers import Suppliers
from restock.supply import policy, reasons
from restock.supply.book import Line
from restock.supply.terms import on_weekday

_CELLS_AT_ONCE = 500_000
"""Bounds the memory of a forecast: rows times days."""


class Raised(Struct, frozen=True, gc=False):
    """A trigger and where in the log it arose: after the event at `line`, or in a close that its arrival caused."""

    trigger: Trigger
    line: int
    at_close: bool


class Ordering:
    def __init__(
        self, calendar: Calendar, series: Series, ledger: Ledger, learner: Learner, suppliers: Suppliers, stock: Stock
    ) -> None:
        self._calendar, self._series, self._ledger = calendar, series, ledger
        self._learner, self._suppliers, self._stock = learner, suppliers, stock
        self._targets: Table = np.zeros(0, policy.TARGETS)
        self._stale: Bools = np.zeros(0, np.bool_)
        self.muted = False
        """Raise nothing: the triggers of these events are already out."""

    def add_row(self, row: int) -> None:
        self._targets, self._stale = with_room(self._targets, row + 1, 0), with_room(self._stale, row + 1, True)

    def reconsider(self, rows: Ints) -> None:
        self._stale[rows] = self._ledger.changed[rows] = True
        self._ledger.stock["alert"][rows] = np.inf

    def terms(self, rows: Ints) -> Table:
        return on_weekday(self._suppliers.terms(rows), self._calendar.first_day(self._learner.window.open).weekday())

    def targets(self, rows: Ints) -> Table:
        """For rows in rising order."""
        if self._stale[rows].any():
            stale = np.flatnonzero(self._stale[: len(self._series)])
            terms = self.terms(stale)
            for part, days in by_horizon(policy.days_needed(terms)):
                forecast, fractional = self._learner.forecast(stale[part], days), self._series.columns["fractional"]
                self._targets[stale[part]] = policy.targets(forecast, terms[part], fractional[stale[part]])
            self._stale[stale] = False
        return self._targets[rows]

    def current_targets(self, rows: Ints) -> Table:
        """Targets as they stand with today's stock and open orders."""
        return self.targets(rows)

    def supply(self, rows: Ints, targets: Table) -> Floats:
        """Open orders and triggers that count towards the position."""
        horizons = (self.opened_at() + ((targets["horizon"] + 1) * DAY).astype(np.int64) - 1).tolist()
        books = map(self._stock.books.get, rows.tolist())
        return np.array([book.supply(horizon) if book else 0.0 for book, horizon in zip(books, horizons, strict=True)])

    def opened_at(self) -> int:
        return int(self._learner.window.starts[:, self._learner.window.open - self._learner.window.first].max())

    def check(self, rows: Ints, clock: int) -> list[Trigger]:
        """Raise the triggers that these series call for, and tell the ledger when each needs another look."""
        stock = self._ledger.stock
        rows = rows[stock["counted_at"][rows] > NEVER]
        if self.muted or not len(rows):
            return []
        targets = self.targets(rows)
        on_hand, supply = np.maximum(stock["on_hand"][rows], 0), self.supply(rows, targets)
        room = (targets["reorder_point"] - supply).round(6)
        stock["alert"][rows] = alert = np.where((room >= 0) & (targets["order_up_to"] > 0), room, -np.inf)
        low = [at for at in np.flatnonzero(on_hand <= alert) if clock >= self._stock.book(int(rows[at])).quiet_until]
        if not low:
            return []
        rows, on_hand, supply = rows[low], on_hand[low].tolist(), supply[low].tolist()
        each = zip(rows.tolist(), self.current_targets(rows), self.terms(rows), on_hand, supply, strict=True)
        triggers = [trigger for facts in each if (trigger := self._trigger(clock, *facts))]
        for trigger in triggers:
            self.adopt(trigger)
        return triggers

    def adopt(self, trigger: Trigger) -> None:
        row = self._series.rows[trigger.location, trigger.sku]
        self._stock.book(row).add_trigger(trigger.id, trigger.quantity, to_instant(trigger.time))
        self._ledger.changed[row] = True

    def _trigger(
        self, clock: int, row: int, target: np.void, terms: np.void, on_hand: float, supply: float
    ) -> Trigger | None:
        point, top, position = float(target["reorder_point"]), float(target["order_up_to"]), round(on_hand + supply, 6)
        need = round(top - position, 6)
        quantity = policy.order_quantity(need, position, terms, bool(self._series.columns["fractional"][row]))
        if quantity == 0 or position > point:
            return None
        location, sku = self._series.keys[row]
        why_this_quantity = reasons.why_this_quantity(on_hand, supply, top, need, quantity, terms)
        return Trigger(
            id=xxhash.xxh3_128_hexdigest(json.encode([location, sku, clock, self._stock.book(row).arrivals])),
            time=to_datetime(clock),
            location=location,
            sku=sku,
            quantity=quantity,
            position=position,
            reorder_point=point,
            supplier=self._series.item(row).supplier,
            needed_by=self.runs_out(row, clock, float(target["daily_demand"])),
            reason=f"{reasons.why_this_point(target, terms)} {why_this_quantity}",
        )

    def runs_out(self, row: int, clock: int, daily_demand: float) -> date:
        """The day on which stock and open orders are gone, at the expected rate of sale. At most ten years off."""
        left, rate = max(float(self._ledger.stock["on_hand"][row]), 0.0), max(daily_demand, 1e-9)
        for days, quantity in self.arriving(row, clock):
            if days <= left / rate:
                left += quantity
        today = self._calendar.date_at(clock, self._series.keys[row][0])
        return today + timedelta(days=int(min(left / rate, 3650)))

    def arriving(self, row: int, clock: int) -> list[tuple[float, float]]:
        """Open orders, soonest first: in how many days each is expected, and its quantity."""
        orders = (order for order in self._stock.book(row).orders.values() if order.open > 0)
        return sorted((max(self.due(row, order) - clock, 0) / DAY, order.open) for order in orders)

    def due(self, row: int, order: Line) -> int:
        return order.due or order.ordered + int(self._series.terms["lead_time_days"][row] * DAY)


def by_horizon(days: Floats) -> list[tuple[Ints, float]]:
    """Split rows into groups that need a like number of days, so that one long lead time does not slow the rest."""
    groups = []
    doublings = np.ceil(np.log2(np.maximum(days, 32)))
    for size in np.unique(doublings):
        rows = np.flatnonzero(doublings == size)
        longest = float(days[rows].max())
        parts = np.array_split(rows, math.ceil(len(rows) * max(longest, 1) / _CELLS_AT_ONCE))
        groups += [(part, longest) for part in parts]
    return groups
