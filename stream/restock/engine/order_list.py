"""The order list. It is made from plain data about each series, so that one list can span several shards."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from msgspec import Struct

from restock.contract.arrays import Floats, Ints, Table
from restock.contract.events import Item
from restock.demand.distribution import Distribution
from restock.engine.calendar import DAY, to_datetime
from restock.engine.ordering import by_horizon
from restock.engine.state import State
from restock.supply import minimums, policy, reasons
from restock.supply.book import Book
from restock.supply.reasons import number, roughly
from restock.supply.terms import TERMS, days_until_order_day


class Standing(Struct, array_like=True, gc=False):
    """What the list needs of one series. Within a period, a sale changes only `on_hand`."""

    item: Item
    zone: str
    target: tuple[Any, ...]
    """A record of `policy.TARGETS`."""
    terms: tuple[Any, ...]
    """A record of `TERMS`."""
    fractional: bool
    on_hand: float
    """Never below zero. NaN until counted."""
    asked: float
    """In open triggers."""
    ordered: float
    """In the open orders that count towards the position."""
    due: list[tuple[int, float]]
    """When each open order is expected, and its quantity."""
    family: int
    moments: list[list[float]]
    """Mean, variance and `absent` of demand until a new order would arrive, then until the one after it would."""

    @property
    def key(self) -> tuple[str, str]:
        return self.item.location or "", self.item.sku

    @property
    def records(self) -> tuple[np.void, np.void]:
        """`target` and `terms`."""
        return np.array([self.target], policy.TARGETS)[0], np.array([self.terms], TERMS)[0]

    @property
    def daily_demand(self) -> float:
        return float(np.array(self.target, policy.TARGETS)["daily_demand"])

    def date_at(self, instant: int) -> date:
        return to_datetime(instant).astimezone(ZoneInfo(self.zone)).date()

    def arriving(self, clock: int) -> list[tuple[float, float]]:
        """Open orders, soonest first: in how many days each is expected, and its quantity."""
        return sorted((max(due - clock, 0) / DAY, quantity) for due, quantity in self.due)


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


def order_list(state: State) -> list[OrderLine]:
    rows = np.flatnonzero(~np.isnan(state.ledger.stock["on_hand"][: len(state.series)]))
    return [] if state.clock is None or not len(rows) else order_lines(standings(state, rows), state.clock)


def standings(state: State, rows: Ints) -> list[Standing]:
    """For rows in rising order."""
    targets, terms = state.ordering.current_targets(rows), state.ordering.terms(rows)
    family, moments = np.zeros(len(rows), np.int64), np.zeros((len(rows), 2, 3))
    horizon = policy.protected_days(terms)
    for part, days in by_horizon(horizon):
        forecast = state.learner.forecast(rows[part], days)
        family[part] = forecast.family
        for n, span in enumerate((terms["lead_time_days"], horizon)):
            demand = policy.demand_over(span[part], forecast, terms[part])
            moments[part, n] = np.stack(np.broadcast_arrays(demand.mean, demand.variance, demand.absent), 1)
    on_hand, fractional = np.maximum(state.ledger.stock["on_hand"][rows], 0), state.series.columns["fractional"][rows]

    found, no_book = [], Book()
    columns = (rows, targets, terms, fractional, on_hand, family, moments)
    for row, target, own_terms, is_fractional, stock, kind, ahead in zip(*(c.tolist() for c in columns), strict=True):
        item, book = state.series.item(row), state.stock.books.get(row, no_book)
        asked = float(sum(line.open for line in book.triggers.values()))
        ordered = round(state.ordering.supply(row) - asked, 6)
        due = [(state.ordering.due(row, order), order.open) for order in book.orders.values() if order.open > 0]
        zone = state.calendar.zone(item.location)
        found.append(Standing(item, zone, target, own_terms, is_fractional, stock, asked, ordered, due, kind, ahead))
    return found


def order_lines(counted: Sequence[Standing], clock: int, reach_minimums: bool = True) -> list[OrderLine]:
    """Most money at risk first. To reach its minimum, a supplier's series at a location must all be given."""
    if not counted:
        return []
    targets = np.array([each.target for each in counted], policy.TARGETS)
    terms = np.array([each.terms for each in counted], TERMS)
    position = np.array([each.on_hand + each.ordered for each in counted])
    listed, extra, lacking = np.zeros((3, len(counted)))
    for at, each in enumerate(counted):
        if each.asked > 0 and terms[at]["active"]:
            listed[at] = policy.order_quantity(each.asked, position[at], terms[at], each.fractional)
    if reach_minimums:
        extra, lacking = _reach_minimums(counted, targets, terms, listed, position + listed)
    places = np.flatnonzero(listed + extra > 0).tolist()
    chances, losses = _risks([counted[at] for at in places], terms["lead_time_days"][places], clock)
    weekdays = np.array([counted[at].date_at(clock).weekday() for at in places])
    waits = days_until_order_day(terms["order_days"][places], weekdays)

    lines = []
    for at, chance, lost, wait in zip(places, chances.tolist(), losses.tolist(), waits.tolist(), strict=True):
        each, target, quantity = counted[at], targets[at], round(float(listed[at] + extra[at]), 6)
        item, today = each.item, each.date_at(clock)
        days_left = policy.days_of_stock(each.on_hand, each.arriving(clock), float(target["daily_demand"]))
        needed_by, worth = today + timedelta(days=days_left), float(terms["unit_worth"][at])
        at_risk = round(lost * (1.0 if math.isnan(worth) else worth), 2)
        sentences = [reasons.why_this_point(target, terms[at])]
        if listed[at]:
            top = float(target["order_up_to"])
            need = round(top - position[at], 6)
            if policy.order_quantity(need, position[at], terms[at], each.fractional) != listed[at]:
                need = each.asked  # Stock or demand has moved on since the triggers were raised.
            sentences.append(reasons.why_this_quantity(each.on_hand, each.ordered, top, need, listed[at], terms[at]))
        if extra[at]:
            sentences.append(f"{number(extra[at])} are bought early, to reach the supplier's minimum order value.")
        sentences.append(
            f"Stock lasts until {needed_by:%Y-%m-%d}, and the chance of running out before this order arrives is "
            f"{reasons.chance(chance)}. Waiting for the next order would lose sales of about "
            + (f"{roughly(lost)} units." if math.isnan(worth) else f"{at_risk:,.2f}.")
        )
        lines.append(
            OrderLine(
                *(*each.key, item.name, quantity, item.supplier, item.unit_cost, each.on_hand, needed_by),
                reason=" ".join(sentences),
                order_on=today + timedelta(days=wait),
                stockout_chance=round(chance, 3),
                money_at_risk=at_risk,
                top_up=float(extra[at]),
                below_minimum=float(lacking[at]),
            )
        )
    return sorted(lines, key=most_at_risk)


