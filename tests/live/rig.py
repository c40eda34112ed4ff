"""An installation seen from outside: its commands as processes, and its topics through librdkafka."""

import asyncio
import json
import os
import subprocess
import sys
import time
import urllib.request
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import redis
from confluent_kafka import Consumer, IsolationLevel, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec

from restock.bus.connection import Kafka
from restock.bus.log import KafkaLog
from scripts.servers import HOST, free_port

RESTOCK = (str(Path(sys.executable).with_name("restock")),)
PATIENCE = 180
"""Seconds: the first worker on a machine compiles the engine."""


def eventually(condition, what, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


def clean_environment():
    return {name: value for name, value in os.environ.items() if not name.startswith("RESTOCK_")}


class Worker:
    def __init__(self, command, environment, folder):
        self.port = free_port()
        self.log = folder / f"worker-{time.time_ns()}.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen([*command, f"--port={self.port}"], env=environment, stdout=log, stderr=log)

    @property
    def running(self):
        return self.process.poll() is None

    def get(self, path):
        """The body, or None unless the answer is 200."""
        try:
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with opener.open(f"http://{HOST}:{self.port}{path}", timeout=5) as response:
                return response.read().decode()
        except OSError:
            return None

    def metrics(self, name):
        """By partition."""
        lines = [line for line in (self.get("/metrics") or "").splitlines() if line.startswith(name + "{")]
        return {int(line.split('"')[1]): float(line.split()[-1]) for line in lines}

    def ready(self):
        eventually(lambda: not self.running or self.get("/ready"), "the worker to be ready")
        assert self.running, self.log.read_text()
        return self

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def refusal(self):
        """What a worker that will not run says last."""
        assert self.process.wait(PATIENCE) == 2, self.log.read_text()
        assert "Traceback" not in self.log.read_text()
        return self.log.read_text().splitlines()[-1]


class Installation:
    """Has a topic prefix of its own, so that many can share one pair of servers."""

    def __init__(self, broker, redis_url, folder):
        self.prefix, self.folder, self.workers = f"t{uuid.uuid4().hex[:8]}", folder, []
        self.client = {"bootstrap.servers": broker, "log_level": 0, "reconnect.backoff.max.ms": 200}
        self.environment = clean_environment() | {
            "RESTOCK_BROKER": broker,
            "RESTOCK_REDIS": redis_url,
            "RESTOCK_TOPIC_PREFIX": self.prefix,
            "RESTOCK_SESSION_SECONDS": "3",
        }
        self.log = KafkaLog(Kafka(broker, self.prefix))
        self.redis = redis.Redis.from_url(redis_url)
        self.admin = AdminClient(self.client)
        self.producer = Producer(self.client | {"partitioner": "murmur2_random", "enable.idempotence": True})
        self._progress = Consumer(self.client | {"group.id": self.topic("progress"), "enable.auto.commit": False})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.kill()
        self._progress.close()
        self.redis.close()

    def topic(self, name):
        return f"{self.prefix}.{name}"

    def create(self, name, partitions=1, replicas=1, **config):
        topic = self.topic(name)
        self.admin.create_topics([NewTopic(topic, partitions, replicas, config=config)])[topic].result()
        eventually(lambda: self.partitions(name), f"the topic {topic}")

    def partitions(self, name):
        found = self.admin.list_topics(timeout=30).topics.get(self.topic(name))
        return [TopicPartition(self.topic(name), number) for number in sorted(found.partitions if found else [])]

    def run(self, *arguments, status=0, **environment):
        command = [*RESTOCK, *map(str, arguments)]
        done = subprocess.run(command, env=self.environment | environment, capture_output=True, text=True, timeout=600)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stdout + done.stderr
        return done.stdout + done.stderr

    def worker(self, *options, command=RESTOCK, **environment):
        worker = Worker([*command, "worker", *map(str, options)], self.environment | environment, self.folder)
        self.workers.append(worker)
        return worker

    def send(self, *events, topic="events", **options):
        """Each is a dict, or bytes to send as they are."""
        failures = []
        for event in events:
            key, value = (event.get("sku"), json.dumps(event)) if isinstance(event, dict) else (None, event)
            arguments = {"key": key, "on_delivery": lambda error, _: error and failures.append(error)} | options
            self.producer.produce(self.topic(topic), value, **arguments)
        assert self.producer.flush(60) == 0 and not failures, failures

    def records(self, name):
        """Every committed record, a partition at a time."""
        options = {"isolation.level": "read_committed", "enable.partition.eof": True, "fetch.wait.max.ms": 10}
        consumer = Consumer(self.client | options | {"group.id": "reader", "enable.auto.commit": False})
        unfinished = self.partitions(name)
        consumer.assign([TopicPartition(place.topic, place.partition, -2) for place in unfinished])
        records, ended, deadline = [], set(), time.monotonic() + PATIENCE
        while len(ended) < len(unfinished):
            assert time.monotonic() < deadline, f"could not read {name}"
            for record in consumer.consume(10_000, 0.05):
                if not record.error():
                    records.append(record)
                elif record.error().code() == KafkaError._PARTITION_EOF:
                    ended.add(record.partition())
        consumer.close()
        return sorted(records, key=lambda record: record.partition())

    def read(self, name):
        return [json.loads(record.value()) for record in self.records(name)]

    def cached_points(self):
        keys = list(self.redis.scan_iter(f"{self.prefix}:point:*", count=10_000))
        values = self.redis.mget(keys) if keys else []
        return {key.decode(): json.loads(value) for key, value in zip(keys, values, strict=True) if value}

    def committed_points(self):
        return {record.key().decode(): json.loads(record.value()) for record in self.records("reorder-points")}

    def ends(self, places, isolation):
        asked = self.admin.list_offsets(dict.fromkeys(places, OffsetSpec.latest()), isolation_level=isolation)
        return [asked[place].result().offset for place in places]

    def offsets(self):
        """How far the workers have committed, and where the events end, by partition."""
        places = self.partitions("events")
        done = [max(0, place.offset) for place in self._progress.committed(places, timeout=30)]
        return done, self.ends(places, IsolationLevel.READ_UNCOMMITTED)

    def caught_up(self):
        try:
            done, ends = self.offsets()
        except KafkaException:
            return False
        return done and done == ends and not self._is_relearning()

    def _is_relearning(self):
        """librdkafka's Python binding reads past the end of an offset's note, so this goes through restock's log."""
        try:
            with ThreadPoolExecutor(1) as pool:  # The test may have a loop of its own.
                committed = pool.submit(asyncio.run, self.log.committed()).result()
        except self.log.failures:
            return True
        return any(note and note.relearning for _, note in committed.values())

    def settle(self):
        """Wait until every event is committed, and Redis has every committed point. Return the points."""

        def running(condition):
            assert any(worker.running for worker in self.workers), self.workers[-1].log.read_text()
            return condition

        eventually(lambda: running(self.caught_up() and self.caught_up()), "the workers to catch up")
        eventually(lambda: running(self.cached_points() == self.committed_points()), "Redis to catch up", 60)
        return {(point["location"], point["sku"]): point for point in self.cached_points().values()}


def days_ago(days):
    return datetime.now(UTC) - timedelta(days=days)


def arriving(moment, header="restock-arrival"):
    return {header: b"%d" % (moment.timestamp() * 1e6)}


def sale(sku, id, quantity=1, **fields):
    return {"type": "sale", "sku": sku, "id": id, "quantity": quantity, **fields}


def count(sku, on_hand, **fields):
    return {"type": "count", "sku": sku, "on_hand": on_hand, **fields}


def send_history(live, skus, days, location="main", until=1):
    """Ten of each SKU sold a day, up to `until` days ago."""
    for day in range(days + until - 1, until - 1, -1):
        sales = [sale(sku, f"day {day}", 10, location=location, time=days_ago(day).isoformat()) for sku in skus]
        live.send(*sales, headers=arriving(days_ago(day)))
