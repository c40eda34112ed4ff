"""Replacing every shard's state with one learned afresh from the log.

Beliefs come from the events that the runners have committed, in the order in which they happened. Stock, orders and
triggers come from the old state. No decision is emitted, and events not yet committed are left for the runners.
"""

import math
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from restock.contract.events import Batch, Tick
from restock.contract.settings import Settings
from restock.engine import snapshot
from restock.engine.calendar import Calendar
from restock.engine.shard import Engine
from restock.runtime import shard, stored
from restock.runtime.log import Log, until
from restock.runtime.records import Place, Record, partition_of
from restock.runtime.routing import Router
from restock.runtime.streams import EVENTS, STATE
from restock.runtime.timeline import Timeline


@dataclass(frozen=True)
class Rebuilt:
    partitions: int
    series: int
    events: int
    strays: int


@dataclass(frozen=True)
class _Old:
    """A shard as it stood, with its engine set aside in a file."""

    header: stored.Header
    progress: stored.Progress
    clock: int | None
    file: Path

    @property
    def partitions(self) -> int:
        return self.header.routing[-1][1]


async def rebuild(log: Log, settings: Settings, partitions: int | None, say: Callable[[str], None]) -> Rebuilt:
    async with log.explained(), log.rebuilding(partitions) as rebuilding:
        partitions = rebuilding.partitions
        with tempfile.TemporaryDirectory(prefix="restock-") as name:
            folder = Path(name)
            olds = [await _set_aside(log, each, partitions, settings, folder) for each in range(partitions)]
            with closing(Timeline(folder / "events", Calendar(settings), partitions)) as timeline:
                events = 0
                for partition, old in enumerate(olds):
                    say(f"Reading partition {partition}")
                    events += await _read_events(log, partition, old, timeline)
                strays = timeline.finish(max(old.clock or 0 for old in olds))
                series, states = 0, {}
                for partition in range(partitions):
                    say(f"Learning shard {partition}")
                    series += _learn(partition, olds, timeline, settings, file := folder / f"new-{partition}")
                    states[Place(STATE, partition)] = _new_state(partition, olds, settings, file)
            await rebuilding.replace(states)
    return Rebuilt(partitions, series, events, strays)


async def _set_aside(log: Log, partition: int, partitions: int, settings: Settings, folder: Path) -> _Old:
    old = await shard.restore(log, partition) or await shard.create(log, partition, partitions, settings)
    with (file := folder / f"old-{partition}").open("wb") as opened:
        snapshot.write(old.engine, opened)
    return _Old(old.header, stored.Progress(old.offset, old.live), old.engine.clock, file)


async def _read_events(log: Log, partition: int, old: _Old, timeline: Timeline) -> int:
    """Those that the shard took as its own, under the partition count of their day. The rest it forwarded."""
    events, stops = 0, [*(start for start, _ in old.header.routing[1:]), old.progress.offset]
    async with log.reader(Place(EVENTS, partition), 0) as reader:
        for (_, partitions), stop in zip(old.header.routing, stops, strict=True):
            router = Router(partition, partitions, old.header.born, old.header.names_checked_from)
            async for records in until(reader, stop):
                timeline.add(batch := router.sort(records).batch)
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


def _new_state(partition: int, olds: list[_Old], settings: Settings, file: Path) -> Iterator[Record]:
    old, partitions = olds[partition], len(olds)
    offset, live = old.progress.offset, any(source.progress.live for source in _sources(partition, olds))
    routing = old.header.routing + ([] if old.partitions == partitions else [(offset, partitions)])
    header = structs.replace(old.header, routing=routing, offset=offset, settings=settings)
    with file.open("rb") as opened:
        yield from stored.snapshot_records(header, live, opened)
