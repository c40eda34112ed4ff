"""The planner's page. Each view is whole HTML, which its script fetches again to keep it up to date."""

import asyncio
import secrets
from collections import Counter
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from importlib.resources import files
from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Request, Response
from fastapi import Query as Parameter
from fastapi.responses import HTMLResponse
from msgspec import json, structs

from restock.bus.indexes import AnomalyEntry, LineEntry, OrderEntry, SeriesEntry, ToCountEntry, newest_first
from restock.bus.views import Query, Shards
from restock.contract.settings import DEFAULT_TERMS
from restock.engine.calendar import SEAL_DAYS, Calendar, to_instant
from restock.engine.order_list import OrderLine
from restock.files.output import structs_to_csv
from restock.report.page import render
from restock.report.results import order_sheets
from restock.report.series_charts import sales_chart, stock_chart
from restock.supply.reasons import why_this_point
from restock.web import page_orders
from restock.web.api import Cached, from_cursor, to_cursor
from restock.web.page_actions import SETTINGS, typed_number
from restock.web.page_anomalies import findings
from restock.web.page_feeds import read_feeds
from restock.web.page_orders import Filter, Offer
from restock.web.security import role_of
from restock.web.services import Using

router = APIRouter(include_in_schema=False)
ROWS_A_PAGE = 100
STALE_SECONDS = 30
_SCRIPT = (files("restock.web") / "page.js").read_bytes()
_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
PageNumber = Annotated[int, Parameter(ge=0)]


@dataclass(frozen=True)
class Frame:
    """What every view has around it."""

    request: Request
    shards: Shards
    calendar: Calendar

    @property
    def clock(self) -> int:
        return to_instant(self.shards.freshness.clock or datetime.now(UTC))

    def today(self, location: str | None = None) -> date:
        return self.calendar.date_at(self.clock, location)

    def link(self, path: str | None = None, **changes: object) -> str:
        """This view's address, or another's, with the same filters but for `changes`, from its first page."""
        asked = dict(self.request.query_params) | {"page": None, "after": None} | changes
        return f"{path or self.request.url.path}?{urlencode({name: value for name, value in asked.items() if value})}"

    def show(self, template: str, status: int = 200, **values: object) -> Response:
        freshness, opens = self.shards.freshness, self.shards.opens
        html = render(
            f"planner/{template}.html",
            tab=template,
            frame=self,
            asked=self.request.query_params,
            freshness=freshness,
            stale=(freshness.age_seconds or 0) > STALE_SECONDS,
            history_only=freshness.clock and datetime.now(UTC) - freshness.clock > timedelta(days=8),
            silent=sorted({location for pulse in self.shards.pulses for location in pulse.silent}),
            sealed_before=opens - timedelta(SEAL_DAYS) if opens else date.min,
            may_write=role_of(self.request) == "write",
            signed_in=bool(self.request.app.state.tokens),
            as_json=lambda value: json.encode(value).decode(),
            new_id=lambda: f"page-{secrets.token_hex(12)}",
            **values,
        )
        return HTMLResponse(html, status)


async def _frame(request: Request, services: Using, views: Cached) -> Frame:
    return Frame(request, await views.shards(), Calendar(services.settings))


Framed = Annotated[Frame, Depends(_frame)]
Filtered = Annotated[Filter, Depends()]


def without_redis() -> Response:
    return HTMLResponse(render("planner/down.html", tab="", signed_in=False), 503, {"Retry-After": "5"})


@router.get("/page.js")
async def script() -> Response:
    return Response(_SCRIPT, media_type="text/javascript")


@router.get("/")
async def to_order(frame: Framed, views: Cached, wanted: Filtered, page: PageNumber = 0) -> Response:
    found = await page_orders.matching(views, wanted)
    entries = found if wanted == Filter(wanted.q) else list(filter(wanted.passes, found))
    lists, more = await page_orders.supplier_lists(views, entries, wanted, page, frame.clock)
    top_ups = [each.line for group in lists for each in group.shown if each.line.top_up]
    uncounted, recount = await views.counts(ToCountEntry, [Query(["uncounted"]), Query(["recount"])])
    (overdue,) = await views.counts(OrderEntry, [Query(until=frame.today() - timedelta(1))])
    return frame.show(
        "to_order",
        lists=lists,
        page=page,
        more=more,
        wanted=wanted,
        no_supplier=page_orders.NO_SUPPLIER,
        suppliers=sorted({entry.supplier or page_orders.NO_SUPPLIER for entry in found} | {wanted.supplier} - {""}),
        locations=sorted({entry.location for entry in found} | {wanted.location} - {""}),
        lines=len(entries) + sum(line.top_up == line.quantity for line in top_ups),
        value=sum(each.value or 0 for each in entries) + sum(line.top_up * (line.unit_cost or 0) for line in top_ups),
        running_out=sum(entry.runs_out for entry in entries),
        uncounted=uncounted,
        recount=recount,
        overdue=overdue,
    )


