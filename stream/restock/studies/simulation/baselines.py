"""The textbook rules: a reorder point of mean + z·σ, over past totals of the span that it has to cover.

They use the engine's own policy for lot sizes, costs and rounding, so they differ from it only in what they believe.
"""

from dataclasses import dataclass

import numpy as np

from restock.contract.arrays import Bools, Floats, Table
from restock.demand.distribution import NORMAL, Distribution
from restock.studies.simulation.world import Case, with_stores
from restock.supply import policy
from restock.supply.packs import order_quantity

ROLLING_DAYS = 91


@dataclass(frozen=True)
class Textbook:
    """A Normal belief with no season and no trend."""

    daily_mean: Floats
    daily_variance: Floats
    faded: Bools

    @classmethod
    def fit(cls, sales: Floats, terms: Table, period_days: int) -> "Textbook":
        """Fit the mean, and σ of the totals over each stretch as long as the lead time plus the review period."""
        seen = ~np.isnan(sales)
        mean = np.nansum(sales, axis=1) / np.maximum(seen.sum(axis=1), 1)
        span = np.clip(np.round(policy.protected_days(terms) / period_days), 1, np.maximum(seen.sum(axis=1) // 2, 1))
        excess = np.cumsum(np.pad(np.where(seen, sales - mean[:, None], 0), ((0, 0), (1, 0))), axis=1)
        periods = np.cumsum(np.pad(seen, ((0, 0), (1, 0))), axis=1)
        variance = np.zeros(len(sales))
        for length in np.unique(span).astype(int):
            rows = span == length
            whole = periods[rows, length:] - periods[rows, :-length] == length
            squares = (excess[rows, length:] - excess[rows, :-length]) ** 2
            variance[rows] = (squares * whole).sum(axis=1) / np.maximum(whole.sum(axis=1) - 1, 1) / length
        return cls(mean / period_days, variance / period_days, mean == 0)

    def total(self, days: Floats) -> Distribution:
        return Distribution(self.daily_mean * days, self.daily_variance * days, np.full(len(days), NORMAL), ~self.faded)


class Baseline:
    """`fixed` is fitted once, on all history before the start. `rolling` is refitted on its last 13 weeks.

    A source follows the echelon rule: it counts its stores' sales and stock as its own, and their lead time in its own.
    """

    def __init__(self, case: Case, rolling: bool) -> None:
        self._case, self._rolling = case, rolling
        past = with_stores(case.past, case.source)
        self._sales = past[:, -(ROLLING_DAYS // case.period_days) :] if rolling else past
        self._belief = Textbook.fit(self._sales, self._terms(0), case.period_days)

    def _terms(self, period: int) -> Table:
        terms, source = self._case.terms_in(period), self._case.source
        lead, stores = terms["lead_time_days"].copy(), np.flatnonzero(source >= 0)
        above, days = source[stores], lead[stores]
        while len(above):
            np.maximum.at(terms["lead_time_days"], above, lead[above] + days)
            above, days = source[above][source[above] >= 0], (lead[above] + days)[source[above] >= 0]
        return terms

    def receive(self, period: int, deliveries: list[tuple[int, int, float]]) -> None:
        pass

    def order(self, period: int, reviewing: Bools, position: Floats) -> Floats:
        case, quantities = self._case, np.zeros(len(position))
        if reviewing.any():
            terms, position = self._terms(period), with_stores(position, case.source)
            if self._rolling:
                self._belief = Textbook.fit(self._sales, terms, case.period_days)
            targets = policy.targets(self._belief, terms, case.fractional)
            for row in np.flatnonzero(reviewing & (position <= targets["reorder_point"])):
                need, left = targets["order_up_to"][row] - position[row], position[row] - targets["early"][row]
                quantities[row] = order_quantity(need, max(left, 0), terms[row], targets["unit"][row])
        return quantities

    def sell(self, period: int, sold: Floats, wasted: Floats) -> None:
        if self._rolling:
            sales = np.column_stack([self._sales, with_stores(sold, self._case.source)])
            self._sales = sales[:, -(ROLLING_DAYS // self._case.period_days) :]
