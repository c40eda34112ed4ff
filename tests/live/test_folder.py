"""A data folder through kills, a full disk, a backup and a move to Kafka."""

import itertools
import resource
import threading

import httpx
import pytest

from restock.bus import moving
from restock.bus.client import connect
from restock.local.log import LocalLog
from tests.live.embedded import Embedded
from tests.live.rig import count, days_ago, eventually, sale, send_history
from tests.web.serving import serving

OPENING = count("tea", 1_000_000, time=days_ago(0.01).isoformat())


def test_every_sale_that_got_its_200_counts_once_through_kills_and_a_second_server_is_refused(embedded):
    embedded.send(OPENING)
    ids, confirmed, unsure = map(str, itertools.count()), [], []

    def sell(http):
        for id in ids:
            try:
                assert http.post("/events", json=sale("tea", id)).status_code == 200
                confirmed.append(id)
            except httpx.TransportError:
                return unsure.append(id)

    for sales in (100, 200):
        with serving(embedded) as http:
            tills = [threading.Thread(target=sell, args=[http]) for _ in range(4)]
            for till in tills:
                till.start()
            eventually(lambda: len(confirmed) > sales, "sales")  # noqa: B023
            embedded.vacate()
            for till in tills:
                till.join()
    with serving(embedded) as http:
        assert http.post("/events", json=[sale("tea", id) for id in unsure]).status_code == 200
        assert "already running" in embedded.run("serve", "--port=1", status=2)
        assert embedded.settle()["main", "tea"]["on_hand"] == 1_000_000 - len(confirmed) - len(unsure)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux can limit a process that is running")
def test_a_full_disk_refuses_sales_and_loses_none(embedded):
    embedded.send(OPENING)
    with serving(embedded) as http:
        embedded.settle()
        pid, unlimited = embedded.workers[-1].process.pid, resource.RLIM_INFINITY
        room = (embedded.data / "log.sqlite-wal").stat().st_size + 100_000
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (room, unlimited))
        answers = [http.post("/events", json=sale("tea", str(id))).status_code for id in range(60)]
        assert set(answers) == {200, 503}

        resource.prlimit(pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        assert embedded.settle()["main", "tea"]["on_hand"] == 1_000_000 - answers.count(200)
        assert http.post("/events", json=[sale("tea", str(id)) for id in range(60)]).status_code == 200
        assert embedded.settle()["main", "tea"]["on_hand"] == 1_000_000 - 60


async def buy(home, positions):
    """The SKUs of the triggers from `positions` on, and the positions after them."""
    async with connect(home) as client, client.triggers(positions) as feed:
        return [trigger.sku for trigger in await feed.poll(30)], feed.positions


async def test_a_buyer_misses_and_repeats_no_trigger_through_a_restore_and_a_move(
    embedded, live, tmp_path, monkeypatch
):
    send_history(embedded, ["tea", "rice", "salt", "oil", "jam"], days=30)
    embedded.send(count("tea", 5))
    embedded.settle()
    embedded.run("backup", backup := tmp_path / "shop.backup")
    embedded.send(count("rice", 5))
    embedded.settle()
    bought, positions = await buy(embedded.data, {})
    assert bought == ["tea", "rice"]
    assert "holds restock data already" in embedded.run("restore", backup, status=2)
    embedded.vacate()

    embedded.run("restore", backup, "--data", tmp_path / "restored")
    with Embedded(tmp_path, tmp_path / "restored") as restored:
        restored.send(count("salt", 5), count("oil", 5))
        before = restored.settle()
        bought, positions = await buy(restored.data, positions)
        assert bought == ["salt", "oil"]
        assert "stop it first" in live.run("move", "--data", restored.data, status=2)
        restored.vacate()

        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(moving, "_with_its_arrival", lambda _: 1 / 0)
            await moving.move(LocalLog(restored.data), live.log, print)
        live.run("move", "--data", restored.data)
        assert "has been moved" in restored.worker().refusal()

    live.worker().ready()
    assert live.settle() == before
    live.send(count("jam", 5))
    assert (await buy(live.log.kafka, positions))[0] == ["jam"]
    assert [trigger["sku"] for trigger in live.read("reorders")] == ["tea", "salt", "oil", "jam"]
    live.workers[-1].stop()
    assert "in use already" in live.run("move", "--data", embedded.data, status=2)