@router.get("/order_now.{form}")
async def export_list(
    frame: Framed, views: Cached, form: Literal["csv", "xlsx"], wanted: Filtered, request: Request
) -> Response:
    """With the quantities that the planner has typed, each a parameter named after its order's id."""
    if not frame.shards.freshness.complete:
        return frame.show("down", 503)
    entries = list(filter(wanted.passes, await page_orders.matching(views, wanted)))
    lines = [
        structs.replace(each.line, quantity=quantity)
        for each in await page_orders.offers(views, entries, frame.clock, wanted.whole_orders)
        if (quantity := _typed(request.query_params.get(each.offer.order_id), each.line.quantity))
    ]
    if form == "csv":
        return _download("order_now.csv", await asyncio.to_thread(structs_to_csv, OrderLine, lines), "text/csv")
    return _download("order_now.xlsx", await asyncio.to_thread(order_sheets, lines), _XLSX)


def _typed(text: str | None, advised: float) -> float:
    return advised if text is None else max(typed_number(text) or 0.0, 0.0)


def _download(name: str, content: bytes, kind: str) -> Response:
    return Response(content, media_type=kind, headers={"Content-Disposition": f'attachment; filename="{name}"'})


@router.get("/on-order")
async def on_order(frame: Framed, views: Cached, q: str = "", after: str = "") -> Response:
    found = await views.find(OrderEntry, Query(search=q), ROWS_A_PAGE, from_cursor(after))
    return frame.show("on_order", orders=found.entries, rest=to_cursor(found.rest))


@router.get("/on_order.csv")
async def export_orders(frame: Framed, views: Cached, q: str = "") -> Response:
    if not frame.shards.freshness.complete:
        return frame.show("down", 503)
    orders = (await views.find(OrderEntry, Query(search=q))).entries
    return _download("on_order.csv", await asyncio.to_thread(structs_to_csv, OrderEntry, orders), "text/csv")


@router.get("/items")
async def items(frame: Framed, views: Cached, q: str = "", status: str = "", after: str = "") -> Response:
    found = await views.find(
        SeriesEntry, Query(fields={"status": status or None}, search=q), ROWS_A_PAGE, from_cursor(after)
    )
    points = await views.points([entry.key for entry in found.entries])
    rows = [(entry, points[entry.key]) for entry in found.entries if entry.key in points]
    return frame.show("items", rows=rows, rest=to_cursor(found.rest))


@router.get("/item")
async def item(frame: Framed, views: Cached, location: str, sku: str) -> Response:
    key = (location, sku)
    card, point = (await views.cards([key])).get(key), (await views.points([key])).get(key)
    if card is None or point is None:
        return frame.show("missing", 404 if frame.shards.freshness.complete else 503)
    standing, today = card.standing, card.standing.date_at(frame.clock)
    listed = await views.find(LineEntry, Query([standing.item.supplier, location, sku]))
    offered = next(iter(await page_orders.offers(views, listed.entries, frame.clock, with_top_ups=False)), None)
    advised = offered.line.quantity if offered else None
    spikes = [each.sold for each in card.surprises if each.anomaly.date == card.opens]
    history = (card.past, standing.family, card.opens, card.period_days, card.forecast, max(spikes, default=None))
    return frame.show(
        "item",
        card=card,
        item=standing.item,
        point=point,
        today=today,
        placed=[standing.date_at(to_instant(order.time)) for order in card.orders],
        offered=offered,
        offer=Offer.of(card),
        why=why_this_point(*standing.records),
        sales_chart=sales_chart(sku, *history),
        stock_chart=None if point.on_hand is None else stock_chart(card, frame.clock, advised),
        plans=[(date.fromordinal(plan.first), date.fromordinal(plan.last), plan) for plan in card.plans],
        settings=SETTINGS,
        defaults=structs.replace(standing.item, **structs.asdict(DEFAULT_TERMS)),
    )


@router.get("/unusual")
async def anomalies(
    frame: Framed,
    views: Cached,
    q: str = "",
    days: Annotated[int, Parameter(ge=1, le=400)] = 14,
    day: date | None = None,
    location: str = "",
    page: PageNumber = 0,
) -> Response:
    """With `day` and `location`, the items behind one folded line."""
    query = Query([newest_first(day), location]) if day else Query(until=newest_first(frame.today() - timedelta(days)))
    entries = (await views.find(AnomalyEntry, replace(query, search=q))).entries
    found = await findings(views, entries, fold=not (day or q.strip()))
    shown, more = found[page * ROWS_A_PAGE :][:ROWS_A_PAGE], len(found) > (page + 1) * ROWS_A_PAGE
    return frame.show("anomalies", findings=shown, page=page, more=more, days=days, chosen_day=day, location=location)


@router.get("/feeds")
async def feeds(frame: Framed, services: Using) -> Response:
    found = await read_feeds(services.kafka)
    causes = Counter(rejection.cause.partition(":")[0] for _, rejection in found.rejected) if found else Counter()
    return frame.show("feeds", feeds=found, causes=causes.most_common(8), now=datetime.now(UTC))
