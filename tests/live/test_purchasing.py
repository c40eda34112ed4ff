"""The client, and the purchasing example as a process."""

import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from confluent_kafka import Producer

from restock.bus.client import Kafka, connect
from restock.contract.errors import InputError
from restock.contract.events import Sale
from tests.live.rig import PATIENCE, count, eventually, send_history

EXAMPLE = Path(__file__).parents[2] / "examples" / "purchasing.py"
DYING = """
import os, runpy, signal, sqlite3, sys
words, connect = sys.argv.pop(1), sqlite3.connect

def traced(path, *others, **options):
    db = connect(path, *others, **options)
    if not str(path).endswith('purchasing.db'):
        return db
    db.set_trace_callback(lambda sql: sql.startswith(words) and os.kill(os.getpid(), signal.SIGKILL))
    return db

sqlite3.connect = traced
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""
"""Runs the example, and kills it as it starts the first SQL statement that begins with the given words."""


class Buyer:
    def __init__(self, live):
        self.database = live.folder / "purchasing.db"
        self._environment = live.environment | {"PURCHASING_DATABASE": str(self.database)}

    def command(self, *arguments, dying_at=None, status=0):
        command = [sys.executable, *(["-c", DYING, dying_at] if dying_at else []), EXAMPLE, *arguments]
        done = subprocess.run(command, env=self._environment, capture_output=True, text=True, timeout=PATIENCE)
        assert done.returncode == (-signal.SIGKILL if dying_at else status), done.stderr
        return done.stdout + done.stderr

    @contextmanager
    def running(self):
        with subprocess.Popen([sys.executable, EXAMPLE, "run"], env=self._environment) as process:
            try:
                yield
            finally:
                process.kill()

    def select(self, what):
        with closing(sqlite3.connect(self.database)) as db:
            return db.execute(f"SELECT {what}").fetchall()


def test_each_trigger_is_ordered_once_and_received_once_wherever_the_buyer_is_killed(home):
    skus, buyer = ["A", "B", "'); DROP TABLE orders; --"], Buyer(home)
    home.worker("--partitions=2").ready()
    send_history(home, skus, 30)
    home.send(*(count(sku, 120) for sku in skus))
    home.settle()
    wanted = {trigger["sku"]: trigger["quantity"] for trigger in home.read("reorders")}
    assert sorted(wanted) == sorted(skus)

    # The last is after the log has the orders, and before the buyer has noted that.
    for statement in ("INSERT INTO orders", "INSERT INTO outbox", "REPLACE INTO positions", "COMMIT", "DELETE"):
        buyer.command("run", dying_at=statement)
    reported = [event for event in home.read("events") if event["type"] == "order"]
    with buyer.running():
        eventually(
            lambda: buyer.select("count(*) FROM orders") == [(3,)] and not buyer.select("* FROM outbox"), "orders"
        )
    assert reported and len([event for event in home.read("events") if event["type"] == "order"]) > 3
    assert sorted(buyer.select("sku, quantity FROM orders")) == sorted(wanted.items())
    assert {sku: point["on_order"] for (_, sku), point in home.settle().items()} == wanted

    ((order,),) = buyer.select("id FROM orders WHERE sku = 'A'")
    buyer.command("receive", order, "note 1", "--quantity=4", dying_at="COMMIT")
    assert buyer.command("receive", order, "note 1", "--quantity=4") == "Booked.\n"
    buyer.command("run", dying_at="DELETE")
    assert "booked before" in buyer.command("receive", order, "note 1", "--quantity=4")
    assert "quantity" in buyer.command("receive", order, "note 2", "--quantity=-1", status=2)
    buyer.command("receive", order, "note 2")
    assert len(buyer.command("list").splitlines()) == 2
    with buyer.running():
        eventually(lambda: not buyer.select("* FROM outbox"), "the receipts to be reported")
        point = home.settle()["main", "A"]
        assert (point["on_hand"], point["on_order"]) == (120 + wanted["A"], 0)
        home.send(count("A", 0))
        eventually(lambda: buyer.select("count(*) FROM orders") == [(4,)], "the next order")
    assert sorted(buyer.select("trigger_id FROM orders")) == sorted((each["id"],) for each in home.read("reorders"))
    assert home.read("rejected") == []


def test_a_new_buyer_buys_only_what_is_left_of_the_triggers_raised_before_it_started(home):
    skus, buyer = ["open", "dismissed", "approved", "part ordered", "delivered", "withdrawn"], Buyer(home)
    home.worker("--partitions=2").ready()
    send_history(home, skus, 30)
    home.send(*(count(sku, 5) for sku in skus))
    home.settle()
    ids, units = ({each["sku"]: each[name] for each in home.read("reorders")} for name in ("id", "quantity"))
    home.send(
        {"type": "dismiss", "sku": "dismissed", "trigger_id": ids["dismissed"]},
        {"type": "approve", "sku": "approved", "id": "1", "quantity": 900, "trigger_ids": [ids["approved"]]},
        {"type": "order", "sku": "part ordered", "order_id": "2", "quantity": 10},
        {"type": "receipt", "sku": "delivered", "id": "3", "quantity": 900},
        {"type": "item", "sku": "withdrawn", "active": False},
    )
    home.settle()
    assert [each["trigger_id"] for each in home.read("withdrawals")] == [ids["withdrawn"]]
    with buyer.running():
        eventually(lambda: home.settle()["main", "withdrawn"]["on_order"] == 0, "its dismissal")
        eventually(lambda: buyer.select("count(*) FROM orders") == [(2,)], "orders")
    bought = dict(buyer.select("sku, quantity FROM orders"))
    assert bought == {"open": units["open"], "part ordered": units["part ordered"] - 10}


async def test_the_client_reads_only_committed_triggers_and_resumes_where_it_was(services, live):
    live.create("reorders")
    worker = Producer(live.client | {"transactional.id": live.prefix})
    worker.init_transactions(60)

    def raise_trigger(id, ending):
        trigger = {"id": id, "time": "2026-03-01T10:00:00Z", "location": "s1", "sku": "A", "quantity": 6, "position": 1}
        trigger |= {"reorder_point": 2, "supplier": None, "needed_by": "2026-03-04", "reason": "Low."}
        worker.begin_transaction()
        worker.produce(live.topic("reorders"), json.dumps(trigger))
        worker.flush(60)
        ending(60)

    async with connect(Kafka(services[0], live.prefix)) as client:
        positions = {}
        for id in ("first", "second"):
            raise_trigger("aborted", worker.abort_transaction)
            raise_trigger(id, worker.commit_transaction)
            async with client.triggers(positions) as feed:
                assert [trigger.id for trigger in await feed.poll(60)] == [id]
                positions = feed.positions


async def test_the_client_sends_nothing_of_a_batch_with_a_bad_event(services, live):
    async with connect(Kafka(services[0], live.prefix)) as client:
        with pytest.raises(InputError, match="quantity"):
            await client.publish([Sale(id="1", sku="A", quantity=1), Sale(id="2", sku="A", quantity=-1)])
        await client.publish([Sale(id="3", sku="A", quantity=1)])
    assert [event["id"] for event in live.read("events")] == ["3"]
