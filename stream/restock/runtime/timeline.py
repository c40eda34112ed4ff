"""Events put in the order in which they happened, on disk, so that a log may be larger than memory."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from restock.contract.events import Batch, Sale, Tick, decode, encode, sku_of
from restock.engine.calendar import DAY, Calendar, to_datetime
from restock.files.sales.days_covered import stray_days
from restock.runtime.records import partition_of

_EVERY_SHARD = -1
_BATCH = 50_000
_PLENTY_A_DAY = 10_000


class Timeline:
    def __init__(self, file: Path, calendar: Calendar, partitions: int) -> None:
        self._calendar, self._partitions = calendar, partitions
        self._sales_by_day: Counter[int] = Counter()
        self._start = 0
        self._db = sqlite3.connect(file)
        self._db.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
            "CREATE TABLE events (shard INTEGER, at INTEGER, is_sale INTEGER, json BLOB)"
        )

    def add(self, batch: Batch) -> None:
        """Each event will arrive as it happened. One dated ahead keeps its arrival, and so its fate."""
        rows = []
        for event, at in zip(batch.events, batch.arrivals, strict=True):
            if isinstance(event, Tick):
                continue
            if event.time is not None:
                at = min(at, self._calendar.instant(event.time, event.location))
            if is_sale := isinstance(event, Sale):
                self._sales_by_day[max(0, at // DAY)] += 1
            shard = _EVERY_SHARD if (sku := sku_of(event)) is None else partition_of(sku, self._partitions)
            rows.append((shard, at, is_sale, encode(event)))
        self._db.executemany("INSERT INTO events VALUES (?, ?, ?, ?)", rows)

    def finish(self, now: int) -> int:
        """Leave out sales dated months before the rest, and return how many. Other events wait for the first sale."""
        dates = {day: to_datetime(day * DAY).date() for day in self._sales_by_day}
        counts = pl.DataFrame({"date": dates.values(), "n": self._sales_by_day.values()}, {"date": pl.Date, "n": int})
        days = counts.select(pl.col("date").repeat_by(pl.col("n").clip(None, _PLENTY_A_DAY)).explode())["date"]
        strays = stray_days(days, now) if dates else {}
        first_day = min((day for day, date in dates.items() if date not in strays), default=now // DAY)
        left_out = self._db.execute("DELETE FROM events WHERE is_sale AND at < ?", [first_day * DAY]).rowcount
        (first,) = self._db.execute("SELECT min(at) FROM events WHERE is_sale").fetchone()
        self._start = now if first is None else first
        self._db.execute("CREATE INDEX by_time ON events (shard, at)")
        return left_out

    def batches(self, shard: int) -> Iterator[Batch]:
        rows = self._db.execute(
            "SELECT at, json FROM events WHERE shard IN (?, ?) ORDER BY at, rowid", [shard, _EVERY_SHARD]
        )
        while some := rows.fetchmany(_BATCH):
            yield Batch(
                [decode(json, check_names=False) for _, json in some],
                [max(at, self._start) for at, _ in some],
                range(len(some)),
            )

    def close(self) -> None:
        self._db.close()
