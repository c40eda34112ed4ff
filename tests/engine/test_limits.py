import pytest

from restock.contract.events import Count, Delivery, Item, Plan, Receipt, Sale
from tests.engine.shop import Shop


def test_a_full_shard_rejects_new_series_and_serves_the_rest(monkeypatch):
    monkeypatch.setattr("restock.engine.admission.MAX_SERIES", 2)
    shop, receipt = Shop(), Receipt(id="r", sku="C", quantity=1)
    strangers = [Sale(id="1", sku="C", quantity=1), receipt, receipt, Item(location="east", sku="A")]
    known = [Count(sku="A", on_hand=9), Item(sku="A", pack_size=6)]
    shop.send(0, *(Sale(id="1", sku=sku, quantity=1) for sku in "AB"), *strangers, *known)
    shop.sell(0.5, 2)
    assert shop.rejected == ["a new series, and this shard is at its limit of 2"] * len(strangers)
    assert shop.engine.series == [("main", "A"), ("main", "B")]
    assert shop.point().on_hand == 7


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "terms",
    [{"service_level": 1 - 1e-16}, {"holding_cost": 5e-324, "stockout_cost": 0.0}, {"expected_daily_demand": 5e-324}],
)
def test_terms_at_the_edge_of_what_is_valid_give_a_finite_reorder_point(terms):
    shop = Shop()
    shop.send(0, Item(sku="A", **terms))
    shop.trade(range(9), rate=500).count(9, 0)
    assert 0 <= shop.point().reorder_point < 1e6


def test_a_delivery_with_a_mistyped_year_teaches_no_lead_time():
    shop = Shop()
    shop.send(0, Delivery(id="1", sku="A", ordered="2004-12-20", received="2024-12-27"))
    assert shop.rejected == ["`received` is over 730 days after `ordered`"]


def test_a_fill_rate_is_met_in_time_even_where_floats_cannot_count_in_ones():
    shop = Shop()
    shop.send(0, Item(sku="A", fill_rate=0.99, lead_time_days=730))
    shop.send(0, Plan(sku="A", start="2025-01-16", end="2028-01-01", uplift=1000))
    assert shop.trade(range(9), rate=1e9 - 0.5, steady=True).point().reorder_point > 1e14
