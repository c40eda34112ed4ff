"""Shopify's webhooks as events.

Each unit of a line is an event of its own, numbered from 1. An edit raises a line's quantity in place, so with one
event a line, the order's later webhooks would contradict its first. With one a unit, they add up to the same in any
order. It also lets the refund of one unit in three cancel a third of the demand.
"""

from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from functools import partial
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from restock.contract.events import Adjustment, Event, Return, Sale
from restock.tills.shopify_api import Admin
from restock.tills.till import REMEMBERED, SKEW, Moment, Translation, is_signed
from restock.tills.variables import Variables

SINGLE_UNITS = 100
"""The rest of a larger line goes as one event."""
_SAME_ACTION = timedelta(minutes=1)
_ORDER_TOPICS = {f"orders/{name}" for name in ("create", "paid", "fulfilled", "partially_fulfilled", "cancelled")}
_Units = Annotated[int, Meta(ge=0)]
_read = partial(msgspec.json.decode, strict=False)


class _Line(Struct):
    id: int
    quantity: _Units
    sku: str | None = None
    name: str | None = None
    price: float | None = None
    gift_card: bool = False


class _RefundLine(Struct):
    id: int
    quantity: _Units
    line_item: _Line
    restock_type: str = "no_restock"
    location_id: int | None = None


class _Refund(Struct):
    id: int
    order_id: int
    created_at: Moment
    refund_line_items: list[_RefundLine] = []


class _Order(Struct):
    id: int
    created_at: Moment
    line_items: list[_Line]
    updated_at: Moment | None = None
    cancelled_at: Moment | None = None
    location_id: int | None = None
    test: bool = False
    refunds: list[_Refund] = []


class _Delta(Struct):
    id: int
    delta: _Units


class _Deltas(Struct):
    additions: list[_Delta] = []
    removals: list[_Delta] = []


class _Edit(Struct):
    id: int
    order_id: int
    created_at: Moment
    line_items: _Deltas
    committed_at: Moment | None = None


class _Edited(Struct):
    order_edit: _Edit


class _Level(Struct):
    inventory_item_id: int
    location_id: int
    available: int | None
    updated_at: Moment


class Shopify:
    answer_seconds = 4.5

    def __init__(self, variables: Variables) -> None:
        self._secret, self._admin = variables.get("SECRET"), Admin(variables)
        self.api = self._admin.api

    def is_genuine(self, headers: Mapping[str, str], body: bytes) -> bool:
        """An app signs with one secret for every shop that has installed it."""
        is_ours = headers.get("x-shopify-shop-domain", self._admin.shop).lower() == self._admin.shop
        return is_ours and is_signed(self._secret, body, headers.get("x-shopify-hmac-sha256", ""))

    async def translate(self, headers: Mapping[str, str], body: bytes) -> Translation:
        topic = headers.get("x-shopify-topic", "")
        out = Translation(f"shopify {topic}")
        if headers.get("x-shopify-test") == "true":
            return out
        if topic in _ORDER_TOPICS or topic == "orders/updated":
            await self._order(out, _read(body, type=_Order), topic)
        elif topic == "orders/edited":
            await self._edit(out, _read(body, type=_Edited).order_edit)
        elif topic == "refunds/create":
            await self._lone_refund(out, _read(body, type=_Refund))
        elif topic in ("inventory_levels/update", "inventory_levels/connect"):
            await self._level(out, _read(body, type=_Level), headers.get("x-shopify-triggered-at", ""))
        return out

    async def _order(self, out: Translation, order: _Order, topic: str) -> None:
        now = order.updated_at or order.created_at
        # An edit also sends orders/updated, which would date the added units back to the order's creation.
        if order.test or (topic == "orders/updated" and now - order.created_at > _SAME_ACTION):
            return
        location = await self._admin.location(order.location_id)
        if now - order.created_at <= REMEMBERED or topic == "orders/create":
            for place, line in enumerate(order.line_items, 1):
                _sell(out, place, order.id, line, range(line.quantity), order.created_at, location)
        earlier = [refund for refund in order.refunds if _stands_alone(refund, order.cancelled_at)]
        for refund in earlier:
            if now - refund.created_at <= REMEMBERED:
                await self._refund(out, refund, location)
        if order.cancelled_at:
            _cancel(out, order, order.cancelled_at, location)

    async def _lone_refund(self, out: Translation, refund: _Refund) -> None:
        """The payload says neither where the order was sold, nor whether it was a test or has been cancelled."""
        if not refund.refund_line_items:
            return
        order = await self._admin.order(refund.order_id)
        if order is None:
            await self._refund(out, refund, None)
        elif not order.test and _stands_alone(refund, order.cancelled_at):
            await self._refund(out, refund, await self._admin.location(order.location_id))

    async def _refund(self, out: Translation, refund: _Refund, sold_at: str | None) -> None:
        """Demand is taken back where the goods were sold, and stock rises where they were put back."""
        for place, line in enumerate(refund.refund_line_items, 1):
            restocked, id = line.restock_type != "no_restock", f"{refund.order_id}:refund:{line.id}"
            shelf = sold_at if sold_at and line.location_id is None else await self._admin.location(line.location_id)
            add = partial(_add_units, out, place, line.line_item, id, range(line.quantity), refund.created_at)
            location = sold_at or shelf
            moved = restocked and shelf != location
            if add(Return, location=location, restocked=restocked and not moved) and moved:
                add(Adjustment, location=shelf)

    async def _edit(self, out: Translation, edit: _Edit) -> None:
        deltas, moment = edit.line_items, edit.committed_at or edit.created_at
        if not (deltas.additions or deltas.removals):
            return
        if (order := await self._admin.order(edit.order_id)) is None:
            return out.reject(0, "Shopify does not show the order that was edited", edit)
        if order.test:
            return
        location = await self._admin.location(order.location_id)
        # Removed units are usually recorded as a refund too, and that says whether they went back on the shelf.
        removals = [] if order.was_refunded(edit.created_at - SKEW, moment + _SAME_ACTION) else deltas.removals
        found = await self._admin.lines([change.id for change in (*deltas.additions, *removals)])
        for place, change in enumerate((*deltas.additions, *removals), 1):
            if (facts := found.get(change.id)) is None:
                out.reject(place, "Shopify does not show the line that was edited", change)
                continue
            price = facts.original_unit_price_set.shop_money.amount
            line = _Line(change.id, facts.quantity, facts.sku, facts.name, price, facts.is_gift_card)
            if place <= len(deltas.additions):
                added = range(max(line.quantity - change.delta, 0), line.quantity)
                _sell(out, place, edit.order_id, line, added, moment, location)
            else:
                id = f"{edit.order_id}:edit:{edit.id}:{line.id}"
                _add_units(out, place, line, id, range(change.delta), moment, Return, location=location)

    async def _level(self, out: Translation, level: _Level, triggered_at: str) -> None:
        if level.available is None:  # The item's stock is not tracked.
            return
        sku, location = await self._admin.sku(level.inventory_item_id), await self._admin.location(level.location_id)
        moment = _refined(level.updated_at, triggered_at)
        out.add_level(1, f"shopify:{level.inventory_item_id}", sku, location, moment, level.available)


