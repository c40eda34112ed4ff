"""What to order now. It depends on stock, supply on its way and beliefs, and on nothing else.

An order buys what can sell between its own delivery and the next, less what will be left by then. While stock will last
and nothing can expire, that is the published rule: at or below the reorder point R, order up to R + W, where W is the
lot size. Otherwise the same rule is applied to the projection, in which sales that will be lost are not bought, and
stock that will expire is no supply.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from restock.contract.arrays import Floats, Ints, Table
from restock.supply import packs, policy, price_breaks, projection
from restock.supply.paths import PATHS, Sample
from restock.supply.standing import Standing
from restock.supply.terms import FRESH_DAYS, TERMS, is_fresh, window_days

ADVICE = np.dtype(
    [
        ("available", "f8"),  # on the shelf, and neither expired nor reserved
        ("ordered", "f8"),  # on its way, and due before the next order could arrive
        ("point", "f8"),  # order if the position, the sum of those two, is no higher
        ("top", "f8"),  # and up to this
        ("need", "f8"),
        ("quantity", "f8"),  # the need, as the supplier and the planner's maximum allow
        ("slack", "f8"),  # with no quantity: at least so many must sell before there is one
        ("lost", "f8"),  # sales expected to be lost before the order arrives
        ("at_delivery", "f8"),  # stock expected then
        ("waste", "f8"),  # stock expected to expire before the next order arrives
    ]
)
_AT_ONCE = 1000
"""Series whose paths are in memory together."""


class Walk(NamedTuple):
    """The arguments of `projection.drawn` and `projection.risk`, which describe them."""

    daily: Floats
    lots: Floats
    owed: float
    backorders: bool
    marks: Floats
    spread: Floats
    lateness: float


def tables(standings: Sequence[Standing]) -> tuple[Table, Table]:
    """Stack the series' records into one table of `policy.TARGETS` and one of `TERMS`, a row for each."""
    targets = np.frombuffer(b"".join([each.packed_target for each in standings]), policy.TARGETS)
    return targets, np.frombuffer(b"".join([each.packed_terms for each in standings]), TERMS)


def counted_until(terms: Table | np.void) -> Floats:
    """Days from today within which an order must be due to count towards the position.

    That is until the next order could be delivered. For a supplier who is usually early, the stated lead time is used.
    """
    days: Floats = terms["lead_time_days"] - np.minimum(terms["delay"], 0) + window_days(terms)
    return days


def walk_of(standing: Standing, lots: Sequence[tuple[float, float, float]], owed: float) -> Walk:
    """Pack one series' forecast, `lots` (from `Standing.supply`) and back-orders for the projection."""
    target, terms = standing.target, standing.terms
    lead, life = float(target["lead"]), standing.shelf_life
    until_next = lead + float(window_days(terms))
    marks = np.array([lead, until_next, lead + life if life <= policy.LONGEST_LOT_DAYS else until_next])
    spread = np.array([target["noise"], target["doubt"], target["absent"], target["family"]])
    table = np.array(sorted(lots, key=lambda lot: lot[projection.EXPIRES]), np.float64).reshape(-1, 3)
    lateness = float(target["daily_demand"]) * math.sqrt(terms["lead_variance"])
    return Walk(standing.daily, table, float(owed), bool(terms["backorders"]), marks, spread, lateness)


