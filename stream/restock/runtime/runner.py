"""Running one shard: fence its last owner, restore it, then read, decide and commit until told to stop."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from restock.contract.errors import InputError
from restock.contract.events import Relearn
from restock.contract.settings import Settings
from restock.runtime import metrics, shard, stored
from restock.runtime.cards import CardWriter
from restock.runtime.commit import Committer, every_point
from restock.runtime.log import Log, Reader
from restock.runtime.mirror import Mirror
from restock.runtime.read_model import ReadModel
from restock.runtime.records import Logged
from restock.runtime.relearning import KEY, Relearning, find_relearn
from restock.runtime.shard import Shard
from restock.runtime.streams import ANSWERS, EVENTS, TRIGGERS
from restock.runtime.upgrade import past_answers

logger = logging.getLogger(__name__)
CATCH_UP_SECONDS = 2.0, 10.0
"""The least and most time between commits while catching up. Each writes every changed point, so fewer are cheaper."""
WORK_PER_COMMIT = 8
"""Within those limits, a shard that is catching up works this many times as long as its last commit took."""
BUSY_RECORDS, BUSY_COMMIT_SECONDS = 18, 0.04
"""After a commit of so many records the next waits this long. A commit costs as much as hundreds of sales."""
TICK_SECONDS = 30
"""The least time between ticks, in case the log's clock is behind this machine's and a tick closes nothing."""
STEP_SECONDS = 0.05
"""Closing many days at once stops this often, so that other shards and the watchdog get their turn."""


def advance(work: Iterator[None]) -> bool:
    """Run `work` for about `STEP_SECONDS`, and return whether there is more."""
    deadline = time.monotonic() + STEP_SECONDS
    return any(time.monotonic() > deadline for _ in work)


async def _advance_here(work: Iterator[None]) -> bool:
    await asyncio.sleep(0)
    return advance(work)


@dataclass(frozen=True)
class Setup:
    """What the runners of one process share."""

    log: Log
    views: ReadModel
    counts: Mapping[str, int]
    """Each stream's number of partitions."""
    settings: Callable[[Settings | None], Settings]
    """Gives the settings to run under, from those of the stored state if there is any."""
    snapshot_every: int
    """The most events that a restore should have to read again."""
    retry_seconds: float
    """The wait after a failure.

    It must be long enough for a runner that a rightful new owner fenced to be told to stop.
    """
    advance: Callable[[Iterator[None]], Awaitable[bool]] = _advance_here
    """Calls `advance`, wherever this process applies events."""


