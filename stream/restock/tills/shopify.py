"""Shopify's webhooks as events."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from functools import partial

import msgspec
from msgspec import Struct

from restock.contract.events import Return
from restock.tills.shopify_api import Admin
from restock.tills.shopify_orders import Line, Order, Refund, Units, add_order, add_refund, add_units, dated_units, sell
from restock.tills.till import REMEMBERED, SKEW, Moment, Translation, is_signed
from restock.tills.variables import Variables

_SAME_ACTION = timedelta(minutes=1)
_ORDER_TOPICS = {
    f"orders/{name}" for name in ("create", "paid", "updated", "fulfilled", "partially_fulfilled", "cancelled")
}
_read = partial(msgspec.json.decode, strict=False)


class _Delta(Struct):
    id: int
    delta: Units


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


class _Reference(Struct):
    id: int


class _Return(Struct):
    order: _Reference | None = None
    order_id: int | None = None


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
        """Check the signature, and the shop too: an app signs with one secret for every shop that has installed it."""
        is_ours = headers.get("x-shopify-shop-domain", self._admin.shop).lower() == self._admin.shop
        return is_ours and is_signed(self._secret, body, headers.get("x-shopify-hmac-sha256", ""))

    async def translate(self, headers: Mapping[str, str], body: bytes) -> Translation:
        topic = headers.get("x-shopify-topic", "")
        out = Translation(f"shopify {topic}")
        if headers.get("x-shopify-test") == "true":
            return out
        if topic in _ORDER_TOPICS:
            await self._order(out, _read(body, type=Order), topic)
        elif topic == "orders/edited":
            await self._edit(out, _read(body, type=_Edited).order_edit)
        elif topic == "refunds/create":
            await self._lone_refund(out, _read(body, type=Refund))
        elif topic.startswith("returns/"):
            await self._return(out, _read(body, type=_Return))
        elif topic in ("inventory_levels/update", "inventory_levels/connect"):
            await self._level(out, _read(body, type=_Level), headers.get("x-shopify-triggered-at", ""))
        return out

    async def _order(self, out: Translation, order: Order, topic: str) -> None:
        now = order.updated_at or order.created_at
        is_new = topic == "orders/create" or now - order.created_at <= _SAME_ACTION
        may_have_exchange = not is_new and bool(order.refunds or order.returns)
        # An edit also sends orders/updated, which would date the added units back to the order's creation.
        if order.test or (topic == "orders/updated" and not is_new and not may_have_exchange):
            return
        additions = await self._admin.additions(order.id) if may_have_exchange else []
        since = min(order.sold_at, now - REMEMBERED) if topic == "orders/create" else now - REMEMBERED
        await add_order(out, self._admin, order, additions, since)

    async def _lone_refund(self, out: Translation, refund: Refund) -> None:
        """Add a refund's returns.

        It looks the order up, for where it was sold and whether it was a test or cancelled.
        """
        if not refund.refund_line_items:
            return
        order = await self._admin.order(refund.order_id)
        if order is None:
            await add_refund(out, self._admin, refund, None)
        elif not order.test and refund.stands_alone(order.cancelled_at):
            location = await self._admin.location(order.location_id)
            await add_refund(out, self._admin, refund, location)
            await self._exchange(out, refund.order_id, location)

    async def _return(self, out: Translation, notice: _Return) -> None:
        id = notice.order.id if notice.order else notice.order_id
        if id and (order := await self._admin.order(id)) and not order.test:
            await self._exchange(out, id, await self._admin.location(order.location_id))

    async def _exchange(self, out: Translation, order_id: int, location: str) -> None:
        """Add the sales of what was given in exchange.

        They join the old order, and no webhook of orders need say so.
        """
        additions = await self._admin.additions(order_id)
        found = await self._admin.lines(sorted({each.line for each in additions if each.is_exchange}))
        for place, line in enumerate(map(Line.of, found.values()), 1):
            for units, moment in dated_units(line, additions):
                if moment:
                    sell(out, place, order_id, line, units, moment, location)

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
            if change.id not in found:
                out.reject(place, "Shopify does not show the line that was edited", change)
                continue
            line = Line.of(found[change.id])
            if place <= len(deltas.additions):
                added = range(max(line.quantity - change.delta, 0), line.quantity)
                sell(out, place, edit.order_id, line, added, moment, location)
            else:
                id = f"{edit.order_id}:edit:{edit.id}:{line.id}"
                add_units(out, place, line, id, range(change.delta), moment, Return, location=location)

    async def _level(self, out: Translation, level: _Level, triggered_at: str) -> None:
        if level.available is None:  # The item's stock is not tracked.
            return
        sku, location = await self._admin.sku(level.inventory_item_id), await self._admin.location(level.location_id)
        moment = _refined(level.updated_at, triggered_at)
        out.add_level(1, f"shopify:{level.inventory_item_id}", sku, location, moment, level.available)


def _refined(updated_at: datetime, triggered_at: str) -> datetime:
    """A stock level's time. `updated_at` has whole seconds, so the finer header is used if it agrees with that."""
    try:
        moment = datetime.fromisoformat(triggered_at)
        return moment if updated_at <= moment <= updated_at + SKEW else updated_at
    except (ValueError, TypeError):
        return updated_at
