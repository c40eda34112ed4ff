"""The read model in a SQLite file of its own, which may be deleted while the server is stopped."""

import asyncio
import sqlite3
import time
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from msgspec import json

from restock.local.database import Database
from restock.runtime.read_model import Bounds, Points, Pulse, ReadModel, Scan, Shards, Slice, just_after

VIEWS_FILE = "views.sqlite"
_KEYS_A_QUERY = 900
"""Older versions of SQLite allow 999 parameters."""
_TABLES = {
    "source": "(id TEXT)",
    "pulse": "(partition INTEGER PRIMARY KEY, pulse BLOB, listed INTEGER)",
    "stored": "(key BLOB PRIMARY KEY, value BLOB)",
    "filed": "(key BLOB PRIMARY KEY, members BLOB)",
    "lists": "(name TEXT, position BLOB, entry BLOB, words BLOB, PRIMARY KEY (name, position)) WITHOUT ROWID",
    "marks": "(subject TEXT PRIMARY KEY, batch TEXT, mark TEXT, expires REAL)",
}
_WITHIN = "FROM lists WHERE name = ? AND position BETWEEN ? AND ?"
_STORE = "INSERT INTO stored VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value"


class LocalViews(ReadModel):
    """The read model in SQLite.

    Only the server that holds the folder opens it, so there is no other writer to fence.
    """

    prefix = "restock"
    failures = (sqlite3.OperationalError,)

    def __init__(self, folder: Path, log_id: str) -> None:
        """What was written from another log, or by another version of restock, is thrown away."""
        self.name, source = str(folder / VIEWS_FILE), f"{log_id} {version('restock')}"
        self._database = Database(folder / VIEWS_FILE, "NORMAL")
        if not self._database.value("PRAGMA user_version") or self._database.value("SELECT id FROM source") != source:
            with self._database.writing() as db:
                for table, columns in _TABLES.items():
                    db.execute(f"DROP TABLE IF EXISTS {table}")
                    db.execute(f"CREATE TABLE {table} {columns}")
                db.execute("CREATE INDEX by_expiry ON marks (expires)")
                db.execute("INSERT INTO source VALUES (?)", [source])
                db.execute("PRAGMA user_version = 1")

    async def claim(self, partition: int) -> "LocalViews":
        return self

    async def write(self, points: Points, cards: Slice | None) -> bool:
        if points or cards:
            with self._database.writing() as db:
                db.executemany(_STORE, points.items())
                if cards:
                    self._write_slice(db, cards)
            await asyncio.sleep(0)
        return True

    def _write_slice(self, db: sqlite3.Connection, cards: Slice) -> None:
        listed = self._database.value("SELECT listed FROM pulse") or 0
        for series, card, members in cards.cards:
            db.execute(_STORE, (key := self.card_key(series), card))
            if (old := self._database.value("SELECT members FROM filed WHERE key = ?", key) or b"") != members:
                before, after = _rows(old), _rows(members)
                db.executemany("DELETE FROM lists WHERE name = ? AND position = ?", (row[:2] for row in before - after))
                db.executemany("REPLACE INTO lists VALUES (?, ?, ?, ?)", after - before)
                db.execute("REPLACE INTO filed VALUES (?, ?)", (key, members))
                listed += not old
        db.execute("REPLACE INTO pulse VALUES (0, ?, ?)", (json.encode(cards.pulse), listed))

    async def shards(self) -> Shards:
        rows = self._database.connection.execute("SELECT pulse, listed FROM pulse").fetchall()
        return Shards([json.decode(pulse, type=Pulse) for pulse, _ in rows], sum(listed for _, listed in rows))

    async def marks(self, subjects: Sequence[str], batch: str, mark: str, seconds: int) -> list[str]:
        def write() -> list[str]:
            with self._database.writing() as db:
                db.execute("DELETE FROM marks WHERE expires < ?", [now := time.time()])
                db.executemany(
                    "INSERT INTO marks VALUES (?1, ?2, ?3, ?4) "
                    "ON CONFLICT (subject) DO UPDATE SET batch = ?2, mark = ?3, expires = ?4 WHERE batch != ?2",
                    ((subject, batch, mark, now + seconds) for subject in subjects),
                )
                return [self._database.value("SELECT mark FROM marks WHERE subject = ?", each) for each in subjects]

        return await asyncio.to_thread(write)

    async def close(self) -> None:
        """Do nothing. The runner outlasts the web server, so `Embedded` closes the file."""

    def close_file(self) -> None:
        self._database.close()

    async def _values(self, keys: list[bytes]) -> list[bytes | None]:
        found: dict[bytes, bytes] = {}
        for start in range(0, len(keys), _KEYS_A_QUERY):
            some = keys[start : start + _KEYS_A_QUERY]
            query = f"SELECT key, value FROM stored WHERE key IN ({','.join('?' * len(some))})"
            found.update(self._database.connection.execute(query, some))
            await asyncio.sleep(0)
        return list(map(found.get, keys))

    async def _scan(self, scan: Scan, limit: int) -> tuple[str, bytes | None]:
        """Find a list's entries.

        SQLite joins them into one value, since fetching each row would wait on the runner's thread.
        """
        (low, high), tests = scan.bounds, (*scan.fields, *scan.words)
        matching = _WITHIN + " AND instr(entry, ?)" * len(scan.fields) + " AND instr(words, ?)" * len(scan.words)
        ((text, count, last),) = self._database.connection.execute(
            f"SELECT group_concat(entry), count(*), max(position) FROM (SELECT * {matching} ORDER BY position LIMIT ?)",
            (scan.name, low, high, *tests, limit),
        ).fetchall()
        more = count == limit and self._database.value(
            f"SELECT 1 {matching} LIMIT 1", scan.name, just_after(last), high, *tests
        )
        return text or "", last if more else None

    async def _counts(self, index: str, bounds: list[Bounds]) -> list[int]:
        return [self._database.value(f"SELECT count(*) {_WITHIN}", index, *each) for each in bounds]

    async def _firsts(self, index: str, bounds: list[Bounds]) -> list[bytes | None]:
        query = f"SELECT entry {_WITHIN} ORDER BY position LIMIT 1"
        return [self._database.value(query, index, *each) for each in bounds]


def _rows(members: bytes) -> set[tuple[str | bytes, ...]]:
    lines = (line.split(b"\t") for line in members.split(b"\n")[:-1])
    return {(name.decode(), *rest) for name, *rest in lines}
