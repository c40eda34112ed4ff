"""Events a CPU-second through decoding and the engine, for each kind of traffic, with no broker.

To compare with the release, run it with the `stream` folder of commit f0551af on `PYTHONPATH`.
"""

import argparse
import gc
import json
import random
import time
from datetime import UTC, datetime, timedelta

from restock.contract.events import Batch
from restock.contract.settings import Settings
from restock.engine import snapshot
from restock.engine.calendar import to_instant
from restock.engine.shard import Engine

try:
    from restock.contract.decoding import decode_all
except ImportError:  # on the peer, f0551af
    from restock.contract.events import decode_all

OPENS = datetime(2026, 3, 2, 8, tzinfo=UTC)
PAST_DAYS, DAILY, FETCH = 28, 400, 8000


def event(kind, number, sku, moment, **fields):
    return {
        "type": kind,
        "id": f"till-7-{number:09}",
        "time": moment.isoformat(),
        "location": "s1",
        "sku": sku,
    } | fields


def feed(engine, events):
    """Of (arrival, event) pairs. Return the CPU seconds taken."""
    records, arrivals = [json.dumps(each).encode() for _, each in events], [to_instant(at) for at, _ in events]
    gc.collect()
    began = time.process_time()
    for at in range(0, len(records), FETCH):
        some = decode_all(records[at : at + FETCH])
        rejected = engine.apply(Batch(some, arrivals[at : at + FETCH], range(at, at + len(some)))).rejected
        assert not rejected, rejected[0]
    return time.process_time() - began


def opened_shop(skus):
    """Four weeks of history, and a count that leaves one SKU in ten near its reorder point."""
    engine, days = Engine(Settings()), [OPENS - timedelta(day) for day in range(PAST_DAYS, 0, -1)]
    sales = [
        (day, event("sale", day.toordinal(), sku, day, quantity=DAILY + (n + day.day) % 5 * 10))
        for day in days
        for n, sku in enumerate(skus)
    ]
    counts = [
        (OPENS, event("count", 0, sku, OPENS, on_hand=DAILY * (40 if n % 10 else 17))) for n, sku in enumerate(skus)
    ]
    feed(engine, sales + counts)
    return snapshot.dump(engine)


def supply(rng, number, sku, moment, kind=None):
    kind = kind or rng.choice(["count", "receipt", "order"])
    fields = {
        "count": {"on_hand": DAILY * 40 - rng.randrange(3)},
        "receipt": {"quantity": 12},
        "order": {"order_id": f"po-{number}", "quantity": 12},
    }
    return event(kind, number, sku, moment, **fields[kind])


def traffic(name, skus, size):
    rng = random.Random(1)
    for number in range(1, size + 1):
        arrival, sku = OPENS + timedelta(seconds=1 + number // 140), rng.choice(skus)
        made = event("sale", number, sku, arrival, quantity=1)
        if name == "prices and microseconds":
            exact = arrival - timedelta(microseconds=rng.randrange(1, 10**6))
            made |= {"time": exact.isoformat(), "price": rng.randrange(50, 2000) / 100}
        elif name == "10% counts, receipts and orders" and rng.random() < 0.1:
            made = supply(rng, number, sku, arrival)
        elif name == "late sales, between two counts" and number <= len(skus):
            made = supply(rng, number, skus[number - 1], arrival - timedelta(6.5), "count")
        elif name.startswith("late sales"):
            made["time"] = (arrival - timedelta(seconds=rng.randrange(6 * 86400))).isoformat()
        elif name == "1% plans" and rng.random() < 0.01:
            made = event("plan", number, sku, arrival, start="2026-03-09", end="2026-03-12", uplift=1.2)
        yield arrival, made


MIXES = (
    "plain sales",
    "prices and microseconds",
    "10% counts, receipts and orders",
    "late sales, shuffled",
    "1% plans",
    "late sales, between two counts",
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=10_000)
    parser.add_argument("--events", type=int, default=200_000)
    parser.add_argument("--only", nargs="+", type=int, default=range(len(MIXES) + 1), help="rows of the table, from 0")
    options = parser.parse_args()
    gc.set_threshold(200_000)  # as in the worker
    skus, rates = [f"SKU-{n:06}" for n in range(options.series)], []
    shop = opened_shop(skus)
    print("| Traffic | Events a CPU-second | Against the first |\n|---|--:|--:|")
    for name in [MIXES[row] for row in options.only if row < len(MIXES)]:
        engine, events = snapshot.load(shop), list(traffic(name, skus, options.events))
        warm = len(events) // 4
        feed(engine, events[:warm])
        rates.append((len(events) - warm) / feed(engine, events[warm:]))
        print(f"| {name} | {rates[-1]:,.0f} | {rates[-1] / rates[0]:.2f} |", flush=True)
    if len(MIXES) in options.only:
        print("\n| On one series | CPU seconds for 300 | For 3,000 |\n|---|--:|--:|")
        shop, rng = opened_shop(skus[:2]), random.Random(1)
        for kind in ("count", "order", "receipt", None):
            moments = [OPENS + timedelta(seconds=10 * n) for n in range(1, 3001)]
            events = [(moment, supply(rng, n, skus[1], moment, kind)) for n, moment in enumerate(moments, 1)]
            feed(snapshot.load(shop), events[:300])  # loads the compiled code that it needs
            few, many = (feed(snapshot.load(shop), events[:size]) for size in (300, 3000))
            print(f"| {kind or 'all three'} | {few:.2f} | {many:.2f} |", flush=True)


if __name__ == "__main__":
    main()
