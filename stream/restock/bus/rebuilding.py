"""Kafka's part in a rebuild: keeping workers out, adding partitions, and replacing all state in one transaction."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from restock.bus import topics
from restock.bus.connection import Kafka
from restock.bus.producer import open_producer, send
from restock.contract.errors import InputError
from restock.runtime.commit import trim
from restock.runtime.log import Log, Outbox, places_of
from restock.runtime.streams import EVENTS, STATE

TRANSACTION_SECONDS = 900
"""The most that a broker allows by default."""
_A_WORKER_RAN = "a worker ran during the rebuild, so nothing was changed: stop it, and rebuild again"


class KafkaRebuilding:
    def __init__(self, log: Log, kafka: Kafka, existing: int, partitions: int) -> None:
        self._log, self._kafka, self.existing, self.partitions = log, kafka, existing, partitions
        self._id, self._places = f"{kafka.prefix}.rebuild", places_of(STATE, partitions)
        self._ends: list[int] = []

    async def begin(self) -> None:
        # A rebuild that was killed has left its transaction open, and this settles it.
        async with open_producer(self._kafka, self._id):
            self._ends = await self._fence(self.existing) + [0] * (self.partitions - self.existing)

    async def _fence(self, partitions: int) -> list[int]:
        """Fence the owners of the first `partitions` shards, and return the offset at which each one's state ends."""
        for partition in range(partitions):
            async with self._log.own(partition):
                pass
        return [held.stop for held in await self._log.extents(self._places[:partitions])]

    async def replace(self, states: Outbox) -> None:
        """Add any partitions, and write every shard's new state in one transaction.

        If that fails, run the rebuild again.

        Partitions cannot be taken away, which is why they are added only now.
        """
        if await self._fence(self.existing) != self._ends[: self.existing]:
            raise InputError(_A_WORKER_RAN)
        async with self._kafka.admin() as admin:
            for topic in (self._kafka.names.state, self._kafka.names.events):
                await topics.grow(admin, topic, self.partitions)
        async with open_producer(self._kafka, self._id, TRANSACTION_SECONDS) as producer, producer.transaction():
            written = [(await send(producer, self._kafka, {place: states[place]}))[place] for place in self._places]
            # A worker that starts after this waits for the transaction to end. One that started before is fenced.
            if list(map(range, self._ends, await self._fence(self.partitions))) != written:
                raise InputError(_A_WORKER_RAN)
        for place, end in zip(self._places, self._ends, strict=True):
            await trim(self._log, place, end)
        # Last, because no worker starts while this topic and the events topic differ.
        async with self._kafka.admin() as admin:
            await topics.grow(admin, self._kafka.names.shards, self.partitions)


@asynccontextmanager
async def rebuilding(log: Log, kafka: Kafka, partitions: int | None) -> AsyncIterator[KafkaRebuilding]:
    names = kafka.names
    if (count := (await log.partitions()).get(EVENTS)) is None:
        raise InputError(f"there is no topic {names.events} at {kafka.broker}, so nothing to rebuild from")
    if (partitions := partitions or count) < count:
        raise InputError(f"{names.events} has {count} partitions, and Kafka cannot take any away")
    if workers := await log.runners():
        raise InputError(f"{workers} worker(s) are running: stop them first. A killed one counts for some seconds")
    for partition, held in enumerate(await log.extents(places_of(EVENTS, count))):
        if held.start:
            raise InputError(
                f"the first {held.start:,} records of partition {partition} of {names.events} have been deleted, "
                "so beliefs cannot be rebuilt from it. The workers can go on as they were"
            )
    async with kafka.admin() as admin:
        await topics.ensure_all(admin, kafka, None)
        await topics.grow(admin, names.state, count)
    begun = KafkaRebuilding(log, kafka, count, partitions)
    await begun.begin()
    yield begun
