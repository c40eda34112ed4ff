"""`restock status`."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING

from typer import Exit

from restock.cli.kafka import run_quietly, with_kafka
from restock.cli.options import DEFAULT_REDIS, Redis

if TYPE_CHECKING:
    from restock.bus.connection import Kafka
    from restock.bus.status import ShardStatus


@with_kafka
def status(kafka: "Kafka", redis: Redis = DEFAULT_REDIS) -> None:
    """Show how far the workers have got. Exits 1 if none is running, or Redis cannot be reached."""
    raise Exit(0 if run_quietly(_report(kafka, redis)) else 1)


async def _report(kafka: "Kafka", redis_url: str) -> bool:
    from redis.exceptions import RedisError

    from restock.bus import cache
    from restock.bus.status import shard_statuses, worker_count

    redis = cache.connect(redis_url)
    async with kafka.explained(), kafka.admin() as admin:
        shards, workers = await shard_statuses(admin, kafka), await worker_count(admin, kafka)
    print(f"{kafka.names.events} at {kafka.broker}: {workers or 'no'} worker(s) running.\n")
    rows = [("Partition", "Lag", "Series", "Latest arrival (UTC)", "Last commit", "By"), *map(_row, shards)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    print()
    for shard in shards:
        if shard.note and shard.note.silent:
            names = ", ".join(map(repr, shard.note.some_silent))
            print(
                f"Partition {shard.partition} heard nothing last period from {shard.note.silent} location(s): {names}."
            )
    try:
        async with redis:
            held = await redis.exists(*(cache.guard_key(kafka.prefix, shard.partition) for shard in shards))
    except (RedisError, OSError) as error:
        print(f"Redis cannot be used: {error}")
        return False
    print(f"Redis has the points of {held} of {len(shards)} partition(s).")
    return workers > 0


def _row(shard: "ShardStatus") -> tuple[str, ...]:
    if (note := shard.note) is None:
        return str(shard.partition), f"{shard.lag:,}", "", "", "never", ""
    clock = f"{note.clock:%Y-%m-%d %H:%M:%S}" if note.clock else ""
    age = f"{max(0, (datetime.now(UTC) - note.committed_at).total_seconds()):,.0f} s ago"
    return str(shard.partition), f"{shard.lag:,}", f"{note.series:,}", clock, age, note.worker
