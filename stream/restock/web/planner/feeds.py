"""What the feeds page reads straight from Kafka, so that it is right even while no worker runs."""

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from restock.bus import status, topics
from restock.bus.connection import Kafka
from restock.bus.reader import decoded, extents, open_reader
from restock.contract.decisions import Rejection
from restock.contract.errors import InputError

PATIENCE_SECONDS = 4
RECENT = 200
"""Offsets from the end of each partition."""


@dataclass(frozen=True)
class Feeds:
    shards: list[status.ShardStatus]
    workers: int
    rejected: list[tuple[datetime, Rejection]]
    """Newest first."""


async def read_feeds(kafka: Kafka) -> Feeds | None:
    """None if Kafka does not answer, or has no topics yet."""
    try:
        async with asyncio.timeout(PATIENCE_SECONDS), kafka.admin() as admin:
            shards, workers = await status.shard_statuses(admin, kafka), await status.worker_count(admin, kafka)
            count = (await topics.partition_counts(admin)).get(kafka.names.rejected, 0)
            places = [TopicPartition(kafka.names.rejected, partition) for partition in range(count)]
            held = await extents(kafka, places) if places else []
            tails = await asyncio.gather(*(_tail(kafka, *each) for each in zip(places, held, strict=True) if each[1]))
    except (KafkaError, InputError, OSError):
        return None
    return Feeds(shards, workers, sorted((each for tail in tails for each in tail), key=lambda each: each[0])[::-1])


async def _tail(kafka: Kafka, place: TopicPartition, held: range) -> list[tuple[datetime, Rejection]]:
    """Up to any transaction that is still open, which a worker that died may have left."""
    found = []
    async with open_reader(kafka, place, max(held.start, held.stop - RECENT)) as reader:
        while reader.position < held.stop and reader.lag != 0:
            for record, rejection in decoded(await reader.fetch(0.05), Rejection):
                found.append((datetime.fromtimestamp(record.timestamp / 1000, UTC), rejection))
    return found
