"""Creating the topics, and holding them to the settings that correctness needs."""

import asyncio
import logging
from collections.abc import Iterable

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewPartitions, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from restock.bus.connection import CONNECT_SECONDS, Kafka, Names
from restock.contract.errors import InputError

log = logging.getLogger(__name__)
_FOR_EVER = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
_SET_ON_THE_TOPIC = 1  # DescribeConfigs' config_source


def _required(names: Names) -> dict[str, dict[str, str]]:
    """The settings that each topic must have.

    They are set on existing topics too, which a broker may have auto-created.
    """
    return {
        names.events: _FOR_EVER | {"message.timestamp.type": "LogAppendTime"},
        names.state: _FOR_EVER,
        names.handover: _FOR_EVER,
        names.points: {"cleanup.policy": "compact"},
        # Refuses every write. Faust would take a stray record for its table's changelog, and never finish recovering.
        # Kafka would accept a limit of 0, and Redpanda does not.
        names.shards: {"max.message.bytes": "1"},
    }


def _initial(names: Names) -> dict[str, dict[str, str]]:
    return {
        **dict.fromkeys(names.decisions, _FOR_EVER),
        names.rejected: {"retention.ms": str(90 * 86_400_000)},
        # Kafka frees the disk, and compacts, only a whole segment at a time.
        names.state: {"segment.bytes": str(128 << 20)},
        names.points: {"segment.bytes": str(128 << 20)},
    }


async def partition_counts(admin: AIOKafkaAdminClient) -> dict[str, int]:
    """The partition count of every topic. Asking about one by name might create it."""
    return {topic["topic"]: len(topic["partitions"]) for topic in await admin.describe_topics() if topic["partitions"]}


async def ensure(admin: AIOKafkaAdminClient, kafka: Kafka, topics: Iterable[str], partitions: int) -> dict[str, int]:
    """Create those of `topics` that are missing, and return the partition count of each."""
    required, initial = _required(kafka.names), _initial(kafka.names)
    counts, topics = await partition_counts(admin), list(topics)
    for topic in topics:
        if topic not in counts:
            replication = kafka.replication or min(3, len((await admin.describe_cluster())["brokers"]))
            config = initial.get(topic, {}) | required.get(topic, {})
            if replication >= 3:
                config["min.insync.replicas"] = "2"
            response = await admin.create_topics([NewTopic(topic, partitions, replication, topic_configs=config)])
            _, code, message = response.topic_errors[0]
            if code not in (0, errors.TopicAlreadyExistsError.errno):
                raise InputError(f"cannot create the topic {topic}: {message or errors.for_code(code).__name__}")
    counts = await _wait_for(admin, topics, 1)
    for topic in topics:
        if topic in required:
            await _configure(admin, topic, required[topic])
    return counts


async def ensure_events(admin: AIOKafkaAdminClient, kafka: Kafka, partitions: int | None) -> int:
    """The events topic's partition count, which `partitions`, if given, must equal."""
    events = kafka.names.events
    count = (await ensure(admin, kafka, [events], partitions or 1))[events]
    if partitions not in (None, count):
        raise InputError(
            f"{events} has {count} partition(s), not {partitions}. Leave out --partitions or, to add some, "
            f"stop the workers and run `restock rebuild --partitions {max(count, partitions or 0)}`"
        )
    return count


async def ensure_all(admin: AIOKafkaAdminClient, kafka: Kafka, partitions: int | None) -> dict[str, int]:
    """Create any missing topic, and return each one's partition count.

    Decision topics never grow, so no series moves.
    """
    names, count = kafka.names, await ensure_events(admin, kafka, partitions)
    rest = (*names.decisions, names.rejected, names.points, names.state, names.shards)
    return {names.events: count} | await ensure(admin, kafka, rest, count)


async def grow(admin: AIOKafkaAdminClient, topic: str, partitions: int) -> None:
    if (await partition_counts(admin))[topic] < partitions:
        await admin.create_partitions({topic: NewPartitions(partitions)})
        await _wait_for(admin, [topic], partitions)


async def _wait_for(admin: AIOKafkaAdminClient, topics: list[str], partitions: int) -> dict[str, int]:
    async with asyncio.timeout(CONNECT_SECONDS):
        while True:
            counts = await partition_counts(admin)
            if all(counts.get(topic, 0) >= partitions for topic in topics):
                return {topic: counts[topic] for topic in topics}
            await asyncio.sleep(0.05)


async def _configure(admin: AIOKafkaAdminClient, topic: str, required: dict[str, str]) -> None:
    (response,) = await admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, topic)])
    code, message, _, _, entries = response.resources[0]
    current = {name: value for name, value, *_ in entries}
    wrong = {name: value for name, value in required.items() if current.get(name) != value}
    if wrong and not code:
        # AlterConfigs resets whatever it is not given.
        own = {name: value for name, value, _, source, *_ in entries if source == _SET_ON_THE_TOPIC}
        (response,) = await admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, topic, own | required)])
        code, message, *_ = response.resources[0]
    listed = ", ".join(f"{name}={value}" for name, value in wrong.items())
    if code:
        raise InputError(f"{topic} needs {listed}, which restock may not check or set: {message}")
    if wrong:
        log.warning("set %s on %s", listed, topic)
