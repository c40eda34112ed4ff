"""Shopify's Admin GraphQL API: queries with their paging and rate limit, and the look-ups that webhooks need.

No query may cost over 1,000 points. An object costs one, and a list as many times its items' cost as were asked for.
"""

import re
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import datetime
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
from msgspec import UNSET, Struct, UnsetType

from restock.contract.errors import InputError
from restock.contract.events import MAIN_LOCATION
from restock.tills.lookups import Busy, LookupFailed
from restock.tills.till import Moment
from restock.tills.variables import Variables

VERSION = "2026-10"
PAGE = "pageInfo { hasNextPage endCursor }"
LINE = "id name sku quantity isGiftCard requiresShipping originalUnitPriceSet { shopMoney { amount } }"
_MAX_IDS = 250
_ONLY_VARIANT = "Default Title"
_ITEM = "query Item($id: ID!) { inventoryItem(id: $id) { sku } }"
_VARIANT = """query Variant($id: ID!) {
  inventoryItem(id: $id) { variants(first: 1) { nodes { title product { title } } } }
}"""
_LOCATION = "query Location($id: ID!) { location(id: $id) { name } primary: location { id } }"
_ORDER = """query Order($id: ID!) {
  order(id: $id) { test cancelledAt retailLocation { id } refunds { createdAt } }
}"""
_LINES = f"query Lines($ids: [ID!]!) {{ nodes(ids: $ids) {{ ... on LineItem {{ {LINE} }} }} }}"
_AGREEMENTS = f"""query Agreements($id: ID!, $after: String) {{
  order(id: $id) {{ agreements(first: 4, after: $after) {{ {PAGE} nodes {{
    reason happenedAt sales(first: 100) {{ nodes {{ actionType quantity ... on ProductSale {{ lineItem {{ id }} }} }} }}
  }} }} }}
}}"""
_Data = TypeVar("_Data")


class Denied(LookupFailed):
    """The app lacks a scope."""


class Node(Struct):
    id: str

    @property
    def number(self) -> int:
        return int(self.id.rpartition("/")[2])


class _PageInfo(Struct, rename="camel"):
    has_next_page: bool = False
    end_cursor: str | None = None


class Page(Struct, Generic[_Data], rename="camel"):
    nodes: list[_Data] = []
    page_info: _PageInfo = msgspec.field(default_factory=_PageInfo)

    @property
    def next(self) -> str | None:
        return self.page_info.end_cursor if self.page_info.has_next_page else None


class _Refund(Struct, rename="camel"):
    created_at: Moment | None = None


class OrderFacts(Struct, rename="camel"):
    test: bool
    cancelled_at: Moment | None
    retail_location: Node | None
    refunds: list[_Refund]

    @property
    def location_id(self) -> int | None:
        return self.retail_location.number if self.retail_location else None

    def was_refunded(self, start: datetime, end: datetime) -> bool:
        return any(refund.created_at and start <= refund.created_at <= end for refund in self.refunds)


class Amount(Struct):
    amount: float


class _Price(Struct, rename="camel"):
    shop_money: Amount


class LineFacts(Node, rename="camel"):
    name: str
    sku: str | None
    quantity: int
    is_gift_card: bool
    original_unit_price_set: _Price
    requires_shipping: bool = True
    product: Node | UnsetType | None = UNSET
    """None for a custom line. Webhooks' look-ups do not ask, since it needs the scope read_products."""


class _Sale(Struct, rename="camel"):
    action_type: str
    quantity: int | None = None
    line_item: Node | None = None


class _Agreement(Struct, rename="camel"):
    reason: str
    happened_at: Moment
    sales: Page[_Sale]


class Addition(NamedTuple):
    """Units that joined a line after the order was placed, by an edit or an exchange."""

    line: int
    quantity: int
    time: datetime
    is_exchange: bool


class _Titled(Struct):
    title: str


class _Variant(_Titled):
    product: _Titled


def full_name(product: str, variant: str) -> str:
    """As an order's line has it."""
    return product if variant == _ONLY_VARIANT else f"{product} - {variant}"


class _Place(Struct):
    id: str = ""
    name: str = ""


class _Bucket(Struct, rename="camel"):
    currently_available: float
    restore_rate: float


class _Cost(Struct, rename="camel"):
    requested_query_cost: float
    throttle_status: _Bucket


class _Extensions(Struct):
    cost: _Cost | None = None


class _Answer(Struct):
    data: dict[str, Any] | None = None
    errors: Any = None
    extensions: _Extensions = msgspec.field(default_factory=_Extensions)


class _Grant(Struct):
    access_token: str
    expires_in: int


