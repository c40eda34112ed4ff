"""Announcing each change to a line of a purchase order. The books forget old orders, and the announcements stay."""

from collections.abc import Iterable
from datetime import date

from msgspec import structs

from restock.contract.decisions import OrderLineState
from restock.engine.series import Series
from restock.supply.book import Book, BookedOrder, Bought, OrderVersion

_VOIDED = OrderVersion(0, 0.0, None, None)


class OrderLines:
    def __init__(self, series: Series) -> None:
        self._series = series
        self.changed: list[OrderLineState] = []
        self.all_are_due = False
        """The orders come from a stored state in which some had yet to be announced."""

    @property
    def some_are_due(self) -> bool:
        return self.all_are_due or bool(self.changed)

    def note_changes(self, row: int, orders: Iterable[BookedOrder]) -> None:
        for order in orders:
            if _figures(order) != order.announced:
                self._fill_in(row, order)
                self._announce(row, order)

    def note_settings(self, row: int, orders: Iterable[BookedOrder]) -> None:
        """Announce the orders whose due date or cost has changed with the item's settings."""
        for order in orders:
            if self._fill_in(row, order) or _figures(order) != order.announced:
                self._announce(row, order)

    def announce_all(self, books: dict[int, Book]) -> None:
        self.all_are_due = False
        for row, book in books.items():
            for order in (*book.past_orders.values(), *book.orders.values()):
                self._fill_in(row, order)
                self._announce(row, order)

    def take(self) -> list[OrderLineState]:
        taken, self.changed = self.changed, []
        return taken

    def _fill_in(self, row: int, order: BookedOrder) -> bool:
        """Fill in the order's unknown details from the item, if it has the same supplier.

        Return whether any was added.
        """
        item, before = self._series.item(row), order.bought
        if item.price_breaks:
            item = structs.replace(item, unit_cost=item.cost_of(order.quantity))
        if before.supplier in (None, item.supplier):
            pairs = ((getattr(before, name), getattr(item, name)) for name in Bought.__struct_fields__)
            order.bought = Bought(*(now if then is None else then for then, now in pairs))
        return order.bought != before

    def _announce(self, row: int, order: BookedOrder) -> None:
        order.announced = _figures(order)
        if order.source:  # A transfer is no purchase.
            return
        version, bought, (location, sku) = _last(order), order.bought, self._series.keys[row]
        if not order.received:
            order.received_on = 0
        self.changed.append(
            OrderLineState(
                *(order.id, location, sku, bought.name, bought.supplier, bought.supplier_sku),
                pack_size=bought.pack_size,
                unit_cost=order.unit_cost,
                placed=date.fromordinal(order.day),
                placed_earlier=order.listed >= order.placed,
                due=date.fromordinal(order.due),
                quantity=round(order.quantity + version.short_closed, 6),
                received=order.received,
                probably_arrived=order.inference.quantity if order.inference else 0.0,
                open=order.open,
                short_closed=version.short_closed,
                received_on=date.fromordinal(order.received_on) if order.received_on else None,
            )
        )


def _last(order: BookedOrder) -> OrderVersion:
    return order.versions[-1] if order.versions else _VOIDED


def _figures(order: BookedOrder) -> list[float | None]:
    last = _last(order)
    return [order.quantity, order.open, order.received, order.day, order.due, last.unit_cost, last.short_closed]
