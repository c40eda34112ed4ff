"""Keeps each series' stock on hand and its book of supply in step with the ledger."""

import math

import numpy as np

from restock.contract.arrays import Bools, Floats, Table, with_room
from restock.contract.decisions import Answer
from restock.engine.calendar import DAY, SUPPLY_WINDOW_DAYS, to_datetime
from restock.engine.learning import Learner
from restock.engine.ledger import NEVER, Ledger
from restock.engine.order_lines import OrderLines
from restock.engine.series import Series
from restock.engine.suppliers import Suppliers
from restock.supply import matching
from restock.supply.book import Book, BookedCount, BookedOrder


class Stock:
    def __init__(self, series: Series, ledger: Ledger, learner: Learner, suppliers: Suppliers) -> None:
        self._series, self._ledger, self._learner, self._suppliers = series, ledger, learner, suppliers
        self.books: dict[int, Book] = {}
        self.reserved: Floats = np.zeros(0)
        """By row, as its latest count says."""
        self._recounted: Bools = np.zeros(0, np.bool_)
        """By row: it has had a second count. A first has no books to differ from, so no late sale changes it."""
        self.answers: list[Answer] = []
        """Each change to what is open of a trigger, until it is taken."""
        self.order_lines = OrderLines(series)

    def add_row(self, row: int) -> None:
        self.reserved = with_room(self.reserved, row + 1, 0)
        self._recounted = with_room(self._recounted, row + 1, False)

    def book(self, row: int) -> Book:
        return self.books.get(row) or self.books.setdefault(row, Book())

    def has_triggers(self, row: int) -> bool:
        return row in self.books and bool(self.books[row].triggers)

    def adopt(self, row: int, book: Book) -> None:
        self.books[row], self.reserved[row] = book, book.reserved
        self._recounted[row] = any(not math.isnan(count.difference) for count in book.counts)

    def promise(self, row: int, to: str, units: float) -> None:
        """Set units aside for a transfer or, with 0, free them."""
        book = self.book(row)
        book.promised.pop(to, None)
        book.promised |= {to: units} if units else {}
        self.reserved[row] = book.reserved
        self._ledger.restate(row)

    def is_counted(self, row: int) -> bool:
        return bool(self._ledger.stock["counted_at"].item(row) > NEVER)

    def sealed_before(self, row: int) -> int:
        return int(self._learner.window.starts.item(self._ledger.stock["zone"].item(row), 0))

    def add_count(self, row: int, count: BookedCount, clock: int) -> bool:
        """Follow up a count that the ledger has taken. Return whether it differs from the books."""
        on_hand, book = self._ledger.stock["on_hand"], self.book(row)
        later = book.count_covering(count.time + 1)
        moved = self._ledger.moved(row, count.time, later.time if later else clock + 2 * DAY)
        book.add_count(count, on_hand.item(row), moved)
        if len(book.counts) > 1 or not math.isnan(count.difference):
            self._recounted[row] = True
        if later is None:
            on_hand[row], self._ledger.stock["counted_at"][row] = round(count.on_hand + moved, 6), count.time
        if differs := bool(count.difference or count.lots or book.reserved != self.reserved[row]):
            self._ledger.restate(row)
        self.reserved[row], self._ledger.calm[row] = book.reserved, False
        return differs

    def void_count(self, row: int, place: int) -> None:
        stock, book = self._ledger.stock[row], self.books[row]
        stock["on_hand"] = round(stock["on_hand"] + book.void_count(place), 6)
        stock["counted_at"], self.reserved[row] = book.counts[-1].time if book.counts else NEVER, book.reserved

    def note_covered(self, row: int, time: int, change: float) -> bool:
        """Allow for a movement in the first count after it, which already includes it.

        Return False if there is none.
        """
        count = self.books[row].count_covering(time) if row in self.books else None
        if count:
            count.difference = round(count.difference - change, 6)
        return count is not None

    def move(self, row: int, time: int, change: float) -> None:
        """Move stock other than by posting to the ledger: in a sealed period, or to undo an entry."""
        stock = self._ledger.stock[row]
        if not self.note_covered(row, time, change):
            stock["on_hand"] = round(stock["on_hand"] + change, 6)
        if time < self.sealed_before(row) and not self.is_overruled(row, time):
            shelf = self._learner.sealed_shelf[row]
            shelf["stock"], stock["revised"] = round(shelf["stock"] + change, 6), True

    def is_overruled(self, row: int, time: int) -> bool:
        """Whether a count in a sealed period already includes what happened at `time`."""
        count = self.book(row).count_covering(time)
        return count is not None and count.time < self.sealed_before(row)

    def take_over(self, row: int, book: Book, on_hand: float, counted_at: int) -> None:
        """Replace a series' book and stock with another engine's."""
        stock = self._ledger.stock[row]
        self.adopt(row, book)
        stock["on_hand"], stock["counted_at"] = on_hand, counted_at
        if counted_at < (sealed_before := self.sealed_before(row)):
            self._learner.sealed_shelf[row]["stock"] = round(on_hand - self._ledger.moved(row, sealed_before - 1), 6)

    def match(self, row: int, clock: int) -> bool:
        """Work out what is open of each order and trigger, after a change to the book.

        Return whether that has changed.
        """
        book, life = self.book(row), self._series.terms["shelf_life_days"].item(row)
        # A fact stays open to correction for as long as an event from before it is accepted.
        final_before, was_open = clock - (SUPPLY_WINDOW_DAYS + 1) * DAY, _open(book)
        for receipt, order in reversed(matching.match(book, math.inf if math.isnan(life) else life, final_before)):
            self._suppliers.note_receipt(row, order, receipt.time)
            order.received_on = max(order.received_on, receipt.day)
        if changed := _open(book) != was_open:
            self._ledger.restate(row)
            self._suppliers.outdated |= bool(book.orders)
        self._announce(row, clock)
        self.order_lines.note_changes(row, book.orders.values())
        book.forget(final_before, self.sealed_before(row))
        return changed

    def match_new(self, row: int, order: BookedOrder, clock: int) -> None:
        """As `match`, after a new order. It skips the work where no goods or trigger can be for that order."""
        book = self.books[row]
        if book.triggers or order.names_trigger or order.settled or book.has_goods_after(order.placed):
            self.match(row, clock)
        else:
            order.open = order.quantity
            self.order_lines.note_changes(row, [order])

    def expects_goods(self, row: int) -> bool:
        """Whether some order or trigger is older than the latest count, which may therefore have found it."""
        book = self.books[row]
        last = book.counts[-1]
        lines = (*book.orders.values(), *book.triggers.values())
        return any(line.rank < last.rank or line.placed <= last.time for line in lines)

    def note_covered_sales(self, sales: Table) -> None:
        sales = sales[self._recounted[sales["row"]]]
        for row, time, units in zip(*(sales[name].tolist() for name in ("row", "time", "quantity")), strict=True):
            self.note_covered(row, time, -units)

    def _announce(self, row: int, clock: int) -> None:
        for asked in self.books[row].triggers.values():
            if (answered := asked.quantity - asked.open) != asked.answered:
                asked.answered = answered
                self.answers.append(Answer(asked.id, to_datetime(clock), *self._series.keys[row], asked.open))

    def take_answers(self) -> list[Answer]:
        taken, self.answers = self.answers, []
        return taken

    def redate_orders(self, row: int) -> None:
        """Move orders' expected days to suit the lead time, unless they were placed with another supplier."""
        if row in self.books and (orders := self.books[row].orders):
            since = self._series.stated.supplier_since(*self._series.keys[row])
            for order in orders.values():
                if order.placed >= since:
                    order.expected = self._suppliers.promised_day(row, order.day)
            self.order_lines.note_settings(row, orders.values())


def _open(book: Book) -> list[float]:
    return [line.open for lines in (book.orders, book.triggers) for line in lines.values()]
