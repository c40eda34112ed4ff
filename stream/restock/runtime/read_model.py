"""The read model: each series' point and card, sorted lists, and each shard's pulse. `local` and `bus` each keep one.

It is only a cache. A runner that claims its shard there writes everything again.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import Generic, NamedTuple, Protocol, TypeVar
from urllib.parse import quote

from msgspec import Struct, json, msgpack

from restock.contract.decisions import ReorderPoint
from restock.runtime.lists import ListEntry, StockedEntry, searchable
from restock.views.cards import Card
from restock.views.figures import StockValue

Key = tuple[str, str]
Points = dict[bytes, bytes]
"""As JSON, by `point_key`."""
Bounds = tuple[bytes, bytes]
"""The first and last position in a list, inclusive."""
ALL = 1 << 30
_UNRESERVED = re.compile(r"[\w.~-]*", re.ASCII)
_Entry = TypeVar("_Entry", bound=ListEntry)


def _encoded(part: str) -> str:
    """Percent-encode a part of a key. Most need none, and skipping those saves a tenth of the work at a close."""
    return part if _UNRESERVED.fullmatch(part) else quote(part, safe="")


def point_key(prefix: str, location: str, sku: str) -> bytes:
    """The series' key in the read model, and in the topic of reorder points."""
    return f"{prefix}:point:{_encoded(location)}:{_encoded(sku)}".encode()


class Pulse(Struct, frozen=True):
    """A runner's report, once a second: at the time `at`, the read model had all of the log but for `lag` offsets."""

    at: datetime
    partitions: int
    lag: int
    clock: datetime | None
    opens: date | None
    series: int
    cards_due: int
    silent: list[str]
    sales_through: date | None = None
    stock: StockValue | None = None
    supplies: bool = False
    """Some of its series have a source."""


class Freshness(Struct, frozen=True):
    """How far the answer may be behind the event log."""

    checked_at: datetime | None
    """When the slowest shard last compared itself with the log. Null if some shard has not yet."""
    age_seconds: float | None
    lag: int
    """Offsets of the log that were still to be read then."""
    clock: datetime | None
    """The arrival of the newest event applied."""
    updating: int
    """Series whose entries in the lists are yet to be rewritten."""
    complete: bool
    """The lists hold every series. False while they are being filled."""


@dataclass(frozen=True)
class Shards:
    pulses: list[Pulse]
    listed: int

    @property
    def opens(self) -> date | None:
        """The first day of the open period."""
        return max((pulse.opens for pulse in self.pulses if pulse.opens), default=None)

    @property
    def sales_through(self) -> date | None:
        """The last day of which any sales have come."""
        return max((pulse.sales_through for pulse in self.pulses if pulse.sales_through), default=None)

    @property
    def freshness(self) -> Freshness:
        pulses = self.pulses
        heard = bool(pulses) and len(pulses) >= max(pulse.partitions for pulse in pulses)
        checked_at = min(pulse.at for pulse in pulses) if heard else None
        return Freshness(
            checked_at,
            max(round((datetime.now(UTC) - checked_at).total_seconds(), 3), 0.0) if checked_at else None,
            sum(pulse.lag for pulse in pulses),
            max((pulse.clock for pulse in pulses if pulse.clock), default=None),
            sum(pulse.cards_due for pulse in pulses),
            heard and self.listed >= sum(pulse.series for pulse in pulses),
        )


@dataclass(frozen=True)
class Query:
    """A filter on a list. Each list is sorted by several values, such as supplier, location and SKU."""

    starts: Sequence[object] = ()
    """What the first of those values must equal."""
    until: object = None
    """The most that the very first value may be."""
    fields: Mapping[str, str | None] = field(default_factory=dict)
    """Text that the entry's fields must equal. None matches anything."""
    search: str = ""


@dataclass(frozen=True)
class Found(Generic[_Entry]):
    entries: list[_Entry]
    rest: bytes | None
    """Where to go on from, if there may be more."""


