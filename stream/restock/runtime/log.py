"""The event log, as the runner, the web code and the commands see it. `local` and `bus` each provide one.

A log has named streams, each in one or more partitions. Offsets rise, and may have gaps.
"""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from datetime import datetime
from typing import Protocol

from msgspec import Struct

from restock.runtime.records import Logged, Place, Record

PATIENCE_SECONDS = 75
"""How long a read may stand still. It is longer than a transaction may stay open, hiding what follows it."""
FETCH_RECORDS = 8000
"""The most records in one fetch: enough to share its fixed cost, and few enough to stay in the processor's cache."""

Outbox = Mapping[Place, Iterable[Record]]
Firsts = dict[Place, int]
"""The offset of the first record written to each place."""


class CommitNote(Struct, frozen=True):
    """What a runner says of its shard with each commit. Kafka allows 4 KB for it."""

    worker: str
    committed_at: datetime
    clock: datetime | None
    series: int
    silent: int
    some_silent: list[str]
    relearning: bool = False
    """It has events that came out of order still to learn."""


class Reader(Protocol):
    """Reads the committed records of one partition. It fails rather than skip any that have been deleted."""

    position: int
    """The offset after everything fetched so far."""

    @property
    def lag(self) -> int | None:
        """Offsets still to read, when the log last answered."""

    @property
    def heard_at(self) -> datetime | None:
        """When the log last answered, by this machine's clock."""

    async def fetch(self, seconds: float) -> Sequence[Logged]:
        """The next records, waiting up to `seconds` for the first."""

    def seek(self, offset: int) -> None: ...


class Follower(Protocol):
    async def poll(self, seconds: float) -> Mapping[int, Sequence[Logged]]:
        """The next committed records of a whole stream, by partition."""

    async def reached(self, partition: int) -> int:
        """The offset after everything polled so far."""


class Appender(Protocol):
    async def append(self, outbox: Outbox) -> Firsts:
        """Return once the records are durable. After a failure, the log may have any part of them."""


class Ownership(Protocol):
    async def commit(self, outbox: Outbox, offset: int, note: CommitNote) -> Firsts:
        """Write the records and the shard's offset in the events, all or nothing. Fails once another owns the shard."""


class Rebuilding(Protocol):
    partitions: int
    """How many the log will have."""
    existing: int
    """How many it has until the state is replaced."""

    async def replace(self, states: Outbox) -> None:
        """Replace the state of every shard or of none, and only if no runner has written since the rebuild began."""


class Log(Protocol):
    name: str
    """What to call it in a message."""
    prefix: str
    failures: tuple[type[Exception], ...]
    """What it raises while it cannot be used."""
    commit_seconds: float
    """The shortest time worth leaving between two commits."""

    async def prepare(self, *streams: str) -> dict[str, int]:
        """Create these streams or, with none named, all that a runner uses. Return how many partitions each has."""

    async def partitions(self) -> dict[str, int]:
        """Of each stream that exists."""

    async def extents(self, places: Sequence[Place]) -> list[range]:
        """The offsets that each place holds, those of open transactions included."""

    async def offset_at(self, place: Place, milliseconds: int) -> int:
        """The offset of the first record written at or after that time since 1970, or else the end."""

    def reader(self, place: Place, start: int) -> AbstractAsyncContextManager[Reader]: ...

    def follow(self, stream: str, positions: Mapping[int, int]) -> AbstractAsyncContextManager[Follower]:
        """Read every partition of a stream, from `positions` or else from the start."""

    def appender(self) -> AbstractAsyncContextManager[Appender]: ...

    def own(self, partition: int) -> AbstractAsyncContextManager[Ownership]:
        """Become the shard's only writer, by fencing its last owner, alive or not."""

    def rebuilding(self, partitions: int | None) -> AbstractAsyncContextManager[Rebuilding]:
        """Fence every shard's owner."""

    async def trim(self, place: Place, offset: int) -> None:
        """Delete the records before `offset`."""

    async def committed(self) -> dict[int, tuple[int, CommitNote | None]]:
        """By partition of the events: how far its runner has got."""

    async def runners(self) -> int:
        """How many processes are running shards."""

    def explained(self) -> AbstractAsyncContextManager[None]:
        """Turn a failure into an `InputError` for whoever ran the command."""


def source_of(log: Log, place: Place) -> str:
    return f"{log.prefix}.{place.stream}:{place.partition}"


def places_of(stream: str, partitions: int) -> list[Place]:
    return [Place(stream, partition) for partition in range(partitions)]


async def until(reader: Reader, stop: int) -> AsyncIterator[Sequence[Logged]]:
    """Yield the records before the offset `stop`, and leave the reader there.

    Offsets have gaps, so the end is found by the reader's position, never by counting or waiting for a given record.
    """
    while (before := reader.position) < stop:
        async with asyncio.timeout(PATIENCE_SECONDS):
            while reader.position == before:
                records = await reader.fetch(0.05)
        if reader.position > stop:
            records = [record for record in records if record.offset < stop]
            reader.seek(stop)
        if records:
            yield records


async def everything(log: Log, place: Place, start: int = 0) -> AsyncGenerator[Sequence[Logged], None]:
    """Yield the records that the partition holds now, from the offset `start` on."""
    (held,) = await log.extents([place])
    async with log.reader(place, max(start, held.start)) as reader:
        async for records in until(reader, held.stop):
            yield records
