"""Events that move stock or change what is on order."""

import numpy as np

from restock.engine.calendar import DAY, SUPPLY_WINDOW_DAYS
from restock.engine.entries import COUNT, stock_change
from restock.engine.learning import Learner
from restock.engine.ledger import NEVER, Ledger
from restock.engine.suppliers import Suppliers
from restock.supply.book import Book


class Stock:
    """Keeps each series' book of supply in step with the ledger."""

    def __init__(self, ledger: Ledger, learner: Learner, suppliers: Suppliers) -> None:
        self._ledger, self._learner, self._suppliers = ledger, learner, suppliers
        self.books: dict[int, Book] = {}

    def book(self, row: int) -> Book:
        return self.books.get(row) or self.books.setdefault(row, Book())

    def is_counted(self, row: int) -> bool:
        return bool(self._ledger.stock["counted_at"][row] > NEVER)

    def sealed_before(self, row: int) -> int:
        return int(self._learner.window.starts[self._ledger.stock["zone"][row], 0])

    def posted(self, entry: np.void, clock: int) -> None:
        """Follow up an entry that the ledger has taken."""
        row, time = int(entry["row"]), int(entry["time"])
        stock = self._ledger.stock[row]
        if entry["kind"] == COUNT:
            book, on_hand = self.book(row), float(entry["quantity"])
            later = book.count_covering(time + 1)
            moved = self._ledger.moved(row, time, later.time if later else clock + 2 * DAY)
            book.add_count(on_hand, time, float(stock["on_hand"]), moved)
            if later is None:
                stock["on_hand"], stock["counted_at"] = round(on_hand + moved, 6), time
        elif time <= stock["counted_at"]:
            count = self.books[row].count_covering(time)
            assert count is not None
            count.quantity = round(count.quantity - stock_change(entry), 6)
        else:
            return
        self.match(row, clock)

    def back_date(self, row: int, time: int, change: float) -> None:
        """Move stock in a sealed period. A count since then already includes it."""
        count = self.book(row).count_covering(time)
        if count is None:
            stock = self._ledger.stock[row]
            stock["on_hand"] = round(stock["on_hand"] + change, 6)
        else:
            count.quantity = round(count.quantity - change, 6)
        if count is None or count.time >= self.sealed_before(row):
            shelf = self._learner.sealed_shelf[row]
            shelf["stock"] = round(shelf["stock"] + change, 6)
            self._ledger.stock["revised"][row] = True

    def take_over(self, row: int, book: Book, on_hand: float, counted_at: int) -> None:
        """Replace a series' book and stock with another engine's."""
        stock = self._ledger.stock[row]
        self.books[row], stock["on_hand"], stock["counted_at"] = book, on_hand, counted_at
        if counted_at < (sealed_before := self.sealed_before(row)):
            self._learner.sealed_shelf[row]["stock"] = round(on_hand - self._ledger.moved(row, sealed_before - 1), 6)

    def match(self, row: int, clock: int) -> None:
        # A fact stays open to correction for as long as an event from before it is accepted.
        uses = self.books[row].match(clock - (SUPPLY_WINDOW_DAYS + 1) * DAY, self.sealed_before(row))
        self._suppliers.note_deliveries(row, uses)
        self._ledger.restated[row] = True
