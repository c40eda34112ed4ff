"""Sending events to Kafka on behalf of a request, which cannot wait long."""

import asyncio
import logging
from collections.abc import Sequence

from aiokafka.errors import KafkaError
from fastapi import HTTPException

from restock.bus.connection import Kafka
from restock.bus.producer import EventProducer, event_producer
from restock.contract.decisions import Rejection
from restock.contract.errors import InputError
from restock.contract.events import Event

log = logging.getLogger(__name__)
SEND_SECONDS = 10


class Publisher:
    """Connects on first use and again after a failure, so the server runs whether or not Kafka does."""

    def __init__(self, kafka: Kafka, partitions: int | None) -> None:
        self._kafka, self._partitions = kafka, partitions
        self._connection: _Connection | None = None

    async def send(self, events: Sequence[Event], rejections: Sequence[Rejection] = ()) -> None:
        """Return once Kafka has them all, or answer 503. After a 503 it may have any of them."""
        if not (events or rejections):
            return
        if self._connection is None or self._connection.failed:
            self._connection = _Connection(self._kafka, self._partitions)
        connection = self._connection
        try:
            async with asyncio.timeout(SEND_SECONDS):
                producer = await connection.producer()
                await producer.send(events)
                await producer.reject(rejections)
        except (KafkaError, InputError, OSError) as error:
            log.error("cannot write to Kafka at %s: %s", self._kafka.broker, str(error) or "no answer")
            await connection.close()
            raise HTTPException(
                503, "Kafka did not confirm the write. Sending the same again is safe.", {"Retry-After": "5"}
            ) from None

    async def close(self) -> None:
        if self._connection:
            await self._connection.close()


class _Connection:
    """Opens in a task of its own, so that a request that gives up does not take it from the others."""

    def __init__(self, kafka: Kafka, partitions: int | None) -> None:
        self._opened: asyncio.Future[EventProducer] = asyncio.Future()
        self._task = asyncio.create_task(self._hold(kafka, partitions))

    async def _hold(self, kafka: Kafka, partitions: int | None) -> None:
        async with event_producer(kafka, partitions) as producer:
            self._opened.set_result(producer)
            await asyncio.Future()

    @property
    def failed(self) -> bool:
        return self._task.done() or self._task.cancelling() > 0

    async def producer(self) -> EventProducer:
        if not self._opened.done():
            await asyncio.wait([self._opened, self._task], return_when=asyncio.FIRST_COMPLETED)
        if self._task.done() and not self._task.cancelled():
            self._task.result()
        if self.failed:
            raise ConnectionError("the connection was closed")
        return self._opened.result()

    async def close(self) -> None:
        if not self.failed:
            self._task.cancel()
        await asyncio.wait([self._task])
