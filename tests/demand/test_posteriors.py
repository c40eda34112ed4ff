from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from benchmarks import worked_series
from restock.demand import count_level
from restock.demand.count_level import CountLevel
from restock.demand.level import Drivers, Lesson, Start
from restock.demand.normal_level import NormalLevel

ONE, WHOLE = np.ones(1), np.zeros(1, bool)
NO_PRIOR = Start(np.zeros(1), ONE)


def teach(level, sold, factor=1.0, lasting=None, start=NO_PRIOR, noise_too=False):
    sold, lasting = ONE * sold, ONE * (sold if lasting is None else lasting)
    scatter = sold if noise_too else ONE * np.nan
    level.learn(Lesson(ONE, sold, lasting, scatter, ONE * factor, ONE, ONE * np.nan), start, WHOLE, 1.0)


def next_period(level):
    path = level.ahead(np.arange(1), NO_PRIOR, Drivers(np.ones((1, 1)), np.ones((1, 1)), np.zeros((1, 1))), WHOLE)
    return path.mean[0, 0], path.variance[0, 0]


def normal_after_twelve_weeks():
    level, weeks = NormalLevel(period_days=7), np.random.default_rng(1).normal(140, 20, 12)
    level.make_room(1)
    for sold in weeks:
        teach(level, sold, noise_too=True)
    return level, weeks


def test_the_normal_prior_is_the_mean_and_variance_of_the_first_twelve_weeks():
    level, weeks = normal_after_twelve_weeks()
    assert level.level[0] == pytest.approx(weeks.mean())
    assert level.state["noise"][0] == pytest.approx(weeks.var(ddof=1))


@pytest.mark.parametrize("weight", [1.0, 0.3])
def test_the_normal_posterior_equals_the_closed_form(weight):
    level, _ = normal_after_twelve_weeks()
    mean, noise = level.level[0], level.state["noise"][0]
    variance = next_period(level)[1] - noise
    teach(level, 200.0, lasting=mean + weight * (200 - mean))

    posterior_variance = 1 / (1 / variance + weight / noise)
    posterior_mean = posterior_variance * (mean / variance + weight * 200 / noise)
    # The next prior is the posterior moved along the trend, and widened.
    assert level.level[0] - level.state["trend"][0] == pytest.approx(posterior_mean)
    assert next_period(level)[1] - noise - 0.15**2 * noise == pytest.approx(posterior_variance)


GRID = np.linspace(1e-6, 60, 600_001)


def integrate(mean, doubt, periods):
    """The mean, relative variance and log evidence of a gamma prior times Poisson likelihoods."""
    density = stats.gamma.pdf(GRID, 1 / doubt, scale=mean * doubt)
    for sold, factor in periods:
        density = density * stats.poisson.pmf(sold, factor * GRID)
    evidence, first, second = (np.trapezoid(density * GRID**power, GRID) for power in range(3))
    return first / evidence, second * evidence / first**2 - 1, np.log(evidence)


def filter_with(mean, level_doubt, wave_doubt=0.0):
    level = CountLevel(1, count_level.BANK[:1])
    level.make_room(1)
    level.filters[0, 0] = (mean, 1.0, level_doubt, 0.0, wave_doubt, 1.0)
    return level.filters[0, 0]


@pytest.mark.parametrize("wave_doubt", [0.0, 0.2])
def test_the_count_filter_agrees_with_brute_force_integration(wave_doubt):
    periods = [(4, 1.0), (0, 0.7), (9, 1.6), (2, 1.0)]
    belief = filter_with(3.0, 0.3, wave_doubt)
    for sold, factor in periods:
        count_level.update(belief, float(sold), factor, 1.0)
    mean, doubt, _ = integrate(3.0, 0.3 + wave_doubt, periods)
    assert belief["level"] * belief["wave"] == pytest.approx(mean, rel=1e-5)
    assert belief["level_doubt"] + 2 * belief["both_doubt"] + belief["wave_doubt"] == pytest.approx(doubt, rel=1e-4)


@pytest.mark.parametrize("sold", [0, 1, 12])
def test_filters_are_weighted_as_brute_force_integration_weighs_them(sold):
    priors = [(3.0, 0.02), (5.0, 0.6)]
    ours = [count_level.update(filter_with(*prior), float(sold), 1.3, 4.0) for prior in priors]
    exact = [integrate(*prior, [(sold, 1.3)])[2] for prior in priors]
    assert ours[0] - ours[1] == pytest.approx(exact[0] - exact[1], abs=0.01)


def test_the_worked_series_in_the_docs_is_what_the_model_gives():
    assert "\n".join(worked_series.lines()) in (Path(__file__).parents[2] / "docs/paper-method.md").read_text()
