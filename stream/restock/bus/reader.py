"""Reading committed records from Kafka."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from itertools import chain, dropwhile, islice

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from restock.bus import header_names
from restock.bus.connection import CONNECT_SECONDS, Kafka
from restock.bus.whole_batches import take_whole_batches
from restock.runtime.log import FETCH_RECORDS
from restock.runtime.records import Fetched, Logged

FETCH_BYTES = 2 << 20


@asynccontextmanager
async def open_consumer(
    kafka: Kafka, partitions: list[TopicPartition], **options: object
) -> AsyncIterator[AIOKafkaConsumer]:
    consumer = AIOKafkaConsumer(**await kafka.options_to_start(), enable_auto_commit=False, **options)
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            await consumer.start()
        consumer.assign(partitions)
        yield consumer
    finally:
        # `stop` cancels its own tasks, and one that is caught between steps ends it with a CancelledError, the
        # connections still open. In a task of its own, that cannot pass for the cancellation of this one.
        await asyncio.wait([asyncio.create_task(consumer.stop())])
        await consumer._client.close()


async def extents(kafka: Kafka, partitions: list[TopicPartition]) -> list[range]:
    """The offsets that each partition holds, those of open transactions included."""
    async with open_consumer(kafka, partitions) as consumer:
        consumer.pause(*partitions)
        first, end = await consumer.beginning_offsets(partitions), await consumer.end_offsets(partitions)
        return [range(first[partition], end[partition]) for partition in partitions]


class KafkaReader:
    def __init__(self, consumer: AIOKafkaConsumer, partition: TopicPartition, position: int) -> None:
        self._consumer, self._partition = consumer, partition
        self.position = position
        """The offset after everything fetched so far."""
        self._unread: deque[Iterator[Logged]] = deque()
        """What is left of each batch."""
        self._fetched_until = position

    @property
    def lag(self) -> int | None:
        """Offsets still to read, as of the broker's last answer."""
        end = self._consumer.last_stable_offset(self._partition)
        return None if end is None else max(0, int(end) - self.position)

    @property
    def heard_at(self) -> datetime | None:
        """When the broker last answered, by this machine's clock."""
        milliseconds = self._consumer.last_poll_timestamp(self._partition)
        return None if milliseconds is None else datetime.fromtimestamp(milliseconds / 1000, UTC)

    async def fetch(self, seconds: float) -> Fetched:
        if self._fetched_until > self.position:
            await asyncio.sleep(0)  # Let the next fetch, and the loop's other tasks, get on.
        else:
            fetched, start = await self._consumer.getmany(timeout_ms=int(seconds * 1000)), self.position
            self._unread = deque(chain(each.value[0]) for each in fetched.get(self._partition, []))
            if self._unread:  # The first batch may begin before the offset that was asked for.
                self._unread[0] = dropwhile(lambda record: record.offset < start, self._unread[0])
            self._fetched_until = await self._consumer.position(self._partition)
        records = Fetched()
        try:
            while self._unread and len(records) < FETCH_RECORDS:
                records.add_batch(islice(self._unread[0], FETCH_RECORDS - len(records)))
                if len(records) < FETCH_RECORDS:
                    self._unread.popleft()
        except UnicodeDecodeError:
            header_names.tolerate(self._consumer)
            self.seek(self.position)
            return Fetched()
        self.position = max(self.position, records[-1].offset + 1 if self._unread else self._fetched_until)
        return records

    def seek(self, offset: int) -> None:
        self.position = self._fetched_until = offset
        self._consumer.seek(self._partition, offset)


class KafkaFollower:
    def __init__(self, consumer: AIOKafkaConsumer) -> None:
        self._consumer = consumer
        header_names.tolerate(consumer)

    async def poll(self, seconds: float) -> dict[int, list[ConsumerRecord]]:
        fetched = await self._consumer.getmany(timeout_ms=int(seconds * 1000))
        return {place.partition: records for place, records in fetched.items()}

    async def reached(self, partition: int) -> int:
        (place,) = (each for each in self._consumer.assignment() if each.partition == partition)
        return int(await self._consumer.position(place))


@asynccontextmanager
async def open_reader(kafka: Kafka, partition: TopicPartition, start: int) -> AsyncIterator[KafkaReader]:
    """Read a partition from `start`. Fetching raises `OffsetOutOfRangeError` rather than skip deleted records."""
    async with open_consumer(
        kafka,
        [partition],
        isolation_level="read_committed",
        auto_offset_reset="none",
        max_partition_fetch_bytes=FETCH_BYTES,
    ) as consumer:
        take_whole_batches(consumer)
        consumer.seek(partition, start)
        yield KafkaReader(consumer, partition, start)
