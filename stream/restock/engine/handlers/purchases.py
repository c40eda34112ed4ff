"""Orders, approvals, dismissals, and what is said of deliveries."""

import math
from datetime import date

import numpy as np

from restock.contract.decisions import ApprovedOrder
from restock.contract.events import Approve, Confirm, Delivery, Dismiss, Order, Receipt, Transfer
from restock.contract.fields import MAX_DAYS
from restock.engine.calendar import DAY, midnight, to_datetime
from restock.engine.facts import Refused
from restock.engine.handlers import goods
from restock.engine.handlers.moment import Moment
from restock.engine.positions import ORDERS
from restock.engine.state import State
from restock.supply import book as record
from restock.supply.advice import advise
from restock.supply.terms import is_fresh


def order(state: State, event: Order, when: Moment) -> None:
    """Add an order line or a new version of one, and use up the triggers that it answers."""
    row, calendar = state.row((event.location, event.sku)), state.calendar
    book = state.stock.book(row)
    if (moved := book.order(event.order_id)) and moved.source and moved.quantity != event.quantity:
        raise Refused("that is a transfer, of which an order can change only the date: void it, and send another")
    known = book.reopen(event.order_id)
    line = known or add_order(state, row, event.order_id, when.time)
    if when.time < line.placed or not line.versions:
        line.placed, line.day = when.time, calendar.day_at(when.time, event.location)
        line.expected = state.suppliers.promised_day(row, line.day)
    due = calendar.day_at(calendar.instant(event.due, event.location), event.location) if event.due else None
    line.revise(record.OrderVersion(when.time, event.quantity, due, event.id, event.unit_cost, event.short_closed))
    if event.placed_earlier:
        line.listed = max(line.listed, when.time)
    placed_ahead = state.suppliers.is_placed_ahead(row, line)
    if not known:
        line.teaches, state.suppliers.outdated = not (event.placed_earlier or placed_ahead), True
    if event.trigger_id or line.answers_trigger or not placed_ahead:
        if book.triggers:  # Goods that were put down to a trigger may have been this order's.
            state.stock.match(row, when.clock)
        book.answer_triggers(line, event.quantity, event.trigger_id)
    if known:
        state.stock.match(row, when.clock)
    else:
        state.stock.match_new(row, line, when.clock)
    state.ledger.restate(row)


def approve(state: State, event: Approve, when: Moment) -> ApprovedOrder:
    """Place a planner's order, and return its announcement.

    If it covers at least half of the need, the rest is dismissed until the next review.
    """
    book, order_id = book_of(state, event), event.order_id or event.id
    _refuse_if_ordered(book, event.as_of)
    if (known := book.order(order_id)) and (known.quantity or known.settled or not event.order_id):
        raise Refused("this location and SKU already have an order with that id")
    if not all(id in book.triggers and book.triggers[id].open > 0 for id in event.trigger_ids):
        raise Refused("a trigger that it names is not open: it may have been ordered or dismissed already")
    answered = event.trigger_ids if event.as_of is None else tuple(asked.id for asked in book.open_triggers())
    row = state.row((event.location, event.sku))
    book.reopen(order_id)  # A line that was cancelled starts afresh.
    line, book = add_order(state, row, order_id, when.time), state.stock.book(row)
    due = line.day + math.floor(state.targets.terms(np.array([row]))["lead_time_days"][0] + 0.5)
    line.revise(record.OrderVersion(when.time, event.quantity, due, event.id if event.order_id else None))
    line.claimed, line.answers_trigger, line.names_trigger, line.teaches = event.quantity, True, True, True
    for id in answered:
        book.triggers[id].use(book.triggers[id].open)
    state.suppliers.outdated = True
    _restate(state, row, when)
    if (answered or event.as_of is not None) and 0 < _still_needed(state, row, when) <= event.quantity:
        _silence(state, row, event.id, when, None)
    item = state.series.item(row)
    return ApprovedOrder(
        *(order_id, to_datetime(when.clock), event.location, event.sku, event.quantity),
        *(item.supplier, item.cost_of(event.quantity), date.fromordinal(due), answered),
    )


