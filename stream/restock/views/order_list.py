"""The order list. It is made from plain data about each series, so that one list can span several shards."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import date

from msgspec import Struct

from restock.engine.shard import Engine
from restock.supply import minimums, reasons
from restock.supply.reasons import number, roughly
from restock.views.prospects import Prospect, prospects


class OrderLine(Struct, frozen=True):
    """What to order of one series now."""

    location: str
    sku: str
    name: str | None
    quantity: float
    supplier: str | None
    unit_cost: float | None
    on_hand: float
    needed_by: date
    reason: str
    order_on: date
    """The supplier's next order day."""
    stockout_chance: float
    """The chance of running out before an order placed now is delivered."""
    money_at_risk: float
    """The value of the sales lost by waiting for the next review. With no price or cost known, a unit counts as 1."""
    top_up: float
    """The part of `quantity` that is there to reach the supplier's minimum order value."""
    below_minimum: float
    """The value that this location's order to the supplier still lacks."""
    due: date
    """As an approval would have it. With it, a copy of the list serves as a file of open orders."""


def order_list(engine: Engine) -> list[OrderLine]:
    return order_lines(prospects(engine))


def order_lines(counted: Sequence[Prospect], reach_minimums: bool = True) -> list[OrderLine]:
    """The lines to order, most money at risk first.

    With `reach_minimums`, `counted` must have all of a supplier's series at a location, since any may be used to top
    up.
    """
    extra, lacking = _reach_minimums(counted) if reach_minimums else ({}, {})
    lines = [
        _line(each, extra.get(at, 0.0), lacking.get(at, 0.0))
        for at, each in enumerate(counted)
        if (each.quantity and not each.standing.item.source) or extra.get(at)
    ]
    return sorted(lines, key=most_at_risk)


def most_at_risk(line: OrderLine) -> tuple[float, str, str]:
    return -line.money_at_risk, line.location, line.sku


def _line(prospect: Prospect, extra: float, lacking: float) -> OrderLine:
    standing, item, (chance, units_at_risk) = prospect.standing, prospect.standing.item, prospect.risk
    needed_by, at_risk = standing.date_in(prospect.course.runs_out), prospect.worth(units_at_risk)
    if prospect.quantity:
        sentences = [reasons.why_this_order(standing, prospect.advice)]
    else:
        sentences = [reasons.why_this_point(standing.target, standing.terms)]
    if extra:
        sentences.append(f"{number(extra)} are bought early, to reach the supplier's minimum order value.")
    if prospect.course.stock[0] <= 0:
        sentences.append("There is none to sell now.")
    else:
        risk = f"the chance of running out before this order arrives is {reasons.chance(chance)}"
        sentences.append(f"Stock lasts until {needed_by}, and {risk}.")
    loss = f"{roughly(units_at_risk)} units" if math.isnan(standing.terms["unit_worth"]) else f"{at_risk:,.2f}"
    sentences.append(
        f"Waiting for the next order would {'delay' if item.backorders else 'lose'} sales of about {loss}."
    )
    quantity = round(prospect.quantity + extra, 6)
    return OrderLine(
        *(*standing.key, item.name, quantity, item.supplier, item.cost_of(quantity)),
        on_hand=standing.shelf.on_hand if item.backorders else max(standing.shelf.on_hand, 0.0),
        needed_by=needed_by,
        reason=" ".join(sentences),
        order_on=standing.date_in(standing.terms["wait"]),
        stockout_chance=round(chance, 3),
        money_at_risk=at_risk,
        top_up=extra,
        below_minimum=lacking,
        due=standing.date_in(standing.terms["lead_time_days"]),
    )


def _reach_minimums(counted: Sequence[Prospect]) -> tuple[dict[int, float], dict[int, float]]:
    """By index: what to add so that a location's order to a supplier reaches its minimum, and what it still lacks.

    What was ordered today counts towards the minimum, and is not topped up again.
    """
    extra: dict[int, float] = {}
    lacking: dict[int, float] = {}
    orders: dict[tuple[str | None, str], list[int]] = defaultdict(list)
    items = [each.standing.item for each in counted]
    for at, item in enumerate(items):
        if item.supplier is not None:
            orders[item.location, item.supplier].append(at)
    for places in orders.values():
        minimum = max(items[at].min_order_value or 0 for at in places)
        ordering = {at: counted[at].quantity + counted[at].standing.ordered_today for at in places}
        missing = minimum - sum(units * (items[at].cost_of(units) or 0) for at, units in ordering.items())
        if missing <= 1e-6 or not any(ordering.values()):
            continue
        candidates = {
            at: minimums.Candidate(each.advice, cost, target, each.standing.terms)
            for at in sorted(places, key=lambda at: items[at].sku)
            if not (each := counted[at]).dismissed
            and (each.quantity or not each.standing.ordered_today)
            and (cost := items[at].cost_of(each.quantity))
            and (target := each.standing.target)["wanted"]
            and target["daily_demand"]
        }
        added = minimums.top_up(list(candidates.values()), missing)
        extra |= zip(candidates, added, strict=True)
        lacking |= dict.fromkeys(places, 0.0 if any(added) else round(missing, 2))
    return extra, lacking
