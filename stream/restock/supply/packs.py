"""Rounding a need to what the supplier accepts."""

import math

import numpy as np

from restock.contract.arrays import Floats
from restock.supply.policy import FRACTION


def round_amount(usual: Floats) -> Floats:
    """The largest of 1, 0.1, 0.01 and 0.001 that is at most a third of a `usual` amount."""
    amount: Floats = (10 ** np.floor(np.log10(np.clip(usual / 3, FRACTION, 1)) + 1e-9)).round(3)
    return amount


def smallest_order(terms: np.void, unit: float) -> float:
    """One pack, or as many as reach the minimum order. `unit` is the pack of an item that has none."""
    pack = pack_of(terms, unit)
    return round(pack * math.ceil(round(terms["min_order"] / pack, 6)), 6) if terms["min_order"] > pack else pack


def order_quantity(need: float, at_delivery: float, terms: np.void, unit: float) -> float:
    """Round a need up to whole packs and the minimum order, but not past the planner's maximum.

    `at_delivery` is the stock expected when the order arrives. A maximum below the smallest order still lets an empty
    shelf be filled.
    """
    pack, smallest = pack_of(terms, unit), smallest_order(terms, unit)
    quantity = max(round(math.ceil(round(need / pack, 6)) * pack, 6), smallest)
    if not math.isnan(terms["max_stock"]):
        quantity = min(quantity, round(math.floor(round((terms["max_stock"] - at_delivery) / pack, 6)) * pack, 6))
        if quantity < smallest:
            quantity = smallest if at_delivery <= 0 else 0.0
    return quantity if need > 0 else 0.0


def pack_of(terms: np.void, unit: float) -> float:
    """The item's pack size, or else the `unit` of its targets."""
    return float(unit if math.isnan(terms["pack_size"]) else terms["pack_size"])
