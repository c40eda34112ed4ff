import pytest

from restock.contract.errors import InputError
from restock.contract.settings import Settings
from restock.runtime.rebuild import rebuild
from tests.live.rig import count, days_ago, sale, send_history

SKUS = [f"sku {number}" for number in range(12)]
SUPPLY = ("on_hand", "on_order", "position")


def supply(points):
    return {series: [point[field] for field in SUPPLY] for series, point in points.items()}


def test_a_rebuild_changes_model_and_partitions_learns_late_history_and_orders_nothing_again(live):
    live.create("events", 2)
    send_history(live, SKUS, days=40)
    live.send(*(count(sku, 50, time=days_ago(0.01).isoformat()) for sku in SKUS))
    live.send({"type": "order", "sku": SKUS[0], "order_id": "po-1", "quantity": 400})
    live.send(sale(SKUS[1], "counted once", 5), sale(SKUS[2], "from a till with no clock", 1000, time="1970-01-01"))
    send_history(live, SKUS[:1], days=60, location="new shop")
    worker = live.worker()
    before, triggers = live.settle(), live.read("reorders")
    assert len(triggers) == len(SKUS)
    assert "worker(s) are running" in live.run("rebuild", status=2)
    worker.stop()
    live.send(sale(SKUS[3], "sent while stopped", 2))

    said = live.run("rebuild", "--model=normal", "--partitions=3")
    assert "13 series in 3 shard(s)" in said and "Left out 1 sale" in said
    live.send(sale(SKUS[1], "counted once", 5))
    live.worker("--model=normal").ready()
    after = live.settle()

    before["main", SKUS[3]]["on_hand"] -= 2
    before["main", SKUS[3]]["position"] -= 2
    assert supply(after) == supply(before)
    assert live.read("reorders") == triggers
    assert all(point["daily_demand"] == pytest.approx(10, rel=0.15) for point in after.values())
    assert after["main", SKUS[0]]["reorder_point"] != before["main", SKUS[0]]["reorder_point"]


def test_a_rebuild_refuses_a_log_that_has_lost_its_start(live):
    live.create("events")
    live.send(sale("tea", "1"), sale("tea", "2"))
    (place,) = live.partitions("events")
    place.offset = 1
    live.admin.delete_records([place])[place].result()

    assert "have been deleted" in live.run("rebuild", "--partitions=2", status=2)
    assert len(live.partitions("events")) == 1


async def test_a_rebuild_changes_nothing_if_a_worker_commits_meanwhile(live):
    live.create("events")

    def commit_as_a_worker_would(step):
        if step.startswith("Learning"):
            live.send(b'{"offset":0,"live":false}', topic="state", key="progress")

    with pytest.raises(InputError, match="a worker ran during the rebuild"):
        await rebuild(live.log, Settings(), None, commit_as_a_worker_would)
    assert [record.key() for record in live.records("state")] == [b"progress"]
