"""A price break is judged by the forecast for the whole time that its goods would take to sell."""

import pytest

from restock.contract.events import Item, Plan
from restock.views.order_list import order_list
from tests.engine.shop import on


@pytest.mark.parametrize(("season_ends", "is_taken"), [(160, False), (400, True)])
def test_a_break_is_passed_over_if_the_season_ends_before_it_would_sell(shop, season_ends, is_taken):
    """At 20 a day, 3,000 take five months."""
    ending = Plan(sku="A", start=str(on(season_ends)), end=str(on(900)), daily_demand=0)
    shop.send(100, ending, Item(sku="A", unit_cost=4, price_breaks="3000: 3"))
    shop.count(100.1, 250)
    (line,) = order_list(shop.engine)
    assert (line.quantity == 3000) is is_taken
    assert ("would not all sell" in line.reason) is not is_taken
