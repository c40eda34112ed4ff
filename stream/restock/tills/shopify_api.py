"""Look-ups in Shopify's Admin GraphQL API."""

import re
import time
from datetime import datetime
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from restock.contract.errors import InputError
from restock.contract.events import MAIN_LOCATION
from restock.tills.lookups import LookupFailed
from restock.tills.till import Moment
from restock.tills.variables import Variables

VERSION = "2026-10"
_MAX_IDS = 250
_ITEM = "query Item($id: ID!) { inventoryItem(id: $id) { sku } }"
_LOCATION = "query Location($id: ID!) { location(id: $id) { name } primary: location { id } }"
_ORDER = """query Order($id: ID!) {
  order(id: $id) { test cancelledAt retailLocation { id } refunds { createdAt } }
}"""
_LINES = """query Lines($ids: [ID!]!) {
  nodes(ids: $ids) { ... on LineItem { id name sku quantity isGiftCard originalUnitPriceSet { shopMoney { amount } } } }
}"""
_Data = TypeVar("_Data")


class _Node(Struct):
    id: str

    @property
    def number(self) -> int:
        return int(self.id.rpartition("/")[2])


class _Refund(Struct, rename="camel"):
    created_at: Moment | None = None


class OrderFacts(Struct, rename="camel"):
    test: bool
    cancelled_at: Moment | None
    retail_location: _Node | None
    refunds: list[_Refund]

    @property
    def location_id(self) -> int | None:
        return self.retail_location.number if self.retail_location else None

    def was_refunded(self, start: datetime, end: datetime) -> bool:
        return any(refund.created_at and start <= refund.created_at <= end for refund in self.refunds)


class _Amount(Struct):
    amount: float


class _Price(Struct, rename="camel"):
    shop_money: _Amount


class LineFacts(_Node, rename="camel"):
    name: str
    sku: str | None
    quantity: int
    is_gift_card: bool
    original_unit_price_set: _Price


class _Place(Struct):
    id: str = ""
    name: str = ""


class _Answer(Struct):
    data: dict[str, Any] | None = None
    errors: Any = None


class _Grant(Struct):
    access_token: str
    expires_in: int


class Admin:
    """An app from the Dev Dashboard trades its client id and secret for a token each day. Older apps keep one."""

    def __init__(self, variables: Variables) -> None:
        self.shop = variables.required("SHOP", "the shop's NAME.myshopify.com").lower()
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]*\.myshopify\.com", self.shop):
            raise InputError(f"{variables.prefix}SHOP must be like NAME.myshopify.com, not {self.shop!r}")
        self._token, self._expires = variables.get("TOKEN"), 0.0
        self._client_id = None if self._token else variables.required("CLIENT_ID", f"or {variables.prefix}TOKEN")
        self._secret = variables.get("CLIENT_SECRET") or variables.get("SECRET")
        self._names = variables.locations()
        self._online = variables.get("ONLINE_LOCATION") or MAIN_LOCATION
        self.api = variables.api(f"https://{self.shop}")

    async def location(self, id: int | None) -> str:
        """Online orders have no location, and draw on the primary one's stock. So the two share a name."""
        if id is None:
            return self._online
        return self._names.get(str(id)) or await self.api.cached(f"location {id}", lambda: self._name(id))

    async def _name(self, id: int) -> str:
        gid = f"gid://shopify/Location/{id}"
        found = await self._query(dict[str, _Place | None], _LOCATION, id=gid)
        if (primary := found.get("primary")) and primary.id == gid:
            return self._online
        return place.name.strip() if (place := found.get("location")) else str(id)

    async def sku(self, inventory_item_id: int) -> str | None:
        async def look_up() -> str | None:
            gid = f"gid://shopify/InventoryItem/{inventory_item_id}"
            found = await self._query(dict[str, dict[str, str | None] | None], _ITEM, id=gid)
            return (found.get("inventoryItem") or {}).get("sku")

        return await self.api.cached(f"item {inventory_item_id}", look_up)

    async def order(self, id: int) -> OrderFacts | None:
        """None for one that was deleted or, without the scope read_all_orders, is over 60 days old."""
        return (await self._query(dict[str, OrderFacts | None], _ORDER, id=f"gid://shopify/Order/{id}")).get("order")

    async def lines(self, ids: list[int]) -> dict[int, LineFacts]:
        lines: dict[int, LineFacts] = {}
        for start in range(0, len(ids), _MAX_IDS):
            gids = [f"gid://shopify/LineItem/{id}" for id in ids[start : start + _MAX_IDS]]
            found = await self._query(dict[str, list[LineFacts | None]], _LINES, ids=gids)
            lines |= {line.number: line for line in found.get("nodes", ()) if line}
        return lines

    async def _query(self, kind: type[_Data], query: str, **variables: object) -> _Data:
        """Shopify answers 200 even when it throttles a query or lacks a scope, and says so in `errors`."""
        headers, body = {"X-Shopify-Access-Token": await self._access_token()}, {"query": query, "variables": variables}
        try:
            answer = await self.api.call(
                _Answer, "POST", f"/admin/api/{VERSION}/graphql.json", headers=headers, json=body
            )
        except LookupFailed:
            self._expires = 0
            raise
        if answer.errors:
            raise LookupFailed(f"Shopify refused a query: {str(answer.errors)[:300]}")
        try:
            return msgspec.convert(answer.data, kind, strict=False)
        except msgspec.ValidationError as error:
            raise LookupFailed(f"Shopify gave an unexpected answer: {error}") from None

    async def _access_token(self) -> str:
        if self._client_id and time.time() > self._expires:
            form = {"grant_type": "client_credentials", "client_id": self._client_id, "client_secret": self._secret}
            grant = await self.api.call(_Grant, "POST", "/admin/oauth/access_token", data=form)
            self._token, self._expires = grant.access_token, time.time() + grant.expires_in - 60
        return self._token
