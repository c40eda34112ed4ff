"""Recognising repeats of the events that are few and may be back-dated. The ledger does the same for the rest."""

import xxhash
from msgspec import structs

from restock.contract.events import Adjustment, Event, Receipt, encode
from restock.engine.calendar import DAY, SUPPLY_WINDOW_DAYS

CONFLICT = "conflict: an earlier event has the same type, location, SKU and id, but says something else"


class Refused(Exception):
    """The event changes nothing. The message is the cause."""


class Identities:
    def __init__(self) -> None:
        self.seen: dict[bytes, tuple[int, int]] = {}
        """By a hash of the identity, oldest first: when it arrived, and a hash of what it said."""

    def is_repeat(self, event: Event) -> bool:
        """An event with no id never is: of its kind the latest wins, so a repeat does no harm."""
        if (key := _key(event)) is None or key not in self.seen:
            return False
        if self.seen[key][1] != _content(event):
            raise Refused(CONFLICT)
        return True

    def remember(self, event: Event, clock: int) -> None:
        if (key := _key(event)) is not None:
            self.seen[key] = (clock, _content(event))

    def forget(self, clock: int) -> None:
        """Let go of ids whose events would by now be refused as late, even if dated a day after they arrived."""
        expired = []
        for key, (arrived, _) in self.seen.items():
            if arrived >= clock - (SUPPLY_WINDOW_DAYS + 1) * DAY:
                break
            expired.append(key)
        for key in expired:
            del self.seen[key]


def _key(event: Event) -> bytes | None:
    if (id := getattr(event, "id", None)) is None:
        return None
    identity = (type(event).__name__, getattr(event, "location", None), getattr(event, "sku", None), id)
    return xxhash.xxh3_128_digest(encode(identity))


def _content(event: Event) -> int:
    said = float(event.quantity) if isinstance(event, Receipt | Adjustment) else structs.replace(event, time=None)
    return xxhash.xxh3_64_intdigest(encode(said))
