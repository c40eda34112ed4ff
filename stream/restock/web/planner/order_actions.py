"""What happens to a purchase order after approval: sending, changing, receiving and closing it."""

from datetime import date

from fastapi import APIRouter, HTTPException, Response
from msgspec import Struct

from restock.contract.events import Confirm, Event, Order, Receipt
from restock.engine.calendar import SUPPLY_WINDOW_DAYS
from restock.report.page import count, day, exact, unit_money
from restock.runtime.read_model import Key
from restock.views.purchase_orders import PurchaseOrder, PurchaseOrderLine
from restock.web.forms import hidden, mistake, typed_day, typed_number
from restock.web.planner import unusual_quantities
from restock.web.planner.approving import cards_of, order_link
from restock.web.planner.doing import Acting, Doing
from restock.web.planner.unusual_quantities import name_of
from restock.web.purchase_orders import document_of
from restock.web.records.activity import Details

router = APIRouter(prefix="/actions", include_in_schema=False)
OVER_DELIVERY = 1.05
"""The page asks before receiving more than this times what is open. Goods sold by weight rarely come exact."""
LONGEST_NOTE = 2000


class Seen(Struct, frozen=True, array_like=True):
    """A line as a form showed it."""

    location: str
    sku: str
    quantity: float
    received: float
    open: float
    due: date
    unit_cost: float | None

    @classmethod
    def of(cls, line: PurchaseOrderLine) -> "Seen":
        return cls(line.location, line.sku, line.quantity, line.received, line.open, line.due, line.unit_cost)


def can_change(line: PurchaseOrderLine, today: date) -> bool:
    """Whether the engine still holds the line. Once it has forgotten one, it would take a change for a new order."""
    return not line.is_finished or (today - line.placed).days < SUPPLY_WINDOW_DAYS


def _name(line: PurchaseOrderLine) -> str:
    return line.name or line.sku


async def _order(doing: Doing) -> PurchaseOrder:
    await doing.records.require(doing.records.order_lines)
    if (order := doing.records.orders.one(hidden(doing.form.text("number"), str))) is None:
        raise HTTPException(404, "There is no purchase order with that number.")
    return order


def _as_seen(order: PurchaseOrder, texts: list[str], must_match: bool) -> list[tuple[Seen, PurchaseOrderLine]]:
    lines, found = {(line.location, line.sku): line for line in order.lines}, []
    for seen in (hidden(text, Seen) for text in texts):
        line = lines.get((seen.location, seen.sku))
        if line is None or line.received > seen.received or (must_match and Seen.of(line) != seen):
            change = "received" if line and line.received > seen.received else "changed"
            raise HTTPException(
                409,
                f"Nothing was saved: someone has {change} {seen.sku} since you opened this. Look at the order again.",
            )
        found.append((seen, line))
    return found


def _version(doing: Doing, line: PurchaseOrderLine, quantity: float, short: float = 0.0, **changes: object) -> Order:
    where = {"location": line.location, "sku": line.sku, "order_id": line.order_id}
    return Order(id=doing.id, quantity=quantity, short_closed=short, **where, **changes)  # type: ignore[arg-type]


def _closed(doing: Doing, line: PurchaseOrderLine, received: float) -> Order:
    return _version(doing, line, received, round(line.quantity - received, 6))


@router.post("/receive")
async def receive(doing: Acting) -> Response:
    """Book a delivery.

    A line that a count has found already is confirmed, so that it is not added to the stock again.
    """
    order, form = await _order(doing), doing.form
    today, arrived = doing.frame.real_today(order.location), form.day("arrived", "Arrived on")
    if arrived > today or (today - arrived).days >= SUPPLY_WINDOW_DAYS:
        raise mistake(f"“Arrived on” must be today, or within the {SUPPLY_WINDOW_DAYS} days before.")
    if arrived < order.placed and not all(line.placed_earlier for line in order.lines):
        raise mistake(f"The order was placed on {day(order.placed)}, so it cannot have arrived before that.")
    typed = {line: (quantity, expires) for line, quantity, expires in form.rows("line", "quantity", "expires")}
    booked = {text: each for text, each in typed.items() if typed_number(each[0], "Came now")}
    if doing.frame.pending_keys(Receipt) & {(line.location, line.sku) for line in order.lines}:
        raise HTTPException(409, "A delivery of these goods is pending. To correct it, undo it first.")

    cards = await doing.services.views.cards([(line.location, line.sku) for line in order.lines])
    events: list[Event] = []
    questions, came = [], dict[Key, float]()
    for (seen, line), (text, expires) in zip(_as_seen(order, list(booked), False), booked.values(), strict=True):
        came[line.location, line.sku] = units = typed_number(text, f"Received of {_name(line)}") or 0.0
        ends = typed_day(expires, f"Last day of sale of {_name(line)}") if expires else None
        if units > OVER_DELIVERY * line.open:
            questions.append(f"{_name(line)}: {exact(units)} received, where {exact(line.open)} were still to come.")
        if line.received_on == arrived:
            questions.append(f"{_name(line)}: a delivery has been booked for that day already. This adds to it.")
        if card := cards.get((line.location, line.sku)):
            questions += unusual_quantities.of_counted_goods(card, units, line.placed, arrived)
        if ends and ends < arrived:
            questions.append(f"{_name(line)}: its last day of sale, {day(ends)}, is before it arrived.")
        events.append(
            Receipt(
                time=None if arrived == today else str(arrived),
                location=line.location,
                sku=line.sku,
                id=doing.id,
                quantity=units,
                order_id=order.number,
                received_before=seen.received,
                expires=str(ends) if ends else None,
            )
        )
    found = [line for _, line in _as_seen(order, form.all.get("found", []), True)]
    events += [Confirm(location=line.location, sku=line.sku, id=doing.id, order_id=order.number) for line in found]
    if not events:
        raise mistake("Enter what came for at least one line.")
    what = f"Received {count(len(events), 'line')} of {order.number}."
    if len(came) == len(events) == 1:
        what = f"Received {exact(units)} of {_name(line)} on {order.number}."
    if form.text("close"):
        short = [(line, units) for line in order.lines if (units := came.get((line.location, line.sku), 0)) < line.open]
        events += [_closed(doing, line, round(line.received + units, 6)) for line, units in short]
        what += f" Closed the rest of {count(len(short), 'line')}." * bool(short)
    doing.ask(questions)
    return await doing.perform(what, events, order_link(order.number))


