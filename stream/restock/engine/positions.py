"""Each series' position: what it has to sell, plus the supply that is due before the next order could arrive."""

import math
from collections.abc import Sequence
from datetime import date

import numpy as np
from msgspec import structs

from restock.contract.arrays import Bools, Floats, Ints
from restock.engine.ledger import Ledger
from restock.engine.series import Series
from restock.engine.shelves import Shelves
from restock.engine.stock import Stock
from restock.engine.targets import Targets
from restock.supply import store_demand
from restock.supply.book import Book, BookedTrigger
from restock.supply.standing import Coming, ShelfStock, Standing, lots_on_their_way

ORDERS, WITH_TRIGGERS = range(2)
"""Columns of supply: orders alone, which the advice goes by, and orders with open triggers, for the next trigger."""
_NO_BOOK = Book()


class Positions:
    def __init__(self, series: Series, ledger: Ledger, stock: Stock, shelves: Shelves, targets: Targets) -> None:
        self._series, self._ledger, self._stock = series, ledger, stock
        self._shelves, self._targets, self._network = shelves, targets, targets.network

    def are_plain(self, rows: Ints) -> Bools:
        """By row: whether its stock is one number, with no expiry dates, no replaced item's stock and no stores."""
        return ~(self._are_in_lots(rows) | self._network.is_source[rows])

    def _are_in_lots(self, rows: Ints) -> Bools:
        in_lots: Bools = self._shelves.can_expire(rows) | (self._series.columns["replaces"][rows] >= 0)
        return in_lots

    def is_plain(self, row: int) -> bool:
        replaces = self._series.columns["replaces"].item(row) >= 0
        return not (self._shelves.expires(row) or replaces or row in self._network.stores)

    def downstream(self, rows: Ints) -> Floats:
        """By row: the part of its stores' positions that a source need not buy again. Zero for any other series."""
        found = np.zeros(len(rows))
        if self._network and len(places := np.flatnonzero(self._network.is_source[rows])):
            step = self._targets.of(rows[places])["step"]
            stores, whose = self._network.stores_of(rows[places])
            position = self.available(stores) + self.supply(stores)[:, ORDERS]
            backorders = self._series.terms["backorders"][stores]
            each = store_demand.credit(position, self._targets.draws[stores], self._targets.of(stores), backorders)
            found[places] = (np.round(np.bincount(whose, each) / step) * step).round(6)
        return found

    def _predecessors(self, row: int) -> list[int]:
        """The replaced items whose stock counts as this row's.

        None for a source, which ships only the SKU asked for.
        """
        return [] if row in self._network.stores else self._series.predecessors(row)

    def shelf(self, row: int, downstream: float = 0.0) -> ShelfStock:
        shelf = self.own_shelf(row)
        shelf.downstream = downstream
        for earlier in self._predecessors(row):
            if self._stock.is_counted(earlier):
                shelf.inherited += self.own_shelf(earlier).for_sale(backorders=False)[0]
        return shelf

    def own_shelf(self, row: int) -> ShelfStock:
        shelf = ShelfStock(float(self._ledger.stock["on_hand"][row]), float(self._stock.reserved[row]))
        if self._shelves.expires(row) and self._stock.is_counted(row):
            shelf.lots, shelf.sold_today = self._shelves.today(row, self._targets.today(row))
        return shelf

    def available(self, rows: Ints) -> Floats:
        """By row: the units that can be sold. NaN until it is counted."""
        backorders = self._series.terms["backorders"][rows]
        found = self._ledger.stock["on_hand"][rows] - self._stock.reserved[rows]
        found, downstream = np.where(backorders, found, np.maximum(found, 0)), self.downstream(rows)
        if self._network:
            found = np.where(backorders, found + downstream, np.maximum(found + downstream, 0))
        for at in np.flatnonzero(self._are_in_lots(rows) & ~np.isnan(found)).tolist():
            found[at] = self.shelf(int(rows[at]), float(downstream[at])).available(bool(backorders[at]))
        return np.asarray(found.round(6))

    def supply(self, rows: Ints) -> Floats:
        """The units on their way that count towards the position, as rows by (`ORDERS`, `WITH_TRIGGERS`)."""
        for row in rows[np.isnan(self._ledger.supply[rows, ORDERS])].tolist():
            self.supply_of(row)
        return self._ledger.supply[rows]

    def supply_of(self, row: int) -> list[float]:
        known = self._ledger.supply[row]
        if math.isnan(known[ORDERS]):
            known[:], book = 0.0, self._stock.books.get(row, _NO_BOOK)
            if book.orders or book.triggers or self._series.columns["replaces"][row] >= 0:
                lead, until = float(self._targets.one(row)["lead"]), self._targets.counted_until[row]
                life = float(np.fmin(self._series.terms["shelf_life_days"][row], math.inf))
                for figure, triggers in ((ORDERS, None), (WITH_TRIGGERS, book.open_triggers())):
                    lots = lots_on_their_way(self._coming(row, lead, triggers), lead, life)
                    known[figure] = round(sum(units for arrives, _, units in lots if arrives < until), 6)
        figures: list[float] = known.tolist()
        return figures

    def standings(self, rows: Ints, clock: int) -> list[Standing]:
        """The standing of each row, with its real orders and no triggers."""
        targets, terms, found = self._targets.of(rows), self._targets.terms(rows), []
        closed, idle = self._targets.closed_until(rows).tolist(), self._targets.idle_days(rows).tolist()
        downstream = self.downstream(rows).tolist()
        for at, row in enumerate(rows.tolist()):
            book, today = self._stock.books.get(row, _NO_BOOK), self._targets.today(row)
            found.append(
                Standing(
                    item=self._series.item(row),
                    today=date.fromordinal(today),
                    packed_target=targets[at].tobytes(),
                    packed_terms=terms[at].tobytes(),
                    packed_daily=self._targets.daily[row],
                    notes=int(self._targets.notes[row]),
                    shelf=self.shelf(row, downstream[at]),
                    coming=self._coming(row, 0.0, None),
                    dismissal=book.dismissal(clock),
                    closed_until=date.fromordinal(closed[at]) if closed[at] else None,
                    idle_days=idle[at],
                    ordered_today=sum(
                        each.quantity
                        for each in (*book.orders.values(), *book.past_orders.values())
                        if each.day == today and each.listed < each.placed
                    ),
                )
            )
        return found

    def counting(self, standing: Standing, row: int, triggers: Sequence[BookedTrigger]) -> Standing:
        """The same standing, with these triggers counted as orders."""
        return structs.replace(standing, coming=self._coming(row, float(standing.target["lead"]), triggers))

    def _coming(self, row: int, lead: float, triggers: Sequence[BookedTrigger] | None) -> list[Coming]:
        """The row's open orders, and any `triggers`.

        With triggers, an order that answered one counts however far it has slipped, so that it is not asked for again.
        """
        today, coming = self._targets.today(row), []
        for each in (row, *self._predecessors(row)):
            for order in self._stock.books.get(each, _NO_BOOK).open_orders():
                latest = lead if order.answers_trigger and triggers is not None else math.inf
                dated = order.lots_among(order.quantity - order.open, order.open)
                lots = tuple((ends - today, units) for ends, units in dated) if dated else ()
                coming.append(Coming(min(order.due - today, latest), order.open, order.id, lots))
        return coming + [Coming(min(asked.due - today, lead), asked.open, asked.id) for asked in triggers or ()]
