"""The faults, and a run of them against workers that are busy."""

import math
import random
import re
import signal
import time
from collections import Counter, defaultdict
from dataclasses import dataclass

from confluent_kafka import IsolationLevel, KafkaException

from restock.runtime.metrics import STALE_SECONDS
from tests.live.faults.traffic import Traffic
from tests.live.faults.verify import RedisWatcher, verify
from tests.live.rig import RESTOCK, eventually

PARTITIONS = 3
WEIGHTS = {
    "kill": 3,
    "kill_in_commit": 3,
    "kill_in_restore": 2,
    "freeze": 2,
    "freeze_in_commit": 2,
    "join": 2,
    "leave": 2,
    "kill_leader": 1,
    "freeze_leader": 1,
    "flush_redis": 2,
    "restart_redis": 2,
    "freeze_redis": 1,
}


def schedule(seed, length):
    """Every kind of fault, and as many more as it takes, in an order that the seed fixes."""
    rng = random.Random(seed)
    faults = [*WEIGHTS, *rng.choices(list(WEIGHTS), list(WEIGHTS.values()), k=max(0, length - len(WEIGHTS)))]
    rng.shuffle(faults)
    return faults


@dataclass
class Result:
    problems: list[str]
    checked: dict[str, int]
    faults: Counter
    traffic: Counter
    stalls: dict[str, list[float]]
    """By fault of a broker: the seconds until every shard had committed again."""