def _stands_alone(refund: _Refund, cancelled_at: datetime | None) -> bool:
    """A cancellation takes back all that is left, so a refund made with it, or after it, adds nothing."""
    return cancelled_at is None or refund.created_at < cancelled_at


def _cancel(out: Translation, order: _Order, moment: datetime, location: str) -> None:
    for place, line in enumerate(order.line_items, 1):
        left, restocked = line.quantity, True
        for refund in order.refunds:
            for refunded in (each for each in refund.refund_line_items if each.line_item.id == line.id):
                if _stands_alone(refund, moment):
                    left -= refunded.quantity
                else:
                    restocked &= refunded.restock_type != "no_restock"
        id = f"{order.id}:cancel:{line.id}"
        _add_units(out, place, line, id, range(left), moment, Return, location=location, restocked=restocked)


def _sell(out: Translation, place: int, order: int, line: _Line, units: range, moment: datetime, location: str) -> None:
    _add_units(out, place, line, f"{order}:{line.id}", units, moment, Sale, location=location, price=line.price or None)


def _add_units(
    out: Translation,
    place: int,
    line: _Line,
    id: str,
    units: range,
    moment: datetime,
    kind: Callable[..., Event],
    **fields: Any,
) -> bool:
    """Add an event for each of a line's `units`, counted from 0. A line that cannot be used is reported once."""
    if line.gift_card or not units:
        return False
    add = partial(out.add, kind, place, line.name, line.sku, time=moment.isoformat(), **fields)
    if not (line.sku or "").strip():
        return add(id=f"shopify:{id}", quantity=len(units))
    parts = {str(unit + 1): 1 for unit in range(units.start, min(units.stop, SINGLE_UNITS))}
    if units.stop > SINGLE_UNITS:
        parts["rest"] = units.stop - SINGLE_UNITS
    return all(add(id=f"shopify:{id}:{name}", quantity=quantity) for name, quantity in parts.items())


def _refined(updated_at: datetime, triggered_at: str) -> datetime:
    """`updated_at` is to the second. The header is finer, and so puts the levels of one second in order."""
    try:
        moment = datetime.fromisoformat(triggered_at)
        return moment if updated_at <= moment <= updated_at + SKEW else updated_at
    except (ValueError, TypeError):
        return updated_at
