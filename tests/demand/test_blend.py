"""The network that weighs the candidates, and its training."""

from pathlib import Path

import numpy as np
import pytest

from restock.contract.errors import InputError
from restock.demand import network, stored, training
from restock.demand.anomalies import SPIKE
from restock.demand.beliefs import Beliefs
from restock.demand.blend import BLOCK_ENDS
from scripts.train_blend.fit import fit
from scripts.train_blend.lessons import lessons_of
from scripts.train_blend.shops import Maker
from tests.demand.market import Market, conditions, kinds, poisson


@pytest.fixture(scope="module")
def lessons():
    return lessons_of(Maker(3).shop(), 0)[::10].copy()


def loss_and_slope(weights, lessons):
    return training.slope(weights, lessons, np.array(BLOCK_ENDS), np.random.default_rng(0))


@pytest.mark.parametrize("layer", network.Layers._fields)
def test_the_slope_is_that_of_the_loss(lessons, layer):
    weights, nudge = training.first_weights(), np.zeros(network.SIZE, np.float32)
    _, slope = loss_and_slope(weights, lessons)
    getattr(network.Layers.of(nudge), layer)[:] = getattr(network.Layers.of(slope), layer)
    nudge *= 1e-4 / np.linalg.norm(nudge)
    change = loss_and_slope(weights + nudge, lessons)[0] - loss_and_slope(weights - nudge, lessons)[0]
    assert change / 2 == pytest.approx(slope @ nudge, rel=0.03)


def test_the_script_fits_weights_and_the_shipped_ones_are_better_than_a_start(lessons):
    untrained, trained = (loss_and_slope(fit(lessons, steps), lessons)[0] for steps in (5, 100))
    assert trained < 0.95 * untrained and loss_and_slope(training.first_weights(), lessons)[0] < 0.9 * untrained


def test_the_network_learns_a_habit_of_this_business_that_no_filter_knows(monkeypatch):
    """Every good week is followed by a poor one, as when shoppers stock up."""

    def error():
        market, missed = Market(60, period_days=7), 0.0
        rates = 100 + 40 * (-1) ** np.add.outer(np.arange(60), np.arange(90))
        for week, sales in enumerate(poisson(rates, 90).T):
            missed += np.abs(market.total(7).mean - rates[:, week]).mean() * (week >= 80)
            market.sell(sales[:, None])
        return missed

    trained = error()
    monkeypatch.setattr(training, "FEWEST_TO_TRAIN", 100)
    assert trained < 0.9 * error()


def test_a_forecast_reaches_78_weeks():
    market = Market(2)
    market.sell(poisson([20, 2], 120))
    totals = [market.total(7 * weeks) for weeks in (13, 26, 52, 78)]
    assert totals[-1].mean / 546 == pytest.approx([20, 2], rel=0.3)
    assert (np.diff([total.quantile(0.95) - total.mean for total in totals], axis=0) > 0).all()


def test_ordinary_orders_of_slow_items_are_rarely_spikes():
    random = np.random.default_rng(0)
    sales = (random.random((150, 500)) < 1.5 / 365) * random.integers(1, 8, (150, 500))
    assert (kinds(Market(150).sell(sales)) == SPIKE).sum() <= 0.05 * np.count_nonzero(sales)


def test_one_wrong_first_price_changes_little():
    sales, prices = poisson([3], 120), np.full((2, 1, 120), 3.5)
    sales[0, 0], prices[1, 0, 0] = 1, 1.0
    right, wrong = Market(), Market()
    right.sell(sales, price=prices[0])
    wrong.sell(sales, price=prices[1])
    assert wrong.daily() == pytest.approx(right.daily(), rel=0.03)


def arrays_in(part):
    for name, value in vars(part).items():
        if isinstance(value, np.ndarray) and not name.startswith("_"):
            yield value
        elif hasattr(value, "__dict__"):
            yield from arrays_in(value)


@pytest.mark.parametrize("model", ["counts", "normal"])
def test_the_schema_names_every_array(model):
    beliefs = Beliefs(model, 1)
    assert set(map(id, arrays_in(beliefs))) == set(map(id, stored.arrays_of(beliefs).values()))


def test_the_schema_changes_only_on_purpose():
    """A change to this list, once released, needs a migration."""
    arrays = stored.arrays_of(Beliefs("normal", 1)) | stored.arrays_of(Beliefs("counts", 1))
    lines = [
        f"{name} {each.shape[1:]} {[field for field in each.dtype.descr if field[1][1] != 'V']}"
        for name, each in arrays.items()
    ]
    assert sorted(lines) == (Path(__file__).parent / "stored_beliefs.txt").read_text().splitlines()


def test_beliefs_with_an_array_of_another_form_are_refused():
    arrays = stored.arrays_of(Beliefs("counts", 1)) | {"record.sold": np.zeros((0, 52), np.uint16)}
    with pytest.raises(InputError, match=r"record\.sold"):
        stored.from_arrays("counts", 1, arrays)


@pytest.mark.parametrize("days", [30, 100])
def test_a_dead_steady_seller_needs_little_safety_stock_over_a_quarter(days):
    market = Market(1)
    market.sell([20] * days)
    forecast = market.beliefs.forecast(market.day, market.catalog, market.rows, conditions(1, 91))
    assert 1 < forecast.total(np.array([91.0])).quantile(0.95)[0] / (20 * 91) < 1.3
