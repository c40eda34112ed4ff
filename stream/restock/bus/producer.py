"""Writing records to Kafka."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any

from aiokafka import AIOKafkaProducer

from restock.bus.connection import Kafka
from restock.contract.events import encode
from restock.runtime.log import CommitNote, Firsts, Outbox
from restock.runtime.records import BATCH_BYTES, Place, Record
from restock.runtime.streams import EVENTS

WRITE_SECONDS = 60
"""aiokafka retries an idempotent write for ever, so every caller needs a limit."""


@asynccontextmanager
async def open_producer(
    kafka: Kafka, transactional_id: str | None = None, transaction_seconds: int = WRITE_SECONDS
) -> AsyncIterator[AIOKafkaProducer]:
    """Start an idempotent producer.

    With a transactional id, that fences the id's last holder and ends its transaction.
    """
    producer = AIOKafkaProducer(
        **await kafka.options_to_start(),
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


async def write(producer: AIOKafkaProducer, topic: str, partition: int, records: Iterable[Record]) -> range:
    """Send one or more records in order, wait until the broker has them all, and return their offsets.

    Only the first is sure, if another producer wrote meanwhile. Waiting matters: aiokafka would commit a transaction
    even though one of its sends had failed.
    """
    sent: list[asyncio.Future[Any]] = []
    batch, count = producer.create_batch(), 0
    for key, value, headers in records:
        count += 1
        while batch.append(key=key, value=value, timestamp=None, headers=list(headers)) is None:
            sent.append(await producer.send_batch(batch, topic, partition=partition))
            batch = producer.create_batch()
    sent.append(await producer.send_batch(batch, topic, partition=partition))
    first = (await asyncio.gather(*sent))[0].offset
    return range(first, first + count)


async def send(producer: AIOKafkaProducer, kafka: Kafka, outbox: Outbox) -> dict[Place, range]:
    writes = (write(producer, kafka.topic(place.stream), place.partition, records) for place, records in outbox.items())
    return dict(zip(outbox, await asyncio.gather(*writes), strict=True))


class KafkaAppender:
    def __init__(self, kafka: Kafka, producer: AIOKafkaProducer) -> None:
        self._kafka, self._producer = kafka, producer

    async def append(self, outbox: Outbox) -> Firsts:
        async with asyncio.timeout(WRITE_SECONDS):
            return {place: span.start for place, span in (await send(self._producer, self._kafka, outbox)).items()}


def transactional_id(kafka: Kafka, partition: int) -> str:
    """The id of a shard's producer. It names the shard and not the worker, so that each new owner fences the last."""
    return f"{kafka.prefix}.shard-{partition}"


class KafkaOwnership:
    def __init__(self, kafka: Kafka, producer: AIOKafkaProducer, partition: int) -> None:
        self._kafka, self._producer, self._events = kafka, producer, kafka.locate(Place(EVENTS, partition))

    async def commit(self, outbox: Outbox, offset: int, note: CommitNote) -> Firsts:
        offsets = {self._events: (offset, encode(note).decode())}
        async with asyncio.timeout(WRITE_SECONDS):
            await self._producer.begin_transaction()
            spans, _ = await asyncio.gather(
                send(self._producer, self._kafka, outbox),
                self._producer.send_offsets_to_transaction(offsets, self._kafka.names.progress_group),
            )
            await self._producer.commit_transaction()
        return {place: span.start for place, span in spans.items()}
