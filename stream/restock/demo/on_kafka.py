"""The live demo's topics and keys: under a prefix of its own, and removed afterwards."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

from redis.asyncio import Redis
from redis.exceptions import RedisError

from restock.bus import cache, topics
from restock.bus.connection import Kafka
from restock.contract.errors import InputError

_HOW_TO_START = "Start Kafka and Redis with `scripts/services start`, or leave out the broker to use neither"


@asynccontextmanager
async def borrowed(kafka: Kafka, redis_url: str) -> AsyncIterator[tuple[Kafka, dict[str, str]]]:
    """Gives the demo's own part of Kafka, and the environment that leads a command there."""
    kafka = replace(kafka, prefix=f"{kafka.prefix[:80]}-demo-{secrets.token_hex(3)}")
    async with cache.connect(redis_url) as redis:
        try:
            await redis.ping()
            async with kafka.explained(), kafka.admin() as admin:
                await topics.ensure_all(admin, kafka, None)
        except (RedisError, InputError) as error:
            raise InputError(f"{str(error).rstrip('.')}. {_HOW_TO_START}") from None
        try:
            async with kafka.explained():
                yield kafka, _environment(kafka, redis_url)
        finally:
            await _remove(kafka, redis)


def _environment(kafka: Kafka, redis_url: str) -> dict[str, str]:
    options = {
        "BROKER": kafka.broker,
        "REDIS": redis_url,
        "TOPIC_PREFIX": kafka.prefix,
        "REPLICATION_FACTOR": kafka.replication,
        "KAFKA_PROTOCOL": kafka.protocol,
        "KAFKA_CA": kafka.ca_file,
        "KAFKA_CERT": kafka.cert_file,
        "KAFKA_MECHANISM": kafka.mechanism,
        "KAFKA_USERNAME": kafka.username,
        "KAFKA_PASSWORD": kafka.password,
    }
    return {f"RESTOCK_{name}": str(value) for name, value in options.items() if value}


async def _remove(kafka: Kafka, redis: Redis) -> None:
    async with kafka.explained(), kafka.admin() as admin:
        names = await topics.partition_counts(admin)
        await admin.delete_topics([name for name in names if name.startswith(f"{kafka.prefix}.")])
    with suppress(RedisError):
        if keys := [key async for key in redis.scan_iter(f"{kafka.prefix}:*", 10_000)]:
            await redis.unlink(*keys)
