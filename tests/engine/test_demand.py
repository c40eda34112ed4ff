"""What the engine makes of sales: anomalies, gaps, returns and plans."""

import pytest

from restock.contract.events import Adjustment, Closure, Item, Plan, Receipt, Return, Review
from restock.views.surplus import surplus
from tests.engine.shop import Shop, at, on, sold_by_period

MODELS = pytest.mark.parametrize("model", ["counts", "normal"])


@MODELS
@pytest.mark.parametrize("seed", range(3))
def test_a_spike_is_flagged_by_the_sale_that_crosses_the_limit_and_soon_forgotten(model, seed):
    spiked, usual = (Shop(seed, model=model).trade(range(140)) for _ in range(2))
    usual.sell(140.5, 20)
    flagged = [bool(spiked.sell(140.5, 1).anomalies) for _ in range(200)]
    assert flagged.count(True) == 1
    assert 28 < flagged.index(True) < 50
    spike = spiked.anomalies[-1]
    assert (spike.kind, spike.date, spike.observed) == ("spike", on(140), flagged.index(True) + 1)

    for shop in (spiked, usual):
        shop.trade(range(141, 155))
    assert [anomaly for anomaly in spiked.anomalies if anomaly.date == on(140)] == [spike]
    assert spiked.point().reorder_point == pytest.approx(usual.point().reorder_point, rel=0.1)


@MODELS
def test_a_lasting_doubling_is_followed_within_two_weeks(model):
    shop = Shop(model=model).trade(range(140)).trade(range(140, 154), rate=40)
    assert shop.point().daily_demand == pytest.approx(40, rel=0.15)
    assert "shift" in {anomaly.kind for anomaly in shop.anomalies if anomaly.date >= on(140)}


def test_a_drop_is_flagged_when_its_period_closes():
    shop = Shop().trade(range(100), rate=100)
    assert not shop.sell(100.5, 10).anomalies
    (drop,) = shop.tick(101).anomalies
    assert (drop.kind, drop.date, drop.observed) == ("drop", on(100), 10)
    assert drop.z < -2.5
    assert drop.weight < 1


def test_a_spike_delivered_late_is_flagged_at_the_next_close():
    shop = Shop().trade(range(100), steady=True)
    shop.sell(100.2, 200, time=at(97.5))
    shop.trade([100], steady=True)
    assert [(anomaly.kind, anomaly.date) for anomaly in shop.anomalies if anomaly.date >= on(97)] == [("spike", on(97))]


@pytest.fixture(params=["counts", "normal"])
def shop(request):
    return Shop(model=request.param).trade(range(100), steady=True)


def holds(shop):
    return shop.point().daily_demand == pytest.approx(20, rel=0.05)


def test_a_stock_out_does_not_lower_the_forecast(shop):
    shop.count(100, 8)
    shop.sell(100.3, 8)
    shop.tick(130)
    assert holds(shop)
    assert not [anomaly for anomaly in shop.anomalies if anomaly.date >= on(100)]


def test_a_stock_out_with_the_books_a_unit_short_does_not_lower_the_forecast(shop):
    shop.count(100, 19)
    shop.sell(100.3, 20)
    shop.tick(120)
    assert holds(shop)


def test_a_slow_items_empty_days_count_even_when_its_books_are_wrong():
    wrong, uncounted = (Shop().trade(range(100), rate=0.3) for _ in range(2))
    wrong.count(100, -1)
    for shop in (wrong, uncounted):
        shop.trade(range(100, 300), rate=0.3)
    assert wrong.point().daily_demand == pytest.approx(uncounted.point().daily_demand, rel=0.15)


def test_a_stock_out_that_the_sales_mark_does_not_lower_the_forecast(shop):
    for day in range(100, 130):
        shop.sell(day + 0.5, 0, in_stock=False)
    assert holds(shop)


def test_a_closure_does_not_lower_the_forecast(shop):
    shop.send(100, Closure(location="main", start=str(on(100)), end=str(on(120))))
    assert shop.point().daily_demand == 0
    shop.tick(121)
    assert holds(shop)


def test_a_closure_reported_afterwards_mends_the_forecast(shop):
    shop.tick(105)
    assert not holds(shop)
    shop.send(105, Closure(start=str(on(100)), end=str(on(104))))
    assert holds(shop.trade([105], steady=True))


