"""A log in memory and a clock that skips idle time, so that real runners live through weeks in a moment."""

import asyncio
import json
import selectors
from bisect import bisect_left
from collections import defaultdict
from contextlib import ExitStack, asynccontextmanager, contextmanager, nullcontext
from datetime import UTC, datetime
from types import SimpleNamespace
from unittest.mock import patch

from restock.contract.settings import Settings
from restock.engine.calendar import DAY, to_datetime, to_instant
from restock.local.batches import LocalRecords, pack
from restock.local.log import STREAMS
from restock.runtime import relearning, replaying, runner, stored
from restock.runtime.records import Logged, Place, partition_of
from restock.runtime.runner import Runner, Setup
from restock.runtime.streams import EVENTS, POINTS, STATE

START = to_instant(datetime(2026, 3, 2, 9, tzinfo=UTC))


class _Skipping(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task waits for another"
        self.now += timeout
        return []


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self):
        super().__init__(_Skipping())

    def time(self):
        return self._selector.now


class MemoryLog:
    """`fault` is called at each step of a runner's, and may raise."""

    name = prefix = "memory"
    failures = (OSError,)
    commit_seconds = 0.03

    def __init__(self, partitions):
        self.count, self.now, self.fault = partitions, START, lambda step: None
        self.records, self.starts = defaultdict(list), defaultdict(int)
        self.owners, self.progress = defaultdict(int), {}

    def write(self, outbox):
        firsts, self.now = {}, self.now + 1000
        for place, records in outbox.items():
            held = self.records[place]
            firsts[place] = len(held)
            held += [Logged(at, self.now // 1000, *record) for at, record in enumerate(records, len(held))]
        return firsts

    async def append(self, outbox):
        return self.write(outbox)

    def appender(self):
        return nullcontext(self)

    def explained(self):
        return nullcontext()

    async def prepare(self, *_):
        return dict.fromkeys((*STREAMS, POINTS), self.count)

    partitions = prepare

    async def extents(self, places):
        return [range(self.starts[place], len(self.records[place])) for place in places]

    async def offset_at(self, place, milliseconds):
        return bisect_left(self.records[place], milliseconds, key=lambda record: record.timestamp)

    async def trim(self, place, offset):
        self.fault("trim")
        self.starts[place] = max(self.starts[place], offset)

    async def committed(self):
        return dict(self.progress)

    async def runners(self):
        return 1

    def reader(self, place, start):
        return nullcontext(_Reader(self, self.records[place], start))

    def own(self, partition):
        self.owners[partition] += 1
        return nullcontext(_Ownership(self, partition))

    @asynccontextmanager
    async def rebuilding(self, partitions):
        async def replace(states):
            for place, first in self.write(states).items():
                self.starts[place] = first
            self.count = partitions or self.count

        yield SimpleNamespace(partitions=partitions or self.count, existing=self.count, replace=replace)


class _Reader:
    lag = heard_at = None

    def __init__(self, log, records, position):
        self._log, self._records, self.position = log, records, position

    async def fetch(self, seconds):
        await asyncio.sleep(0 if self.position < len(self._records) else seconds)
        records = LocalRecords()
        for record in self._records[self.position :][: self._log.fault("fetch") or 2000]:
            ((_, packed),) = pack([(record.key, record.value, record.headers)])
            records.add(record.offset, record.timestamp, packed, record.offset)
        self.position += len(records)
        self.lag, self.heard_at = len(self._records) - self.position, to_datetime(self._log.now)
        return records

    def seek(self, offset):
        self.position = offset


class _Ownership:
    def __init__(self, log, partition):
        self._log, self._partition, self._number = log, partition, log.owners[partition]

    def is_fenced(self):
        return self._number != self._log.owners[self._partition]

    async def commit(self, outbox, offset, note):
        self._log.fault("before a commit")
        await asyncio.sleep(0.001)
        if self.is_fenced():
            raise OSError("fenced")
        firsts = self._log.write(outbox)
        self._log.progress[self._partition] = offset, note
        self._log.fault("after a commit")
        return firsts


class _NoViews:
    name, failures = "no views", ()

    async def claim(self, partition):
        await asyncio.sleep(10**9)


class World:
    """A log, and a runner for each partition while they are started."""

    def __init__(self, partitions=1, snapshot_every=10**6, **settings):
        self.log, self.settings, self._snapshot_every = MemoryLog(partitions), Settings(**settings), snapshot_every
        self.tasks = []

    @contextmanager
    def _its_own_time(self):
        with ExitStack() as stack:
            running = stack.enter_context(asyncio.Runner(loop_factory=_Loop))
            now = running.get_loop().time
            clock = SimpleNamespace(monotonic=now, thread_time=now, time_ns=lambda: self.log.now * 1000)
            for module in (runner, relearning, replaying, stored):
                stack.enter_context(patch.object(module, "time", clock))
            yield running

    def run(self, story):
        """`story` is an async function of the world."""
        with self._its_own_time() as running:
            return running.run(story(self))

    async def start(self):
        """Any runners that are there go on, until they find that they have been fenced."""
        counts = await self.log.prepare()
        setup = Setup(self.log, _NoViews(), counts, lambda _: self.settings, self._snapshot_every, retry_seconds=1)
        self.tasks += [asyncio.create_task(Runner(setup, partition).run()) for partition in range(self.log.count)]

    async def kill(self, count=None):
        """The oldest runners, or all."""
        killed, self.tasks = self.tasks[:count], self.tasks[len(self.tasks[:count]) :]
        for task in killed:
            task.result() if task.done() else task.cancel()
        await asyncio.gather(*killed, return_exceptions=True)

    async def settle(self):
        """Wait until the runners have done all that there is to do. Return the points."""
        if not self.tasks:
            await self.start()
        for _ in range(1000):
            await asyncio.sleep(0.5)
            for task in self.tasks:
                assert not task.done(), task.result()
            done = [self.log.progress.get(each, (-1, None)) for each in range(self.log.count)]
            ends = [len(self.log.records[Place(EVENTS, each)]) for each in range(self.log.count)]
            if [offset for offset, _ in done] == ends and not any(note.relearning for _, note in done):
                records = [each for place, some in self.log.records.items() if place.stream == POINTS for each in some]
                points = [json.loads(each.value) for each in sorted(records, key=lambda each: each.timestamp)]
                return {(point["location"], point["sku"]): point for point in points}
        raise AssertionError("the runners never caught up")

    def wait(self, days):
        self.log.now += int(days * DAY)

    def time(self, days_ago=0):
        return to_datetime(self.log.now - int(days_ago * DAY)).isoformat()

    def send(self, *events, partition=None):
        for event in events:
            place = Place(EVENTS, partition_of(event["sku"], self.log.count) if partition is None else partition)
            self.log.write({place: [(None, json.dumps(event).encode(), ())]})

    def read(self, stream):
        assert stream != STATE
        places = [Place(stream, partition) for partition in range(self.log.count)]
        return [json.loads(record.value) for place in places for record in self.log.records[place]]
