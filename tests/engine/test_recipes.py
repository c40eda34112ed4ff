from functools import cache

import numpy as np
import pytest

from restock.contract.events import Adjustment, Count, Plan, Recipe, Return, Sale, Void
from restock.engine import snapshot
from restock.views.order_list import order_list
from tests.engine.shop import Shop, at, on

LOAF = Recipe(id="loaf", sku="loaf", components={"dough": 0.5, "bag": 1})
DOUGH = Recipe(sku="dough", components={"flour": 0.6})


def bakery(*counted):
    shop = Shop()
    shop.send(0, LOAF, DOUGH, *(Count(sku=sku, on_hand=100) for sku in ("flour", "bag", *counted)))
    return shop


def stock(shop, *skus):
    return [shop.point(sku).on_hand for sku in skus or ("flour", "bag")]


def sale(quantity=10, id="s", **fields):
    return Sale(id=id, sku="loaf", quantity=quantity, **fields)


def test_a_baker_gets_a_flour_order_and_none_for_loaves():
    shop = Shop()
    shop.send(0, LOAF, DOUGH)
    shop.trade(range(50), rate=100, skus=["loaf"]).count(50, 20, "flour")
    assert shop.point("flour").daily_demand == pytest.approx(30, rel=0.1)
    assert [line.sku for line in order_list(shop.engine)] == [trigger.sku for trigger in shop.triggers] == ["flour"]
    assert (shop.point("loaf").status, shop.point("bag").status) == ("recipe", "uncounted")


def test_a_sale_takes_its_components_once_and_a_void_puts_them_back():
    shop = bakery()
    shop.send(1, sale(), sale())
    shop.engine = snapshot.load(snapshot.dump(shop.engine))
    shop.send(2, sale(), sale(11))
    assert (stock(shop), len(shop.rejected)) == ([97, 90], 1)
    shop.send(3, *[Void(of="sale", id="s", sku="loaf")] * 2)
    assert (stock(shop), len(shop.rejected)) == ([100, 100], 1)


def test_returns_and_waste_follow_the_recipe():
    shop = bakery()
    shop.send(1, sale(), Return(id="r", sku="loaf", quantity=10), Adjustment(id="w", sku="loaf", quantity=-20))
    assert stock(shop) == [94, 80]


@pytest.mark.parametrize(("stocked", "left"), [("loaf", [90, 100, 100]), ("dough", [95, 100, 90])])
def test_a_parent_that_is_stocked_itself_is_demand_but_takes_no_components(stocked, left):
    shop = bakery(stocked)
    shop.send(1.5, sale(), sale(id="slip"), Void(of="sale", id="slip", sku="loaf"))
    assert (stock(shop, stocked, "flour", "bag"), shop.rejected) == (left, [])
    shop.tick(2)
    assert shop.engine.past(shop.engine.state.series.select(None, "flour"))["sold"][0, -1] == 3


def test_a_sale_goes_by_the_recipe_in_force_when_it_was_made():
    shop = bakery()
    shop.send(
        2, Recipe(id="two", sku="loaf", components={"bag": 2}), Recipe(sku="loaf", components={}, start=str(on(5)))
    )
    shop.send(3, sale(id="late", time=at(1)), sale(1))
    shop.send(4, Void(of="recipe", sku="loaf", id="two"), sale(id="after"))
    shop.send(5, sale(id="bought in"))
    assert (stock(shop), shop.rejected) == ([94, 78], [])


def test_a_cycle_is_refused_by_name():
    shop = bakery()
    shop.send(1, Recipe(sku="flour", components={"loaf": 1}), sale())
    assert shop.rejected == ["the recipes would form a cycle: flour uses loaf uses dough uses flour"]
    assert stock(shop) == [97, 90]


def test_another_shards_components_are_handed_on():
    shop, other = Shop(), bakery()
    shop.engine.own_only(lambda sku: sku in ("loaf", "bag"))
    uses = [use for _, use in shop.send(1, LOAF, DOUGH, sale(), sale()).uses]
    other.send(1, *uses)
    assert {sku for _, sku in shop.engine.series} == {"loaf", "bag"}
    assert stock(other) == [97, 100]


