"""Taking in events that came out of order, while the shard goes on deciding. `engine.late` says which those are.

1. If some were set aside, a new engine goes through the log up to the present offset, in the background.
2. The runner writes a `relearn` event that names that offset.
3. Where it reads that event back, the new engine catches up and takes over the orders and triggers.

So the result depends on the log alone, and a runner that restarts between any two steps comes to the same one.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from restock.contract.decoding import decode
from restock.contract.errors import InputError
from restock.contract.events import Batch, Relearn, Tick
from restock.engine.feeds import notice
from restock.engine.late import Late
from restock.runtime import stored
from restock.runtime.log import Log, places_of, until
from restock.runtime.records import SPREAD, Headers, Logged, Place, columns_of
from restock.runtime.replaying import Pace, Replayed, replay, stretches
from restock.runtime.shard import Shard
from restock.runtime.streams import EVENTS
from restock.runtime.timeline import ELSEWHERE, as_replayed

logger = logging.getLogger(__name__)
KEY = b"restock-relearn"
"""The key of the runner's own `relearn` records."""
SHARE_OF_TIME = 0.2
"""The most of a shard's time that relearning takes in the long run, even if a till keeps sending late sales."""
_BURST_SECONDS = 60
_FORWARDS_SECONDS = 600
RETRY_SECONDS = 30
EXPORT_SECONDS = 30
"""An export that has sent nothing for this long has been cut off."""
_SHORT_LOG, _SHORT_WAIT_SECONDS = 200_000, 5
"""With fewer records than this, the next commit waits up to 5 s for the relearning, so no lag means a final result."""
LOG_IS_CUT = "late: the start of the log has been deleted, so it cannot be told from a repeat"


def find_relearn(records: Sequence[Logged]) -> tuple[int, Relearn] | None:
    """The index and the event of the first `relearn` record that a runner wrote, if any."""
    if (columns := columns_of(records)) and not any(map(_has_spread, columns.headers)):
        return None
    for place in [place for place, record in enumerate(records) if record.key == KEY and _has_spread(record.headers)]:
        with suppress(InputError):
            if isinstance(event := decode(records[place].value or b""), Relearn):
                return place, event
    return None


def _has_spread(headers: Headers) -> bool:
    return any(name == SPREAD for name, _ in headers)


