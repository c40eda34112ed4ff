"""Prometheus metrics. Counters count what has been committed."""

import math
from collections.abc import Callable
from contextlib import suppress

from prometheus_client import Counter, Gauge, Histogram

from restock.runtime.shard import Shard, Uncommitted
from restock.runtime.streams import DECISIONS

STALE_SECONDS = 5
"""A broker answers a waiting reader twice a second. After this long with no answer, the lag is not known."""
_BY = ["partition"]
EVENTS = Counter("restock_events", "Records read from the events topic.", _BY)
REJECTED = Counter("restock_rejected", "Records that were not used.", _BY)
FORWARDED = Counter("restock_forwarded", "Records sent on to another partition.", _BY)
DECIDED = {kind.stream: Counter(f"restock_{kind.attribute}", "Decisions committed.", _BY) for kind in DECISIONS}
SNAPSHOTS = Counter("restock_snapshots", "Snapshots written.", _BY)
RESTARTS = Counter("restock_shard_restarts", "Times that a shard was dropped and restored after an error.", _BY)
COMMIT = Histogram("restock_commit_seconds", "Time that a commit took.", _BY)
LAG = Gauge("restock_lag", "Offsets of the events topic still to read. NaN while that is not known.", _BY)
STALLED = Gauge("restock_stalled_seconds", "Since the log last answered, or the shard last made progress.", _BY)
SERIES = Gauge("restock_series", "Series in the shard.", _BY)
CLOCK = Gauge("restock_clock_seconds", "The latest arrival, in seconds since 1970.", _BY)
SILENT = Gauge("restock_silent_locations", "Locations whose tills were silent in the last closed period.", _BY)
REDIS_UP = Gauge("restock_redis_up", "1 if the shard's points are being written to Redis.", _BY)


def count(partition: int, done: Uncommitted, seconds: float, with_snapshot: bool) -> None:
    EVENTS.labels(partition).inc(done.records)
    REJECTED.labels(partition).inc(len(done.rejections))
    FORWARDED.labels(partition).inc(len(done.forwards))
    for stream, counter in DECIDED.items():
        counter.labels(partition).inc(len(done.decisions[stream]))
    SNAPSHOTS.labels(partition).inc(with_snapshot)
    COMMIT.labels(partition).observe(seconds)


def watch(partition: int, stalled: Callable[[], float], lag: Callable[[], int | None]) -> None:
    """Have the lag and the stall worked out when they are read, so that they are right while the runner is stuck."""
    STALLED.labels(partition).set_function(stalled)
    LAG.labels(partition).set_function(
        lambda: math.nan if (known := lag()) is None or stalled() > STALE_SECONDS else known
    )


def observe(shard: Shard, *, views_up: bool) -> None:
    partition, engine = shard.place.partition, shard.engine
    if engine.clock is not None:
        CLOCK.labels(partition).set(engine.clock / 1e6)
    SERIES.labels(partition).set(len(engine.series))
    SILENT.labels(partition).set(len(engine.silent_locations()))
    REDIS_UP.labels(partition).set(views_up)


def forget(partition: int) -> None:
    """Remove a shard's gauges, which its next owner will report."""
    for gauge in (LAG, STALLED, SERIES, CLOCK, SILENT, REDIS_UP):
        with suppress(KeyError):
            gauge.remove(partition)
