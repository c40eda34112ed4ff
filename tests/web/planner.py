"""A running installation, with two shards on Kafka, and a month of history, for tests of the read API and the page."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple
from urllib.parse import quote

import httpx

from tests.live.rig import Installation, arriving, count, days_ago, eventually, sale
from tests.web.serving import serving

VIEWS = (
    *("/", "/overview", "/attention", "/attention?list=held-back", "/orders", "/on-order", "/items", "/unusual"),
    *("/item?location=main&sku=S1", "/activity", "/suppliers", "/locations", "/feeds"),
)
ODD_NAMES = ["<script>alert(1)</script>", "=1+1", "a:b/c", "50% \"off\" & 'more'?#", "tab\tand\nbreak", "Ünï 茶", "007"]


class Site(NamedTuple):
    live: Installation
    client: httpx.Client

    def listed(self, path, **filters):
        """Every item of a list, or None while it is being filled."""
        items, after = [], ""
        while after is not None:
            answer = self.client.get(path, params=filters | {"after": after})
            if answer.status_code == 503:
                return None
            page = answer.raise_for_status().json()
            items, after = items + page["items"], page["next"]
        return items

    def point(self, sku, location="main"):
        return self.client.get(f"/reorder-points/{quote(location, safe='')}/{quote(sku, safe='')}")

    def settle(self):
        """Wait until the lists show every event sent."""
        self.live.settle()
        since = days_ago(0).isoformat()

        def is_fresh():
            said = self.client.get("/triggers?limit=1").json().get("freshness")
            return said and said["checked_at"] > since and said["updating"] == 0

        eventually(is_fresh, "the lists to catch up", 60)

    def ordered(self, sku):
        """The quantities on `restock.orders`."""
        self.live.settle()
        return [order["quantity"] for order in self.live.read("orders") if order["sku"] == sku]

    def purchase_order(self, number):
        self.live.settle()
        return self.client.get(f"/purchase-orders/{quote(number, safe='')}").raise_for_status().json()

    @contextmanager
    def engine_away(self):
        """A data folder's server goes on serving the page, and applies nothing, as during a rebuild."""
        self.settle()
        with ThreadPoolExecutor(1) as pool:  # The browser's driver has this thread's loop.
            loop, rebuilding = asyncio.new_event_loop(), self.live.log.rebuilding()
            pool.submit(loop.run_until_complete, rebuilding.__aenter__()).result()
            try:
                yield
            finally:
                pool.submit(loop.run_until_complete, rebuilding.__aexit__(None, None, None)).result()
                loop.close()

    def stock(self, sku, on_hand, location="main", **terms):
        """A new series that is expected to sell ten a day."""
        item = {"type": "item", "sku": sku, "location": location, "expected_daily_demand": 10, **terms}
        self.live.send(item, count(sku, on_hand, location=location))


def history(series, sold=lambda location, sku, day: 10):
    """Sales for each of the last 30 days, with their headers."""
    for day in range(30, 0, -1):
        sales = [sale(sku, f"day {day}", sold(location, sku, day), location=location) for location, sku in series]
        yield [each for each in sales if each["quantity"]], arriving(days_ago(day))


@contextmanager
def running(live, days):
    with live, serving(live) as client:
        if isinstance(live, Installation):
            live.worker("--partitions", 2).ready()
        for events, headers in [*days, ([{"type": "tick"}], {})]:
            live.send(*events, headers=headers)
        site = Site(live, client)
        site.settle()
        yield site
