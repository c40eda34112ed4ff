"""How fast the read API and the page answer, with 100,000 series in one real worker, Kafka and Redis.

    python -m benchmarks.read_api [SERIES]

One client asks in turn over one connection, so each time is a whole request. The peers, in the same run, are the
server's empty /health and a bare GET from Redis.
"""

import asyncio
import os
import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import httpx
import numpy as np

from benchmarks.live.bench import cpu_seconds, installation
from restock.bus.connection import Kafka
from restock.bus.producer import event_producer
from restock.contract.events import Count, Item, Sale
from restock.engine.calendar import to_instant
from tests.live.rig import Installation, eventually
from tests.web.serving import serving

SKUS, SUPPLIERS, DAYS = 1000, 40, 28
random = np.random.default_rng(1)


async def load(kafka: Kafka, locations: int) -> None:
    """Four weeks of sales, and counts that leave about a fifth of the series to order."""
    keys = [(f"store {place}", f"SKU-{number:04}") for place in range(locations) for number in range(SKUS)]
    rates, now = random.gamma(1.0, 0.4, len(keys)) + 0.05, datetime.now(UTC)
    terms = {"price": 5.0, "unit_cost": 3.0, "min_order_value": 50.0}
    items = [
        Item(sku=f"SKU-{n:04}", name=f"Product number {n}", supplier=f"Supplier {n % SUPPLIERS}", **terms)
        for n in range(SKUS)
    ]
    async with event_producer(kafka) as producer:
        await producer.send(items, [to_instant(now - timedelta(DAYS))] * SKUS)
        for day in range(DAYS, 0, -1):
            sold = zip(keys, random.poisson(rates).tolist(), strict=True)
            sales = [Sale(id=str(day), location=place, sku=sku, quantity=n) for (place, sku), n in sold if n]
            await producer.send(sales, [to_instant(now - timedelta(day))] * len(sales))
        stock = np.round((14 * rates + 4) * random.uniform(0.6, 3.0, len(keys))).tolist()
        await producer.send([Count(location=p, sku=s, on_hand=n) for (p, s), n in zip(keys, stock, strict=True)])


def timed(name: str, times: int, ask: Callable[[], object]) -> None:
    ask()
    taken = []
    for _ in range(times):
        began = time.perf_counter()
        ask()
        taken.append(1000 * (time.perf_counter() - began))
    print(f"{name:46} {times:6,} {np.median(taken):8.1f} {np.quantile(taken, 0.99):8.1f}", flush=True)


def is_settled(client: httpx.Client) -> bool:
    freshness = client.get("/triggers?limit=1").json().get("freshness")
    return bool(freshness) and freshness["lag"] == freshness["updating"] == 0


def everything(client: httpx.Client, path: str) -> tuple[int, list[str]]:
    """How many items a list has, and cursors into it."""
    size, cursors = 0, [""]
    while True:
        page = client.get(path, params={"limit": 1000, "after": cursors[-1]}).raise_for_status().json()
        size += len(page["items"])
        if page["next"] is None:
            return size, cursors
        cursors.append(page["next"])


def measure(live: Installation, client: httpx.Client, locations: int) -> None:
    def get(path: str, **parameters: object) -> None:
        client.get(path, params=parameters).raise_for_status()

    def series() -> tuple[str, str]:
        return f"store {random.integers(locations)}", f"SKU-{random.integers(SKUS):04}"

    lists = {path: everything(client, path) for path in ("/reorder-points", "/triggers", "/anomalies")}
    print(", ".join(f"{size:,} in {path}" for path, (size, _) in lists.items()))
    print(
        f"Redis holds {live.redis.info('memory')['used_memory'] / 1e6:.0f} MB. Load average {os.getloadavg()[0]:.1f}."
    )
    print(f"{'Milliseconds':46} {'asked':>6} {'median':>8} {'p99':>8}")
    timed("Peer: a bare GET from Redis", 2000, lambda: live.redis.get(f"{live.prefix}:point:store%200:SKU-0000"))
    timed("Peer: /health", 2000, lambda: get("/health"))
    timed("One point", 2000, lambda: get("/reorder-points/{}/{}".format(*series())))
    for path, (_, cursors) in lists.items():
        timed(f"{path}, any page of 100", 200, lambda p=path, c=cursors: get(p, after=random.choice(c)))
    timed("/reorder-points, one SKU everywhere", 100, lambda: get("/reorder-points", sku=series()[1]))
    timed("/reorder-points, a search that finds nothing", 100, lambda: get("/reorder-points", q="product none"))
    timed("The page: to order", 100, lambda: get("/"))
    timed("The page: anomalies", 100, lambda: get("/unusual"))
    timed("The page: an item", 100, lambda: get("/item", **dict(zip(("location", "sku"), series(), strict=True))))


def main(series: int) -> None:
    locations = max(series // SKUS, 1)
    with installation() as live, serving(live) as client:
        worker = live.worker().ready()
        asyncio.run(load(Kafka(live.environment["RESTOCK_BROKER"], live.prefix), locations))
        eventually(lambda: live.caught_up() and is_settled(client), "the worker to catch up", 900)
        began, used = time.monotonic(), cpu_seconds(worker.process.pid)
        live.redis.flushall()
        eventually(lambda: is_settled(client), "Redis to be filled again", 900)
        used = cpu_seconds(worker.process.pid) - used
        print(f"After a flush, all was back in {time.monotonic() - began:.0f} s, for {used:.1f} s of worker CPU.")
        measure(live, client, locations)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000)
