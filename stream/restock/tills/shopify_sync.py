"""Fetching a Shopify shop's orders, catalogue and stock."""

from collections.abc import AsyncIterator
from datetime import UTC, datetime, timedelta

from msgspec import Struct

from restock.contract.events import Item
from restock.tills.shopify_api import LINE, PAGE, Admin, Amount, LineFacts, Node, Page, full_name
from restock.tills.shopify_orders import Line, Order, Refund, RefundLine, add_order
from restock.tills.till import Moment, StockLevel, Translation, label
from restock.tills.variables import Variables

_DAYS_WITHOUT_SCOPE = 60
_UNPAID = ("EXPIRED", "VOIDED", "REFUNDED")
_LINE = f"{LINE} product {{ id }}"
_SHOP = "query Shop { shop { ianaTimezone } currentAppInstallation { accessScopes { handle } } }"
_ORDERS = f"""query Orders($filter: String!, $after: String) {{
  orders(first: 20, after: $after, query: $filter, sortKey: UPDATED_AT) {{ {PAGE} nodes {{
    id createdAt processedAt cancelledAt test edited displayFinancialStatus returnStatus retailLocation {{ id }}
    refunds {{ id createdAt processedAt }} lineItems(first: 10) {{ {PAGE} nodes {{ {_LINE} }} }}
  }} }}
}}"""
_MORE_LINES = f"""query MoreLines($id: ID!, $after: String) {{
  order(id: $id) {{ lineItems(first: 200, after: $after) {{ {PAGE} nodes {{ {_LINE} }} }} }}
}}"""
_REFUND = f"""query Refund($id: ID!, $after: String) {{
  refund(id: $id) {{ refundLineItems(first: 50, after: $after) {{ {PAGE} nodes {{
    id quantity restockType location {{ id }} lineItem {{ {_LINE} }}
  }} }} }}
}}"""
_VARIANTS = f"""query Variants($after: String) {{
  productVariants(first: 200, after: $after) {{ {PAGE} nodes {{
    sku title price product {{ title vendor productType status isGiftCard }}
    inventoryItem {{ id tracked unitCost {{ amount }} }}
  }} }}
}}"""
_LOCATIONS = f"""query Locations($after: String) {{
  locations(first: 250, after: $after, includeLegacy: true) {{ {PAGE} nodes {{ id }} }}
}}"""
_LEVELS = f"""query Levels($id: ID!, $after: String) {{
  location(id: $id) {{ inventoryLevels(first: 200, after: $after) {{ {PAGE} nodes {{
    item {{ id }} quantities(names: ["available", "incoming"]) {{ name quantity }}
  }} }} }}
}}"""


class _Scope(Struct):
    handle: str


class _Shop(Struct, rename="camel"):
    shop: dict[str, str]
    current_app_installation: dict[str, list[_Scope]]


class _Refund(Node, rename="camel"):
    created_at: Moment | None
    processed_at: Moment


class _RefundLine(Struct, rename="camel"):
    id: str | None
    quantity: int
    restock_type: str
    location: Node | None
    line_item: LineFacts


class _Order(Node, rename="camel"):
    created_at: Moment
    processed_at: Moment
    cancelled_at: Moment | None
    test: bool
    edited: bool
    display_financial_status: str | None
    return_status: str
    retail_location: Node | None
    refunds: list[_Refund]
    line_items: Page[LineFacts]


class _Product(Struct, rename="camel"):
    title: str
    vendor: str
    product_type: str
    status: str
    is_gift_card: bool


class _Stocked(Node, rename="camel"):
    tracked: bool
    unit_cost: Amount | None


class _Variant(Struct, rename="camel"):
    sku: str | None
    title: str
    price: float
    product: _Product
    inventory_item: _Stocked


class _Quantity(Struct):
    name: str
    quantity: int


class _Level(Struct):
    item: Node
    quantities: list[_Quantity]


