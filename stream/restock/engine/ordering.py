"""Reorder points and triggers.

A series' targets depend only on its beliefs at the last close, its settings and its plans. So they are worked out when
first needed, and loading history with no stock counts never pays for them.
"""

import math
from datetime import timedelta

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

_CELLS_AT_ONCE = 100_000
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
        self._muted = False

    def mute(self, muted: bool) -> None:
        """Raise nothing, while the triggers of the events are already out. Afterwards every series needs a look."""
        self._muted, self._ledger.stock["alert"] = muted, -np.inf if muted else np.inf

    def add_row(self, row: int) -> None:
        self._targets, self._stale = with_room(self._targets, row + 1, 0), with_room(self._stale, row + 1, True)

    def reconsider(self, rows: Ints) -> None:
        self._stale[rows] = self._ledger.changed[rows] = self._ledger.restated[rows] = True
        self._ledger.stock["alert"][rows] = -np.inf if self._muted else np.inf

    def terms(self, rows: Ints) -> Table:
        return on_weekday(self._suppliers.terms(rows), self._calendar.first_day(self._learner.window.open).weekday())

    def targets(self, rows: Ints) -> Table:
        if self._stale[rows].any():
            self._refresh()
        return self._targets[rows]

    def _refresh(self) -> None:
        stale = np.flatnonzero(self._stale[: len(self._series)])
        terms, fractional = self.terms(stale), self._series.columns["fractional"][stale]
        for part, days in by_horizon(policy.days_needed(terms)):
            forecast = self._learner.forecast(stale[part], days)
            self._targets[stale[part]] = policy.targets(forecast, terms[part], fractional[part])
        self._stale[stale] = False

    def current_targets(self, rows: Ints) -> Table:
        """Targets, lowered for series ordered by cost alone whose stock may not last until a delivery."""
        targets, stock = self.targets(rows), self._ledger.stock
        by_cost = policy.by_cost_alone(self._series.terms[rows]) & (stock["counted_at"][rows] > NEVER)
        for at in np.flatnonzero(by_cost & (targets["order_up_to"] > 0) & (targets["lead"] > 0)).tolist():
            row, one = int(rows[at]), slice(at, at + 1)
            targets["reorder_point"][at], targets["order_up_to"][at] = policy.net_of_lost_sales(
                targets[one],
                self._learner.forecast(rows[one], targets["horizon"][at]),
                self.terms(rows[one]),
                bool(self._series.columns["fractional"][row]),
                max(float(stock["on_hand"][row]), 0.0),
                self.arriving(row, max(int(stock["touched_at"][row]), self.opened_at())),
            )
        return targets

    def supply(self, row: int) -> float:
        """Open orders and triggers that count towards the position. The series' targets must be fresh."""
        if (book := self._stock.books.get(row)) is None or not (book.orders or book.triggers):
            return 0.0
        return book.supply(self.opened_at() + int((self._targets[row]["horizon"] + 1) * DAY) - 1)

    def opened_at(self) -> int:
        return self._calendar.closes_at(self._learner.window.open - 1)

    def check_all(self, rows: Ints, clock: int) -> list[Trigger]:
        """Series whose stock alone is clear of the reorder point need no closer look."""
        stock = self._ledger.stock
        rows = rows[stock["counted_at"][rows] > NEVER]
        if self._muted or not len(rows):
            return []
        rows = rows[~self._is_blank(rows)]
        stock["alert"][rows] = alert = self.targets(rows)["reorder_point"] + 1e-6
        low = rows[stock["on_hand"][rows] <= alert].tolist()
        return [trigger for row in low if (trigger := self.check(row, clock))]

    def check(self, row: int, clock: int) -> Trigger | None:
        """Raise the trigger that a series calls for, if any, and tell the ledger when it needs another look."""
        stock = self._ledger.stock[row]
        if self._muted or stock["counted_at"] == NEVER:
            return None
        if self._stale[row]:
            if self._is_blank(np.array([row]))[0]:
                stock["alert"] = -math.inf
                return None
            self._refresh()
        target, on_hand, supply = self._targets[row], max(float(stock["on_hand"]), 0.0), self.supply(row)
        room = round(float(target["reorder_point"]) - supply, 6)
        stock["alert"] = alert = room if room >= 0 and target["order_up_to"] > 0 else -math.inf
        if on_hand > alert or clock < self._stock.book(row).quiet_until:
            return None
        rows = np.array([row])
        if trigger := self._trigger(clock, row, self.current_targets(rows)[0], self.terms(rows)[0], on_hand, supply):
            self.adopt(trigger)
        return trigger

    def _is_blank(self, rows: Ints) -> Bools:
        """Nothing is known or stated that could call for stock. A first stock feed then costs no forecasts."""
        columns = self._series.columns
        stated = (columns["expected"][rows] > 0) | (columns["replaces"][rows] >= 0) | self._learner.is_planned(rows)
        blank: Bools = ~(stated | (self._series.terms["min_stock"][rows] >= 0) | self._learner.has_observed(rows))
        return blank

    def adopt(self, trigger: Trigger) -> None:
        row = self._series.rows[trigger.location, trigger.sku]
        self._stock.book(row).add_trigger(trigger.id, trigger.quantity, to_instant(trigger.time))
        self._ledger.changed[row] = self._ledger.restated[row] = True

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
        days_left = policy.days_of_stock(on_hand, self.arriving(row, clock), float(target["daily_demand"]))
        return Trigger(
            id=xxhash.xxh3_128_hexdigest(json.encode([location, sku, clock, self._stock.book(row).changes])),
            time=to_datetime(clock),
            location=location,
            sku=sku,
            quantity=quantity,
            position=position,
            reorder_point=point,
            supplier=self._series.item(row).supplier,
            needed_by=self._calendar.date_at(clock, location) + timedelta(days=days_left),
            reason=f"{reasons.why_this_point(target, terms)} {why_this_quantity}",
        )

    def arriving(self, row: int, clock: int) -> list[tuple[float, float]]:
        """Open orders, soonest first: in how many days each is expected, and its quantity."""
        orders = (order for order in self._stock.book(row).orders.values() if order.open > 0)
        return sorted((max(self.due(row, order) - clock, 0) / DAY, order.open) for order in orders)

    def due(self, row: int, order: Line) -> int:
        return order.due or order.placed + int(self._series.terms["lead_time_days"][row] * DAY)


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
