"""Goods that expire. The shop sells 20 a day."""

import pytest

from restock.contract.events import Count, Item
from restock.views.order_list import order_list
from restock.views.prospects import prospects
from restock.views.warnings import expiring
from tests.engine.shop import on, receipt

BREAD = {"shelf_life_days": 2, "lead_time_days": 0, "review_days": 1}


def lot(on_hand, last_day):
    return Count(sku="A", on_hand=on_hand, expires=str(on(last_day)))


def unsold(shop):
    return [(each.expires, each.quantity) for each in expiring(prospects(shop.engine))]


def test_two_day_bread_is_not_bought_for_longer_than_it_keeps(shop):
    shop.send(100, Item(sku="A", shelf_life_days=2))
    (trigger,) = shop.count(100, 0).triggers
    assert 40 <= trigger.quantity <= 55


def test_the_more_a_wasted_unit_costs_the_fewer_are_bought(shop):
    shop.count(100, 0)
    quantities = []
    for cost in (0.1, 1, 10):
        shop.send(100, Item(sku="A", stockout_cost=1, unit_cost=cost, **BREAD | {"shelf_life_days": 1}))
        quantities += [line.quantity for line in order_list(shop.engine)]
    assert quantities[0] > 22 > quantities[1] > 17 > quantities[2]


def test_expired_stock_is_no_supply_and_is_listed(shop):
    shop.send(100, lot(900, 99), lot(100, 200))
    shop.tick(100.1)
    (trigger,) = shop.triggers
    assert (trigger.position, shop.point().on_hand) == (100, 1000)
    assert unsold(shop) == [(on(99), 900)]


def test_the_first_lot_of_a_count_raises_no_trigger_before_the_rest_has_come(shop):
    shop.send(100, lot(10, 150))
    shop.send(100 + 20 / 86400, lot(900, 200))
    shop.tick(100.1)
    assert (shop.triggers, shop.point().on_hand) == ([], 910)


def test_the_oldest_lot_sells_first_and_what_is_left_of_it_is_foreseen(shop):
    shop.send(100, lot(300, 104), lot(300, 200))
    ((expires, quantity),) = unsold(shop)
    assert (expires, quantity) == (on(104), pytest.approx(200, abs=5))
    shop.trade(range(100, 105), steady=True)
    assert unsold(shop) == [(on(104), 200)]
    assert shop.point().position - shop.point().on_order == 300


def test_with_no_dates_ages_come_from_the_receipts(shop):
    shop.send(100, Item(sku="A", **BREAD))
    shop.count(100, 0)
    shop.send(100.2, receipt(70))
    shop.trade(range(100, 102), steady=True)
    assert unsold(shop) == [(on(101), 30)]
    assert order_list(shop.engine)[0].quantity >= 20