class ShopifyShop:
    vendor = "shopify"

    def __init__(self, variables: Variables) -> None:
        self._admin = Admin(variables)
        self.api = self._admin.api
        self._tracked: dict[str, str] = {}
        """The SKU of each inventory item whose stock Shopify keeps."""

    async def remarks(self, since: datetime) -> list[str]:
        found = await self._admin.query(_Shop, _SHOP)
        remarks = [f"The shop's time zone is {found.shop['ianaTimezone']}."]
        scopes = [scope.handle for scope in found.current_app_installation["accessScopes"]]
        if "read_all_orders" not in scopes and datetime.now(UTC) - since > timedelta(_DAYS_WITHOUT_SCOPE):
            remarks.append(
                f"Without the scope read_all_orders, Shopify shows only {_DAYS_WITHOUT_SCOPE} days of orders. "
                "An export of orders can give the rest."
            )
        return remarks

    async def items(self) -> list[Item]:
        items = []
        async for variant in self._admin.nodes(_Variant, _VARIANTS, "productVariants"):
            product, stocked = variant.product, variant.inventory_item
            name = full_name(product.title, variant.title)
            if product.is_gift_card or not (sku := (variant.sku or "").strip() or name.strip()):
                continue
            if stocked.tracked:
                self._tracked[stocked.id] = sku
            items.append(
                Item(
                    sku=sku,
                    name=label(name),
                    supplier=label(product.vendor),
                    category=label(product.product_type),
                    price=variant.price or None,
                    unit_cost=stocked.unit_cost.amount if stocked.unit_cost else None,
                    active=product.status not in ("ARCHIVED", "DRAFT"),
                )
            )
        return items

    async def orders(self, since: datetime) -> AsyncIterator[Translation]:
        changed = f"updated_at:>='{since.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}'"
        async for found in self._admin.nodes(_Order, _ORDERS, "orders", filter=changed):
            if not found.test:
                has_changed = found.edited or found.refunds or found.return_status != "NO_RETURN"
                additions = await self._admin.additions(found.number) if has_changed else []
                is_unpaid = found.display_financial_status in _UNPAID and not additions
                out = Translation("shopify sync", came_to_nothing=bool(found.cancelled_at) or is_unpaid)
                order = await self._whole(found)
                # An order that was imported lately is news, however long ago it was sold.
                await add_order(
                    out,
                    self._admin,
                    order,
                    additions,
                    min(order.sold_at, since) if order.created_at >= since else since,
                )
                yield out

    async def _whole(self, order: _Order) -> Order:
        """The order with all its lines, in the form of its webhook, so that both give the same events."""
        lines = order.line_items.nodes
        if after := order.line_items.next:
            more = self._admin.nodes(LineFacts, _MORE_LINES, "order.lineItems", id=order.id, after=after)
            lines += [line async for line in more]
        return Order(
            order.number,
            order.created_at,
            list(map(Line.of, lines)),
            order.processed_at,
            cancelled_at=order.cancelled_at,
            location_id=order.retail_location.number if order.retail_location else None,
            refunds=[await self._refund(order.number, refund) for refund in order.refunds],
        )

    async def _refund(self, order: int, refund: _Refund) -> Refund:
        lines = [
            RefundLine(
                Node(line.id or line.line_item.id).number,
                line.quantity,
                Line.of(line.line_item),
                line.restock_type.lower(),
                line.location.number if line.location else None,
            )
            async for line in self._admin.nodes(_RefundLine, _REFUND, "refund.refundLineItems", id=refund.id)
        ]
        return Refund(refund.number, order, refund.created_at or refund.processed_at, lines, refund.processed_at)

    async def levels(self) -> AsyncIterator[StockLevel]:
        for place in [node async for node in self._admin.nodes(Node, _LOCATIONS, "locations")]:
            location = await self._admin.location(place.number)
            async for level in self._admin.nodes(_Level, _LEVELS, "location.inventoryLevels", id=place.id):
                if sku := self._tracked.get(level.item.id):
                    units = {each.name: each.quantity for each in level.quantities}
                    yield StockLevel(location, sku, datetime.now(UTC), units["available"], units["incoming"])