class Admin:
    """A client of the Admin API. An app from the Dev Dashboard gets a token each day, and an older app keeps one."""

    def __init__(self, variables: Variables) -> None:
        self.shop = variables.required("SHOP", "the shop's NAME.myshopify.com").lower()
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]*\.myshopify\.com", self.shop):
            raise InputError(f"{variables.prefix}SHOP must be like NAME.myshopify.com, not {self.shop!r}")
        self._token, self._expires = variables.get("TOKEN"), 0.0
        self._client_id = None if self._token else variables.required("CLIENT_ID", f"or {variables.prefix}TOKEN")
        self._secret = variables.get("SECRET")
        if variables.get("CLIENT_SECRET") or not (self._token or self._secret):
            self._secret = variables.required("CLIENT_SECRET", "the app's client secret")
        self._names = variables.locations()
        self._online = variables.get("ONLINE_LOCATION") or MAIN_LOCATION
        self.api = variables.api(f"https://{self.shop}")

    async def location(self, id: int | None) -> str:
        """restock's name for a location. Online orders draw on the primary location's stock, so they share its name."""
        if id is None:
            return self._online
        return self._names.get(str(id)) or await self.api.cached(f"location {id}", lambda: self._name(id))

    async def _name(self, id: int) -> str:
        gid = f"gid://shopify/Location/{id}"
        found = await self.query(dict[str, _Place | None], _LOCATION, id=gid)
        if (primary := found.get("primary")) and primary.id == gid:
            return self._online
        return place.name.strip() if (place := found.get("location")) else str(id)

    async def sku(self, inventory_item_id: int) -> str | None:
        """The SKU of an inventory item. One with none goes by its name, if the app may read products."""
        gid = f"gid://shopify/InventoryItem/{inventory_item_id}"

        async def look_up() -> str | None:
            found = await self.query(dict[str, dict[str, str | None] | None], _ITEM, id=gid)
            if sku := ((found.get("inventoryItem") or {}).get("sku") or "").strip():
                return sku
            with suppress(Denied):
                async for variant in self.nodes(_Variant, _VARIANT, "inventoryItem.variants", id=gid):
                    return full_name(variant.product.title, variant.title)
            return None

        return await self.api.cached(gid, look_up)

    async def order(self, id: int) -> OrderFacts | None:
        """Look an order up. None if it was deleted or, without the scope read_all_orders, is over 60 days old."""
        return (await self.query(dict[str, OrderFacts | None], _ORDER, id=f"gid://shopify/Order/{id}")).get("order")

    async def lines(self, ids: list[int]) -> dict[int, LineFacts]:
        lines: dict[int, LineFacts] = {}
        for start in range(0, len(ids), _MAX_IDS):
            gids = [f"gid://shopify/LineItem/{id}" for id in ids[start : start + _MAX_IDS]]
            found = await self.query(dict[str, list[LineFacts | None]], _LINES, ids=gids)
            lines |= {line.number: line for line in found.get("nodes", ()) if line}
        return lines

    async def additions(self, order: int) -> list[Addition]:
        """Oldest first."""
        agreements = self.nodes(_Agreement, _AGREEMENTS, "order.agreements", id=f"gid://shopify/Order/{order}")
        found = [
            Addition(sale.line_item.number, sale.quantity, agreement.happened_at, agreement.reason == "RETURN")
            async for agreement in agreements
            for sale in agreement.sales.nodes
            if agreement.reason != "ORDER" and sale.action_type == "ORDER" and sale.line_item and sale.quantity
        ]
        return sorted(found, key=lambda addition: addition.time)

    async def nodes(self, kind: type[_Data], query: str, path: str, **variables: object) -> AsyncIterator[_Data]:
        """Every node of the list at `path`, a page at a time. The query takes the cursor as `$after`."""
        while True:
            data: Any = await self.query(dict[str, Any], query, **variables)
            for name in path.split("."):
                data = data.get(name) or {}
            page: Page[_Data] = _convert(data, Page[kind])  # type: ignore[valid-type]
            for node in page.nodes:
                yield node
            if page.next is None:
                return
            variables["after"] = page.next

    async def query(self, kind: type[_Data], query: str, **variables: object) -> _Data:
        return _convert(await self.api.patiently(lambda: self._ask(query, variables)), kind)

    async def _ask(self, query: str, variables: dict[str, object]) -> object:
        """Run a query. Shopify answers 200 even when it throttles it or a scope is lacking, so `errors` is checked."""
        headers, body = {"X-Shopify-Access-Token": await self._access_token()}, {"query": query, "variables": variables}
        try:
            answer = await self.api.call(
                _Answer, "POST", f"/admin/api/{VERSION}/graphql.json", headers=headers, json=body
            )
        except Busy:
            raise
        except LookupFailed:
            self._expires = 0
            raise
        if not answer.errors:
            return answer.data
        errors, cost = str(answer.errors), answer.extensions.cost
        cause = f"Shopify refused a query: {errors[:300]}"
        if "throttled" in errors.lower() and cost and cost.throttle_status.restore_rate > 0:
            bucket = cost.throttle_status
            raise Busy(cause, max(cost.requested_query_cost - bucket.currently_available, 1) / bucket.restore_rate)
        if "throttled" in errors.lower() or "INTERNAL_SERVER_ERROR" in errors:
            raise Busy(cause)
        raise (Denied if "ACCESS_DENIED" in errors else LookupFailed)(cause)

    async def _access_token(self) -> str:
        if self._client_id and time.time() > self._expires:
            form = {"grant_type": "client_credentials", "client_id": self._client_id, "client_secret": self._secret}
            grant = await self.api.call(_Grant, "POST", "/admin/oauth/access_token", data=form)
            self._token, self._expires = grant.access_token, time.time() + grant.expires_in - 60
        return self._token


def _convert(data: object, kind: type[_Data]) -> _Data:
    try:
        return msgspec.convert(data, kind, strict=False)
    except msgspec.ValidationError as error:
        raise LookupFailed(f"Shopify gave an unexpected answer: {error}") from None
