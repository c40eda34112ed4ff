import numpy as np
import pytest

from tests.demand.market import Market, kinds, poisson

pytestmark = pytest.mark.parametrize("model", ["counts", "normal"])


def settled(model, size=6, rate=20, days=119):
    market = Market(size, model)
    market.sell(poisson([rate] * size, days))
    return market


def test_a_stock_out_does_not_lower_the_forecast(model):
    market = settled(model)
    before, sales = market.daily()[0], poisson([20] * 6, 21, seed=1)
    sales[0] = 0
    findings = market.sell(sales, sold_out=sales == 0)
    assert not any(found.observed[0] for found in findings)
    assert market.daily()[0] == pytest.approx(before, rel=0.05)


def test_a_day_that_sold_out_is_a_lower_bound(model):
    market, demand = settled(model, size=1), poisson([20], 120, seed=1)
    market.sell(np.minimum(demand, 18), sold_out=demand >= 18)
    assert market.daily()[0] == pytest.approx(20, rel=0.1)


@pytest.mark.parametrize(("size", "known"), [(1, {"open": 0.0}), (6, {})], ids=["closure", "silent till"])
def test_three_weeks_without_trade_do_not_lower_the_forecast(model, size, known):
    market = settled(model, size)
    before = market.daily()
    findings = market.sell(np.zeros((size, 21)), **known)
    assert not kinds(findings).any()
    assert all(found.silent[0] != bool(known) for found in findings)
    assert market.daily() == pytest.approx(before, rel=0.05)
    assert not market.forecast().faded.any()


def test_the_zeros_of_a_location_with_few_items_are_real(model):
    found = settled(model, size=4).sell(np.zeros((4, 1)))[0]
    assert not found.silent[0] and found.observed.all()


def test_some_empty_days_do_not_starve_an_item_that_then_sells_again(model):
    market = settled(model, size=1)
    before = market.reorder_point()[0]
    market.sell([0, 0, 0])
    assert market.reorder_point()[0] > 0.75 * before
    market.sell([0, 0] + [20] * 7)
    assert market.daily()[0] == pytest.approx(20, rel=0.15)


@pytest.mark.parametrize("size", [1, 8])
def test_a_usual_closed_weekday_is_forecast_as_zero_until_the_shop_opens_on_it(model, size):
    market, sales = Market(size, model), poisson([20] * size, 70)
    sales[:, 6::7] = 0
    market.sell(sales)
    week = market.forecast(7).mean
    assert (week[:, 6] == 0).all() and week[:, :6].mean() == pytest.approx(20, rel=0.1)
    market.sell(poisson([20] * size, 21, seed=1))
    assert (market.forecast(7).mean[:, 6] > 10).all()


@pytest.mark.parametrize("size", [1, 6])
def test_an_item_that_really_stopped_selling_fades(model, size):
    market, sales = settled(model, size), poisson([20] * size, 56, seed=1)
    sales[0] = 0
    market.sell(sales)
    assert market.forecast().faded.tolist() == [True] + [False] * (size - 1)
    assert market.daily()[0] < 1.5


def test_a_slow_but_living_item_does_not_fade(model):
    market, sales = Market(1, model), np.zeros(700)
    sales[[0, 30, 130, 150, 210, 340, 380, 420, 560, 600]] = 1
    for weeks in sales.reshape(50, 14):
        market.sell(weeks)
        assert not market.forecast().faded[0]
