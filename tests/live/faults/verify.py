"""What must hold after any faults. Of restock it uses the engine and the timeline, and none of the delivery code."""

import io
import json
import threading
from bisect import bisect_left
from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np
from redis import RedisError

from restock.contract.decoding import decode
from restock.contract.errors import InputError
from restock.contract.events import Batch, Relearn, Signal, Tick, encode
from restock.contract.settings import Settings
from restock.engine import snapshot
from restock.engine.calendar import Calendar
from restock.engine.shard import Engine
from restock.runtime.timeline import Timeline, as_replayed
from restock.views.points import points as points_of
from tests.live.faults.traffic import OPENING_STOCK, SERIES

DECISIONS = ("reorders", "orders", "withdrawals", "answers", "anomalies")
SIGNS = {"sale": -1, "return": 1, "adjustment": 1, "receipt": 1}


class RedisWatcher:
    """Notes each value that it sees a point take."""

    def __init__(self, live):
        self._live, self._stopping = live, threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self.seen = defaultdict(list)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()

    def _watch(self):
        keys = [f"{self._live.prefix}:point:{location}:{sku.replace(' ', '%20')}" for location, sku in SERIES]
        while not self._stopping.wait(0.02):
            try:
                values = self._live.redis.mget(keys)
            except RedisError:
                continue
            for key, value in zip(keys, values, strict=True):
                if value and self.seen[key][-1:] != [value]:
                    self.seen[key].append(value)


class Offline:
    """One engine for each partition, run once over its committed log."""

    def __init__(self, live, homes):
        self.engines, self.decisions = {}, {topic: [] for topic in DECISIONS}
        self.rejected, self.relearned = Counter(), 0
        self.arrived = defaultdict(list)
        """By an event's JSON, the partition and offset of each copy that a shard should take."""
        logs = defaultdict(lambda: Batch([], [], []))
        for record in live.records("events"):
            place = record.partition(), record.offset()
            try:
                event = decode(record.value() or b"")
            except InputError:
                self.rejected[place] += 1
                continue
            if not hasattr(event, "sku") or homes[event.sku] == record.partition():
                log = logs[record.partition()]
                log.events.append(event)
                log.arrivals.append(int(dict(record.headers())["restock-arrival"]))
                log.lines.append(record.offset())
                if not isinstance(event, Signal):
                    self.arrived[encode(event)].append(place)
        for partition, log in logs.items():
            (engine := Engine(Settings())).go_live()
            relearns = [at for at, event in enumerate(log.events) if isinstance(event, Relearn) and event.before]
            for start, stop in pairwise([0, *relearns, len(log.events)]):
                if start and (late := engine.late.lines) and late.edges[0] < log.events[start].before:
                    engine, rejected = _relearned(engine, log.cut(0, start), log.events[start].before)
                    self.rejected.update((partition, line) for line, _, _ in rejected if line in late)
                    self.relearned += 1
                outcome = engine.apply(log.cut(start, stop))
                for topic, decisions in self.decisions.items():
                    decisions += outcome.triggers if topic == "reorders" else getattr(outcome, topic)
                self.rejected.update((partition, line) for line, _, _ in outcome.rejected)
            self.engines[partition] = engine


def _relearned(old, log, before):
    """What a `relearn` event with `before` means, done the plain way."""
    engine, cut, rejected = Engine(old.settings), bisect_left(log.lines, before), []
    log = as_replayed(log, old.late.refused)
    (timeline := Timeline(io.BytesIO(), Calendar(old.settings), lambda sku: True)).add(log.cut(0, cut))
    engine.replay(True)
    engine.go_live(can_wait=False)
    for batch in (*timeline.batches(), Batch([Tick()], [max(log.arrivals[:cut])], [-1])):
        rejected += engine.apply(batch).rejected
    engine.go_live()
    engine.apply(log.cut(cut, len(log.events)))
    engine.carry_over(old, lambda sku: True)
    engine.replay(False)
    return engine, rejected