@MODELS
def test_a_silent_till_does_not_lower_the_forecast(model):
    shop = Shop(model=model).trade(range(100), skus="ABCDEF", steady=True)
    shop.tick(120)
    assert holds(shop)


@MODELS
def test_an_item_that_stopped_selling_fades_and_is_not_ordered(model):
    shop = Shop(model=model).trade(range(100), skus="ABCDEF").trade(range(100, 190), skus="BCDEF")
    assert shop.point().daily_demand < 0.5
    assert (shop.point().status, shop.count(190, 0).triggers) == ("faded", [])
    shop.count(190, 40)
    assert [(line.sku, line.kind, line.excess) for line in surplus(shop.engine)] == [("A", "dead", 40)]


def test_sales_with_no_stock_in_the_books_are_ordinary_demand(shop):
    shop.count(100, 0)
    shop.trade(range(100, 140), rate=10, steady=True)
    assert shop.point().daily_demand == pytest.approx(10, rel=0.15)


def test_writing_off_each_days_leftovers_is_not_selling_out(shop):
    shop.count(100, 0)
    for day in range(100, 140):
        shop.send(day + 0.25, Receipt(sku="A", id=str(day), quantity=25))
        shop.sell(day + 0.45, 10)
        shop.send(day + 0.8, Adjustment(sku="A", id=str(day), quantity=-15))
    assert shop.point().daily_demand == pytest.approx(10, rel=0.15)


def test_a_return_of_a_sale_in_the_same_period_cancels_its_demand(shop):
    usual = Shop(model=shop.engine.settings.model).trade(range(101), steady=True)
    shop.sell(100.4, 5000)
    shop.send(100.41, Return(sku="A", id="1", quantity=5000))
    assert shop.trade([100], steady=True).point() == usual.point()


@pytest.mark.parametrize(
    ("sales", "returns", "restocked", "demand"),
    [([10], [4], True, 6), ([1] * 10, [1] * 4, True, 6), ([10], [25], True, 0), ([10, 4], [4], False, 10)],
)
def test_a_return_comes_off_the_periods_demand(sales, returns, restocked, demand):
    shop = Shop()
    for quantity in sales:
        shop.sell(0.5, quantity)
    shop.send(0.6, *(Return(sku="A", id=str(n), quantity=each, restocked=restocked) for n, each in enumerate(returns)))
    shop.tick(1)
    assert sold_by_period(shop.engine)[0, -1] == demand


def test_a_planned_uplift_raises_the_reorder_point_and_is_no_spike(shop):
    before = shop.point().reorder_point
    shop.send(100, Plan(sku="A", start=str(on(100)), end=str(on(106)), uplift=3))
    assert shop.point().reorder_point > before + 2 * 7 * 19
    shop.trade(range(100, 107), rate=60, steady=True)
    assert not [anomaly for anomaly in shop.anomalies if anomaly.date >= on(100)]
    assert holds(shop)


def test_a_period_reviewed_as_a_one_off_teaches_nothing(shop):
    shop.trade(range(100, 105), rate=60, steady=True)
    shop.send(105, *(Review(sku="A", date=str(on(day)), verdict="one_off") for day in range(100, 105)))
    assert holds(shop.trade([105], steady=True))


def test_a_period_reviewed_as_the_new_normal_sets_the_level(shop):
    shop.trade([100], rate=60, steady=True)
    shop.send(101, Review(sku="A", date=str(on(100)), verdict="new_normal"))
    assert shop.trade([101], rate=60, steady=True).point().daily_demand == pytest.approx(60, rel=0.1)


def test_a_sealed_period_cannot_become_the_new_normal(shop):
    shop.send(100, Review(sku="A", date=str(on(92)), verdict="new_normal"))
    assert "sealed" in shop.rejected[0]


def test_a_plan_for_another_location_changes_nothing(shop):
    before = shop.point().reorder_point
    shop.send(100, Plan(location="north", sku="A", start=str(on(100)), end=str(on(106)), uplift=3))
    assert shop.point().reorder_point == before


@MODELS
def test_a_new_item_is_ordered_on_the_planners_own_estimate(model):
    shop = Shop(model=model)
    shop.send(0, Item(location="main", sku="A", expected_daily_demand=10))
    (trigger,) = shop.count(0, 0).triggers
    assert trigger.reorder_point > 140
