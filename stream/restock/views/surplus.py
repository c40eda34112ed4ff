"""Overstock, and the stock of items that no longer sell."""

import math
from typing import Literal

import numpy as np
from msgspec import Struct

from restock.contract.arrays import Ints, Table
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


def surplus(engine: Engine) -> list[Surplus]:
    """Most money tied up first. Stock that waits for its season, or for the shop to open again, is none."""
    state, found = engine.state, []
    rows = np.flatnonzero(state.ledger.stock["on_hand"][: len(state.series)] > 0)
    if not len(rows):
        return []
    targets = state.targets.of(rows)
    waiting = (state.targets.closed_until(rows) > 0) | (state.targets.notes[rows] & Note.OUT_OF_SEASON > 0)
    listed = ~(waiting | only_just_selling(state, rows))
    rows, targets = rows[listed], _as_if_supplying(state, rows[listed], targets[listed])
    for row, target, at_stores in zip(rows.tolist(), targets, state.positions.downstream(rows).tolist(), strict=True):
        on_hand, daily = float(state.ledger.stock["on_hand"][row]), float(target["daily_demand"])
        free, dead = on_hand - float(state.stock.reserved[row]), bool(target["faded"])
        level = max(target["order_up_to"] - at_stores, 0)
        excess = free if dead else float(math.floor(free - level - OVERSTOCK_DAYS * daily))
        if excess > 0:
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


def _as_if_supplying(state: State, rows: Ints, targets: Table) -> Table:
    """Stock where an SKU has never sold is a warehouse's, whether or not a `source` says so: judge it by the others."""
    for at in np.flatnonzero(targets["faded"] & np.isinf(state.targets.idle_days(rows))).tolist():
        others = state.targets.of(state.series.select(None, state.series.keys[rows[at]][1]))
        others = others[~others["faded"] & (others["exposure"] == 1)]
        if len(others):
            targets["faded"][at] = False
            targets["daily_demand"][at], targets["order_up_to"][at] = (
                others["daily_demand"].sum(),
                others["order_up_to"].sum(),
            )
    return targets
