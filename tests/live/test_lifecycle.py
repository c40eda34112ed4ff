"""Ticks, restarts, several workers, and the changes that a worker refuses."""

import json
import time

from confluent_kafka.admin import NewPartitions

from restock.contract.settings import Settings
from restock.engine import snapshot
from restock.engine.shard import Engine
from tests.live.rig import arriving, count, days_ago, eventually, sale, send_history


def ticks(live):
    return [event for event in live.read("events") if event["type"] == "tick"]


def test_ticks_close_quiet_periods_but_only_once_a_partition_is_live(home):
    home.create("events")
    send_history(home, ["tea"], days=20, until=3)
    home.worker()
    before = home.settle()["main", "tea"]
    time.sleep(1)
    assert ticks(home) == []

    home.send(sale("tea", "live"), headers=arriving(days_ago(2), "restock-first-arrival"))
    eventually(lambda: ticks(home), "a tick")
    assert before["as_of"] < f"{days_ago(2):%F}" < f"{days_ago(0):%F}" < home.settle()["main", "tea"]["as_of"]
    assert len(ticks(home)) == 1


def test_a_worker_takes_over_from_one_that_died_on_its_machine_without_waiting_out_the_session(live):
    live.create("events")
    live.worker("--session-seconds=900").ready().kill()
    live.worker("--session-seconds=900").ready()
    live.send(sale("tea", "1"))
    assert ("main", "tea") in live.settle()


def test_a_worker_leaves_a_living_one_on_its_machine_in_the_group(live):
    live.create("events")
    live.worker().ready()
    assert "removing" not in live.worker().ready().log.read_text()


def test_a_trigger_survives_a_crash_followed_by_new_settings(home):
    home.create("events")
    send_history(home, ["tea"], days=30)
    home.send(count("tea", 100))
    worker = home.worker()
    before = home.settle()["main", "tea"]
    (trigger,) = home.read("reorders")
    worker.kill()

    # Under these the count would have raised nothing.
    worker = home.worker("--lead-time-days=1", "--review-days=1")
    home.send(sale("tea", "after", 1))
    after = home.settle()["main", "tea"]
    assert after["reorder_point"] < 100 < before["reorder_point"]
    assert after["position"] == 99 + trigger["quantity"]
    assert worker.stop() == 0

    assert (
        "period day, not week" in (refusal := home.worker("--period=week").refusal()) and "restock rebuild" in refusal
    )
    assert "model counts, not normal" in home.worker("--model=normal").refusal()
    assert home.read("reorders") == [trigger]


def test_two_workers_share_the_partitions_and_one_takes_over_when_the_other_stops(live):
    first, second = live.worker("--partitions=4"), live.worker("--partitions=4")
    eventually(lambda: [len(each.metrics("restock_series")) for each in (first, second)] == [2, 2], "an even share")
    skus = [f"sku {number}" for number in range(40)]
    live.send(*(count(sku, 10, time=days_ago(0.01).isoformat()) for sku in skus))
    live.settle()

    assert first.stop() == 0
    live.send(*(sale(sku, "1", 3) for sku in skus))
    assert [point["on_hand"] for point in live.settle().values()] == [7] * len(skus)

    live.admin.create_partitions([NewPartitions(live.topic("events"), 5)])[live.topic("events")].result()
    assert "now has 5 partition(s), but the stored state is for 4" in second.refusal()


def test_a_worker_will_not_start_on_state_that_is_newer_or_lost(live):
    live.create("events")
    live.send(count("tea", 1))
    worker = live.worker()
    live.settle()
    assert worker.stop() == 0

    live.send(json.dumps({"version": 99}).encode(), topic="state", key="snapshot")
    assert "format 99" in (refusal := live.worker().refusal()) and "upgrade" in refusal

    (place,) = live.partitions("state")
    place.offset = -1
    live.admin.delete_records([place])[place].result()
    assert "would repeat every trigger" in live.worker().refusal()


def test_a_worker_told_to_stop_while_it_starts_does_so(live):
    worker = live.worker()
    eventually(lambda: "joining" in worker.log.read_text(), "the worker to start")
    assert worker.stop() == 0


def test_an_event_that_format_1_accepted_with_a_near_miss_field_stays_accepted(home):
    """The state says what a released worker would have: a snapshot from before two events, and both committed."""
    home.create("events")
    home.create("state")
    home.send(count("tea", 50, time=days_ago(0.01).isoformat()), sale("tea", "before the upgrade", 3, store="north"))
    header = {"version": 1, "born": round(days_ago(0).timestamp() * 1e6), "routing": [[0, 1]], "offset": 0}
    engine = snapshot.dump(Engine(Settings()))
    chunks = [("chunk", engine[at : at + 500_000]) for at in range(0, len(engine), 500_000)]
    for key, value in [("snapshot", header), *chunks, ("progress", {"offset": 2, "live": True})]:
        home.send(value, topic="state", key=key)
    home.send(sale("tea", "after the upgrade", 4, store="north"))

    worker = home.worker()
    assert home.settle()["main", "tea"]["on_hand"] == 47
    assert [rejection["line"] for rejection in home.read("rejected")] == [2]
    assert worker.stop() == 0
    assert "from 2 events" in home.run("rebuild")