def dismiss(state: State, event: Dismiss, when: Moment) -> None:
    """Close the trigger, or all of them, and silence the need.

    Dismissing a withdrawn trigger only closes it, since any later need is not the one that was turned down.
    """
    book, row = book_of(state, event), state.series.rows.get((event.location, event.sku))
    named = book.trigger(event.trigger_id)
    _refuse_if_ordered(book, event.as_of)
    if event.trigger_id and not named:
        raise Refused("this location and SKU have no trigger with that id")
    if row is None:
        raise Refused("this location and SKU are not known")
    for asked in [named] if named else book.open_triggers():
        asked.use(asked.open)
    _restate(state, row, when)
    if event.until or not (named and named.withdrawn):
        until = state.calendar.instant(event.until, event.location) if event.until else None
        _silence(state, row, event.id or event.trigger_id, when, until)


def confirm(state: State, event: Confirm, when: Moment) -> tuple[Receipt | Confirm, int]:
    """Settle an order that has probably arrived. Return the event that a void must undo, and that event's time."""
    line = book_of(state, event).order(event.order_id)
    if line is None:
        raise Refused("this location and SKU have no order with that id")
    if not event.arrived:
        line.denials = [*line.denials, when.time]
        _restate(state, state.series.rows[event.location, event.sku], when)
        return event, when.time
    if (seen := line.inference) is None:
        raise Refused("no count suggests that this order has arrived: send a `receipt`")
    receipt = Receipt(location=event.location, sku=event.sku, id=line.id, quantity=seen.quantity, order_id=line.id)
    return receipt, goods.receipt(state, receipt, when._replace(time=seen.time))


def delivery(state: State, event: Delivery) -> None:
    ordered, received = (state.calendar.instant(time, event.location) for time in (event.ordered, event.received))
    if received < ordered:
        raise Refused("`received` is before `ordered`")
    if received - ordered > MAX_DAYS * DAY:
        raise Refused(f"`received` is over {MAX_DAYS} days after `ordered`")
    state.suppliers.add_delivery(state.row((event.location, event.sku)), ordered, received)


def book_of(state: State, event: Approve | Dismiss | Confirm | Receipt | Transfer) -> record.Book:
    """The book of the event's series. For an unknown series it is a blank one, so that a refused event adds nothing."""
    return state.stock.books.get(state.series.rows.get((event.location, event.sku), -1)) or record.Book()


def add_order(state: State, row: int, id: str, time: int) -> record.BookedOrder:
    book, day = state.stock.book(row), state.calendar.day_at(time, state.series.keys[row][0])
    book.add_order(
        line := record.BookedOrder(id, book.next_rank(), time, day, state.suppliers.promised_day(row, day), 0.0)
    )
    line.serial = line.rank
    return line


def _refuse_if_ordered(book: record.Book, as_of: int | None) -> None:
    if as_of is not None and (since := book.ordered_since(as_of)):
        raise Refused(f"it has been ordered already, on {since.id}")


def _restate(state: State, row: int, when: Moment) -> None:
    state.stock.match(row, when.clock)
    state.ledger.restate(row)


def _still_needed(state: State, row: int, when: Moment) -> float:
    standings = state.positions.standings(np.array([row]), when.clock) if state.stock.is_counted(row) else []
    return float(advise(standings)["quantity"].sum())


def _silence(state: State, row: int, id: str | None, when: Moment, until: int | None) -> None:
    """Record a dismissal, by default until the next review.

    For fresh goods it ends at midnight, before that day's order.
    """
    rows, location = np.array([row]), state.series.keys[row][0]
    (terms,) = state.targets.terms(rows)
    if until is None:
        until = when.time + int(max(terms["review_days"], 1) * DAY)
        if is_fresh(terms):
            until = midnight(state.calendar.day_at(until, location), state.calendar.zone(location))
    available = float(np.nan_to_num(state.positions.available(rows)[0]))
    shortfall = float(state.targets.one(row)["order_up_to"]) - available - state.positions.supply_of(row)[ORDERS]
    state.stock.book(row).dismissals.append(record.Dismissal(id, when.clock, until, shortfall, available > 0))
