"""What the read model's lists hold of each series.

A list is in the order of its members' text. A member has three parts, with tabs between: a JSON array to
sort by, an entry as JSON, and the words that a search looks through.
"""

import datetime as dt
import math
import unicodedata
from typing import Any, ClassVar

from msgspec import Struct, json, structs

from restock.views.cards import Card
from restock.views.order_list import order_lines
from restock.views.prospects import Prospect
from restock.views.transfers import TransferLine
from restock.views.warnings import expiring, held_back, running_out

_LAST_DAY = 9_999_999
"""Subtracting a date's ordinal from this leaves seven digits, which sort as text with the newest first."""
_MOST_MONEY = 2e12
_STROKED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "æ": "ae", "œ": "oe", "’": "'"})
"""Letters that Unicode does not split into a plain letter and an accent."""


class ListEntry(Struct, frozen=True, gc=False):
    """A member of a list. A new list is a subclass with an `index` of its own, and a line in `members`."""

    index: ClassVar[str]


class NamedEntry(ListEntry, frozen=True):
    """A member of a list that names its series."""

    location: str
    sku: str
    name: str | None
    supplier: str | None

    @property
    def key(self) -> tuple[str, str]:
        return self.location, self.sku


class SeriesEntry(NamedEntry, frozen=True):
    """By location and SKU."""

    index = "series"
    category: str | None
    status: str


class ToCountEntry(NamedEntry, frozen=True):
    """A series that sells, whose stock is unknown or has been proved wrong. By status, location and SKU."""

    index = "to-count"


class TriggerEntry(NamedEntry, frozen=True):
    """By location, SKU and age."""

    index = "triggers"
    id: str
    time: dt.datetime
    quantity: float
    open: float


class OrderEntry(NamedEntry, frozen=True):
    """An open order. Soonest due first."""

    index = "orders"
    order_id: str
    open: float
    unit_cost: float | None
    due: dt.date


class AnomalyEntry(NamedEntry, frozen=True):
    """Newest first."""

    index = "anomalies"
    date: dt.date
    kind: str
    observed: float
    expected: float
    z: float
    weight: float
    sold: float
    worth: float | None
    verdict: str | None


class LineEntry(NamedEntry, frozen=True):
    """A line of the order list, before any supplier's minimum. By supplier, location and SKU."""

    index = "lines"
    value: float | None
    money_at_risk: float
    runs_out: bool
    """More likely than not, before a delivery."""


class RunningOutEntry(NamedEntry, frozen=True):
    """A shelf that will be empty before its next delivery. Most money at risk first."""

    index = "running-out"


class HeldBackEntry(NamedEntry, frozen=True):
    """An order that something holds back. By cause, location and SKU."""

    index = "held-back"


class ExpiringEntry(NamedEntry, frozen=True):
    """A series with stock that will expire unsold. Soonest first."""

    index = "expiring"


class ProbablyArrivedEntry(NamedEntry, frozen=True):
    """An order that a count seems to have found. Newest first."""

    index = "probably-arrived"
    order_id: str
    quantity: float
    due: dt.date
    counted_on: dt.date


class ToShipEntry(NamedEntry, frozen=True):
    """A transfer that is advised. By source, location and SKU."""

    index = "to-ship"
    source: str
    quantity: float
    needed: float
    on_hand: float
    due: dt.date
    reason: str
    revision: int


class TransferEntry(NamedEntry, frozen=True):
    """An open transfer. Those being picked come first, then by source, location and SKU."""

    index = "transfers"
    source: str
    order_id: str
    quantity: float
    open: float
    due: dt.date
    picking: bool


class StockedEntry(ListEntry, frozen=True):
    """A counted series that has a supplier. By supplier and location, then the highest minimum first."""

    index = "stocked"
    sku: str
    minimum: float


def newest_first(day: dt.date) -> int:
    return _LAST_DAY - day.toordinal()


def _most_first(money: float) -> str:
    return f"{max(_MOST_MONEY - money, 0):016.2f}"


def searchable(text: str) -> list[str]:
    """Its words, with no capitals or accents: `Crème` is found by `creme`."""
    if not text.isascii():
        parts = unicodedata.normalize("NFKD", text.casefold().translate(_STROKED))
        text = "".join(each for each in parts if not "\u0300" <= each <= "\u036f")
    return text.casefold().split()


def members(card: Card, prospect: Prospect | None) -> bytes:
    """A series' members of every list, a line for each: the name of the list, a tab, and the member."""
    item, (location, sku) = card.standing.item, card.standing.key
    named = (location, sku, item.name, item.supplier)
    filed: list[tuple[list[Any], ListEntry]] = [([location, sku], SeriesEntry(*named, item.category, card.status))]
    if card.status in ("uncounted", "recount"):
        filed.append(([card.status, location, sku], ToCountEntry(*named)))
    for each in card.triggers:
        trigger = TriggerEntry(*named, each.id, each.time, each.quantity, each.open)
        filed.append(([location, sku, each.time.timestamp(), each.id], trigger))
    for order in [order for order in card.orders if not order.source]:
        entry = OrderEntry(*named, order.id, order.open, order.unit_cost, order.due)
        filed.append(([order.due, location, sku, order.id], entry))
    for order in card.orders:
        if order.source:
            moving = TransferEntry(*named, order.source, order.id, order.quantity, order.open, order.due, order.picking)
            filed.append(([not order.picking, order.source, location, sku, order.id], moving))
    for seen in card.probably_arrived:
        arrived = ProbablyArrivedEntry(*structs.astuple(seen))
        filed.append(([newest_first(seen.counted_on), location, sku, seen.order_id], arrived))
    for surprise in card.surprises:
        day, _, _, kind, *numbers = structs.astuple(surprise.anomaly)
        anomaly = AnomalyEntry(*named, day, kind, *numbers, *structs.astuple(surprise)[1:])
        filed.append(([newest_first(day), location, sku, kind], anomaly))
    ahead = [prospect] if prospect else []
    for line in order_lines(ahead, reach_minimums=False):
        value = None if line.unit_cost is None else line.quantity * line.unit_cost
        listed = LineEntry(*named, value, line.money_at_risk, line.stockout_chance > 0.5)
        filed.append(([item.supplier, location, sku], listed))
    for gap in running_out(ahead):
        filed.append(([_most_first(gap.money_at_risk), location, sku], RunningOutEntry(*named)))
    for held in held_back(ahead):
        filed.append(([held.cause, location, sku], HeldBackEntry(*named)))
    for lot in expiring(ahead)[:1]:
        filed.append(([lot.expires, location, sku], ExpiringEntry(*named)))
    if item.supplier is not None and not math.isnan(card.standing.shelf.on_hand):
        minimum = item.min_order_value or 0.0
        filed.append(([item.supplier, location, _most_first(minimum), sku], StockedEntry(sku, minimum)))
    return _as_text(filed, (*named, item.category))


def shipment(line: TransferLine, revision: int) -> bytes:
    """A transfer's member of the list to ship, as in `members`. `revision` is that of the store's card."""
    named = (line.location, line.sku, line.name, None)
    entry = ToShipEntry(*named, line.source, line.quantity, line.needed, line.on_hand, line.due, line.reason, revision)
    return _as_text([([line.source, line.location, line.sku], entry)], (*named, line.source))


def _as_text(filed: list[tuple[list[Any], ListEntry]], names: tuple[str | None, ...]) -> bytes:
    words = " ".join(searchable(" ".join(filter(None, names)))).encode()
    return b"".join(
        b"%s\t%s\t%s\t%s\n" % (entry.index.encode(), json.encode(order), json.encode(entry), words)
        for order, entry in filed
    )
