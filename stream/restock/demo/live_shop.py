"""The demo's grocer with three branches, trading now: its tills, its purchasing system and its suppliers."""

import asyncio
import itertools
import time
from collections.abc import Awaitable, Callable, Iterator
from datetime import UTC, date, datetime, timedelta

import numpy as np

from restock.bus.client import Client
from restock.bus.purchasing import Purchasing
from restock.contract.arrays import Ints
from restock.contract.decisions import ReorderPoint
from restock.contract.events import Adjustment, Count, Event, Item, Order, Receipt, Recipe, Sale
from restock.demo import shop
from restock.engine.calendar import to_instant

BRANCHES = {"High Street": 10, "Riverside": 6, "Station": 4}
"""How many times the sales of the small shop each has."""
AUTOMATIC = shop.SUPPLIERS["DRK"][0]
"""The purchasing system orders from this supplier. The rest are left to the planner."""
DELIVERY_SECONDS = 60
TRANSFER_SECONDS = 15
_HISTORY_DAYS = 182
_MINIMUMS = {"HOM": 400.0}
_SERIES = [(branch, product) for branch in BRANCHES for product in (*shop.PRODUCTS, shop.BUNDLE)]
ReadPoints = Callable[[], Awaitable[list[ReorderPoint]]]


class LiveShop:
    def __init__(self, now: datetime, seed: int = 7) -> None:
        self._now, self._random = now, np.random.default_rng(seed)
        self._ids = (f"till-{number}" for number in itertools.count())
        self._demand = np.array([BRANCHES[branch] * shop.demand_of(product) for branch, product in _SERIES])

    def _sales_on(self, day: date) -> Ints:
        """The small shop's last week stands for this week, and for every later one."""
        days_ago = (self._now.date() - day).days
        weeks_ago = max((days_ago + day.weekday() - self._now.weekday()) // 7, 0)
        demand = self._demand[:, day.weekday() - 7 * (weeks_ago + 1)] * self._random.gamma(60, 1 / 60, len(_SERIES))
        for at, (branch, product) in enumerate(_SERIES):
            if (branch, days_ago) == ("Station", 3):  # A street festival.
                demand[at] *= 2.4
            if (branch, product.sku, days_ago) == ("High Street", "PAN-02", 2):  # A restaurant's order.
                demand[at] *= 3.5
        return self._random.poisson(demand)

    def history(self) -> tuple[list[Event], list[int]]:
        """Events up to last night, and their arrivals."""
        events: list[Event] = list(_items())
        noon = self._now.replace(hour=12, minute=0, second=0, microsecond=0)
        arrivals = [to_instant(noon - timedelta(_HISTORY_DAYS))] * len(events)
        for moment in (noon - timedelta(days) for days in range(_HISTORY_DAYS, 0, -1)):
            sales = [self._sale(at, sold) for at, sold in enumerate(self._sales_on(moment.date()).tolist()) if sold]
            events += sales
            arrivals += [to_instant(moment)] * len(sales)
        return events, arrivals

    def opening(self) -> list[Event]:
        """An order that is late, this morning's counts, and a sale from a till whose date is wrong."""
        placed, due = ((self._now - timedelta(days)).isoformat() for days in (12, 2))
        events: list[Event] = [
            Order(location="Riverside", sku="PAN-05", order_id="PO-1033", quantity=600, time=placed, due=due)
        ]
        for branch, product in _SERIES:
            days = product.days_in_stock * self._random.uniform(0.9, 2.2)
            if (branch, product.sku) != ("Station", shop.UNCOUNTED) and product != shop.BUNDLE:
                events.append(
                    Count(location=branch, sku=product.sku, on_hand=round(BRANCHES[branch] * product.daily * days))
                )
        for product in shop.VIA_THE_WAREHOUSE:
            units = product.pack * round(sum(BRANCHES.values()) * product.daily * 5 / product.pack)
            events.append(Count(location=shop.WAREHOUSE, sku=product.sku, on_hand=units))
        return [*events, Sale(id="old-1", location="Station", sku="SNK-01", quantity=1, time="2001-01-01T09:30")]

    def _sale(self, at: int, quantity: int) -> Sale:
        branch, product = _SERIES[at]
        return Sale(id=next(self._ids), location=branch, sku=product.sku, quantity=quantity, price=product.price)

    async def trade(self, client: Client, read_points: ReadPoints, purchasing: Purchasing) -> None:
        """Until cancelled."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._sell(client))
            tasks.create_task(self._transfer(client, read_points))
            tasks.create_task(purchasing.run(client, lambda trigger: trigger.supplier == AUTOMATIC))
            tasks.create_task(_deliver(client, purchasing))

    async def _sell(self, client: Client) -> None:
        """A sale a second until the day's demand is met, and larger ones if it would not be by midnight."""
        today, left = None, np.zeros(0, np.int64)
        while True:
            now = datetime.now(UTC)
            if now.date() != today:
                today, left = now.date(), self._sales_on(now.date())
            seconds = 86_400 - now.timestamp() % 86_400
            units = min(int(left.sum()), max(2, int(2 * left.sum() / seconds)))
            sold = self._random.multivariate_hypergeometric(left, units)
            left -= sold
            await client.publish(self._sale(at, int(sold[at])) for at in np.flatnonzero(sold).tolist())
            await asyncio.sleep(1)

    async def _transfer(self, client: Client, read_points: ReadPoints) -> None:
        """Sales take days to reach a reorder point. So stock is sent away too, which is no demand, to get there now."""
        while True:
            await asyncio.sleep(TRANSFER_SECONDS)
            points = await read_points()
            spare = [(point, (point.position or 0) - point.reorder_point) for point in points if point.status == "ok"]
            if able := [
                (point, units) for point, units in spare if 0 < units < (point.on_hand or 0) - point.daily_demand
            ]:
                point, units = able[self._random.integers(len(able))]
                await client.publish(
                    [Adjustment(id=next(self._ids), location=point.location, sku=point.sku, quantity=-units)]
                )


async def _deliver(client: Client, purchasing: Purchasing) -> None:
    """What the purchasing system or the planner ordered."""
    approved = []
    async with client.orders() as feed:
        while True:
            approved += await feed.poll()
            due = time.time() - DELIVERY_SECONDS
            for order in purchasing.open_orders():
                if datetime.fromisoformat(order.placed).timestamp() < due:
                    purchasing.receive(order.id, "note-1")
            while approved and approved[0].time.timestamp() < due:
                each = approved.pop(0)
                id, location = each.order_id, each.location
                await client.publish(
                    [Receipt(id=id, location=location, sku=each.sku, quantity=each.quantity, order_id=id)]
                )


def _items() -> Iterator[Item | Recipe]:
    yield Item(sku=shop.BUNDLE.sku, name=shop.BUNDLE.name, price=shop.BUNDLE.price)
    yield Recipe(sku=shop.BUNDLE.sku, components=shop.IN_THE_BUNDLE)
    for branch, product in itertools.product(BRANCHES, shop.VIA_THE_WAREHOUSE):
        yield Item(location=branch, sku=product.sku, source=shop.WAREHOUSE, lead_time_days=shop.SHIPPING_DAYS)
    for product in shop.PRODUCTS:
        supplier, lead_time = shop.SUPPLIERS[group := product.sku[:3]]
        yield Item(
            sku=product.sku,
            name=product.name,
            category=shop.CATEGORIES[group],
            supplier=supplier,
            lead_time_days=lead_time,
            pack_size=product.pack,
            price=product.price,
            unit_cost=round(0.6 * product.price, 2),
            min_order_value=_MINIMUMS.get(group),
        )
