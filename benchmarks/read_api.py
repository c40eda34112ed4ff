"""How fast the read API and the page answer with 100,000 series in a real Redis.

    python -m benchmarks.read_api [WORD...]      only the requests whose names have one of the words

An engine learns five stores of 1,000 SKUs, and what the worker would write of them is written 20 times, under other
stores' names. One client then asks `restock serve` in turn over one connection, so each time is a whole request. The
peers, in the same run, are the server's empty /health and a bare GET from Redis.
"""

import asyncio
import os
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
from redis import Redis

from restock.bus import cache
from restock.bus.views import RedisViews
from restock.contract.events import Batch, Count, Event, Item, Sale, encode
from restock.contract.settings import Settings
from restock.engine.calendar import to_instant
from restock.engine.shard import Engine
from restock.runtime.cards import SLICE, packed
from restock.runtime.read_model import Pulse, Slice, point_key
from restock.views.points import changed_points
from scripts import servers
from tests.web.serving import serving

SKUS, SUPPLIERS, DAYS, STORES, COPIES = 1000, 40, 56, 5, 20
NOW = datetime.now(UTC)
random = np.random.default_rng(1)


def learn() -> Engine:
    """Eight weeks of sales, and counts that leave about a fifth of the series to order."""
    keys = [(f"store @@{store}", f"SKU-{number:04}") for store in range(STORES) for number in range(SKUS)]
    rates, engine = random.gamma(1.0, 1.0, len(keys)) + 0.05, Engine(Settings())

    def send(days_ago: int, events: list[Event]) -> None:
        engine.apply(Batch(events, [to_instant(NOW - timedelta(days_ago))] * len(events), range(len(events))))

    terms = {"price": 5.0, "unit_cost": 3.0, "min_order_value": 50.0}
    names = [(f"SKU-{n:04}", f"Product number {n}", f"Supplier {n % SUPPLIERS}") for n in range(SKUS)]
    send(DAYS, [Item(sku=sku, name=name, supplier=supplier, **terms) for sku, name, supplier in names])
    for day in range(DAYS, 0, -1):
        sold = zip(keys, random.poisson(rates).tolist(), strict=True)
        send(day, [Sale(id=str(day), location=store, sku=sku, quantity=n) for (store, sku), n in sold if n])
    stock = np.round((14 * rates + 4) * random.uniform(0.6, 3.0, len(keys))).tolist()
    send(0, [Count(location=store, sku=sku, on_hand=n) for (store, sku), n in zip(keys, stock, strict=True)])
    return engine


async def fill(url: str, engine: Engine) -> None:
    points, began = changed_points(engine), time.process_time()
    slices = [packed(engine, np.arange(at, at + SLICE)) for at in range(0, len(points), SLICE)]
    print(f"A card takes {1000 * (time.process_time() - began) / len(points):.2f} ms of CPU to make.")
    pulse = Pulse(NOW, 1, 0, NOW, NOW.date(), COPIES * len(points), 0, [])
    async with cache.connect(url) as redis:
        claim = await RedisViews(redis, "restock").claim(0)
        for copy in (f"store {number:02}" for number in range(COPIES)):
            old, new = b"store @@", copy.encode()
            keys = [(point.location.replace("store @@", copy), point.sku) for point in points]
            values = (encode(point).replace(old, new) for point in points)
            await redis.mset({point_key("restock", *key): value for key, value in zip(keys, values, strict=True)})
            for at, cards in enumerate(slices):
                renamed = [
                    (key, card.replace(old, new), members.replace(old, new))
                    for key, (_, card, members) in zip(keys[at * SLICE : (at + 1) * SLICE], cards, strict=True)
                ]
                assert await claim.write({}, Slice(pulse, renamed))


def timed(name: str, times: int, ask: Callable[[], object]) -> None:
    if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
        return
    ask()
    taken = []
    for _ in range(times):
        began = time.perf_counter()
        ask()
        taken.append(1000 * (time.perf_counter() - began))
    print(f"{name:46} {times:6,} {np.median(taken):8.1f} {np.quantile(taken, 0.99):8.1f}", flush=True)


def everything(client: httpx.Client, path: str) -> tuple[int, list[str]]:
    """How many items a list has, and cursors into it."""
    size, cursors = 0, [""]
    while True:
        page = client.get(path, params={"limit": 1000, "after": cursors[-1]}).raise_for_status().json()
        size += len(page["items"])
        if page["next"] is None:
            return size, cursors
        cursors.append(page["next"])


def measure(redis: Redis, client: httpx.Client) -> None:
    def get(path: str, **parameters: object) -> None:
        client.get(path, params=parameters).raise_for_status()

    def series() -> tuple[str, str]:
        return f"store {random.integers(COPIES):02}{random.integers(STORES)}", f"SKU-{random.integers(SKUS):04}"

    lists = {path: everything(client, path) for path in ("/reorder-points", "/triggers", "/anomalies")}
    print(", ".join(f"{size:,} in {path}" for path, (size, _) in lists.items()))
    print(f"Redis holds {redis.info('memory')['used_memory'] / 1e6:.0f} MB. Load average {os.getloadavg()[0]:.1f}.")
    print(f"{'Milliseconds':46} {'asked':>6} {'median':>8} {'p99':>8}")
    timed("Peer: a bare GET from Redis", 2000, lambda: redis.get("restock:point:store%20000:SKU-0000"))
    timed("Peer: /health", 2000, lambda: get("/health"))
    timed("One point", 2000, lambda: get("/reorder-points/{}/{}".format(*series())))
    for path, (_, cursors) in lists.items():
        timed(f"{path}, any page of 100", 200, lambda p=path, c=cursors: get(p, after=random.choice(c)))
    timed("/reorder-points, one SKU everywhere", 100, lambda: get("/reorder-points", sku=series()[1]))
    timed("/reorder-points, a search that finds nothing", 100, lambda: get("/reorder-points", q="product none"))
    timed("The page: to order", 100, lambda: get("/"))
    timed("The page: anomalies", 100, lambda: get("/unusual"))
    timed("The page: an item", 100, lambda: get("/item", **dict(zip(("location", "sku"), series(), strict=True))))


def main() -> None:
    with tempfile.TemporaryDirectory() as name, servers.Redis(Path(name)) as server:
        asyncio.run(fill(server.url, learn()))
        site = SimpleNamespace(folder=Path(name), environment={"RESTOCK_REDIS": server.url})
        with serving(site) as client, Redis.from_url(server.url) as redis:
            measure(redis, client)


if __name__ == "__main__":
    main()
