"""What a planner states of an item or a location: counts, goods with no order, plans, closures and verdicts."""

import math
from datetime import UTC, date, datetime, timedelta
from urllib.parse import urlencode

from fastapi import APIRouter, HTTPException, Response

from restock.contract.events import Closure, Count, Plan, Receipt, Review, Void
from restock.engine.calendar import SEAL_DAYS
from restock.engine.plans import DatedPlan
from restock.report.page import count, day, exact, number
from restock.runtime.lists import AnomalyEntry, newest_first
from restock.runtime.read_model import Key, Query
from restock.views.cards import Card
from restock.web.forms import hidden, mistake
from restock.web.planner.anomalies import is_up
from restock.web.planner.approving import cards_of
from restock.web.planner.doing import Acting, Doing
from restock.web.planner.unusual_quantities import LONG_DAYS, UNUSUAL, name_of
from restock.web.services import Cached

router = APIRouter(prefix="/actions", include_in_schema=False)
SAME_DELIVERY = timedelta(hours=12)
"""Goods that are booked again this soon may be the same ones."""
_LONG_CLOSURE_DAYS = 31


def item_link(card: Card) -> str:
    return f"/item?{urlencode(dict(zip(('location', 'sku'), card.standing.key, strict=True)))}"


async def card_of(doing: Doing) -> Card:
    key = hidden(doing.form.text("series"), Key)
    return (await cards_of(doing, [key]))[key]


def _most_expected(card: Card) -> float:
    """About the most stock that the series would have. Infinite if nothing is known to judge by."""
    on_hand = card.standing.shelf.on_hand
    books = (0 if math.isnan(on_hand) else on_hand) + sum(order.open for order in card.orders)
    return max(books, float(card.standing.target["order_up_to"])) or math.inf


@router.post("/count")
async def enter_count(doing: Acting) -> Response:
    card, on_hand = await card_of(doing), doing.form.required("on_hand", "On the shelf now")
    reserved, (location, sku) = doing.form.number("reserved", "Of those, promised"), card.standing.key
    if on_hand >= UNUSUAL * _most_expected(card):
        doing.ask([f"{exact(on_hand)} is far more than {name_of(card)} usually has in stock."])
    event = Count(location=location, sku=sku, id=doing.id, on_hand=on_hand, reserved=reserved)
    return await doing.perform(f"Counted {exact(on_hand)} of {name_of(card)}.", [event], item_link(card))


@router.post("/receipt")
async def enter_receipt(doing: Acting) -> Response:
    """Book goods that came with no order number."""
    card, quantity = await card_of(doing), doing.form.required("quantity", "Quantity received")
    if not quantity:
        raise mistake("Enter a quantity above 0.")
    questions, (location, sku) = [], card.standing.key
    if quantity >= UNUSUAL * (sum(order.open for order in card.orders) or _most_expected(card)):
        questions.append(f"{exact(quantity)} is far more of {name_of(card)} than was expected.")
    if card.probably_arrived:
        questions.append("A count seems to have found a delivery already. This adds to what was counted.")
    questions += [
        f"{exact(event.quantity)} were booked in at {doing.frame.local(done.action.time):%H:%M}. This adds to them."
        for done in doing.records.activity.since(datetime.now(UTC) - SAME_DELIVERY)
        for event in done.standing_events
        if isinstance(event, Receipt) and (event.location, event.sku) == card.standing.key
    ]
    doing.ask(questions)
    event = Receipt(location=location, sku=sku, id=doing.id, quantity=quantity)
    return await doing.perform(f"Received {exact(quantity)} of {name_of(card)}.", [event], item_link(card))


def _days(doing: Doing, location: str | None, usual_days: int) -> tuple[date, date, list[str]]:
    """A form's first and last day, and what to ask about them."""
    first, last = doing.form.day("start", "First day"), doing.form.day("end", "Last day")
    if last < first:
        raise mistake("The last day is before the first.")
    if (doing.frame.real_today(location) - last).days > SEAL_DAYS:
        raise mistake(f"That ended over {SEAL_DAYS} days ago, and those days can no longer change.")
    days = (last - first).days + 1
    return first, last, [f"{day(first)} to {day(last)} is {days:,} days."] * (days > usual_days)


@router.post("/plan")
async def plan_promotion(doing: Acting) -> Response:
    card, form = await card_of(doing), doing.form
    first, last, questions = _days(doing, card.standing.key[0], LONG_DAYS)
    more, price = form.number("more", "Extra sales, %", -100, 99_900), form.number("price", "Price")
    if more and (more >= 100 * UNUSUAL or abs(more) < 1):
        questions.append(f"{exact(more)}% extra makes the sales {exact(1 + more / 100)} times the usual.")
    doing.ask(questions)
    effect = {"promo": True} if more is None else {"uplift": 1 + more / 100}
    event = _plan(doing, card, first, last, price=price, **effect)
    what = f"Planned a promotion of {name_of(card)}, {day(first)} to {day(last)}."
    return await doing.perform(what, [event], item_link(card))


