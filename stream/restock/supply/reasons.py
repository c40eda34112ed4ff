"""Orders explained in words."""

import math

import numpy as np


def number(value: float) -> str:
    """A quantity as a person would write it."""
    return f"{value:,.3f}".rstrip("0").rstrip(".")


def roughly(value: float) -> str:
    return number(round(value, 0 if abs(value) >= 10 else 1 if abs(value) >= 1 else 2))


def chance(probability: float) -> str:
    return "under 1%" if probability < 0.01 else "over 99%" if probability > 0.99 else f"{probability:.0%}"


def why_this_point(target: np.void, terms: np.void) -> str:
    point, expected = target["reorder_point"], target["expected"]
    span = f"{roughly(target['lead'])} to deliver, {roughly(target['horizon'] - target['lead'])} to the next order"
    demand = f"About {roughly(expected)} will sell in {roughly(target['horizon'])} days ({span})"
    if point == terms["min_stock"]:
        return f"{demand}; your minimum sets the reorder point at {number(point)}."
    if target["order_up_to"] == terms["max_stock"]:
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


def why_this_quantity(on_hand: float, supply: float, top: float, need: float, quantity: float, terms: np.void) -> str:
    parts = f"{number(on_hand)} on hand, {number(supply) if supply else 'none'} on order"
    text = f"The position is {number(on_hand + supply)} ({parts}); {number(need)} more"
    text += f" would bring it to {number(top)}" if round(on_hand + supply + need - top, 3) == 0 else " are called for"
    if quantity < need:
        return f"{text}, cut to {number(quantity)} to stay within your maximum."
    if need < terms["min_order"]:
        return f"{text}, raised to {number(quantity)} for the minimum order."
    if quantity > need and not math.isnan(terms["pack_size"]):
        return f"{text}, rounded up to {number(quantity)} for packs of {number(terms['pack_size'])}."
    return f"{text}, rounded up to {number(quantity)}." if quantity > need else f"{text}."
