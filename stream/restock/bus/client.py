"""For programs that send events to restock, or act on its triggers.

async with connect(Kafka("localhost:9092")) as client:
    await client.publish([Sale(id="t9-1", sku="A12", quantity=2)])
    async with client.triggers() as feed:
        triggers = await feed.poll()
"""

from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Generic, TypeVar

from aiokafka import AIOKafkaConsumer, TopicPartition

from restock.bus import topics
from restock.bus.connection import Kafka
from restock.bus.producer import EventProducer, event_producer
from restock.bus.reader import decoded, open_consumer
from restock.contract.decisions import ApprovedOrder, Trigger
from restock.contract.events import Event, decode, encode

__all__ = ["Client", "Feed", "Kafka", "connect"]
_Decision = TypeVar("_Decision")


class Feed(Generic[_Decision]):
    """The committed records of a topic. A worker that dies leaves others there, which were never decided."""

    def __init__(self, consumer: AIOKafkaConsumer, kind: type[_Decision], positions: Mapping[int, int]) -> None:
        self._consumer, self._kind = consumer, kind
        self.positions = dict(positions)
        """By partition, the offset after the last record returned. Store it with what you did, in one transaction."""

    async def poll(self, seconds: float = 1) -> list[_Decision]:
        """What has come, waiting up to `seconds` for the first. Those of one series are in order."""
        decisions = []
        for place, records in (await self._consumer.getmany(timeout_ms=int(seconds * 1000))).items():
            decisions += [decision for _, decision in decoded(records, self._kind)]
            self.positions[place.partition] = records[-1].offset + 1
        return decisions


class Client:
    def __init__(self, kafka: Kafka, producer: EventProducer) -> None:
        self._kafka, self._producer = kafka, producer

    async def publish(self, events: Iterable[Event]) -> None:
        """Return once Kafka has them all. If one is not valid, raise `InputError` and send none."""
        await self._producer.send([decode(encode(event)) for event in events])

    def triggers(self, positions: Mapping[int, int] | None = None) -> AbstractAsyncContextManager[Feed[Trigger]]:
        """From an earlier feed's `positions`, or from the first trigger ever raised."""
        return self._feed(self._kafka.names.reorders, Trigger, positions or {})

    def orders(self, positions: Mapping[int, int] | None = None) -> AbstractAsyncContextManager[Feed[ApprovedOrder]]:
        """The orders that planners approved. Buy from these or from the triggers, never both."""
        return self._feed(self._kafka.names.orders, ApprovedOrder, positions or {})

    @asynccontextmanager
    async def _feed(
        self, topic: str, kind: type[_Decision], positions: Mapping[int, int]
    ) -> AsyncIterator[Feed[_Decision]]:
        async with self._kafka.admin() as admin:
            count = (await topics.ensure_all(admin, self._kafka, None))[topic]
        places = [TopicPartition(topic, partition) for partition in range(count)]
        options = {"isolation_level": "read_committed", "auto_offset_reset": "earliest"}
        async with open_consumer(self._kafka, places, **options) as consumer:
            for place in places:
                if place.partition in positions:
                    consumer.seek(place, positions[place.partition])
            yield Feed(consumer, kind, positions)


@asynccontextmanager
async def connect(kafka: Kafka) -> AsyncIterator[Client]:
    async with event_producer(kafka) as producer:
        yield Client(kafka, producer)
