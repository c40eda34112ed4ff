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
"""Whether one of these is accepted depends on what the shard knew as it came, which late events would change."""


def mark(event: Event, arrival: int) -> int:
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
    """Of the events set aside."""
    series: set[Key] = set()
    orders: set[tuple[str, str, str]] = set()
    """Location, SKU and `order_id` of what they name."""
    has_voids: bool = False
    held: set[tuple[str, str | None]] = set()
    """Series and, with no SKU, whole locations."""
    refused: set[int] = set()
    """The `mark` of each `JUDGED` event that was ever rejected. A replay leaves them out."""
    replaying: bool = False
    """So the `JUDGED` events that it meets were accepted, and are not judged again."""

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
        """The beliefs have taken in all that is not set aside."""
        self.held, self.pending, self.urgent = set(), bool(self.lines), False

    def forget(self) -> None:
        """What was set aside has been rejected after all."""
        self.lines, self.series, self.orders, self.has_voids = IntRanges(), set(), set(), False
