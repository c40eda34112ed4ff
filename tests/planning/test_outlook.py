"""Every fit here has the same shape, so that the sampler is compiled once."""

import csv
import sys
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest
from scipy import stats

from benchmarks.warehouses import warehouses, youngest_alone
from restock.contract.errors import InputError
from restock.planning import model, sampling
from restock.planning.outlook import Holdout, hold_out, outlook
from restock.planning.prediction import MonthlyPrediction, predict, shared_shock

MONTHS, TRUTH = warehouses(0)


@pytest.fixture(scope="module")
def found():
    return outlook(MONTHS, 12, holdout=12)


def write_sales(months):
    rows = [
        f"{day},{location},a,{months.counts[row, n]}"
        for row, location in enumerate(months.locations)
        for n, day in enumerate(months.dates())
        if months.days[row, n]
    ]
    Path("sales.csv").write_text("\n".join(["date,location,sku,quantity", *rows]))


def test_the_true_parameters_are_recovered(found):
    for name, true in TRUTH._asdict().items():
        draws = getattr(found.draws, name)
        assert (abs(draws.mean(axis=0) - true) < 3 * draws.std(axis=0)).all(), name
    assert found.draws.season.std(axis=0).max() < 0.03
    assert found.draws.trend[:, :3, 1].std(axis=0).max() < 0.03
    assert min(map(found.r_squared, range(4))) > 0.6


def test_unseen_months_are_forecast_better_than_by_last_year_and_mostly_in_the_band(found):
    error, naive = found.holdout.errors()
    assert error < naive
    assert 0.8 <= found.holdout.coverage() < 1


def test_only_what_locations_share_counts_as_a_shared_shock():
    random = np.random.default_rng(0)
    own, shared = random.normal(0, 0.05, (10, 60)), random.normal(0, 0.03, 60).cumsum()
    assert shared_shock(own) < 0.01 and 0.02 < shared_shock(own + shared) < 0.06
    assert shared_shock((own + shared)[:1]) == 0


def test_the_youngest_location_gains_from_the_others(found):
    assert found.holdout.errors(3)[0] < hold_out(youngest_alone(MONTHS), 12).errors(3)[0]


def test_held_out_months_do_not_reach_the_fit(found):
    changed = replace(MONTHS, counts=MONTHS.counts * np.where(np.arange(72) < 60, 1, 3))
    assert np.array_equal(hold_out(changed, 12).prediction, found.holdout.prediction)


@pytest.mark.parametrize("curve", [-0.1, 0.1])
def test_a_curved_trend_does_not_run_away(found, curve):
    trend = found.draws.trend.copy()
    trend[..., 2] = curve
    bent = found.draws._replace(trend=trend, gain=0 * found.draws.gain)
    free, damped = (np.log(predict(MONTHS, bent, 60, 0, damped).mean[0, 71::12]) for damped in (False, True))
    assert (np.diff(abs(np.diff(free))) > 0).all()
    assert (np.diff(abs(np.diff(damped))) < 0).all()


def test_a_closed_location_and_a_yearly_closure_are_forecast_as_zero(found):
    shut = MONTHS.shut.copy()
    shut[0, 7::12] = shut[1, -3:] = True
    months = replace(MONTHS, counts=MONTHS.counts * ~shut, days=MONTHS.days * ~shut, shut=shut)
    ahead = predict(months, found.draws, 12, 0).mean[:, 72:]
    assert [np.flatnonzero(row == 0).tolist() for row in ahead] == [[7], list(range(12)), [], []]


def test_the_samplers_change_of_variables_leaves_the_stated_model():
    """Between two points, against SciPy, the plain recursion and a numeric Jacobian."""
    random, data = np.random.default_rng(0), model.model_data(MONTHS)
    first = {name: random.normal(0, 0.5, shape) for name, shape in model.free_shapes(4).items()}
    second = first | {name: -first[name] for name in ("shared", "own", "noise", "gain")}

    def terms(free, step):
        moved = free | {"shared": free["shared"] + step[:13], "own": free["own"] + step[13:].reshape(4, 3)}
        at = posterior(moved, data)[1]
        return np.r_[at.season[1:], at.shared_trend, np.ravel(at.trend)]

    def gap(free):
        density, at = jax.device_get(posterior(free, data))
        total = np.linalg.slogdet([terms(free, step) - terms(free, 0 * step) for step in np.eye(25)])[1]
        total += stats.norm.logpdf(at.season, 0, 0.15 * np.exp(0.6 * free["season_spread"])).sum()
        total += stats.norm.logpdf(at.shared_trend, 0, [0.2, 0.02]).sum()
        total += stats.norm.logpdf(at.trend, [0, *at.shared_trend], [5, *at.trend_spread]).sum()
        for row, shape in enumerate(at.noise**-2):
            carry = 0
            for age, month in enumerate(np.flatnonzero(MONTHS.days[row])):
                trend = np.polynomial.polynomial.polyval(age / 12 - 2, at.trend[row])
                usual, sold = MONTHS.days[row, month] * np.exp(at.season[month % 12] + trend), MONTHS.counts[row, month]
                total += stats.nbinom.logpmf(sold, shape, shape / (shape + usual * np.exp(carry)))
                carry = at.persistence * ((1 - at.gain) * carry + at.gain * np.log((sold + 5) / (usual + 5)))
        return density - total

    with jax.enable_x64(True):
        posterior = jax.jit(model.posterior)
        assert gap(first) == pytest.approx(gap(second), abs=1e-5)


