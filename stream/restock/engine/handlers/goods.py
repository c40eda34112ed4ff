"""Counts, receipts and adjustments."""

import numpy as np
from msgspec import structs

from restock.contract.events import Adjustment, Count, Receipt
from restock.engine import ledger
from restock.engine.calendar import is_date
from restock.engine.conversion import entry_of
from restock.engine.facts import CONFLICT, Refused
from restock.engine.handlers.moment import Moment
from restock.engine.state import State
from restock.supply import book as record

LOTS_WITHIN = 3_600_000_000
"""Counts of single lots that follow each other within an hour are one count."""
_WAIT_FOR_LOTS = 60_000_000


def count(state: State, event: Count, when: Moment) -> bool | None:
    """Apply a count. Return whether it has changed the stock or what is open, or None for a repeat."""
    row, day = (
        state.row((event.location, event.sku)),
        state.calendar.morning_after(when.time, event.location, when.clock),
    )
    lots: dict[int, float] = {}
    for expires, quantity in ({event.expires: event.on_hand} if event.expires else event.lots).items():
        ends = _day_after(state, expires, event.location)
        lots[ends] = lots.get(ends, 0.0) + max(quantity, 0.0)
    counted = record.BookedCount(when.time, day, event.on_hand, event.reserved or 0.0, lots)
    if event.expires:
        _join_lots(counted, state.stock.book(row), adds=event.id is not None)
        event = structs.replace(event, id=None, on_hand=counted.on_hand)
        state.triggers.postponed.pop(row, None)
        state.triggers.postponed[row] = when.clock + _WAIT_FOR_LOTS
    if not _post(state, event, row, when):
        return None
    if lots:
        state.shelves.dated.setdefault(row, [])
    is_news = state.stock.add_count(row, counted, when.clock)
    if event.on_hand == 0 and state.learner.stopped_abruptly(row):
        state.targets.reconsider(np.array([row]))
        is_news = True
    return state.stock.match(row, when.clock) or is_news


def _join_lots(lot: record.BookedCount, book: record.Book, adds: bool) -> None:
    """Turn the count of one lot into the count of all the lots so far.

    A lot whose date was already given corrects that one, unless it `adds` to it by having its own id and the same time.
    """
    lot.by_lot = True
    before = next((each for each in reversed(book.counts) if each.time <= lot.time), None)
    if before and before.by_lot and lot.time - before.time <= LOTS_WITHIN:
        ((ends, quantity),) = lot.lots.items()
        corrects = ends in before.lots and not (adds and before.time == lot.time)
        lot.lots = before.lots | {ends: quantity if corrects else before.lots.get(ends, 0.0) + quantity}
        lot.reserved = max(lot.reserved, before.reserved) if corrects else lot.reserved + before.reserved
        lot.joins, lot.on_hand = True, round(sum(lot.lots.values()), 6)


def receipt(state: State, event: Receipt, when: Moment) -> int:
    """Book goods in, and return the time at which they are taken to have come."""
    row = state.row((event.location, event.sku))
    book, time = state.stock.book(row), when.time
    named = book.order(event.order_id)
    if named and event.received_before is not None and not state.late.replaying:
        if named.received > event.received_before + 1e-6 or named.inference:
            raise Refused("a delivery of this order has been booked or counted since it was looked at")
        if not named.quantity:
            raise Refused("this order has been cancelled since it was looked at")
    if event.time and is_date(event.time):
        time = book.time_of_receipt(event.quantity, time)
    elif not event.time and named and named.inference:  # A count has these goods already, so they came before it.
        time = min(time, named.inference.time)
    order = book.add_receipt(time, state.calendar.day_at(time, event.location), event.quantity, event.order_id)
    if order and order.inference:  # It came before it was booked.
        order.teaches &= time < order.inference.time
    ends = _day_after(state, event.expires, event.location) if event.expires else None
    if ends:
        state.shelves.dated.setdefault(row, []).append((time, event.quantity, ends))
    _move(state, event, row, when._replace(time=time), ends)
    if order:
        state.suppliers.note_receipt(row, order, time)
    return time


def adjustment(state: State, event: Adjustment, when: Moment) -> None:
    _move(state, event, state.row((event.location, event.sku)), when, None)


def _move(state: State, event: Receipt | Adjustment, row: int, when: Moment, ends: int | None) -> None:
    is_sealed = when.time < state.stock.sealed_before(row)
    reaches_sealed_lots = is_sealed and not state.stock.is_overruled(row, when.time)
    if is_sealed:
        state.stock.move(row, when.time, event.quantity)
    else:
        _post(state, event, row, when)
        state.stock.note_covered(row, when.time, event.quantity)
    state.ledger.restate(row)
    state.stock.match(row, when.clock)
    if reaches_sealed_lots:  # After the match, which says whose goods a receipt brought.
        state.shelves.back_date(row, when.time, event.quantity, ends)


def _post(state: State, event: Count | Receipt | Adjustment, row: int, when: Moment) -> bool:
    """Post the event to the ledger. Return False for a repeat."""
    reason = state.ledger.post_one(entry_of(event, when.time, row), when.clock, state.learner.window)
    if reason == ledger.CONFLICT:
        raise Refused(CONFLICT)
    return reason != ledger.DONE


def _day_after(state: State, last_day: str, location: str) -> int:
    return state.calendar.day_at(state.calendar.instant(last_day, location), location) + 1
