"""`restock serve --data` with 20,000 series and two years of history, through HTTP as its users call it."""

import argparse
import asyncio
import http.client
import os
import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path

import numpy as np
import orjson

from benchmarks.live import bench
from restock.bus.client import connect
from restock.runtime.records import Place
from scripts.servers import HOST
from tests.live.embedded import Embedded
from tests.live.rig import days_ago, eventually

PAGES = ("/", "/on-order", "/items", "/items?q=123", "/item?location=store-1&sku=SKU-000123", "/unusual", "/feeds")
ON_THE_LIST = 20
"""One series in so many is counted below its reorder point."""


class Shop:
    def __init__(self, home, series):
        self.home, self.names = home, [name.decode() for name in bench.skus(series)]
        self.ids, self.random = count(time.time_ns()), random.Random(1)

    def fill(self, days):
        names, now = bench.skus(len(self.names)), int(time.time())
        stocks = (bench.count(sku, bench.stamp(now), 10**6 if n % ON_THE_LIST else 50) for n, sku in enumerate(names))
        for records in (bench.past_sales(names, days, 20, now), stocks):
            while some := list(islice(records, 100_000)):
                self.home.log.write({Place("events", 0): some})

    def start(self):
        """Return the seconds until the page answers, and until a sale sent then has been decided."""
        began, self.server = time.monotonic(), self.home.worker()
        self.server.ready()
        self.http = http.client.HTTPConnection(HOST, self.server.port)
        self.ask("/")
        answers = time.monotonic() - began
        self.ask("/events", self.sales(1))
        eventually(self.home.caught_up, "the server to catch up", 3600)
        self.http.close()  # It may have been idle for too long, and opens again by itself.
        return answers, time.monotonic() - began

    def ask(self, path, body=None, connection=None):
        (connection := connection or self.http).request("POST" if body else "GET", path, body)
        answer = connection.getresponse()
        text = answer.read()
        assert answer.status == 200, text
        return text

    def ask_many(self, path, bodies, clients):
        def ask_some(some):
            connection = http.client.HTTPConnection(HOST, self.server.port)
            return [self.ask(path, body, connection) for body in some]

        with ThreadPoolExecutor(clients) as pool:
            list(pool.map(ask_some, (bodies[first::clients] for first in range(clients))))

    def sales(self, size, **fields):
        sale = {"type": "sale", "location": "store-1", "quantity": 1, "time": days_ago(0).isoformat()}
        skus = self.random.choices(self.names, k=size)
        return orjson.dumps([sale | {"id": str(next(self.ids)), "sku": sku} | fields for sku in skus])

    def fill_lists(self):
        def are_filled():
            self.http.request("GET", "/triggers?limit=1")
            freshness = orjson.loads(self.http.getresponse().read()).get("freshness")
            return freshness and not freshness["updating"] and freshness["age_seconds"] < 2

        eventually(are_filled, "the lists", 3600)

    @contextmanager
    def timed(self, results):
        """Appends the seconds by the clock and of the server's processor, until it has decided on everything."""
        began, cpu = time.monotonic(), bench.cpu_seconds(self.server.process.pid)
        yield
        eventually(self.home.caught_up, "the server to catch up", 3600)
        self.http.close()
        results += [time.monotonic() - began, bench.cpu_seconds(self.server.process.pid) - cpu]

    async def sales_to_triggers(self, probes):
        """Each probe is one sale that takes a series to its reorder point, with ten other sales between probes."""
        delays, end = [], self.home.log.end("reorders")
        async with connect(self.home.data) as client, client.triggers({0: end}) as feed:
            points = orjson.loads(self.ask(f"/reorder-points?limit=1000&q={self.random.randrange(10, 99)}"))["items"]
            for point in [each for each in points if each["on_hand"] > 10**5][:probes]:
                for _ in range(10):
                    self.ask("/events", self.sales(1))
                body = self.sales(1, sku=point["sku"], quantity=point["on_hand"] - point["reorder_point"] + 1)
                began = time.monotonic()
                self.ask("/events", body)
                while not any(trigger.sku == point["sku"] for trigger in await feed.poll(0)):
                    time.sleep(0.001)
                delays.append(time.monotonic() - began)
        return np.percentile(delays, [50, 99]) * 1000, len(delays)


def measure(shop, relearn):
    def row(what, figure):
        print(f"| {what} | {figure} |", flush=True)

    def memory(field):
        return f"{bench.memory(shop.server.process.pid, field) / 1e6:.0f} MB"

    print("| What | Measured |\n|---|--:|")
    shop.server.stop()
    row("After a clean stop: the page answers; a sale is decided", "{:.1f} s; {:.1f} s".format(*shop.start()))
    shop.fill_lists()
    for path in PAGES:
        times = []
        for _ in range(5):
            began = time.monotonic()
            shop.ask(path)
            times.append(time.monotonic() - began)
        row(f"`{path}`, the median of five", f"{np.median(times) * 1000:.0f} ms")
    (median, p99), probes = asyncio.run(shop.sales_to_triggers(300))
    row(f"From posting a sale to its trigger, {probes} times: median; p99", f"{median:.0f} ms; {p99:.0f} ms")

    for what, path, size, times, clients in (
        ("`GET /health`, from 16 clients", "/health", 0, 4000, 16),
        ("Events posted singly, from 16", "/events", 1, 4000, 16),
        ("Events posted singly, from one", "/events", 1, 1000, 1),
        ("Events posted a thousand at a time, from one", "/events", 1000, 250, 1),
    ):
        bodies, total = [shop.sales(size) if size else None for _ in range(times)], times * max(size, 1)
        with shop.timed(seconds := []):
            shop.ask_many(path, bodies, clients)
        row(f"{what}: a second; a CPU-second", f"{total / seconds[0]:,.0f}; {total / seconds[1]:,.0f}")
    row("Memory: now; at its peak", f"{memory('VmRSS')}; {memory('VmHWM')}")
    shop.server.kill()
    row("After kill -9: the page answers; a sale is decided", "{:.1f} s; {:.1f} s".format(*shop.start()))
    if relearn:
        with shop.timed(seconds := []):
            shop.ask("/events", shop.sales(100, time=days_ago(30).isoformat()))
        row("Relearning for sales a month late; peak memory", f"{seconds[0]:.0f} s; {memory('VmHWM')}")
    shop.server.stop()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=20_000)
    parser.add_argument("--days", type=int, default=730)
    parser.add_argument("--data", type=Path, help="keep the shop here, and use it again")
    parser.add_argument("--relearn", action="store_true", help="time that too")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="restock-bench-") as name, Embedded(Path(name), options.data) as home:
        print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} at the start")
        shop = Shop(home, options.series)
        if not home.log.end("events"):
            shop.fill(options.days)
        print(f"Caught up with {home.log.end('events'):,} events in {shop.start()[1]:.0f} s\n", flush=True)
        shop.fill_lists()
        measure(shop, options.relearn)


if __name__ == "__main__":
    main()