def most_at_risk(line: OrderLine) -> tuple[float, str, str]:
    return -line.money_at_risk, line.location, line.sku


def _risks(counted: Sequence[Standing], lead: Floats, clock: int) -> tuple[Floats, Floats]:
    """The chance of running out before a new order arrives, and the units lost by skipping this review."""
    family = np.array([each.family for each in counted], np.int64)
    moments = np.array([each.moments for each in counted]).reshape(-1, 2, 3).transpose(1, 2, 0).copy()
    near, far = (Distribution(mean, variance, family, family >= 0, absent) for mean, variance, absent in moments)
    in_time = [
        each.on_hand + sum(quantity for days, quantity in each.arriving(clock) if days < lead_days)
        for each, lead_days in zip(counted, lead.tolist(), strict=True)
    ]
    return 1 - near.cdf(np.array(in_time)), far.shortage(np.array([each.on_hand + each.ordered for each in counted]))


def _reach_minimums(
    counted: Sequence[Standing], targets: Table, terms: Table, listed: Floats, position: Floats
) -> tuple[Floats, Floats]:
    """Quantities to add so that each location's order to a supplier reaches its minimum, and what it still lacks."""
    extra, lacking = np.zeros((2, len(counted)))
    costs = np.array([each.item.unit_cost or 0.0 for each in counted])
    orders: dict[tuple[str | None, str], list[int]] = defaultdict(list)
    for at, each in enumerate(counted):
        if each.item.supplier is not None:
            orders[each.item.location, each.item.supplier].append(at)
    for places in orders.values():
        missing = max(counted[at].item.min_order_value or 0 for at in places) - float(listed[places] @ costs[places])
        if missing <= 0 or not listed[places].any():
            continue
        usable = [at for at in places if costs[at] and targets["order_up_to"][at] and targets["daily_demand"][at]]
        usable.sort(key=lambda at: counted[at].key)
        candidates = [
            minimums.Candidate(listed[at], position[at], costs[at], targets[at], terms[at], counted[at].fractional)
            for at in usable
        ]
        extra[usable] = minimums.top_up(candidates, missing)
        lacking[places] = 0 if extra[places].any() else round(missing, 2)
    return extra, lacking
