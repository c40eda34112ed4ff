"""From a sale leaving its till to its trigger reaching a read_committed consumer, and to its point changing in Redis.

One sale in twenty takes a series of its own down to the reorder point, and is timed.
"""

import argparse
import json
import random
import time

import numpy as np
from confluent_kafka import Consumer, Producer

from benchmarks.live import bench
from tests.live.rig import eventually

SERIES, PROBE_EVERY = 10_000, 20


def prepare(live, probes):
    """Return the other SKUs and, by probe, its key in Redis and the stock that it will have after its sale."""
    names, now = bench.skus(SERIES), int(time.time())
    bench.fill(live, bench.past_sales(names, 28, 20, now))
    bench.fill(live, (bench.count(sku, bench.stamp(now - 2), 10**6) for sku in names))
    live.worker()
    points = live.settle()
    brink = {sku: int(points["store-1", sku.decode()]["reorder_point"]) for sku in names[:probes]}
    bench.fill(live, (bench.count(sku, bench.stamp(now - 1), point + 1) for sku, point in brink.items()))
    live.settle()
    assert not live.read("reorders")
    return names[probes:], {sku: (f"{live.prefix}:point:store-1:{sku.decode()}", left) for sku, left in brink.items()}


def measure(live, rate, sales, others, probes):
    producer = Producer(live.client | {"linger.ms": 0, "enable.idempotence": True, "socket.nagle.disable": True})
    consumer = Consumer(live.client | {"group.id": "probe", "isolation.level": "read_committed"})
    (place,) = live.partitions("reorders")
    place.offset = 0
    consumer.assign([place])
    producer.list_topics(live.topic("events"))
    eventually(lambda: consumer.poll(1) is None, "the consumer")
    rng, unsent, due, uncached, to_trigger, to_redis = random.Random(1), list(probes), {}, set(), [], []
    began, sent = time.monotonic(), 0
    while len(to_trigger) < len(probes) or uncached:
        assert time.monotonic() < began + sales / rate + 60, "some triggers never came"
        # Timed from when it was due, so that a stall in this loop counts against the result and cannot hide one.
        while sent < sales and (at := began + sent / rate) <= time.monotonic():
            sku = rng.choice(others) if sent % PROBE_EVERY else unsent.pop()
            if sku in probes:
                due[sku] = at
                uncached.add(sku)
            producer.produce(live.topic("events"), bench.sale(sku, sent, bench.stamp(time.time()))[1], sku)
            sent += 1
        for record in consumer.consume(100, 0):
            to_trigger.append(time.monotonic() - due[record.key()])
        if waiting := list(uncached):
            for sku, value in zip(waiting, live.redis.mget([probes[sku][0] for sku in waiting]), strict=True):
                if json.loads(value)["on_hand"] == probes[sku][1]:
                    to_redis.append(time.monotonic() - due[sku])
                    uncached.remove(sku)
        producer.poll(0)
        time.sleep(0.003)
    consumer.close()
    return {"Committed trigger": to_trigger, "Redis": to_redis}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=int, default=1000, help="events a second")
    parser.add_argument("--probes", type=int, default=3000)
    options = parser.parse_args()
    with bench.installation() as live:
        others, probes = prepare(live, options.probes)
        pid, sales = live.workers[0].process.pid, options.probes * PROBE_EVERY
        cpu = bench.cpu_seconds(pid)
        delays = measure(live, options.rate, sales, others, probes)
        print("| From a sale to | Median, ms | p99, ms | Longest, ms |\n|---|--:|--:|--:|")
        for name, seconds in delays.items():
            print(
                f"| {name} | " + " | ".join(f"{ms:.0f}" for ms in np.percentile(seconds, [50, 99, 100]) * 1000) + " |"
            )
        print(f"\nThe worker used {(bench.cpu_seconds(pid) - cpu) * options.rate / sales:.0%} of a core.")


if __name__ == "__main__":
    main()
