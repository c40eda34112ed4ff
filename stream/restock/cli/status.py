"""`restock status`."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING

from typer import Exit

from restock.cli.home import Data, open_log
from restock.cli.kafka import run_explained, run_quietly, with_kafka
from restock.cli.options import DEFAULT_REDIS, Redis

if TYPE_CHECKING:
    from restock.bus.connection import Kafka
    from restock.runtime.status import ShardStatus


@with_kafka
def status(kafka: "Kafka", data: Data = None, redis: Redis = DEFAULT_REDIS) -> None:
    """Show how far the engine has got. Exits 1 if no worker or server runs it, or Redis cannot be reached."""
    from restock.runtime.status import shard_statuses

    with open_log(data, kafka) as log:
        shards, runners = run_explained(log, shard_statuses(log)), run_explained(log, log.runners())
    if data:
        print(f"{data}: {'the' if runners else 'no'} server is running.\n")
    else:
        print(f"{kafka.names.events} at {kafka.broker}: {runners or 'no'} worker(s) running.\n")
    _show(shards)
    can_be_read = data or run_quietly(_report_redis(redis, kafka.prefix, len(shards)))
    raise Exit(0 if runners and can_be_read else 1)


def _show(shards: list["ShardStatus"]) -> None:
    rows = [("Partition", "Lag", "Series", "Latest arrival (UTC)", "Last commit", "By"), *map(_row, shards)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    print()
    for shard in shards:
        if shard.note and shard.note.relearning:
            print(f"Partition {shard.partition} is learning from events that came out of order.")
        if shard.note and shard.note.silent:
            names = ", ".join(map(repr, shard.note.some_silent))
            print(
                f"Partition {shard.partition} heard nothing last period from {shard.note.silent} location(s): {names}."
            )


async def _report_redis(url: str, prefix: str, partitions: int) -> bool:
    from redis.exceptions import RedisError

    from restock.bus import cache
    from restock.bus.views import guard_key

    try:
        async with cache.connect(url) as redis:
            held = await redis.exists(*(guard_key(prefix, partition) for partition in range(partitions)))
    except (RedisError, OSError) as error:
        print(f"Redis cannot be used: {error}")
        return False
    print(f"Redis has the points of {held} of {partitions} partition(s).")
    return True


def _row(shard: "ShardStatus") -> tuple[str, ...]:
    if (note := shard.note) is None:
        return str(shard.partition), f"{shard.lag:,}", "", "", "never", ""
    clock = f"{note.clock:%Y-%m-%d %H:%M:%S}" if note.clock else ""
    age = f"{max(0, (datetime.now(UTC) - note.committed_at).total_seconds()):,.0f} s ago"
    return str(shard.partition), f"{shard.lag:,}", f"{note.series:,}", clock, age, note.worker
