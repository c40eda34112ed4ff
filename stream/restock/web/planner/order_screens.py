"""Purchase orders: the list, one order, and the forms that receive and change it."""

from datetime import date, timedelta
from typing import Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, Response

from restock.report.purchase_order import mail_link
from restock.runtime.lists import OrderEntry
from restock.runtime.read_model import Query
from restock.views.purchase_orders import PurchaseOrder
from restock.web.paging import from_cursor, to_cursor
from restock.web.planner.approving import order_link
from restock.web.planner.frame import Framed
from restock.web.planner.order_actions import Seen, can_change
from restock.web.purchase_orders import document_of, position
from restock.web.records.orders import Wanted
from restock.web.records.records import Records
from restock.web.services import Cached, Recorded

router = APIRouter(include_in_schema=False)
ORDERS_A_PAGE = 50
LINES_A_PAGE = 100
_REMIND_FOR = timedelta(7)


def sending(records: Records, order: PurchaseOrder) -> Literal["", "unsent", "sent", "changed"]:
    """Whether the order is sent, unsent, or changed since sent. Empty if it is over, or another system placed it."""
    if sent := records.activity.details("sent", order.number):
        return "sent" if sent["as"] == document_of(records, order).fingerprint else "changed"
    return "unsent" if any(line.open for line in order.lines) and records.activity.is_claimed(order.number) else ""


def unsent(records: Records, today: date) -> int:
    """How many of the last week's orders are open, and were never marked as sent."""
    numbers = [each.number for each in records.activity.new_orders(today - _REMIND_FOR)]
    return sum(records.orders.is_open(each) and not records.activity.details("sent", each) for each in numbers)


@router.get("/orders")
async def purchase_orders(
    frame: Framed, records: Recorded, q: str = "", status: Literal["open", "finished"] | None = None, after: str = ""
) -> Response:
    await records.require(records.order_lines, records.actions, current=False)
    asked = frame.request.query_params
    wanted = Wanted(q, asked.get("supplier"), asked.get("location"), asked.get("sku"), status)
    found, rest = records.orders.find(wanted, ORDERS_A_PAGE, position(from_cursor(after)))
    return frame.show("orders", orders=[(order, sending(records, order)) for order in found], rest=to_cursor(rest))


@router.get("/on-order")
async def open_lines(frame: Framed, views: Cached, q: str = "", after: str = "") -> Response:
    found = await views.find(OrderEntry, Query(search=q), LINES_A_PAGE, from_cursor(after))
    return frame.show("on_order", tab="orders", orders=found.entries, rest=to_cursor(found.rest))


@router.get("/order")
async def purchase_order(
    frame: Framed, records: Recorded, views: Cached, number: str, to: Literal["receive", "change"] | None = None
) -> Response:
    await records.require(records.order_lines, records.actions, current=to is not None)
    if (order := records.orders.one(number)) is None:
        return frame.show("missing", 404, tab="orders", what="order")
    document, today = document_of(records, order), frame.real_today(order.location)
    shared: dict[str, Any] = {"tab": "orders", "order": order, "document": document, "today": today, "seen": Seen.of}
    if to == "receive":
        cards = await views.cards([(line.location, line.sku) for line in order.lines if line.open])
        dated = {key for key, card in cards.items() if card.standing.item.shelf_life_days or card.standing.shelf.lots}
        return frame.show("order_receive", **shared, dated=dated)
    changeable = [line for line in order.lines if can_change(line, today)]
    if to == "change":
        return frame.show("order_change", **shared, lines=changeable)
    minimum = (await views.minimums([(order.supplier, order.location)]))[0] if order.supplier and order.location else 0
    return frame.show(
        "order",
        **shared,
        changeable=changeable,
        sending=sending(records, order),
        minimum=minimum,
        files=f"/purchase-orders/{quote(number, safe='')}",
        mail=mail_link(document),
        history=records.activity.linking_to(order_link(number)),
    )
