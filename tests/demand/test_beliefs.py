"""What the engine relies on."""

from dataclasses import replace

import numpy as np
import pytest

from restock.demand import stored
from tests.demand.market import Market, catalog, poisson

KINDS = pytest.mark.parametrize(("model", "period_days"), [("counts", 1), ("counts", 7), ("normal", 1)])
RATES = np.geomspace(0.05, 300, 12)
COLUMNS = {"location": [0, 1] * 6 + [2, 0], "sku": [*np.arange(12) // 2, 0, 6], "category": [0, 1, -1] * 4 + [0, 2]}


def market_of(size, model, period_days):
    columns = {name: values[:size] for name, values in COLUMNS.items()}
    return Market(size, model, period_days, countries=("FR", "FR", "DE")[: max(columns["location"]) + 1], **columns)


def trade(market, seed):
    sales, price = np.zeros((2, len(market.rows), 60))
    sales[:12], price[:12] = poisson(RATES, 60, seed), np.random.default_rng(seed).choice([1.0, 1.2], (12, 60))
    market.sell(sales, price=np.where(price > 0, price, np.nan))


def figures(forecast, periods=14):
    return np.stack([forecast.mean, forecast.variance, forecast.absent])[:, :, :periods]


@KINDS
def test_series_that_never_sold_change_nothing_for_the_others(model, period_days):
    few, more = market_of(12, model, period_days), market_of(14, model, period_days)
    trade(few, 0)
    trade(more, 0)
    assert (figures(few.forecast()) == figures(more.forecast())[:, :12]).all()


@KINDS
def test_a_forecast_does_not_depend_on_what_else_is_asked_for(model, period_days):
    market = market_of(12, model, period_days)
    trade(market, 0)
    market.catalog = market_of(14, model, period_days).catalog
    everything = figures(market.forecast(40), 5)
    for row in market.rows:
        assert (figures(market.forecast(5, rows=[row]))[:, 0] == everything[:, row]).all()


@KINDS
def test_a_copy_and_a_snapshot_carry_on_as_the_original_does(model, period_days):
    markets = [market_of(12, model, period_days) for _ in range(3)]
    trade(markets[0], 0)
    beliefs = markets[0].beliefs
    markets[1].beliefs, markets[2].beliefs = (
        stored.copy(beliefs),
        stored.from_arrays(model, period_days, stored.arrays_of(stored.copy(beliefs))),
    )
    markets[1].day = markets[2].day = markets[0].day
    for market in markets:
        trade(market, 1)
    assert all((figures(market.forecast()) == figures(markets[0].forecast())).all() for market in markets[1:])


def test_a_forecast_can_be_made_before_anything_is_learned():
    market = Market(2)
    market.catalog = replace(catalog(2), expected_daily_demand=np.array([4.0, np.nan]))
    assert market.daily().tolist() == pytest.approx([4, 0])
    assert market.spike_limit().tolist() == [np.inf, np.inf]


@KINDS
def test_periods_may_pass_before_there_is_any_series(model, period_days):
    market = Market(0, model, period_days, countries=())
    market.sell(np.zeros((0, 30)))
    assert market.forecast().mean.shape == (0, 14)
    market.catalog = catalog(1)
    market.sell([20 * period_days] * 30)
    assert market.daily()[0] == pytest.approx(20, rel=0.05)


def test_the_state_does_not_grow_with_the_length_of_history():
    market, sizes = Market(12, period_days=7), []
    for weeks in (180, 100):
        market.sell(poisson(RATES + 20, weeks))
        sizes.append(sum(array.nbytes for array in stored.arrays_of(market.beliefs).values()))
    assert sizes[0] == sizes[1]


def test_totals_grow_smoothly_through_fractions_of_a_period():
    market = Market(period_days=7)
    market.sell(poisson([70], 30))
    totals = [market.forecast(3).total(np.array([days])) for days in (0.0, 3.5, 7.0, 10.5, 21.0)]
    assert [total.mean[0] for total in totals] == pytest.approx([0, 35, 70, 105, 210], rel=0.1)
    assert np.diff([total.quantile(0.95)[0] for total in totals]).min() > 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [1, 8])
@KINDS
def test_nothing_is_nan_after_absurd_sales_or_years_of_none(model, period_days, size):
    random = np.random.default_rng(5)
    market = Market(size, model, period_days, fractional=np.arange(size) % 2 == 1)
    wild = random.choice([0, 1e-3, 1, 1e9], (size, 100))
    for sales in (wild, np.zeros((size, 2800 // period_days if size == 1 else 60)), np.full((size, 30), 1e9), wild):
        known = {name: random.choice(values, sales.shape) for name, values in EXTREMES.items()}
        findings = market.sell(sales, sold_out=random.random(sales.shape) < 0.1, **known)
        assert all(np.isfinite([v.z, v.weight, v.predicted.mean, v.predicted.variance]).all() for v in findings)
        assert np.isfinite(market.reorder_point()).all()


EXTREMES = {"price": [np.nan, 0, 0.01, 1, 1e6], "promo": [0, 1], "uplift": [0, 1, 1, 1, 1000], "open": [0, 1, 1, 1]}


@pytest.mark.parametrize("days", [7, 14, 21])
def test_the_95_percent_quantile_covers_drifting_demand_about_95_percent_of_the_time(days):
    random = np.random.default_rng(4)
    rates = np.geomspace(0.2, 200, 60)[:, None] * np.exp(random.normal(0, 0.02, (60, 420)).cumsum(1))
    sales, market, covered = poisson(rates, 420), Market(60), []
    market.sell(sales[:, :105])
    for origin in range(105, 399, 21):
        covered.append(sales[:, origin : origin + days].sum(1) <= market.total(days).quantile(0.95))
        market.sell(sales[:, origin : origin + 21])
    assert 0.93 <= np.mean(covered) <= 0.98
