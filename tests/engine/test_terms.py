"""How a series' terms bear on its orders."""

import pytest

from restock.contract.events import Item
from restock.contract.settings import GroupTerms
from tests.engine.shop import Shop, at


def test_a_discontinued_item_is_not_ordered(shop):
    shop.send(100, Item(sku="A", active=False))
    assert not shop.count(100, 0).triggers
    assert shop.point().status == "inactive"


def test_a_longer_lead_time_raises_a_trigger_at_once(shop):
    shop.count(100, 400)
    (trigger,) = shop.send(100.1, Item(sku="A", lead_time_days=21, supplier="Mill")).triggers
    assert trigger.reorder_point > 28 * 20
    assert trigger.supplier == "Mill"


def test_the_most_specific_setting_stands_and_of_those_the_latest():
    shop = Shop(
        lead_time_days=1,
        review_days=1,
        cover_days=1,
        pack_size=1,
        categories={"bread": GroupTerms(lead_time_days=2, review_days=2, cover_days=2)},
        suppliers={"Mill": GroupTerms(lead_time_days=3, review_days=3)},
    )
    shop.send(5, Item(location="main", sku="A", min_order=6), Item(sku="A", category="bread", supplier="Mill"))
    shop.send(6, Item(sku="A", lead_time_days=4, min_order=5), Item(sku="A", lead_time_days=9, time=at(2)))
    item = shop.engine.item(0)
    assert (item.pack_size, item.cover_days, item.review_days, item.lead_time_days, item.min_order) == (1, 2, 3, 4, 6)


@pytest.mark.parametrize(("daily", "unit"), [(40.37, 1), (0.537, 0.1), (0.0123, 0.001)])
def test_goods_sold_by_weight_are_ordered_in_round_amounts(daily, unit):
    shop = Shop().trade(range(60), rate=daily, steady=True)
    (trigger,) = shop.count(60, 0.0123 * daily).triggers
    units = round(trigger.quantity / unit, 6)
    assert units == int(units) and 14 * daily < trigger.quantity < 16 * daily


def test_orders_are_whole_units_unless_the_series_sells_fractions():
    shop = Shop().trade(range(60), rate=0.35, steady=True)
    (trigger,) = shop.count(60, 1).triggers
    assert 5 < trigger.quantity < 12
    assert trigger.quantity % 1 != 0


@pytest.mark.parametrize("rate", [0.5, 20])
def test_a_stray_fraction_leaves_orders_whole_and_the_forecast_much_as_it_was(rate):
    clean, stray = (Shop().trade(range(60), rate=rate) for _ in range(2))
    stray.sell(60.2, 0.35)
    usual, quantity = (shop.trade([60], rate=rate).count(61, 0).triggers[0].quantity for shop in (clean, stray))
    assert quantity % 1 == 0
    assert quantity == pytest.approx(usual, abs=3)
