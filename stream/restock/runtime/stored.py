"""A shard's partition of the state stream: its last snapshot, and a journal of what it has decided since.

A record's key says what it is:

    snapshot   a `Header`, followed in the same transaction by
    chunk      the engine's bytes, in pieces
    raised     a trigger that has been emitted since, and at which event; and so for each name in `JOURNALLED`
    progress   a `Progress`; the last record of every transaction
"""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO, Any

import msgspec
from msgspec import Struct, structs

from restock.contract.errors import InputError
from restock.contract.events import encode
from restock.contract.settings import Settings
from restock.runtime.log import Log, everything
from restock.runtime.records import BATCH_BYTES, Place, Record
from restock.runtime.streams import JOURNALLED, STATE

VERSION = 2
CHUNK_BYTES = BATCH_BYTES - 1000

Journal = dict[str, list[Any]]


class _Versioned(Struct, frozen=True):
    version: int


class Header(_Versioned, frozen=True):
    born: int
    """The instant at which the shard first ran."""
    routing: list[tuple[int, int]]
    """Pairs of an offset and the number of partitions that there were from then on. A rebuild may add one."""
    offset: int
    """Of the first event that the snapshot does not cover."""
    names_checked_from: int = 0
    """Format 1 accepted events with near-miss field names. Those before this offset stay accepted."""
    settings: Settings | None = None
    """Those of the snapshot, for whoever needs them without loading it. Format 1 has none."""


def new_header(offset: int, partitions: int) -> Header:
    """The header of a shard that is about to read its first record."""
    return Header(VERSION, time.time_ns() // 1000, [(offset, partitions)], offset)


class Progress(Struct, frozen=True):
    offset: int
    """Of the first event whose decisions are not yet out."""
    live: bool
    """The shard has had an event that was not history."""


def new_journal() -> Journal:
    return {name: [] for name in JOURNALLED}


@dataclass
class Stored:
    header: Header
    progress: Progress
    journal: Journal = field(default_factory=new_journal)


def snapshot_records(header: Header, live: bool, pieces: Iterable[bytes | memoryview]) -> Iterator[Record]:
    yield b"snapshot", encode(structs.replace(header, version=VERSION)), ()
    for piece in pieces:
        for start in range(0, len(piece), CHUNK_BYTES):
            yield b"chunk", bytes(piece[start : start + CHUNK_BYTES]), ()
    yield from journal_records({}, Progress(header.offset, live))


def journal_records(journal: Journal, progress: Progress) -> Iterator[Record]:
    for name, entries in journal.items():
        for entry in entries:
            yield name.encode(), encode(entry), ()
    yield b"progress", encode(progress), ()


def read_header(value: bytes) -> Header:
    if (version := msgspec.json.decode(value, type=_Versioned).version) > VERSION:
        raise InputError(
            f"the stored state has format {version}, and this restock reads up to {VERSION}: "
            "upgrade it to the version that wrote the state"
        )
    return msgspec.json.decode(value, type=Header)


def fold(stored: Stored | None, key: bytes, value: bytes, snapshot: IO[bytes]) -> Stored:
    """What is stored, after one more record. The engine's bytes gather in the file `snapshot`."""
    if key == b"snapshot":
        header = read_header(value)
        snapshot.seek(0)
        snapshot.truncate()
        return Stored(header, Progress(header.offset, live=False))
    if stored is None:
        raise InputError("the stored state has lost the start of its snapshot: restore it from a backup")
    if key == b"chunk":
        snapshot.write(value)
    elif key == b"progress":
        stored.progress = msgspec.json.decode(value, type=Progress)
        if stored.header.version == 1:
            stored.header = structs.replace(stored.header, names_checked_from=stored.progress.offset)
    elif (name := key.decode(errors="replace")) in JOURNALLED:
        stored.journal[name].append(msgspec.json.decode(value, type=JOURNALLED[name]))
    return stored


async def read(log: Log, partition: int, snapshot: IO[bytes]) -> Stored | None:
    """Read a shard's stored state, and its engine's bytes into `snapshot`. Fence its last owner first."""
    stored = None
    async for records in everything(log, Place(STATE, partition)):
        for record in records:
            stored = fold(stored, record.key or b"", record.value or b"", snapshot)
    snapshot.seek(0)
    return stored


async def header_of(log: Log, partition: int) -> Header | None:
    """The latest header of a shard. It is safe to call while another process runs that shard."""
    header = None
    async for records in everything(log, Place(STATE, partition)):
        for record in records:
            header = read_header(record.value or b"") if record.key == b"snapshot" else header
    return header
