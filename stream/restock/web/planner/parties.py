"""The screens of suppliers and of locations."""

from collections import Counter
from datetime import timedelta

from fastapi import APIRouter, Response
from msgspec import json

from restock.runtime.lists import SeriesEntry, searchable
from restock.runtime.read_model import Key, Query
from restock.views.purchase_orders import performance
from restock.web.planner.frame import Framed
from restock.web.planner.order_screens import sending
from restock.web.planner.settings import SUPPLIER_TERMS
from restock.web.planner.terms import DETAILS
from restock.web.records.orders import Wanted
from restock.web.services import Cached, Recorded

router = APIRouter(include_in_schema=False)
JUDGED_OVER = timedelta(365)
_MOST_CARDS = 2000
"""The most of a supplier's series that are read, to show the terms that they share."""
_MOST_ROWS, _LATEST_ORDERS = 500, 10


@router.get("/suppliers")
async def suppliers(frame: Framed, views: Cached, records: Recorded, q: str = "") -> Response:
    await records.require(records.actions, current=False)
    entries = (await views.find(SeriesEntry, Query(search=q))).entries
    sizes = Counter(supplier for supplier, _ in {(each.supplier, each.sku) for each in entries} if supplier)
    names = sorted(sizes, key=searchable)
    rows = [(name, sizes[name], records.activity.details("supplier", name)) for name in names[:_MOST_ROWS]]
    return frame.show("suppliers", rows=rows, more=len(names) - len(rows))


@router.get("/supplier")
async def supplier(frame: Framed, views: Cached, records: Recorded, name: str) -> Response:
    await records.require(records.order_lines, records.actions, current=False)
    entries = (await views.find(SeriesEntry, Query(fields={"supplier": name}))).entries
    orders, _ = records.orders.find(Wanted(supplier=name), _LATEST_ORDERS, None)
    if not (entries or orders):
        return frame.show("missing", 404, tab="suppliers", what="supplier")
    sample = entries[:: len(entries) // _MOST_CARDS + 1]
    standings = [card.standing for card in (await views.cards([entry.key for entry in sample])).values()]
    values = {each.name: {each.shown(standing.item) for standing in standings} for each in SUPPLIER_TERMS}
    return frame.show(
        "supplier",
        tab="suppliers",
        name=name,
        size=len({entry.sku for entry in entries}),
        terms=SUPPLIER_TERMS,
        shown={setting: next(iter(texts)) for setting, texts in values.items() if len(texts) == 1},
        delay=max((float(each.terms["delay"]) for each in standings), default=0),
        fields=DETAILS["supplier"],
        details=records.activity.details("supplier", name),
        delivered=performance(records.orders.of_supplier(name, frame.today() - JUDGED_OVER)),
        orders=[(order, sending(records, order)) for order in orders],
    )


@router.get("/locations")
async def locations(frame: Framed, views: Cached, records: Recorded) -> Response:
    """The Locations screen. It reads one card of each location, since any has the location's closures."""
    await records.require(records.actions, current=False)
    keys, after = list[Key](), b""
    while len(keys) < _MOST_ROWS and (found := (await views.find(SeriesEntry, Query(), 1, after)).entries):
        keys.append(found[0].key)
        after = json.encode([found[0].location])[:-1]
    spans = [span for card in (await views.cards(keys)).values() for span in card.plans if span.sku is None]
    return frame.show(
        "locations",
        names=[location for location, _ in keys],
        closures=sorted({json.encode(span): span for span in spans}.values(), key=lambda span: span.first),
        fields=DETAILS,
        details=records.activity.details,
    )
