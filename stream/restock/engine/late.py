"""What a shard has yet to learn, because it came out of order.

An event is *overtaken* if its period had closed before the shard met it, though it arrived in time: history published
after the tills began, or a record forwarded behind a backlog. It is applied, and a `relearn` event brings the beliefs
up to date. An event is *set aside* if its period is sealed, since it might be a repeat. Only going through the log
again can take that in: see `runtime.relearning`. Either way its series raises no trigger until then.
"""

from msgspec import Struct, field
from xxhash import xxh3_64_intdigest

from restock.contract.events import Approve, Confirm, Event, Order, Receipt, Transfer, Void, encode
from restock.engine.int_ranges import IntRanges
from restock.engine.series import Key

JUDGED = (Approve, Confirm, Receipt, Transfer)
"""Events that are accepted or rejected by what the shard knew as they came. Relearning must not change that outcome."""


def mark(event: Event, arrival: int) -> int:
    """A hash that identifies one arrival of an event."""
    return xxh3_64_intdigest(encode([event, arrival]))


class Late(Struct):
    can_wait: bool = False
    """The log is kept, so events can be set aside. Otherwise they are rejected."""
    pending: bool = False
    """A `relearn` event has something to do."""
    exporting: bool = False
    """An export has begun and not ended, so more is coming."""
    urgent: bool = False
    """Someone has asked for what is set aside to be learned, and is waiting."""
    lines: IntRanges = field(default_factory=IntRanges)
    """The offsets of the events that are set aside."""
    series: set[Key] = set()
    orders: set[tuple[str, str, str]] = set()
    """The location, SKU and `order_id` of each order that those events name."""
    has_voids: bool = False
    held: set[tuple[str, str | None]] = set()
    """What raises no trigger for now: series and, with no SKU, whole locations."""
    refused: set[int] = set()
    """The `mark` of each `JUDGED` event that was ever rejected. A replay leaves them out."""
    replaying: bool = False
    """The engine is going through its log again, so the `JUDGED` events that it meets are not judged again."""

    def holds(self, location: str, sku: str | None) -> bool:
        return (location, sku) in self.held or (location, None) in self.held

    def hold(self, location: str, sku: str | None) -> None:
        self.held.add((location, sku))
        self.pending = True

    def set_aside(self, event: Event, location: str, sku: str | None, line: int) -> None:
        self.lines.add(line, line + 1)
        self.hold(location, sku)
        self.has_voids |= isinstance(event, Void)
        if sku is not None:
            self.series.add((location, sku))
            if isinstance(event, Order | Receipt) and event.order_id:
                self.orders.add((location, sku, event.order_id))

    def release(self) -> None:
        """Let held series raise triggers again, now that the beliefs have all that is not set aside."""
        self.held, self.pending, self.urgent = set(), bool(self.lines), False

    def forget(self) -> None:
        """Drop the events that were set aside, which have been rejected after all."""
        self.lines, self.series, self.orders, self.has_voids = IntRanges(), set(), set(), False
