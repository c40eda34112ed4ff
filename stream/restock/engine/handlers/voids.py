"""Taking an event back. Its id stays used, so a repeat of it changes nothing, and nor does voiding it twice."""

import numpy as np
from xxhash import xxh3_64_intdigest

from restock.contract.arrays import Ints
from restock.contract.events import MAIN_LOCATION, Adjustment, Confirm, Count, Delivery, Receipt, Review, Void
from restock.engine.calendar import SEAL_DAYS, SUPPLY_WINDOW_DAYS
from restock.engine.entries import ADJUSTMENT, COUNT, RECEIPT, RETURN, SALE, VOIDED, stock_change
from restock.engine.facts import Fact, Refused, TooLate
from restock.engine.handlers import plans, transfers
from restock.engine.state import State

_IN_THE_LEDGER = {"sale": SALE, "return": RETURN, "count": COUNT}
_NO_ROWS: Ints = np.zeros(0, np.int64)


def void(state: State, event: Void, clock: int) -> Ints:
    """Take back the event that this one names, and return the rows affected."""
    for_all_locations = event.of in ("item", "plan", "closure")
    location = None if event.of == "recipe" else event.location or (None if for_all_locations else MAIN_LOCATION)
    known = state.facts.named_by(event, location)
    if known and not (facts := [fact for fact in known if not fact.voided]):
        return _NO_ROWS
    if event.of == "recipe":
        state.recipes.void(event.sku or "", event.id)
        state.ledger.restate(rows := state.series.select(None, event.sku))
    elif for_all_locations:
        rows = _void_item(state, event) if event.of == "item" else _void_span(state, event)
    else:
        if (row := state.series.rows.get((location or "", event.sku or ""))) is None:
            raise _unknown(event)
        if event.of == "count" and state.learner.stopped_abruptly(row):
            state.targets.reconsider(np.array([row]))
        rows = np.array([row])
        if event.of == "transfer":
            rows = np.array([row, _void_transfer(state, event, row, clock)])
        elif event.of in ("order", "approve", "dismiss"):
            _void_in_book(state, event, row, bool(known))
        elif known:
            for fact, _ in [(fact, fact.event) for fact in facts]:  # Any refusal comes before the first change.
                _undo(state, fact, row)
        else:
            _void_in_ledger(state, event, row)
        state.stock.match(row, clock)
        state.ledger.restate(rows)
    for fact in known:
        fact.voided = True
    return rows


def _unknown(event: Void) -> Refused:
    days = SEAL_DAYS if event.of in _IN_THE_LEDGER else SUPPLY_WINDOW_DAYS
    moves_stock = event.of in (*_IN_THE_LEDGER, "receipt", "adjustment")
    remedy = ": correct the stock with a count" if moves_stock else ""
    if event.of in ("item", "plan", "closure"):
        return Refused(
            f"no {event.of} that is still in force has that location, SKU and {'id' if event.id else 'start'}"
        )
    kind = TooLate if moves_stock else Refused
    return kind(f"no {event.of} of the last {days} days has that location, SKU and id{remedy}")


def _void_item(state: State, event: Void) -> Ints:
    def change() -> None:
        if not state.series.stated.void(event.location, event.sku or "", event.id or ""):
            raise _unknown(event)
        if event.location is None:
            for location in plans.locations_of(state, event.sku or ""):
                state.series.stated.void_overrule(location, event.sku or "", event.id or "")

    return plans.change_settings(state, event.location, event.sku or "", change)


def _void_span(state: State, event: Void) -> Ints:
    first = plans.day_of(state, event.start, event.location) if event.start else None
    spans = [
        span
        for span in state.plans.spans.get(event.sku, ())
        if span.location == event.location and (span.id == event.id if event.id else span.first == first)
    ]
    if not spans:
        raise _unknown(event)
    for span in spans:
        state.plans.remove(span)
        rows = plans.replan(state, span)
    return rows


def _void_in_book(state: State, event: Void, row: int, is_known: bool) -> None:
    """Void an order, an approval or a dismissal. The triggers that it used up stay closed.

    An `order_id` or an approval's id voids the whole order, and an `order` event's own id just that version.
    """
    book = state.stock.book(row)
    silences = [each for each in book.dismissals if each.id == event.id and event.of != "order"]
    orders = [*book.orders.values(), *book.past_orders.values()] if event.of != "dismiss" else []
    revised = [order for order in orders if any(version.id == event.id for version in order.versions)]
    whole = [] if revised else [order for order in orders if order.id == event.id]
    if any(order.source for order in whole):
        raise Refused("that is a transfer: void it with `of` set to transfer")
    if not (silences or revised or whole or is_known):
        raise _unknown(event)
    book.dismissals = [each for each in book.dismissals if each not in silences]
    for order in (*revised, *whole):
        book.reopen(order.id)
        keeps_others = revised and event.of == "order"
        order.versions = [version for version in order.versions if keeps_others and version.id != event.id]
        order.quantity = order.versions[-1].quantity if order.versions else 0.0
        if not order.versions or order.versions[0].time != order.placed:
            state.suppliers.void_deliveries(row, order.placed, None)
            order.teaches = False
        state.suppliers.outdated = True


