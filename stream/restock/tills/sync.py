"""Bringing a log up to date with a shop: fetch what the vendor has, and keep what the log lacks.

Sales have the ids that webhooks give them, so either may come first.
"""

from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Protocol

from restock.contract.decisions import Rejection
from restock.contract.decoding import decode
from restock.contract.errors import InputError
from restock.contract.events import ITEM_SETTINGS, Adjustment, Approve, Count, Event, Item, Order, Return, Sale
from restock.tills.lookups import Api, LookupFailed
from restock.tills.till import SKEW, StockLevel, Translation

FIRST_SPAN = timedelta(days=760)
"""Two years and a month, which is enough to learn the seasons."""
OVERLAP = timedelta(days=3)
"""A later run reaches this far behind the last: a till that was offline may report 72 hours late."""
_RETRIES = 8
_Series = tuple[str, str]
Movement = Sale | Return | Adjustment


class Shop(Protocol):
    """A vendor's shop to fetch from. Its methods are called once each, in this order."""

    vendor: str
    api: Api

    async def remarks(self, since: datetime) -> list[str]: ...

    async def items(self) -> list[Item]: ...

    def orders(self, since: datetime) -> AsyncIterator[Translation]:
        """One translation for each order that has changed since then, without its earlier events."""
        ...

    def levels(self) -> AsyncIterator[StockLevel]: ...


class Known:
    """What a log holds already, of all that a sync would send."""

    def __init__(self, vendor: str) -> None:
        self.prefix = f"{vendor}:sync:"
        """Of the id of each item, count and order that a sync makes."""
        self._signs = (f'"{vendor}:'.encode(), b'"item"', b'"order"', b'"approve"')
        self.movements: set[tuple[type, str]] = set()
        self.settings: dict[tuple[str, str], object] = {}
        """By SKU and field, what the last sync said."""
        self.set_elsewhere: set[tuple[str, str]] = set()
        self.incoming: dict[_Series, Order] = {}
        self.ordered_elsewhere: set[_Series] = set()
        self.last_sync: datetime | None = None

    def read(self, records: Iterable[bytes]) -> None:
        """Oldest first."""
        for record in records:
            if any(sign in record for sign in self._signs):
                with suppress(InputError):  # the runner has rejected it
                    self._add(decode(record))

    def _add(self, event: Event) -> None:
        is_ours = (getattr(event, "id", None) or "").startswith(self.prefix)
        if isinstance(event, Movement):
            self.movements.add((type(event), event.id))
        elif isinstance(event, Item) and is_ours:
            self.settings |= {(event.sku, name): value for name, value in _settings(event).items()}
        elif isinstance(event, Item) and event.location is None:
            self.set_elsewhere |= {(event.sku, name) for name in _settings(event)}
        elif isinstance(event, Order) and is_ours:
            if event.quantity:
                self.incoming[event.location, event.sku] = event
            else:
                self.incoming.pop((event.location, event.sku), None)
        elif isinstance(event, Order | Approve):
            self.ordered_elsewhere.add((event.location, event.sku))
        elif isinstance(event, Count) and is_ours and event.id:
            started = datetime.fromisoformat(event.id.removeprefix(self.prefix))
            self.last_sync = max(started, self.last_sync or started)


def _settings(item: Item) -> dict[str, Any]:
    return {name: value for name in ITEM_SETTINGS if (value := getattr(item, name)) is not None}


@dataclass
class Fetched:
    """What the log lacks. Send it in the order of the fields: the counts mark the sync as done."""

    since: datetime
    remarks: list[str]
    items: list[Event] = field(default_factory=list)
    movements: list[Movement] = field(default_factory=list)
    """In time order."""
    stock: list[Event] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    orders: int = 0
    """How many were looked at."""


async def fetch(shop: Shop, known: Known, since: datetime | None, advance: Callable[[int], None]) -> Fetched:
    """Fetch what the log lacks. Raise `InputError` if the vendor refuses, or keeps failing."""
    now = datetime.now(UTC)
    since = since or (known.last_sync - OVERLAP if known.last_sync else now - FIRST_SPAN)
    id, made = f"{known.prefix}{now.isoformat()}", Translation(f"{shop.vendor} sync")
    shop.api.retries = _RETRIES
    try:
        fetched = Fetched(since, await shop.remarks(since))
        _add_items(made, await shop.items(), known, id)
        fetched.items, made.events = made.events, []
        async for order in shop.orders(since):
            _add_order(fetched, order, known)
            advance(1)
        _add_stock(made, [level async for level in shop.levels()], known, id)
    except LookupFailed as error:
        raise InputError(f"cannot fetch from {shop.vendor.title()}, so nothing was changed: {error}") from None
    finally:
        await shop.api.close()
    fetched.movements.sort(key=lambda event: (moment_of(event), not isinstance(event, Sale)))
    fetched.stock = made.events
    fetched.rejections += made.rejections
    return fetched


def moment_of(event: Movement) -> datetime:
    assert event.time
    return datetime.fromisoformat(event.time)


def _add_items(out: Translation, items: list[Item], known: Known, id: str) -> None:
    """Only what has changed, and never over a setting that came from a planner or a file.

    Of several variants with one SKU, one that is still sold stands for it.
    """
    for sku, item in {item.sku: item for item in sorted(items, key=lambda item: bool(item.active))}.items():
        news = {
            name: value
            for name, value in _settings(item).items()
            if known.settings.get((sku, name)) != value and (sku, name) not in known.set_elsewhere
        }
        if news:
            out.add(Item, 0, None, sku, id=id, **news)


def _add_order(fetched: Fetched, order: Translation, known: Known) -> None:
    """Add an order's new events.

    One that came to nothing is skipped, unless the log has its sales and needs its returns.
    """
    fetched.orders += 1
    fetched.rejections += order.rejections
    keyed = {(type(event), event.id): event for event in order.events if isinstance(event, Movement)}
    if not order.came_to_nothing or not known.movements.isdisjoint(keyed):
        fetched.movements += [event for key, event in keyed.items() if key not in known.movements]
        known.movements.update(keyed)


def _add_stock(out: Translation, levels: list[StockLevel], known: Known, id: str) -> None:
    """Add a count for each series.

    Variants that share an SKU add up. Incoming units become an order, unless restock is told of orders another way.
    """
    totals: dict[_Series, StockLevel] = {}
    for level in levels:
        before = totals.get(series := (level.location, level.sku), StockLevel("", "", level.time, 0))
        totals[series] = level._replace(
            available=before.available + level.available, incoming=before.incoming + level.incoming
        )
    for series, (location, sku, time, available, incoming) in totals.items():
        wanted, last = 0 if series in known.ordered_elsewhere else max(incoming, 0), known.incoming.get(series)
        if wanted != (last.quantity if last else 0):
            order = {"location": location, "placed_earlier": True}
            if last:
                out.add(Order, 0, None, sku, id=f"{id}:end", order_id=last.order_id, quantity=0, **order)
            if wanted:
                out.add(
                    Order, 0, None, sku, id=id, order_id=f"incoming {time:%Y-%m-%d %H:%M:%S}", quantity=wanted, **order
                )
        out.add(Count, 0, None, sku, id=id, time=(time + SKEW).isoformat(), location=location, on_hand=available)
