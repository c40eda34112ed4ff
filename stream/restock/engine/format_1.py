"""Opening a snapshot in format 1: its record of stock and orders is put in today's form.

Whatever format 1 had matched to an order or a trigger stays used up, so exactly the same quantities are open.
"""

from typing import Any

import msgspec
from msgspec import Struct

from restock.contract.arrays import Table
from restock.contract.settings import Settings
from restock.engine import stored_learning
from restock.engine.calendar import Calendar
from restock.engine.facts import Fact
from restock.engine.state import State
from restock.engine.statements import Statement
from restock.supply.book import Book, BookedCount, BookedOrder, BookedReceipt, BookedTrigger, Dismissal, OrderVersion


class _Line(Struct, array_like=True):
    id: str
    is_order: bool
    quantity: float
    placed: int
    rank: int
    changed: int
    due: int | None
    answers_trigger: bool
    teaches: bool
    names_trigger: bool
    ahead: bool
    claimed: float
    settled: float
    open: float
    listed: int


class _Arrival(Struct, array_like=True):
    time: int
    rank: int
    quantity: float
    order_id: str | None
    on_hand: float | None


class _Book(Struct, array_like=True):
    triggers: dict[str, _Line]
    orders: dict[str, _Line]
    past_triggers: dict[str, _Line]
    past_orders: dict[str, _Line]
    receipts: list[_Arrival]
    counts: list[_Arrival]
    received: float
    changes: int
    quiet_until: int


def upgrade(record: dict[str, Any], arrays: dict[str, Table]) -> dict[str, Any]:
    """The record in today's form. Once the state has been restored from it, call `finish`."""
    calendar, books = Calendar(msgspec.convert(record["settings"], Settings)), {}
    for row, book in msgspec.convert(record["books"], dict[int, _Book]).items():
        books[row] = _book(book, calendar, record["series"][row][0])
    return record | {
        "learning": stored_learning.from_format_1(record, arrays),
        "stated": [
            (location, sku, {name: [Statement(*said)] for name, said in fields.items()})
            for location, sku, fields in record["stated"]
        ],
        "facts": {key: [Fact(*said)] for key, said in record["identities"].items()},
        "books": books,
        "sealed_lots": {},
        "dated_receipts": {},
        "postponed": {},
    }


def finish(state: State) -> None:
    """Format 1 did not store the day on which an order or a trigger was expected, nor announce orders' lines."""
    state.stock.order_lines.all_are_due = True
    if state.clock is not None:
        stored_learning.finish_format_1(state)
    for row, book in state.stock.books.items():
        for lines in (book.orders, book.triggers, book.past_orders):
            for line in lines.values():
                line.expected = state.suppliers.promised_day(row, line.day)


def _book(old: _Book, calendar: Calendar, location: str) -> Book:
    """Goods have the rank 0 and orders are listed after them, so that none is matched a second time."""
    matched_until = max((goods.time for goods in (*old.receipts, *old.counts)), default=0)

    def day(time: int) -> int:
        return calendar.day_at(time, location)

    def supply(line: _Line, is_past: bool) -> tuple[Any, ...]:
        still_open = 0.0 if is_past else line.open
        settled = max(line.settled, round(line.quantity - still_open, 6))
        return line.id, line.rank, line.placed, day(line.placed), 0, line.quantity, settled, still_open

    def order(line: _Line, is_past: bool) -> BookedOrder:
        versions = [OrderVersion(line.changed, line.quantity, line.due and day(line.due), None)]
        flags = line.answers_trigger, line.names_trigger, line.teaches
        return BookedOrder(*supply(line, is_past), versions, line.claimed, *flags, max(line.listed, matched_until))  # type: ignore[call-arg]

    return Book(
        triggers={id: BookedTrigger(*supply(line, False)) for id, line in old.triggers.items()},
        orders={id: order(line, False) for id, line in old.orders.items()},
        past_triggers={id: BookedTrigger(*supply(line, True)) for id, line in old.past_triggers.items()},
        past_orders={id: order(line, True) for id, line in old.past_orders.items()},
        receipts=[BookedReceipt(each.time, day(each.time), 0, each.quantity, each.order_id) for each in old.receipts],
        counts=[
            BookedCount(each.time, day(each.time + 1), each.on_hand or 0.0, difference=each.quantity)
            for each in old.counts
        ],
        dismissals=[Dismissal(None, 0, old.quiet_until, None, False)] if old.quiet_until else [],
        changes=old.changes,
    )
