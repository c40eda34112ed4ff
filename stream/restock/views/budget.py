"""The order list that saves most profit within a budget, and what it leaves out."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from msgspec import Struct, structs

from restock.contract.arrays import Floats, Ints
from restock.contract.errors import InputError
from restock.contract.events import Item
from restock.supply import knapsack
from restock.supply.reasons import number
from restock.supply.sales_saved import chances_of_selling
from restock.supply.standing import Standing
from restock.views.order_list import OrderLine
from restock.views.prospects import Prospect

_FEWEST_STEPS, _STEPS_IN_ALL = 16, 1200
"""Each line can be cut in at least 16 steps. A short list shares 1,200 among its lines."""
_LATER_USE = 1e-4
"""A tiny gain for each unit of money spent on stock that only later weeks need, so that spare money still buys it."""
_NAMED = 5


class LeftOut(Struct, frozen=True):
    location: str
    sku: str
    name: str | None
    supplier: str | None
    advised: float
    quantity: float
    """The part of `advised` that is left out."""
    value: float
    """What that would have cost."""
    profit_lost: float
    """Expected, until the next order can arrive."""


class Budgeted(NamedTuple):
    lines: list[OrderLine]
    left_out: list[LeftOut]
    """Most profit lost first."""


def require_budget(budget: float) -> None:
    if not 0 <= budget < math.inf:
        raise InputError(f"the budget must be zero or more, and finite, not {budget:g}")


def within_budget(lines: Sequence[OrderLine], known: Mapping[tuple[str, str], Standing], budget: float) -> Budgeted:
    """Cut the order list to the quantities that save most profit for `budget`.

    `known` has the standing of each line, and of whatever else was ordered from its supplier today.
    """
    require_budget(budget)
    if unpriced := list(dict.fromkeys(line.sku for line in lines if line.unit_cost is None)):
        more = f" and {len(unpriced) - _NAMED:,} more" * (len(unpriced) > _NAMED)
        named = ", ".join(map(repr, unpriced[:_NAMED]))
        raise InputError(f"a budget needs unit costs, and there is none for {named}{more}. Give them a unit_cost")
    if sum(map(_value, lines)) <= budget:
        return Budgeted(list(lines), [])

    steps = max(_FEWEST_STEPS, _STEPS_IN_ALL // len(lines))
    standings = [known[line.location, line.sku] for line in lines]
    offers = [chances_of_selling(each, line.quantity, steps=steps) for each, line in zip(standings, lines, strict=True)]
    units, cost, profit = np.zeros((3, len(lines), 1 + max(len(offer.upto) for offer in offers)))
    for at, (standing, offer) in enumerate(zip(standings, offers, strict=True)):
        item, places = standing.item, np.minimum(np.arange(units.shape[1] - 1), len(offer.upto) - 1)
        costs = np.array([item.cost_of(each) for each in offer.upto.tolist()])
        units[at, 1:], cost[at, 1:] = offer.upto[places], (offer.upto * costs)[places]
        profit[at, 1:] = offer.sales[places] * _margin(item, lines[at].unit_cost or 0.0)
    later = _LATER_USE * np.sqrt(units / units[:, -1:]) * np.maximum(cost[:, -1:], 1e-6)
    picks = knapsack.solve(knapsack.Knapsack(cost, profit + later, *_orders(lines, known)), budget)

    kept, left_out = [], []
    for at, (line, pick) in enumerate(zip(lines, picks.tolist(), strict=True)):
        quantity, lost = float(units[at, pick]), round(float(profit[at, -1] - profit[at, pick]), 2)
        if quantity < line.quantity:
            cut, value = round(line.quantity - quantity, 6), round(float(cost[at, -1] - cost[at, pick]), 2)
            left_out.append(LeftOut(line.location, line.sku, line.name, line.supplier, line.quantity, cut, value, lost))
            line = structs.replace(
                line,
                quantity=quantity,
                unit_cost=standings[at].item.cost_of(quantity),
                top_up=max(round(line.top_up - cut, 6), 0.0),
                reason=f"{line.reason} The budget cuts it to {number(quantity)}, at a loss of about {lost:,.2f}.",
            )
        kept += [line] * (quantity > 0)
    return Budgeted(kept, sorted(left_out, key=lambda each: (-each.profit_lost, each.location, each.sku)))


def as_cut(ahead: Sequence[Prospect], left_out: Sequence[LeftOut]) -> list[Prospect]:
    """The prospects, with no more ordered than the budget allows."""
    allowed = {(line.location, line.sku): round(line.advised - line.quantity, 6) for line in left_out}
    return [replace(each, allowed=allowed[key]) if (key := each.standing.key) in allowed else each for each in ahead]


def _value(line: OrderLine) -> float:
    return line.quantity * (line.unit_cost or 0.0)


def _margin(item: Item, unit_cost: float) -> float:
    """The profit lost with one sale. With no price known, it is taken to equal the unit cost."""
    if item.stockout_cost is not None:
        return item.stockout_cost
    return max(item.price - unit_cost, 0.0) if item.price else unit_cost


def _orders(lines: Sequence[OrderLine], known: Mapping[tuple[str, str], Standing]) -> tuple[Ints, Floats]:
    """Group the lines into orders, by location and supplier.

    Return each line's order, and each order's minimum value.

    An order that is under its minimum even uncut gets its own value as the minimum, so it is kept whole or dropped.
    """
    numbers: dict[tuple[str, str | None], int] = {}
    order = np.array([numbers.setdefault((line.location, line.supplier), len(numbers)) for line in lines])
    minimum: dict[int | None, float] = defaultdict(float)
    placed: dict[int | None, float] = defaultdict(float)
    for (location, _), each in known.items():
        if (item := each.item).supplier is not None:
            at = numbers.get((location, item.supplier))
            minimum[at] = max(minimum[at], item.min_order_value or 0.0)
            placed[at] += each.ordered_today * (item.unit_cost or 0.0)
    lacking = [max(minimum[at] - placed[at], 0.0) for at in numbers.values()]
    return order, np.minimum(lacking, np.bincount(order, [_value(line) for line in lines]))
