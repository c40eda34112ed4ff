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
from restock.web.forms import typed_number
from restock.web.planner import orders
from restock.web.planner.frame import Framed
from restock.web.planner.orders import Filter
from restock.web.services import Cached

router = APIRouter(include_in_schema=False)
_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


@router.get("/order_now.{form}")
async def export_list(
    frame: Framed, views: Cached, form: Literal["csv", "xlsx"], wanted: Annotated[Filter, Depends()], request: Request
) -> Response:
    """With the quantities that the planner has typed, each a parameter named after its order's id."""
    if not frame.shards.freshness.complete:
        return frame.show("down", 503)
    entries = wanted.narrow(await wanted.search(views))
    lines = [
        structs.replace(each.line, quantity=quantity)
        for each in await orders.offers(views, entries, frame.clock, wanted.whole_orders)
        if (quantity := _typed(request.query_params.get(each.offer.order_id), each.line.quantity))
    ]
    if form == "csv":
        return _download("order_now.csv", await asyncio.to_thread(structs_to_csv, OrderLine, lines), "text/csv")
    return _download("order_now.xlsx", await asyncio.to_thread(order_sheets, lines), _XLSX)


@router.get("/on_order.csv")
async def export_orders(frame: Framed, views: Cached, q: str = "") -> Response:
    if not frame.shards.freshness.complete:
        return frame.show("down", 503)
    entries = (await views.find(OrderEntry, Query(search=q))).entries
    return _download("on_order.csv", await asyncio.to_thread(structs_to_csv, OrderEntry, entries), "text/csv")


def _typed(text: str | None, advised: float) -> float:
    return advised if text is None else max(typed_number(text) or 0.0, 0.0)


def _download(name: str, content: bytes, kind: str) -> Response:
    return Response(content, media_type=kind, headers={"Content-Disposition": f'attachment; filename="{name}"'})
