"""Orders explained in words."""

import math

import numpy as np

from restock.demand import notes
from restock.supply.packs import order_quantity, smallest_order
from restock.supply.price_breaks import Tier, offers
from restock.supply.standing import Standing

_LONG_COVER_DAYS = 180


def number(value: float) -> str:
    """A quantity as a person would write it."""
    return f"{value:,.3f}".rstrip("0").rstrip(".")


def roughly(value: float) -> str:
    return number(round(float(value), 0 if abs(value) >= 10 else 1 if abs(value) >= 1 else 2))


def days(value: float) -> str:
    return "1 day" if value == 1 else f"{roughly(value)} days"


def chance(probability: float) -> str:
    return "under 1%" if probability < 0.01 else "over 99%" if probability > 0.99 else f"{probability:.0%}"


def span_of_sales(cover: float) -> str:
    return f"{roughly(cover / 365.25)} years of sales" if cover >= 548 else f"{round(cover / 30.4)} months of sales"


def why_this_point(target: np.void, terms: np.void) -> str:
    """A sentence that goes from the forecast to the reorder point."""
    point, expected, rest = target["reorder_point"], target["expected"], target["horizon"] - target["lead"]
    until = "until it expires" if terms["shelf_life_days"] < terms["review_days"] else "to the next order"
    span = f"{roughly(target['lead'])} to deliver, {roughly(rest)} {until}"
    demand = f"About {roughly(expected)} will sell in {days(target['horizon'])} ({span})"
    if target["exposure"] < 1:
        demand = f"The stores will draw about {roughly(expected)} in {days(target['horizon'])} ({span})"
        safety = f"safety stock of {roughly(max(point - expected, 0))}, theirs included,"
        return f"{demand}; {safety} makes the network's reorder point {number(point)}."
    if point == terms["min_stock"]:
        return f"{demand}; your minimum sets the reorder point at {number(point)}."
    if point + target["step"] > terms["max_stock"] + target["early"] - target["step"]:
        aim = f"your maximum of {number(terms['max_stock'])}"
    elif not math.isnan(terms["fill_rate"]):
        aim = f"a {number(100 * terms['fill_rate'])}% fill rate"
    elif not math.isnan(terms["service_level"]):
        aim = f"{number(100 * terms['service_level'])}% service"
    else:
        aim = "the least cost"
    if point <= expected:
        return f"{demand}; for {aim} the reorder point is {number(point)}, with no safety stock."
    return f"{demand}; safety stock of {roughly(point - expected)} for {aim} makes the reorder point {number(point)}."


def why_this_order(standing: Standing, advice: np.void) -> str:
    """The reason for an order, in sentences that go from the forecast to the quantity."""
    target, terms = standing.target, standing.terms
    sentences = [why_this_point(target, terms)]
    if advice["lost"] >= 0.5:
        sentences.append(f"Some {roughly(advice['lost'])} will be lost before the delivery, and those are not bought.")
    if advice["waste"] >= 0.5:
        sentences.append(f"About {roughly(advice['waste'])} in stock or on order will expire unsold.")
    if len(sentences) > 1 and advice["point"] != target["reorder_point"]:
        sentences.append(f"Allowing for that, it is ordered at a position of {number(advice['point'])} or less.")
    usual = advice
    if standing.item.price_breaks:
        usual = advice.copy()
        usual["quantity"] = order_quantity(advice["need"], advice["at_delivery"], terms, target["unit"])
    sentences.append(f"{_position(standing, advice)}; {_quantity(usual, target, terms)}.")
    if standing.item.price_breaks and usual["quantity"]:
        sentences += _why_this_tier(offers(standing, usual["quantity"], advice["at_delivery"]), advice["quantity"])
    if warning := overbuying(advice, target, terms):
        sentences.append(f"Check: {warning}")
    return " ".join([*sentences, *notes.sentences(standing.notes)])


def why_withdrawn(standing: Standing, advice: np.void) -> str:
    if standing.item.source:
        return f"It is now supplied by {standing.item.source}."
    if not standing.terms["active"]:
        return "The item is no longer ordered."
    if not standing.target["wanted"]:
        return "No demand is expected after its delivery."
    position = number(advice["available"] + advice["ordered"])
    return f"Without it the position is {position}, and nothing is needed until it falls to {number(advice['point'])}."


def overbuying(advice: np.void, target: np.void, terms: np.void) -> str | None:
    """A warning, if the supplier's smallest order is far more than will sell."""
    quantity, daily = float(advice["quantity"]), max(float(target["daily_demand"]), 1e-9)
    if quantity <= max(2 * advice["need"], 1) or quantity > smallest_order(terms, target["unit"]):
        return None
    smallest = "the minimum order" if terms["min_order"] > 1 else "one pack"
    if (sold := daily * terms["shelf_life_days"]) < quantity / 2:
        return f"{smallest} is {number(quantity)}, and only about {roughly(sold)} will sell before it expires."
    return f"{smallest} is {span_of_sales(quantity / daily)}." if quantity / daily > _LONG_COVER_DAYS else None


def _why_this_tier(tiers: list[Tier], quantity: float) -> list[str]:
    """Sentences on the price break that is taken, if any, and on the next one up."""
    sentences: list[str] = []
    for offer in [each for each in tiers if each.quantity >= quantity]:
        tier = f"{number(offer.quantity)} at {offer.unit_cost:,.4f}".removesuffix("00")
        sums = f"saves {offer.saving:,.2f}, and costs {offer.holding:,.2f} more to hold"
        if offer.quantity > quantity:
            return [*sentences, f"The price break of {tier} is not taken: {offer.obstacle or f'it {sums}'}."]
        sentences = [f"It is raised to {tier} for the price break, which {sums}."]
    return sentences


def _position(standing: Standing, advice: np.void) -> str:
    shelf, ordered = standing.shelf, float(advice["ordered"])
    owed = shelf.on_hand < 0 and standing.item.backorders
    parts = [f"{number(-shelf.on_hand)} owed" if owed else f"{number(max(shelf.on_hand, 0))} on hand"]
    parts += [f"less {number(shelf.expired)} expired"] * bool(shelf.expired)
    parts += [f"less {number(shelf.reserved)} reserved"] * bool(shelf.reserved)
    if inherited := sum(units for expires, units in shelf.inherited if expires > 0):
        parts.append(f"{number(inherited)} of {standing.item.replaces}, which it replaces")
    if shelf.downstream:
        parts.append(f"{number(abs(shelf.downstream))} {'left at' if shelf.downstream > 0 else 'owed by'} its stores")
    parts.append(f"{number(ordered) if ordered else 'none'} on order")
    return f"The position is {number(advice['available'] + ordered)} ({', '.join(parts)})"


def _quantity(advice: np.void, target: np.void, terms: np.void) -> str:
    need, quantity = round(float(advice["need"]), 3), round(float(advice["quantity"]), 3)
    text = f"{number(need)} more would bring it to {number(advice['top'])}"
    if quantity < need:
        return f"{text}, cut to {number(quantity)} to stay within your maximum of {number(terms['max_stock'])}"
    if quantity + advice["at_delivery"] >= terms["max_stock"] - target["step"]:
        text += f", as much as your maximum of {number(terms['max_stock'])} allows at delivery"
    if need < terms["min_order"]:
        return f"{text}, raised to {number(quantity)} for the minimum order"
    if quantity > need and not math.isnan(terms["pack_size"]):
        return f"{text}, rounded up to {number(quantity)} for packs of {number(terms['pack_size'])}"
    return f"{text}, rounded up to {number(quantity)}" if quantity > need else text
