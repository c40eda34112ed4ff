"""A seeded shop that sends events the way careless tills would, and keeps its own note of what it sent."""

import json
import random
import threading
from collections import Counter
from datetime import UTC, datetime, timedelta

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Producer, TopicPartition

START = datetime(2005, 1, 3, tzinfo=UTC)
STEPS_A_DAY = 80
STEP_SECONDS = 0.05
SERIES = [(location, f"sku {number}") for location in ("north", "south") for number in range(30)]
OPENING_STOCK = 300
MALFORMED = (b"{", b"\xff\xfe", b"[]", b'{"type":"sale","id":"x","sku":"sku 1","quantity":-1}', b"[" * 5000, None)


class Traffic:
    """The shop's days pass in seconds: each record says when it arrived, as history does."""

    def __init__(self, live, seed):
        self._topic, self._partitions = live.topic("events"), len(live.partitions("events"))
        self._rng, self._step, self._stock = random.Random(seed), 0, dict.fromkeys(SERIES, OPENING_STOCK)
        options = live.client | {"enable.idempotence": True, "message.timeout.ms": 0}
        self._java = Producer(options | {"partitioner": "murmur2_random", "compression.type": "lz4"})
        self._librdkafka = Producer(options | {"compression.type": "zstd"})
        self._aborting = live.client | {"transactional.id": live.topic("till"), "transaction.timeout.ms": 10_000}
        self._triggers = Consumer(live.client | {"group.id": live.topic("planner"), "enable.auto.commit": False})
        self._triggers.assign(
            [TopicPartition(live.topic("reorders"), each, OFFSET_BEGINNING) for each in range(self._partitions)]
        )
        self._stopping, self.flowing = threading.Event(), threading.Event()
        self._threads = [threading.Thread(target=work, daemon=True) for work in (self._sell, self._abort)]
        self._failures = []
        self.sent = Counter()
        """Times that each valid event was sent, by its JSON with sorted keys."""
        self.kinds = Counter()
        self.homes = {}
        """By SKU, the partition that Java's partitioner picks."""

    def __enter__(self):
        for location, sku in SERIES:
            count = {"type": "count", "location": location, "sku": sku, "on_hand": OPENING_STOCK}
            self._send(count | {"time": START.isoformat()}, self._java, on_delivery=self._learn_home)
        assert self._java.flush(60) == 0
        self.flowing.set()
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self.flowing.set()
        for thread in self._threads:
            thread.join()
        self._triggers.close()
        assert self._java.flush(120) == self._librdkafka.flush(120) == 0 and not self._failures, self._failures

    def _learn_home(self, error, record):
        self._note_failure(error, record)
        self.homes[record.key().decode()] = record.partition()

    def _note_failure(self, error, _):
        if error:
            self._failures.append(error)

    @property
    def _now(self):
        return START + timedelta(days=self._step / STEPS_A_DAY)

    def _produce(self, producer, value, **options):
        headers = {"restock-arrival": b"%d" % (self._now.timestamp() * 1e6)}
        producer.produce(self._topic, value, headers=headers, **({"on_delivery": self._note_failure} | options))
        producer.poll(0)

    def _send(self, event, producer, padding=0, **options):
        self.sent[json.dumps(event, sort_keys=True)] += 1
        value = json.dumps(event | ({"note": "x" * padding} if padding else {}))
        self._produce(producer, value, key=event.get("sku"), **options)

    def _send_somehow(self, event):
        rng = self._rng
        kind = rng.choices(("java", "librdkafka", "any partition", "twice", "huge"), (600, 200, 100, 100, 1))[0]
        self.kinds[kind] += 1
        if kind == "any partition":
            self._send(event, self._java, partition=rng.randrange(self._partitions))
        else:
            self._send(event, self._java if kind == "java" else self._librdkafka, 990_000 if kind == "huge" else 0)
        if kind == "twice":
            self._send(event, self._java)

    def _sell(self):
        rng = self._rng
        while self.flowing.wait() and not self._stopping.wait(STEP_SECONDS):
            self._step += 1
            for number, series in enumerate(rng.choices(SERIES, k=8)):
                is_weeks_late = not (number or self._step % (10 * STEPS_A_DAY))
                hours = 9 * 24 if is_weeks_late else rng.choice((0, 0, 0, 30))
                time = max(self._now - timedelta(hours=hours), START + timedelta(seconds=1))
                event = {"id": f"{self._step}-{number}", "location": series[0], "sku": series[1]}
                kind, quantity, sign = rng.choices(
                    (("sale", rng.randint(1, 3), -1), ("sale", 60, -1), ("return", 1, 1), ("adjustment", -2, 1)),
                    (950, 3, 30, 17),
                )[0]
                if self._stock[series] < 120:
                    kind, quantity, sign = "receipt", 150, 1
                self._stock[series] += sign * quantity
                self._send_somehow(event | {"type": kind, "quantity": quantity, "time": time.isoformat()})
                if rng.random() < 0.02:
                    self._act("void", event | {"of": kind})
            self._plan()
            for partition in range(self._partitions):
                self.kinds["malformed"] += 1
                self._produce(self._java, rng.choice(MALFORMED), key="junk", partition=partition)
            if self._step % (5 * STEPS_A_DAY) == 20:
                day = (self._now + timedelta(days=400)).date().isoformat()
                self.kinds["closure"] += 1
                self._send({"type": "closure", "location": "south", "start": day, "end": day}, self._java)

    def _act(self, kind, fields):
        self.kinds[kind] += 1
        self._send(fields | {"type": kind}, self._java)

    def _plan(self):
        """A planner answers the triggers that she has seen, regrets some of that, and changes her mind about terms."""
        rng = random.Random(self._step)  # What she has seen depends on timing, which must not change the sales.
        for record in self._triggers.consume(100, 0):
            if not record.error():
                trigger = json.loads(record.value())
                named = {name: trigger[name] for name in ("id", "location", "sku")}
                kind = rng.choice(["approve", "dismiss"])
                answer = {"quantity": 150, "trigger_ids": [trigger["id"]]}
                self._act(kind, named | (answer if kind == "approve" else {"trigger_id": trigger["id"]}))
                if rng.random() < 0.2:
                    self._act("void", named | {"of": kind})
                elif kind == "approve" and rng.random() < 0.2:
                    self._act("confirm", named | {"order_id": trigger["id"], "arrived": False})
        named = dict(zip(("location", "sku"), rng.choice(SERIES), strict=True)) | {"id": f"plan {self._step}"}
        if self._step % 10 == 0:
            self._act("review", named | {"date": self._now.isoformat(), "verdict": "one_off"})
        elif self._step % 10 == 5:
            self._act("item", named | {"min_stock": 400})
            self._act("item", named | {"id": f"undo {self._step}", "clear": ["min_stock"]})

    def _abort(self):
        """Sales that must never count. Where the broker is down, it times the transaction out instead."""
        sale = {"type": "sale", "id": "aborted", "location": "north", "sku": "sku 0", "quantity": 1000}
        producer = None
        while self.flowing.wait() and not self._stopping.wait(1):
            try:
                if producer is None:
                    producer = Producer(self._aborting)
                    producer.init_transactions(30)
                producer.begin_transaction()
                for partition in range(self._partitions):
                    self._produce(producer, json.dumps(sale), partition=partition, on_delivery=None)
                producer.flush(5)
                producer.abort_transaction(5)
                self.kinds["aborted transaction"] += 1
            except KafkaException:
                producer = None
