"""Learning a shard afresh from the log, in the order in which things happened. It decides nothing."""

import asyncio
import math
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping
from typing import NamedTuple

from restock.contract.events import Batch, Event, Tick
from restock.contract.settings import Settings
from restock.engine.calendar import Calendar
from restock.engine.shard import Engine, Outcome
from restock.runtime.log import Log, until
from restock.runtime.moved_components import MovedComponents
from restock.runtime.records import Place, owner
from restock.runtime.routing import Router
from restock.runtime.stored import Header
from restock.runtime.streams import EVENTS
from restock.runtime.timeline import ELSEWHERE, Timeline, as_replayed

STRAY = "dated over a year before all the rest: check the till's clock"
_WORK_SECONDS, _REST_SECONDS = 0.03, 0.004


class Stretch(NamedTuple):
    """Offsets of a partition that were read under one number of partitions."""

    router: Router
    start: int
    stop: int


class Replayed(NamedTuple):
    engine: Engine
    events: int
    strays: int
    rejected: list[tuple[int, str, Event]]
    """Line, cause and event."""


class Pace:
    """Lets other tasks run during long work. It really sleeps, since a commit takes dozens of turns of the loop."""

    def __init__(self, on_progress: Callable[[], None]) -> None:
        self._on_progress, self._rested_at = on_progress, time.monotonic()

    async def pause(self) -> None:
        self._on_progress()
        is_due = time.monotonic() > self._rested_at + _WORK_SECONDS
        await asyncio.sleep(_REST_SECONDS * is_due)
        if is_due:
            self._rested_at = time.monotonic()

    async def apply(self, engine: Engine, batch: Batch) -> Outcome:
        for _ in engine.applying(batch, outcome := Outcome()):
            await self.pause()
        await self.pause()
        return outcome


def stretches(shard: int, partitions: int, pasts: Mapping[int, tuple[Header, int]]) -> Iterator[Stretch]:
    """Yield the stretches of the log that may hold a shard's SKUs.

    `pasts` has each partition's header and end offset.
    """
    for partition, (header, end) in pasts.items():
        stops = [*(start for start, _ in header.routing[1:]), end]
        for (start, count), stop in zip(header.routing, stops, strict=True):
            if start < stop and (partition - shard) % math.gcd(count, partitions) == 0:
                yield Stretch(Router(partition, count, header.born, header.names_checked_from), start, stop)


async def replay(
    log: Log,
    shard: int,
    partitions: int,
    past: list[Stretch],
    settings: Settings,
    refused: Container[int],
    on_progress: Callable[[], None] = lambda: None,
) -> Replayed:
    """Feed a new engine these stretches in the order in which things happened, letting other tasks run meanwhile.

    The engine is returned in replay mode, so it raises no triggers yet.
    """
    engine, latest, pace = Engine(settings), dict[int, int](), Pace(on_progress)
    engine.replay(True)
    engine.go_live(can_wait=False)
    engine.own_only(owner(shard, partitions))
    moved = defaultdict[int, MovedComponents](lambda: MovedComponents(Calendar(settings)))
    with tempfile.TemporaryFile() as file:
        timeline = Timeline(file, Calendar(settings), owner(shard, partitions))
        for router, start, stop in past:
            async with log.reader(Place(EVENTS, router.partition), start) as reader:
                async for records in until(reader, stop):
                    events, arrivals, lines = as_replayed(router.sort(records).batch, refused)
                    parts = [Batch(events, arrivals, lines if router.partition == shard else [ELSEWHERE] * len(lines))]
                    if router.partitions != partitions:
                        parts = [*moved[router.partition].expand(parts[0], owner(router.partition, router.partitions))]
                    for part in parts:
                        timeline.add(part)
                    latest[router.partition] = max([latest.get(router.partition, 0), *arrivals])
                    await pace.pause()
        rejected = []
        for batch in timeline.batches():
            rejected += (await pace.apply(engine, batch)).rejected
    # The slowest partition's clock, so that what it has yet to bring does not become late.
    if clock := min(filter(None, latest.values()), default=0):
        await pace.apply(engine, Batch([Tick()], [clock], [ELSEWHERE]))
    engine.go_live()
    engine.late.exporting = False
    rejected += [(line, STRAY, event) for line, event in timeline.strays]
    return Replayed(engine, timeline.events, len(timeline.strays), rejected)
