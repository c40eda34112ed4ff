"""A history that is published after others, and so must fit in with what they said."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count

from msgspec import structs

from restock.contract.decoding import decode
from restock.contract.errors import InputError
from restock.contract.events import Closure, Count, Order, Receipt, Tick
from restock.files.event_logs import TimedEvent
from restock.files.history import History
from restock.files.lists.readers import INCOMING, UNNUMBERED

_Series = tuple[str, str]


def listed_orders(records: Iterable[bytes]) -> Iterator[Order | Receipt]:
    """Among a log's records: the orders that files have listed, and the receipts that name an order."""
    for record in records:
        if b'"order_id"' in record:
            with suppress(InputError):  # the worker has rejected it
                event = decode(record)
                if isinstance(event, Receipt) or (isinstance(event, Order) and event.placed_earlier):
                    yield event


def fit_to_earlier_exports(history: History, earlier: Sequence[Order | Receipt], is_earliest: bool = False) -> History:
    """Change a history to follow on from the log's orders. `earlier` comes from `listed_orders`, oldest first.

    Its open orders take the place of those listed before, at the locations that it covers. Unless it `is_earliest`, it
    is only a part of the sales, so what was inferred from its first week is dropped.
    """
    entries = [
        (before, entry) for before, entry in history.entries if is_earliest or not _is_from_the_first_week(entry)
    ]
    if (source := history.reading.sources.open_orders) is None:
        return replace(history, entries=entries)

    def is_listed(entry: TimedEvent) -> bool:
        return isinstance(entry.event, Order) and history.reading.locate(entry.line)[0] == str(source)

    listed = [entry for _, entry in entries if is_listed(entry)]
    entries = [(before, entry) for before, entry in entries if not is_listed(entry)]
    if source == history.reading.sources.stock:
        listed, earlier = _incoming_alone(listed, earlier)
    tick = next(n for n, (_, entry) in enumerate(entries) if isinstance(entry.event, Tick) and not entry.line)
    counts = [entry.event for _, entry in entries[tick:] if isinstance(entry.event, Count)]
    entries[tick:tick] = [(history.rows.height, entry) for entry in _changes(history, listed, counts, earlier)]
    return replace(history, entries=entries)


def _incoming_alone(
    listed: list[TimedEvent], earlier: Sequence[Order | Receipt]
) -> tuple[list[TimedEvent], list[Order | Receipt]]:
    """Narrow both lists for a stock file, which replaces only incoming units and skips series with an order."""
    own = [event for event in earlier if (event.order_id or "").startswith(f"{INCOMING}#")]
    books: defaultdict[_Series, _Listed] = defaultdict(_Listed)
    for event in earlier:
        if not (event.order_id or "").startswith(f"{INCOMING}#"):
            books[event.location, event.sku].add(event)
    busy = {series for series, book in books.items() if any(map(book.outstanding, book.orders))}
    return [e for e in listed if isinstance(e.event, Order) and (e.event.location, e.event.sku) not in busy], own


def _is_from_the_first_week(entry: TimedEvent) -> bool:
    return not entry.line and isinstance(entry.event, Closure)


class _Listed:
    """What has been said so far of one series' orders."""

    def __init__(self) -> None:
        self.orders: dict[str, Order] = {}
        self.receipts: defaultdict[str | None, dict[str, float]] = defaultdict(dict)
        """By order, then by their own id, so that one sent twice counts once."""

    def add(self, event: Order | Receipt) -> None:
        if isinstance(event, Order):
            self.orders[event.order_id] = event
        else:
            self.receipts[event.order_id].setdefault(event.id, event.quantity)

    def received(self, id: str) -> float:
        return sum(self.receipts[id].values())

    def outstanding(self, id: str) -> float:
        return max(round(self.orders[id].quantity - self.received(id), 6), 0.0) if id in self.orders else 0.0

    def id_for(self, order: Order, taken: set[str]) -> str:
        """The order's id.

        One with no number takes that of an earlier order of the same quantity and due date, if any.
        """
        if not order.order_id.startswith(f"{UNNUMBERED}#"):
            return order.order_id
        for id, before in self.orders.items():
            is_alike = (self.outstanding(id), before.due) == (order.quantity, order.due)
            if is_alike and id.startswith(f"{UNNUMBERED}#") and id not in taken:
                return id
        return next(id for n in count(1) if (id := f"{UNNUMBERED}#{n}") not in self.orders and id not in taken)


def _changes(
    history: History, listed: list[TimedEvent], counts: list[Count], earlier: Sequence[Order | Receipt]
) -> Iterator[TimedEvent]:
    """Yield the orders and receipts that turn the `earlier` lists into this one.

    New orders come before those that have gone, so that the position never dips and raises a trigger.
    """
    books: defaultdict[_Series, _Listed] = defaultdict(_Listed)
    for event in earlier:
        books[event.location, event.sku].add(event)
    counted_at = {(each.location, each.sku): each.time for each in counts}
    locations = {*history.sales["location"].unique(), *(location for location, _ in counted_at)}
    taken: defaultdict[_Series, set[str]] = defaultdict(set)
    wanted: list[tuple[int, Order]] = []
    for _, line, order in listed:
        assert isinstance(order, Order)
        series = order.location, order.sku
        taken[series].add(id := books[series].id_for(order, taken[series]))
        wanted.append((line, structs.replace(order, order_id=id)))
        locations.add(order.location)
    for series, book in books.items():
        gone = [order for id, order in book.orders.items() if book.outstanding(id) and id not in taken[series]]
        wanted += [
            (0, structs.replace(order, id=None, time=None, quantity=0)) for order in gone if series[0] in locations
        ]

    for line, order in wanted:
        (location, sku), id = (series := (order.location, order.sku)), order.order_id
        book = books[series]
        # With a count, what has left the list is booked in, and the count then says whether it came. Were it cancelled,
        # the goods that the count finds would be taken for those of the orders that are still open.
        if (left := round(book.outstanding(id) - order.quantity, 6)) > 0 and series in counted_at:
            name, time = f"listed:{id[-200:]}#{len(book.receipts[id]) + 1}", counted_at[series]
            book.add(receipt := Receipt(id=name, time=time, location=location, sku=sku, order_id=id, quantity=left))
            yield TimedEvent(history.orders_arrive, line, receipt)
        total = round(book.received(id) + order.quantity, 6)
        yield TimedEvent(history.orders_arrive, line, structs.replace(order, quantity=total))
