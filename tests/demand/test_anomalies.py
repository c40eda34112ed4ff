import numpy as np
import pytest

from restock.demand.anomalies import DROP, NONE, SHIFT, SPIKE
from tests.demand.market import Market, kinds, poisson

MODELS = ["counts", "normal"]
SHOPS = [(1, 60, seed) for seed in range(6)] + [(1, 400, 6), (30, 120, 7), (30, 120, 8)]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("size", "days", "seed"), SHOPS)
def test_one_day_at_ten_times_is_a_spike_that_two_weeks_wash_out(model, size, days, seed):
    sales = poisson([20] * size, days + 15, seed)
    spiked = Market(size, model)
    spiked.sell(sales[:, :days])
    plain = spiked.fork()
    plain.sell(sales[:, days:])
    sales[0, days] = 200
    assert 25 < spiked.spike_limit()[0] < 45
    found = spiked.sell(sales[:, days:])[0]
    assert found.kind[0] == SPIKE and found.z[0] > 2.5 and found.weight[0] < 0.3
    assert spiked.reorder_point() == pytest.approx(plain.reorder_point(), rel=0.1)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("size", "days", "seed"), SHOPS)
def test_a_lasting_doubling_is_a_shift_and_is_followed_within_two_weeks(model, size, days, seed):
    market = Market(size, model)
    market.sell(poisson([20] * size, days, seed))
    findings = market.sell(poisson([40] + [20] * (size - 1), 14, seed + 100))
    assert SHIFT in kinds(findings)[0]
    assert market.daily()[0] == pytest.approx(40, rel=0.15)


@pytest.mark.parametrize("model", MODELS)
def test_an_item_that_sells_the_same_every_day_is_forecast_to_and_its_spike_washes_out(model):
    market = Market(1, model)
    assert not kinds(market.sell([20] * 60)).any()
    before = market.reorder_point()[0]
    assert market.daily()[0] == pytest.approx(20, rel=0.02)
    assert kinds(market.sell([200] + [20] * 14))[0].tolist() == [SPIKE] + [NONE] * 14
    assert market.reorder_point()[0] == pytest.approx(before, rel=0.1)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("size", [1, 5])
def test_one_odd_day_on_any_weekday_hardly_moves_the_next_days_reorder_point(model, size):
    market = Market(size, model)
    market.sell(np.full((size, 100), 20))
    for _ in range(7):
        for sold in (0, 3, 200):
            odd = market.fork()
            odd.sell([[sold]] + [[20]] * (size - 1))
            assert odd.reorder_point() == pytest.approx(market.reorder_point(), rel=0.08)
            assert odd.daily() == pytest.approx(market.daily(), rel=0.1)
        market.sell(np.full((size, 1), 20))


@pytest.mark.parametrize("model", MODELS)
def test_a_halving_too_small_to_flag_on_any_one_day_is_still_followed(model):
    market = Market(1, model)
    market.sell([20] * 100 + [10] * 21)
    assert market.daily()[0] == pytest.approx(10, rel=0.1)


@pytest.mark.parametrize("model", MODELS)
def test_a_period_that_the_planner_calls_the_new_normal_becomes_the_level_at_once(model):
    market = Market(1, model)
    market.sell(poisson([20], 90))
    assert market.sell([80], new_normal=np.array([True]))[0].kind[0] == NONE
    assert market.daily()[0] == pytest.approx(80, rel=0.1)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    "ending",
    [[40, 20000], [40, 40, 20000], [20000, 20000], [36, 38, 20000, 36, 36, 36], [20000, 20000, 36, 36, 36, 36]],
    ids=str,
)
def test_a_huge_day_in_a_run_does_not_become_the_level(model, ending):
    market = Market(1, model)
    market.sell([*poisson([20], 120)[0], *ending])
    assert market.daily()[0] < 50 and market.reorder_point()[0] < 1100


