"""What a play cost, and the service that it gave."""

import numpy as np
from msgspec import Struct

from restock.contract.arrays import Floats, Table
from restock.studies.simulation.world import Case, Play
from restock.supply.terms import YEARLY_HOLDING_RATE


class PolicyScore(Struct, frozen=True):
    policy: str
    cost: float
    mean_stock: float
    """Units on hand at the end of a period, summed over the series."""
    orders: int
    stockout_periods: int
    """Periods, of any series, in which a sale was lost."""
    fill_rate: float
    cycle_service: float
    """The share of stretches from one delivery to the next in which no sale was lost."""
    holding_cost: float
    order_cost: float
    stockout_cost: float
    waste: float
    """Units thrown away."""
    waste_cost: float


def unit_costs(terms: Table) -> tuple[Floats, Floats, Floats, Floats]:
    """By row, the costs of holding a unit for a week, of an order, of a lost sale and of waste.

    Where one is not given, it follows from the unit's worth, which is 1 by default.
    """
    worth = np.nan_to_num(terms["unit_worth"], nan=1.0)
    holding = np.where(np.isnan(terms["holding_cost"]), worth * YEARLY_HOLDING_RATE / 52, terms["holding_cost"])
    return (
        holding,
        np.nan_to_num(terms["order_cost"]),
        np.where(np.isnan(terms["stockout_cost"]), worth, terms["stockout_cost"]),
        np.where(np.isnan(terms["unit_cost"]), worth, terms["unit_cost"]),
    )


def score(policy: str, case: Case, play: Play, rows: slice = slice(None)) -> PolicyScore:
    stock, lost, ordered, delivered = (each[rows] for each in (play.stock, play.lost, play.ordered, play.delivered))
    holding, ordering, losing, wasting = unit_costs(case.terms[rows])
    wasted = play.wasted[rows].sum(axis=1)
    waste_cost = float(wasting @ wasted)
    costs = (
        float(holding @ stock.sum(axis=1)) * case.period_days / 7,
        float(ordering @ (ordered > 0).sum(axis=1)),
        float(losing @ lost.sum(axis=1)),
    )
    begins = delivered.copy()
    begins[:, 0] = True
    begins[np.isin(np.arange(len(case.keys)), case.source)[rows] & ~case.demand[rows].any(axis=1)] = (
        False  # Warehouses.
    )
    cycle = np.cumsum(begins).reshape(begins.shape)
    demand = float(case.demand[rows].sum())
    return PolicyScore(
        policy,
        round(sum(costs) + waste_cost, 2),
        round(float(stock.sum(axis=0).mean()), 2),
        int((ordered > 0).sum()),
        int((lost > 0).sum()),
        round(1 - float(lost.sum()) / demand, 5) if demand else 1.0,
        round(1 - len(np.unique(cycle[lost > 0])) / max(int(begins.sum()), 1), 5),
        *(round(cost, 2) for cost in (*costs, float(wasted.sum()), waste_cost)),
    )
