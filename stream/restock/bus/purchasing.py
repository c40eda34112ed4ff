"""A small purchasing system: each trigger becomes one purchase order in SQLite, wherever the process is killed.

1. One transaction stores the orders, the events that report them, and the place in the feed.
2. An event leaves the outbox only after restock has it. It keeps its id and time, so sending it again changes nothing.
3. At each start it first reads what became of the triggers while it was away, and buys only what is left of them.
"""

import sqlite3
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from restock.bus.client import Client
from restock.contract.decisions import Trigger
from restock.contract.decoding import decode
from restock.contract.errors import InputError
from restock.contract.events import Dismiss, Order, Receipt, encode

_TABLES = """
CREATE TABLE IF NOT EXISTS orders (
    id TEXT PRIMARY KEY, placed TEXT NOT NULL, location TEXT NOT NULL, sku TEXT NOT NULL, supplier TEXT,
    quantity REAL NOT NULL, trigger_id TEXT NOT NULL UNIQUE
);
CREATE TABLE IF NOT EXISTS receipts (
    order_id TEXT NOT NULL, delivery TEXT NOT NULL, quantity REAL NOT NULL, PRIMARY KEY (order_id, delivery)
);
CREATE TABLE IF NOT EXISTS outbox (number INTEGER PRIMARY KEY AUTOINCREMENT, event BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS positions (part INTEGER PRIMARY KEY, position INTEGER NOT NULL);
"""
_ORDERS = """
SELECT id, placed, location, sku, supplier, quantity,
    round(quantity - (SELECT total(quantity) FROM receipts WHERE order_id = id), 6) AS outstanding
FROM orders
"""


class PurchaseOrder(NamedTuple):
    id: str
    placed: str
    location: str
    sku: str
    supplier: str | None
    quantity: float
    outstanding: float


class Purchasing:
    def __init__(self, database: Path | str) -> None:
        self._db = sqlite3.connect(database)
        self._db.executescript(_TABLES)

    async def run(self, client: Client, wanted: Callable[[Trigger], bool] = lambda _: True) -> None:
        """Order for the triggers that are `wanted`, and report orders and receipts, until cancelled."""
        async with client.answers() as answers, client.withdrawals() as withdrawals:
            left = {each.trigger_id: each.open for each in await answers.catch_up()}
            withdrawn = {each.trigger_id for each in await withdrawals.catch_up()}
        async with client.triggers(dict(self._db.execute("SELECT * FROM positions"))) as feed:
            while True:
                await self._report(client)
                if triggers := await feed.poll(0.2):
                    with self._db:
                        for trigger in filter(wanted, triggers):
                            quantity = left.get(trigger.id, trigger.quantity)
                            if quantity and trigger.id in withdrawn:
                                self._dismiss(trigger)
                            elif quantity:
                                self._order(trigger, quantity)
                        self._db.executemany("REPLACE INTO positions VALUES (?, ?)", feed.positions.items())

    def _dismiss(self, trigger: Trigger) -> None:
        """Until then, restock counts it as bought."""
        self._queue(Dismiss(id=f"po-{trigger.id}", location=trigger.location, sku=trigger.sku, trigger_id=trigger.id))

    def _order(self, trigger: Trigger, quantity: float) -> None:
        id, now = f"po-{trigger.id}", _now()
        row = (id, now, trigger.location, trigger.sku, trigger.supplier, quantity, trigger.id)
        if self._db.execute("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", row).rowcount:
            location, sku = trigger.location, trigger.sku
            self._queue(
                Order(
                    id=id, time=now, location=location, sku=sku, order_id=id, quantity=quantity, trigger_id=trigger.id
                )
            )

    def open_orders(self) -> list[PurchaseOrder]:
        return [PurchaseOrder(*row) for row in self._db.execute(f"{_ORDERS} WHERE outstanding > 0 ORDER BY rowid")]

    def receive(self, order_id: str, delivery: str, quantity: float | None = None) -> bool:
        """Book goods in: by default all that is outstanding. False if this delivery note has been booked before."""
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            if (row := self._db.execute(f"{_ORDERS} WHERE id = ?", [order_id]).fetchone()) is None:
                raise InputError(f"there is no order {order_id}")
            order = PurchaseOrder(*row)
            quantity = max(order.outstanding, 0) if quantity is None else quantity
            id, location = f"{order_id}:{delivery}", order.location
            receipt = Receipt(
                id=id, time=_now(), location=location, sku=order.sku, order_id=order_id, quantity=quantity
            )
            decode(encode(receipt))  # One that is not valid would block the outbox.
            booking = "INSERT INTO receipts VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
            if is_new := bool(self._db.execute(booking, (order_id, delivery, quantity)).rowcount):
                self._queue(receipt)
            return is_new

    def _queue(self, event: Order | Receipt | Dismiss) -> None:
        self._db.execute("INSERT INTO outbox (event) VALUES (?)", [encode(event)])

    async def _report(self, client: Client) -> None:
        if waiting := self._db.execute("SELECT number, event FROM outbox ORDER BY number").fetchall():
            await client.publish(decode(event) for _, event in waiting)
            with self._db:
                self._db.execute("DELETE FROM outbox WHERE number <= ?", [waiting[-1][0]])

    def close(self) -> None:
        self._db.close()


def _now() -> str:
    return datetime.now(UTC).isoformat()
