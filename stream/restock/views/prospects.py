"""Each counted series' advice and projection. Every list is made from these, so that no two figures disagree."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints
from restock.engine.positions import ORDERS
from restock.engine.shard import Engine
from restock.supply import projection
from restock.supply.advice import advise, walk_of
from restock.supply.expected_stock import Course, course
from restock.supply.standing import Standing


@dataclass(frozen=True)
class Prospect:
    """One series, with its advice."""

    standing: Standing
    advice: np.void
    """A record of `ADVICE`."""
    dismissed: bool
    """A planner's dismissal holds."""
    allowed: float = math.inf
    """What a budget leaves of its order, or what a source that is short can send it."""

    @property
    def quantity(self) -> float:
        """Units to order now."""
        return 0.0 if self.dismissed else min(float(self.advice["quantity"]), self.allowed)

    @cached_property
    def course(self) -> Course:
        """The expected stock by day, if nothing more is ordered."""
        return course(self.standing)

    @cached_property
    def risk(self) -> tuple[float, float]:
        """The chance of running out before an order placed now arrives, and the units that skipping it would lose."""
        standing = self.standing
        return projection.risk(*walk_of(standing, *standing.supply(float(standing.target["lead"]))))

    def worth(self, units: float) -> float:
        """The value of selling `units`. With no price or cost known, a unit counts as 1."""
        each = float(self.standing.terms["unit_worth"])
        return round(units * (1.0 if math.isnan(each) else each), 2)


def prospects_of(standings: Sequence[Standing], clock: int) -> list[Prospect]:
    """A prospect for each of these series that has been counted."""
    counted, found = [each for each in standings if not math.isnan(each.shelf.on_hand)], []
    for each, advice in zip(counted, advise(counted), strict=True):
        holds = False
        if each.dismissal:
            shortfall = each.target["order_up_to"] - advice["available"] - advice["ordered"]
            holds = each.dismissal.holds(clock, shortfall, advice["available"], each.target["daily_demand"])
        found.append(Prospect(each, advice, holds, each.allowed))
    return found


def prospects(engine: Engine) -> list[Prospect]:
    """A prospect for each series that could be on a list. Most have stock to spare, and are passed over."""
    state = engine.state
    rows = np.flatnonzero(~np.isnan(state.ledger.stock["on_hand"][: len(state.series)]))
    if state.clock is None or not len(rows):
        return []
    in_a_network = state.network.source[rows] >= 0
    rows = rows[need_watching(engine, rows) | (state.series.terms["min_order_value"][rows] > 0) | in_a_network]
    return prospects_of(state.positions.standings(rows, state.clock), state.clock)


def need_watching(engine: Engine, rows: Ints) -> Bools:
    """By row: whether it is low, closed, or has stock that is not a plain number.

    No other can need an order or run out.
    """
    state = engine.state
    low = state.ledger.stock["on_hand"][rows] - state.stock.reserved[rows] <= state.targets.of(rows)["reorder_point"]
    watched: Bools = low | ~state.positions.are_plain(rows) | (state.targets.closed_until(rows) > 0)
    return watched


def advised(engine: Engine, rows: Ints) -> Floats:
    """The units that each of these counted rows needs now, whether or not that was dismissed."""
    state, quantities = engine.state, np.zeros(len(rows))
    position = state.ledger.stock["on_hand"][rows] - state.stock.reserved[rows]
    position += state.positions.supply(rows)[:, ORDERS]
    near = (position <= state.targets.of(rows)["reorder_point"] + 1e-6) | ~state.positions.are_plain(rows)
    quantities[near] = advise(state.positions.standings(rows[near], state.clock or 0))["quantity"]
    return quantities
