"""Bringing an order up to its supplier's minimum value."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from restock.supply.packs import order_quantity

LONGEST_COVER_DAYS = 90
"""Nothing is bought further ahead than this just to reach a minimum."""


@dataclass(frozen=True)
class Candidate:
    """One of the supplier's series at the location."""

    advice: np.void
    unit_cost: float
    target: np.void
    terms: np.void


def top_up(candidates: Sequence[Candidate], missing: float) -> list[float]:
    """For each candidate, extra units to order, together worth at least `missing`.

    Those needed soonest are added first.

    If the minimum cannot be reached without overstocking, nothing is added.
    """
    extra = [0.0] * len(candidates)

    def days_to_spare(place: int) -> float:
        advice, target = candidates[place].advice, candidates[place].target
        position = advice["available"] + advice["ordered"] + advice["quantity"] + extra[place]
        return float((position - advice["point"]) / target["daily_demand"])

    queue = [(days_to_spare(place), place) for place in range(len(candidates))]
    heapq.heapify(queue)
    while queue and missing > 1e-6:
        _, place = heapq.heappop(queue)
        each = candidates[place]
        on_list, daily = float(each.advice["quantity"]) + extra[place], float(each.target["daily_demand"])
        wanted = on_list + min(daily, missing / each.unit_cost)
        more = round(order_quantity(wanted, each.advice["at_delivery"], each.terms, each.target["unit"]) - on_list, 6)
        longest = np.fmin(each.terms["shelf_life_days"] - each.terms["review_days"], LONGEST_COVER_DAYS)
        if more > 0 and days_to_spare(place) + more / daily <= longest:
            extra[place] = round(extra[place] + more, 6)
            missing -= more * each.unit_cost
            heapq.heappush(queue, (days_to_spare(place), place))
    return extra if missing <= 1e-6 else [0.0] * len(candidates)
