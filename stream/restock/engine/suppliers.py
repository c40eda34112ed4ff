"""What deliveries have shown of each supplier's lead time."""

from collections import defaultdict

import numpy as np

from restock.contract.arrays import Ints, Table
from restock.engine.calendar import DAY, SUPPLY_WINDOW_DAYS
from restock.engine.series import Series
from restock.supply import lead_times
from restock.supply.book import Book, Use


class Suppliers:
    def __init__(self, series: Series) -> None:
        self._series = series
        self.deliveries: dict[int, list[tuple[int, int]]] = {}
        """By row: when its latest orders were placed and received."""
        self.delays: dict[int, tuple[float, float]] = {}
        """By row, where there is evidence: the mean and variance of the delay, as of the last close."""
        self.outdated = False

    def add_delivery(self, row: int, ordered: int, received: int) -> None:
        known = self.deliveries.get(row, [])
        self.deliveries[row] = sorted({*known, (ordered, received)}, key=lambda pair: pair[::-1])[
            -lead_times.REMEMBERED :
        ]
        self.outdated = True

    def prompt_until(self, row: int, ordered: int) -> int:
        """An order due later than this was placed ahead by choice, and not wanted as soon as it could come."""
        return ordered + int((2 * self._series.terms["lead_time_days"][row] + 14) * DAY)

    def note_deliveries(self, row: int, uses: list[Use]) -> None:
        """Learn from each order that a receipt has completed. A count cannot tell when the goods came."""
        for goods, line in reversed(uses):
            if line.teaches:
                self.outdated = True
                if line.open == 0:
                    line.teaches = False
                    if goods.on_hand is None and goods.time >= line.placed:
                        self.add_delivery(row, line.placed, goods.time)

    def terms(self, rows: Ints) -> Table:
        """The series' terms, with the learned lead time in place of the stated one."""
        terms = self._series.terms[rows]
        if self.delays and len(rows):
            delay, terms["lead_variance"] = np.array([self.delays.get(row, (0.0, 0.0)) for row in rows.tolist()]).T
            terms["lead_time_days"] = np.maximum(terms["lead_time_days"] + delay, 0)
        return terms

    def learn(self, books: dict[int, Book], clock: int) -> None:
        """Pool the evidence by supplier, or by SKU where none is named. Lines that travelled together count once."""
        if not self.outdated:
            return
        series, stated = self._series, self._series.terms["lead_time_days"].tolist()
        pools = [
            f"sku {sku}" if supplier is None else f"supplier {supplier}"
            for (_, sku), supplier in zip(series.keys, series.suppliers, strict=True)
        ]
        delivered: dict[str, set[tuple[int, float]]] = defaultdict(set)
        waiting: dict[str, set[tuple[int, float]]] = defaultdict(set)
        for row, pairs in self.deliveries.items():
            delivered[pools[row]].update(
                (start // DAY, round((end - start) / DAY) - stated[row]) for start, end in pairs
            )
        overdue = set()
        for row, book in books.items():
            for order in book.orders.values():
                if order.teaches and order.open > 0 and (age := (clock - order.placed) // DAY) <= SUPPLY_WINDOW_DAYS:
                    waiting[pools[row]].add((order.placed // DAY, age - stated[row]))
                    if age > stated[row]:
                        overdue.add(row)

        estimates = {}
        for pool in delivered.keys() | waiting.keys():
            done = [days for _, days in delivered[pool]]
            estimates[pool] = lead_times.delay(done, [days for _, days in waiting[pool]]), lead_times.delay(done, [])
        # A series whose own order is overdue goes by finished orders alone, or the wait would make it buy again.
        self.delays = {row: estimates[pool][row in overdue] for row, pool in enumerate(pools) if pool in estimates}
        self.outdated = any(waiting.values())
