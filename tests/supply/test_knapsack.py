import itertools

import numpy as np
import pytest
from scipy import optimize, sparse

from restock.supply.knapsack import Knapsack, solve


def problem(rng, lines, options, orders):
    """Packs that each gain less than the one before, after a first step that may be a minimum order of several."""
    packs = np.arange(options) + rng.choice([0, 0, 3], (lines, 1)) * (np.arange(options) > 0)
    cost = packs * rng.lognormal(3, 1, (lines, 1)).round(2)
    gain = cost[:, -1:] * rng.uniform(0.1, 2, (lines, 1)) * -np.expm1(-packs / rng.uniform(1, 6, (lines, 1)))
    order = np.arange(lines) % orders
    return Knapsack(cost, gain, order, np.bincount(order, cost[:, -1]) * rng.choice([0, 0.3, 0.7], orders))


def gained(case, picks):
    return case.gain[np.arange(len(picks)), picks].sum()


def allows(case, picks, budget):
    spent = case.spent(picks)
    return spent.sum() <= budget + 1e-6 and ((spent == 0) | (spent >= case.minimum - 1e-6)).all()


def exactly(case, budget):
    """An upper bound within 0.1% of the optimum, from the whole integer programme."""
    lines, options = case.cost.shape
    one_each = sparse.kron(sparse.eye(lines), np.ones((1, options)))
    spent = sparse.csr_array((case.cost.ravel(), (case.order.repeat(options), np.arange(case.cost.size))))
    orders = len(case.minimum)
    constraints = [
        (sparse.hstack([one_each, sparse.csr_array((lines, orders))]), 1, 1),
        (sparse.hstack([spent, -sparse.diags(case.minimum)]), 0, np.inf),
        (sparse.hstack([spent, -sparse.diags(spent.sum(1))]), -np.inf, 0),
        (np.append(case.cost, [0] * orders), 0, budget),
    ]
    gains = np.append(case.gain, [0] * orders)
    options = {"mip_rel_gap": 1e-3}
    return -optimize.milp(-gains, integrality=1, bounds=(0, 1), constraints=constraints, options=options).mip_dual_bound


@pytest.mark.parametrize("seed", range(12))
def test_a_small_budget_is_spent_as_well_as_by_trying_everything(seed):
    case = problem(rng := np.random.default_rng(seed), lines=5, options=4, orders=2)
    budget = case.cost[:, -1].sum() * rng.uniform(0, 1)
    every = [np.array(each) for each in itertools.product(range(4), repeat=5)]
    picks = solve(case, budget)
    assert allows(case, picks, budget)
    assert gained(case, picks) >= 0.998 * max(gained(case, each) for each in every if allows(case, each, budget))


@pytest.mark.parametrize(("orders", "share"), [(3, 0.3), (4, 0.1), (6, 0.1), (40, 0.5)])
def test_a_large_budget_is_spent_within_a_hundredth_of_an_exact_solvers_gain(orders, share):
    case = problem(np.random.default_rng(orders), lines=240, options=6, orders=orders)
    picks = solve(case, budget := case.cost[:, -1].sum() * share)
    assert allows(case, picks, budget)
    assert gained(case, picks) >= 0.99 * exactly(case, budget)


def test_an_order_that_must_be_placed_whole_is_found_among_many_lines():
    case = problem(np.random.default_rng(0), lines=3000, options=6, orders=300)
    case = case._replace(minimum=np.bincount(case.order, case.cost[:, -1]))
    picks = solve(case, budget := case.minimum.sum() / 2)
    assert allows(case, picks, budget)
    assert case.spent(picks).sum() > 0.99 * budget