class Relearning:
    def __init__(self, log: Log, shard: Shard, on_progress: Callable[[], None]) -> None:
        self._log, self._shard, self._on_progress = log, shard, on_progress
        self._job: tuple[int, asyncio.Task[Replayed | None]] | None = None
        self._waiting: asyncio.Task[None] | None = None
        self._asked, self._free_at, self._seconds = False, -float("inf"), 0.0
        self._export_seen = (0, -float("inf"))

    async def due(self) -> Relearn | None:
        """Start any relearning that is needed.

        Return the `relearn` event to write once it is ready. Call it with no lag.
        """
        late = self._shard.engine.late
        is_resting = time.monotonic() < self._free_at and not late.urgent
        if not late.pending or self._asked or is_resting or self._export_goes_on(late):
            return None
        self._free_at = min(self._free_at, time.monotonic())
        if not late.lines:
            self._asked = True
            return Relearn()
        if self._job is None:
            if late.has_voids and self._shard.partitions > 1 and not self._forwards_have_come():
                return None
            self._job = self._shard.offset, asyncio.create_task(self._replay(self._shard.offset, lambda: None))
            await asyncio.wait([self._job[1]], timeout=_SHORT_WAIT_SECONDS * (self._shard.offset < _SHORT_LOG))
        before, job = self._job
        self._asked = job.done()
        if self._asked and (error := job.exception()):
            logger.error(
                "cannot relearn, and will try again", exc_info=error, extra={"partition": self._shard.place[1]}
            )
            self._job, self._free_at = None, time.monotonic() + RETRY_SECONDS
            return Relearn(before=0)  # It takes nothing in, and lets the series that wait raise triggers again.
        return Relearn(before=before) if self._asked else None

    def _forwards_have_come(self) -> bool:
        """Whether other shards have forwarded all that they had. Until then, a void may be here without its sale."""
        self._waiting = self._waiting or asyncio.create_task(self._wait_for_forwards())
        if have_come := self._waiting.done():
            self._waiting = None
        return have_come

    async def _wait_for_forwards(self) -> None:
        places = places_of(EVENTS, self._shard.partitions)
        with suppress(*self._log.failures):
            async with asyncio.timeout(_FORWARDS_SECONDS):
                for place, held in zip(places, await self._log.extents(places), strict=True):
                    while (await self._log.committed()).get(place.partition, (0,))[0] < held.stop:
                        await asyncio.sleep(0.2)
                (held,) = await self._log.extents([self._shard.place])
                while self._shard.offset < held.stop:
                    await asyncio.sleep(0.05)

    def _export_goes_on(self, late: Late) -> bool:
        if self._shard.history_batches != self._export_seen[0]:
            self._export_seen = self._shard.history_batches, time.monotonic()
        return late.exporting and time.monotonic() < self._export_seen[1] + EXPORT_SECONDS

    async def take_over(self, event: Relearn, offset: int) -> bool:
        """Swap in the relearned engine, at a `relearn` event. Return whether the shard's state was changed.

        Every record before the event's own `offset` must have been applied.
        """
        lines = self._shard.engine.late.lines
        if event.before is None or not lines or not lines.edges[0] < event.before <= offset:
            return False
        if self._job and self._job[0] == event.before and self._job[1].done():
            replayed = self._job[1].result()
        else:
            self.cancel()
            replayed = await self._replay(event.before, self._on_progress)
        self._job = None
        await (self._switch(replayed, event.before, offset) if replayed else self._give_up(offset))
        return True

    def finished(self, seconds: float) -> None:
        """Note that a `relearn` took `seconds` of processor time, and delay the next to keep to `SHARE_OF_TIME`."""
        start = max(self._free_at, time.monotonic() - _BURST_SECONDS)
        self._asked, self._free_at, self._seconds = False, start + (self._seconds + seconds) / SHARE_OF_TIME, 0.0

    def cancel(self) -> None:
        if self._job:
            self._job[1].cancel()
        if self._waiting:
            self._waiting.cancel()
            self._waiting = None

    async def _replay(self, before: int, on_progress: Callable[[], None]) -> Replayed | None:
        """Make a new engine from the log before the offset `before`. None if events that it needs have been deleted."""
        shard, began = self._shard, time.thread_time()
        pasts = {shard.place.partition: (shard.header, before)}
        if shard.partitions > 1 and (first := await stored.header_of(self._log, 0)) and len(first.routing) > 1:
            for other in set(range(shard.partitions)) - pasts.keys():  # Partitions were added, and SKUs have moved.
                if header := await stored.header_of(self._log, other):
                    pasts[other] = header, header.routing[-1][0]
        past = list(stretches(shard.place.partition, shard.partitions, dict(sorted(pasts.items()))))
        for router, start, _ in past:
            if (await self._log.extents([Place(EVENTS, router.partition)]))[0].start > start:
                return None
        done = await replay(
            self._log,
            shard.place.partition,
            shard.partitions,
            past,
            shard.engine.settings,
            shard.engine.late.refused,
            on_progress,
        )
        self._seconds = time.thread_time() - began
        logger.info(
            "relearned from %d events in %.1f s", done.events, self._seconds, extra={"partition": shard.place[1]}
        )
        return done

    async def _switch(self, replayed: Replayed, before: int, offset: int) -> None:
        shard, engine, pace = self._shard, replayed.engine, Pace(self._on_progress)
        async with self._log.reader(shard.place, before) as reader:
            async for records in until(reader, offset):
                await pace.apply(engine, as_replayed(shard.router.sort(records).batch, shard.engine.late.refused))
        old = shard.engine
        await pace.apply(engine, Batch([Tick()], [old.clock or 0], [ELSEWHERE]))
        engine.carry_over(old, lambda _: True)
        engine.replay(False)
        shard.engine = engine
        shard.reject([each for each in replayed.rejected if each[0] in old.late.lines])
        if shard.partitions > 1:
            shard.tell_others([notice(*each) for each in sorted(engine.days_traded() - old.days_traded())])

    async def _give_up(self, offset: int) -> None:
        shard, late = self._shard, self._shard.engine.late
        (held,) = await self._log.extents([shard.place])
        async with self._log.reader(shard.place, max(late.lines.edges[0], held.start)) as reader:
            async for records in until(reader, offset):
                events, _, lines = shard.router.sort(records).batch
                shard.reject(
                    [(at, LOG_IS_CUT, each) for each, at in zip(events, lines, strict=True) if at in late.lines]
                )
        late.forget()
