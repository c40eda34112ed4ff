"""Square's API: orders, locations, and what each variation of the catalogue is in stock."""

from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

from msgspec import Struct, field

from restock.tills.lookups import NotFound
from restock.tills.till import Moment
from restock.tills.variables import Variables

VERSION = "2026-11-18"
MAX_IDS = 1000
_MAX_LOCATIONS = 10
"""The most locations that Square takes in one search for orders."""
_GOODS = ("REGULAR", "FOOD_AND_BEV")
_ONLY_VARIATION = "Regular"
_Answer = TypeVar("_Answer")
_Page = TypeVar("_Page", bound="Page")


class Page(Struct, kw_only=True):
    cursor: str | None = None


class Money(Struct):
    amount: int = 0
    currency: str = ""

    @property
    def major(self) -> float:
        """The amount in whole currency units.

        Of the currencies that Square sells in, only the yen has no hundredths.
        """
        return self.amount / (1 if self.currency == "JPY" else 100)


class Line(Struct):
    quantity: float
    uid: str | None = None
    name: str | None = None
    variation_name: str | None = None
    catalog_object_id: str | None = None
    item_type: str = "ITEM"
    base_price_money: Money = field(default_factory=Money)


class _Return(Struct):
    return_line_items: list[Line] = []


class _Tender(Struct):
    created_at: Moment | None = None


class Order(Struct):
    id: str
    location_id: str
    created_at: Moment
    state: str = "OPEN"
    closed_at: Moment | None = None
    line_items: list[Line] = []
    returns: list[_Return] = []
    tenders: list[_Tender] = []
    net_amount_due_money: Money = field(default_factory=Money)

    @property
    def is_sold(self) -> bool:
        """Whether the order is paid in full. Until then its lines can change."""
        return self.state == "COMPLETED" or (self.state == "OPEN" and self.net_amount_due_money.amount <= 0)

    @property
    def paid_at(self) -> datetime:
        paid = (tender.created_at for tender in self.tenders if tender.created_at)
        return max(paid, default=self.closed_at or self.created_at)


class _OrderAnswer(Struct):
    order: Order


class _Orders(Page):
    orders: list[Order] = []


class Count(Struct):
    catalog_object_id: str
    location_id: str
    state: str
    quantity: float
    calculated_at: Moment


class Location(Struct):
    id: str = ""
    name: str = ""
    timezone: str = ""


class _LocationAnswer(Struct):
    location: Location


class _Merchant(Struct):
    id: str


class _MerchantAnswer(Struct):
    merchant: _Merchant


class _Conversion(Struct):
    stockable_item_variation_id: str
    stockable_quantity: float
    nonstockable_quantity: float


class _Supply(Struct):
    vendor_id: str | None = None
    vendor_code: str | None = None
    unit_cost_money: Money | None = None


class _Override(Struct):
    location_id: str = ""
    track_inventory: bool | None = None


class Variation(Struct):
    item_id: str = ""
    name: str | None = None
    sku: str | None = None
    price_money: Money = field(default_factory=Money)
    stockable_conversion: _Conversion | None = None
    track_inventory: bool = False
    location_overrides: list[_Override] = []
    vendor_information: list[_Supply] = []

    def is_tracked_at(self, location: str) -> bool:
        told = (each.track_inventory for each in self.location_overrides if each.location_id == location)
        return next((tracked for tracked in told if tracked is not None), self.track_inventory)


class _Reference(Struct):
    id: str = ""


class ItemData(Struct):
    name: str | None = None
    product_type: str = "REGULAR"
    is_archived: bool = False
    reporting_category: _Reference | None = None
    categories: list[_Reference] = []
    variations: list["CatalogObject"] = []


class _Category(Struct):
    name: str | None = None


class CatalogObject(Struct):
    id: str
    item_variation_data: Variation = field(default_factory=Variation)
    item_data: ItemData = field(default_factory=ItemData)
    category_data: _Category = field(default_factory=_Category)


class Catalog(Page):
    objects: list[CatalogObject] = []
    related_objects: list[CatalogObject] = []


class Stocked(NamedTuple):
    """What selling one unit of a variation takes from the stock."""

    sku: str | None
    is_goods: bool = True
    share: float | None = None
    """For a sell-by unit, how much of `sku`: a glass is 0.2 of a bottle."""


