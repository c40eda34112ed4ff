"""Whose day it is, and when the supplier delivers."""

from restock.contract.events import Delivery, Item
from restock.contract.settings import Location
from restock.views.order_list import order_list
from tests.engine.shop import Shop, at, on


def test_the_last_order_before_a_suppliers_holiday_lasts_until_after_it(shop):
    shop.count(100, 500)
    assert not order_list(shop.engine)
    (trigger,) = shop.send(100, Item(sku="A", supplier_holidays=f"{on(108)} to {on(128)}")).triggers
    assert 500 + trigger.quantity >= 35 * 20


def test_each_location_plans_from_its_own_date():
    zones = {"west": Location(timezone="America/Los_Angeles"), "east": Location(timezone="Pacific/Auckland")}
    shop = Shop(locations=zones)
    for day in range(14):
        for location in zones:
            shop.sell(day + 0.5, 20, location=location)
    for location in zones:
        shop.count(14.25, 0, location=location)
    assert {line.location: line.needed_by for line in order_list(shop.engine)} == {"west": on(13), "east": on(14)}
    shop.tick(14.5)
    assert {line.location: line.needed_by for line in order_list(shop.engine)} == {"west": on(14), "east": on(15)}


def test_a_new_supplier_does_not_inherit_the_old_ones_delays(shop):
    punctual = shop.point().reorder_point
    late = [Delivery(id=str(day), sku="A", ordered=at(day), received=at(day + 30)) for day in range(10, 60, 10)]
    shop.send(100, Item(sku="A", supplier="Slow"), *late)
    shop.trade(range(100, 101), steady=True)
    assert shop.point().reorder_point > punctual + 10 * 20
    shop.send(101, Item(sku="A", supplier="New"))
    assert shop.point().reorder_point < punctual + 10
    shop.trade(range(101, 102), steady=True)
    assert shop.point().reorder_point < punctual + 10
