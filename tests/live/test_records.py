"""What the worker makes of whatever is written to the events topic. One worker serves all of these tests."""

import json
from collections import Counter
from datetime import datetime

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import ConfigResource

from tests.live.rig import Installation, arriving, count, days_ago, sale

PARTITIONS = 3


@pytest.fixture(scope="module")
def live(services, tmp_path_factory):
    """Its events topic was made by someone else, and already holds a record from a till that thinks it is 2099."""
    with Installation(*services, tmp_path_factory.mktemp("records")) as live:
        live.create("events", PARTITIONS, **{"segment.ms": "86400000", "message.timestamp.after.max.ms": str(2**62)})
        live.send(sale("early", "1"), timestamp=int(datetime(2099, 1, 1).timestamp() * 1000))
        live.worker().ready()
        yield live


def test_someone_elses_topic_gets_the_brokers_time_and_keeps_its_other_settings(live):
    resource = ConfigResource("topic", live.topic("events"))
    config = {name: entry.value for name, entry in live.admin.describe_configs([resource])[resource].result().items()}
    assert config["message.timestamp.type"] == "LogAppendTime"
    assert (config["retention.ms"], config["segment.ms"]) == ("-1", "86400000")


def test_neither_a_producers_time_nor_a_header_takes_the_clock_past_the_brokers(live):
    live.send(sale("ahead", "1"), headers=arriving(days_ago(-400)))
    points = live.settle()
    for sku in ("early", "ahead"):
        assert days_ago(1) < datetime.fromisoformat(points["main", sku]["as_of"]) < days_ago(-0.1)


def test_a_series_is_never_split_whichever_partitions_its_records_reach(live):
    live.send(count("scattered", 100, time=days_ago(0.01).isoformat()))
    for partition in range(PARTITIONS):
        live.send(sale("scattered", f"own {partition}", 2), sale("scattered", "repeated", 5), partition=partition)
    assert live.settle()["main", "scattered"]["on_hand"] == 100 - 2 * PARTITIONS - 5


def test_a_forwarded_record_keeps_its_arrival(live):
    for partition in range(PARTITIONS):
        live.send(sale("moved", f"from {partition}"), partition=partition)
    live.settle()
    records = [record for record in live.records("events") if record.key() == b"moved"]
    appended = {json.loads(each.value())["id"]: each.timestamp()[1] for each in records if not each.headers()}
    copies = {json.loads(each.value())["id"]: dict(each.headers()) for each in records if each.headers()}
    assert len(copies) == PARTITIONS - 1
    assert all(int(headers["restock-first-arrival"]) == appended[id] * 1000 for id, headers in copies.items())


@pytest.mark.parametrize("spread", [None, 2])
def test_a_record_with_no_sku_reaches_every_partition_once(live, spread):
    """With `spread`, from a producer that has yet to learn of the third partition."""
    closure = {"type": "closure", "id": f"spread {spread}", "start": "2199-12-25", "end": "2199-12-26"}
    for partition in range(spread) if spread else [1]:
        live.send(closure, partition=partition, headers={"restock-spread": b"%d" % spread} if spread else {})
    live.settle()
    reached = Counter(each.partition() for each in live.records("events") if closure["id"].encode() in each.value())
    assert reached == dict.fromkeys(range(PARTITIONS), 1)


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_every_compression_is_read(live, codec):
    producer = Producer(live.client | {"compression.type": codec})
    producer.produce(live.topic("events"), json.dumps(count(codec, 7, note="so that it shrinks " * 50)))
    assert producer.flush(30) == 0
    assert live.settle()["main", codec]["on_hand"] == 7


def test_a_bad_record_is_rejected_with_its_cause_and_the_rest_go_on(live):
    before = len(live.read("rejected"))
    huge = json.dumps({"type": "x" * 990_000}).encode()
    live.send(b"\xff", b"", huge, sale("bad", "1", -1), sale("bad", "2", time="2099-01-01"), partition=0)
    live.send(sale("bad", "3"), headers={"restock-arrival": b"yesterday"})
    live.send(sale("bad", "4", 1), sale("bad", "4", 2), count("good", 3))

    assert live.settle()["main", "good"]["on_hand"] == 3
    causes = [rejection["cause"] for rejection in live.read("rejected")]
    assert len(causes) == before + 7
    for expected in ("$.quantity", "after it arrived", "restock-arrival", "conflict"):
        assert any(expected in cause for cause in causes)
    assert max(len(record.value()) for record in live.records("rejected")) < 10_000


def test_an_aborted_sale_never_counts(live):
    live.send(count("aborted", 10, time=days_ago(0.01).isoformat()))
    producer = Producer(live.client | {"transactional.id": live.topic("till")})
    producer.init_transactions(30)
    for quantity, end in ((4, producer.abort_transaction), (1, producer.commit_transaction)):
        producer.begin_transaction()
        producer.produce(live.topic("events"), json.dumps(sale("aborted", f"of {quantity}", quantity)))
        producer.flush(30)
        end(30)
    live.send(*(count(f"after the markers {number}", 1) for number in range(20)))
    assert live.settle()["main", "aborted"]["on_hand"] == 9


def test_metrics_status_and_logs_say_what_the_worker_has_done(live):
    live.send(b"junk", count("watched", 1))
    points, (worker,) = live.settle(), live.workers

    assert worker.get("/health") and worker.get("/elsewhere") is None
    assert sum(worker.metrics("restock_rejected_total").values()) == len(live.read("rejected"))
    assert sum(worker.metrics("restock_events_total").values()) == len(live.records("events"))
    assert sum(worker.metrics("restock_series").values()) == len(points)
    assert worker.metrics("restock_lag") == worker.metrics("restock_silent_locations") == {0: 0, 1: 0, 2: 0}
    assert all(worker.metrics("restock_commit_seconds_sum").values())

    status = live.run("status")
    assert "1 worker(s) running" in status and "3 of 3 partition(s)" in status and f":{worker.process.pid}" in status
    assert all(json.loads(line).keys() >= {"time", "level", "message"} for line in worker.log.read_text().splitlines())


def test_a_flushed_redis_refills_with_no_new_event(live):
    live.send(count("cached", 1))
    points = live.settle()
    live.redis.delete(*live.redis.keys(f"{live.prefix}:*"))
    assert live.settle() == points