def _compare(what, found, expected):
    if found != expected:
        yield f"{what}: {(found - expected).total()} doubled or made up, {(expected - found).total()} lost"


def _decisions(live, offline):
    for topic, expected in offline.decisions.items():
        found = [record.value() for record in live.records(topic)]
        yield from _compare(topic, Counter(found), Counter(map(encode, expected)))
    rejected = Counter((int(each["source"].rpartition(":")[2]), each["line"]) for each in live.read("rejected"))
    yield from _compare("rejected", rejected, offline.rejected)


def _delivery_and_stock(traffic, offline, points):
    """Against the shop's own notes. A void that overtook its event is refused, but may count at a later relearning."""
    sent, stock, moved = Counter(), dict.fromkeys(SERIES, OPENING_STOCK), {}
    unsure = set()
    for text, times in traffic.sent.items():
        fields, event = json.loads(text), decode(text.encode())
        for partition in [traffic.homes[event.sku]] if "sku" in fields else offline.engines:
            sent[encode(event), partition] += times
        is_used = any(place not in offline.rejected for place in offline.arrived[encode(event)])
        if fields["type"] in SIGNS:
            moved[fields["id"]] = SIGNS[fields["type"]] * fields["quantity"]
            stock[fields["location"], fields["sku"]] += moved[fields["id"]]
        elif is_used and fields["type"] == "void" and fields["of"] in SIGNS:
            stock[fields["location"], fields["sku"]] -= moved.get(fields["id"], 0)
        elif fields["type"] == "void" and fields["of"] in SIGNS:
            unsure.add((fields["location"], fields["sku"]))
    arrived = Counter((event, partition) for event, places in offline.arrived.items() for partition, _ in places)
    yield from _compare("events at their shards", arrived, sent)
    on_hand = {(point["location"], point["sku"]): point["on_hand"] for point in points.values()}
    if wrong := [series for series in SERIES if series not in unsure and on_hand.get(series) != stock[series]]:
        yield f"stock: {len(wrong)} series differ, such as {wrong[0]}: {on_hand.get(wrong[0])}, not {stock[wrong[0]]}"


def _beliefs(live, offline, points):
    expected = Counter(encode(point) for engine in offline.engines.values() for point in points_of(engine))
    yield from _compare("points", Counter(map(encode, points.values())), expected)
    stored = {}
    for record in live.records("state"):
        if record.key() == b"snapshot":
            stored[record.partition()] = b""
        elif record.key() == b"chunk":
            stored[record.partition()] += record.value()
    for partition, engine in offline.engines.items():
        kept, rows = snapshot.load(stored[partition]), np.arange(len(engine.series))
        if kept.series != engine.series or not np.array_equal(
            kept.forecast(rows, 28).mean, engine.forecast(rows, 28).mean
        ):
            yield f"beliefs: the last snapshot of partition {partition} forecasts differently"


def _redis(live, watcher, points):
    if live.cached_points() != points:
        yield "Redis: it does not hold the committed points"
    committed = defaultdict(list)
    for record in live.records("reorder-points"):
        committed[record.key().decode()].append(record.value())
    for key, seen in watcher.seen.items():
        remaining = iter(committed[key])
        if not all(value in remaining for value in seen):
            yield f"Redis: {key} went back to an older value, or took one that was never committed"


def verify(live, traffic, watcher):
    """The broken promises, and counts of what was checked. Call it once the workers have caught up and stopped."""
    offline, points = Offline(live, traffic.homes), live.committed_points()
    problems = [
        *_decisions(live, offline),
        *_delivery_and_stock(traffic, offline, points),
        *_beliefs(live, offline, points),
        *_redis(live, watcher, points),
    ]
    checked = {name: len(decisions) for name, decisions in offline.decisions.items()}
    checked["relearned"] = offline.relearned
    values = sum(map(len, watcher.seen.values()))
    return problems, {"events": traffic.sent.total(), **checked, "rejected": len(offline.rejected), "redis": values}
