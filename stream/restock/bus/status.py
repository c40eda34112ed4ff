"""How far the workers have got, as anyone with access to Kafka can see it."""

from dataclasses import dataclass
from datetime import datetime

import msgspec
from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import GroupCoordinatorNotAvailableError

from restock.bus import topics
from restock.bus.connection import Kafka
from restock.bus.reader import extents
from restock.contract.errors import InputError


class Note(msgspec.Struct, frozen=True):
    """What a worker says of a shard with each commit, in the metadata of its offset. Kafka allows 4 KB there."""

    worker: str
    committed_at: datetime
    clock: datetime | None
    series: int
    silent: int
    some_silent: list[str]


@dataclass(frozen=True)
class ShardStatus:
    partition: int
    lag: int
    """In offsets, which count the markers of transactions as well as events."""
    note: Note | None


async def committed(admin: AIOKafkaAdminClient, kafka: Kafka) -> dict[int, tuple[int, str]]:
    """Offset and metadata by partition of the events topic."""
    try:
        offsets = await admin.list_consumer_group_offsets(kafka.names.progress_group)
    except GroupCoordinatorNotAvailableError:  # as on a cluster where no group has ever been
        return {}
    return {place.partition: tuple(offset) for place, offset in offsets.items() if place.topic == kafka.names.events}


async def worker_count(admin: AIOKafkaAdminClient, kafka: Kafka) -> int:
    try:
        (response,) = await admin.describe_consumer_groups([kafka.names.workers_group])
    except GroupCoordinatorNotAvailableError:
        return 0
    return len(response.to_object()["groups"][0]["members"])


async def shard_statuses(admin: AIOKafkaAdminClient, kafka: Kafka) -> list[ShardStatus]:
    events = kafka.names.events
    if (count := (await topics.partition_counts(admin)).get(events)) is None:
        raise InputError(f"there is no topic {events} at {kafka.broker}: start `restock worker`, which creates it")
    done = await committed(admin, kafka)
    statuses = []
    for partition, held in enumerate(await extents(kafka, [TopicPartition(events, each) for each in range(count)])):
        offset, metadata = done.get(partition, (held.start, ""))
        note = msgspec.json.decode(metadata, type=Note) if metadata else None
        statuses.append(ShardStatus(partition, held.stop - offset, note))
    return statuses
