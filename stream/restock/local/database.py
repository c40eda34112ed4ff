"""A SQLite file that several threads and processes use, and locks that end with their process."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal

BUSY_SECONDS = 30
"""How long to wait for another process's write."""
_WAL_BYTES = 16 << 20
"""A write-ahead log that a snapshot has made larger is cut back to this."""


class Database:
    """An SQLite file in write-ahead mode, where readers never wait.

    A commit under `FULL` is on disk before it returns.
    """

    def __init__(self, path: Path, synchronous: Literal["FULL", "NORMAL"]) -> None:
        self._path, self._synchronous = path, synchronous
        self._connections: dict[int, sqlite3.Connection] = {}
        self._turn = threading.Lock()  # SQLite's own waiting is a sleep of up to 100 ms.

    @property
    def connection(self) -> sqlite3.Connection:
        """This thread's connection."""
        if (db := self._connections.get(threading.get_ident())) is None:
            db = sqlite3.connect(self._path, BUSY_SECONDS, isolation_level=None, check_same_thread=False)
            db.executescript(
                f"PRAGMA journal_mode = WAL; PRAGMA synchronous = {self._synchronous}; PRAGMA fullfsync = ON;"
                f"PRAGMA journal_size_limit = {_WAL_BYTES}"
            )
            self._connections[threading.get_ident()] = db
        return db

    def value(self, query: str, *parameters: object) -> Any:
        """The first value of the first row, or None."""
        rows = self.connection.execute(query, parameters).fetchall()
        return rows[0][0] if rows else None

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction. Do not await inside it."""
        with self._turn, self.connection as db:
            db.execute("BEGIN IMMEDIATE")
            yield db

    def close(self) -> None:
        while self._connections:
            self._connections.popitem()[1].close()


class Held(Exception):
    """Another process, or another part of this one, holds the lock."""


@contextmanager
def lock(path: Path, seconds: float = 1) -> Iterator[None]:
    """Hold an exclusive lock, or raise `Held`.

    It uses SQLite's, which works on every system and ends with the process.
    """
    with closing(sqlite3.connect(path, seconds, isolation_level=None, check_same_thread=False)) as db:
        try:
            db.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise Held from None
            raise
        yield


def is_locked(path: Path) -> bool:
    try:
        with lock(path, seconds=0.05):
            return False
    except Held:
        return True
