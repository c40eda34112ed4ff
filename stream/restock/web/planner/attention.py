"""Trouble that approving the order list does not mend. The read model ranks it, and the cards give today's figures."""

import asyncio
from typing import Literal

from fastapi import APIRouter, Response

from restock.runtime.lists import ExpiringEntry, HeldBackEntry, NamedEntry, ProbablyArrivedEntry, RunningOutEntry
from restock.runtime.read_model import Query
from restock.views import warnings
from restock.views.prospects import prospects_of
from restock.web.paging import from_cursor, to_cursor
from restock.web.planner.frame import Framed
from restock.web.services import Cached

router = APIRouter(include_in_schema=False)
ROWS_A_PAGE = 100
LISTS: dict[str, type[NamedEntry]] = {
    "running-out": RunningOutEntry,
    "held-back": HeldBackEntry,
    "expiring": ExpiringEntry,
    "arrived": ProbablyArrivedEntry,
}
_FIGURES = {"running-out": warnings.running_out, "held-back": warnings.held_back, "expiring": warnings.expiring}


@router.get("/attention")
async def attention(
    frame: Framed,
    views: Cached,
    list: Literal["running-out", "held-back", "expiring", "arrived"] = "running-out",
    q: str = "",
    after: str = "",
) -> Response:
    sizes = {name: (await views.counts(kind, [Query()]))[0] for name, kind in LISTS.items()}
    found = await views.find(LISTS[list], Query(search=q), ROWS_A_PAGE, from_cursor(after))
    cards, rows = await views.cards([entry.key for entry in found.entries]), found.entries
    if figures := _FIGURES.get(list):
        standings = [card.standing for card in cards.values()]
        rows = await asyncio.to_thread(lambda: figures(prospects_of(standings, frame.clock)))  # type: ignore[arg-type,return-value]
    return frame.show("attention", chosen=list, sizes=sizes, rows=rows, cards=cards, rest=to_cursor(found.rest))