class Runner:
    def __init__(self, setup: Setup, partition: int) -> None:
        self._setup, self._log, self._partition = setup, setup.log, partition
        self._logger = logging.LoggerAdapter(logger, {"partition": partition})
        self.shard: Shard | None = None
        """None until it is restored and serving."""
        self.stopping = False
        self._lag: int | None = None
        self.last_sign_of_life = self._moved_at = time.monotonic()

    @property
    def stalled_seconds(self) -> float:
        """Since the log last answered, or the shard last got on with its work."""
        return time.monotonic() - self._moved_at

    async def run(self) -> None:
        metrics.watch(self._partition, lambda: self.stalled_seconds, lambda: self._lag)
        try:
            while not self.stopping:
                self.last_sign_of_life = time.monotonic()
                try:
                    await asyncio.create_task(self._own())
                except* self._log.failures as errors:
                    self._logger.warning("dropping the shard, to restore it, after %r", first_error(errors))
                    metrics.RESTARTS.labels(self._partition).inc()
                self.shard = self._lag = None
                # A task group that fails as it is cancelled raises only the failure. `_own` has a task of its own,
                # so that this one's count of cancellations has none of the group's.
                if (task := asyncio.current_task()) and task.cancelling():
                    raise asyncio.CancelledError
                if not self.stopping:
                    await asyncio.sleep(self._setup.retry_seconds)
        finally:
            metrics.forget(self._partition)

    def _beat(self) -> None:
        self.last_sign_of_life = self._moved_at = time.monotonic()

    async def _own(self) -> None:
        began = time.monotonic()
        self._logger.info("restoring the shard")
        async with self._log.own(self._partition) as ownership, asyncio.TaskGroup() as tasks:
            committer = Committer(self._log, ownership, self._setup.counts)
            mirror = Mirror(self._setup.views, self._partition)
            mirroring = tasks.create_task(mirror.run())
            await asyncio.sleep(0)  # so that its claim can come before the first commit
            restored, changed = await self._restore()
            if restored.header.version == 1:
                async for answers in past_answers(self._log, restored.engine, self._setup.counts[TRIGGERS.stream]):
                    restored.uncommitted.decisions[ANSWERS.stream] += answers
                    await self._commit(restored, committer, mirror, with_snapshot=False)
                    self._beat()
            await self._commit(restored, committer, mirror, with_snapshot=changed)
            self.shard = restored
            self._logger.info(
                "serving %d series from offset %d, after %.1f s",
                *(len(restored.engine.series), restored.offset, time.monotonic() - began),
            )
            async with self._log.reader(restored.place, restored.offset) as reader:
                relearning = Relearning(self._log, restored, self._beat)
                try:
                    await self._serve(restored, reader, committer, mirror, relearning)
                finally:
                    relearning.cancel()
            await self._commit(restored, committer, mirror, with_snapshot=restored.offset > restored.header.offset)
            await mirror.drain()
            mirroring.cancel()

    async def _restore(self) -> tuple[Shard, bool]:
        """Return the shard, and whether it needs a snapshot at once: it is new, or has new settings or format."""
        partitions = self._setup.counts[EVENTS]
        if (restored := await shard.restore(self._log, self._partition, self._beat)) is None:
            return await shard.create(self._log, self._partition, partitions, self._setup.settings(None)), True
        settings = self._setup.settings(restored.engine.settings)
        changed = restored.engine.settings != settings or restored.header.version != stored.VERSION
        try:
            if restored.partitions != partitions:
                raise InputError(f"the stored state is for {restored.partitions} partition(s), not {partitions}")
            restored.configure(settings)
        except InputError as error:
            raise InputError(f"{error}. Go back to that, or run `restock rebuild` with the new settings") from None
        return restored, changed

    async def _serve(
        self, shard: Shard, reader: Reader, committer: Committer, mirror: Mirror, relearning: Relearning
    ) -> None:
        committed, committed_at, ticked_at = shard.offset, time.monotonic(), -float("inf")
        cards, heard_at, catch_up = CardWriter(), reader.heard_at, CATCH_UP_SECONDS[0]
        while not self.stopping:
            if (records := await reader.fetch(0.01 if cards.busy else 0.2)) and (found := find_relearn(records)):
                await self._apply(shard, records[: found[0]])
                reader.seek(records[found[0]].offset + 1)
                if await self._relearn(shard, relearning, records[found[0]], found[1]):
                    # The new engine is stored with its first decisions, so a restore never has to relearn.
                    shard.offset, cards = reader.position, CardWriter()
                    await self._commit(shard, committer, mirror, with_snapshot=True)
            elif records:
                await self._apply(shard, records)
            shard.offset, self._lag, self.last_sign_of_life = reader.position, reader.lag, time.monotonic()
            if records or reader.heard_at != heard_at:
                self._moved_at, heard_at = self.last_sign_of_life, reader.heard_at
            del records  # The next fetch can then use their memory, which is in the processor's cache.
            metrics.observe(shard, views_up=mirror.lease is not None)
            now = time.monotonic()
            if reader.lag and now < committed_at + catch_up:
                continue
            tick = reader.lag == 0 and now > ticked_at + TICK_SECONDS and shard.tick_is_due(time.time_ns() // 1000)
            if relearn := reader.lag == 0 and await relearning.due():
                shard.uncommitted.forwards.append((self._partition, shard.signal(relearn, KEY)))
            pause = BUSY_COMMIT_SECONDS if shard.uncommitted.records >= BUSY_RECORDS else self._log.commit_seconds
            if tick or relearn or shard.offset > committed or (mirror.lease and not mirror.lease.filled):
                await self._commit(shard, committer, mirror, with_snapshot=False, with_tick=tick)
                catch_up = median([*CATCH_UP_SECONDS, WORK_PER_COMMIT * (time.monotonic() - now)])
                if shard.debt >= self._setup.snapshot_every:  # By itself, so that no decision made waits for it.
                    await self._commit(shard, committer, mirror, with_snapshot=True)
                committed, committed_at, ticked_at = shard.offset, time.monotonic(), now if tick else ticked_at
            cards.step(shard, mirror.lease, reader)
            if not reader.lag and committed_at > now:
                await asyncio.sleep(now + pause - time.monotonic())

    async def _apply(self, shard: Shard, records: Sequence[Logged]) -> None:
        work = shard.applying(records)
        while await self._setup.advance(work):
            self._beat()

    async def _relearn(self, shard: Shard, relearning: Relearning, record: Logged, event: Relearn) -> bool:
        """Apply a `relearn` record.

        Return whether it needs a snapshot, since applying it again would not give this state.
        """
        began = time.thread_time()
        replaced = await relearning.take_over(event, record.offset)
        await self._apply(shard, [record])
        relearning.finished(time.thread_time() - began)
        return replaced

    async def _commit(
        self, shard: Shard, committer: Committer, mirror: Mirror, *, with_snapshot: bool, with_tick: bool = False
    ) -> None:
        lease, done, began = mirror.lease, shard.uncommitted, time.monotonic()
        changed = await committer.commit(shard, with_snapshot=with_snapshot, with_tick=with_tick)
        if lease:
            complete = lease.filled or len(changed) == len(shard.engine.series)
            lease.offer_points(changed if complete else every_point(self._log.prefix, shard.engine))
        metrics.count(self._partition, done, time.monotonic() - began, with_snapshot)


def first_error(error: BaseException) -> BaseException:
    """Task groups wrap what ends them."""
    return first_error(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
