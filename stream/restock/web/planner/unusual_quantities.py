"""What to ask a planner before ordering an unusual quantity."""

import math
from datetime import date

from restock.report.page import day, exact
from restock.views.cards import Card

UNUSUAL = 10
"""A quantity this many times more or less than expected may have a digit too many or too few."""
LONG_DAYS = 120
"""A promotion or a delay that is longer may have a mistyped month or year."""


def name_of(card: Card) -> str:
    item = card.standing.item
    return (item.name or item.sku) + (f" at {item.location}" if item.location != "main" else "")


def of_quantity(card: Card, quantity: float, expected: float, source: str) -> list[str]:
    """What to ask about a quantity. `expected` is 0 if there is none, and `source` is a word such as "advised"."""
    item, target, doubts = card.standing.item, card.standing.target, []
    if expected and quantity >= UNUSUAL * expected:
        doubts.append(f"is {quantity / expected:,.0f} times the {exact(expected)} {source}")
    elif expected and quantity * UNUSUAL <= expected:
        doubts.append(f"is far below the {exact(expected)} {source}")
    elif not expected and quantity >= UNUSUAL * (usual := target["order_up_to"] - target["reorder_point"]) > 0:
        doubts.append(f"is {quantity / usual:,.0f} times its usual order")
    if item.pack_size and not _is_whole(quantity / item.pack_size):
        fewer, more = (exact(step(quantity / item.pack_size) * item.pack_size) for step in (math.floor, math.ceil))
        doubts.append(f"is not whole packs of {exact(item.pack_size)}, as {fewer} and {more} are")
    elif not item.pack_size and target["step"] == 1 and not _is_whole(quantity):
        doubts.append("is not a whole number")
    if item.min_order and quantity < item.min_order:
        doubts.append(f"is under the smallest order of {exact(item.min_order)}")
    return [f"{name_of(card)}: {exact(quantity)} {', and '.join(doubts)}."] if doubts else []


def of_counted_goods(card: Card, quantity: float, ordered: date, arrived: date) -> list[str]:
    """What to ask if a count may have included these goods already, so that booking them would double the stock."""
    counted, extra = card.found or (date.min, 0.0)
    if not (ordered <= counted <= arrived and extra >= quantity / 2):
        return []
    return [
        f"{name_of(card)}: the count of {day(counted)} found {exact(extra)} more than the books. "
        "If those were these goods, this adds them again, so count once more afterwards."
    ]


def _is_whole(number: float) -> bool:
    return abs(number - round(number)) < 1e-5
