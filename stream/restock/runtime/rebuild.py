"""Replacing every shard's state with one learned afresh from the log.

Beliefs come from the events that the runners have committed, in the order in which they happened. Stock, orders and
triggers come from the old state. Events not yet committed are left for the runners, which check every series as they
start.
"""

import math
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from msgspec import structs

from restock.contract.events import Batch, Tick
from restock.contract.settings import Settings
from restock.engine import snapshot
from restock.runtime import shard, stored
from restock.runtime.log import Log, Rebuilding
from restock.runtime.records import Place, Record, owner
from restock.runtime.replaying import replay, stretches
from restock.runtime.streams import STATE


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
    refused: set[int] = field(default_factory=set)

    @property
    def partitions(self) -> int:
        return self.header.routing[-1][1]


async def rebuild(log: Log, settings: Settings, partitions: int | None, say: Callable[[str], None]) -> Rebuilt:
    """Learn every shard from the log under `settings`, and replace the stored state. Until the end, nothing changes."""
    async with log.explained(), log.rebuilding(partitions) as rebuilding:
        partitions = rebuilding.partitions
        with tempfile.TemporaryDirectory(prefix="restock-") as name:
            olds = [await _set_aside(log, each, rebuilding, settings, Path(name)) for each in range(partitions)]
            totals, states = np.zeros(3, np.int64), {}
            for partition in range(partitions):
                say(f"Learning shard {partition}")
                totals += await _learn(log, partition, olds, settings, file := Path(name, f"new-{partition}"))
                states[Place(STATE, partition)] = _new_state(partition, olds, settings, file)
            await rebuilding.replace(states)
    return Rebuilt(partitions, *totals.tolist())


async def _set_aside(log: Log, partition: int, rebuilding: Rebuilding, settings: Settings, folder: Path) -> _Old:
    file, count = folder / f"old-{partition}", rebuilding.partitions
    if partition >= rebuilding.existing:
        return _Old(stored.new_header(0, count), stored.Progress(0, live=False), None, file)
    old = await shard.restore(log, partition) or await shard.create(log, partition, count, settings)
    with file.open("wb") as opened:
        opened.writelines(snapshot.pieces(old.engine))
    return _Old(old.header, stored.Progress(old.offset, old.live), old.engine.clock, file, old.engine.late.refused)


def _sources(partition: int, olds: list[_Old]) -> list[_Old]:
    """The old shards that may hold some of a new one's SKUs."""
    return [
        old
        for number, old in enumerate(olds)
        if old.clock is not None and (number - partition) % math.gcd(old.partitions, len(olds)) == 0
    ]


async def _learn(log: Log, partition: int, olds: list[_Old], settings: Settings, file: Path) -> tuple[int, int, int]:
    """Write one shard's new snapshot to `file`.

    Return the numbers of series, events, and events left out for their date.
    """
    pasts = {number: (old.header, old.progress.offset) for number, old in enumerate(olds)}
    past, refused = list(stretches(partition, len(olds), pasts)), set[int]().union(*(old.refused for old in olds))
    engine, events, strays, _ = await replay(log, partition, len(olds), past, settings, refused)
    engine.replay(False)
    for old in _sources(partition, olds):
        engine.apply(Batch([Tick()], [engine.clock or old.clock or 0], [0]))
        with old.file.open("rb") as opened:
            engine.carry_over(snapshot.read(opened), owner(partition, len(olds)))
    with file.open("wb") as opened:
        opened.writelines(snapshot.pieces(engine))
    return len(engine.series), events, strays


def _new_state(partition: int, olds: list[_Old], settings: Settings, file: Path) -> Iterator[Record]:
    old, partitions = olds[partition], len(olds)
    offset, live = old.progress.offset, any(source.progress.live for source in _sources(partition, olds))
    routing = old.header.routing + ([] if old.partitions == partitions else [(offset, partitions)])
    header = structs.replace(old.header, routing=routing, offset=offset, settings=settings)
    with file.open("rb") as opened:
        yield from stored.snapshot_records(header, live, iter(lambda: opened.read(stored.CHUNK_BYTES), b""))
