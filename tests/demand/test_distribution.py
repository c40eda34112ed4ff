import numpy as np
import pytest
from scipy import stats

from restock.demand.distribution import AMOUNT, COUNT, NORMAL, Distribution


def one(mean, variance, family, absent=0.0):
    return Distribution(*(np.array([value]) for value in (mean, variance, family, True, absent)))


def negative_binomial(mean, variance):
    return stats.nbinom(mean**2 / (variance - mean), mean / variance)


@pytest.mark.parametrize("level", [0.5, 0.95, 0.999])
@pytest.mark.parametrize(("mean", "noise"), [(0.02, 1.1), (3, 2), (50, 3), (400, 10), (300, 3000), (1e9, 1e6)])
def test_count_quantiles_are_the_negative_binomials(mean, noise, level):
    exact = negative_binomial(mean, mean * noise).ppf(level)
    assert one(float(mean), float(mean * noise), COUNT).quantile(level)[0] == pytest.approx(exact, rel=2e-3)


@pytest.mark.parametrize(
    ("family", "peer"),
    [(COUNT, negative_binomial(3, 6)), (AMOUNT, stats.gamma(1.5, scale=2)), (NORMAL, stats.norm(3, 6**0.5))],
)
def test_chances_and_shortages_agree_with_scipy(family, peer):
    ours, x = one(3.0, 6.0, family), np.array([4.5])
    assert ours.cdf(x)[0] == pytest.approx(peer.cdf(4.5))
    assert ours.quantile(0.9)[0] == pytest.approx(peer.ppf(0.9))
    assert ours.shortage(x)[0] == pytest.approx(peer.expect(lambda y: y - 4.5, lb=5 if family == COUNT else 4.5))
    assert ours.at_least(np.array([5.0]))[0] == pytest.approx(peer.expect(lb=5, conditional=True))


def test_an_item_that_may_be_off_the_shelf_is_a_mixture_with_zero():
    units = np.arange(200)
    chances = 0.7 * negative_binomial(10, 25).pmf(units) + 0.3 * (units == 0)
    mean = chances @ units
    ours = one(mean, chances @ (units - mean) ** 2, COUNT, absent=0.3)
    for level in (0.2, 0.5, 0.95):
        assert ours.quantile(level)[0] == np.searchsorted(chances.cumsum(), level)
    assert ours.cdf(np.array([8.0]))[0] == pytest.approx(chances[:9].sum())
    assert ours.shortage(np.array([8.0]))[0] == pytest.approx(chances @ np.maximum(units - 8, 0))


def test_the_papers_reorder_point_is_the_mean_plus_z_sigma():
    assert one(100.0, 400.0, NORMAL).quantile(0.95)[0] == pytest.approx(100 + 1.645 * 20, abs=0.01)


def test_a_slow_item_is_judged_among_its_days_with_a_sale():
    """One in forty of those has two sales, and one in 2,500 has three."""
    assert one(0.05, 0.05, COUNT).spike_limit()[0] == 2
