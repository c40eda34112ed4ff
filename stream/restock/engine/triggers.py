"""Raising triggers, and withdrawing those whose need has gone.

A trigger is the advice, given once: it counts as supply when the next is decided on. Each check of a series sets its
`alert` in the ledger: the stock at which it needs another check. That only saves time, and changes no decision.
"""

import math
from collections.abc import Sequence
from itertools import takewhile

import numpy as np
import xxhash
from msgspec import Struct, json

from restock.contract.arrays import Ints
from restock.contract.decisions import Trigger, Withdrawal
from restock.engine.calendar import Calendar, to_datetime, to_instant
from restock.engine.late import Late
from restock.engine.ledger import NEVER, Ledger
from restock.engine.positions import ORDERS, WITH_TRIGGERS, Positions
from restock.engine.series import Series
from restock.engine.stock import Stock
from restock.engine.targets import Targets
from restock.supply import reasons
from restock.supply.advice import advise
from restock.supply.book import BookedTrigger
from restock.supply.expected_stock import course
from restock.supply.standing import Standing
from restock.supply.terms import FRESH_DAYS

_MARGIN_DAYS = 2
"""A trigger is not withdrawn if the need will be back within this many days' sales."""
_A_LITTLE = 1e-6
_WAIT_FOR_STORES = 5_000_000
"""Microseconds that a warehouse's check waits, so that it decides once on a stock feed and not after each line."""


class Raised(Struct, frozen=True, gc=False):
    """A trigger and where in the log it arose: after the event at `line`, or at a turn that its arrival caused."""

    trigger: Trigger
    line: int
    at_close: bool


class Withdrawn(Struct, frozen=True, gc=False):
    """A withdrawal and where in the log it arose, as for `Raised`."""

    withdrawal: Withdrawal
    line: int
    at_close: bool


