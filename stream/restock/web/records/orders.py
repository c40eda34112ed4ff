"""Every purchase order that the log has announced, to be found by number, supplier or item."""

import sqlite3
from dataclasses import dataclass
from datetime import date
from typing import Literal

from msgspec import json, msgpack

from restock.contract.decisions import OrderLineState
from restock.runtime.lists import searchable
from restock.views.purchase_orders import PurchaseOrder, purchase_order

_TABLES = """
CREATE TABLE lines (
    number TEXT, location TEXT, sku TEXT, supplier TEXT, placed TEXT, is_open INTEGER, value REAL, words TEXT,
    state BLOB, PRIMARY KEY (number, location, sku)
) WITHOUT ROWID;
CREATE INDEX lines_by_day ON lines (placed);
CREATE TABLE orders (number TEXT PRIMARY KEY, placed TEXT, is_open INTEGER) WITHOUT ROWID;
CREATE INDEX orders_by_day ON orders (placed, number);
"""
_decode = msgpack.Decoder(OrderLineState).decode


@dataclass(frozen=True)
class Wanted:
    """An order matches if one of its lines does. Each word of `search` may be in another line."""

    search: str = ""
    supplier: str | None = None
    location: str | None = None
    sku: str | None = None
    status: Literal["open", "finished"] | None = None


class Orders:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        db.executescript(_TABLES)

    def take(self, states: list[OrderLineState]) -> None:
        with self._db as db:
            db.executemany("REPLACE INTO lines VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", map(_row, states))
            db.executemany(
                "REPLACE INTO orders SELECT number, min(placed), max(is_open) FROM lines WHERE number = ?",
                {(state.order_id,) for state in states},
            )

    def one(self, number: str) -> PurchaseOrder | None:
        states = self._states("number = ?", number)
        return purchase_order(states) if states else None

    def is_open(self, number: str) -> bool:
        return self._db.execute("SELECT 1 FROM orders WHERE number = ? AND is_open", [number]).fetchone() is not None

    def find(self, wanted: Wanted, limit: int, after: tuple[str, str] | None) -> tuple[list[PurchaseOrder], bytes]:
        """Newest first. Also return the day and number to go on from, as JSON, if there are more."""
        has_line = "EXISTS (SELECT 1 FROM lines WHERE lines.number = orders.number AND {})".format
        fields = {name: value for name in ("supplier", "location", "sku") if (value := getattr(wanted, name))}
        tests: list[tuple[str, tuple[object, ...]]] = [
            (has_line("instr(words, ?)"), (word,)) for word in searchable(wanted.search)
        ]
        if fields:
            tests.append((has_line(" AND ".join(f"{name} = ?" for name in fields)), tuple(fields.values())))
        if wanted.status:
            tests.append(("is_open = ?", (wanted.status == "open",)))
        if after:
            tests.append(("(placed, number) < (?, ?)", after))
        rows = self._db.execute(
            f"SELECT placed, number FROM orders WHERE {' AND '.join(test for test, _ in tests) or 1} "
            "ORDER BY placed DESC, number DESC LIMIT ?",
            [*(value for _, values in tests for value in values), limit + 1],
        ).fetchall()
        found = [purchase_order(self._states("number = ?", number)) for _, number in rows[:limit]]
        return found, json.encode(rows[limit - 1]) if len(rows) > limit else b""

    def of_supplier(self, supplier: str, since: date) -> list[OrderLineState]:
        return self._states("placed >= ? AND supplier = ?", str(since), supplier)

    def value_by_order(self, day: date) -> dict[tuple[str, str], float]:
        """What was ordered that day, by supplier and location."""
        query = (
            "SELECT supplier, location, total(value) FROM lines WHERE placed = ? AND supplier NOT NULL GROUP BY 1, 2"
        )
        return {(supplier, place): value for supplier, place, value in self._db.execute(query, [str(day)]) if value}

    def _states(self, test: str, *values: str) -> list[OrderLineState]:
        return [_decode(state) for (state,) in self._db.execute(f"SELECT state FROM lines WHERE {test}", values)]


def _row(line: OrderLineState) -> tuple[object, ...]:
    texts = (line.order_id, line.supplier, line.location, line.sku, line.name, line.supplier_sku)
    return (
        *(line.order_id, line.location, line.sku, line.supplier, str(line.placed)),
        bool(line.open or line.probably_arrived),
        0 if line.placed_earlier else (line.open + line.received + line.probably_arrived) * (line.unit_cost or 0),
        " ".join(searchable(" ".join(filter(None, texts)))),
        msgpack.encode(line),
    )
