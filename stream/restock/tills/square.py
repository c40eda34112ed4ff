"""Square's webhooks as events. None of them carries an order's lines, or an SKU: both are looked up."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta

import msgspec
from msgspec import Struct

from restock.tills.lookups import LookupFailed
from restock.tills.square_api import Count, Order, SquareApi, Stocked
from restock.tills.square_orders import add_order, variations_in
from restock.tills.till import REMEMBERED, Moment, Translation, is_signed
from restock.tills.variables import Variables

_JUST_BEFORE = timedelta(minutes=2)
"""How long before a count the exchange that caused it is looked for."""


class _Offline(Struct):
    client_created_at: Moment | None = None


class _Notice(Struct):
    """A payment, a refund or a change to an order."""

    order_id: str | None = None
    status: str | None = None
    state: str | None = None
    offline_payment_details: _Offline | None = None


class _Object(Struct):
    payment: _Notice | None = None
    refund: _Notice | None = None
    order_updated: _Notice | None = None
    inventory_counts: list[Count] = []


class _Data(Struct):
    object: _Object = msgspec.field(default_factory=_Object)


class _Webhook(Struct):
    type: str
    created_at: Moment
    data: _Data
    merchant_id: str | None = None


class Square:
    answer_seconds = 9.5

    def __init__(self, variables: Variables) -> None:
        self._secret = variables.get("SECRET")
        self._url = variables.required("WEBHOOK_URL", "the notification URL, exactly as Square has it")
        self._square = SquareApi(variables)
        self.api = self._square.api

    def is_genuine(self, headers: Mapping[str, str], body: bytes) -> bool:
        return is_signed(self._secret, self._url.encode() + body, headers.get("x-square-hmacsha256-signature", ""))

    async def translate(self, headers: Mapping[str, str], body: bytes) -> Translation:
        webhook = msgspec.json.decode(body, type=_Webhook, strict=False)
        out, about = Translation(f"square {webhook.type}"), webhook.data.object
        # An application's subscription brings the events of every seller who has authorised it.
        if webhook.merchant_id and await self._square.merchant() not in (None, webhook.merchant_id):
            out.reject(0, "it is another merchant's than the token", {"merchant_id": webhook.merchant_id})
            return out
        if counts := [count for count in about.inventory_counts if count.state == "IN_STOCK"]:
            await self._counts(out, counts)
            await self._even_exchanges(out, counts, webhook.created_at)
        notice = about.payment or about.refund or about.order_updated
        # Goods are back when a refund is made, though it may be pending for days.
        counting = ("PENDING", "COMPLETED") if about.refund else ("COMPLETED",)
        if notice and notice.order_id and (notice.status or notice.state) in counting:
            offline_at = notice.offline_payment_details and notice.offline_payment_details.client_created_at
            if (order := await self._square.order(notice.order_id)) is None:
                out.reject(0, "Square has no such order", {"order_id": notice.order_id})
            # An order that was paid for is left to its payment, which knows the time of a sale made offline.
            elif not (about.order_updated and order.tenders):
                await self._order(out, order, webhook.created_at, offline_at or None)
        return out

    async def _order(self, out: Translation, order: Order, now: datetime, sold_at: datetime | None = None) -> None:
        location, catalog = (
            await self._square.location(order.location_id),
            await self._square.stocked(variations_in([order])),
        )
        add_order(out, order, location, catalog, now - REMEMBERED, sold_at)

    async def _counts(self, out: Translation, counts: list[Count]) -> None:
        """Add a count for each stocked item.

        Sell-by units are skipped, since Square derives their counts from those.
        """
        catalog = await self._square.stocked(count.catalog_object_id for count in counts)
        for place, count in enumerate(counts, 1):
            item, location = count.catalog_object_id, await self._square.location(count.location_id)
            if (stocked := catalog.get(item, Stocked(None))).share is None:
                out.add_level(place, f"square:{item}", stocked.sku, location, count.calculated_at, count.quantity)

    async def _even_exchanges(self, out: Translation, counts: list[Count], now: datetime) -> None:
        """Search for even exchanges just before these counts. At the till they cause no webhook but the counts' own.

        A search that fails is left to `restock sync`, so that the counts are not lost.
        """
        locations = sorted({count.location_id for count in counts})
        with suppress(LookupFailed):
            since = max(count.calculated_at for count in counts) - _JUST_BEFORE
            for order in await anext(self._square.orders(locations, since)):
                if order.returns and order.line_items and not order.tenders:
                    await self._order(out, order, now)
