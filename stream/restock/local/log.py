"""The event log in one SQLite file. Every stream has one partition."""

import asyncio
import secrets
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from msgspec import json

from restock.contract.errors import InputError
from restock.contract.settings import Settings
from restock.local import batches
from restock.local.database import Database, Held, is_locked, lock
from restock.runtime.log import FETCH_RECORDS, CommitNote, Firsts, Outbox
from restock.runtime.records import BATCH_BYTES, Fetched, Place
from restock.runtime.stored import read_header
from restock.runtime.streams import EVENTS, HANDOVER, KEPT, REJECTED, STATE

LOG_FILE, SERVER_LOCK, _REBUILD_LOCK = "log.sqlite", "server.lock", "rebuild.lock"
FORMAT = 1
STREAMS = (EVENTS, *(kind.stream for kind in KEPT), REJECTED, STATE, HANDOVER)
POLL_SECONDS = 0.02
"""How soon a reader sees what another process has written. This one's writes wake it at once."""
_OWNER_CHECK_SECONDS = 0.2

_TABLES = (
    """CREATE TABLE batches (
        stream TEXT, first INTEGER NOT NULL, stop INTEGER, milliseconds INTEGER NOT NULL, records BLOB NOT NULL,
        PRIMARY KEY (stream, stop)
    )""",
    # One row. `owner` rises with each runner or rebuild that takes the shard. `moved_to` names a Kafka.
    "CREATE TABLE shard (log_id TEXT, owner INTEGER, committed INTEGER, note BLOB, moved_to TEXT)",
)
_END = "SELECT coalesce(max(stop), 0) FROM batches WHERE stream = ?"


class Fenced(OSError):
    """A rebuild has taken the shard."""


class LocalLog:
    prefix = "restock"
    failures: tuple[type[Exception], ...] = (sqlite3.OperationalError, OSError)
    commit_seconds = 0.015

    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self.folder, self.name = folder, str(folder)
        self.database = Database(folder / LOG_FILE, "FULL")
        self._waiting: set[Callable[[], object]] = set()
        try:
            if not (create or (folder / LOG_FILE).exists()):
                raise InputError(f"{folder} holds no restock data: `restock serve --data {folder}` starts it")
            folder.mkdir(0o700, parents=True, exist_ok=True)
            self._open()
        except (sqlite3.DatabaseError, OSError) as error:
            raise InputError(f"cannot open {folder / LOG_FILE}: {error}") from None

    def _open(self) -> None:
        if not self.database.value("PRAGMA user_version"):
            with self.database.writing() as db:
                if not self.database.value("PRAGMA user_version"):
                    for table in _TABLES:
                        db.execute(table)
                    db.execute("INSERT INTO shard VALUES (?, 0, 0, NULL, NULL)", [secrets.token_hex(8)])
                    db.execute(f"PRAGMA user_version = {FORMAT}")
        if (version := self.database.value("PRAGMA user_version")) > FORMAT:
            raise InputError(f"{self.folder} has format {version}, and this restock reads up to {FORMAT}: upgrade it")

    def close(self) -> None:
        self.database.close()

    @property
    def id(self) -> str:
        """Tells this log from any other.

        A restored backup gets a new one, since its events will differ from the original's.
        """
        return str(self.database.value("SELECT log_id FROM shard"))

    def settings(self) -> Settings | None:
        """The settings that the shard last ran under."""
        packed = self.database.value("SELECT records FROM batches WHERE stream = ? ORDER BY stop LIMIT 1", STATE)
        return read_header(batches.unpack(packed)[0][1]).settings if packed else None

    def refuse_if_moved(self) -> None:
        if self.moved_to:
            raise InputError(f"{self.folder} has been moved to {self.moved_to}: use that, and leave out --data")

    @property
    def moved_to(self) -> str | None:
        """Where the folder has been moved to, if anywhere. While it is set, nothing can be written."""
        place: str | None = self.database.value("SELECT moved_to FROM shard")
        return place

    @moved_to.setter
    def moved_to(self, place: str | None) -> None:
        with self.database.writing() as db:
            db.execute("UPDATE shard SET moved_to = ?", [place])

    async def prepare(self, *streams: str) -> dict[str, int]:
        self.refuse_if_moved()
        return await self.partitions()

    async def partitions(self) -> dict[str, int]:
        return dict.fromkeys(STREAMS, 1)

    async def extents(self, places: Sequence[Place]) -> list[range]:
        start = "SELECT first FROM batches WHERE stream = ? ORDER BY stop LIMIT 1"
        return [range(self.database.value(start, stream) or 0, self.end(stream)) for stream, _ in places]

    async def offset_at(self, place: Place, milliseconds: int) -> int:
        query = "SELECT first FROM batches WHERE stream = ? AND milliseconds >= ? ORDER BY stop LIMIT 1"
        end, first = self.end(place.stream), self.database.value(query, place.stream, milliseconds)
        return end if first is None else int(first)

    def end(self, stream: str) -> int:
        return int(self.database.value(_END, stream))

    def write(self, outbox: Outbox, also: Callable[[sqlite3.Connection], None] = lambda _: None) -> Firsts:
        """Write records in one transaction, which is on disk before this returns.

        A snapshot replaces all earlier state.
        """
        packed = {place: list(batches.pack(records)) for place, records in outbox.items()}
        firsts = Firsts()
        with self.database.writing() as db:
            self.refuse_if_moved()
            also(db)
            now = time.time_ns() // 1_000_000
            for place, some in packed.items():
                firsts[place] = stop = self.end(place.stream)
                for count, records in some:
                    first, stop = stop, stop + count
                    db.execute("INSERT INTO batches VALUES (?, ?, ?, ?, ?)", (place.stream, first, stop, now, records))
                if place.stream == STATE and batches.unpack(some[0][1])[0][0] == b"snapshot":
                    db.execute("DELETE FROM batches WHERE stream = ? AND stop <= ?", (STATE, firsts[place]))
        for wake in list(self._waiting):
            with suppress(RuntimeError):  # Its loop has just closed.
                wake()
        return firsts

    async def written(self, seconds: float) -> None:
        """Wait that long, or until this process writes."""
        loop, event = asyncio.get_running_loop(), asyncio.Event()
        self._waiting.add(wake := lambda: loop.call_soon_threadsafe(event.set))
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await event.wait()
        finally:
            self._waiting.discard(wake)

    async def trim(self, place: Place, offset: int) -> None:
        with self.database.writing() as db:
            db.execute("DELETE FROM batches WHERE stream = ? AND stop <= ?", (place.stream, offset))

    @asynccontextmanager
    async def reader(self, place: Place, start: int) -> AsyncIterator["_Reader"]:
        yield _Reader(self, place.stream, start)

    @asynccontextmanager
    async def follow(self, stream: str, positions: Mapping[int, int]) -> AsyncIterator["_Reader"]:
        """Read a stream from its position. One past the end is from another log, so then all is read, as on Kafka."""
        start = positions.get(0, 0)
        yield _Reader(self, stream, start if start <= self.end(stream) else 0)

    @asynccontextmanager
    async def appender(self) -> AsyncIterator["LocalLog"]:
        yield self

    async def append(self, outbox: Outbox) -> Firsts:
        return await asyncio.to_thread(self.write, outbox)

    @asynccontextmanager
    async def own(self, partition: int) -> AsyncIterator["_Ownership"]:
        """Waits for any rebuild to end, and fails as soon as another begins."""
        while True:
            with suppress(Held), lock(self.folder / _REBUILD_LOCK, seconds=0):
                ownership = _Ownership(self)
                break
            await asyncio.sleep(_OWNER_CHECK_SECONDS)
        async with asyncio.TaskGroup() as tasks:
            watching = tasks.create_task(ownership.watch())
            yield ownership
            watching.cancel()

    @asynccontextmanager
    async def rebuilding(self, partitions: int | None = None) -> AsyncIterator["_Ownership"]:
        """Take the shard for a rebuild. A running server goes on taking events, and decides again when this ends."""
        with ExitStack() as stack:
            try:
                stack.enter_context(lock(self.folder / _REBUILD_LOCK))
            except Held:
                raise InputError(f"{self.folder} is already being rebuilt") from None
            yield _Ownership(self)

    async def committed(self) -> dict[int, tuple[int, CommitNote | None]]:
        ((offset, note),) = self.database.connection.execute("SELECT committed, note FROM shard").fetchall()
        return {0: (offset, json.decode(note, type=CommitNote) if note else None)}

    async def runners(self) -> int:
        return await asyncio.to_thread(is_locked, self.folder / SERVER_LOCK)

    @asynccontextmanager
    async def explained(self) -> AsyncIterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, OSError) as error:
            raise InputError(f"cannot use {self.folder}: {error}") from None


