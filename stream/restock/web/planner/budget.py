"""Today's order list, cut to a budget."""

import asyncio
from datetime import date
from itertools import groupby

from fastapi import APIRouter, HTTPException, Response
from msgspec import json

from restock.contract.events import Approve
from restock.runtime.lists import LineEntry
from restock.runtime.read_model import Query
from restock.views.budget import Budgeted, within_budget
from restock.web.forms import typed_number
from restock.web.planner import orders
from restock.web.planner.frame import Framed
from restock.web.records.orders import Orders, Wanted
from restock.web.services import Cached

router = APIRouter(include_in_schema=False)
LEFT_OUT_SHOWN = 200
_ORDERS_AT_ONCE = 50


@router.get("/budget")
async def budget(frame: Framed, views: Cached, money: str = "") -> Response:
    try:
        limit, fault = typed_number(money, "Budget", most=1e12), None
    except HTTPException as error:
        limit, fault = None, error.detail
    entries = (await views.find(LineEntry, Query())).entries
    spent = _ordered_on(frame.records.orders, frame.today())
    cut, offered = Budgeted([], []), {}
    if limit is not None:
        priced = [entry for entry in entries if entry.value is not None]
        listed = await orders.offers(views, priced, frame.clock, True)
        cards = await views.cards([each.offer.key for each in listed])
        offered = {
            each.offer.key: each for each in listed if each.offer.key in cards and each.line.unit_cost is not None
        }
        lines, known = [each.line for each in offered.values()], {key: card.standing for key, card in cards.items()}
        cut = await asyncio.to_thread(within_budget, lines, known, max(limit - spent, 0))
    ranked = sorted(cut.lines, key=lambda line: line.supplier or "")
    return frame.show(
        "budget",
        tab="to_order",
        limit=limit,
        fault=fault,
        spent=spent,
        advised=sum(entry.value or 0 for entry in entries),
        unpriced=sum(entry.value is None for entry in entries),
        kept=sum(line.quantity * (line.unit_cost or 0) for line in cut.lines),
        suppliers=[(supplier, list(lines)) for supplier, lines in groupby(ranked, lambda line: line.supplier)],
        offered=offered,
        left_out=cut.left_out,
        shown=LEFT_OUT_SHOWN,
        pending=frame.pending_keys(Approve),
    )


def _ordered_on(placed: Orders, day: date) -> float:
    """The cost of that day's orders, with or without a supplier, and whether or not they have come."""
    spent, after = 0.0, None
    while True:
        found, rest = placed.find(Wanted(), _ORDERS_AT_ONCE, after)
        lines = (line for order in found for line in order.lines)
        spent += sum(line.total or 0 for line in lines if line.placed == day and not line.placed_earlier)
        if not rest or found[-1].placed < day:
            return spent
        after = json.decode(rest, type=tuple[str, str])
