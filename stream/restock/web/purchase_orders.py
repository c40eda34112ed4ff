"""Purchase orders in the API: as JSON, and as files for the supplier."""

import asyncio
import threading
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Response
from msgspec import MsgspecError, json

from restock.report.purchase_order import Document, as_csv, as_xlsx
from restock.views.purchase_orders import PurchaseOrder
from restock.web.api import Listing, Paging
from restock.web.downloads import MEDIA_TYPES, download
from restock.web.json_responses import Json, Problem
from restock.web.openapi_document import json_of
from restock.web.paging import to_cursor
from restock.web.records.orders import Wanted
from restock.web.records.records import Records
from restock.web.services import Cached, Recorded

router = APIRouter(prefix="/purchase-orders", tags=["Purchase orders"])
_NOT_READ = json_of(Problem, "The server has yet to read the orders from the log.")
_ONE_PDF = threading.Lock()
"""One PDF is made at a time: ReportLab's fonts are shared, and are not safe in two threads."""


@router.get(
    "",
    summary="Purchase orders, past ones included",
    responses={200: json_of(Listing[PurchaseOrder], "Newest first. `q` also looks in numbers."), 503: _NOT_READ},
)
async def list_orders(
    records: Recorded,
    views: Cached,
    paging: Annotated[Paging, Depends()],
    status: Literal["open", "finished"] | None = None,
) -> Response:
    freshness = (await views.shards()).freshness
    await records.require(records.order_lines)
    wanted = Wanted(paging.search, status=status, **paging.fields)
    orders, rest = records.orders.find(wanted, paging.limit, position(paging.after))
    return Json(Listing(orders, to_cursor(rest), freshness))


@router.get(
    "/{number:text}",
    summary="One purchase order",
    description="Percent-encode the number. Add `.pdf`, `.xlsx` or `.csv` for the document to send to the supplier.",
    responses={200: json_of(PurchaseOrder, "The order."), 404: json_of(Problem, "No such order."), 503: _NOT_READ},
)
async def get_order(records: Recorded, number: str) -> Response:
    await records.require(records.order_lines, records.actions)
    stem, _, form = number.rpartition(".")
    if form in MEDIA_TYPES and (order := records.orders.one(stem)):
        return download(stem, form, await asyncio.to_thread(_written, document_of(records, order), form))
    if order := records.orders.one(number):
        return Json(order)
    raise HTTPException(404, "There is no purchase order with that number.")


def position(after: bytes) -> tuple[str, str] | None:
    try:
        return json.decode(after, type=tuple[str, str]) if after else None
    except MsgspecError:
        raise HTTPException(422, "`after` must be the `next` of an earlier answer.") from None


def document_of(records: Records, order: PurchaseOrder) -> Document:
    details = records.activity.details
    return Document(
        order,
        business=details("business", ""),
        supplier=details("supplier", order.supplier),
        location=details("location", order.location),
        note=details("note", order.number).get("text", ""),
        was_sent=bool(details("sent", order.number)) or not records.activity.is_claimed(order.number),
    )


def _written(document: Document, form: str) -> bytes:
    if form != "pdf":
        return as_csv(document) if form == "csv" else as_xlsx(document)
    from restock.report.purchase_order_pdf import as_pdf  # ReportLab would slow every server's start.

    with _ONE_PDF:
        return as_pdf(document)