@pytest.mark.parametrize("model", MODELS)
def test_a_lasting_tenfold_rise_is_followed_within_two_weeks(model):
    market = Market(1, model)
    market.sell(poisson([[20] * 120 + [200] * 14], 134))
    assert market.daily()[0] == pytest.approx(200, rel=0.15)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("day", [0, 1, 3])
def test_a_spike_in_a_series_first_days_is_forgotten_and_spreads_to_no_other(model, day):
    market, sales = Market(6, model), poisson([20] * 6, 40)
    sales[0, day] = 20000
    assert (kinds(market.sell(sales))[0, day] == SPIKE) == (day > 0)
    assert market.reorder_point() == pytest.approx([340] * 6, rel=0.25)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("lot", "rate"), [(24, 0.3), (6, 1.0), (100, 0.1)])
def test_the_zeros_of_an_item_sold_in_lots_are_real(lot, rate, seed):
    market, sales = Market(), lot * poisson([rate], 200, seed)
    assert np.count_nonzero(kinds(market.sell(sales))[0, 100:]) <= 6
    assert market.daily()[0] == pytest.approx(sales.mean(), rel=0.6)


@pytest.mark.parametrize(("size", "rate"), [(0.35, 1), (1, 2)])
def test_an_empty_day_of_a_slow_item_sold_by_weight_is_no_drop(size, rate):
    market = Market(4, fractional=[True] * 4)
    assert (kinds(market.sell(size * poisson([rate] * 4, 200))) != NONE).mean() <= 0.02


def test_the_limit_is_exactly_where_a_total_becomes_a_spike():
    history = poisson([0.3, 4, 20, 900], 90)
    for extra, kind in ((0, NONE), (1, SPIKE)):
        market = Market(4)
        market.sell(history)
        assert (market.sell((market.spike_limit() + extra)[:, None])[0].kind == kind).all()


def test_a_bad_day_is_a_drop_and_a_lasting_halving_a_shift():
    market = Market()
    market.sell(poisson([100], 90))
    assert kinds(market.sell([50, 100, 100, 50, 50, 50]))[0, [0, 1, 5]].tolist() == [DROP, NONE, SHIFT]
    market.sell([50] * 7)
    assert market.daily()[0] == pytest.approx(50, rel=0.15)


def test_a_series_that_spikes_often_holds_more_stock():
    sales = poisson([10, 10], 300)
    sales[1, 15::20] += 60
    market = Market(2)
    market.sell(sales)
    assert market.reorder_point()[1] > market.reorder_point()[0] + 70


@pytest.mark.parametrize("dispersion", [1, 3])
def test_demand_without_anomalies_is_flagged_in_at_most_two_percent_of_periods(dispersion):
    rates, random = np.repeat([0.02, 0.1, 0.5, 2, 20, 100, 500], 10), np.random.default_rng(3)
    means = rates[:, None] * np.resize([0.8, 0.8, 0.9, 1.0, 1.1, 1.4, 1.0], 500)
    means = means if dispersion == 1 else random.gamma(means / (dispersion - 1), dispersion - 1)
    market = Market(len(rates))
    findings = market.sell(random.poisson(means))
    assert (kinds(findings) != NONE).reshape(7, -1).mean(1).max() <= 0.02
    assert all(np.isfinite([v.z, v.weight, v.predicted.mean, v.predicted.variance]).all() for v in findings)
    assert market.daily().reshape(7, -1).mean(1)[2:] == pytest.approx(rates[20::10], rel=0.15)


def test_four_high_days_are_believed_of_an_item_that_is_back_and_not_of_one_that_never_left():
    market, sales = Market(30), poisson([3] * 30, 204, seed=1)
    sales[0, 160:200], sales[:2, 200:] = 0, 60
    market.sell(sales)
    back, never_left = market.daily()[:2]
    assert back > 35 and never_left < 25


def test_a_huge_first_sale_is_forgotten_when_small_ones_follow_weeks_later():
    market, sales = Market(30), poisson([20] * 30, 200, seed=1)
    sales[0, :170], sales[0, 60] = 0, 70_000
    market.sell(sales)
    assert market.daily()[0] == pytest.approx(20, rel=0.35)
