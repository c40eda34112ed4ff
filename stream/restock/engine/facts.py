"""Remembering events by id, to recognise a repeat and to void one. Sales, returns and most counts are in the ledger."""

import xxhash
from msgspec import Struct, structs

from restock.contract.decoding import decode
from restock.contract.events import Adjustment, Count, Event, Receipt, Transfer, Void, encode
from restock.engine.calendar import DAY, SUPPLY_WINDOW_DAYS

CONFLICT = "conflict: an earlier event has the same type, location, SKU and id, but says something else"
_EARLY_DAYS = 16
"""How long an event that was dated ahead is remembered. By then its period is sealed, even if that is a week."""


class Refused(Exception):
    """The event changes nothing. The message is the cause."""


class TooLate(Refused):
    """The event is of a sealed period. It would have been accepted had it come in time."""


class Fact(Struct, array_like=True, gc=False):
    """What is remembered of one event."""

    arrived: int
    content: int
    """A hash of what it said."""
    lot: str = ""
    """Tells apart events that share an id: the lots of one delivery note or count, or a transfer's two steps."""
    time: int = 0
    """When it took effect."""
    effect: bytes = b""
    """The event that a void must undo, as JSON. Empty where the id is enough to undo it."""
    voided: bool = False

    @property
    def event(self) -> Event:
        if not self.effect:
            raise Refused("that event was stored by an earlier version, which kept too little to take it back")
        return decode(self.effect, check_names=False)


class Facts:
    def __init__(self) -> None:
        self.seen: dict[bytes, list[Fact]] = {}
        """By a hash of type, location, SKU and id, oldest first."""
        self.early: dict[int, int] = {}
        """By a hash of the whole event: when each of those that were dated ahead arrived."""

    def is_repeat(self, event: Event) -> bool:
        """Whether this event has been seen. Raise `Refused` if its id has been seen with other content.

        An event with no id is never a repeat: the latest of its kind wins, so applying it again does no harm.
        """
        if not (known := self.seen.get(_key_of(event))):
            return False
        lot = _lot(event)
        same = [fact for fact in known if fact.lot == lot or not (fact.lot and lot)]
        if same and all(fact.content != _content(event) for fact in same):
            raise Refused(CONFLICT)
        return bool(same)

    def remember(self, event: Event, clock: int, time: int, effect: Event | None) -> None:
        if key := _key_of(event):
            fact = Fact(clock, _content(event), _lot(event), time, encode(effect) if effect else b"")
            self.seen.setdefault(key, []).append(fact)

    def is_early_repeat(self, event: Event, clock: int, is_early: bool) -> bool:
        """Whether this repeats an event that was dated ahead.

        That took effect as it arrived, and a retry must not again.
        """
        if not (is_early or self.early):
            return False
        is_repeat = (key := xxhash.xxh3_64_intdigest(encode(event))) in self.early
        if is_early:
            self.early.setdefault(key, clock)
        return is_repeat

    def named_by(self, void: Void, location: str | None) -> list[Fact]:
        """The remembered events that a void names."""
        return self.seen.get(_key(void.of.capitalize(), location, void.sku, void.id), [])

    def forget(self, clock: int) -> None:
        """Drop the ids of events so old that a repeat would now be refused as late."""
        self.early = {key: at for key, at in self.early.items() if at >= clock - _EARLY_DAYS * DAY}
        expired = []
        for key, facts in self.seen.items():
            if facts[0].arrived >= clock - (SUPPLY_WINDOW_DAYS + 1) * DAY:
                break
            expired.append(key)
        for key in expired:
            del self.seen[key]


def _key_of(event: Event) -> bytes:
    return _key(
        type(event).__name__, getattr(event, "location", None), getattr(event, "sku", None), getattr(event, "id", None)
    )


def _key(kind: str, *identity: str | None) -> bytes:
    """Empty for an event with no id."""
    return b"" if identity[-1] is None else xxhash.xxh3_128_digest(encode((kind, *identity)))


def _lot(event: Event) -> str:
    if isinstance(event, Transfer):
        return "shipped" if event.shipped else "approved"
    parts = (getattr(event, "lot", None), event.expires) if isinstance(event, Receipt | Count) else ()
    return encode(parts).decode() if any(parts) else ""


def _content(event: Event) -> int:
    said = float(event.quantity) if isinstance(event, Receipt | Adjustment) else structs.replace(event, time=None)
    return xxhash.xxh3_64_intdigest(encode(said))
