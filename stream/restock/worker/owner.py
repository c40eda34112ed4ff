"""Owning one shard: fence the last owner, restore, then read, decide and commit until told to stop."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping

from aiokafka import ConsumerRecord
from aiokafka.errors import KafkaError
from redis.asyncio import Redis

from restock.bus.producer import open_producer
from restock.bus.reader import Reader, open_reader
from restock.contract.errors import InputError
from restock.worker import metrics, shard, state
from restock.worker.commit import Committer, every_point, transactional_id
from restock.worker.config import Config
from restock.worker.mirror import Mirror
from restock.worker.shard import Shard
from restock.worker.views import Publisher

log = logging.getLogger(__name__)
SHORTEST_COMMIT_SECONDS = 0.03
LONGEST_COMMIT_SECONDS = 2.0
"""While catching up. A commit writes each changed series once, so a long one is cheaper by the event."""
TICK_SECONDS = 30
"""Between ticks, should the broker's clock be behind this machine's."""

Submit = Callable[[Shard, list[ConsumerRecord]], Awaitable[None]]


class Owner:
    def __init__(self, config: Config, counts: Mapping[str, int], partition: int, redis: Redis, submit: Submit) -> None:
        self._config, self._kafka, self._counts, self._partition = config, config.kafka, counts, partition
        self._redis, self._submit = redis, submit
        self._log = logging.LoggerAdapter(log, {"partition": partition})
        self.shard: Shard | None = None
        """None until it is restored and serving."""
        self.stopping = False
        self.last_sign_of_life = time.monotonic()

    async def run(self) -> None:
        try:
            while not self.stopping:
                self._beat()
                try:
                    await self._own()
                except* (KafkaError, TimeoutError, OSError) as errors:
                    self._log.warning("dropping the shard, to restore it, after %r", errors.exceptions[0])
                    metrics.RESTARTS.labels(self._partition).inc()
                self.shard = None
                if not self.stopping:
                    # Long enough for the group to say so, if it was a rightful new owner that fenced this one.
                    await asyncio.sleep(self._config.session_seconds / 4)
        finally:
            metrics.forget(self._partition)

    def _beat(self) -> None:
        self.last_sign_of_life = time.monotonic()

    async def _own(self) -> None:
        began = time.monotonic()
        self._log.info("restoring the shard")
        async with (
            open_producer(self._kafka, transactional_id(self._kafka, self._partition)) as producer,
            asyncio.TaskGroup() as tasks,
        ):
            committer = Committer(self._kafka, producer, self._counts)
            mirror = Mirror(self._redis, self._kafka.prefix, self._partition)
            views = Publisher(self._redis, self._kafka.prefix, self._partition)
            writers = [tasks.create_task(mirror.run()), tasks.create_task(views.run())]
            restored, changed = await self._restore()
            await self._commit(restored, committer, mirror, with_snapshot=changed)
            self.shard = restored
            self._log.info(
                "serving %d series from offset %d, after %.1f s",
                *(len(restored.engine.series), restored.offset, time.monotonic() - began),
            )
            async with open_reader(self._kafka, restored.place, restored.offset) as reader:
                await self._serve(restored, reader, committer, mirror, views)
            await self._commit(restored, committer, mirror, with_snapshot=restored.offset > restored.header.offset)
            await mirror.drain()
            for writer in writers:
                writer.cancel()

    async def _restore(self) -> tuple[Shard, bool]:
        """The shard, and whether its stored snapshot would no longer lead to the same one."""
        partitions, settings = self._counts[self._kafka.names.events], self._config.settings
        if (restored := await shard.restore(self._kafka, self._partition, self._beat)) is None:
            return await shard.create(self._kafka, self._partition, partitions, settings), True
        changed = restored.engine.settings != settings or restored.header.version != state.VERSION
        try:
            if restored.partitions != partitions:
                raise InputError(f"the stored state is for {restored.partitions} partition(s), not {partitions}")
            restored.engine.reconfigure(settings)
        except InputError as error:
            raise InputError(
                f"{error}. Go back to that, or stop every worker and run `restock rebuild` with the new settings"
            ) from None
        return restored, changed

    async def _serve(
        self, shard: Shard, reader: Reader, committer: Committer, mirror: Mirror, views: Publisher
    ) -> None:
        committed, committed_at, ticked_at = shard.offset, time.monotonic(), -float("inf")
        while not self.stopping:
            if records := await reader.fetch(0.01 if views.busy else 0.2):
                await self._submit(shard, records)
            shard.offset = reader.position
            self._beat()
            metrics.observe(shard, reader.lag, redis_up=mirror.lease is not None)
            now = time.monotonic()
            if reader.lag and now < committed_at + LONGEST_COMMIT_SECONDS:
                continue
            tick = reader.lag == 0 and now > ticked_at + TICK_SECONDS and shard.tick_is_due(time.time_ns() // 1000)
            if tick or shard.offset > committed or (mirror.lease and not mirror.lease.filled):
                await self._commit(shard, committer, mirror, with_snapshot=False, with_tick=tick)
                if shard.debt >= self._config.snapshot_every:  # By itself, so that no decision made waits for it.
                    await self._commit(shard, committer, mirror, with_snapshot=True)
                committed, committed_at, ticked_at = shard.offset, time.monotonic(), now if tick else ticked_at
            views.step(shard, mirror.lease, reader)
            if not reader.lag and committed_at > now:
                await asyncio.sleep(now + SHORTEST_COMMIT_SECONDS - time.monotonic())

    async def _commit(
        self, shard: Shard, committer: Committer, mirror: Mirror, *, with_snapshot: bool, with_tick: bool = False
    ) -> None:
        lease, done, began = mirror.lease, shard.uncommitted, time.monotonic()
        changed = await committer.commit(shard, with_snapshot=with_snapshot, with_tick=with_tick)
        if lease:
            complete = lease.filled or len(changed) == len(shard.engine.series)
            lease.offer(changed if complete else every_point(self._kafka.prefix, shard.engine))
        metrics.count(self._partition, done, time.monotonic() - began, with_snapshot)
