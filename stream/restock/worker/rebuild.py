"""Replacing every shard's state with one learned afresh from the events topic.

Beliefs come from the events that the workers have committed, in the order in which they happened. Stock, orders and
triggers come from the old state. No decision is emitted, and events not yet committed are left for the workers.
"""

import math
import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from aiokafka import TopicPartition
from msgspec import structs

from restock.bus import status, topics
from restock.bus.connection import Kafka
from restock.bus.producer import open_producer
from restock.bus.reader import extents, open_reader
from restock.bus.records import partition_of, write
from restock.contract.errors import InputError
from restock.contract.events import Batch, Tick
from restock.contract.settings import Settings
from restock.engine import snapshot
from restock.engine.calendar import Calendar
from restock.engine.shard import Engine
from restock.worker import shard, state
from restock.worker.commit import transactional_id
from restock.worker.intake import Intake
from restock.worker.timeline import Timeline

TRANSACTION_SECONDS = 900
"""The most that a broker allows by default."""


@dataclass(frozen=True)
class Rebuilt:
    partitions: int
    series: int
    events: int
    strays: int


@dataclass(frozen=True)
class _Old:
    """A shard as it stood, with its engine set aside in a file."""

    header: state.Header
    progress: state.Progress
    clock: int | None
    file: Path

    @property
    def partitions(self) -> int:
        return self.header.routing[-1][1]


async def rebuild(kafka: Kafka, settings: Settings, partitions: int | None, say: Callable[[str], None]) -> Rebuilt:
    async with kafka.explained():
        partitions = await _prepare(kafka, partitions)
        # A rebuild that was killed has left its transaction open, and this settles it.
        async with open_producer(kafka, _own_id(kafka)):
            await _fence(kafka, partitions)
        ends = await _state_ends(kafka, partitions)
        with tempfile.TemporaryDirectory(prefix="restock-") as name:
            folder = Path(name)
            olds = [await _set_aside(kafka, each, partitions, settings, folder) for each in range(partitions)]
            with closing(Timeline(folder / "events", Calendar(settings), partitions)) as timeline:
                events = 0
                for partition, old in enumerate(olds):
                    say(f"Reading partition {partition}")
                    events += await _read_events(kafka, partition, old, timeline)
                strays = timeline.finish(max(old.clock or 0 for old in olds))
                series = 0
                for partition in range(partitions):
                    say(f"Learning shard {partition}")
                    series += _learn(partition, olds, timeline, settings, folder / f"new-{partition}")
            await _replace_state(kafka, olds, ends, folder)
        # Last, because no worker starts while this topic and the events topic differ.
        async with kafka.admin() as admin:
            await topics.grow(admin, kafka.names.shards, partitions)
    return Rebuilt(partitions, series, events, strays)


async def _prepare(kafka: Kafka, partitions: int | None) -> int:
    names = kafka.names
    async with kafka.admin() as admin:
        if (count := (await topics.partition_counts(admin)).get(names.events)) is None:
            raise InputError(f"there is no topic {names.events} at {kafka.broker}, so nothing to rebuild from")
        if (partitions := partitions or count) < count:
            raise InputError(f"{names.events} has {count} partitions, and Kafka cannot take any away")
        if workers := await status.worker_count(admin, kafka):
            raise InputError(f"{workers} worker(s) are running: stop them first. A killed one counts for some seconds")
        for partition, held in enumerate(await extents(kafka, _places(names.events, count))):
            if held.start:
                raise InputError(
                    f"the first {held.start:,} records of partition {partition} of {names.events} have been deleted, "
                    "so beliefs cannot be rebuilt from it. The workers can go on as they were"
                )
        await topics.ensure_all(admin, kafka, None)
        for topic in (names.events, names.state):
            await topics.grow(admin, topic, partitions)
    return partitions


def _own_id(kafka: Kafka) -> str:
    return f"{kafka.prefix}.rebuild"


def _places(topic: str, partitions: int) -> list[TopicPartition]:
    return [TopicPartition(topic, partition) for partition in range(partitions)]


async def _state_ends(kafka: Kafka, partitions: int) -> list[int]:
    return [held.stop for held in await extents(kafka, _places(kafka.names.state, partitions))]


async def _fence(kafka: Kafka, partitions: int) -> None:
    for partition in range(partitions):
        async with open_producer(kafka, transactional_id(kafka, partition)):
            pass


async def _set_aside(kafka: Kafka, partition: int, partitions: int, settings: Settings, folder: Path) -> _Old:
    old = await shard.restore(kafka, partition, lambda: None) or await shard.create(
        kafka, partition, partitions, settings
    )
    with (file := folder / f"old-{partition}").open("wb") as opened:
        snapshot.write(old.engine, opened)
    return _Old(old.header, state.Progress(old.offset, old.live), old.engine.clock, file)


async def _read_events(kafka: Kafka, partition: int, old: _Old, timeline: Timeline) -> int:
    """Those that the shard took as its own, under the partition count of their day. The rest it forwarded."""
    events, stops = 0, [*(start for start, _ in old.header.routing[1:]), old.progress.offset]
    async with open_reader(kafka, TopicPartition(kafka.names.events, partition), 0) as reader:
        for (_, partitions), stop in zip(old.header.routing, stops, strict=True):
            intake = Intake(partition, partitions, old.header.born)
            async for records in reader.until(stop):
                timeline.add(batch := intake.sort(records).batch)
                events += len(batch.events)
    return events


def _sources(partition: int, olds: list[_Old]) -> list[_Old]:
    """The old shards that may hold some of a new one's SKUs."""
    return [
        old
        for number, old in enumerate(olds)
        if old.clock is not None and (number - partition) % math.gcd(old.partitions, len(olds)) == 0
    ]


def _learn(partition: int, olds: list[_Old], timeline: Timeline, settings: Settings, file: Path) -> int:
    engine, sources = Engine(settings), _sources(partition, olds)
    if sources:
        # The slowest clock, so that what its shard has yet to read does not become late.
        clock = min(old.clock or 0 for old in sources)
        for batch in timeline.batches(partition):
            engine.recover(batch, [])
        engine.recover(Batch([Tick()], [clock], [0]), [])
    for old in sources:
        with old.file.open("rb") as opened:
            engine.carry_over(snapshot.read(opened), lambda sku: partition_of(sku, len(olds)) == partition)
    with file.open("wb") as opened:
        snapshot.write(engine, opened)
    return len(engine.series)


async def _replace_state(kafka: Kafka, olds: list[_Old], ends: list[int], folder: Path) -> None:
    """All shards or none, and only if no worker has written since their state was read."""
    partitions, expected = len(olds), list(ends)
    async with open_producer(kafka, _own_id(kafka), TRANSACTION_SECONDS) as producer, producer.transaction():
        for partition, old in enumerate(olds):
            offset, live = old.progress.offset, any(source.progress.live for source in _sources(partition, olds))
            routing = old.header.routing + ([] if old.partitions == partitions else [(offset, partitions)])
            header = structs.replace(old.header, version=state.VERSION, routing=routing, offset=offset)
            with (file := folder / f"new-{partition}").open("rb") as opened:
                await write(producer, kafka.names.state, partition, state.snapshot_records(header, live, opened))
            expected[partition] += state.snapshot_length(file.stat().st_size)
        # A worker that starts after this waits for the transaction to end. One that started before can write no more.
        await _fence(kafka, partitions)
        if await _state_ends(kafka, partitions) != expected:
            raise InputError("a worker ran during the rebuild, so nothing was changed: stop it, and rebuild again")
    for partition, end in enumerate(ends):
        await state.trim(kafka, partition, end)
