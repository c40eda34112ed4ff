"""The options, one for each line, that gain most within a budget. Arrays in, arrays out.

A dynamic programme adds a line, or an order that has a minimum, at a time. Of the ways to spend about the same sum it
keeps the best, so its work is bounded. Each way keeps its exact cost, so no budget or minimum is missed by rounding.
"""

from typing import NamedTuple

import numpy as np

from restock.contract.arrays import Floats, Ints, compiled

_WAYS_IN_ALL, _FEWEST_WAYS, _MOST_WAYS = 2_000_000, 300, 5000
"""Sums of money that are told apart: fewer for a long list, in which one line's share is small anyway."""
_WAYS_AN_ORDER = 1000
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
        return np.bincount(self.order, self.cost[np.arange(len(picks)), picks], len(self.minimum)).astype(np.float64)


class _Ways(NamedTuple):
    """Ways to spend money on some lines, cheapest first. The first is to order nothing."""

    cost: Floats
    gain: Floats
    steps: list[tuple[Ints, Ints]]
    """For each part that was added, and by way: the way before it, and the part's option."""

    def options(self, way: int) -> list[int]:
        """That were taken of each part."""
        taken = []
        for before, option in reversed(self.steps):
            taken.append(int(option[way]))
            way = before[way]
        return taken[::-1]


def solve(problem: Knapsack, budget: float) -> Ints:
    """The option to take for each line. Gains must rise with the cost."""
    count = min(max(_WAYS_IN_ALL // len(problem.order), _FEWEST_WAYS), _MOST_WAYS)
    price, options = _price(problem, budget), list(zip(problem.cost, problem.gain, strict=True))
    free = np.flatnonzero(problem.minimum[problem.order] <= 0).tolist()
    parts, orders = [options[line] for line in free], []
    for order in np.flatnonzero(problem.minimum > 0).tolist():
        lines = np.flatnonzero(problem.order == order)
        own = _ways([options[line] for line in lines], budget, price, min(count, _WAYS_AN_ORDER))
        allowed = np.flatnonzero((own.cost >= problem.minimum[order] - _CENT) | (np.arange(len(own.cost)) == 0))
        parts.append((own.cost[allowed], own.gain[allowed]))
        orders.append((lines, own, allowed))

    whole, picks = _ways(parts, budget, price, count), np.zeros(len(problem.order), np.int64)
    taken = whole.options(int(whole.gain.argmax()))
    picks[free] = taken[: len(free)]
    for (lines, own, allowed), way in zip(orders, taken[len(free) :], strict=True):
        picks[lines] = own.options(allowed[way])
    return _use_up(problem, budget, picks)


def _price(problem: Knapsack, budget: float) -> float:
    """About what a unit of money gains at the margin. It decides between two ways that cost nearly the same."""
    cost, gain = np.diff(problem.cost).ravel(), np.diff(problem.gain).ravel()
    rates = gain[cost > 0] / cost[cost > 0]
    order = np.argsort(-rates, kind="stable")
    beyond = order[cost[cost > 0][order].cumsum() > budget]
    return float(rates[beyond[0]]) if len(beyond) else 0.0


def _ways(parts: list[tuple[Floats, Floats]], budget: float, price: float, count: int) -> _Ways:
    """Each part is the cost and the gain of its options."""
    width = max(min(budget, sum(costs.max() for costs, _ in parts)) / count, _CENT)
    cost, gain, steps = np.zeros(1), np.zeros(1), []
    for costs, gains in parts:
        before, option = _best_pairs(cost, gain, costs, gains, budget + _CENT, price, width, count)
        cost, gain = cost[before] + costs[option], gain[before] + gains[option]
        steps.append((before, option))
    return _Ways(cost, gain, steps)


@compiled
def _best_pairs(
    cost: Floats, gain: Floats, costs: Floats, gains: Floats, budget: float, price: float, width: float, count: int
) -> tuple[Ints, Ints]:
    """Of a way and an option: nothing at all, the best in each band of cost, and the dearest, for a minimum's sake."""
    best, way, option = np.full(count + 3, -np.inf), np.zeros(count + 3, np.int64), np.zeros(count + 3, np.int64)
    best[0] = 0.0
    for one in range(len(cost)):
        for other in range(len(costs)):
            total = cost[one] + costs[other]
            if total <= budget:
                band, net = 1 + min(int(total / width), count), gain[one] + gains[other] - price * total
                if net > best[band]:
                    best[band], way[band], option[band] = net, one, other
                if total > best[-1]:
                    best[-1], way[-1], option[-1] = total, one, other
    return way[best > -np.inf], option[best > -np.inf]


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
