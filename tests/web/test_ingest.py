import asyncio
import json
import signal
import struct

import httpx
import pytest

from restock.bus import cache
from restock.bus.connection import Kafka
from restock.bus.log import KafkaLog
from restock.bus.views import RedisViews
from restock.local.views import LocalViews
from restock.web import publisher
from restock.web.app import create_app
from restock.web.ingest import MAX_EVENTS
from restock.web.limits import MAX_BODY_BYTES
from restock.web.security import Tokens
from restock.web.services import Services
from scripts import servers
from tests.live.embedded import Embedded
from tests.live.rig import Installation, count, sale
from tests.web.serving import serving


def on_kafka(broker, redis_url, prefix):
    return Services(KafkaLog(Kafka(broker, prefix)), RedisViews(cache.connect(redis_url), prefix))


def client_of(app):
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost")


@pytest.fixture
async def http(home):
    if isinstance(home, Embedded):
        services = Services(home.log, LocalViews(home.data, home.log.id))
    else:
        services = on_kafka(home.environment["RESTOCK_BROKER"], home.environment["RESTOCK_REDIS"], home.prefix)
    app = create_app(services, Tokens())
    async with app.router.lifespan_context(app), client_of(app) as client:
        yield client


async def test_success_means_that_the_log_has_the_events(http, home):
    assert (await http.post("/events", json=sale("007", "1"))).json() == {"accepted": 1}
    batch = [sale("a:b/c", str(n)) for n in range(MAX_EVENTS)]
    with_mark = json.dumps(batch, indent=1).encode("utf-8-sig")
    assert (await http.post("/events", content=with_mark)).json() == {"accepted": MAX_EVENTS}
    assert home.read("events") == [sale("007", "1"), *batch]


async def test_requests_at_the_same_moment_are_each_written_once(http, home):
    answers = await asyncio.gather(*(http.post("/events", json=sale("A", str(n))) for n in range(300)))
    assert {answer.status_code for answer in answers} == {200}
    assert sorted(int(event["id"]) for event in home.read("events")) == list(range(300))


async def test_each_bad_event_and_its_field_is_named_and_none_is_sent(http, home):
    bad = [
        ("quantity", sale("A", "1", -1)),
        ("id", {"type": "sale", "sku": "A", "quantity": 1}),
        ("sku", sale(7, "1")),
        ("time", sale("A", "1", time="yesterday")),
        ("type", {"type": "sold"}),
        ("type", {"sku": "A"}),
        ("trigger_ids", {"type": "approve", "id": "1", "sku": "A", "quantity": 1, "trigger_ids": [1]}),
        (None, "sale"),
    ]
    answer = await http.post("/events", json=[sale("A", "good"), *(event for _, event in bad)])
    assert answer.status_code == 422
    named = [(error["index"], error["field"]) for error in answer.json()["errors"]]
    assert named == [(index, field) for index, (field, _) in enumerate(bad, 1)]
    assert home.read("events") == []


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"", 400),
        (b'{"type": "tick"} {"type": "tick"}', 400),
        (b"[" * 100_000, 400),
        (b'{"type": "count", "sku": "\xff", "on_hand": 1}', 422),
        (b'{"type": "count", "sku": "A", "on_hand": 1e999}', 422),
        (json.dumps([{"type": "tick"}] * (MAX_EVENTS + 1)).encode(), 413),
        (b" " * (MAX_BODY_BYTES + 1), 413),
    ],
    ids=["empty", "two values", "deep", "not UTF-8", "infinite", "too many", "too large"],
)
@pytest.mark.parametrize("home", ["sqlite"], indirect=True)
async def test_a_body_that_cannot_be_used_is_refused_with_the_cause(http, body, status):
    async def with_no_stated_length():
        for start in range(0, len(body), 65536):
            yield body[start : start + 65536]

    answer = await http.post("/events", content=with_no_stated_length())
    assert (answer.status_code, bool(answer.json()["detail"])) == (status, True)


def test_a_retry_changes_nothing_with_no_time_or_no_id_even_after_a_restart(home):
    home.worker()
    counted, sold = [count("A", 12), count("A", 10)], sale("A", "1", 3)
    settings = [{"type": "item", "sku": "B", "min_stock": level} for level in (5, 9, 5)]
    with serving(home) as http:
        for body in (counted, sold, *settings):
            http.post("/events", json=body).raise_for_status()
    with serving(home) as http:
        for body in (counted, sold, count("B", 100)):
            http.post("/events", json=body).raise_for_status()
    points = home.settle()
    assert (points["main", "A"]["on_hand"], points["main", "B"]["reorder_point"]) == (7, 5)
    assert home.read("rejected") == []


def test_a_record_in_confluent_s_framing_is_the_same_event_as_a_bare_one(live):
    live.worker("--partitions", 3).ready()
    framed = [struct.pack(">bI", 0, id) + json.dumps(sale("A", str(id), 2)).encode() for id in (1, 0x7B22_0A00)]
    live.send(count("A", 10))
    live.settle()
    for partition in range(3):
        live.send(*framed, partition=partition)
    live.send(sale("A", "1", 2), b"\0\0\0\0\1not JSON")
    assert live.settle()["main", "A"]["on_hand"] == 6
    assert [rejection["cause"][:17] for rejection in live.read("rejected")] == ["not a valid event"]


async def test_the_answer_is_503_while_kafka_is_down_and_success_once_it_is_back(
    services, local_servers, tmp_path, monkeypatch
):
    with local_servers():
        broker = servers.Kafka(tmp_path / "kafka")
    app = create_app(on_kafka(broker.address, services[1], "restock"), Tokens())
    async with app.router.lifespan_context(app), client_of(app) as http:
        assert (await http.post("/events", json=sale("A", "before"))).status_code == 503
        with broker:
            assert (await http.post("/events", json=sale("A", "up"))).status_code == 200
            with monkeypatch.context() as patch:
                broker.process.send_signal(signal.SIGSTOP)
                patch.setattr(publisher, "SEND_SECONDS", 1)
                answer = await http.post("/events", json=sale("A", "hung"))
            broker.process.send_signal(signal.SIGCONT)
            assert (answer.status_code, answer.headers["retry-after"]) == (503, "5")
            assert (await http.post("/events", json=sale("A", "hung"))).status_code == 200
            with Installation(broker.address, services[1], tmp_path) as live:
                live.prefix = "restock"
                assert {event["id"] for event in live.read("events")} == {"up", "hung"}
