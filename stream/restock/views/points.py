"""Where each series stands, in a few numbers."""

from typing import Any

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints
from restock.contract.decisions import ReorderPoint
from restock.engine.calendar import to_datetime
from restock.engine.positions import WITH_TRIGGERS
from restock.engine.shard import Engine
from restock.engine.state import State


def points(engine: Engine, rows: Ints | None = None) -> list[ReorderPoint]:
    """The reorder point of each of these rows, or of all."""
    state = engine.state
    rows = state.all_rows() if rows is None else rows
    if not len(rows):
        return []
    targets, stock = state.targets.of(rows), state.ledger.stock[rows]
    opened_at = state.calendar.closes_at(state.learner.window.open - 1)
    overdrawn = (stock["on_hand"] < 0) | (state.learner.shelf["wrong"][rows] & (stock["counted_at"] < opened_at))
    statuses = {
        "recipe": np.isnan(stock["on_hand"]) & _are_made(state, rows),
        "inactive": ~state.series.are_active(rows),
        "new": targets["faded"] & only_just_selling(state, rows),
        "closed": state.targets.closed_until(rows) > 0,
        "faded": targets["faded"],
        "uncounted": np.isnan(stock["on_hand"]),
        "recount": overdrawn & ~state.series.terms["backorders"][rows],
    }
    supply = state.positions.supply(rows)[:, WITH_TRIGGERS]
    columns = (
        map(to_datetime, np.maximum(stock["touched_at"], opened_at).tolist()),
        *(targets[name].tolist() for name in ("daily_demand", "reorder_point", "order_up_to")),
        _nullable((state.positions.available(rows) + supply).round(6)),
        _nullable(stock["on_hand"]),
        supply.tolist(),
        np.select(list(statuses.values()), list(statuses), "ok").tolist(),
    )
    keys = state.series.keys
    return [ReorderPoint(*keys[row], *values) for row, *values in zip(rows.tolist(), *columns, strict=True)]


def changed_points(engine: Engine, limit: int | None = None) -> list[ReorderPoint]:
    """The points that may have changed since the last call. Those beyond `limit` wait for the next."""
    ledger, series = engine.state.ledger, engine.state.series
    for replaced in series.successors:  # What is left of a replaced item is part of its successor's position.
        if ledger.changed[replaced]:
            ledger.changed[series.with_successors(replaced)] = True
    if network := engine.state.network:
        ledger.changed[network.above(np.flatnonzero(ledger.changed[: len(series)]))] = True
    return points(engine, ledger.take_changed(len(series), limit))


def only_just_selling(state: State, rows: Ints) -> Bools:
    """By row: whether its first sales are in a period that has not closed, so that nothing is learned yet."""
    selling: Bools = (state.ledger.stock["sold"][rows] > 0).any(axis=1) & ~state.learner.has_observed(rows)
    return selling


def _are_made(state: State, rows: Ints) -> Bools:
    made, keys = np.zeros(len(rows), np.bool_), state.series.keys
    if state.recipes.versions:  # By the latest recipe, so that no point changes with the clock alone.
        made[:] = [bool(state.recipes.components(keys[row][1], np.inf)) for row in rows.tolist()]
    return made


def _nullable(values: Floats) -> list[Any]:
    return [None if value != value else value for value in values.tolist()]
