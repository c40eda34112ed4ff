"""A shard's partition of the state topic: its last snapshot, and a journal of what it has decided since.

A record's key says what it is:

    snapshot   a `Header`, followed in the same transaction by
    chunk      the engine's bytes, in pieces
    raised     a trigger that has been emitted since, and at which event
    progress   a `Progress`; the last record of every transaction
"""

import asyncio
import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO

import msgspec
from aiokafka import TopicPartition
from aiokafka.admin import RecordsToDelete
from aiokafka.errors import KafkaError
from msgspec import Struct

from restock.bus.connection import Kafka
from restock.bus.reader import extents, open_reader
from restock.bus.records import BATCH_BYTES, Record
from restock.contract.errors import InputError
from restock.contract.events import encode
from restock.engine.shard import Raised

log = logging.getLogger(__name__)
VERSION = 1
CHUNK_BYTES = BATCH_BYTES - 1000


class _Versioned(Struct, frozen=True):
    version: int


class Header(_Versioned, frozen=True):
    born: int
    """The instant at which the shard first ran."""
    routing: list[tuple[int, int]]
    """From which offset on the shard took how many partitions there were. A rebuild may add an entry."""
    offset: int
    """Of the first record of the events topic that the snapshot does not cover."""


class Progress(Struct, frozen=True):
    offset: int
    """Of the first record of the events topic whose decisions are not yet out."""
    live: bool
    """The shard has had an event that was not history."""


@dataclass
class Stored:
    header: Header
    progress: Progress
    raised: list[Raised] = field(default_factory=list)


def snapshot_records(header: Header, live: bool, snapshot: IO[bytes]) -> Iterator[Record]:
    yield b"snapshot", encode(header), ()
    snapshot.seek(0)
    while chunk := snapshot.read(CHUNK_BYTES):
        yield b"chunk", chunk, ()
    yield from journal_records([], Progress(header.offset, live))


def snapshot_length(size: int) -> int:
    """How many records a snapshot of `size` bytes takes."""
    return 2 + -(-size // CHUNK_BYTES)


def journal_records(raised: Iterable[Raised], progress: Progress) -> Iterator[Record]:
    for each in raised:
        yield b"raised", encode(each), ()
    yield b"progress", encode(progress), ()


def fold(stored: Stored | None, key: bytes, value: bytes, snapshot: IO[bytes]) -> Stored:
    """What is stored, after one more record. The engine's bytes gather in the file `snapshot`."""
    if key == b"snapshot":
        if (version := msgspec.json.decode(value, type=_Versioned).version) > VERSION:
            raise InputError(
                f"the stored state has format {version}, and this restock reads up to {VERSION}: "
                "upgrade it to the version that the other workers run"
            )
        header = msgspec.json.decode(value, type=Header)
        snapshot.seek(0)
        snapshot.truncate()
        return Stored(header, Progress(header.offset, live=False))
    if stored is None:
        raise InputError("the state topic has lost the start of its snapshot: restore it from a backup")
    if key == b"chunk":
        snapshot.write(value)
    elif key == b"raised":
        stored.raised.append(msgspec.json.decode(value, type=Raised))
    elif key == b"progress":
        stored.progress = msgspec.json.decode(value, type=Progress)
    return stored


async def read(kafka: Kafka, partition: int, snapshot: IO[bytes]) -> Stored | None:
    """Call this only after fencing the shard's last owner, or it may still be writing."""
    place = TopicPartition(kafka.names.state, partition)
    (held,) = await extents(kafka, [place])
    stored = None
    async with open_reader(kafka, place, held.start) as reader:
        async for records in reader.until(held.stop):
            for record in records:
                stored = fold(stored, record.key, record.value, snapshot)
    snapshot.seek(0)
    return stored


async def trim(kafka: Kafka, partition: int, snapshot_offset: int) -> None:
    """Delete what a committed snapshot has made needless. Failing to costs only time at the next restore."""
    try:
        async with asyncio.timeout(10), kafka.admin() as admin:
            await admin.delete_records({TopicPartition(kafka.names.state, partition): RecordsToDelete(snapshot_offset)})
    except (KafkaError, TimeoutError) as error:
        log.warning("could not delete old state: %r", error, extra={"partition": partition})
