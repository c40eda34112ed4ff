"""Overstock, and the stock of items that no longer sell."""

from typing import Literal

import numpy as np
from msgspec import Struct

from restock.contract.arrays import Floats, Ints
from restock.demand.notes import Note
from restock.engine.shard import Engine
from restock.engine.state import State
from restock.views.points import only_just_selling

OVERSTOCK_DAYS = 56
"""Stock is surplus once it passes the order-up-to level by more than this many days of sales."""


class Surplus(Struct, frozen=True):
    location: str
    sku: str
    name: str | None
    supplier: str | None
    kind: Literal["overstock", "dead"]
    on_hand: float
    excess: float
    days_of_cover: float | None
    value: float | None


def excesses(state: State) -> tuple[Ints, Floats]:
    """The rows that are overstocked, and each one's excess units.

    Stock that waits for a season or a reopening is not.
    """
    rows = np.flatnonzero(state.ledger.stock["on_hand"][: len(state.series)] > 0)
    if not len(rows):
        return rows, np.zeros(0)
    targets, free = state.targets.of(rows), state.ledger.stock["on_hand"][rows] - state.stock.reserved[rows]
    waiting = (state.targets.closed_until(rows) > 0) | (state.targets.notes[rows] & Note.OUT_OF_SEASON > 0)
    beyond = np.floor(free - targets["order_up_to"] - OVERSTOCK_DAYS * targets["daily_demand"])
    excess = np.where(targets["faded"], free, beyond)
    listed = ~(waiting | only_just_selling(state, rows)) & (excess > 0)
    return rows[listed], excess[listed]


def surplus(engine: Engine) -> list[Surplus]:
    """The overstocked series, most money tied up first."""
    state, found = engine.state, []
    rows, units = excesses(state)
    for row, excess, target in zip(rows.tolist(), units.tolist(), state.targets.of(rows), strict=True):
        on_hand, daily, dead = float(state.ledger.stock["on_hand"][row]), float(target["daily_demand"]), target["faded"]
        item, (location, sku) = engine.item(row), engine.series[row]
        found.append(
            Surplus(
                location=location,
                sku=sku,
                name=item.name,
                supplier=item.supplier,
                kind="dead" if dead else "overstock",
                on_hand=on_hand,
                excess=excess,
                days_of_cover=None if dead or daily == 0 else round(on_hand / daily),
                value=None if item.unit_cost is None else round(excess * item.unit_cost, 2),
            )
        )
    return sorted(found, key=lambda line: (-(line.value or 0), -line.excess, line.location, line.sku))
