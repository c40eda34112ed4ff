"""The options, one for each line, that gain most within a budget. Arrays in, arrays out.

Money is first given a price, the least at which each line's best option fits the budget. That is optimal but for the
money left over. The lines nearest to another choice are then settled by an integer programme.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints

_CORE_LINES = 80
_GAP, _NODES = 1e-3, 300
"""The programme stops within this share of its optimum, or after so many nodes: never by the clock."""
_CENT = 1e-6
"""Sums of money may be out by this much."""


class Knapsack(NamedTuple):
    cost: Floats
    """Lines by options. The first option is to order nothing."""
    gain: Floats
    order: Ints
    """By line: the order that it is part of."""
    minimum: Floats
    """By order: it must cost nothing, or at least this."""

    def spent(self, picks: Ints) -> Floats:
        """By order."""
        return self.by_order(self.cost, picks)

    def by_order(self, values: Floats, picks: Ints) -> Floats:
        return np.bincount(self.order, values[np.arange(len(picks)), picks], len(self.minimum)).astype(np.float64)

    def allows(self, picks: Ints, budget: float) -> bool:
        spent = self.spent(picks)
        return bool(spent.sum() <= budget + _CENT and ((spent == 0) | (spent >= self.minimum - _CENT)).all())

    def best_at(self, prices: Floats) -> Ints:
        """Each line's best option, if a unit of money is worth so much: by order."""
        picks: Ints = (self.gain - prices[self.order, None] * self.cost).argmax(axis=1)
        return picks


def solve(problem: Knapsack, budget: float) -> Ints:
    """The option to take for each line. Gains must rise with the cost."""
    orders, dearest = len(problem.minimum), 2 * float((problem.gain / np.maximum(problem.cost, 1e-9)).max()) + 1e-9
    reaching, _ = _bisect(lambda at: problem.spent(problem.best_at(at)) < problem.minimum - _CENT, dearest, orders)

    def picks_at(price: Floats, allowed: Bools) -> Ints:
        """An order is filled up to its minimum, or dropped if that is not worth the money."""
        picks = problem.best_at(np.minimum(price, reaching))
        worthwhile = problem.by_order(problem.gain, picks) >= price * problem.spent(picks)
        return np.where((allowed & worthwhile)[problem.order], picks, 0)

    allowed = problem.minimum <= budget + _CENT
    for _ in range(2):  # The second time shares out what dropped orders have left.
        _, price = _bisect(lambda at: np.array([problem.allows(picks_at(at, allowed), budget)]), dearest, 1)  # noqa: B023
        picks = picks_at(price, allowed)
        allowed = (problem.spent(picks) > 0) | (problem.minimum == 0)
    refined = _refine(problem, budget, picks, float(price[0]))
    if problem.allows(refined, budget):
        picks = max(picks, refined, key=lambda each: problem.by_order(problem.gain, each).sum())
    return _use_up(problem, budget, picks)


def _bisect(is_high: Callable[[Floats], Bools], highest: float, size: int) -> tuple[Floats, Floats]:
    """Prices just below and just above where `is_high` turns true."""
    low, high = np.full(size, highest * 1e-18), np.full(size, highest)
    for _ in range(30):
        above = is_high(middle := np.sqrt(low * high))
        low, high = np.where(above, low, middle), np.where(above, middle, high)
    return low, high


def _refine(problem: Knapsack, budget: float, picks: Ints, price: float) -> Ints:
    from scipy import optimize, sparse  # Slow to import, and most runs have no budget.

    lines, net = np.arange(len(picks)), problem.gain - price * problem.cost
    differs = problem.cost != problem.cost[lines, picks][:, None]
    regret = np.where(differs, np.abs(net[lines, picks][:, None] - net), np.inf).min(axis=1)
    core = np.sort(np.argsort(regret, kind="stable")[:_CORE_LINES])
    fixed = picks.copy()
    fixed[core] = 0
    place, option = np.nonzero(np.diff(problem.cost[core], axis=1))
    if not len(place):
        return picks
    line, option, spent = core[place], option + 1, problem.spent(fixed)
    cost, columns = problem.cost[line, option], np.arange(len(line))

    # The variables: whether each option is taken, then whether each of the core's orders is placed.
    orders, order = np.unique(problem.order[core], return_inverse=True)
    taken = sparse.csr_array((np.ones(len(line)), (place, columns)), (len(core), len(line)))
    placed = sparse.csr_array((np.ones(len(core)), (np.arange(len(core)), order)))
    value = sparse.csr_array((cost, (order[place], columns)), (len(orders), len(line)))
    lacking = sparse.diags_array(problem.minimum[orders] - spent[orders])
    gains = np.append(problem.gain[line, option], np.zeros(len(orders)))
    result = optimize.milp(
        -gains / max(gains.max(), 1e-12) * 1e3,
        integrality=1,
        bounds=optimize.Bounds(np.append(0 * cost, spent[orders] > 0), 1),
        constraints=[
            optimize.LinearConstraint(sparse.hstack([taken, -placed]), ub=0),
            optimize.LinearConstraint(sparse.hstack([value, -lacking]), lb=0),
            optimize.LinearConstraint(np.append(cost, np.zeros(len(orders))), ub=budget - spent.sum()),
        ],
        options={"mip_rel_gap": _GAP, "node_limit": _NODES},
    )
    if result.x is None:
        return picks
    chosen = result.x[: len(line)] > 0.5
    fixed[line[chosen]] = option[chosen]
    return fixed


def _use_up(problem: Knapsack, budget: float, picks: Ints) -> Ints:
    """Spend what is left on lines of orders that are being placed, even where the gain is slight."""
    picks, lines, spent = picks.copy(), np.arange(len(picks)), problem.spent(picks)
    left, is_open = budget - spent.sum() + _CENT, ((spent > 0) | (problem.minimum == 0))[problem.order]
    more = problem.cost - problem.cost[lines, picks][:, None]
    better = (problem.gain - problem.gain[lines, picks][:, None]) * ((more >= 0) & (more <= left) & is_open[:, None])
    for line in np.argsort(-better.max(axis=1), kind="stable")[: np.count_nonzero(better.max(axis=1) > 0)].tolist():
        if (gains := better[line] * (more[line] <= left)).max() > 0:
            picks[line] = gains.argmax()
            left -= more[line, picks[line]]
    return picks