def _void_transfer(state: State, event: Void, row: int, clock: int) -> int:
    """Its units are back at the source, whose row is returned."""
    book = state.stock.book(row)
    if (line := book.order(event.id)) is None or not line.source:
        raise _unknown(event)
    if line.received:
        raise Refused("some of that transfer has been received: void the receipt first")
    book.reopen(line.id)
    transfers.release(state, row, line)
    source = transfers.source_row(state, row, line)
    for time, units in line.shipped:
        _undo_movement(state, transfers.movement(state, row, line, units), time, source)
        if (time, units) in (sent := state.stock.book(source).sent):
            sent.remove((time, units))
    state.stock.match(source, clock)
    state.suppliers.void_deliveries(row, line.placed, None)
    line.versions, line.shipped, line.lots, line.quantity, line.teaches = [], [], [], 0.0, False
    return source


def _void_in_ledger(state: State, event: Void, row: int) -> None:
    kind = _IN_THE_LEDGER.get(event.of)
    entry = None if kind is None else state.ledger.find(row, kind, xxh3_64_intdigest((event.id or "").encode()))
    if entry is None or entry["period"] < state.learner.window.first:
        raise _unknown(event)
    if entry["kind"] == COUNT:
        counts = state.stock.books[row].counts
        said = entry["time"], entry["quantity"]
        state.stock.void_count(row, max(at for at, count in enumerate(counts) if (count.time, count.on_hand) == said))
    elif entry["kind"] < VOIDED:
        state.stock.move(row, int(entry["time"]), -stock_change(entry))
    if entry["kind"] < VOIDED:
        state.ledger.void(entry, state.learner.window)


def _undo(state: State, fact: Fact, row: int) -> None:
    event, book = fact.event, state.stock.book(row)
    match event:
        case Receipt() | Adjustment():
            _undo_movement(state, event, fact.time, row)
        case Count():
            _undo_lots(state, fact.time, row)
        case Confirm():
            if order := book.reopen(event.order_id):
                order.denials = [time for time in order.denials if time != fact.time]
        case Delivery():
            times = (state.calendar.instant(time, event.location) for time in (event.ordered, event.received))
            state.suppliers.void_deliveries(row, *times)
        case Review():
            period = plans.period_of(state, event)
            if not state.learner.take_back_verdict(period, row, fact.time) and period < state.learner.window.first:
                raise Refused(f"its period was sealed {SEAL_DAYS} days after it ended")


def _undo_movement(state: State, event: Receipt | Adjustment, time: int, row: int) -> None:
    book, kind = state.stock.book(row), RECEIPT if event.quantity > 0 else ADJUSTMENT
    state.stock.move(row, time, -event.quantity)
    if time >= state.stock.sealed_before(row):
        if (entry := state.ledger.find_at(row, kind, time, event.quantity)) is not None:
            state.ledger.void(entry, state.learner.window)
    elif not state.stock.is_overruled(row, time):
        state.shelves.undo(row, state.calendar.day_at(time, event.location), event.quantity)
    if isinstance(event, Receipt):
        book.void_receipt(time, event.quantity, event.order_id)
        dated = state.shelves.dated.get(row, [])
        if (
            event.expires
            and (said := (time, event.quantity, plans.day_of(state, event.expires, event.location) + 1)) in dated
        ):
            dated.remove(said)
        taught = state.suppliers.void_deliveries(row, None, time)
        for order in book.orders.values():
            order.teaches |= order.placed in taught


def _undo_lots(state: State, time: int, row: int) -> None:
    """Void the count of one lot, and with it the whole count that it is part of."""
    if time < state.stock.sealed_before(row):
        raise Refused(f"its period was sealed {SEAL_DAYS} days after it ended: correct the stock with a count")
    counts = state.stock.book(row).counts
    places = [at for at, count in enumerate(counts) if count.time == time and count.by_lot]
    while places and places[0] > 0 and counts[places[0]].joins:
        places.insert(0, places[0] - 1)
    while places and places[-1] + 1 < len(counts) and counts[places[-1] + 1].joins:
        places.append(places[-1] + 1)
    for place in reversed(places):
        if (entry := state.ledger.find_at(row, COUNT, counts[place].time, counts[place].on_hand)) is not None:
            state.ledger.void(entry, state.learner.window)
        state.stock.void_count(row, place)
