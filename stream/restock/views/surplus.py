"""Overstock, and the stock of items that no longer sell."""

from typing import Literal

import numpy as np
from msgspec import Struct

from restock.contract.arrays import Floats, Ints, Table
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
    targets, free = _judged_by(state, rows), state.ledger.stock["on_hand"][rows] - state.stock.reserved[rows]
    waiting = (state.targets.closed_until(rows) > 0) | (state.targets.notes[rows] & Note.OUT_OF_SEASON > 0)
    level = np.maximum(targets["order_up_to"] - state.positions.downstream(rows), 0)
    beyond = np.floor(free - level - OVERSTOCK_DAYS * targets["daily_demand"])
    excess = np.where(targets["faded"], free, beyond)
    listed = ~(waiting | only_just_selling(state, rows)) & (excess > 0)
    return rows[listed], excess[listed]


def surplus(engine: Engine) -> list[Surplus]:
    """The overstocked series, most money tied up first."""
    state, found = engine.state, []
    rows, units = excesses(state)
    for row, excess, target in zip(rows.tolist(), units.tolist(), _judged_by(state, rows), strict=True):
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


def _judged_by(state: State, rows: Ints) -> Table:
    """The rows' targets. Stock where an SKU has never sold goes by the SKU's sales elsewhere: it is a warehouse's."""
    targets = state.targets.of(rows)
    never_sold = targets["faded"] & np.isinf(state.targets.idle_days(rows)) & (len(state.series.locations) > 1)
    for at in np.flatnonzero(never_sold).tolist():
        others = state.targets.of(state.series.select(None, state.series.keys[rows[at]][1]))
        if len(shops := others[~others["faded"] & (others["exposure"] == 1)]):
            targets["faded"][at] = False
            for name in ("daily_demand", "order_up_to"):
                targets[name][at] = shops[name].sum()
    return targets
