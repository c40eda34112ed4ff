"""The order list and its companions."""

import pytest

from restock.contract.events import Item, Order
from restock.views.order_list import order_list
from restock.views.surplus import surplus
from tests.engine.shop import Shop, at, on


@pytest.fixture
def shop():
    return Shop().trade(range(100), skus="ABC", steady=True)


def test_the_most_money_at_risk_comes_first(shop):
    shop.send(100, Item(sku="A", price=1), Item(sku="B", price=10), Item(sku="C", price=10))
    for sku, on_hand in (("A", 0), ("B", 200), ("C", 1000)):
        shop.count(100, on_hand, sku)
    b, a = order_list(shop.engine)
    assert (b.sku, a.sku) == ("B", "A")
    assert b.money_at_risk == pytest.approx(10 * (280 - 200), rel=0.1)
    assert (a.needed_by, a.stockout_chance) == (on(100), 1)
    assert b.needed_by in (on(109), on(110))
    assert b.stockout_chance < 0.05


def test_a_line_explains_demand_safety_stock_position_rounding_and_risk(shop):
    shop.send(100, Item(sku="A", pack_size=250, price=2), Order(sku="A", order_id="1", quantity=30, due=at(102)))
    shop.count(100, 220)
    (line,) = order_list(shop.engine)
    for words in (
        "will sell in 14 days",
        "safety stock of",
        "The position is 250 (220 on hand, 30 on order)",
        "rounded up to 250 for packs of 250",
        f"Stock lasts until {on(112)}",
        "before this order arrives is under 1%",
        f"{line.money_at_risk:,.2f}",
    ):
        assert words in line.reason


def test_a_part_order_leaves_a_line_in_whole_packs_only_while_the_position_is_under_the_point(shop):
    shop.send(100, Item(sku="A", pack_size=12))
    (trigger,) = shop.count(100, 250).triggers
    shop.send(100, Order(sku="A", order_id="1", quantity=25))
    assert [line.quantity for line in order_list(shop.engine)] == [trigger.quantity - 24]
    shop.send(100, Order(sku="A", order_id="2", quantity=100))
    assert order_list(shop.engine) == []


def test_the_list_names_the_suppliers_next_order_day(shop):
    shop.send(100, Item(sku="A", order_days="fri"))
    shop.count(100, 0)
    assert order_list(shop.engine)[0].order_on == on(102)


def supplied(shop, minimum):
    shop.send(100, *(Item(sku=sku, supplier="Mill", unit_cost=1, min_order_value=minimum) for sku in "ABC"))
    for sku, on_hand in (("A", 250), ("B", 350), ("C", 1500)):
        shop.count(100, on_hand, sku)
    return {line.sku: line for line in order_list(shop.engine)}


def test_an_order_under_the_suppliers_minimum_is_filled_with_what_is_needed_soonest(shop):
    lines = supplied(shop, 300)
    assert lines.keys() == {"A", "B"}
    assert sum(line.quantity for line in lines.values()) == 300
    assert lines["B"].top_up == lines["B"].quantity > lines["A"].top_up
    assert "minimum order value" in lines["B"].reason


def test_a_minimum_that_would_take_months_of_stock_is_reported_and_not_bought(shop):
    (line,) = supplied(shop, 50_000).values()
    assert (line.top_up, line.below_minimum) == (0, 50_000 - line.quantity)


def test_stock_for_more_than_eight_weeks_past_the_order_up_to_level_is_overstock(shop):
    shop.send(100, Item(sku="A", unit_cost=2))
    shop.count(100, 3000, "A")
    shop.count(100, 1200, "B")
    (line,) = surplus(shop.engine)
    assert (line.sku, line.kind, line.value) == ("A", "overstock", 2 * line.excess)
    assert line.excess == pytest.approx(3000 - shop.point().order_up_to - 56 * 20, rel=0.03)
