"""What a planner does on the page. Each action becomes events, and answers with a sentence to show."""

import asyncio
from collections.abc import Callable
from datetime import date
from uuid import uuid4

from fastapi import APIRouter, HTTPException
from msgspec import json

from restock.contract.errors import InputError
from restock.contract.events import Event, decode
from restock.engine.calendar import SEAL_DAYS
from restock.report.page import count, exact
from restock.runtime.lists import AnomalyEntry, newest_first
from restock.runtime.read_model import Key, Query, ReadModel
from restock.views.cards import Card
from restock.web.forms import Form, Sent, hidden, typed_number
from restock.web.planner.anomalies import is_up
from restock.web.planner.orders import Offer
from restock.web.planner.settings import SETTINGS
from restock.web.services import Cached, Using

router = APIRouter(prefix="/actions", include_in_schema=False)
WAIT_SECONDS = 4
Answer = dict[str, str]


def _series(form: Form) -> Key:
    key: Key = hidden(form.text("series"), Key)
    return key


def _offers(form: Form) -> list[Offer]:
    return [hidden(text, Offer) for text in form.all.get("offer", [])]


def _event(type: str, location: str | None, sku: str, **fields: object) -> Event:
    try:
        return decode(json.encode({"type": type, "location": location, "sku": sku, **fields}))
    except InputError as error:
        raise HTTPException(422, f"Nothing was saved. That is {error}") from None


async def _card(views: ReadModel, key: Key) -> Card:
    if (card := (await views.cards([key])).get(key)) is None:
        raise HTTPException(404, "That item is not known. If the lists are being filled, try again shortly.")
    return card


async def _applied(
    views: ReadModel, offers: list[Offer], shows: Callable[[Offer, Card], bool]
) -> dict[Key, Card] | None:
    """The cards, once they all show the action. None if the worker has not got that far in time."""
    try:
        async with asyncio.timeout(WAIT_SECONDS):
            while True:
                cards = await views.cards([offer.key for offer in offers])
                if all(offer.key in cards and shows(offer, cards[offer.key]) for offer in offers):
                    return cards
                await asyncio.sleep(0.05)
    except TimeoutError:
        return None


@router.post("/approve")
async def approve(form: Sent, services: Using, views: Cached) -> Answer:
    """The engine is what makes a repeat harmless. The cards are read only to tell the planner what happened."""
    offers, typed = _offers(form), form.all.get("quantity", [])
    wanted = {offer: quantity for offer, text in zip(offers, typed, strict=False) if (quantity := typed_number(text))}
    if not wanted:
        raise HTTPException(422, "Enter a quantity above 0 to order.")
    cards = await views.cards([offer.key for offer in wanted])
    current = [offer for offer in wanted if offer.key not in cards or offer.stands(cards[offer.key])]
    if not current:
        raise HTTPException(409, "That was already ordered or dismissed, so nothing more was ordered.")
    await services.publisher.send(
        [
            _event("approve", *offer.key, id=offer.order_id, quantity=wanted[offer], trigger_ids=offer.trigger_ids)
            for offer in current
        ]
    )
    if (after := await _applied(views, current, lambda offer, card: not offer.stands(card))) is None:
        return {"detail": "Your approval is stored, and will be ordered once the worker reaches it."}
    placed = [
        offer
        for offer in current
        if any((order.id, order.quantity) == (offer.order_id, wanted[offer]) for order in after[offer.key].orders)
    ]
    said = f"Ordered {count(len(placed), 'line')}."
    if len(placed) == 1:
        said = f"Ordered {exact(wanted[placed[0]])} of {after[placed[0].key].standing.item.name or placed[0].sku}."
    if others := len(wanted) - len(placed):
        said += f" {count(others, 'line was', 'lines were')} already ordered or dismissed."
    return {"detail": said}


@router.post("/dismiss")
async def dismiss(form: Sent, services: Using, views: Cached) -> Answer:
    offers = _offers(form)
    cards = await views.cards([offer.key for offer in offers])
    if not (offers := [offer for offer in offers if offer.key in cards and offer.stands(cards[offer.key])]):
        raise HTTPException(409, "That was already ordered or dismissed.")
    await services.publisher.send([_event("dismiss", *offer.key, id=f"page-{uuid4().hex}") for offer in offers])
    done = await _applied(views, offers, lambda _, card: card.standing.dismissal is not None and not card.triggers)
    return {"detail": "Dismissed until the next review." if done else "Your dismissal is stored for the worker."}


@router.post("/count")
async def enter_count(form: Sent, services: Using) -> Answer:
    on_hand = form.number("on_hand")
    await services.publisher.send([_event("count", *_series(form), id=form.text("id"), on_hand=on_hand)])
    return {"detail": f"Saved a count of {exact(on_hand or 0)}."}


@router.post("/receipt")
async def enter_receipt(form: Sent, services: Using) -> Answer:
    quantity, order_id = form.number("quantity"), hidden(form.text("order") or "null", str | None)
    event = _event("receipt", *_series(form), id=form.text("id"), quantity=quantity, order_id=order_id)
    await services.publisher.send([event])
    return {"detail": f"Saved a receipt of {exact(quantity or 0)}."}


@router.post("/plan")
async def plan(form: Sent, services: Using) -> Answer:
    start, end, more = form.text("start"), form.text("end"), form.number("more")
    effect = {"promo": True} if more is None else {"uplift": 1 + more / 100}
    event = _event(
        "plan", *_series(form), id=form.text("id"), start=start, end=end, price=form.number("price"), **effect
    )
    if end < start:
        raise HTTPException(422, "The promotion ends before it starts.")
    await services.publisher.send([event])
    return {"detail": "Saved the promotion."}


@router.post("/settings")
async def change_settings(form: Sent, services: Using, views: Cached) -> Answer:
    """Only what was changed is sent, so the rest goes on following the supplier's, category's or general terms."""
    location, sku = _series(form)
    item = (await _card(views, (location, sku))).standing.item
    changed: dict[str, object] = {}
    for setting in SETTINGS:
        if setting.name in form.all and (text := form.text(setting.name)) != setting.shown(item).strip():
            if not text:
                raise HTTPException(422, f"“{setting.label}” cannot be emptied once it is set: enter another value.")
            changed[setting.name] = setting.read(text)
    if "active" in form.all and (active := form.text("active") == "yes") != (item.active is not False):
        changed["active"] = active
    if not changed:
        return {"detail": "Nothing was changed."}
    places = [location, None] if form.text("everywhere") else [location]
    await services.publisher.send([_event("item", place, sku, **changed) for place in places])
    return {"detail": f"Saved {count(len(changed), 'setting')}."}


@router.post("/review")
async def review(form: Sent, services: Using, views: Cached) -> Answer:
    """For one series or, with no SKU, for all that went the same way at a location on that day."""
    day, location, sku, up = hidden(form.text("finding"), tuple[date, str, str | None, bool])
    opens = (await views.shards()).opens
    if opens and (opens - day).days > SEAL_DAYS:
        raise HTTPException(409, f"That period was sealed {SEAL_DAYS} days after it ended, and can no longer change.")
    found = await views.find(AnomalyEntry, Query([newest_first(day), location]))
    skus = [sku] if sku else sorted({entry.sku for entry in found.entries if is_up(entry) == up})
    verdict = form.text("verdict")
    await services.publisher.send([_event("review", location, each, date=day, verdict=verdict) for each in skus])
    said = "a one-off" if verdict == "one_off" else "the new normal"
    return {"detail": f"Marked {count(len(skus), 'item')} as {said}. The forecast follows when this period closes."}
