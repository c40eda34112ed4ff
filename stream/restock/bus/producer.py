"""Sending events."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

from aiokafka import AIOKafkaProducer

from restock.bus import topics
from restock.bus.connection import Kafka, Names
from restock.bus.records import ARRIVAL, BATCH_BYTES, SPREAD, Headers, Outbox, partition_of
from restock.contract.decisions import Rejection
from restock.contract.events import Event, encode, sku_of

WRITE_SECONDS = 60
"""aiokafka retries an idempotent write for ever, so every caller needs a limit."""


@asynccontextmanager
async def open_producer(
    kafka: Kafka, transactional_id: str | None = None, transaction_seconds: int = WRITE_SECONDS
) -> AsyncIterator[AIOKafkaProducer]:
    """Starting one with a transactional id fences the last holder of that id, and settles its open transaction."""
    producer = AIOKafkaProducer(
        **kafka.client_options(),
        enable_idempotence=True,
        transactional_id=transactional_id,
        transaction_timeout_ms=transaction_seconds * 1000,
        max_batch_size=BATCH_BYTES,
        retry_backoff_ms=20,
    )
    try:
        async with asyncio.timeout(WRITE_SECONDS):
            await producer.start()
        yield producer
    finally:
        # `stop` repeats the error that ended the producer, and waits for ever if the broker is down.
        with suppress(Exception):
            await asyncio.wait_for(producer.stop(), 2)
        await producer.client.close()


class EventProducer:
    """Keys each event by its SKU. One with no SKU goes to every partition, in its place among the rest."""

    def __init__(self, producer: AIOKafkaProducer, names: Names, partitions: int) -> None:
        self._producer, self._names, self._partitions = producer, names, partitions

    async def send(self, events: Sequence[Event], arrivals: Sequence[int] | None = None) -> None:
        """Return once Kafka has them all. With `arrivals` they are history."""
        outbox = Outbox()
        for index, event in enumerate(events):
            headers: Headers = () if arrivals is None else ((ARRIVAL, b"%d" % arrivals[index]),)
            if (sku := sku_of(event)) is None:
                record = (None, encode(event), (*headers, (SPREAD, b"%d" % self._partitions)))
                for partition in range(self._partitions):
                    outbox.to(self._names.events, partition).append(record)
            else:
                partition = partition_of(sku, self._partitions)
                outbox.to(self._names.events, partition).append((sku.encode(), encode(event), headers))
        await self._deliver(outbox)

    async def reject(self, rejections: Sequence[Rejection]) -> None:
        """Record input that never became an event."""
        outbox = Outbox()
        outbox.to(self._names.rejected, 0).extend((None, encode(rejection), ()) for rejection in rejections)
        await self._deliver(outbox)

    async def _deliver(self, outbox: Outbox) -> None:
        async with asyncio.timeout(WRITE_SECONDS):
            await outbox.send(self._producer)


@asynccontextmanager
async def event_producer(kafka: Kafka, partitions: int | None = None) -> AsyncIterator[EventProducer]:
    """Creates the topics that it writes to, if they are missing."""
    async with kafka.admin() as admin:
        count = await topics.ensure_events(admin, kafka, partitions)
        await topics.ensure(admin, kafka, [kafka.names.rejected], count)
    async with open_producer(kafka) as producer:
        yield EventProducer(producer, kafka.names, count)
