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

    def is_new(self, event: Event, clock: int) -> bool:
        """Remember an event. One with no id is always new: of its kind the latest wins, so a repeat does no harm."""
        if (id := getattr(event, "id", None)) is None:
            return True
        identity = (type(event).__name__, getattr(event, "location", None), getattr(event, "sku", None), id)
        said = float(event.quantity) if isinstance(event, Receipt | Adjustment) else structs.replace(event, time=None)
        key, content = xxhash.xxh3_128_digest(encode(identity)), xxhash.xxh3_64_intdigest(encode(said))
        if key not in self.seen:
            self.seen[key] = (clock, content)
            return True
        if self.seen[key][1] != content:
            raise Refused(CONFLICT)
        return False

    def forget(self, clock: int) -> None:
        """Let go of ids whose events would by now be refused as late, even if dated a day after they arrived."""
        expired = []
        for key, (arrived, _) in self.seen.items():
            if arrived >= clock - (SUPPLY_WINDOW_DAYS + 1) * DAY:
                break
            expired.append(key)
        for key in expired:
            del self.seen[key]
