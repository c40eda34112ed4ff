"""The transaction that makes a shard's decisions, state and input offset visible together, or not at all."""

import asyncio
import os
import socket
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime

from aiokafka import AIOKafkaProducer
from msgspec import structs

from restock.bus.cache import point_key
from restock.bus.connection import Kafka
from restock.bus.producer import WRITE_SECONDS
from restock.bus.records import SPREAD, Outbox, partition_of, write
from restock.bus.status import Note
from restock.contract.decisions import Anomaly, ApprovedOrder, ReorderPoint, Trigger
from restock.contract.events import Tick, encode
from restock.engine import lists, snapshot
from restock.engine.calendar import to_datetime
from restock.engine.shard import Engine
from restock.worker import state
from restock.worker.shard import Shard, Uncommitted

POINTS_AT_ONCE = 5000
"""As objects, a large shard's points would take more memory than its beliefs."""
COMMIT_DEBT = 10
"""Reading one more transaction back costs a restore about as much as this many events."""


def transactional_id(kafka: Kafka, partition: int) -> str:
    """Names the shard and not the worker, so that each new owner fences the last."""
    return f"{kafka.prefix}.shard-{partition}"


def _cache_entries(prefix: str, points: Iterable[ReorderPoint]) -> list[tuple[bytes, bytes]]:
    return [(point_key(prefix, point.location, point.sku), encode(point)) for point in points]


def every_point(prefix: str, engine: Engine) -> dict[bytes, bytes]:
    rows, entries = engine.state.all_rows(), dict[bytes, bytes]()
    for start in range(0, len(rows), POINTS_AT_ONCE):
        entries.update(_cache_entries(prefix, lists.points(engine.state, rows[start : start + POINTS_AT_ONCE])))
    return entries


class Committer:
    def __init__(self, kafka: Kafka, producer: AIOKafkaProducer, counts: Mapping[str, int]) -> None:
        self._kafka, self._names, self._producer, self._counts = kafka, kafka.names, producer, counts

    async def commit(self, shard: Shard, *, with_snapshot: bool, with_tick: bool = False) -> dict[bytes, bytes]:
        """Return the changed points, for the cache. After any error the shard must be dropped and restored."""
        partition = shard.place.partition
        done, shard.uncommitted = shard.uncommitted, Uncommitted()
        outbox, entries = self._decisions(partition, done), {}
        while points := shard.engine.changed_points(POINTS_AT_ONCE):
            for point, (key, value) in zip(points, _cache_entries(self._kafka.prefix, points), strict=True):
                entries[key] = value
                home = partition_of(point.sku, self._counts[self._names.points])
                outbox.to(self._names.points, home).append((key, value, ()))
        if with_tick:
            headers = ((SPREAD, b"%d" % shard.partitions),)
            outbox.to(self._names.events, partition).append((None, encode(Tick()), headers))
        offsets = {shard.place: (shard.offset, encode(_note(shard)).decode())}

        async with asyncio.timeout(WRITE_SECONDS):
            await self._producer.begin_transaction()
            stored_at, _, _ = await asyncio.gather(
                self._snapshot(shard) if with_snapshot else self._journal(shard, done),
                outbox.send(self._producer),
                self._producer.send_offsets_to_transaction(offsets, self._names.progress_group),
            )
            await self._producer.commit_transaction()
        if with_snapshot:
            await state.trim(self._kafka, partition, stored_at)
        return entries

    async def _journal(self, shard: Shard, done: Uncommitted) -> int:
        shard.debt += COMMIT_DEBT
        records = state.journal_records(done.raised, state.Progress(shard.offset, shard.live))
        return await write(self._producer, self._names.state, shard.place.partition, records)

    async def _snapshot(self, shard: Shard) -> int:
        shard.header = structs.replace(shard.header, version=state.VERSION, offset=shard.offset)
        shard.debt = 0
        with tempfile.TemporaryFile() as file:
            snapshot.write(shard.engine, file)
            records = state.snapshot_records(shard.header, shard.live, file)
            return await write(self._producer, self._names.state, shard.place.partition, records)

    def _decisions(self, partition: int, done: Uncommitted) -> Outbox:
        outbox, names = Outbox(), self._names
        triggers = [raised.trigger for raised in done.raised]
        keyed: dict[str, Sequence[Trigger | ApprovedOrder | Anomaly]] = {
            names.reorders: triggers,
            names.orders: done.orders,
            names.anomalies: done.anomalies,
        }
        for topic, decisions in keyed.items():
            for decision in decisions:
                home = partition_of(decision.sku, self._counts[topic])
                outbox.to(topic, home).append((decision.sku.encode(), encode(decision), ()))
        rejected = outbox.to(names.rejected, partition % self._counts[names.rejected])
        rejected += [(None, encode(rejection), ()) for rejection in done.rejections]
        for home, record in done.forwards:
            outbox.to(names.events, home).append(record)
        return outbox


def _note(shard: Shard) -> Note:
    engine = shard.engine
    silent = engine.silent_locations()
    return Note(
        worker=f"{socket.gethostname()}:{os.getpid()}",
        committed_at=datetime.now(UTC),
        clock=None if engine.clock is None else to_datetime(engine.clock),
        series=len(engine.series),
        silent=len(silent),
        some_silent=[location[:40] for location in silent[:10]],
    )