class Slice(NamedTuple):
    pulse: Pulse
    cards: Sequence[tuple[Key, bytes, bytes]]
    """Each series' key, its card as MessagePack, and its `lists.members`."""


class Scan(NamedTuple):
    """A query as a home runs it."""

    name: str
    bounds: Bounds
    fields: list[bytes]
    """Text that an entry's JSON must hold."""
    words: list[bytes]
    """Text that a member's words must hold."""


class WriteClaim(Protocol):
    async def write(self, points: Points, cards: Slice | None) -> bool:
        """All at once. False, with nothing written, once the shard has another claimant or its data has been lost."""


class ReadModel(ABC):
    name: str
    """What to call it in a message."""
    prefix: str
    failures: tuple[type[Exception], ...]
    """What it raises while it cannot be used."""

    @abstractmethod
    async def claim(self, partition: int) -> WriteClaim:
        """Take the right to write one shard's series, from whoever had it."""

    @abstractmethod
    async def shards(self) -> Shards: ...

    @abstractmethod
    async def marks(self, subjects: Sequence[str], batch: str, mark: str, seconds: int) -> list[str]:
        """Return a mark for each subject, from which to make event ids that stay the same for a retried `batch`.

        A subject that `batch` was the last to name keeps its mark. Any other gets `mark`, which is kept for `seconds`.
        """

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def _values(self, keys: list[bytes]) -> list[bytes | None]: ...

    @abstractmethod
    async def _scan(self, scan: Scan, limit: int) -> tuple[str, bytes | None]:
        """The entries that match, with commas between, and the position to go on from if there may be more."""

    @abstractmethod
    async def _counts(self, index: str, bounds: list[Bounds]) -> list[int]: ...

    @abstractmethod
    async def _firsts(self, index: str, bounds: list[Bounds]) -> list[bytes | None]:
        """The first entry within each."""

    def card_key(self, key: Key) -> bytes:
        return point_key(f"{self.prefix}:view:card", *key)

    async def points(self, keys: Sequence[Key]) -> dict[Key, ReorderPoint]:
        values = await self._values([point_key(self.prefix, *key) for key in keys])
        return {key: json.decode(value, type=ReorderPoint) for key, value in zip(keys, values, strict=True) if value}

    async def cards(self, keys: Sequence[Key]) -> dict[Key, Card]:
        """The cards of these series, with their stock as it is now."""
        values = await self._values([self.card_key(key) for key in keys])
        found = {key: value for key, value in zip(keys, values, strict=True) if value}
        points = await self.points(list(found))
        return {key: msgpack.decode(found[key], type=Card).at(point) for key, point in points.items()}

    async def find(self, kind: type[_Entry], query: Query, limit: int = ALL, after: bytes = b"") -> Found[_Entry]:
        low, high = _bounds(query)
        fields = [json.encode({name: value})[1:-1] for name, value in query.fields.items() if value is not None]
        words = [word.encode() for word in searchable(query.search)]
        bounds = (max(low, just_after(after)) if after else low, high)
        text, rest = await self._scan(Scan(kind.index, bounds, fields, words), limit)
        return Found(json.decode(f"[{text}]", type=list[kind]), rest)  # type: ignore[valid-type]

    async def counts(self, kind: type[_Entry], queries: Sequence[Query]) -> list[int]:
        """How many members each query's range has."""
        return await self._counts(kind.index, list(map(_bounds, queries)))

    async def minimums(self, orders: Sequence[tuple[str, str]]) -> list[float]:
        """The minimum order value for each supplier and location."""
        firsts = await self._firsts(StockedEntry.index, [_bounds(Query(order)) for order in orders])
        return [json.decode(first, type=StockedEntry).minimum if first else 0 for first in firsts]


def just_after(position: bytes) -> bytes:
    """A position past every member that starts with `position`. No UTF-8 text has the byte that it adds."""
    return position + b"\xff"


def _bounds(query: Query) -> Bounds:
    low = json.encode(query.starts)[:-1]
    return low, just_after(low if query.until is None else json.encode([query.until])[:-1])
