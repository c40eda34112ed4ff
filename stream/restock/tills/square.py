"""Square's webhooks as events. None of them carries an order's lines, or an SKU: both are looked up."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Struct

from restock.contract.events import Return, Sale
from restock.tills.till import REMEMBERED, Moment, Translation, is_signed
from restock.tills.variables import Variables

VERSION = "2026-11-18"
_MAX_IDS = 1000
_Answer = TypeVar("_Answer")


class _Offline(Struct):
    client_created_at: Moment | None = None


class _Notice(Struct):
    """A payment, a refund or a change to an order."""

    order_id: str | None = None
    status: str | None = None
    state: str | None = None
    offline_payment_details: _Offline | None = None


class _Count(Struct):
    catalog_object_id: str
    location_id: str
    state: str
    quantity: float
    calculated_at: Moment


class _Object(Struct):
    payment: _Notice | None = None
    refund: _Notice | None = None
    order_updated: _Notice | None = None
    inventory_counts: list[_Count] = []


class _Data(Struct):
    object: _Object = msgspec.field(default_factory=_Object)


class _Webhook(Struct):
    type: str
    created_at: Moment
    data: _Data


class _Money(Struct):
    amount: int = 0
    currency: str = ""

    @property
    def major(self) -> float:
        """Of the currencies that Square sells in, only the yen has no hundredths."""
        return self.amount / (1 if self.currency == "JPY" else 100)


class _Line(Struct):
    quantity: float
    uid: str | None = None
    name: str | None = None
    catalog_object_id: str | None = None
    item_type: str = "ITEM"
    base_price_money: _Money = msgspec.field(default_factory=_Money)


class _Return(Struct):
    return_line_items: list[_Line] = []


class _Tender(Struct):
    created_at: Moment | None = None


class _Order(Struct):
    id: str
    location_id: str
    created_at: Moment
    state: str = "OPEN"
    closed_at: Moment | None = None
    line_items: list[_Line] = []
    returns: list[_Return] = []
    tenders: list[_Tender] = []
    net_amount_due_money: _Money = msgspec.field(default_factory=_Money)

    @property
    def is_sold(self) -> bool:
        """Until a ticket is paid in full, its lines can change."""
        return self.state == "COMPLETED" or (self.state == "OPEN" and self.net_amount_due_money.amount <= 0)

    @property
    def paid_at(self) -> datetime:
        paid = (tender.created_at for tender in self.tenders if tender.created_at)
        return max(paid, default=self.closed_at or self.created_at)


class _OrderAnswer(Struct):
    order: _Order


class _Location(Struct):
    name: str = ""


class _LocationAnswer(Struct):
    location: _Location


class _Variation(Struct):
    sku: str | None = None


class _CatalogObject(Struct):
    id: str
    item_variation_data: _Variation = msgspec.field(default_factory=_Variation)


class _Catalog(Struct):
    objects: list[_CatalogObject] = []


class Square:
    answer_seconds = 9.5

    def __init__(self, variables: Variables) -> None:
        self._secret = variables.get("SECRET")
        self._url = variables.required("WEBHOOK_URL", "the notification URL, exactly as Square has it")
        token = variables.required("TOKEN", "an access token, to look up orders and SKUs")
        self._headers = {"Authorization": f"Bearer {token}", "Square-Version": VERSION}
        self._names = variables.locations()
        self.api = variables.api("https://connect.squareup.com")

    def is_genuine(self, headers: Mapping[str, str], body: bytes) -> bool:
        return is_signed(self._secret, self._url.encode() + body, headers.get("x-square-hmacsha256-signature", ""))

    async def translate(self, headers: Mapping[str, str], body: bytes) -> Translation:
        webhook = msgspec.json.decode(body, type=_Webhook, strict=False)
        out, about = Translation(f"square {webhook.type}"), webhook.data.object
        await self._counts(out, [count for count in about.inventory_counts if count.state == "IN_STOCK"])
        notice = about.payment or about.refund or about.order_updated
        # Goods are back when a refund is made, though it may be pending for days.
        counting = ("PENDING", "COMPLETED") if about.refund else ("COMPLETED",)
        if notice and notice.order_id and (notice.status or notice.state) in counting:
            order = (await self._call(_OrderAnswer, "GET", f"/v2/orders/{_segment(notice.order_id)}")).order
            offline_at = notice.offline_payment_details and notice.offline_payment_details.client_created_at
            # An order that was paid for is left to its payment, which knows the time of a sale made offline.
            if not (about.order_updated and order.tenders):
                await self._order(out, order, offline_at or order.paid_at, webhook.created_at)
        return out

    async def _order(self, out: Translation, order: _Order, sold_at: datetime, now: datetime) -> None:
        """A refund is an order of its own, with `returns`. An exchange has both those and lines."""
        sold = [line for line in order.line_items if line.item_type != "GIFT_CARD"]
        returned = [line for each in order.returns for line in each.return_line_items if line.item_type == "ITEM"]
        sold = sold if order.is_sold and now - order.paid_at <= REMEMBERED else []
        returned = returned if now - order.created_at <= REMEMBERED else []
        if not (sold or returned):
            return
        location = await self._location(order.location_id)
        skus = await self._skus([line.catalog_object_id for line in (*sold, *returned)])
        for place, line in enumerate((*sold, *returned), 1):
            sku, id = skus.get(line.catalog_object_id), f"square:{order.id}:{line.uid or place}"
            fields: dict[str, Any] = {"id": id, "location": location, "quantity": line.quantity}
            if place <= len(sold):
                price = line.base_price_money.major or None
                out.add(Sale, place, line.name, sku, time=sold_at.isoformat(), price=price, **fields)
            else:
                out.add(Return, place, line.name, sku, time=order.created_at.isoformat(), **fields)

    async def _counts(self, out: Translation, counts: list[_Count]) -> None:
        skus = await self._skus([count.catalog_object_id for count in counts])
        for place, count in enumerate(counts, 1):
            item, location = count.catalog_object_id, await self._location(count.location_id)
            out.add_level(place, f"square:{item}", skus.get(item), location, count.calculated_at, count.quantity)

    async def _skus(self, variations: list[str | None]) -> dict[str | None, str | None]:
        ids = sorted(set(filter(None, variations)))
        skus: dict[str | None, str | None] = {}
        for start in range(0, len(ids), _MAX_IDS):
            body = {"object_ids": ids[start : start + _MAX_IDS], "include_deleted_objects": True}
            catalog = await self._call(_Catalog, "POST", "/v2/catalog/batch-retrieve", json=body)
            skus |= {found.id: found.item_variation_data.sku for found in catalog.objects}
        return skus

    async def _location(self, id: str) -> str:
        async def look_up() -> str:
            return (await self._call(_LocationAnswer, "GET", f"/v2/locations/{_segment(id)}")).location.name.strip()

        return self._names.get(id) or await self.api.cached(id, look_up) or id

    async def _call(self, kind: type[_Answer], method: str, path: str, **options: Any) -> _Answer:
        return await self.api.call(kind, method, path, headers=self._headers, **options)


def _segment(id: str) -> str:
    """An id stays one part of the path, whatever it holds."""
    return quote(id, safe="").replace(".", "%2E")
