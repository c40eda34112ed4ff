"""A Square order as events, whether a webhook pointed to it or it was fetched."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from restock.contract.events import Return, Sale
from restock.files.sales.not_demand import is_charge
from restock.tills.square_api import Line, Order, Stocked, full_name
from restock.tills.till import Translation


def variations_in(orders: Iterable[Order]) -> set[str | None]:
    return {line.catalog_object_id for order in orders for line in (*order.line_items, *_returned(order))}


def _returned(order: Order) -> list[Line]:
    return [line for each in order.returns for line in each.return_line_items]


def add_order(
    out: Translation,
    order: Order,
    location: str,
    catalog: Mapping[str | None, Stocked],
    since: datetime,
    sold_at: datetime | None = None,
) -> None:
    """Add an order's sales and returns. A refund is an order of its own, with `returns`. An exchange has lines too."""
    sold = order.line_items if order.is_sold and order.paid_at >= since else []
    returned = _returned(order) if order.created_at >= since else []
    for place, line in enumerate((*sold, *returned), 1):
        stocked, name = catalog.get(line.catalog_object_id, Stocked(None)), full_name(line.name, line.variation_name)
        if line.item_type != "ITEM" or not stocked.is_goods or is_charge(name or ""):
            continue
        quantity = round(line.quantity * (stocked.share or 1), 6)
        fields: dict[str, Any] = {"id": f"square:{order.id}:{line.uid or place}", "location": location}
        if place > len(sold):
            out.add(Return, place, name, stocked.sku, time=order.created_at.isoformat(), quantity=quantity, **fields)
        else:
            # The price of a glass says nothing of that of a bottle.
            price, time = None if stocked.share else line.base_price_money.major or None, sold_at or order.paid_at
            out.add(Sale, place, name, stocked.sku, time=time.isoformat(), quantity=quantity, price=price, **fields)
