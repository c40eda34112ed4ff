"""What a planner reads: reorder points, overdue supply and surplus stock. None changes a decision."""

import math
from datetime import date
from typing import Any, Literal

import numpy as np
from msgspec import Struct

from restock.contract.arrays import Bools, Floats, Ints
from restock.contract.decisions import ReorderPoint
from restock.engine.calendar import DAY, to_datetime
from restock.engine.state import State

OVERSTOCK_DAYS = 56
"""Stock is surplus once it passes the order-up-to level by more than this many days of sales."""


class Overdue(Struct, frozen=True):
    location: str
    sku: str
    name: str | None
    supplier: str | None
    kind: Literal["order", "trigger"]
    id: str
    quantity: float
    due: date
    days_late: int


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


def points(state: State, rows: Ints) -> list[ReorderPoint]:
    if not len(rows):
        return []
    targets, stock = state.ordering.current_targets(rows), state.ledger.stock[rows]
    opened_at = state.ordering.opened_at()
    wrong = (stock["on_hand"] < 0) | (state.learner.shelf["wrong"][rows] & (stock["counted_at"] < opened_at))
    new = targets["faded"] & _only_just_selling(state, rows)
    status = np.select(
        [~state.series.terms["active"][rows], new, targets["faded"], np.isnan(stock["on_hand"]), wrong],
        ["inactive", "new", "faded", "uncounted", "recount"],
        "ok",
    )
    supply = np.array([state.ordering.supply(row) for row in rows.tolist()])
    columns = (
        map(to_datetime, np.maximum(stock["touched_at"], opened_at).tolist()),
        *(targets[name].tolist() for name in ("daily_demand", "reorder_point", "order_up_to")),
        _nullable((np.maximum(stock["on_hand"], 0) + supply).round(6)),
        _nullable(stock["on_hand"]),
        supply.tolist(),
        status.tolist(),
    )
    keys = state.series.keys
    return [ReorderPoint(*keys[row], *values) for row, *values in zip(rows.tolist(), *columns, strict=True)]


def overdue(state: State) -> list[Overdue]:
    """Supply to chase, longest overdue first. A trigger is due once it could have been ordered and delivered."""
    if state.clock is None:
        return []
    found = []
    terms = state.ordering.terms(state.all_rows())
    for row, book in state.stock.books.items():
        location, sku = state.series.keys[row]
        for line in book.open_lines():
            if line.is_order:
                due_at = state.ordering.due(row, line)
            else:
                due_at = line.placed + int((terms["lead_time_days"][row] + terms["review_days"][row]) * DAY)
            due = state.calendar.date_at(due_at, location)
            if (late := (state.calendar.date_at(state.clock, location) - due).days) > 0:
                item = state.series.item(row)
                kind: Literal["order", "trigger"] = "order" if line.is_order else "trigger"
                found.append(Overdue(location, sku, item.name, item.supplier, kind, line.id, line.open, due, late))
    return sorted(found, key=lambda line: (-line.days_late, line.location, line.sku, line.id))


def surplus(state: State) -> list[Surplus]:
    """Overstock, and the stock of items that no longer sell. Most money tied up first."""
    rows = np.flatnonzero(state.ledger.stock["on_hand"][: len(state.series)] > 0)
    rows, found = rows[~_only_just_selling(state, rows)], []
    for row, target in zip(rows.tolist(), state.ordering.current_targets(rows), strict=True):
        on_hand, daily = float(state.ledger.stock["on_hand"][row]), float(target["daily_demand"])
        dead = bool(target["faded"])
        excess = on_hand if dead else float(math.floor(on_hand - target["order_up_to"] - OVERSTOCK_DAYS * daily))
        if excess > 0:
            item = state.series.item(row)
            found.append(
                Surplus(
                    *(*state.series.keys[row], item.name, item.supplier),
                    kind="dead" if dead else "overstock",
                    on_hand=on_hand,
                    excess=excess,
                    days_of_cover=None if dead or daily == 0 else round(on_hand / daily),
                    value=None if item.unit_cost is None else round(excess * item.unit_cost, 2),
                )
            )
    return sorted(found, key=lambda line: (-(line.value or 0), -line.excess, line.location, line.sku))


def _only_just_selling(state: State, rows: Ints) -> Bools:
    """Their first sales are in a period that has not closed, so nothing has been learned from them yet."""
    selling: Bools = state.ledger.stock["sold"][rows].any(axis=1) & ~state.learner.has_observed(rows)
    return selling


def _nullable(values: Floats) -> list[Any]:
    return [None if value != value else value for value in values.tolist()]
