"""The reorder point and the lot size, from the predictive distribution. docs/ordering.md has the reasoning.

Symbols: L the lead time and T the review period, in days; D demand over L + T; d demand a day; h the cost of holding a
unit for a day; K the cost of an order; p the cost of a lost sale; w that of a unit thrown away; R the reorder point; W
the lot, so that an order brings the position up to R + W; n(y) = E[max(D - y, 0)].
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints, Table
from restock.demand.distribution import AMOUNT, COUNT, Distribution
from restock.supply.paths import Sample
from restock.supply.prediction import Prediction, lasting_share, noise_and_doubt
from restock.supply.terms import window_days

FRACTION = 0.001
"""The smallest unit of a series that sells fractions."""
LONGEST_LOT_DAYS = 365
"""No order is for more than this many days of demand."""

_LINGERING = 0.3
"""How much longer a leftover unit is held because of the lead time: see `_cheapest_point`.

It was fitted to exact dynamic programmes, for lead times of one to three review periods.
"""
_SAFE = 0.99
"""If stock is this likely to last until the delivery, lost sales are too few to change the order."""
_LARGE_COUNT = 1e6
"""From this mean on, a count is taken for an amount. The tails are all but the same, and far quicker to find."""
TARGETS = np.dtype(
    [
        ("daily_demand", "f8"),
        ("reorder_point", "f8"),
        ("order_up_to", "f8"),
        ("lot", "f8"),
        ("step", "f8"),  # the least difference between two quantities
        ("unit", "f8"),  # what orders are multiples of, if the item has no pack size
        ("lead", "f8"),  # days until a delivery
        ("horizon", "f8"),  # days until the one after
        ("expected", "f8"),  # the mean demand over `horizon`
        ("early", "f8"),  # the same over `lead`
        ("between", "f8"),  # the same from one delivery to the next
        ("safe", "f8"),  # stock that will last until a delivery
        ("lasting", "f8"),  # see `prediction.lasting_share`
        ("noise", "f8"),  # see `prediction.noise_and_doubt`
        ("doubt", "f8"),
        ("absent", "f8"),
        ("downstream", "f8"),  # of a source: the safety stock of its stores, which is part of its reorder point
        ("exposure", "f8"),  # of a source: the share of a shortage there that loses a sale. Otherwise 1
        ("family", "i8"),
        ("faded", "?"),
        ("wanted", "?"),  # there is demand to buy for, and it is worth buying for
    ]
)


class Demands(NamedTuple):
    """What the position has to cover until the next order arrives, and until this one expires."""

    until_next: Distribution | Sample
    until_expiry: Distribution | Sample
    until_this: Distribution | None = None
    """Demand until this order is delivered. None for a `Sample`, which already leaves out the sales lost by then."""


def protected_days(terms: Table) -> Floats:
    """L + T: days until the next order can be delivered, or until this one spoils."""
    days: Floats = terms["lead_time_days"] + np.fmin(terms["review_days"], terms["shelf_life_days"])
    return days


def days_needed(terms: Table) -> Floats:
    """How many days of forecast `targets` reads, by row."""
    days: Floats = protected_days(terms) + np.maximum(terms["cover_days"], 7) + 1
    spoils = terms["shelf_life_days"] <= LONGEST_LOT_DAYS
    return np.where(spoils, np.fmax(days, terms["lead_time_days"] + terms["shelf_life_days"]), days)


def by_cost_alone(terms: Table) -> Bools:
    alone: Bools = np.isnan(terms["service_level"]) & np.isnan(terms["fill_rate"])
    return alone


def by_service_level(terms: Table) -> Bools:
    given: Bools = ~np.isnan(terms["service_level"]) & np.isnan(terms["fill_rate"])
    return given


def waste_cost(terms: Table) -> Floats:
    """w, by row: the cost of a unit thrown away. Zero for goods that keep for over a year."""
    return np.where(terms["shelf_life_days"] <= LONGEST_LOT_DAYS, np.nan_to_num(terms["unit_cost"]), 0.0)


def targets(
    forecast: Prediction, terms: Table, fractional: Bools, downstream: Floats | float = 0, exposure: Floats | float = 1
) -> Table:
    """Each series' reorder point and order-up-to level, which do not depend on its stock.

    Return a row of `TARGETS` each.

    `terms` has a row of `TERMS` for each, and `fractional` says which sell fractions. `downstream` and `exposure` are
    for sources, and are described in `TARGETS`.
    """
    table = np.zeros(len(terms), TARGETS)
    table["step"] = table["unit"] = step = np.where(fractional, FRACTION, 1.0)
    table["downstream"], table["exposure"] = downstream, exposure
    table["lead"], table["horizon"] = lead, horizon = terms["lead_time_days"], protected_days(terms)
    whole, half = forecast.total(np.maximum(horizon, 1)), forecast.total(np.maximum(horizon, 1) / 2)
    table["lasting"], (table["noise"], table["doubt"]) = lasting_share(whole, half), noise_and_doubt(whole, half)
    table["absent"], table["family"], table["faded"] = whole.absent, whole.family, forecast.faded

    demand, early = _demand_over(horizon, forecast, terms), forecast.total(lead)
    whole_weeks = np.maximum(np.ceil(horizon / 7), 1) * 7
    daily = np.where(forecast.faded, 0.0, forecast.total(whole_weeks).mean / whole_weeks)
    table["daily_demand"], table["expected"], table["early"] = daily.round(4), demand.mean.round(4), early.mean
    table["between"] = forecast.total(lead + window_days(terms)).mean - early.mean
    table["safe"] = early.quantile(_SAFE)

    lifetime = forecast.total(np.fmin(lead + terms["shelf_life_days"], days_needed(terms)))
    cover = forecast.total(horizon + terms["cover_days"]).mean - demand.mean
    lot = np.where(_has_order_costs(terms), economic_lot(daily, terms), cover)
    lot = np.minimum(lot, np.where(terms["shelf_life_days"] <= LONGEST_LOT_DAYS, lifetime.mean - demand.mean, np.inf))
    table["lot"] = lot = np.maximum(np.round(lot / step), 1) * step

    worthless = by_cost_alone(terms) & (terms["stockout_cost"] * daily <= _lot_cost_a_day(daily, terms))
    stocked = terms["active"] & ~forecast.faded & ~worthless
    table["wanted"] = stocked & (lifetime.mean - early.mean > 1e-6) | terms["active"] & (table["downstream"] > 0)
    before_window = forecast.total(np.maximum(np.minimum(lead, horizon - 1), 0))
    point = np.where(stocked, reorder_point(Demands(demand, lifetime, before_window), table, terms), -lot)
    table["reorder_point"], table["order_up_to"] = within_limits(point, lot, table, terms)
    return table


def reorder_point(demands: Demands, table: Table, terms: Table) -> Floats:
    """R, by row: the highest that the service level, the fill rate or the costs ask for.

    It is below zero where even one whole lot is more than is wanted.
    """
    point, demand = np.full(len(terms), -np.inf), demands.until_next
    if len(rows := np.flatnonzero(by_service_level(terms))):
        point[rows] = demand.take(rows).quantile(terms["service_level"][rows])
    if len(rows := np.flatnonzero(~np.isnan(terms["fill_rate"]))):
        early = demands.until_this and _for_search(demands.until_this, rows)
        point[rows] = _fill_rate_point(_for_search(demand, rows), early, table[rows], terms[rows])
    if len(rows := np.flatnonzero((terms["stockout_cost"] >= 0) & (terms["holding_cost"] > 0))):
        until_expiry = _for_search(demands.until_expiry, rows)
        cheapest = _cheapest_point(_for_search(demand, rows), until_expiry, table[rows], terms[rows])
        point[rows] = np.maximum(point[rows], cheapest)
    return point


def within_limits(point: Floats, lot: Floats, table: Table, terms: Table) -> tuple[Floats, Floats]:
    """The reorder point and the level to order up to, under the planner's minimum and maximum.

    The maximum counts at delivery, so the position may pass it by what sells until then.
    """
    point = np.fmax(point, np.where(terms["active"], terms["min_stock"], np.nan))
    if len(rows := np.flatnonzero(table["exposure"] < 1)):
        kept, step = table["downstream"][rows] * terms["active"][rows], table["step"][rows]
        point[rows] = np.round((point[rows] + kept) / step) * step
    most = np.floor((terms["max_stock"] + table["early"] + table["downstream"]) / table["step"] + 1e-6) * table["step"]
    top = np.fmin(np.maximum(point + lot, 0), most)
    return np.maximum(np.fmin(point, most - table["step"]), 0).round(3), top.round(3)


def economic_lot(daily: Floats, terms: Table) -> Floats:
    """W for `daily` demand d: the economic order quantity √(2Kd / h), less dT / 2.

    The position is on average dT / 2 under R when an order is placed, so orders then average the economic quantity.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        order = np.sqrt(2 * np.nan_to_num(terms["order_cost"]) * daily / (terms["holding_cost"] / 7))
    lot: Floats = np.clip(order - daily * terms["review_days"] / 2, 0, daily * LONGEST_LOT_DAYS)
    return lot


