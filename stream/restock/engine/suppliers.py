"""When each supplier promises to deliver, and what deliveries have shown of how late it is."""

import math
from collections import defaultdict

import numpy as np

from restock.contract.arrays import Ints, Table
from restock.engine.calendar import DAY, SUPPLY_WINDOW_DAYS, Calendar
from restock.engine.series import Series
from restock.supply import lead_times, schedule
from restock.supply.book import Book, BookedOrder


class Suppliers:
    def __init__(self, calendar: Calendar, series: Series) -> None:
        self._calendar, self._series = calendar, series
        self.deliveries: dict[int, list[tuple[int, int]]] = {}
        """By row: when its latest orders were placed and received."""
        self.delays: dict[int, tuple[float, float]] = {}
        """By row, where there is evidence: the mean and variance of the delay, as of the last close."""
        self.outdated = False

    def add_delivery(self, row: int, ordered: int, received: int) -> None:
        known = sorted({*self.deliveries.get(row, []), (ordered, received)}, key=lambda pair: pair[::-1])
        self.deliveries[row], self.outdated = known[-lead_times.REMEMBERED :], True

    def void_deliveries(self, row: int, ordered: int | None, received: int | None) -> set[int]:
        """Forget those placed and received at these times, where None is any. Return when they were placed."""
        known = self.deliveries.get(row, [])
        voided = {(start, end) for start, end in known if ordered in (start, None) and received in (end, None)}
        self.deliveries[row], self.outdated = [pair for pair in known if pair not in voided], True
        return {start for start, _ in voided}

    def promised_days(self, row: int, day: int) -> float:
        """The stated lead time of an order placed on that day, by the supplier's calendar."""
        lead = float(self._series.terms["lead_time_days"][row])
        return schedule.delivery_day(self._series.schedules[row], day, lead) - day

    def promised_day(self, row: int, day: int) -> int:
        return day + math.floor(self.promised_days(row, day) + 0.5)

    def is_placed_ahead(self, row: int, order: BookedOrder) -> bool:
        """Whether the buyer must have chosen the late due day: it is over twice the lead time plus 14 days away."""
        return order.due > order.day + 2 * self.promised_days(row, order.day) + 14

    def note_receipt(self, row: int, order: BookedOrder, time: int) -> None:
        """Record the lead time of an order that a receipt has completed. Counts teach nothing, as they give no date."""
        if order.teaches and order.open == 0:
            order.teaches, self.outdated = False, True
            if time >= order.placed:
                self.add_delivery(row, order.placed, time)

    def terms(self, rows: Ints) -> Table:
        """The series' stated terms, with the delay that has been learned."""
        terms = self._series.terms[rows]
        if self.delays and len(rows):
            delays = np.array([self.delays.get(row, (0.0, 0.0)) for row in rows.tolist()])
            terms["delay"], terms["lead_variance"] = delays.T
        return terms

    def learn(self, books: dict[int, Book], clock: int) -> None:
        """Estimate each series' delay from deliveries and overdue orders.

        They are pooled by supplier, or by SKU where none is named. Lines that travelled together count once. Orders
        placed before a series changed its supplier are left out.
        """
        if not self.outdated:
            return
        series = self._series
        pools = [
            f"sku {sku}" if supplier is None else f"supplier {supplier}"
            for (_, sku), supplier in zip(series.keys, series.suppliers, strict=True)
        ]
        delivered: dict[str, set[tuple[int, float]]] = defaultdict(set)
        waiting: dict[str, set[tuple[int, float]]] = defaultdict(set)
        for row, pairs in self.deliveries.items():
            since, location = series.stated.supplier_since(*series.keys[row]), series.keys[row][0]
            for start, end in pairs:
                if start >= since:
                    day = self._calendar.day_at(start, location) if series.schedules[row] else start // DAY
                    delivered[pools[row]].add((start // DAY, round((end - start) / DAY) - self.promised_days(row, day)))
        overdue = set()
        for row, book in books.items():
            for order in book.orders.values():
                age = (clock - order.placed) // DAY
                if order.teaches and order.open > 0 and age <= SUPPLY_WINDOW_DAYS:  # noqa: SIM102
                    if order.placed >= series.stated.supplier_since(*series.keys[row]):
                        waiting[pools[row]].add((order.placed // DAY, late := age - self.promised_days(row, order.day)))
                        if late > 0:
                            overdue.add(row)

        estimates = {}
        for pool in delivered.keys() | waiting.keys():
            done = [days for _, days in delivered[pool]]
            estimates[pool] = lead_times.delay(done, [days for _, days in waiting[pool]]), lead_times.delay(done, [])
        # A series whose own order is overdue goes by finished orders alone, or the wait would make it buy again.
        self.delays = {row: estimates[pool][row in overdue] for row, pool in enumerate(pools) if pool in estimates}
        self.outdated = any(waiting.values())
