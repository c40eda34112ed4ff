"""One partition's engine: brought back from Kafka, then fed records."""

import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from aiokafka import ConsumerRecord, TopicPartition

from restock.bus import status
from restock.bus.connection import Kafka
from restock.bus.reader import extents, open_reader
from restock.bus.records import Record
from restock.contract.decisions import Anomaly, ApprovedOrder, Rejection
from restock.contract.errors import InputError
from restock.contract.events import encode
from restock.contract.settings import Settings
from restock.engine import snapshot
from restock.engine.calendar import DAY
from restock.engine.shard import Engine, Raised
from restock.worker import state
from restock.worker.intake import Intake, Sorted

QUOTED_CHARACTERS = 2000
"""Of a rejected record. The whole of it stays in the events topic."""


@dataclass
class Uncommitted:
    records: int = 0
    raised: list[Raised] = field(default_factory=list)
    orders: list[ApprovedOrder] = field(default_factory=list)
    anomalies: list[Anomaly] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    forwards: list[tuple[int, Record]] = field(default_factory=list)


class Shard:
    def __init__(self, place: TopicPartition, engine: Engine, header: state.Header, progress: state.Progress) -> None:
        self.place, self.engine, self.header = place, engine, header
        self.offset, self.live = progress.offset, progress.live
        self.uncommitted = Uncommitted()
        self.debt = 0
        """Roughly what a restore would have to do again since the last snapshot, in events."""
        self._intake = Intake(place.partition, self.partitions, header.born)

    @property
    def partitions(self) -> int:
        return self.header.routing[-1][1]

    def apply(self, records: Sequence[ConsumerRecord]) -> None:
        taken = self._take(records)
        outcome = self.engine.apply(taken.batch)
        self.live |= taken.live
        rejected = taken.rejected + [(line, cause, encode(event)) for line, cause, event in outcome.rejected]
        source = f"{self.place.topic}:{self.place.partition}"
        self.uncommitted.records += len(records)
        self.uncommitted.raised += outcome.raised
        self.uncommitted.orders += outcome.orders
        self.uncommitted.anomalies += outcome.anomalies
        self.uncommitted.forwards += taken.forwards
        self.uncommitted.rejections += [
            Rejection(source, line, cause[:QUOTED_CHARACTERS], value[:QUOTED_CHARACTERS].decode(errors="replace"))
            for line, cause, value in sorted(rejected)
        ]

    def recover(self, records: Sequence[ConsumerRecord], raised: Sequence[Raised]) -> None:
        self.engine.recover(self._take(records).batch, raised)

    def _take(self, records: Sequence[ConsumerRecord]) -> Sorted:
        taken = self._intake.sort(records)
        self.debt += len(records)
        if arrivals := taken.batch.arrivals:
            days = arrivals[-1] // DAY - (self.engine.clock or arrivals[0]) // DAY
            self.debt += max(0, days) * len(self.engine.series)
        return taken

    def tick_is_due(self, now: int) -> bool:
        """A period has ended with no event to close it. History alone must not be closed up to the present."""
        clock, calendar = self.engine.clock, self.engine.state.calendar
        return self.live and clock is not None and now >= calendar.closes_at(calendar.open_period(clock))


async def restore(kafka: Kafka, partition: int, on_progress: Callable[[], None]) -> Shard | None:
    """The shard as of its last commit, under the settings it had then. None if it has never committed."""
    with tempfile.TemporaryFile() as file:
        if (stored := await state.read(kafka, partition, file)) is None:
            return None
        engine = snapshot.read(file)
    place = TopicPartition(kafka.names.events, partition)
    (held,) = await extents(kafka, [place])
    if not held.start <= stored.header.offset <= stored.progress.offset <= held.stop:
        raise InputError(
            f"partition {partition} of {place.topic} holds offsets {held.start} to {held.stop}, but its shard needs "
            f"{stored.header.offset} to {stored.progress.offset}: events have been deleted. Restore the topic from a "
            "backup, or start afresh under another --topic-prefix with history, stock and open orders"
        )
    shard = Shard(place, engine, stored.header, stored.progress)
    async with open_reader(kafka, place, stored.header.offset) as reader:
        async for records in reader.until(stored.progress.offset):
            shard.recover(records, stored.raised)
            on_progress()
    return shard


async def create(kafka: Kafka, partition: int, partitions: int, settings: Settings) -> Shard:
    """A shard that will start from the first record of its partition."""
    async with kafka.admin() as admin:
        offset, _ = (await status.committed(admin, kafka)).get(partition, (0, ""))
    if offset:
        raise InputError(
            f"{kafka.names.state} has no state for partition {partition}, though decisions have been made from its "
            "events. Starting again would repeat every trigger. Restore the topic from a backup, or start afresh "
            "under another --topic-prefix with history, stock and open orders"
        )
    place = TopicPartition(kafka.names.events, partition)
    (held,) = await extents(kafka, [place])
    header = state.Header(state.VERSION, time.time_ns() // 1000, [(held.start, partitions)], held.start)
    return Shard(place, Engine(settings), header, state.Progress(held.start, live=False))
