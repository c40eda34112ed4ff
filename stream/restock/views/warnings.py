"""Trouble that ordering does not solve: empty shelves, orders that are held back, and stock that will expire."""

import math
from collections.abc import Sequence
from datetime import date
from typing import Literal

import numpy as np
from msgspec import Struct

from restock.engine.calendar import to_datetime
from restock.supply.advice import counted_until
from restock.supply.packs import smallest_order
from restock.supply.reasons import days, number, roughly
from restock.views.prospects import Prospect

_LONG_CLOSURE_DAYS = 90
"""A longer closure is listed as holding orders back, since its date may be mistyped."""
_RECENT_SALE_DAYS = 120
"""A faded item with no stock is listed for this many days after its last sale."""
_LEAST_SHORT = 0.5
"""Units. An empty shelf that would sell less, and needs no order, is not running out: its item is out of season."""


class _Line(Struct, frozen=True):
    location: str
    sku: str
    name: str | None
    supplier: str | None


class RunningOut(_Line, frozen=True):
    """A shelf that is expected to be empty before its next delivery, ordered or not."""

    runs_out: date
    next_delivery: date | None
    """None if nothing is on order, and nothing is advised."""
    units_short: float
    money_at_risk: float
    expedite: str | None
    """The order that would end it, if it came sooner."""
    action: str


class HeldBack(_Line, frozen=True):
    """An order that would be advised, but for `cause`."""

    cause: Literal["maximum", "dismissed", "faded", "closed", "source", "budget"]
    need: float | None
    reason: str


class Expiring(_Line, frozen=True):
    """What will be left of a lot after its last day of sale, or already is."""

    expires: date
    quantity: float
    value: float | None


def running_out(counted: Sequence[Prospect]) -> list[RunningOut]:
    """The shelves that will be empty before their next delivery, most money at risk first."""
    return sorted(filter(None, map(_running_out, counted)), key=lambda line: (-line.money_at_risk, *_key(line)))


def held_back(counted: Sequence[Prospect]) -> list[HeldBack]:
    """The orders that something holds back, largest first."""
    return sorted(filter(None, map(_held_back, counted)), key=lambda line: (-(line.need or 0), *_key(line)))


def expiring(counted: Sequence[Prospect]) -> list[Expiring]:
    """The lots that will expire unsold, soonest first."""
    found = []
    for each in counted:
        standing, cost = each.standing, each.standing.item.unit_cost
        if standing.shelf.lots or (standing.coming and standing.shelf_life < math.inf):
            by_day: dict[float, float] = {}
            for ends, units in (*(lot for lot in standing.shelf.lots if lot[0] <= 0), *each.course.unsold()):
                by_day[ends] = by_day.get(ends, 0.0) + units
            for ends, units in by_day.items():
                if units := _in_steps(each, units):
                    value = None if cost is None else round(units * cost, 2)
                    found.append(Expiring(*_named(each), standing.date_in(ends - 1), units, value))
    return sorted(found, key=lambda line: (line.expires, *_key(line)))


def _running_out(prospect: Prospect) -> RunningOut | None:
    standing, target = prospect.standing, prospect.standing.target
    if not (target["wanted"] or prospect.advice["need"]):
        return None
    course, arrives, until = prospect.course, math.floor(target["lead"] + 0.5), math.ceil(counted_until(standing.terms))
    if (day := course.runs_out) >= (arrives if prospect.quantity else until):
        return None
    ordered = course.delivery_after(day)
    ends = min((each for each in (ordered, arrives if prospect.quantity else None) if each is not None), default=None)
    short = float(course.short[day : until if ends is None else ends].sum())
    if _in_steps(prospect, short) == 0 and not (course.stock[0] <= 0 and short > 0):
        return None
    if short < _LEAST_SHORT and not (prospect.advice["need"] or standing.coming):
        return None

    late = min((each for each in standing.coming if each.due < 0 or each.due > day), default=None)
    actions = [f"{'chase' if late.due < 0 else 'expedite'} order {late.id}"] if late else []
    if prospect.quantity:
        verb = "ship" if standing.item.source else "order"
        actions.append(
            f"{verb} {number(prospect.quantity)} now, and ask for it sooner than {standing.date_in(arrives)}"
        )
    elif prospect.allowed == 0 and standing.item.source:
        actions.append(f"bring {standing.item.source}'s next delivery forward, as it has none to spare")
    elif held := _held_back(prospect):
        actions.append(f"lift what holds its order back ({held.cause})")
    elif bridge := _in_steps(prospect, float(course.short[max(arrives, day) : ends or until].sum())):
        actions.append(f"order about {roughly(bridge)} now, to bridge the gap")
    empty = "until it is ordered" if ends is None else f"for about {days(ends - day)}"
    shelves = "It and its stores" if target["exposure"] < 1 else "The shelf"
    return RunningOut(
        *_named(prospect),
        runs_out=standing.date_in(day),
        next_delivery=None if ends is None else standing.date_in(ends),
        units_short=_in_steps(prospect, short) or round(short, 2),
        money_at_risk=prospect.worth(short),
        expedite=late.id if late else None,
        action=f"{shelves} will be empty {empty}{': ' * bool(actions)}{', or '.join(actions)}.",
    )


def _held_back(prospect: Prospect) -> HeldBack | None:
    standing, advice, target, terms = (
        prospect.standing,
        prospect.advice,
        prospect.standing.target,
        prospect.standing.terms,
    )
    need = float(advice["need"])
    if need and prospect.dismissed and standing.dismissal:
        until = to_datetime(standing.dismissal.until)
        why = f"{number(need)} are needed, but that was turned down until {until:%Y-%m-%d %H:%M} UTC."
        return HeldBack(*_named(prospect), "dismissed", need, why)
    if need and prospect.allowed == 0 and not standing.item.source:
        return HeldBack(
            *_named(prospect), "budget", need, f"{number(need)} are needed, but the budget leaves them out."
        )
    if need and prospect.allowed == 0:
        why = f"{number(need)} are needed, but {standing.item.source} has none to spare, or has not been counted."
        return HeldBack(*_named(prospect), "source", need, why)
    if need and not advice["quantity"]:
        smallest, left = smallest_order(terms, target["unit"]), number(advice["at_delivery"])
        why = f"The smallest order, {number(smallest)}, on top of the {left} left at delivery, would pass your maximum"
        return HeldBack(*_named(prospect), "maximum", need, f"{why} of {number(terms['max_stock'])}.")
    if not terms["active"] or advice["quantity"]:
        return None
    if standing.closed_until and (standing.closed_until - standing.today).days > _LONG_CLOSURE_DAYS:
        why = f"The location is closed until {standing.closed_until}. If that is wrong, void the closure."
        return HeldBack(*_named(prospect), "closed", None, why)
    if target["faded"] and advice["available"] + advice["ordered"] <= 0 and standing.idle_days <= _RECENT_SALE_DAYS:
        why = "It has none in stock, and is taken to have stopped selling. To stock it again, plan a `daily_demand`."
        return HeldBack(*_named(prospect), "faded", None, why)
    return None


def _in_steps(prospect: Prospect, units: float) -> float:
    """Round to the series' smallest unit."""
    step = prospect.standing.target["step"]
    return round(float(np.floor(units / step + 0.5) * step), 3)


def _named(prospect: Prospect) -> tuple[str, str, str | None, str | None]:
    item = prospect.standing.item
    return *prospect.standing.key, item.name, item.supplier


def _key(line: _Line) -> tuple[str, str]:
    return line.location, line.sku