def _for_search(demand: Distribution | Sample, rows: Ints) -> Distribution | Sample:
    """These rows, for a search that asks for their shortage many times."""
    taken = demand.take(rows)
    return taken if isinstance(taken, Sample) else _quick(taken)


def _quick(demand: Distribution) -> Distribution:
    """The same demand, in a form whose shortage takes a bounded time to work out."""
    if not (large := (demand.family == COUNT) & (demand.mean > _LARGE_COUNT)).any():
        return demand
    variance = np.where(large, np.maximum(demand.variance, demand.mean / (1 - demand.absent)), demand.variance)
    return replace(demand, variance=variance, family=np.where(large, AMOUNT, demand.family))


def _cheapest_point(
    demand: Distribution | Sample, until_expiry: Distribution | Sample, table: Table, terms: Table
) -> Floats:
    """The least R at which one more unit costs more, to hold for a review period or to throw away, than it saves.

    After a review the position y is spread over (R, R + W], and on average there
    p·P(D > y) must not pass hT·P(D ≤ y) + w·P(the unit expires unsold).
    With the smallest lot and no lead time this is the newsvendor's quantile. With a lead time, a unit left over costs
    more than hT: the next orders are placed before it is known to be left, and cannot make up for it. It costs
    more again by the `lasting` share of the doubt: what is left because demand is lower than thought stays for longer.
    """
    lot, step, review = table["lot"], table["step"], np.maximum(terms["review_days"], 1)
    between_orders = review + (lot - step) / np.maximum(table["daily_demand"], 1e-9)
    lingering = 1 + np.minimum(_LINGERING * np.sqrt(terms["lead_time_days"] / between_orders), 1) + table["lasting"]
    holding, waste = terms["holding_cost"] / 7 * review * lingering, waste_cost(terms)
    at_stake = holding + terms["stockout_cost"] * table["exposure"]
    risk = np.clip(holding / at_stake, 1e-6, 1 - 1e-6)
    top = np.ceil(demand.quantile(1 - risk) / step) * step

    def reached(by: Distribution | Sample, point: Floats) -> Floats:
        """How many units of the lot are drawn on."""
        return by.shortage(point + step) - by.shortage(point + step + lot)

    def enough(point: Floats) -> Bools:
        spoiling = waste * (lot - reached(until_expiry, point)) / at_stake if waste.any() else 0.0
        return np.asarray(reached(demand, point) <= risk * lot + spoiling)

    return _least(enough, np.where(waste > 0, 0, top) - lot - step, top - step, step)