@router.post("/forecast")
async def override_forecast(doing: Acting) -> Response:
    card, daily = await card_of(doing), doing.form.required("daily_demand", "Units a day")
    first, last, questions = _days(doing, card.standing.key[0], 366)
    if daily >= UNUSUAL * (expected := float(card.standing.target["daily_demand"])) > 0:
        questions.append(f"{exact(daily)} a day is far above the {number(expected)} a day that is expected now.")
    doing.ask(questions)
    what = f"Set the forecast of {name_of(card)} to {exact(daily)} a day, {day(first)} to {day(last)}."
    return await doing.perform(what, [_plan(doing, card, first, last, daily_demand=daily)], item_link(card))


@router.post("/season")
async def end_season(doing: Acting) -> Response:
    card, form = await card_of(doing), doing.form
    ends, returns = form.day("last", "Last day of sale"), form.day("returns", "On sale again from")
    if (returns - ends).days < 2:
        raise mistake("It must be off sale for at least a day.")
    event = _plan(doing, card, ends + timedelta(1), returns - timedelta(1), daily_demand=0)
    what = f"Ended the season of {name_of(card)} on {day(ends)}, until {day(returns)}."
    return await doing.perform(what, [event], item_link(card))


def _plan(doing: Doing, card: Card, first: date, last: date, **effect: float | None) -> Plan:
    location, sku = card.standing.key
    return Plan(location=location, sku=sku, id=doing.id, start=str(first), end=str(last), **effect)  # type: ignore[arg-type]


@router.post("/closure")
async def close_location(doing: Acting) -> Response:
    location = hidden(doing.form.text("location"), str | None)
    first, last, questions = _days(doing, location, _LONG_CLOSURE_DAYS)
    doing.ask(questions)
    event = Closure(location=location, id=doing.id, start=str(first), end=str(last))
    what = f"Closed {location or 'every location'}, {day(first)} to {day(last)}."
    return await doing.perform(what, [event], "/locations")


@router.post("/unplan")
async def remove_plan(doing: Acting) -> Response:
    """Void a plan or a closure, whoever made it."""
    span: DatedPlan = hidden(doing.form.text("span"), DatedPlan)
    if not all(1 <= each <= date.max.toordinal() for each in (span.first, span.last)):
        raise mistake("Reload the page.")
    first, last = date.fromordinal(span.first), date.fromordinal(span.last)
    again: Plan | Closure = Closure(location=span.location, id=doing.id, start=str(first), end=str(last))
    what = f"the closure of {span.location or 'every location'}"
    if span.sku is not None:
        effect = {name: getattr(span, name) for name in ("price", "promo", "uplift", "daily_demand")}
        again = Plan(location=span.location, sku=span.sku, id=doing.id, start=str(first), end=str(last), **effect)
        what = f"the plan for {span.sku}"
    event = Void(
        of="plan" if span.sku else "closure", location=span.location, sku=span.sku, id=span.id, start=str(first)
    )
    return await doing.perform(f"Removed {what}, {day(first)} to {day(last)}.", [event], inverse=[again])


@router.post("/verdict")
async def give_verdict(doing: Acting, views: Cached) -> Response:
    """Give a verdict on one series' anomaly or, with no SKU, on all that went the same way at a location that day."""
    on, location, sku, up = hidden(doing.form.text("finding"), tuple[date, str, str | None, bool])
    opens, one_off = doing.frame.shards.opens, doing.form.text("verdict") == "one_off"
    if (sealed := opens and (opens - on).days > SEAL_DAYS) and not one_off:
        raise HTTPException(409, f"That was over {SEAL_DAYS} days ago, so it can now only be called a one-off.")
    found = await views.find(AnomalyEntry, Query([newest_first(on), location]))
    names = {each.sku: each.name for each in found.entries if (each.sku == sku if sku else is_up(each) == up)}
    if not names:
        raise HTTPException(409, "That is no longer an anomaly.")
    events = [
        Review(location=location, sku=each, id=doing.id, date=str(on), verdict="one_off" if one_off else "new_normal")
        for each in sorted(names)
    ]
    which = (names[sku] or sku) if sku else f"{count(len(names), 'item')} at {location}"
    what = f"Marked {which} on {day(on)} as {'a one-off' if one_off else 'the new normal'}."
    what += " Its whole week is left out." * bool(sealed and doing.frame.calendar.period_days == 1)
    return await doing.perform(f"{what} The forecast follows when this period closes.", events, "/unusual")
