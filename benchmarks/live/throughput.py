"""Events a second through the whole worker, beside peers that only read or only sum, all on one filled topic.

Each contender is timed from outside, between two of its committed offsets: from the first commit after a warm-up to
the last one before the topic ends or its time is up.
"""

import argparse
import random
import subprocess
import sys
import time
from itertools import chain
from pathlib import Path

from confluent_kafka import Consumer, IsolationLevel

from benchmarks.live import bench
from scripts.install import CACHE, classpath, program
from tests.live.rig import RESTOCK

PEERS = Path(__file__).parent / "peers"
QUIX = "quixstreams==3.28.0"
SERIES, PAST_DAYS = 10_000, 28
WARM_SECONDS, TIMED_SECONDS = 5, 15


def quix_python():
    """In an environment of its own, as it is no dependency of restock's."""
    folder = CACHE / QUIX.replace("==", "-")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin" / "pip", "install", "--quiet", QUIX], check=True)
    return folder / "bin" / "python"


CONTENDERS = {
    "restock": lambda: [*RESTOCK, "worker"],
    "read-only": lambda: [sys.executable, PEERS / "read_only.py"],
    "kafka-streams": lambda: [program("java"), "-cp", classpath("kafka-streams"), PEERS / "Sum.java"],
    "quix": lambda: [quix_python(), PEERS / "quix_sum.py"],
    "stock-faust": lambda: [sys.executable, PEERS / "faust_sum.py"],
}


def events(sales):
    """Four weeks of history, counts that will reach the reorder point for one SKU in ten, and eight hours of sales."""
    rng, names, now, daily = random.Random(1), bench.skus(SERIES), int(time.time()), sales // SERIES
    opened = now - 8 * 3600
    times = [bench.stamp(second) for second in range(opened + 1, now + 1)]
    return chain(
        bench.past_sales(names, PAST_DAYS, daily, now),
        (bench.count(sku, bench.stamp(opened), daily * (40 if n % 10 else 15)) for n, sku in enumerate(names)),
        (bench.sale(sku, n, times[n * len(times) // sales]) for n, sku in enumerate(rng.choices(names, k=sales))),
    )


def measure(live, name, processes):
    """Events a second by the wall clock and by the contender's CPU, and how many events that covers."""
    group, command = live.topic("progress" if name == "restock" else name), CONTENDERS[name]()
    if name != "restock":
        command += [live.environment["RESTOCK_BROKER"], live.topic("events"), group]
    total = sum(live.ends(places := live.partitions("events"), IsolationLevel.READ_UNCOMMITTED))
    # With read_committed, asking would wait for whatever transaction the contender has open.
    watcher = Consumer(live.client | {"group.id": group, "isolation.level": "read_uncommitted"})
    log = live.folder / f"{name}.log"
    with log.open("w") as output:
        options = {"env": live.environment, "cwd": live.folder, "stdout": output, "stderr": output}
        running = [subprocess.Popen(command, **options) for _ in range(processes)]
    timed, last, began = [], 0, None
    try:
        while not timed or time.monotonic() < timed[0][1] + TIMED_SECONDS:
            assert all(process.poll() is None for process in running), log.read_text()
            done = [max(0, place.offset) for place in watcher.committed(places, timeout=30)]
            if sum(done) >= total:
                break
            if sum(done) > last:
                now, last = time.monotonic(), sum(done)
                began = began or now
                if last > total / 4 or now > began + WARM_SECONDS:
                    timed.append((last, now, sum(bench.cpu_seconds(process.pid) for process in running)))
            time.sleep(0.02)
    finally:
        watcher.close()
        for process in running:
            process.kill()
            process.wait()
    assert len(timed) > 1, f"{name} ran out of events before it could be timed: raise --sales"
    covered, wall, cpu = (end - start for start, end in zip(timed[0], timed[-1], strict=True))
    return covered / wall, covered / cpu, covered


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sales", type=int, default=4_000_000)
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--partitions", type=int, default=1)
    parser.add_argument("--processes", type=int, default=1, help="of each contender")
    options = parser.parse_args()
    with bench.installation() as live:
        bench.fill(live, events(options.sales), options.partitions)
        print("| Contender | Events a second | Events a CPU-second | Events timed |\n|---|--:|--:|--:|")
        for name in options.only:
            by_wall, by_cpu, covered = measure(live, name, options.processes)
            print(f"| {name} | {by_wall:,.0f} | {by_cpu:,.0f} | {covered:,} |", flush=True)
        if "restock" in options.only:
            triggers, points = len(live.read("reorders")), len(live.cached_points())
            print(f"\nrestock raised {triggers:,} triggers and cached {points:,} points.")


if __name__ == "__main__":
    main()
