"""The transaction that makes a shard's decisions, state and input offset visible together, or not at all."""

import logging
import os
import socket
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime

import numpy as np
from msgspec import structs

from restock.contract.decisions import ReorderPoint
from restock.contract.events import Tick, encode
from restock.engine import snapshot
from restock.engine.calendar import to_datetime
from restock.engine.shard import Engine
from restock.runtime import stored
from restock.runtime.log import CommitNote, Log, Ownership
from restock.runtime.read_model import Points, point_key
from restock.runtime.records import SPREAD, Place, Record, new_outbox, partition_of
from restock.runtime.shard import Shard, Uncommitted
from restock.runtime.streams import EVENTS, POINTS, REJECTED, STATE
from restock.views.points import changed_points, points

logger = logging.getLogger(__name__)
POINTS_AT_ONCE = 5000
"""How many reorder points are objects at a time. All of a large shard's would take more memory than its beliefs."""
COMMIT_DEBT = 10
"""Reading one more transaction back costs a restore about as much as this many events."""


def _encoded(prefix: str, some: Iterable[ReorderPoint]) -> Points:
    return {point_key(prefix, point.location, point.sku): encode(point) for point in some}


def every_point(prefix: str, engine: Engine) -> Points:
    rows, found = np.arange(len(engine.series)), Points()
    for start in range(0, len(rows), POINTS_AT_ONCE):
        found |= _encoded(prefix, points(engine, rows[start : start + POINTS_AT_ONCE]))
    return found


class Committer:
    def __init__(self, log: Log, ownership: Ownership, counts: Mapping[str, int]) -> None:
        """`counts` has each stream's number of partitions."""
        self._log, self._ownership, self._counts = log, ownership, counts

    async def commit(self, shard: Shard, *, with_snapshot: bool, with_tick: bool = False) -> Points:
        """Commit what the shard has decided, and return the changed points for the read model.

        After any error the shard must be dropped and restored.
        """
        shard.note_figures()
        done, shard.uncommitted = shard.uncommitted, Uncommitted()
        outbox, state = self._decisions(shard.place.partition, done), Place(STATE, shard.place.partition)
        changed = self._changed_points(shard.engine, outbox)
        if with_tick:
            outbox[shard.place].append((None, encode(Tick()), ((SPREAD, b"%d" % shard.partitions),)))
        if not with_snapshot:
            shard.debt += COMMIT_DEBT
            outbox[state] += stored.journal_records(done.journal, stored.Progress(shard.offset, shard.live))
            await self._ownership.commit(outbox, shard.offset, note_of(shard))
            return changed
        shard.header = structs.replace(shard.header, offset=shard.offset, settings=shard.engine.settings)
        shard.debt = 0
        records = stored.snapshot_records(shard.header, shard.live, snapshot.pieces(shard.engine))
        firsts = await self._ownership.commit({**outbox, state: records}, shard.offset, note_of(shard))
        await trim(self._log, state, firsts[state])
        return changed

    def _decisions(self, partition: int, done: Uncommitted) -> dict[Place, list[Record]]:
        outbox = new_outbox()
        for stream, decisions in done.decisions.items():
            for decision in decisions:
                outbox[self._place(stream, decision.sku)].append((decision.sku.encode(), encode(decision), ()))
        for rejection in done.rejections:
            outbox[Place(REJECTED, partition % self._counts[REJECTED])].append((None, encode(rejection), ()))
        for home, record in done.forwards:
            outbox[Place(EVENTS, home)].append(record)
        return outbox

    def _changed_points(self, engine: Engine, outbox: dict[Place, list[Record]]) -> Points:
        changed = Points()
        while batch := changed_points(engine, POINTS_AT_ONCE):
            changed |= (some := _encoded(self._log.prefix, batch))
            if POINTS in self._counts:
                for point, (key, value) in zip(batch, some.items(), strict=True):
                    outbox[self._place(POINTS, point.sku)].append((key, value, ()))
        return changed

    def _place(self, stream: str, sku: str) -> Place:
        return Place(stream, partition_of(sku, self._counts[stream]))


async def trim(log: Log, state: Place, snapshot_offset: int) -> None:
    """Delete what a committed snapshot has made needless. Failing to costs only time at the next restore."""
    try:
        await log.trim(state, snapshot_offset)
    except log.failures as error:
        logger.warning("could not delete old state: %r", error, extra={"partition": state.partition})


def note_of(shard: Shard) -> CommitNote:
    engine = shard.engine
    silent = engine.silent_locations()
    return CommitNote(
        worker=f"{socket.gethostname()}:{os.getpid()}",
        committed_at=datetime.now(UTC),
        clock=None if engine.clock is None else to_datetime(engine.clock),
        series=len(engine.series),
        silent=len(silent),
        some_silent=[location[:40] for location in silent[:10]],
        relearning=engine.late.pending,
    )