class Faults:
    """A method for each fault. `kafka` is a `Cluster`, and `redis` its server's process."""

    def __init__(self, live, seed, kafka=None, redis=None, command=RESTOCK):
        self._live, self._kafka, self._redis, self._command = live, kafka, redis, command
        self._seed, self._rng, self._workers = seed, random.Random(seed), []
        self._excused = set()
        """Workers that have been through an outage of a broker."""
        self._stalls = defaultdict(list)

    def run(self, faults, before_each=lambda fault, traffic: None):
        live = self._live
        live.create("events", PARTITIONS, *([3] if self._kafka else []))
        with RedisWatcher(live) as watcher:
            with Traffic(live, self._seed) as traffic:
                self._await_progress()
                for fault in faults:
                    before_each(fault, traffic)
                    time.sleep(self._rng.uniform(0, 0.3))
                    getattr(self, fault)()
                    # Otherwise the next fault lands on the recovery from this one.
                    if self._rng.random() < 0.6:
                        self._await_progress()
                self._await_progress()
            self._until(lambda: live.caught_up() and live.caught_up(), "the workers to catch up")
            # One last worker takes every shard and stops cleanly, to leave snapshots of the final beliefs.
            for worker in self._workers[1:]:
                worker.kill()
            eventually(lambda: len(self._workers[0].metrics("restock_redis_up")) == PARTITIONS, "one owner")
            deadline = time.monotonic() + 20
            eventually(lambda: live.cached_points() == live.committed_points() or time.monotonic() > deadline, "Redis")
            assert self._workers[0].stop() == 0
        return Result(*verify(live, traffic, watcher), Counter(faults), traffic.kinds, self._stalls)

    def _until(self, condition, what):
        """Wait, with two workers kept running as a supervisor would. One may end only for want of a broker."""

        def check():
            for worker in [worker for worker in self._workers if not worker.running]:
                said = worker.log.read_text()
                assert worker in self._excused and re.search("cannot use Kafka|Crashed reason=Kafka", said), said
                self._workers.remove(worker)
            while len(self._workers) < 2:
                self._start()
            try:
                return condition()
            except KafkaException:
                return False

        return eventually(check, what)

    def _start(self):
        self._workers.append(worker := self._live.worker("--snapshot-every=1500", command=self._command))
        return worker

    def _await_progress(self):
        (before,) = self._until(lambda: [self._live.offsets()[0]], "the broker")
        self._until(lambda: all(map(int.__gt__, self._live.offsets()[0], before)), "every shard to commit")

    def _owner(self):
        """A worker that is serving, and its partitions."""

        def find():
            workers = self._rng.sample(self._workers, len(self._workers))
            owned = [(worker, set(worker.metrics("restock_series"))) for worker in workers if worker.get("/ready")]
            return next((pair for pair in owned if pair[1]), None)

        return self._until(find, "a worker that owns a shard")

    def _uncommitted(self, partitions):
        places = [place for place in self._live.partitions("state") if place.partition in partitions]
        stable = self._live.ends(places, IsolationLevel.READ_COMMITTED)
        return sum(stable) < sum(self._live.ends(places, IsolationLevel.READ_UNCOMMITTED))

    def _stopped(self, in_commit):
        """Stop an owner at a moment when the broker has an open transaction of its, or has none."""

        def attempt():
            worker, partitions = self._owner()
            for _ in range(10):
                time.sleep(self._rng.uniform(0, 0.05))
                worker.process.send_signal(signal.SIGSTOP)
                time.sleep(0.05)
                try:
                    if self._uncommitted(partitions) == in_commit:
                        return worker, partitions
                except KafkaException:
                    pass
                worker.process.send_signal(signal.SIGCONT)
            return None

        return self._until(attempt, "the moment")

    def _end(self, worker):
        worker.kill()
        self._workers.remove(worker)

    def kill(self):
        self._end(self._owner()[0])

    def kill_in_commit(self):
        self._end(self._stopped(in_commit=True)[0])

    def kill_in_restore(self):
        if len(self._workers) > 2:
            self.leave()
        worker, deadline = self._start(), time.monotonic() + 120
        while '"restoring' not in worker.log.read_text():
            assert worker.running and time.monotonic() < deadline, worker.log.read_text()
            time.sleep(0.005)
        time.sleep(self._rng.uniform(0, 0.1))
        self._end(worker)

    def freeze(self, in_commit=False):
        """It wakes once its shards have moved, and their new owners have committed."""
        worker, partitions = self._stopped(in_commit)
        self._until(
            lambda: partitions.issubset(
                partition
                for other in self._workers
                if other is not worker
                for partition in other.metrics("restock_series")
            ),
            "the frozen worker's shards to move",
        )
        self._await_progress()
        worker.process.send_signal(signal.SIGCONT)
        time.sleep(0.5)

    def freeze_in_commit(self):
        self.freeze(in_commit=True)

    def join(self):
        if len(self._workers) > 2:
            self.leave()
        self._start()

    def leave(self):
        worker, _ = self._owner()
        self._workers.remove(worker)
        assert worker.stop() == 0, worker.log.read_text()

    def _leader(self):
        """The broker that leads some partition of the events, once all three hold it."""

        def find():
            topics = self._live.admin.list_topics(timeout=10).topics
            places = [place for topic in topics.values() for place in topic.partitions.values()]
            if all(len(place.isrs) == len(place.replicas) for place in places):
                return self._rng.choice(list(topics[self._live.topic("events")].partitions.values())).leader
            return None

        return self._kafka.nodes[self._until(find, "every replica to catch up")]

    def _time_progress(self, fault, meanwhile=lambda: None):
        """By the workers' own counts of commits: the test's Kafka client may be waiting for the same broker."""

        def commits():
            return {
                (partition, worker): commits
                for worker in self._workers
                for partition, commits in worker.metrics("restock_commit_seconds_count").items()
            }

        def moved():
            meanwhile()
            return len({key[0] for key, count in commits().items() if count > before.get(key, 0) + 1}) == PARTITIONS

        self._excused.update(self._workers)
        began, before = time.monotonic(), commits()
        self._until(moved, "every shard to commit with two brokers")
        self._stalls[fault].append(round(time.monotonic() - began, 1))

    def kill_leader(self):
        self._await_progress()
        (leader := self._leader()).kill()
        self._time_progress("kill_leader")
        leader.start()

    def freeze_leader(self):
        """Meanwhile, a shard that stands still must not report a lag as if it knew."""

        def check_metrics():
            for worker in self._workers:
                for partition, seconds in worker.metrics("restock_stalled_seconds").items():
                    if seconds > STALE_SECONDS and not math.isnan(
                        worker.metrics("restock_lag").get(partition, math.nan)
                    ):
                        assert worker.metrics("restock_stalled_seconds").get(partition, 0) < seconds

        self._await_progress()
        (leader := self._leader()).process.send_signal(signal.SIGSTOP)
        self._time_progress("freeze_leader", check_metrics)
        leader.process.send_signal(signal.SIGCONT)

    def flush_redis(self):
        self._live.redis.flushall()

    def restart_redis(self):
        """The workers must go on committing while it is down."""
        self._redis.kill()
        self._await_progress()
        self._redis.start()

    def freeze_redis(self):
        self._redis.process.send_signal(signal.SIGSTOP)
        self._await_progress()
        self._redis.process.send_signal(signal.SIGCONT)
