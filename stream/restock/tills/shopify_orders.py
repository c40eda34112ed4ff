"""A Shopify order as events, whether a webhook brought it or it was fetched. The structs are those of the webhooks.

Each unit of a line is an event of its own, numbered from 1. An edit raises a line's quantity in place, so with one
event a line, the order's later webhooks would contradict its first. With one a unit, they add up to the same in any
order. It also lets the refund of one unit in three cancel a third of the demand.
"""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from typing import Annotated, Any

from msgspec import Meta, Struct

from restock.contract.events import Adjustment, Event, Return, Sale
from restock.files.sales.not_demand import is_charge
from restock.tills.shopify_api import Addition, Admin, LineFacts
from restock.tills.till import Moment, Translation

SINGLE_UNITS = 100
"""This many units of a line are an event each, so that edits add up in any order. The rest go as one event."""
Units = Annotated[int, Meta(ge=0)]


class Line(Struct):
    id: int
    quantity: Units
    sku: str | None = None
    name: str | None = None
    price: float | None = None
    gift_card: bool = False
    requires_shipping: bool = True
    product_exists: bool = False

    @classmethod
    def of(cls, facts: LineFacts) -> "Line":
        price, kind = facts.original_unit_price_set.shop_money.amount, (facts.is_gift_card, facts.requires_shipping)
        return cls(facts.number, facts.quantity, facts.sku, facts.name, price, *kind, facts.product is not None)

    @property
    def is_goods(self) -> bool:
        """Whether the line is stocked goods.

        Those handed over at the till need no shipping, but have an SKU or a product.
        """
        is_listed = bool((self.sku or "").strip()) or self.product_exists
        return not self.gift_card and (self.requires_shipping or (is_listed and not is_charge(self.name or "")))


class RefundLine(Struct):
    id: int
    quantity: Units
    line_item: Line
    restock_type: str = "no_restock"
    location_id: int | None = None


class Refund(Struct):
    id: int
    order_id: int
    created_at: Moment
    refund_line_items: list[RefundLine] = []
    processed_at: Moment | None = None

    @property
    def made_at(self) -> datetime:
        return min(self.processed_at or self.created_at, self.created_at)

    def stands_alone(self, cancelled_at: datetime | None) -> bool:
        """Whether the refund came before any cancellation. A cancellation takes back all that is left by itself."""
        return cancelled_at is None or self.created_at < cancelled_at


class Order(Struct):
    id: int
    created_at: Moment
    line_items: list[Line]
    processed_at: Moment | None = None
    updated_at: Moment | None = None
    cancelled_at: Moment | None = None
    location_id: int | None = None
    test: bool = False
    refunds: list[Refund] = []
    returns: list[Any] = []

    @property
    def sold_at(self) -> datetime:
        """When it was sold.

        An imported order is created on the day of the import, but processed on the day of the sale.
        """
        return min(self.processed_at or self.created_at, self.created_at)


async def add_order(
    out: Translation, admin: Admin, order: Order, additions: Sequence[Addition], since: datetime
) -> None:
    """The order's sales, refunds and cancellation, but for those dated before `since`."""
    location = await admin.location(order.location_id)
    for place, line in enumerate(order.line_items, 1):
        for units, moment in dated_units(line, additions):
            if (moment := moment or order.sold_at) >= since:
                sell(out, place, order.id, line, units, moment, location)
    for refund in order.refunds:
        if refund.stands_alone(order.cancelled_at) and refund.made_at >= since:
            await add_refund(out, admin, refund, location)
    if order.cancelled_at and order.cancelled_at >= since:
        _cancel(out, order, order.cancelled_at, location)


def dated_units(line: Line, additions: Sequence[Addition]) -> list[tuple[range, datetime | None]]:
    """A line's units, counted from 0, by when they were added. Those that the order began with have None."""
    dated: list[tuple[range, datetime | None]] = []
    stop = line.quantity
    for addition in reversed([each for each in additions if each.line == line.id]):
        dated.append((range(max(stop - addition.quantity, 0), stop), addition.time))
        stop = dated[-1][0].start
    return [(range(stop), None), *reversed(dated)]


async def add_refund(out: Translation, admin: Admin, refund: Refund, sold_at: str | None) -> None:
    """Add a refund's events.

    Demand is taken back where the goods were sold, and stock rises where they were put back.
    """
    for place, line in enumerate(refund.refund_line_items, 1):
        restocked, id = line.restock_type != "no_restock", f"{refund.order_id}:refund:{line.id}"
        shelf = sold_at if sold_at and line.location_id is None else await admin.location(line.location_id)
        add = partial(add_units, out, place, line.line_item, id, range(line.quantity), refund.made_at)
        location = sold_at or shelf
        moved = restocked and shelf != location
        if add(Return, location=location, restocked=restocked and not moved) and moved:
            add(Adjustment, location=shelf)


def _cancel(out: Translation, order: Order, moment: datetime, location: str) -> None:
    for place, line in enumerate(order.line_items, 1):
        left, restocked = line.quantity, True
        for refund in order.refunds:
            for refunded in (each for each in refund.refund_line_items if each.line_item.id == line.id):
                if refund.stands_alone(moment):
                    left -= refunded.quantity
                else:
                    restocked &= refunded.restock_type != "no_restock"
        id = f"{order.id}:cancel:{line.id}"
        add_units(out, place, line, id, range(left), moment, Return, location=location, restocked=restocked)


def sell(out: Translation, place: int, order: int, line: Line, units: range, moment: datetime, location: str) -> None:
    add_units(out, place, line, f"{order}:{line.id}", units, moment, Sale, location=location, price=line.price or None)


def add_units(
    out: Translation,
    place: int,
    line: Line,
    id: str,
    units: range,
    moment: datetime,
    kind: Callable[..., Event],
    **fields: Any,
) -> bool:
    """Add an event for each of a line's `units`, counted from 0. A line that cannot be used is reported once."""
    if not line.is_goods or not units:
        return False
    add = partial(out.add, kind, place, line.name, line.sku, time=moment.isoformat(), **fields)
    parts = {str(unit + 1): 1 for unit in range(units.start, min(units.stop, SINGLE_UNITS))}
    if units.stop > SINGLE_UNITS:
        parts["rest"] = units.stop - SINGLE_UNITS
    return all(add(id=f"shopify:{id}:{name}", quantity=quantity) for name, quantity in parts.items())
