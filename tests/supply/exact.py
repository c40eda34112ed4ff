"""The lost-sales problem and that of perishable goods, solved exactly by relative value iteration."""

import numpy as np
from scipy import stats


class LostSales:
    """Weekly review. A state is the stock on hand, after this week's delivery, and the orders due in later weeks."""

    def __init__(self, mean, dispersion, lead_weeks, lost_sale, order_cost, holding=1):
        demand = stats.poisson(mean) if dispersion == 1 else stats.nbinom(mean / (dispersion - 1), 1 / dispersion)
        self.orders = int(demand.ppf(0.999) + 2 * np.sqrt(2 * order_cost * mean) + 2 * mean) + 2
        stock = np.arange(self.orders + int((lead_weeks + 1) * mean) + 1)
        self.leaves = demand.pmf(stock[:, None] - stock)
        self.leaves[:, 0] = demand.sf(stock - 1)
        left = self.leaves @ stock
        week = holding * left + lost_sale * (mean - stock + left)
        self.step_cost = week.reshape(-1, *[1] * lead_weeks) + order_cost * (np.arange(self.orders) > 0)
        self.after_delivery = np.minimum(stock[:, None] + np.arange(self.orders), stock[-1])
        self.shape = (len(stock), *[self.orders] * (lead_weeks - 1))

    def cost(self, rule=None):
        """The long-run cost of a week under a rule or, with none, the least possible."""
        if rule:
            chosen = np.reshape([rule(*state) for state in np.ndindex(self.shape)], (*self.shape, 1))
        value = np.zeros(self.shape)
        for _ in range(600):
            options = self.step_cost + np.tensordot(self.leaves, value[self.after_delivery], 1)
            best = np.take_along_axis(options, chosen, -1)[..., 0] if rule else options.min(-1)
            gain = (best - value).flat[0]
            value = (value + best - best.flat[0]) / 2
        return gain


class Perishable:
    """Daily review, oldest first. A state has the units that can last be sold today, tomorrow and so on.

    The first `life` of them are on the shelf, and the rest on order. Today's order comes after them.
    """

    def __init__(self, mean, dispersion, lead, life, lost_sale, waste, holding):
        demand = stats.poisson(mean) if dispersion == 1 else stats.nbinom(mean / (dispersion - 1), 1 / dispersion)
        size, most = int(demand.ppf(0.999)) + 3, int(demand.ppf(1 - 1e-7))
        self.shape, self.chances = (size,) * (lead + life - 1), demand.pmf(np.arange(most + 1))
        *lots, wanted = np.indices((*self.shape, size, most + 1))
        for age in range(life):
            lots[age], wanted = np.maximum(lots[age] - wanted, 0), np.maximum(wanted - lots[age], 0)
        self.step_cost = (lost_sale * wanted + waste * lots[0] + holding * sum(lots[:life])) @ self.chances
        self.next_state = np.ravel_multi_index(lots[1:], self.shape)

    def cost(self, rule=None):
        """The long-run cost of a day under a rule or, with none, the least possible."""
        if rule:
            chosen = np.reshape([rule(*state) for state in np.ndindex(self.shape)], (*self.shape, 1))
        value = np.zeros(self.shape)
        for _ in range(120):
            options = self.step_cost + value.ravel()[self.next_state] @ self.chances
            best = np.take_along_axis(options, chosen, -1)[..., 0] if rule else options.min(-1)
            gain = (best - value).flat[0]
            value = (value + best - best.flat[0]) / 2
        return gain
