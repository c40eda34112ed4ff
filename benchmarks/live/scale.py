"""One worker with 100,000 series and ten million remembered ids: its memory, a close, a commit and a restart."""

import argparse
import random
import re
import time

from benchmarks.live import bench
from restock.engine import recent
from tests.live.rig import eventually

WINDOW_DAYS = 8
"""The open day, and the seven that are not yet sealed."""


class Shop:
    def __init__(self, live, series, ids):
        self._live, self._daily, self._rng = live, ids // WINDOW_DAYS, random.Random(1)
        self.names, self.midnight = bench.skus(series), (int(time.time()) // bench.DAY - 100) * bench.DAY

    def count(self, names):
        at = self.midnight
        return self.timed(bench.count(sku, bench.stamp(at), 10**6, bench.as_history(at)) for sku in names)

    def sell_in_bulk(self):
        """A day's sales as one row for each series."""
        time, headers = bench.stamp(self.midnight + 1), bench.as_history(self.midnight + 1)
        id = 7 * 10**8 + self.midnight // bench.DAY
        return self.timed(bench.sale(sku, id, time, 8 + self._rng.randrange(10), headers) for sku in self.names)

    def sell(self, sales=None, first_id=0):
        sales = sales or self._daily
        times = [
            (bench.stamp(at), bench.as_history(at)) for at in range(self.midnight + 3600, self.midnight + 72_000, 5)
        ]
        picks = (
            (sku, n, times[n * len(times) // sales]) for n, sku in enumerate(self._rng.choices(self.names, k=sales))
        )
        first_id += self.midnight // bench.DAY % 50 * 10**7
        return self.timed(bench.sale(sku, first_id + n, at, 1, headers) for sku, n, (at, headers) in picks)

    def sell_late(self):
        """A sale of yesterday's, which has the next close learn the whole window again."""
        at, arrival = self.midnight - 3600, bench.as_history(self.midnight + 72_000)
        return self.timed([bench.sale(self.names[0], 6 * 10**8, bench.stamp(at), 1, arrival)])

    def close(self):
        """Timed from when the worker is idle: it may be writing a snapshot."""
        self.timed([(None, b'{"type":"tick"}', bench.as_history(self.midnight))])
        self.midnight += bench.DAY
        return self.timed([(None, b'{"type":"tick"}', bench.as_history(self.midnight))])

    def timed(self, records):
        """Seconds from the last record's reaching the broker to its commit."""
        bench.fill(self._live, records)
        began, end = time.monotonic(), self._live.offsets()[1]
        while self._live.offsets()[0] != end:
            assert self._live.workers[-1].running, self._live.workers[-1].log.read_text()
            time.sleep(0.01)
        return time.monotonic() - began


def commit_seconds(worker, action):
    def totals():
        time.sleep(0.3)
        return [worker.metrics(f"restock_commit_seconds_{part}")[0] for part in ("sum", "count")]

    before = totals()
    action()
    seconds, commits = (after - earlier for after, earlier in zip(totals(), before, strict=True))
    return seconds / commits


def restart(live, shop, end, first_id):
    """From starting the next worker to its having committed a new sale."""
    end()
    began = time.monotonic()
    live.worker()
    shop.sell(1, first_id)
    return time.monotonic() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=100_000)
    parser.add_argument("--ids", type=int, default=10_000_000)
    parser.add_argument("--days", type=int, default=WINDOW_DAYS + 2)
    options = parser.parse_args()
    with bench.installation() as live:
        shop, worker = Shop(live, options.series, options.ids), live.worker().ready()
        pid = worker.process.pid
        shop.count(shop.names[:1])
        shop.close()
        print(f"With one series: {(empty := bench.memory(pid)) / 1e6:.0f} MB")
        for _ in range(recent.PERIODS):  # so that all that is kept of a series is there
            shop.sell_in_bulk()
            shop.close()
        shop.sell_in_bulk()
        shop.count(shop.names)
        print(f"With {options.series:,}: {((listed := bench.memory(pid)) - empty) / options.series:,.0f} bytes each\n")
        print("| Day | Closing the day before, s | Memory, MB | Peak, MB |\n|--:|--:|--:|--:|")
        for day in range(1, options.days + 1):
            closing = shop.close()
            shop.sell()
            now, peak = bench.memory(pid), bench.memory(pid, "VmHWM")
            print(f"| {day} | {closing:.2f} | {now / 1e6:.0f} | {peak / 1e6:.0f} |", flush=True)
        print(f"\nA remembered id: {(now - listed) / options.ids:.0f} bytes")
        shop.sell_late()
        print(f"A close after a late sale: {shop.close():.2f} s")
        shop.sell()
        for sales in (1, 100, 10_000):
            seconds = commit_seconds(worker, lambda n=sales: [shop.sell(n, 9 * 10**6 + n * k) for k in range(3, 6)])
            print(f"A commit after {sales:,} sale(s): {seconds * 1000:.0f} ms")
        for name, end, first_id in (("kill -9", "kill", 8_000_000), ("SIGTERM", "stop", 8_000_001)):
            seconds = restart(live, shop, getattr(live.workers[-1], end), first_id)
            peak = bench.memory(live.workers[-1].process.pid, "VmHWM")
            print(f"Serving again after {name}: {seconds:.1f} s, with a peak of {peak / 1e6:.0f} MB", flush=True)
            print("   ", re.findall(r"serving \d+ series[^\"]*", live.workers[-1].log.read_text())[0])
        sizes = [len(record.value()) for record in live.records("state")]
        print(f"Stored state: {sum(sizes) / 1e6:.0f} MB, in records of at most {max(sizes):,} bytes")
        eventually(lambda: live.redis.dbsize() > options.series, "Redis to fill")
        print(f"Redis: {live.redis.info('memory')['used_memory'] / options.series:.0f} bytes a series")


if __name__ == "__main__":
    main()
