"""Reading committed records from Kafka."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from restock.bus.connection import CONNECT_SECONDS, Kafka
from restock.bus.record_batches import NO_RECORDS, KafkaRecords, RecordBatch
from restock.bus.whole_batches import take_whole_batches
from restock.runtime.log import FETCH_RECORDS

FETCH_BYTES = 2 << 20


@asynccontextmanager
async def open_consumer(
    kafka: Kafka, partitions: list[TopicPartition], **options: object
) -> AsyncIterator[AIOKafkaConsumer]:
    consumer = AIOKafkaConsumer(**await kafka.options_to_start(), enable_auto_commit=False, **options)
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            await consumer.start()
        take_whole_batches(consumer)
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
        self._batches: deque[RecordBatch] = deque()
        self._unread = NO_RECORDS
        """What has been fetched and not yet returned: these records, and then those batches."""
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

    async def fetch(self, seconds: float) -> KafkaRecords:
        if self._fetched_until > self.position:
            await asyncio.sleep(0)  # Let the next fetch, and the loop's other tasks, get on.
        else:
            fetched = await self._consumer.getmany(timeout_ms=int(seconds * 1000))
            self._batches = deque(_batches(fetched.get(self._partition, [])))
            self._fetched_until = await self._consumer.position(self._partition)
        if self._batches and not self._unread:
            self._unread = KafkaRecords.read(self._next_batches())
        records, self._unread = self._unread.split(FETCH_RECORDS)
        if self._unread:
            self.position = int(self._unread.offsets[0])
        else:
            self.position = self._batches[0].first_offset if self._batches else self._fetched_until
        return records

    def _next_batches(self) -> list[RecordBatch]:
        """About a fetch's worth, so that no more than that is decompressed at once."""
        batches, size = [], 0
        while self._batches and size < FETCH_RECORDS:
            batches.append(self._batches.popleft())
            size += batches[-1].size
        return batches

    def seek(self, offset: int) -> None:
        self.position = self._fetched_until = offset
        self._batches, self._unread = deque(), NO_RECORDS
        self._consumer.seek(self._partition, offset)


def _batches(fetched: list[ConsumerRecord]) -> list[RecordBatch]:
    return [each.value[0] for each in fetched]


class KafkaFollower:
    def __init__(self, consumer: AIOKafkaConsumer) -> None:
        self._consumer = consumer

    async def poll(self, seconds: float) -> dict[int, KafkaRecords]:
        fetched = await self._consumer.getmany(timeout_ms=int(seconds * 1000))
        read = {place.partition: KafkaRecords.read(_batches(some)) for place, some in fetched.items()}
        return {partition: records for partition, records in read.items() if records}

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
        consumer.seek(partition, start)
        yield KafkaReader(consumer, partition, start)