def advise(standings: Sequence[Standing]) -> Table:
    """Work out what each of these counted series should order now. Return a row of `ADVICE` for each."""
    if len(standings) > _AT_ONCE:
        return np.concatenate([advise(standings[at : at + _AT_ONCE]) for at in range(0, len(standings), _AT_ONCE)])
    (targets, terms), advice = tables(standings), np.zeros(len(standings), ADVICE)
    point, lot = targets["reorder_point"].copy(), targets["order_up_to"] - targets["reorder_point"]
    wanted = targets["wanted"] | (terms["active"] & (terms["min_stock"] >= 0))
    walks: dict[int, Walk] = {}
    columns = (targets["lead"], counted_until(terms), targets["safe"])
    for at, (each, lead, until, safe) in enumerate(zip(standings, *(c.tolist() for c in columns), strict=True)):
        (lots, owed), life = each.supply(lead), each.shelf_life
        counted = [(min(arrives, lead), expires, units) for arrives, expires, units in lots if arrives < until]
        available, position = each.shelf.available(bool(each.item.backorders)), sum(lot[2] for lot in counted) - owed
        advice["available"][at], advice["ordered"][at] = available, round(position - available, 6)
        point[at] += sum(units for _, expires, units in counted if expires < until)
        wanted[at] |= owed > 0 and terms["active"][at]
        if wanted[at] and (life <= FRESH_DAYS or position <= point[at]):
            expiring = life < math.inf or each.shelf.lots or any(order.lots for order in each.coming)
            if expiring or (available < safe and not each.item.backorders):
                walks[at] = walk_of(each, counted, owed)
            for arrives, _, units in sorted(lot for lot in lots if lot[0] >= until):  # The lot need last no longer.
                bridge = projection.expected_by(each.daily, arrives) - targets["expected"][at]
                lot[at] = min(lot[at], max(lot[at] - units, math.ceil(bridge), targets["step"][at]))

    position = (advice["available"] + advice["ordered"]).round(6)
    advice["at_delivery"], advice["point"], advice["top"] = position - targets["early"], point, point + lot
    if walks:
        _project(advice, np.array(list(walks)), list(walks.values()), lot, targets, terms)
    if targets["downstream"].any():  # A source's maximum is for its own shelves.
        advice["at_delivery"] -= np.clip(targets["downstream"], 0, np.maximum(advice["at_delivery"], 0))
    advice["at_delivery"] = np.round(advice["at_delivery"] / targets["step"]) * targets["step"]
    advice["need"] = np.where(wanted & (position <= advice["point"]), np.maximum(advice["top"] - position, 0), 0).round(
        6
    )
    can_be_owed = terms["backorders"] & terms["active"]
    advice["slack"] = np.where(wanted | can_be_owed, np.maximum(position - advice["point"], 0), np.inf)
    for at in np.flatnonzero(advice["need"]).tolist():
        own, step, unit = advice[at], targets["step"][at], targets["unit"][at]
        own["quantity"] = packs.order_quantity(own["need"], own["at_delivery"], terms[at], unit)
        if own["quantity"] and standings[at].item.price_breaks:
            own["quantity"] = price_breaks.best_quantity(standings[at], own["quantity"], own["at_delivery"])
        if not own["quantity"]:
            room = max(terms["max_stock"][at] - packs.smallest_order(terms[at], unit), 0)
            own["slack"] = max(own["at_delivery"] - room - step, 0)
    return advice


def _project(advice: Table, rows: Ints, walks: list[Walk], lot: Floats, targets: Table, terms: Table) -> None:
    """For these `rows` of `advice`, replace the published reorder point and order-up-to level by the projection's."""
    until_next, until_expiry = np.empty((2, len(rows), PATHS))
    means = np.empty((len(rows), 3))
    for at, walk in enumerate(walks):
        until_next[at], until_expiry[at], means[at] = projection.drawn(*walk)
    advice["lost"][rows], advice["at_delivery"][rows], advice["waste"][rows] = means.T
    targets, terms, lot = targets[rows], terms[rows], lot[rows]
    step = targets["step"]

    point = policy.reorder_point(policy.Demands(Sample(until_next), Sample(until_expiry)), targets, terms)
    point = np.where(targets["wanted"], np.round(point / step) * step, -lot)
    point = np.where(is_fresh(terms), point, np.minimum(point, advice["point"][rows] - targets["downstream"]))
    # Where waste has a cost, the lot stops at the unit that is as likely to expire as to sell.
    by_service = policy.by_service_level(terms) & targets["wanted"]
    if (wasteful := by_service & (policy.waste_cost(terms) > 0)).any():
        lot = np.where(wasteful, np.clip(np.floor(np.median(until_expiry, 1) - point), 0, lot), lot)
    lot = np.where(by_service & is_fresh(terms) & (lot <= step), 0, lot)
    unlimited = terms.copy()
    unlimited["max_stock"] = np.nan  # The quantity is held to it, by the stock expected at delivery.
    advice["point"][rows], advice["top"][rows] = policy.within_limits(point, lot, targets, unlimited)
