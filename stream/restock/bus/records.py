"""Where an event goes, what its headers mean, and writing records a batch at a time."""

import asyncio
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from aiokafka import AIOKafkaProducer
from aiokafka.partitioner import murmur2

ARRIVAL = "restock-arrival"
"""History: the microseconds since 1970, in decimal, to take as the arrival in place of the broker's time."""
FIRST_ARRIVAL = "restock-first-arrival"
"""The same for a live event that a worker has forwarded from another partition."""
SPREAD = "restock-spread"
"""An event with no SKU that has already been sent to this many partitions."""

BATCH_BYTES = 900_000
"""Under the megabyte that a broker accepts by default."""

Headers = Sequence[tuple[str, bytes]]
Record = tuple[bytes | None, bytes, Headers]
"""Key, value and headers."""


@lru_cache(maxsize=1 << 18)
def _hash(sku: str) -> int:
    return int(murmur2(sku.encode())) & 0x7FFFFFFF


def partition_of(sku: str, partitions: int) -> int:
    """The partition that Java's producer picks for this key."""
    return _hash(sku) % partitions if partitions > 1 else 0


async def write(producer: AIOKafkaProducer, topic: str, partition: int, records: Iterable[Record]) -> int:
    """Send one or more records in order, wait until the broker has them all, and return the first one's offset.

    Waiting matters: aiokafka would commit a transaction even though one of its sends had failed.
    """
    sent: list[asyncio.Future[Any]] = []
    batch = producer.create_batch()
    for key, value, headers in records:
        while batch.append(key=key, value=value, timestamp=None, headers=list(headers)) is None:
            sent.append(await producer.send_batch(batch, topic, partition=partition))
            batch = producer.create_batch()
    sent.append(await producer.send_batch(batch, topic, partition=partition))
    return int((await asyncio.gather(*sent))[0].offset)


class Outbox:
    """Records that wait to be sent, by topic and partition."""

    def __init__(self) -> None:
        self._waiting: dict[tuple[str, int], list[Record]] = {}

    def to(self, topic: str, partition: int) -> list[Record]:
        return self._waiting.setdefault((topic, partition), [])

    async def send(self, producer: AIOKafkaProducer) -> None:
        waiting, self._waiting = self._waiting, {}
        await asyncio.gather(*(write(producer, *place, records) for place, records in waiting.items() if records))
