"""The lots on the shelf, for series whose goods expire.

They are kept as of the end of the sealed periods. Today's are worked out from those, by going through what has happened
since in the order in which it happened, so a late or voided event leaves the same lots as if all had come in time.
"""

import math
from bisect import bisect_left
from itertools import accumulate, pairwise

import numpy as np

from restock.contract.arrays import Bools, Ints
from restock.engine.calendar import Calendar, midnight
from restock.engine.entries import COUNT, RECEIPT, RETURN, SALE
from restock.engine.ledger import Ledger, Window
from restock.engine.series import Series
from restock.engine.stock import Stock
from restock.supply.lots import Lot, Lots

_MIDNIGHT, _END = -1, 2**59


class Shelves:
    def __init__(self, calendar: Calendar, series: Series, ledger: Ledger, stock: Stock) -> None:
        self._calendar, self._series, self._ledger, self._stock = calendar, series, ledger, stock
        self.sealed: dict[int, list[Lot]] = {}
        self.dated: dict[int, list[tuple[int, float, int]]] = {}
        """By row, for every series that has stated or shipped dates: the time, units and end of unsealed receipts."""

    def can_expire(self, rows: Ints) -> Bools:
        expires: Bools = self._series.terms["shelf_life_days"][rows] > 0
        return expires | np.isin(rows, list(self.dated)) if self.dated else expires

    def expires(self, row: int) -> bool:
        return bool(self._series.terms["shelf_life_days"].item(row) > 0) or row in self.dated

    def back_date(self, row: int, time: int, change: float, ends: int | None) -> None:
        """Apply a receipt or a write-off of a sealed period to the sealed lots."""
        if self.expires(row):
            lots, day = self._sealed_lots(row), self._calendar.day_at(time, self._series.keys[row][0])
            dated = [(ends, change)] if ends else self._stock.book(row).lots_arrived(time).get(time, [])
            lots.receive(day, change, dated) if change > 0 else lots.write_off(-change)
            self.sealed[row] = lots.lots

    def ship(self, source: int, row: int, time: int, units: float, due: int) -> list[tuple[int, float]]:
        """Note a shipment to `row` that is about to be posted. Return the lots that it takes, as `Lots.ship` does.

        A store that has the shorter shelf life, as for goods that it thaws, keeps none for longer than that from `due`.
        """
        if units <= 0 or not self.expires(source):
            return []
        day = self._calendar.day_at(time, self._series.keys[source][0])
        lots = self._as_of(source, max(time + 1, self._stock.sealed_before(source)), day).ship(day, units)
        self._stock.book(source).sent.append((time, units))
        if lots:
            self.dated.setdefault(row, [])
        life, at_source = np.fmin(self._series.terms["shelf_life_days"][[row, source]], math.inf).tolist()
        return [(min(ends, due + math.ceil(life)), part) for ends, part in lots] if life < at_source else lots

    def undo(self, row: int, day: int, change: float) -> None:
        """Take a voided receipt of a sealed period out of the sealed lots."""
        for lot in self.sealed.get(row, []):
            if lot.received == day and change > 0:
                lot.quantity, change = max(round(lot.quantity - change, 6), 0.0), change - lot.quantity

    def take_over(self, row: int, other: "Shelves", its_row: int) -> None:
        self.sealed[row] = other.sealed.get(its_row, [])
        if its_row in other.dated:
            self.dated[row] = other.dated[its_row]

    def today(self, row: int, today: int) -> tuple[list[tuple[float, float]], float]:
        """Return the lots on the shelf, each as (days until it cannot be sold, units); and the units sold today."""
        lots, sold = self._follow(row, _END, today)
        lots.count(today, max(float(self._ledger.stock["on_hand"][row]), 0.0), {})
        return [(lots.ends(lot) - today, lot.quantity) for lot in lots.lots], sold

    def seal(self, window: Window) -> None:
        """Bring the sealed lots up to the end of the window's first period, which is about to be sealed."""
        stock, rows = self._ledger.stock, np.fromiter(self._stock.books, np.int64)
        day = self._calendar.first_day(window.first + 1).toordinal()
        for row in rows[self.can_expire(rows)].tolist():
            until = int(window.starts[stock["zone"][row], 1])
            lots, book = self._as_of(row, until, day), self._stock.books[row]
            self.sealed[row] = lots.lots
            if row in self.dated:
                self.dated[row] = [receipt for receipt in self.dated[row] if receipt[0] >= until]
                counted = any(count.lots and count.time >= until for count in book.counts)
                shipped = any(order.lots for order in (*book.orders.values(), *book.past_orders.values()))
                if not (self.dated[row] or counted or shipped or any(lot.ends for lot in lots.lots)):
                    del self.dated[row]
        self.sealed = {row: lots for row, lots in self.sealed.items() if lots and self.expires(row)}

    def _as_of(self, row: int, until: int, day: int) -> Lots:
        """The lots just before the instant `until`, on `day`, made to add up to the stock of that time."""
        (lots, _), stock = self._follow(row, until, day), self._ledger.stock[row]
        if not math.isnan(stock["on_hand"]) and stock["counted_at"] < until:
            lots.count(day, max(round(float(stock["on_hand"]) - self._ledger.moved(row, until - 1), 6), 0.0), {})
        return lots

    def _sealed_lots(self, row: int) -> Lots:
        return Lots(self.sealed.get(row, []), float(self._series.terms["shelf_life_days"][row]))

    def _follow(self, row: int, until: int, last_day: int) -> tuple[Lots, float]:
        """Apply the unsealed movements before the instant `until` to the sealed lots.

        Return those, and `last_day`'s sales.
        """
        location, start = self._series.keys[row][0], self._stock.sealed_before(row)
        moves = self._ledger.movements(row, start, until)
        trade = [move for move in moves if move[1] in (SALE, RETURN)]
        day, zone = self._calendar.day_at(start, location), self._calendar.zone(location)
        book = self._stock.book(row)
        counts = [count for count in book.counts if count.difference or count.lots]

        # Sales are applied in runs, between the things that change the lots in any other way.
        stops = [move for move in moves if move[1] not in (SALE, RETURN)]
        stops += [(count.time, COUNT, place) for place, count in enumerate(counts) if start <= count.time < until]
        days = range(day + 1, min(last_day, day + 2 * 7 + 2) + 1)
        stops += [(midnight(each, zone), _MIDNIGHT, each) for each in days]
        stops = [*sorted(stops, key=lambda stop: stop[:2]), (_END, _MIDNIGHT, last_day)]
        so_far = list(accumulate((-change for _, _, change in trade), initial=0.0))
        passed = [0.0, *(so_far[bisect_left(trade, (time, max(kind, 0)))] for time, kind, _ in stops)]
        runs = [round(after - before, 6) for before, after in pairwise(passed)]

        lots, dated, sold = self._sealed_lots(row), list(self.dated.get(row, ())), 0.0
        arrived = book.lots_arrived(start, {receipt[:2] for receipt in dated}) if row in self.dated else {}
        sent, inferred = set(book.sent), {each.inference.time for each in book.orders.values() if each.inference}
        for (time, kind, value), units in zip(stops, runs, strict=True):
            if units:
                lots.sell(day, units)
                sold += units * (day == last_day)
            if kind == _MIDNIGHT:
                day = int(value)
            elif kind == COUNT:
                count = counts[int(value)]
                for ends, found in arrived.pop(time, ()) if time in inferred else ():
                    lots.add(Lot(count.day, found, ends))
                lots.count(count.day, max(count.on_hand, 0.0), count.lots)
            elif kind == RECEIPT:
                if stated := next((receipt for receipt in dated if receipt[:2] == (time, value)), None):
                    lots.add(Lot(day, value, dated.pop(dated.index(stated))[2]))
                else:
                    lots.receive(day, value, arrived.get(time, []))
            elif (time, -value) in sent:
                lots.sell(day, -value)
            else:
                lots.write_off(-value)
        return lots, max(round(sold, 6), 0.0)
