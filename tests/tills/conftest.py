from itertools import permutations

import pytest

from restock.contract.events import Order
from restock.web.webhooks import configured_tills
from tests.engine.shop import Shop, at, sold_by_period
from tests.tills.vendors import running_vendors


@pytest.fixture
def vendors():
    with running_vendors() as vendors:
        vendors.shopify_has()
        yield vendors


@pytest.fixture
async def translate(vendors):
    """Each webhook goes to a till made afresh, as if the server had just restarted."""

    async def translate(headers, body, **settings):
        name = "shopify" if "x-shopify-topic" in headers else "square"
        till = configured_tills(vendors.environment | settings)[name]
        try:
            assert till.is_genuine(headers, body)
            return await till.translate(headers, body)
        finally:
            await till.api.close()

    return translate


@pytest.fixture
def books():
    """What the engine makes of these translations, for a series that had 50 in stock and 30 on order.

    Returns the day's demand, the stock, and what is still on order. Nothing may be rejected.
    """

    def books(translations, location="main", sku="A"):
        shop = Shop()
        shop.count(0, 50, sku, location=location)
        shop.send(
            0, Order(location=location, sku=sku, order_id="po", quantity=30, time=at(0), due=at(0), placed_earlier=True)
        )
        for translation in translations:
            shop.send(0.9, *translation.events)
        point = shop.point(sku, location)
        shop.tick(1)
        assert shop.rejected == []
        return float(sold_by_period(shop.engine)[0, -1]), point.on_hand, point.on_order

    return books


@pytest.fixture
def in_any_order(translate, books):
    """The books, which must be the same for every order of arrival, and with everything delivered twice."""

    async def run(*webhooks, **series):
        translations = [await translate(*webhook) for webhook in webhooks]
        (result,) = {books(each * 2, **series) for each in permutations(translations)}
        return result

    return run