@router.post("/change-order")
async def change(doing: Acting) -> Response:
    order, form = await _order(doing), doing.form
    closing, rows = set(form.all.get("close", [])), []
    for text, quantity, due, cost in form.rows("line", "quantity", "due", "unit_cost"):
        seen: Seen = hidden(text, Seen)
        units = typed_number(quantity, f"Quantity of {seen.sku}")
        wanted = units, typed_day(due, f"Due date of {seen.sku}"), typed_number(cost, f"Unit cost of {seen.sku}")
        if text in closing or wanted != (seen.quantity, seen.due, seen.unit_cost and round(seen.unit_cost, 6)):
            rows.append((text, *wanted))
    lines = [line for _, line in _as_seen(order, [text for text, *_ in rows], True)]
    cards = await cards_of(doing, [(line.location, line.sku) for line in lines])

    events, said, questions = list[Order](), list[str](), list[str]()
    for line, (text, units, due_on, unit_cost) in zip(lines, rows, strict=True):
        name, card = _name(line), cards[line.location, line.sku]
        if not can_change(line, doing.frame.real_today(line.location)):
            raise mistake(f"{name} was finished over {SUPPLY_WINDOW_DAYS} days ago, and can no longer change.")
        if units is None or (unit_cost is None and line.unit_cost is not None):
            raise mistake(f"Enter a quantity and a cost for {name}. A quantity of 0 cancels the line.")
        if units != line.quantity and units < line.received:
            raise mistake(f"{exact(line.received)} of {name} have been received, so the order cannot be for fewer.")
        if due_on != line.due and due_on < line.placed and not line.placed_earlier:
            raise mistake(f"{name} cannot be due before it was ordered, on {day(line.placed)}.")
        if units not in (0, line.quantity):
            questions += unusual_quantities.of_quantity(card, units, line.quantity, "ordered")
        if due_on != line.due and (due_on - line.due).days > unusual_quantities.LONG_DAYS:
            questions.append(f"{name}: {day(due_on)} is {(due_on - line.due).days:,} days later than it was due.")
        short = line.short_closed if units == line.quantity else 0.0
        short = round(max(units - line.received, 0), 6) if text in closing else short
        events.append(_version(doing, line, round(units - short, 6), short, due=str(due_on), unit_cost=unit_cost))
        changes = {
            f"{exact(line.quantity)} to {exact(units)}" if units else "cancelled": units != line.quantity,
            f"due {day(due_on)}": due_on != line.due,
            f"at {unit_money(unit_cost)}": unit_cost != line.unit_cost,
            "the rest closed": text in closing,
        }
        said.append(f"{name} {', '.join(words for words, applies in changes.items() if applies)}")
    note = form.words("note", "Note to the supplier", LONGEST_NOTE)
    details = [Details("note", order.number, {"text": note})] * (note != document_of(doing.records, order).note)
    if not (events or details):
        raise mistake("Nothing was changed.")
    doing.ask(questions)
    said = (said if len(said) <= 3 else [count(len(said), "line")]) + ["its note"] * len(details)
    what = f"Changed {order.number}: {'; '.join(said)}."
    return await doing.perform(what, events, order_link(order.number), details=details)


@router.post("/end-order")
async def end(doing: Acting) -> Response:
    """Cancel or close what is still to come.

    Closing says that the supplier will not deliver, and lowers its fill rate.
    """
    order, cancels = await _order(doing), doing.form.text("how") == "cancel"
    if not (lines := [line for line in order.lines if line.open]):
        raise HTTPException(409, "Nothing of that order is still to come.")
    events = [
        _version(doing, line, kept) if cancels else _closed(doing, line, kept)
        for line in lines
        for kept in [round(line.wanted - line.open, 6)]
    ]
    part = "the rest of " * any(line.received for line in order.lines)
    what = f"Cancelled {part}{order.number}." if cancels else f"Closed {order.number}: the rest will never come."
    return await doing.perform(what, events, order_link(order.number))


@router.post("/sent")
async def mark_sent(doing: Acting) -> Response:
    document = document_of(doing.records, order := await _order(doing))
    sent = Details(
        "sent", order.number, {"as": document.fingerprint, "on": str(doing.frame.real_today(order.location))}
    )
    return await doing.perform(f"Marked {order.number} as sent.", link=order_link(order.number), details=[sent])


@router.post("/arrived")
async def confirm(doing: Acting) -> Response:
    location, sku, number = hidden(doing.form.text("line"), tuple[str, str, str])
    card, arrived = (await cards_of(doing, [(location, sku)]))[location, sku], doing.form.text("arrived") == "yes"
    if all(each.order_id != number for each in card.probably_arrived):
        raise HTTPException(409, "That has been answered already.")
    event = Confirm(location=location, sku=sku, id=doing.id, order_id=number, arrived=arrived)
    what = f"Said that {name_of(card)} on {number} has {'arrived' if arrived else 'not arrived'}."
    return await doing.perform(what, [event], order_link(number))
