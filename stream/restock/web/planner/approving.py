"""Approving and dismissing lines of the order list. The engine is what keeps a line from being ordered twice."""

from collections import defaultdict
from contextlib import suppress
from urllib.parse import urlencode

from fastapi import APIRouter, HTTPException, Response

from restock.contract.events import Approve, Dismiss, Void
from restock.report.page import cents, count, exact
from restock.runtime.lists import LineEntry
from restock.runtime.read_model import Key, Query
from restock.views.cards import Card
from restock.views.purchase_orders import number_after
from restock.web.forms import hidden, mistake, typed_number
from restock.web.planner import orders, unusual_quantities
from restock.web.planner.doing import Acting, Doing, NumberTaken
from restock.web.planner.orders import Offer
from restock.web.planner.unusual_quantities import name_of
from restock.web.records.activity import NewOrder

router = APIRouter(prefix="/actions", include_in_schema=False)
Wanted = dict[Offer, float]
Delivery = tuple[str | None, str]
"""The supplier and location of one purchase order."""


def order_link(number: str) -> str:
    return f"/order?{urlencode({'number': number})}"


async def cards_of(doing: Doing, keys: list[Key]) -> dict[Key, Card]:
    if len(cards := await doing.services.views.cards(keys)) < len(set(keys)):
        raise HTTPException(404, "That item is not known. If the lists are being filled, try again shortly.")
    return cards


@router.post("/approve")
async def approve(doing: Acting) -> Response:
    rows = [(hidden(offer, Offer), typed) for offer, typed in doing.form.rows("offer", "quantity")]
    cards, shown = await cards_of(doing, [offer.key for offer, _ in rows]), {offer.key for offer, _ in rows}
    typed = {offer: typed_number(text, f"Quantity of {name_of(cards[offer.key])}") for offer, text in rows}
    if not (wanted := {offer: quantity for offer, quantity in typed.items() if quantity}):
        raise mistake("Enter a quantity above 0 to order.")
    pending = doing.frame.pending_keys(Approve)
    fresh = {
        offer: each for offer, each in wanted.items() if offer.stands(cards[offer.key]) and offer.key not in pending
    }
    if not fresh:
        raise HTTPException(409, "That has been ordered already, so nothing more was ordered.")
    deliveries: dict[Delivery, Wanted] = defaultdict(dict)
    for offer, quantity in fresh.items():
        deliveries[cards[offer.key].standing.item.supplier, offer.location][offer] = quantity

    questions = [doubt for offer, quantity in fresh.items() for doubt in _doubts(cards[offer.key], offer, quantity)]
    for delivery, lines in deliveries.items():
        questions += await _under_the_minimum(doing, delivery, lines, cards, shown)
    doing.ask(questions)
    while True:
        with suppress(NumberTaken):
            return await _order(doing, deliveries, cards, len(wanted) - len(fresh))


def _doubts(card: Card, offer: Offer, quantity: float) -> list[str]:
    again = f"{name_of(card)}: {exact(card.standing.ordered_today)} were ordered today, and these come on top."
    return unusual_quantities.of_quantity(card, quantity, offer.advised, "advised") + [again] * bool(
        card.standing.ordered_today
    )


async def _under_the_minimum(
    doing: Doing, delivery: Delivery, lines: Wanted, cards: dict[Key, Card], shown: set[Key]
) -> list[str]:
    """What to ask if the order would end under the supplier's minimum.

    Nothing, if lines still listed would make it up.
    """
    (supplier, location), views = delivery, doing.services.views
    if supplier is None or not (minimum := (await views.minimums([(supplier, location)]))[0]):
        return []
    value = doing.records.orders.value_by_order(doing.frame.real_today(location)).get((supplier, location), 0.0)
    value += sum(units * (cards[offer.key].standing.item.cost_of(units) or 0) for offer, units in lines.items())
    if value >= minimum - 0.005:
        return []
    entries = (await views.find(LineEntry, Query(delivery))).entries
    listed = await orders.offers(views, entries, doing.frame.clock, True, begun=[(supplier, location)])
    if value + sum(each.value for each in listed if each.offer.key not in shown) >= minimum - 0.005:
        return []
    where = f" for {location}" if location != "main" else ""
    return [f"Today's order to {supplier}{where} comes to {cents(value)}, under its minimum of {cents(minimum)}."]


async def _order(doing: Doing, deliveries: dict[Delivery, Wanted], cards: dict[Key, Card], passed: int) -> Response:
    records, new_orders, numbers = doing.records, list[NewOrder](), dict[Delivery, str]()
    for (supplier, location), lines in deliveries.items():
        if (unsent := _unsent_order(doing, (supplier, location), {offer.sku for offer in lines})) is None:
            last = new_orders[-1].number if new_orders else records.activity.last_number()
            unsent = number_after(last, records.activity.suffix)
            while records.activity.is_claimed(unsent) or records.orders.one(unsent):  # Another system may use it.
                unsent = number_after(unsent, records.activity.suffix)
            new_orders.append(NewOrder(unsent, supplier, location, doing.frame.real_today(location)))
        numbers[supplier, location] = unsent
    events = [
        Approve(
            location=each.location, sku=each.sku, id=doing.id, quantity=units, order_id=numbers[to], as_of=each.as_of
        )
        for to, lines in deliveries.items()
        for each, units in lines.items()
    ]
    first, on = events[0], sorted(numbers.values())
    what = f"{exact(first.quantity)} of {name_of(cards[first.location, first.sku])}"
    what = f"Ordered {what if len(events) == 1 else count(len(events), 'line')} on "
    what += f"{on[0]}." if len(on) == 1 else f"{len(on)} orders, {on[0]} to {on[-1]}."
    what += f" {count(passed, 'other line was', 'other lines were')} ordered already." * bool(passed)
    return await doing.perform(what, events, order_link(on[0]) if len(on) == 1 else "/orders", new_orders=new_orders)


def _unsent_order(doing: Doing, delivery: Delivery, skus: set[str]) -> str | None:
    """The number of today's unsent order that these SKUs can join, if any. An order has one line for each SKU."""
    records, today = doing.records, doing.frame.real_today(delivery[1])
    for begun in reversed(records.activity.new_orders(today)):
        if not begun.number.endswith(records.activity.suffix):  # It may have been sent after the backup was taken.
            break
        if (begun.supplier, begun.location) == delivery and not records.activity.details("sent", begun.number):
            order = records.orders.one(begun.number)
            if not (order and any(line.sku in skus or not line.open or line.received for line in order.lines)):
                return begun.number
    return None


@router.post("/dismiss")
async def dismiss(doing: Acting) -> Response:
    offer: Offer = hidden(doing.form.text("offer"), Offer)
    card = (await cards_of(doing, [offer.key]))[offer.key]
    event = Dismiss(location=offer.location, sku=offer.sku, id=doing.id, as_of=offer.as_of)
    return await doing.perform(
        f"Dismissed {name_of(card)} until the next review.", [event], "/attention?list=held-back"
    )


@router.post("/restore")
async def restore(doing: Acting) -> Response:
    """Lift a dismissal, whoever made it."""
    location, sku = key = hidden(doing.form.text("series"), Key)
    card = (await cards_of(doing, [key]))[key]
    if not (dismissal := card.standing.dismissal) or not dismissal.id:
        raise HTTPException(409, "No dismissal holds that back now.")
    event = Void(of="dismiss", location=location, sku=sku, id=dismissal.id)
    again = Dismiss(location=location, sku=sku, id=doing.id)
    return await doing.perform(f"Put {name_of(card)} back on the order list.", [event], "/", inverse=[again])
