"""The order list and the open orders, as files."""

import asyncio
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Request, Response
from msgspec import structs

from restock.files.output import structs_to_csv
from restock.report.results import order_sheets
from restock.runtime.lists import OrderEntry
from restock.runtime.read_model import Query
from restock.views.order_list import OrderLine
from restock.web.downloads import download
from restock.web.forms import typed_number
from restock.web.planner import orders
from restock.web.planner.frame import Framed, back_shortly
from restock.web.planner.orders import Filter
from restock.web.services import Cached

router = APIRouter(include_in_schema=False)
_BEING_FILLED = "The lists are being filled, and an export would have only a part of them."


@router.get("/order_now.{form}")
async def export_list(
    frame: Framed, views: Cached, form: Literal["csv", "xlsx"], wanted: Annotated[Filter, Depends()], request: Request
) -> Response:
    """Download the order list, with the quantities as typed: each is a parameter named by `need_of`."""
    if not frame.shards.freshness.complete:
        return back_shortly(_BEING_FILLED)
    entries = wanted.narrow(await wanted.search(views))
    lines = [
        structs.replace(each.line, quantity=quantity)
        for each in await orders.offers(
            views, entries, frame.clock, wanted.whole_orders, begun=wanted.among(frame.begun_orders())
        )
        if (quantity := _typed(request.query_params.get(each.need), each.line))
    ]
    if form == "csv":
        return download("order_now", form, await asyncio.to_thread(structs_to_csv, OrderLine, lines))
    return download("order_now", form, await asyncio.to_thread(order_sheets, lines))


@router.get("/on_order.csv")
async def export_orders(frame: Framed, views: Cached, q: str = "") -> Response:
    if not frame.shards.freshness.complete:
        return back_shortly(_BEING_FILLED)
    entries = (await views.find(OrderEntry, Query(search=q))).entries
    return download("on_order", "csv", await asyncio.to_thread(structs_to_csv, OrderEntry, entries))


def _typed(text: str | None, line: OrderLine) -> float:
    return line.quantity if text is None else typed_number(text, f"Quantity of {line.name or line.sku}") or 0.0
