"""Fetching a Square seller's orders, catalogue and stock."""

from collections.abc import AsyncIterator
from datetime import UTC, datetime

from msgspec import Struct, field

from restock.contract.events import Item
from restock.tills.lookups import Busy, LookupFailed
from restock.tills.square_api import (
    Catalog,
    CatalogObject,
    Count,
    Location,
    Page,
    SquareApi,
    Stocked,
    full_name,
    stocked_as,
)
from restock.tills.square_orders import add_order, variations_in
from restock.tills.till import StockLevel, Translation, label
from restock.tills.variables import Variables


class _Locations(Struct):
    locations: list[Location] = []


class _Counts(Page):
    counts: list[Count] = field(default_factory=list)


class _Vendor(Struct):
    id: str
    name: str | None = None


class _Vendors(Page):
    vendors: list[_Vendor] = field(default_factory=list)


class SquareShop:
    vendor = "square"

    def __init__(self, variables: Variables) -> None:
        self._square = SquareApi(variables)
        self.api = self._square.api
        self._locations: list[str] = []
        self._vendors: dict[str | None, str | None] = {}
        self._objects: dict[str, CatalogObject] = {}
        self._stocked: dict[str | None, Stocked] = {}

    async def remarks(self, since: datetime) -> list[str]:
        locations = (await self._square.call(_Locations, "GET", "/v2/locations")).locations
        self._locations = [location.id for location in locations]
        zones = sorted({location.timezone for location in locations if location.timezone})
        remarks = [f"The shop's time zone is {' or '.join(zones)}."] if zones else []
        try:
            request = {"filter": {"status": ["ACTIVE", "INACTIVE"]}}
            async for page in self._square.pages(_Vendors, "POST", "/v2/vendors/search", request):
                self._vendors |= {vendor.id: vendor.name for vendor in page.vendors}
        except Busy:
            raise
        except LookupFailed as error:
            remarks.append(f"Suppliers were not fetched, which needs the permission VENDOR_READ: {error}.")
        return remarks

    async def items(self) -> list[Item]:
        async for page in self._square.pages(Catalog, "GET", "/v2/catalog/list", {"types": "ITEM,CATEGORY"}):
            self._objects |= {found.id: found for found in page.objects}
        variations = [(item.item_data, each) for item in self._objects.values() for each in item.item_data.variations]
        self._objects |= {each.id: each for _, each in variations}
        items = []
        for item, each in variations:
            stocked = self._stocked[each.id] = stocked_as(each.id, self._objects)
            if stocked.sku and stocked.is_goods and stocked.share is None:
                variation = each.item_variation_data
                supply = next(iter(variation.vendor_information), None)
                category = item.reporting_category or next(iter(item.categories), None)
                group = self._objects.get(category.id) if category else None
                items.append(
                    Item(
                        sku=stocked.sku,
                        name=label(full_name(item.name, variation.name)),
                        supplier=label(self._vendors.get(supply.vendor_id)) if supply else None,
                        supplier_sku=label(supply.vendor_code) if supply else None,
                        category=label(group.category_data.name) if group else None,
                        price=variation.price_money.major or None,
                        unit_cost=supply.unit_cost_money.major if supply and supply.unit_cost_money else None,
                        active=not item.is_archived,
                    )
                )
        return items

    async def orders(self, since: datetime) -> AsyncIterator[Translation]:
        async for orders in self._square.orders(self._locations, since):
            self._stocked |= await self._square.stocked(variations_in(orders) - self._stocked.keys())  # deleted since
            for order in orders:
                out = Translation("square sync")
                add_order(out, order, await self._square.location(order.location_id), self._stocked, since)
                yield out

    async def levels(self) -> AsyncIterator[StockLevel]:
        """Yield the stock of each tracked item. Square also keeps the last count of items that it no longer tracks."""
        request = {"states": ["IN_STOCK"], "limit": 1000}
        async for page in self._square.pages(_Counts, "POST", "/v2/inventory/counts/batch-retrieve", request):
            for count in page.counts:
                found, stocked = self._objects.get(count.catalog_object_id), self._stocked.get(count.catalog_object_id)
                is_tracked = found and found.item_variation_data.is_tracked_at(count.location_id)
                if is_tracked and stocked and stocked.sku and stocked.share is None:
                    location = await self._square.location(count.location_id)
                    yield StockLevel(location, stocked.sku, datetime.now(UTC), count.quantity)
