from datetime import date, timedelta

import numpy as np
import pytest

from restock.contract.errors import InputError
from tests.demand.market import MONDAY, Market, poisson

MODELS = ["counts", "normal"]
WEEK = np.array([0.6, 0.7, 0.8, 1.0, 1.2, 1.7, 1.0])


def dates(count, period_days=1):
    return [MONDAY + timedelta(period_days * n) for n in range(count)]


@pytest.mark.parametrize("model", MODELS)
def test_a_short_history_borrows_the_weekdays_of_long_ones(model):
    sales = poisson(30 * np.tile(WEEK, (8, 12)), 84)
    sales[0, :-3] = 0
    market = Market(8, model)
    market.sell(sales)
    week = market.forecast(7).mean[0]
    assert week / week.mean() == pytest.approx(WEEK, rel=0.12)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("size", [1, 20])
def test_a_yearly_peak_is_foreseen(model, size):
    year = np.array([2.0 if day.month == 12 else 1.0 for day in dates(151, 7)])
    market = Market(size, model, period_days=7)
    market.sell(poisson(np.tile(200 * year, (size, 1)), 151))
    ahead = market.forecast(10).mean[0]
    assert ahead[[0, 3, 9]] == pytest.approx([200, 400, 200], rel=0.2)


@pytest.mark.parametrize("category", [[0] * 6 + [1] * 6, [-1] * 12], ids=["by category", "by SKU"])
def test_goods_with_opposite_seasons_each_keep_their_own(category):
    wave = 0.6 * np.cos(2 * np.pi * np.arange(182) / 52.18)
    rates = 100 * np.exp(np.repeat([wave, -wave], 6, axis=0))
    market = Market(12, period_days=7, category=category)
    market.sell(poisson(rates[:, :164], 164))
    ahead = market.forecast(12).mean
    foreseen = np.log(ahead[:, 11] / ahead[:, 0]) / np.log(rates[:, 175] / rates[:, 164])
    assert foreseen.min() > 0.5 and foreseen.max() < 1.35


def test_paydays_are_learned():
    month = np.array([1.5 if day.day <= 3 else 1.0 for day in dates(366)])
    market = Market(10)
    market.sell(poisson(np.tile(20 * month, (10, 1)), 366))
    january = market.forecast(14).mean.mean(0)
    assert january[:3].mean() / january[7:].mean() == pytest.approx(1.5, rel=0.15)


def test_a_moving_holiday_is_foreseen_where_the_country_is_known():
    ascensions = {date(2024, 5, 9), date(2025, 5, 29)}
    days = (date(2026, 5, 14) - MONDAY).days
    sales = poisson(np.tile([60 if day in ascensions else 30 for day in dates(days)], (6, 1)), days)
    for country, expected in (("FR", 60), (None, 30)):
        market = Market(6, countries=(country,))
        market.sell(sales)
        assert market.forecast(1).mean.mean() == pytest.approx(expected, rel=0.2)


@pytest.mark.parametrize("model", MODELS)
def test_a_planned_price_cut_or_promotion_raises_the_forecast_as_past_ones_did(model):
    random = np.random.default_rng(2)
    price, promo = random.choice([2.0, 1.5], (10, 80), p=[0.8, 0.2]), random.random((10, 80)) < 0.2
    market = Market(10, model, period_days=7)
    market.sell(poisson(100 * (price / 2) ** -2 * 1.5**promo, 80), price=price, promo=promo)
    assert market.total(7, price=2.0).mean.mean() == pytest.approx(100, rel=0.1)
    assert market.total(7, price=1.5).mean.mean() == pytest.approx(178, rel=0.1)
    assert market.total(7, price=2.0, promo=1.0).mean.mean() == pytest.approx(150, rel=0.1)
    assert (market.total(7).variance > market.total(7, price=2.0).variance).all()


def test_a_country_with_no_known_holidays_is_refused():
    with pytest.raises(InputError, match="Narnia"):
        Market(countries=("Narnia",)).sell([1])


def test_discounts_for_large_orders_are_not_taken_for_the_cause_of_them():
    orders = np.random.default_rng(0).choice([0, 2, 24], (20, 120), p=[0.6, 0.25, 0.15])
    blind, priced = Market(20), Market(20)
    blind.sell(orders)
    priced.sell(orders, price=np.select([orders == 2, orders == 24], [2.0, 1.6], np.nan))
    assert priced.reorder_point().mean() == pytest.approx(blind.reorder_point().mean(), rel=0.1)
    assert priced.daily(price=1.6) == pytest.approx(priced.daily(price=2.0))


def test_a_planners_uplift_multiplies_the_forecast_and_leaves_the_level():
    market = Market()
    market.sell(poisson([20], 90))
    assert market.daily(uplift=3.0) == pytest.approx(3 * market.daily())
    market.sell(poisson([60], 14), uplift=3.0)
    assert market.daily()[0] == pytest.approx(20, rel=0.1)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"expected_daily_demand": [np.nan, np.nan, 7.0], "replaces": [-1, -1, 0]}, 7),
        ({"replaces": [-1, -1, 0], "category": [0, 0, 0]}, 10),
        ({"sku": [0, 1, 1], "location": [0, 0, 1], "category": [0, 0, 0], "countries": (None, None)}, 30),
        ({"category": [0, 0, 0]}, 20),
        ({}, 0),
    ],
    ids=["planner", "predecessor", "same SKU elsewhere", "category", "none"],
)
def test_a_new_item_starts_from_the_best_prior_there_is(model, columns, expected):
    market = Market(3, model, **columns)
    market.sell(poisson([10, 30, 0], 90))
    assert market.daily()[2] == pytest.approx(expected, rel=0.12)
    assert market.forecast().faded[2] == ("replaces" not in columns)
    market.sell(poisson([10, 30, 50], 21, seed=1))
    assert market.daily()[2] == pytest.approx(50, rel=0.15)


def test_goods_sold_by_weight_are_not_rounded_to_whole_units():
    market = Market(fractional=[True])
    market.sell(np.random.default_rng(0).gamma(9, 0.3 / 9, 120))
    assert 2.1 < market.total(7).quantile(0.95)[0] < 2.9
