"""Prices as shoppers see them: against what the item usually costs.

x = log(price / usual price). Where the price is not known, x fades from its last value as it has done before, and
demand is as high and as uncertain as the series' past prices made it on average.

A wholesaler's prices follow the size of each order, and so foretell nothing. Their mark is that they are missing from
many periods and change from one sale to the next. Such a shard's prices are left out.
"""

import math
from dataclasses import replace

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints, Table, compiled, with_room
from restock.demand.effects import LAST_PRICE, PRICE, PROMO
from restock.demand.inputs import Conditions
from restock.demand.parameters import ODD_EARLY_PRICE, ODD_PRICE

_MEMORY_DAYS = 365
_STATE = np.dtype(
    [
        (name, "f8")
        for name in ("usual", "quote", "quotes", "last", "square", "lagged", "periods", "lift", "lift_square")
    ]
)
"""`square` and `lagged` are means of x² and of x times the x before; `lift` is that of the price's factor less 1."""


class Prices:
    def __init__(self, period_days: int) -> None:
        self._period_days = period_days
        self.state = np.zeros(0, _STATE)
        self.counts = np.zeros(3)
        """Of all series, discounted: periods, those with a price, and those whose price was not the one before."""

    def make_room(self, size: int) -> None:
        self.state = with_room(self.state, size, 0)

    def believed(self, conditions: Conditions) -> Conditions:
        """A closed period's conditions, less the prices that look like slips at the till.

        A price far from the usual one is believed in a promotion, or once it is seen again. If that happens within a
        series' first three prices, it was the first that was wrong.
        """
        return replace(conditions, price=_believed(self.state, conditions.price, conditions.promo))

    def regressors(self, rows: Ints, conditions: Conditions) -> tuple[Floats, Floats, Floats]:
        """x by cause, row and period; then the factor and the relative variance that stand in for unknown prices."""
        periods, quotes, changes = self.counts
        by_order = quotes < 0.7 * periods and changes > 0.25 * quotes + 20
        x, factor, doubt = _regressors(self.state[:0] if by_order else self.state, rows, conditions.price)
        x[PROMO] = conditions.promo
        return x, factor, doubt

    def learn(self, price: Floats, x: Floats, factor: Floats, observed: Bools) -> None:
        """`factor` is what the price did to demand."""
        _learn(self.state, self.counts, price, x, factor, observed, self._period_days / _MEMORY_DAYS)


@compiled
def _believed(state: Table, prices: Floats, promo: Floats) -> Floats:
    believed = prices.copy()
    for row in range(len(prices)):
        own, price = state[row], prices[row, 0]
        if price > 0 and own.usual > 0 and not promo[row, 0]:
            early = own.quotes < 3
            limit = ODD_EARLY_PRICE if early else ODD_PRICE
            if max(price / own.usual, own.usual / price) > limit:
                if max(price / own.quote, own.quote / price) > ODD_EARLY_PRICE:
                    own.quote, believed[row, 0] = price, np.nan
                elif early:
                    own.usual = price
    return believed


@compiled
def _regressors(state: Table, rows: Ints, price: Floats) -> tuple[Floats, Floats, Floats]:
    x, factor, doubt = np.zeros((3, *price.shape)), np.ones(price.shape), np.zeros(price.shape)
    for i, row in enumerate(rows):
        if row >= len(state) or state[row].usual == 0:
            continue
        own = state[row]
        last, persistence, unknown = own.last, min(max(own.lagged / (own.square + 1e-9), 0.0), 1.0), 0.0
        for t in range(price.shape[1]):
            x[LAST_PRICE, i, t] = last
            if price[i, t] > 0:
                last, unknown = min(max(math.log(price[i, t] / own.usual), -1.0), 1.0), 0.0
            else:
                last, unknown = last * persistence, 1 - (1 - unknown) * persistence**2
            x[PRICE, i, t] = last
            factor[i, t] = 1 + unknown * own.lift
            doubt[i, t] = unknown * max(own.lift_square - own.lift**2, 0.0) / factor[i, t] ** 2
    return x, factor, doubt


@compiled
def _learn(
    state: Table, counts: Floats, price: Floats, x: Floats, factor: Floats, observed: Bools, least_rate: float
) -> None:
    counts *= 1 - least_rate
    for row in range(len(price)):
        own = state[row]
        if not observed[row]:
            continue
        if price[row] > 0:
            counts[1] += 1
            counts[2] += own.quote > 0 and abs(price[row] - own.quote) > 0.02 * own.quote
            own.quote, own.quotes = price[row], own.quotes + 1
            rate = max(least_rate, 1 / own.quotes)
            own.square += rate * (x[row] ** 2 - own.square)
            own.lagged += rate * (x[row] * own.last - own.lagged)
            own.usual += rate * (min(price[row], 3 * own.usual) - own.usual) if own.usual else price[row]
        if own.usual:
            counts[0] += 1
            own.periods += 1
            rate = max(least_rate, 1 / own.periods)
            own.lift += rate * (factor[row] - 1 - own.lift)
            own.lift_square += rate * ((factor[row] - 1) ** 2 - own.lift_square)
        own.last = x[row]
