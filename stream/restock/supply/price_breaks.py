"""Ordering more for a lower price, where that pays.

Raising an order from q to Q units saves Q·(c(q) − c(Q)), since the further units would otherwise be bought later at
c(q), and the cost K of Q/q − 1 orders. With d sold a day, it holds Q·(Q − q)/2d more unit-days of stock.
"""

from typing import NamedTuple

import numpy as np

from restock.contract.terms import price_tiers
from restock.supply.packs import order_quantity
from restock.supply.policy import LONGEST_LOT_DAYS
from restock.supply.projection import expected_by
from restock.supply.standing import Standing
from restock.supply.terms import YEARLY_HOLDING_RATE


class Tier(NamedTuple):
    """A price break above the quantity needed, with the money that it saves and the cost of holding the extra."""

    quantity: float
    unit_cost: float
    saving: float
    holding: float
    obstacle: str | None

    @property
    def gain(self) -> float:
        return 0.0 if self.obstacle else self.saving - self.holding


def offers(standing: Standing, quantity: float, at_delivery: float) -> list[Tier]:
    """The price breaks above `quantity`, smallest first. `at_delivery` is the stock expected when the order comes."""
    item, target, terms = standing.item, standing.target, standing.terms
    if (usual := item.cost_of(quantity)) is None:
        return []
    days = min(standing.shelf_life, LONGEST_LOT_DAYS)
    sells = expected_by(standing.daily, target["lead"] + days) - target["early"] - max(at_delivery, 0)
    # Stock stays for longer, on average, the less sure its rate of sale is.
    rate = max(float(target["daily_demand"]), 1e-9) / (1 + target["doubt"] + target["absent"])
    found = []
    for least, cost in price_tiers(item.price_breaks or ""):
        if least > quantity and cost < usual:
            more = order_quantity(least, at_delivery, terms, target["unit"])
            obstacle = None
            if more < least:
                obstacle = "it would pass your maximum"
            elif more > sells:
                obstacle = (
                    f"it would not all sell {'within a year' if days == LONGEST_LOT_DAYS else 'before it expires'}"
                )
            more = max(more, least)
            a_day = cost * YEARLY_HOLDING_RATE / 364 if item.holding_cost is None else item.holding_cost / 7
            saving = more * (usual - cost) + np.nan_to_num(terms["order_cost"]) * (more / quantity - 1)
            found.append(Tier(more, cost, float(saving), float(a_day * more * (more - quantity) / 2 / rate), obstacle))
    return found


def best_quantity(standing: Standing, quantity: float, at_delivery: float) -> float:
    """The quantity of the price break that gains most, or `quantity` itself if none gains."""
    best = max(offers(standing, quantity, at_delivery), key=lambda offer: offer.gain, default=None)
    return best.quantity if best and best.gain > 0 else quantity