def full_name(item: str | None, variation: str | None) -> str | None:
    """As the exports give it."""
    return f"{item} - {variation}" if item and variation and variation != _ONLY_VARIATION else item


class SquareApi:
    def __init__(self, variables: Variables) -> None:
        token = variables.required("TOKEN", "an access token, to look up orders and SKUs")
        self._headers = {"Authorization": f"Bearer {token}", "Square-Version": VERSION}
        self._names = variables.locations()
        self.api = variables.api("https://connect.squareup.com")

    async def merchant(self) -> str | None:
        """The id of the merchant whose token this is."""

        async def look_up() -> str | None:
            with suppress(NotFound):
                return (await self.call(_MerchantAnswer, "GET", "/v2/merchants/me")).merchant.id
            return None

        return await self.api.cached("merchant", look_up)

    async def location(self, id: str) -> str:
        async def look_up() -> str:
            with suppress(NotFound):
                return (await self.call(_LocationAnswer, "GET", f"/v2/locations/{_segment(id)}")).location.name.strip()
            return id

        return self._names.get(id) or await self.api.cached(f"location {id}", look_up) or id

    async def order(self, id: str) -> Order | None:
        with suppress(NotFound):
            return (await self.call(_OrderAnswer, "GET", f"/v2/orders/{_segment(id)}")).order
        return None

    async def orders(self, locations: list[str], since: datetime) -> AsyncIterator[list[Order]]:
        """Those that have changed since then, a page at a time. Returns and exchanges are orders too."""
        query = {
            "filter": {
                "date_time_filter": {"updated_at": {"start_at": since.isoformat()}},
                "state_filter": {"states": ["OPEN", "COMPLETED"]},
            },
            "sort": {"sort_field": "UPDATED_AT", "sort_order": "ASC"},
        }
        for start in range(0, len(locations), _MAX_LOCATIONS):
            body = {"location_ids": locations[start : start + _MAX_LOCATIONS], "query": query}
            async for page in self.pages(_Orders, "POST", "/v2/orders/search", body):
                yield page.orders

    async def stocked(self, variations: Iterable[str | None]) -> dict[str | None, Stocked]:
        """What each variation takes from the stock, for those that the catalogue has or had.

        With no SKU, its name is used.
        """
        ids = set(filter(None, variations))
        objects = await self._objects(ids)
        conversions = [each.item_variation_data.stockable_conversion for each in objects.values()]
        objects |= await self._objects(
            {each.stockable_item_variation_id for each in conversions if each} - set(objects)
        )
        return {id: stocked_as(id, objects) for id in ids & objects.keys()}

    async def _objects(self, ids: set[str]) -> dict[str, CatalogObject]:
        objects: dict[str, CatalogObject] = {}
        for start in range(0, len(ids), MAX_IDS):
            part = sorted(ids)[start : start + MAX_IDS]
            body = {"object_ids": part, "include_deleted_objects": True, "include_related_objects": True}
            catalog = await self.call(Catalog, "POST", "/v2/catalog/batch-retrieve", json=body)
            objects |= {found.id: found for found in (*catalog.related_objects, *catalog.objects)}
        return objects

    async def pages(self, kind: type[_Page], method: str, path: str, request: dict[str, Any]) -> AsyncIterator[_Page]:
        while True:
            page = await self.call(kind, method, path, **{"params" if method == "GET" else "json": request})
            yield page
            if not page.cursor:
                return
            request = request | {"cursor": page.cursor}

    async def call(self, kind: type[_Answer], method: str, path: str, **options: Any) -> _Answer:
        return await self.api.patiently(lambda: self.api.call(kind, method, path, headers=self._headers, **options))


def stocked_as(id: str, objects: dict[str, CatalogObject]) -> Stocked:
    variation, share = objects[id].item_variation_data, None
    conversion = variation.stockable_conversion
    if conversion and conversion.nonstockable_quantity > 0 and conversion.stockable_item_variation_id in objects:
        variation = objects[conversion.stockable_item_variation_id].item_variation_data
        share = conversion.stockable_quantity / conversion.nonstockable_quantity
    item = objects[variation.item_id].item_data if variation.item_id in objects else ItemData()
    sku = (variation.sku or "").strip() or full_name(item.name, variation.name)
    return Stocked(sku, item.product_type in _GOODS, share)


def _segment(id: str) -> str:
    """Percent-encode an id, so that it stays one part of the path whatever it holds."""
    return quote(id, safe="").replace(".", "%2E")