def _fill_rate_point(
    demand: Distribution | Sample, early: Distribution | Sample | None, table: Table, terms: Table
) -> Floats:
    """The R that comes nearest to losing the allowed share of the demand between two deliveries.

    For a slow seller one unit moves the fill rate by several points, so always rounding up would overshoot.
    From a position y, that loss is n(y) less what was already short at the first delivery (`early` is demand by then).
    """
    allowed, step = (1 - terms["fill_rate"]) * table["between"], table["step"]
    heights, shares = _positions_after_review(table)
    for_each_height = np.tile(np.arange(len(step)), len(heights))
    by_next, by_this = demand.take(for_each_height), early and early.take(for_each_height)

    def lost(point: Floats) -> Floats:
        positions = (point + heights).ravel()
        short = by_next.shortage(positions) - (by_this.shortage(positions) if by_this else 0.0)
        return np.asarray((shares * short.reshape(shares.shape)).sum(axis=0))

    most = np.ceil(demand.quantile(np.full(len(step), 1 - 1e-6)) / step) * step
    enough = _least(lambda point: lost(point) <= allowed, -table["lot"], most, step)
    one_less = (lost(enough - step) - allowed < allowed - lost(enough)) & (enough - step > -table["lot"])
    return np.where(one_less, enough - step, enough)


