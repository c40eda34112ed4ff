"""The page's screens. Each is whole HTML, which its script fetches again to keep it up to date."""

from collections import Counter
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from importlib.resources import files
from typing import Annotated

from fastapi import APIRouter, Depends, Response
from fastapi import Query as Parameter

from restock.contract.events import Approve, Dismiss
from restock.contract.settings import DEFAULT_TERMS
from restock.report.series_charts import months_chart, sales_chart, stock_chart
from restock.runtime.lists import (
    AnomalyEntry,
    HeldBackEntry,
    LineEntry,
    OrderEntry,
    RunningOutEntry,
    SeriesEntry,
    ToCountEntry,
    newest_first,
)
from restock.runtime.read_model import Query
from restock.supply.reasons import why_this_point
from restock.views.months import months_from
from restock.views.prospects import prospects_of
from restock.views.warnings import held_back, running_out
from restock.web.paging import from_cursor, paged, to_cursor
from restock.web.planner import orders
from restock.web.planner.anomalies import findings
from restock.web.planner.feeds import read_feeds
from restock.web.planner.files import screen as first_screen
from restock.web.planner.frame import Framed
from restock.web.planner.order_screens import unsent
from restock.web.planner.orders import Filter, Offer
from restock.web.planner.settings import GROUPS, defaults_for
from restock.web.services import Cached, Using

router = APIRouter(include_in_schema=False)
ROWS_A_PAGE = 100
_SCRIPT = (files("restock.web.planner") / "page.js").read_bytes()
PageNumber = Annotated[int, Parameter(ge=0)]


@router.get("/page.js")
async def script() -> Response:
    return Response(_SCRIPT, media_type="text/javascript")


@router.get("/")
async def to_order(
    frame: Framed, views: Cached, wanted: Annotated[Filter, Depends()], page: PageNumber = 0
) -> Response:
    if frame.is_empty:
        return first_screen(frame)
    found = await wanted.search(views)
    entries = wanted.narrow(found)
    lists, more = await orders.supplier_lists(views, entries, wanted, page, frame.clock, frame.begun_orders())
    top_ups = [each.line for group in lists for each in group.shown if each.line.top_up]
    uncounted, recount = await views.counts(ToCountEntry, [Query(["uncounted"]), Query(["recount"])])
    (overdue,) = await views.counts(OrderEntry, [Query(until=frame.today() - timedelta(1))])
    days = {frame.today(location) for group in lists for location in group.minimums}
    return frame.show(
        "to_order",
        lists=lists,
        page=page,
        more=more,
        wanted=wanted,
        no_supplier=orders.NO_SUPPLIER,
        suppliers=sorted({entry.supplier or orders.NO_SUPPLIER for entry in found} | {wanted.supplier} - {""}),
        locations=sorted({entry.location for entry in found} | {wanted.location} - {""}),
        lines=len(entries) + sum(line.top_up == line.quantity for line in top_ups),
        value=sum(each.value or 0 for each in entries) + sum(line.top_up * (line.unit_cost or 0) for line in top_ups),
        uncosted=[entry for entry in entries if entry.value is None],
        approved={day: frame.records.orders.value_by_order(day) for day in days},
        unsent=unsent(frame.records, frame.real_today()),
        usual_lead_time=DEFAULT_TERMS.lead_time_days,
        pending=frame.pending_keys(Approve, Dismiss),
        running_out=(await views.counts(RunningOutEntry, [Query()]))[0],
        held_back=(await views.counts(HeldBackEntry, [Query()]))[0],
        uncounted=uncounted,
        recount=recount,
        overdue=overdue,
    )


@router.get("/items")
async def items(frame: Framed, views: Cached, q: str = "", status: str = "", after: str = "") -> Response:
    found = await views.find(
        SeriesEntry, Query(fields={"status": status or None}, search=q), ROWS_A_PAGE, from_cursor(after)
    )
    keys = [entry.key for entry in found.entries]
    points, cards = await views.points(keys), await views.cards(keys)
    rows = [(entry, points[entry.key], cards.get(entry.key)) for entry in found.entries if entry.key in points]
    return frame.show("items", rows=rows, rest=to_cursor(found.rest))


@router.get("/item")
async def item(frame: Framed, views: Cached, location: str, sku: str) -> Response:
    key = (location, sku)
    card, point = (await views.cards([key])).get(key), (await views.points([key])).get(key)
    if card is None or point is None:
        return frame.show("missing", 404 if frame.shards.freshness.complete else 503, tab="items", what="item")
    standing, today = card.standing, card.standing.today
    listed = await views.find(LineEntry, Query([standing.item.supplier, location, sku]))
    offered = next(iter(await orders.offers(views, listed.entries, frame.clock, with_top_ups=False)), None)
    advised = offered.line.quantity if offered else None
    ahead = prospects_of([standing], frame.clock)
    spikes = [each.sold for each in card.surprises if each.anomaly.date == card.opens]
    history = (
        card.past,
        int(standing.target["family"]),
        card.opens,
        card.period_days,
        card.forecast,
        max(spikes, default=None),
    )
    return frame.show(
        "item",
        tab="items",
        card=card,
        item=standing.item,
        point=point,
        today=today,
        offered=offered,
        offer=Offer.of(card, advised or 0.0),
        need=orders.need_of(card),
        gaps=running_out(ahead),
        held=held_back(ahead),
        months=list(zip(months_from(card.opens), *card.months.tolist(), strict=True)),
        months_chart=months_chart(sku, months_from(card.opens), *card.months),
        why=why_this_point(standing.target, standing.terms),
        sales_chart=sales_chart(sku, *history),
        stock_chart=None if point.on_hand is None else stock_chart(standing, advised),
        settings=GROUPS,
        defaults=defaults_for(standing.item),
        elsewhere=len(set(await views.counts(SeriesEntry, [Query(), Query([location])]))) > 1,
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
    """The Anomalies screen or, with `day` and `location`, the items behind one of its folded lines."""
    query = Query([newest_first(day), location]) if day else Query(until=newest_first(frame.today() - timedelta(days)))
    entries = (await views.find(AnomalyEntry, replace(query, search=q))).entries
    found = await findings(views, entries, fold=not (day or q.strip()))
    shown, more = paged(found, page, ROWS_A_PAGE)
    return frame.show("anomalies", findings=shown, page=page, more=more, days=days, chosen_day=day, location=location)


@router.get("/feeds")
async def feeds(frame: Framed, services: Using) -> Response:
    found = await read_feeds(services.log)
    causes = Counter(rejection.cause.partition(":")[0] for _, rejection in found.rejected) if found else Counter()
    refusals = services.refusals.newest_first()
    return frame.show("feeds", feeds=found, causes=causes.most_common(8), refusals=refusals, now=datetime.now(UTC))
