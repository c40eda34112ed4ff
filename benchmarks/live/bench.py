"""What the live benchmarks share: servers, a quick way to fill the events topic, and readings of a process on Linux."""

import asyncio
import os
import tempfile
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from restock.bus import connection, topics
from restock.bus.producer import open_producer, write
from restock.runtime.records import ARRIVAL, partition_of
from scripts.servers import Kafka, Redis
from tests.live.rig import Installation

DAY = 86_400


@contextmanager
def installation():
    """With the workers' default settings, on servers of its own."""
    with tempfile.TemporaryDirectory(prefix="restock-bench-") as name:
        folder = Path(name)
        with (
            Kafka(folder / "kafka") as kafka,
            Redis(folder / "redis") as redis,
            Installation(kafka.address, redis.url, folder) as live,
        ):
            del live.environment["RESTOCK_SESSION_SECONDS"]
            print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} at the start\n")
            yield live


def stamp(seconds):
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}".encode()


def as_history(seconds):
    return [(ARRIVAL, b"%d000000" % seconds)]


def sale(sku, id, time, quantity=1, headers=()):
    text = b'{"type":"sale","id":"till-7-%09d","time":"%s","location":"store-1","sku":"%s","quantity":%d}'
    return sku, text % (id, time, sku, quantity), headers


def count(sku, time, on_hand, headers=()):
    return (
        sku,
        b'{"type":"count","time":"%s","location":"store-1","sku":"%s","on_hand":%d}' % (time, sku, on_hand),
        headers,
    )


def skus(series):
    return [b"SKU-%06d" % number for number in range(series)]


def past_sales(names, days, daily, now):
    """A row for each SKU and day up to yesterday, a little above or below `daily`."""
    for day in range(days, 0, -1):
        time, headers = stamp(now - day * DAY), as_history(now - day * DAY)
        for number, sku in enumerate(names):
            yield sale(sku, 10**8 + day, time, round(daily * (0.9 + (number + day) % 5 / 20)), headers)


def fill(live, records, partitions=1):
    async def send():
        kafka = connection.Kafka(live.environment["RESTOCK_BROKER"], live.prefix)
        async with kafka.admin() as admin:
            await topics.ensure_events(admin, kafka, partitions)
        async with open_producer(kafka) as producer:
            shares = [records] if partitions == 1 else [[] for _ in range(partitions)]
            for record in records if partitions > 1 else ():
                shares[partition_of(record[0].decode(), partitions)].append(record)
            for partition, share in enumerate(shares):
                await write(producer, kafka.names.events, partition, share)

    asyncio.run(send())


def cpu_seconds(pid):
    """User and system time, of all threads."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def memory(pid, field="VmRSS"):
    """In bytes. `VmHWM` is the peak."""
    (line,) = (line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) * 1024
