"""The owner's figures, and a series' months."""

from datetime import date

import numpy as np
import pytest

from restock.contract.events import Adjustment, Item, Review
from restock.engine import snapshot
from restock.engine.recent import ONE_OFF
from restock.views.figures import figures
from restock.views.months import by_month
from tests.engine.shop import Shop, at, on


def test_lost_sales_are_the_demand_of_days_with_an_empty_shelf_and_a_one_off_is_none():
    shop = Shop()
    shop.send(0, Item(sku="A", price=3))
    shop.trade(range(70), skus="AB", steady=True)
    shop.count(70, 60)
    shop.trade(range(70, 73), skus="AB", steady=True).trade(range(73, 76), skus="B", steady=True)
    shop.send(76, Review(sku="B", date=at(74), verdict="one_off"))
    before, week = figures(shop.trade([76], skus="B", steady=True).engine, 0, on(63)).weeks
    assert (before.starts, before.sold, before.lost) == (on(63), 280, 0)
    assert before.error < 0.03 * before.judged
    assert (week.sold, week.lost, week.lost_value) == (200, pytest.approx(80, rel=0.1), pytest.approx(240, rel=0.1))
    assert shop.engine.past(np.array([1]))["flags"][0, -3] & ONE_OFF


def test_stock_overstock_and_waste_are_valued_at_cost():
    shop = Shop()
    shop.send(0, Item(sku="A", unit_cost=2), Item(sku="B", unit_cost=3, shelf_life_days=30))
    shop.trade(range(30), skus="ABC", steady=True)
    for sku, on_hand in (("A", 5000), ("B", 100), ("C", 7)):
        shop.count(30, on_hand, sku)
    shop.send(30.1, *(Adjustment(sku=sku, id="1", quantity=-10) for sku in "AB"))
    shop.count(30.5, 85, "B")
    found, needed = figures(shop.engine, 0, date.min), shop.point().order_up_to + 56 * 20
    assert (found.stock.value, found.stock.uncosted) == (2 * 4990 + 3 * 85, 1)
    assert found.stock.overstock == pytest.approx(2 * (4990 - needed), rel=0.01)
    assert [(each.day, each.units, each.value) for each in found.waste if each.units] == [(on(30), 15, 45)]


@pytest.mark.parametrize("period", ["day", "week"])
def test_the_coming_months_stand_beside_those_of_last_year_that_the_sales_cover(period):
    shop = Shop(period=period).trade(range(371), steady=True)  # 6 January 2025 to 11 January 2026
    ((ahead, before),) = by_month(snapshot.load(snapshot.dump(shop.engine)).state, np.array([0]))
    assert np.isnan(before[0]) and before[1:].tolist() == pytest.approx([20 * n for n in (28, 31, 30, 31, 30)])
    assert ahead.tolist() == pytest.approx([20 * n for n in (31, 28, 31, 30, 31, 30)], rel=0.08)