class Triggers:
    def __init__(
        self, calendar: Calendar, series: Series, ledger: Ledger, stock: Stock, targets: Targets, positions: Positions
    ) -> None:
        self._calendar, self._series, self._ledger = calendar, series, ledger
        self._stock, self._targets, self._positions = stock, targets, positions
        self.postponed: dict[int, int] = {}
        """By row, soonest first: until when it raises nothing, because the rest of a count's lots may follow."""
        self.late = Late()
        self._muted = False

    def _waits(self, row: int) -> bool:
        return row in self.postponed or bool(self.late.held and self.late.holds(*self._series.keys[row]))

    @property
    def next_check(self) -> float:
        """When the first postponed check is due."""
        return next(iter(self.postponed.values()), math.inf)

    def postpone_buyers(self, rows: Ints, clock: int) -> None:
        """Schedule a check of the warehouses that buy for these rows.

        Checks due at about the same time are made together.
        """
        for row in self._targets.network.buyers(rows):
            if row not in self.postponed and self._stock.is_counted(row):
                last = next(reversed(self.postponed.values()), 0)
                self.postponed[row] = last if last > clock + _WAIT_FOR_STORES // 2 else clock + _WAIT_FOR_STORES

    def due_for_a_check(self, clock: int) -> Ints:
        """The rows whose postponement has ended."""
        rows = list(takewhile(lambda row: self.postponed[row] <= clock, self.postponed))
        for row in rows:
            del self.postponed[row]
        return np.array(sorted(rows), np.int64)

    def mute(self, muted: bool) -> None:
        """Stop or resume raising and withdrawing triggers. On resuming, every series is checked at its next sale."""
        self._muted, self._ledger.stock["alert"] = muted, -np.inf if muted else np.inf

    def check_all(self, rows: Ints, clock: int) -> list[Trigger]:
        """Raise the triggers that these rows call for.

        Those with stock above the reorder point are passed over quickly.
        """
        stock = self._ledger.stock
        rows = rows[stock["counted_at"][rows] > NEVER]
        if self._muted or not len(rows):
            return []
        rows = rows[~self._targets.is_blank(rows)]
        level = self._targets.of(rows)["reorder_point"] + self._stock.reserved[rows] + _A_LITTLE
        stock["alert"][rows] = level = np.where(self._positions.are_plain(rows), level, np.inf)
        low = rows[stock["on_hand"][rows] <= level].tolist()
        return self._raise([row for row in low if self._may_need(row, clock)], clock)

    def check(self, row: int, clock: int, by_sale: bool = False) -> list[Trigger]:
        """Raise the trigger that one series calls for now, if any."""
        stock = self._ledger.stock[row]
        waits = by_sale and row in self._targets.network.stores  # for the day's end, like the sales of its stores
        if self._muted or waits or stock["counted_at"] == NEVER or self._targets.is_known_blank(row):
            stock["alert"] = -math.inf
            return []
        if by_sale and self._series.terms["shelf_life_days"][row] <= FRESH_DAYS:
            # Fresh goods were ordered for the whole day's sales. Only selling more than that is news.
            self._targets.one(row)
            to_come = (
                np.frombuffer(self._targets.daily[row], np.float32)[0].item() - self._positions.shelf(row).sold_today
            )
            if to_come >= 0:
                stock["alert"] = stock["on_hand"] - to_come + _A_LITTLE
                return []
        return self._raise([row], clock) if self._may_need(row, clock) else []

    def has_plenty(self, row: int) -> bool:
        """Whether the row is known, with no new forecast, to be above its reorder point. If so, `alert` is set."""
        return not self._targets.is_stale(row) and self._positions.is_plain(row) and self._is_above_point(row)

    def _is_above_point(self, row: int) -> bool:
        stock, point = self._ledger.stock, float(self._targets.one(row)["reorder_point"])
        stock["alert"][row] = level = point + self._stock.reserved.item(row) + _A_LITTLE
        return bool(stock["on_hand"].item(row) > level)

    def _may_need(self, row: int, clock: int) -> bool:
        """Whether the row passes the cheap tests for needing a trigger.

        If not, its `alert` is set for the next check.
        """
        if (is_plain := self._positions.is_plain(row)) and self._is_above_point(row):
            return False
        stock, target = self._ledger.stock[row], self._targets.one(row)
        if not is_plain:
            stock["alert"] = math.inf
        supply = self._positions.supply_of(row)
        if is_plain:
            for figure in (ORDERS, WITH_TRIGGERS):
                room = round(float(target["reorder_point"]) - supply[figure], 6)
                possible = self._series.terms["backorders"][row] or (room >= 0 and target["order_up_to"] > 0)
                stock["alert"] = room + self._stock.reserved[row] + _A_LITTLE if possible else -math.inf
                if stock["on_hand"] > stock["alert"]:
                    return False
                self._ledger.restated[row] = True  # The planner's list may have a new line, trigger or no trigger.
        if row in self._series.sources:
            stock["alert"] = -math.inf
            return False
        if dismissal := self._stock.book(row).dismissal(clock):
            available = float(self._positions.available(np.array([row]))[0])
            shortfall = target["order_up_to"] - available - supply[ORDERS]
            if dismissal.holds(clock, shortfall, available, target["daily_demand"]):
                return False
        return not self._waits(row)

    def _raise(self, rows: list[int], clock: int) -> list[Trigger]:
        """Work out these rows' advice, with their open triggers as supply, and raise a trigger for each quantity."""
        if not rows:
            return []
        facts, triggers = self._positions.standings(np.array(rows), clock), []
        standings = [
            self._positions.counting(standing, row, self._stock.book(row).open_triggers())
            for row, standing in zip(rows, facts, strict=True)
        ]
        for row, known, standing, advice in zip(rows, facts, standings, advise(standings), strict=True):
            if advice["quantity"] > 0:
                triggers.append(self._trigger(row, standing, advice, course(known).runs_out, clock))
                self.adopt(triggers[-1])
            elif not standing.shelf.inherited:  # Sales of the replaced item would not be noticed here.
                reachable = advice["slack"] <= advice["available"] > 0 or standing.item.backorders
                level = standing.shelf.on_hand - advice["slack"] + _A_LITTLE
                self._ledger.stock["alert"][row] = level if reachable else -math.inf
        return triggers

    def _trigger(self, row: int, standing: Standing, advice: np.void, days_left: int, clock: int) -> Trigger:
        location, sku = standing.key
        return Trigger(
            id=xxhash.xxh3_128_hexdigest(json.encode([location, sku, clock, self._stock.book(row).changes])),
            time=to_datetime(clock),
            location=location,
            sku=sku,
            quantity=float(advice["quantity"]),
            position=round(float(advice["available"] + advice["ordered"]), 6),
            reorder_point=float(standing.target["reorder_point"]),
            supplier=standing.item.supplier,
            needed_by=standing.date_in(days_left),
            reason=reasons.why_this_order(standing, advice),
        )

    def adopt(self, trigger: Trigger) -> None:
        """Enter a trigger in its series' book."""
        row = self._series.rows[trigger.location, trigger.sku]
        book, today, lead = self._stock.book(row), self._targets.today(row), float(self._targets.one(row)["lead"])
        when = to_instant(trigger.time), today, today + math.floor(lead + 0.5)
        book.triggers[trigger.id] = BookedTrigger(
            trigger.id, book.next_rank(), *when, trigger.quantity, open=trigger.quantity
        )
        self._ledger.restate(row)

    def lapse(self, rows: Ints, clock: int) -> None:
        """Close the triggers for fresh goods that would have expired by now, had they come when due."""
        terms = self._series.terms
        for row in rows[terms["shelf_life_days"][rows] <= FRESH_DAYS].tolist():
            if book := self._stock.books.get(row):
                last_due = self._targets.today(row) - terms["shelf_life_days"][row]
                if lapsed := [asked for asked in book.open_triggers() if asked.due <= last_due]:
                    for asked in lapsed:
                        asked.use(asked.open)
                    self._stock.match(row, clock)

    def withdraw(self, rows: Sequence[int], clock: int) -> list[Withdrawal]:
        """Announce each open trigger that would not be raised now, newest first, with the older ones as supply."""
        found = []
        for row in rows:
            book = self._stock.books.get(row)
            standing_triggers = [asked for asked in book.open_triggers() if not asked.withdrawn] if book else []
            if self._muted or not standing_triggers or self._waits(row) or not self._stock.is_counted(row):
                continue
            (facts,) = self._positions.standings(np.array([row]), clock)
            while standing_triggers:
                asked = standing_triggers.pop()
                (advice,) = advise([self._positions.counting(facts, row, standing_triggers)])
                margin = min(_MARGIN_DAYS * facts.target["daily_demand"], asked.open / 2)
                if not facts.item.source and (advice["need"] > 0 or advice["slack"] <= margin):
                    break
                why = reasons.why_withdrawn(facts, advice)
                found.append(Withdrawal(asked.id, to_datetime(clock), *facts.key, asked.open, facts.item.supplier, why))
                self.mark_withdrawn(found[-1])
        return found

    def overtaken(self, rows: Ints) -> list[int]:
        """The rows, of these, whose newest trigger the published reorder point no longer calls for."""
        books, found = self._stock.books, []
        newest = {
            row: standing[-1].open
            for row in np.intersect1d(rows, list(books), assume_unique=True).astype(int).tolist()
            if (standing := [each for each in books[row].open_triggers() if not each.withdrawn])
        }
        if newest and not self._muted:
            rows = np.fromiter(newest, np.int64)
            targets, supply = self._targets.of(rows), self._positions.supply(rows)[:, WITH_TRIGGERS]
            without = self._positions.available(rows) + supply - np.fromiter(newest.values(), np.float64)
            found = rows[(without > targets["reorder_point"]) | ~targets["wanted"]].tolist()
        return found

    def mark_withdrawn(self, withdrawal: Withdrawal) -> None:
        row = self._series.rows.get((withdrawal.location, withdrawal.sku), -1)
        if row in self._stock.books and (asked := self._stock.books[row].trigger(withdrawal.trigger_id)):
            asked.withdrawn = self._ledger.restated[row] = True