def _positions_after_review(table: Table) -> tuple[Floats, Floats]:
    """How the position is spread just after a review: five heights above R, and the share of reviews at each.

    Both are 5 by rows. A review that orders leaves the position at R + W. The expected number of reviews until x more
    have sold is the renewal function 1 + P(one period sells ≤ x) + P(two do) + ..., taken as a straight line from the
    third term on. Each height is the mean of its band, since a steady seller's reviews crowd at one end of it.
    """
    lot, step, mean = table["lot"], table["step"], np.maximum(table["between"], 1e-9)
    variance = table["noise"] * mean + table["doubt"] * mean**2
    sold = np.floor(np.linspace(0, 1, 5)[:, None] * (lot - step) / step) * step
    periods = [_quick(Distribution(n * mean, n * variance, table["family"], table["wanted"])) for n in (1, 2)]
    below = np.array([[each.cdf(x) for x in sold] for each in periods])
    capped = np.array([[each.mean - each.shortage(x) for x in sold] for each in periods])
    early, early_sales = 1 + below.sum(axis=0), (capped - sold * (1 - below)).sum(axis=0)
    later = np.maximum((sold + step / 2) / mean - 2.5 + variance / mean**2 / 2, 0)
    early, early_sales, later = (np.diff(each, axis=0, prepend=0) for each in (early, early_sales, later))
    starts, reviews = np.vstack([sold[:1], sold[:-1] + step]), early + later
    middles = (early_sales + later * (starts + sold) / 2) / np.maximum(reviews, 1e-9)
    return lot - np.clip(middles, np.minimum(starts, sold), sold), reviews / reviews.sum(axis=0)


def _demand_over(days: Floats, forecast: Prediction, terms: Table) -> Distribution:
    """Demand over `days` that end with a delivery. Its variance includes d² times that of the lead time."""
    demand = forecast.total(days)
    daily = demand.mean / np.maximum(days, 1)
    return replace(demand, variance=demand.variance + daily**2 * terms["lead_variance"])


def _has_order_costs(terms: Table) -> Bools:
    costed: Bools = (terms["holding_cost"] > 0) & ((terms["order_cost"] >= 0) | by_cost_alone(terms))
    return costed


def _lot_cost_a_day(daily: Floats, terms: Table) -> Floats:
    """√(2Kdh): the daily cost of ordering and holding, at the economic order quantity."""
    cost: Floats = np.sqrt(2 * np.nan_to_num(terms["order_cost"]) * daily * terms["holding_cost"] / 7)
    return cost


def _least(enough: Callable[[Floats], Bools], low: Floats, high: Floats, step: Floats) -> Floats:
    """By row, the least multiple of `step` that is `enough`, by bisection.

    `low` must not be enough, and `high` must be.
    """
    low, high = np.round(low / step), np.round(high / step)
    while (unsettled := high - low > np.maximum(np.spacing(np.maximum(high, -low)), 1)).any():
        middle = (low + high) // 2
        passes = enough(middle * step)
        low, high = np.where(unsettled & ~passes, middle, low), np.where(unsettled & passes, middle, high)
    return high * step