class _Reader:
    def __init__(self, log: LocalLog, stream: str, position: int) -> None:
        self._log, self._stream, self.position = log, stream, position
        self.lag: int | None = None
        self.heard_at: datetime | None = None

    def seek(self, offset: int) -> None:
        self.position = offset

    async def fetch(self, seconds: float) -> Fetched:
        await asyncio.sleep(0)  # With a backlog nothing else here would let the loop's other tasks run.
        deadline = time.monotonic() + seconds
        while not (records := self._read()) and (left := deadline - time.monotonic()) > 0:
            await self._log.written(min(left, POLL_SECONDS))
        return records

    async def poll(self, seconds: float) -> dict[int, Fetched]:
        return {0: records} if (records := await self.fetch(seconds)) else {}

    async def reached(self, partition: int) -> int:
        return self.position

    def _read(self) -> Fetched:
        self.heard_at, end = datetime.now(UTC), self._log.end(self._stream)
        records, size = batches.LocalRecords(), 0
        if end > self.position:
            query = "SELECT first, stop, milliseconds, records FROM batches WHERE stream = ? AND stop > ? ORDER BY stop"
            with closing(self._log.database.connection.execute(query, (self._stream, self.position))) as rows:
                for first, stop, milliseconds, packed in rows:
                    if first > self.position:
                        raise OSError(f"offsets {self.position} to {first} of the {self._stream} have been deleted")
                    records.add(first, milliseconds, packed, self.position)
                    self.position, size = stop, size + len(packed)
                    if len(records) >= FETCH_RECORDS or size >= BATCH_BYTES:
                        break
        self.lag = max(end - self.position, 0)
        return records


class _Ownership:
    """The right to write the shard's state. Making one fences every earlier one."""

    partitions = existing = 1

    def __init__(self, log: LocalLog) -> None:
        self._log = log
        with log.database.writing() as db:
            db.execute("UPDATE shard SET owner = owner + 1")
            self._number = log.database.value("SELECT owner FROM shard")

    def _check(self) -> None:
        if self._log.database.value("SELECT owner FROM shard") != self._number:
            raise Fenced("a rebuild has taken the shard")

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(_OWNER_CHECK_SECONDS)
            self._check()

    async def commit(self, outbox: Outbox, offset: int, note: CommitNote) -> Firsts:
        def advance(db: sqlite3.Connection) -> None:
            self._check()
            db.execute("UPDATE shard SET committed = ?, note = ?", (offset, json.encode(note)))

        return self._log.write(outbox, advance)

    async def replace(self, states: Outbox) -> None:
        self._log.write(states, lambda _: self._check())
