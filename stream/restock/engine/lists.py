"""What a planner reads: reorder points, the order list, overdue supply and surplus stock. None changes a decision."""

import math
from collections import defaultdict
from datetime import date, timedelta
from typing import Any, Literal

import numpy as np
from msgspec import Struct

from restock.contract.arrays import Floats, Ints
from restock.contract.decisions import ReorderPoint
from restock.engine.calendar import DAY, to_datetime
from restock.engine.ordering import by_horizon
from restock.engine.state import State
from restock.supply import minimums, policy, reasons
from restock.supply.reasons import number, roughly
from restock.supply.terms import days_until_order_day

OVERSTOCK_DAYS = 56
"""Stock is surplus once it passes the order-up-to level by more than this many days of sales."""


class OrderLine(Struct, frozen=True):
    """A series' open triggers, summed and then rounded to what the supplier accepts."""

    location: str
    sku: str
    name: str | None
    quantity: float
    supplier: str | None
    unit_cost: float | None
    on_hand: float
    needed_by: date
    reason: str
    order_on: date
    """The supplier's next order day."""
    stockout_chance: float
    """Of running out before an order placed now arrives."""
    money_at_risk: float
    """The sales lost if nothing is ordered until the next review. With no price or cost known, a unit counts as 1."""
    top_up: float
    """The part of `quantity` that is there to reach the supplier's minimum order value."""
    below_minimum: float
    """The value that this location's order to the supplier still lacks."""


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
    wrong = (stock["on_hand"] < 0) | (state.learner.current.shelf["wrong"][rows] & (stock["counted_at"] < opened_at))
    status = np.select(
        [~state.series.terms["active"][rows], targets["faded"], np.isnan(stock["on_hand"]), wrong],
        ["inactive", "faded", "uncounted", "recount"],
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


def order_list(state: State) -> list[OrderLine]:
    """Most money at risk first."""
    rows = np.flatnonzero(~np.isnan(state.ledger.stock["on_hand"][: len(state.series)]))
    if state.clock is None or not len(rows):
        return []
    targets, terms = state.ordering.current_targets(rows), state.ordering.terms(rows)
    on_hand = np.maximum(state.ledger.stock["on_hand"][rows], 0)
    asked = np.array([sum(line.open for line in state.stock.book(row).triggers.values()) for row in rows.tolist()])
    ordered = ([state.ordering.supply(row) for row in rows.tolist()] - asked).round(6)
    fractional = state.series.columns["fractional"][rows]
    listed = np.zeros(len(rows))
    for at in np.flatnonzero(asked > 0):
        listed[at] = policy.order_quantity(asked[at], on_hand[at] + ordered[at], terms[at], fractional[at])
    extra, lacking = _reach_minimums(state, rows, listed, on_hand + ordered + listed)
    chance, lost = _risks(state, rows, on_hand, on_hand + ordered)

    lines = []
    for at in np.flatnonzero(listed + extra > 0):
        row, target, quantity = int(rows[at]), targets[at], round(float(listed[at] + extra[at]), 6)
        item, (location, sku) = state.series.item(row), state.series.keys[row]
        today = state.calendar.date_at(state.clock, location)
        needed_by = state.ordering.runs_out(row, state.clock, float(target["daily_demand"]))
        worth = float(terms["unit_worth"][at])
        at_risk = round(float(lost[at]) * (1.0 if math.isnan(worth) else worth), 2)
        sentences = [reasons.why_this_point(target, terms[at])]
        if listed[at]:
            top, position = float(target["order_up_to"]), on_hand[at] + ordered[at]
            need = round(top - position, 6)
            if policy.order_quantity(need, position, terms[at], fractional[at]) != listed[at]:
                need = asked[at]  # Stock or demand has moved on since the triggers were raised.
            sentences.append(reasons.why_this_quantity(on_hand[at], ordered[at], top, need, listed[at], terms[at]))
        if extra[at]:
            sentences.append(f"{number(extra[at])} are bought early, to reach the supplier's minimum order value.")
        sentences.append(
            f"Stock lasts until {needed_by:%Y-%m-%d}, and the chance of running out before this order arrives is "
            f"{chance[at]:.0%}. Waiting for the next order would lose sales of about "
            + (f"{roughly(lost[at])} units." if math.isnan(worth) else f"{at_risk:,.2f}.")
        )
        wait = days_until_order_day(terms["order_days"][at : at + 1], today.weekday())[0]
        lines.append(
            OrderLine(
                *(location, sku, item.name, quantity, item.supplier, item.unit_cost, float(on_hand[at]), needed_by),
                reason=" ".join(sentences),
                order_on=today + timedelta(days=wait),
                stockout_chance=round(float(chance[at]), 3),
                money_at_risk=at_risk,
                top_up=float(extra[at]),
                below_minimum=float(lacking[at]),
            )
        )
    return sorted(lines, key=lambda line: (-line.money_at_risk, line.location, line.sku))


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
    found = []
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


def _risks(state: State, rows: Ints, on_hand: Floats, position: Floats) -> tuple[Floats, Floats]:
    """The chance of running out before a new order arrives, and the units lost by skipping this review."""
    assert state.clock is not None
    terms, chance, lost = state.ordering.terms(rows), np.zeros(len(rows)), np.zeros(len(rows))
    lead, horizon = terms["lead_time_days"], policy.protected_days(terms)
    in_time = [
        sum(quantity for days, quantity in state.ordering.arriving(row, state.clock) if days < lead[at])
        for at, row in enumerate(rows.tolist())
    ]
    for part, days in by_horizon(horizon):
        forecast = state.learner.forecast(rows[part], days)
        until_delivery = policy.demand_over(lead[part], forecast, terms[part])
        chance[part] = 1 - until_delivery.cdf((on_hand + in_time)[part])
        lost[part] = policy.demand_over(horizon[part], forecast, terms[part]).shortage(position[part])
    return chance, lost


def _reach_minimums(state: State, rows: Ints, listed: Floats, position: Floats) -> tuple[Floats, Floats]:
    """Quantities to add so that each location's order to a supplier reaches its minimum, and what it still lacks."""
    extra, lacking = np.zeros(len(rows)), np.zeros(len(rows))
    targets, terms = state.ordering.current_targets(rows), state.ordering.terms(rows)
    items = [state.series.item(row) for row in rows.tolist()]
    costs = np.array([item.unit_cost or 0.0 for item in items])
    orders: dict[tuple[str | None, str], list[int]] = defaultdict(list)
    for at, item in enumerate(items):
        if item.supplier is not None:
            orders[item.location, item.supplier].append(at)
    for places in orders.values():
        missing = max(items[at].min_order_value or 0 for at in places) - float((listed * costs)[places].sum())
        if missing <= 0 or not listed[places].any():
            continue
        usable = [at for at in places if costs[at] and targets["order_up_to"][at] and targets["daily_demand"][at]]
        fractional = state.series.columns["fractional"][rows]
        candidates = [
            minimums.Candidate(listed[at], position[at], costs[at], targets[at], terms[at], fractional[at])
            for at in usable
        ]
        extra[usable] = minimums.top_up(candidates, missing)
        lacking[places] = 0 if extra[places].any() else round(missing, 2)
    return extra, lacking


def _nullable(values: Floats) -> list[Any]:
    return [None if value != value else value for value in values.tolist()]
