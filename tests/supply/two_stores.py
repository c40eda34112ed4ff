"""A warehouse and two stores that lose what they cannot serve, solved exactly, and restock's cost beside that.

Each week deliveries come in, then the warehouse buys and ships, then the stores sell. A shipment takes a week.
"""

from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import sparse, stats

from restock.contract.events import Count, Item, Sale
from restock.supply.standing import Coming
from restock.views.prospects import prospects_of
from restock.views.transfers import share
from tests.engine.shop import Shop


class Case(NamedTuple):
    means: tuple[float, float]
    """Of Poisson demand in a week."""
    buying_weeks: int
    """1 or 2."""
    lost_sale: float
    dc_holding: float
    """A unit left at a store costs 1 a week."""

    def week(self, store, size):
        """By opening stock: the chances of each closing stock, and the expected cost."""
        demand, stock = stats.poisson(self.means[store]), np.arange(size)
        leaves = demand.pmf(stock[:, None] - stock)
        leaves[:, 0] = demand.sf(stock - 1)
        return leaves, leaves @ stock + self.lost_sale * (self.means[store] - stock + leaves @ stock)


def least_cost(case):
    """By relative value iteration. A state is each store's stock, the warehouse's, and the order due next week."""
    sizes = [int(stats.poisson(2 * mean).ppf(0.995)) + 2 for mean in case.means]
    orders = int(stats.poisson(sum(case.means)).ppf(0.999)) + 3
    dc, due = np.arange(2 * orders)[:, None], np.arange(orders if case.buying_weeks == 2 else 1)
    (first, first_cost), (second, second_cost) = (case.week(store, size) for store, size in enumerate(sizes))
    first, second = (
        np.array(
            [
                leaves @ np.eye(len(leaves))[np.minimum(np.arange(len(leaves)) + sent, len(leaves) - 1)]
                for sent in range(len(leaves))
            ]
        )
        for leaves in (first, second)
    )
    value = np.zeros((*sizes, len(dc), len(due)))
    for _ in range(60):
        best = np.full(value.shape, np.inf)
        for one, two in np.ndindex(*sizes):
            ahead = np.einsum("ij,jb...->ib...", first[one], np.einsum("bk,jk...->jb...", second[two], value))
            # The best order: with two weeks it is next week's order due, and with one it adds to the warehouse's stock.
            ahead = (
                ahead.min(3) if case.buying_weeks == 2 else np.minimum.accumulate(ahead[:, :, ::-1, 0], 2)[:, :, ::-1]
            )
            left = dc - one - two
            cost = np.where(left >= 0, case.dc_holding * left, np.inf)
            best = np.minimum(best, cost + ahead[:, :, np.clip(left + due, 0, len(dc) - 1)])
        best += (first_cost[:, None] + second_cost)[:, :, None, None]
        gain, value = (best - value).flat[0], (value + best - best.flat[0]) / 2
    return gain


def restocks_cost(case):
    """The long-run cost of following the advice, by an engine that is told the true distribution of demand."""
    rule, states, steps, costs = _rule(case), {(0, 0, 0, 0): 0}, [], []
    weeks = [case.week(store, 60) for store in range(2)]
    for *stock, dc, due in (queue := list(states)):
        *sent, bought = rule(*stock, dc, due)
        left = dc - sum(sent)
        assert left >= 0
        costs.append(case.dc_holding * left + sum(cost[units] for (_, cost), units in zip(weeks, stock, strict=True)))
        chances = reduce(np.outer, (leaves[units] for (leaves, _), units in zip(weeks, stock, strict=True)))
        for one, two in np.argwhere(chances > 0).tolist():
            upstream = (left + due, bought) if case.buying_weeks == 2 else (left + bought, 0)
            if (state := (one + sent[0], two + sent[1], *upstream)) not in states:
                states[state] = len(queue)
                queue.append(state)
            steps.append((chances[one, two], states[state], len(costs) - 1))
    chance, to, start = zip(*steps, strict=True)
    step, share_of_weeks = sparse.csr_array((chance, (to, start)), (len(costs),) * 2), np.eye(1, len(costs))[0]
    for _ in range(400):
        share_of_weeks = (share_of_weeks + step @ share_of_weeks) / 2
    return share_of_weeks @ costs


def _rule(case):
    shop = Shop(period="week", review_days=7, order_cost=0, stockout_cost=case.lost_sale)
    shop.engine.raise_no_triggers()
    shop.send(0, *(Sale(id="1", location=at, sku="A", quantity=1) for at in "12"))
    dc = Item(sku="A", location="dc", lead_time_days=7 * case.buying_weeks, holding_cost=case.dc_holding)
    shop.send(7, Item(sku="A", source="dc", lead_time_days=7, holding_cost=1), dc)
    shop.send(7, *(Count(location=at, sku="A", on_hand=0) for at in ("1", "2", "dc")))
    state, learned = shop.engine.state, shop.engine.state.learner.forecast

    def known(rows, days):
        forecast = learned(rows, days)
        mean = np.array([*case.means, 0.0])[rows, None] * np.ones_like(forecast.mean)
        return replace(forecast, mean=mean, variance=mean.cumsum(1), absent=0 * mean, faded=rows == 2)

    state.learner.forecast = known
    state.targets.reconsider(rows := state.all_rows())

    def rule(one, two, dc, due):
        state.ledger.stock["on_hand"][rows] = one, two, dc
        standings = state.positions.standings(rows, state.clock)
        standings[2].coming = [Coming(7.0, float(due), "")] * bool(due)
        return [round(each.quantity) for each in share(prospects_of(standings, state.clock))[0]]

    return rule
