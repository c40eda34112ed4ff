"""The event log on Kafka: each stream is a topic."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager

import msgspec
from aiokafka.admin import RecordsToDelete
from aiokafka.errors import GroupCoordinatorNotAvailableError, KafkaError

from restock.bus import producer, topics
from restock.bus.connection import Kafka
from restock.bus.producer import KafkaAppender, KafkaOwnership, open_producer
from restock.bus.reader import KafkaFollower, KafkaReader, extents, open_consumer, open_reader
from restock.bus.rebuilding import KafkaRebuilding, rebuilding
from restock.runtime.log import CommitNote, places_of
from restock.runtime.records import RUN_OF_OFFSETS, Place
from restock.runtime.streams import EVENTS, HANDOVER

TRIM_SECONDS = 10
_FROM_A_RESTORED_FOLDER = 1 << 60
"""A position above this is no Kafka offset. A consumer got it from a restored folder, before that was moved here."""


class KafkaLog:
    """Nothing connects until it is used. If `partitions` is given, the events topic must have that many."""

    name = "Kafka"
    failures: tuple[type[Exception], ...] = (KafkaError, OSError)
    commit_seconds = 0.03

    def __init__(self, kafka: Kafka, partitions: int | None = None) -> None:
        self.kafka, self.prefix, self._partitions = kafka, kafka.prefix, partitions

    async def prepare(self, *streams: str) -> dict[str, int]:
        kafka = self.kafka
        async with kafka.admin() as admin:
            if not streams:
                return self._by_stream(await topics.ensure_all(admin, kafka, self._partitions))
            count = 1 if streams == (HANDOVER,) else await topics.ensure_events(admin, kafka, self._partitions)
            return self._by_stream(await topics.ensure(admin, kafka, map(kafka.topic, streams), count))

    async def partitions(self) -> dict[str, int]:
        async with self.kafka.admin() as admin:
            return self._by_stream(await topics.partition_counts(admin))

    def _by_stream(self, counts: Mapping[str, int]) -> dict[str, int]:
        start = self.kafka.topic("")
        return {topic.removeprefix(start): count for topic, count in counts.items() if topic.startswith(start)}

    async def extents(self, places: Sequence[Place]) -> list[range]:
        return await extents(self.kafka, list(map(self.kafka.locate, places)))

    async def offset_at(self, place: Place, milliseconds: int) -> int:
        async with open_consumer(self.kafka, [partition := self.kafka.locate(place)]) as consumer:
            consumer.pause(partition)
            end = (await consumer.end_offsets([partition]))[partition]
            found = (await consumer.offsets_for_times({partition: max(milliseconds, 0)}))[partition]
        return int(found.offset if found else end)

    def reader(self, place: Place, start: int) -> AbstractAsyncContextManager[KafkaReader]:
        return open_reader(self.kafka, self.kafka.locate(place), start)

    @asynccontextmanager
    async def follow(self, stream: str, positions: Mapping[int, int]) -> AsyncIterator[KafkaFollower]:
        places = list(map(self.kafka.locate, places_of(stream, (await self.prepare())[stream])))
        options = {"isolation_level": "read_committed", "auto_offset_reset": "earliest"}
        async with open_consumer(self.kafka, places, **options) as consumer:
            for place in places:
                if place.partition in positions:
                    position = positions[place.partition]
                    consumer.seek(place, position % RUN_OF_OFFSETS if position > _FROM_A_RESTORED_FOLDER else position)
            yield KafkaFollower(consumer)

    @asynccontextmanager
    async def appender(self) -> AsyncIterator[KafkaAppender]:
        async with open_producer(self.kafka) as opened:
            yield KafkaAppender(self.kafka, opened)

    @asynccontextmanager
    async def own(self, partition: int) -> AsyncIterator[KafkaOwnership]:
        async with open_producer(self.kafka, producer.transactional_id(self.kafka, partition)) as opened:
            yield KafkaOwnership(self.kafka, opened, partition)

    def rebuilding(self, partitions: int | None) -> AbstractAsyncContextManager[KafkaRebuilding]:
        return rebuilding(self, self.kafka, partitions)

    async def trim(self, place: Place, offset: int) -> None:
        async with asyncio.timeout(TRIM_SECONDS), self.kafka.admin() as admin:
            await admin.delete_records({self.kafka.locate(place): RecordsToDelete(offset)})

    async def committed(self) -> dict[int, tuple[int, CommitNote | None]]:
        async with self.kafka.admin() as admin:
            try:
                offsets = await admin.list_consumer_group_offsets(self.kafka.names.progress_group)
            except GroupCoordinatorNotAvailableError:  # as on a cluster where no group has ever been
                return {}
        return {
            place.partition: (offset, msgspec.json.decode(note, type=CommitNote) if note else None)
            for place, (offset, note) in offsets.items()
            if place.topic == self.kafka.topic(EVENTS)
        }

    async def runners(self) -> int:
        async with self.kafka.admin() as admin:
            try:
                (response,) = await admin.describe_consumer_groups([self.kafka.names.workers_group])
            except GroupCoordinatorNotAvailableError:
                return 0
        return len(response.to_object()["groups"][0]["members"])

    def explained(self) -> AbstractAsyncContextManager[None]:
        return self.kafka.explained()
