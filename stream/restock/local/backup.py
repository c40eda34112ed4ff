"""A data folder's log as one file, copied while the server runs, and a folder made from such a file."""

import secrets
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from msgspec import json

from restock.contract.errors import InputError
from restock.local import batches
from restock.local.log import LOG_FILE, SERVER_LOCK, LocalLog
from restock.runtime.records import RUN_OF_OFFSETS
from restock.runtime.streams import ACTIVITY, KEPT, Restored

_SUFFIX_LETTERS = "23456789BCDFGHJKMNPQRSTVWXZ"
"""None is easily misread, and they spell no words."""


def back_up(log: LocalLog, file: Path) -> None:
    """Copy the log, as of one moment, to `file`. An existing file is replaced only once the copy is whole."""
    if file.resolve().parent == log.folder.resolve() or (file.parent / SERVER_LOCK).exists():
        raise InputError(f"{file} is inside a data folder: keep the backup elsewhere")
    if file.exists():
        with closing(_open_backup(file)):
            pass
    _copy(log.database.connection, file)


def restore(file: Path, folder: Path) -> None:
    if any((folder / name).exists() for name in (LOG_FILE, f"{LOG_FILE}-wal")):
        raise InputError(f"{folder} holds restock data already: restore to a new folder, or move that one away first")
    with closing(_open_backup(file)) as backup:
        if backup.execute("PRAGMA quick_check").fetchone() != ("ok",):
            raise InputError(f"{file} is damaged: use an earlier backup")
        _copy(backup, folder / LOG_FILE, as_new_log=True)


def _open_backup(file: Path) -> sqlite3.Connection:
    try:
        backup = sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True)
        backup.execute("SELECT log_id FROM shard")
    except sqlite3.DatabaseError as error:
        raise InputError(f"{file} is not a restock backup: {error}") from None
    return backup


def _copy(source: sqlite3.Connection, file: Path, as_new_log: bool = False) -> None:
    partial = file.with_name(f"{file.name}.{secrets.token_hex(4)}.partial")
    try:
        file.parent.mkdir(0o700, parents=True, exist_ok=True)
        partial.touch(0o600)
        with closing(sqlite3.connect(partial)) as copy:
            source.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")
            if as_new_log:
                _part_ways(copy)
        partial.replace(file)
    except (sqlite3.DatabaseError, OSError) as error:
        raise InputError(f"cannot write {file}: {error}") from None
    finally:
        if partial.exists():
            partial.unlink()


def _part_ways(db: sqlite3.Connection) -> None:
    """Give a restored log a new id, and start its decisions at offsets above any that the original can have used.

    The original went on after the backup. A consumer that resumes from a position there must skip no new decision,
    and a supplier must not get one of the original's order numbers again.
    """
    with db:
        db.execute("UPDATE shard SET log_id = ?", [secrets.token_hex(8)])
        for kind in KEPT:
            (end,) = db.execute("SELECT coalesce(max(stop), 0) FROM batches WHERE stream = ?", [kind.stream]).fetchone()
            stop = max(int(time.time()), end // RUN_OF_OFFSETS + 1) * RUN_OF_OFFSETS + end % RUN_OF_OFFSETS
            db.execute("INSERT INTO batches VALUES (?, ?, ?, 0, ?)", (kind.stream, end, stop, batches.EMPTY))
            if kind is ACTIVITY:
                restored = Restored("".join(secrets.choice(_SUFFIX_LETTERS) for _ in range(4)))
                ((_, packed),) = batches.pack([(None, json.encode(restored), ())])
                row = kind.stream, stop, stop + 1, time.time_ns() // 1_000_000, packed
                db.execute("INSERT INTO batches VALUES (?, ?, ?, ?, ?)", row)