def test_the_sampler_is_centred_on_the_mode_where_counts_are_small_and_lumpy():
    """Off centre, the terms of many such locations hold the spreads still, and the chains crawl."""
    lumpy = np.random.default_rng(0).negative_binomial(1.5, 0.15, MONTHS.counts.shape) * (MONTHS.days > 0)
    data = model.model_data(replace(MONTHS, counts=lumpy.astype(float)))
    centre = {name: np.zeros(shape) for name, shape in model.free_shapes(4).items()}
    centre |= {"shared_noise": np.array(2.0), "persistence": np.array(-1.0)}
    with jax.enable_x64(True):
        density = jax.jit(lambda own: model.posterior(centre | {"own": own}, data)[0])
        slopes = [float(density(step) - density(-step)) / 0.02 for step in 0.01 * np.eye(12).reshape(12, 4, 3)]
    assert np.abs(slopes).max() < 1  # standard deviations


def test_errors_are_compared_on_the_same_months():
    observed, naive = np.array([[100, 100, np.nan, 50]]), np.array([[80, 130, 1, np.nan]])
    mean = np.array([[110.0, 95, 1, 500]])
    held = Holdout([], observed, MonthlyPrediction(mean, mean - 5, mean + 5), naive, None)
    assert held.errors() == (0.075, 0.25)
    assert held.coverage() == 1 / 3


@pytest.mark.parametrize("fault", ["chains apart", "slow mixing", "a divergence"])
def test_an_unconverged_fit_is_an_error_and_writes_nothing(found, restock, monkeypatch, fault):
    acceptances = []

    def chain(key, data, acceptance, *_):
        random = np.random.default_rng(offset := len(acceptances))
        acceptances.append(acceptance)
        gain = random.normal(size=500)
        gain = {"chains apart": gain + offset, "slow mixing": np.tile(np.sort(gain[:50]), 10)}.get(fault, gain)
        draws = model.Parameters(*(random.normal(size=values[:500].shape) for values in found.draws))
        return draws._replace(gain=gain), np.arange(500) < (fault == "a divergence")

    monkeypatch.setattr(sampling, "_chain", chain)
    write_sales(MONTHS)
    code, printed = restock("outlook sales.csv --out out")
    assert code == 2
    assert "did not converge" in printed
    assert not Path("out").exists()
    assert acceptances == 4 * [0.9] + 4 * [0.98 if fault == "a divergence" else 0.9]


@pytest.mark.parametrize(
    ("length", "options", "cause"),
    [(11, {}, "needs 12 whole months"), (20, {"holdout": 9}, "at most 8"), (72, {"months": 0}, "from 1 to 60")],
)
def test_too_short_a_history_is_refused(length, options, cause):
    part = {name: getattr(MONTHS, name)[:, :length] for name in ("counts", "days", "shut")}
    with pytest.raises(InputError, match=cause):
        outlook(replace(MONTHS, **part), **options)


def test_the_command_writes_the_months_ahead_and_a_report(restock, found):
    write_sales(replace(MONTHS, locations=["a<b>", "b", "c", "d"]))
    code, printed = restock("outlook sales.csv --months 12 --out out")
    assert code == 0
    assert str(found.diagnostics) in printed
    header, *rows = csv.reader(Path("out/outlook.csv").read_text().splitlines())
    assert header == ["location", "month", "mean", "q05", "q95"]
    assert [row[:2] for row in (rows[0], rows[-1])] == [["a<b>", "2025-01-01"], ["d", "2025-12-01"]]
    assert [tuple(map(float, row[2:])) for row in rows] == [row[2:] for row in found.rows()]
    page = Path("out/outlook.html").read_text()
    assert "a<b>" not in page
    assert page.count("<circle") == np.count_nonzero(MONTHS.days)


def test_without_the_extra_the_command_says_how_to_install_it(restock, monkeypatch):
    monkeypatch.setitem(sys.modules, "numpyro", None)
    code, printed = restock("outlook sales.csv")
    assert code == 2
    assert "[outlook]" in printed