@cache
def _trading():
    shop = Shop()
    shop.send(0, LOAF, DOUGH, Recipe(sku="bun", components={"flour": 0.2}))
    return snapshot.dump(shop.trade(range(56), rate=100, skus=["loaf", "bun"], steady=True).engine)


def trading():
    """On day 56 loaves use 30 of flour a day, and buns 20."""
    shop = Shop()
    shop.engine = snapshot.load(_trading())
    return shop


def plan(sku="loaf", first=56, last=69, **fields):
    return Plan(id="p", sku=sku, start=str(on(first)), end=str(on(last)), **fields)


def a_day(shop, sku="flour"):
    """The mean forecast for the next week."""
    return shop.engine.forecast(np.array([shop.engine.series.index(("main", sku))]), 7).mean.mean()


@pytest.mark.parametrize(
    ("plans", "flour", "bags"),
    [
        ([plan(uplift=2)], 80, 200),
        ([plan(daily_demand=300)], 110, 300),
        ([plan(daily_demand=0)], 20, 0),
        ([plan(uplift=2), plan("bun", daily_demand=50)], 70, 200),
        ([plan(uplift=2), plan("dough", uplift=3)], 110, 200),
        ([plan(uplift=2), plan("flour", daily_demand=7)], 7, 200),
        ([plan(uplift=2, location="elsewhere")], 50, 100),
        ([plan(uplift=2, first=63)], 50, 100),
    ],
)
def test_a_plan_reaches_the_parents_share_of_each_component_until_it_is_voided(plans, flour, bags):
    shop = trading()
    before = a_day(shop), a_day(shop, "bag")
    shop.send(56.1, *plans)
    shop.engine = snapshot.load(snapshot.dump(shop.engine))
    assert (a_day(shop), a_day(shop, "bag")) == pytest.approx((flour, bags), rel=0.04)
    shop.send(56.2, *(Void(of="plan", id="p", sku=each.sku, location=each.location) for each in plans))
    assert (a_day(shop), a_day(shop, "bag"), shop.rejected) == (*before, [])


def test_a_baker_who_plans_double_bread_is_told_to_buy_flour_and_its_level_is_the_same_afterwards():
    shop = trading()
    assert not shop.count(56, shop.point("flour").reorder_point + 50, "flour").triggers
    assert [each.sku for each in shop.send(56.1, plan(uplift=2, last=76)).triggers] == ["flour"]
    shop.count(56.2, 10_000, "flour")
    for day in range(56, 77):
        shop.sell(day + 0.4, 200, "loaf")
        shop.trade([day], rate=100, skus=["bun"], steady=True)
        if day == 68:
            assert a_day(shop) == pytest.approx(80, rel=0.04)
    assert (a_day(shop), shop.anomalies) == (pytest.approx(50, rel=0.04), [])


def test_a_plan_for_months_ahead_follows_its_parents_share_as_that_changes():
    shop = trading()
    shop.send(56.1, plan(uplift=2, first=150, last=156))
    shop.trade(range(56, 91), rate=100, skus=["bun"], steady=True)
    flour = shop.engine.forecast(np.array([shop.engine.series.index(("main", "flour"))]), 70).mean[0]
    assert flour[59:66].sum() == pytest.approx(flour[52:59].sum(), rel=0.1)


def test_a_launch_reaches_components_whether_its_recipe_comes_first_or_last():
    shop = trading()
    shop.send(56.1, plan("pie", daily_demand=10), Count(sku="tin", on_hand=0))
    shop.send(56.2, Recipe(id="pie", sku="pie", components={"flour": 2, "tin": 1}))
    assert (a_day(shop), a_day(shop, "tin")) == pytest.approx((70, 10), rel=0.04)
    assert [trigger.sku for trigger in shop.triggers] == ["tin"]
    shop.send(56.3, Void(of="recipe", id="pie", sku="pie"))
    assert (a_day(shop), shop.point("tin").daily_demand) == pytest.approx((50, 0), rel=0.04)
