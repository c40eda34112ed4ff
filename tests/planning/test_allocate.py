import heapq
import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from restock.contract.errors import InputError
from restock.planning import apportion
from restock.planning.allocate import allocate

forecasts = st.lists(st.integers(0, 6) | st.floats(0.001, 500), min_size=1, max_size=4).filter(any)


def named(values):
    return {f"s{n:06}": value for n, value in enumerate(values)}


def by_sku(allocation):
    return dict(zip(allocation.skus, allocation.quantities.tolist(), strict=True))


def kl(quantities, forecast):
    return stats.entropy(quantities, forecast)


@settings(deadline=None, max_examples=150)
@given(forecasts, st.integers(1, 9))
def test_no_other_allocation_is_closer_to_the_forecast(forecast, total):
    found = allocate(named(forecast), total)
    every = np.array([way for way in itertools.product(range(total + 1), repeat=len(forecast)) if sum(way) == total])
    least = stats.entropy(every, forecast, axis=1).min()
    assert found.total == total
    assert kl(found.quantities, forecast) == pytest.approx(least, abs=1e-12)
    assert found.ways[0].divergence == pytest.approx(least, abs=1e-12)


def test_a_large_total_is_what_adding_the_best_unit_each_time_gives():
    forecast = np.random.default_rng(0).lognormal(2, 2, 300)
    expected, heap = [0] * 300, [(-math.log(value), n) for n, value in enumerate(forecast)]
    heapq.heapify(heap)
    for _ in range(20_000):
        n = heapq.heappop(heap)[1]
        expected[n] = k = expected[n] + 1
        heapq.heappush(heap, ((k + 1) * math.log(k + 1) - k * math.log(k) - math.log(forecast[n]), n))
    assert allocate(named(forecast), 20_000).quantities.tolist() == expected


@pytest.mark.parametrize("method", ["exact", "sample"])
@pytest.mark.parametrize("total", [0, 1, 234, 10**9 + 7, 10**12])
@pytest.mark.parametrize("forecast", [[3.0], [1.0] * 999, [1e-9, 0, 1e12], [1e-4, 2e-4]], ids=len)
def test_the_units_sum_to_the_total(forecast, total, method):
    found = allocate(named(forecast), total, method=method, prior="haldane")
    assert found.total == total
    assert found.quantities.min() >= 0


@pytest.mark.parametrize("method", ["exact", "sample"])
def test_the_order_of_the_skus_changes_nothing(method):
    forward = allocate({"a": 5, "b": 5, "c": 5}, 7, method=method)
    assert by_sku(allocate({"c": 5, "b": 5, "a": 5}, 7, method=method)) == by_sku(forward)


def test_the_naive_ways_are_shown_with_what_they_sum_to():
    ways = allocate({"a": 10, "b": 5, "c": 5, "d": 0}, 14).ways[2:]
    assert [way.total for way in ways] == [15, 14, 14]
    expected = [kl(way, [10, 5, 5, 0]) for way in ([7, 4, 4, 0], [10, 4, 0, 0], [5, 5, 4, 0])]
    assert [way.divergence for way in ways] == pytest.approx(expected)


def test_a_seed_fixes_the_sample():
    one, again, other = (by_sku(allocate(named(range(30)), 234, method="sample", seed=seed)) for seed in (1, 1, 2))
    assert one == again != other


@pytest.mark.parametrize(("prior", "pseudo_count"), [("haldane", 0), ("jeffreys", 0.5), ("uniform", 1)])
def test_a_zero_forecast_has_the_chance_that_its_prior_gives_it(prior, pseudo_count):
    drawn = [allocate({"a": 4, "z": 0}, 6, method="sample", prior=prior, seed=seed) for seed in range(200)]
    lucky = [found for found in drawn if by_sku(found)["z"]]
    chance = stats.betabinom.sf(0, 6, pseudo_count, 4 + pseudo_count) if pseudo_count else 0
    assert len(lucky) / 200 == pytest.approx(chance, rel=0.25)
    assert all(found.ways[1].divergence == math.inf for found in lucky)


def test_samples_follow_the_dirichlet_categorical_distribution():
    weights = np.array([2.5, 4, 1.5])
    first = [apportion.resampled(weights, np.ones(3), 8, seed)[0] for seed in range(3000)]
    expected = 3000 * stats.betabinom.pmf(range(9), 8, 2.5, 5.5)
    assert stats.chisquare(np.bincount(first, minlength=9), expected).pvalue > 0.01


@pytest.mark.parametrize(("total", "slack"), [(1, 0), (20, 0), (63, 0), (234, 1), (20_000, 1)])
def test_credible_intervals_are_the_beta_binomial_quantiles(total, slack):
    weights = np.array([0.01, 0.5, 3, 40, 200, 900])
    found = apportion.credible_interval(weights, total)
    for n, weight in enumerate(weights):
        cumulative = stats.betabinom.pmf(np.arange(total + 1), total, weight, weights.sum() - weight).cumsum()
        assert abs(np.array(found)[:, n] - np.searchsorted(cumulative, [0.05, 0.95])).max() <= slack


def test_a_certain_quantity_has_no_interval_around_it():
    low, high = allocate({"a": 3, "z": 0}, 234, method="sample", prior="haldane").interval
    assert low.tolist() == high.tolist() == [234, 0]


@settings(deadline=None, max_examples=25)
@given(forecasts, st.lists(st.integers(50, 400), min_size=4, max_size=4), st.integers(0, 1200))
def test_a_budget_buys_the_largest_total_it_can(forecast, cents, budget):
    found = allocate(named(forecast), budget=budget / 100, unit_costs=named(cent / 100 for cent in cents))
    by_total = [apportion.closest(found.forecast, np.ones(len(forecast)), total) for total in range(26)]
    affordable = [way for way in by_total if way @ cents[: len(forecast)] <= budget]
    assert found.quantities.tolist() == affordable[-1].tolist()


@pytest.mark.parametrize("method", ["exact", "sample"])
def test_a_budget_can_be_spent_to_the_last_cent(method):
    assert allocate({"a": 1}, budget=0.3, unit_costs={"a": 0.1}, method=method).total == 3


def test_a_sample_stops_within_one_unit_of_the_budget():
    for seed in range(30):
        found = allocate({"a": 9, "b": 4}, budget=500, unit_costs={"a": 2, "b": 7}, method="sample", seed=seed)
        assert 493 < found.cost <= 500


@pytest.mark.parametrize(
    ("forecast", "options", "cause"),
    [
        ({}, {"total": 5}, "empty"),
        ({"a": 0, "b": 0}, {"total": 5}, "every forecast is zero"),
        ({"a": 3, "b": -1}, {"total": 5}, "'b' is negative"),
        ({"a": math.nan}, {"total": 5}, "'a' is not a finite number"),
        ({"a": 1}, {"total": -5}, "whole number from 0"),
        ({"a": 1}, {"total": 2.5}, "whole number from 0"),
        ({"a": 1}, {}, "either --total"),
        ({"a": 1}, {"total": 5, "budget": 5}, "either --total"),
        ({"a": 1, "b": 1}, {"budget": 5, "unit_costs": {"a": 1}}, "none for 'b'"),
        ({"a": 1}, {"budget": 5, "unit_costs": {"a": 0}}, "every unit cost is zero"),
        ({"a": 1}, {"budget": 1e15, "unit_costs": {"a": 1}}, "buys over"),
    ],
)
def test_bad_input_is_refused_with_its_cause(forecast, options, cause):
    with pytest.raises(InputError, match=cause):
        allocate(forecast, **options)
