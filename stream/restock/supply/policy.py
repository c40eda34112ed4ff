"""When to order and how much, from the predictive distribution. docs/ordering.md has the reasoning.

Symbols: L the lead time and T the review period, in days; D demand over L + T; d demand a day; h the cost of holding a
unit for a day; K the cost of an order; p the cost of a lost sale; R the reorder point; W the lot, so that an order
brings the position up to R + W; n(y) = E[max(D - y, 0)].
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np

from restock.contract.arrays import Bools, Floats, Table
from restock.demand.distribution import Distribution
from restock.supply.lost_sales import Sample, drawn_down

FRACTION = 0.001
"""The step of quantities, for a series that sells fractions."""

_LINGERING = 0.3
"""Fitted to exact dynamic programmes, for lead times of one to three review periods."""
_LONGEST_LOT_DAYS = 365
TARGETS = np.dtype(
    [
        *(
            (name, "f8")
            for name in ("daily_demand", "reorder_point", "order_up_to", "lot", "expected", "lead", "horizon")
        ),
        ("faded", "?"),
    ]
)
"""`expected` is the mean of demand over `horizon` days, of which `lead` pass before a delivery."""


class Prediction(Protocol):
    """What the policy needs of a forecast."""

    @property
    def faded(self) -> Bools: ...

    def total(self, days: Floats) -> Distribution: ...


def protected_days(terms: Table) -> Floats:
    """How long an order placed now has to last: until the next one can arrive, or until it spoils."""
    days: Floats = terms["lead_time_days"] + np.fmin(terms["review_days"], terms["shelf_life_days"])
    return days


def days_needed(terms: Table) -> Floats:
    """How far ahead `targets` reads the forecast."""
    days: Floats = protected_days(terms) + np.maximum(terms["cover_days"], 7)
    return days


def by_cost_alone(terms: Table) -> Bools:
    alone: Bools = np.isnan(terms["service_level"]) & np.isnan(terms["fill_rate"])
    return alone


def demand_over(days: Floats, forecast: Prediction, terms: Table) -> Distribution:
    """Demand over a span that ends with a delivery, widened by the doubt about when that comes."""
    demand = forecast.total(days)
    daily = demand.mean / np.maximum(days, 1)
    return replace(demand, variance=demand.variance + daily**2 * terms["lead_variance"])


def targets(forecast: Prediction, terms: Table, fractional: Bools) -> Table:
    step = np.where(fractional, FRACTION, 1.0)
    horizon = protected_days(terms)
    demand = demand_over(horizon, forecast, terms)
    whole_weeks = np.maximum(np.ceil(horizon / 7), 1) * 7
    daily = forecast.total(whole_weeks).mean / whole_weeks

    lot = np.where(_has_order_costs(terms), economic_lot(daily, terms), _cover(forecast, terms, demand))
    lot = np.fmin(lot, daily * np.maximum(terms["shelf_life_days"] - terms["review_days"], 0))
    lot = np.maximum(np.round(lot / step), 1) * step

    # Each rule that applies asks for a reorder point, and the highest stands.
    point = np.full(len(terms), -np.inf)
    rows = np.flatnonzero(~np.isnan(terms["service_level"]) & np.isnan(terms["fill_rate"]))
    point[rows] = demand.take(rows).quantile(terms["service_level"][rows])
    if len(rows := np.flatnonzero(~np.isnan(terms["fill_rate"]))):
        early = forecast.total(np.maximum(np.minimum(terms["lead_time_days"], horizon - 1), 0))
        point[rows] = _fill_rate_point(demand.take(rows), early.take(rows), terms[rows], lot[rows], step[rows])
    if len(rows := np.flatnonzero((terms["stockout_cost"] >= 0) & (terms["holding_cost"] > 0))):
        lasting = _lasting_share(forecast, horizon)[rows]
        cheapest = cheapest_point(demand.take(rows), lasting, daily[rows], terms[rows], lot[rows], step[rows])
        point[rows] = np.maximum(point[rows], cheapest)

    worthless = by_cost_alone(terms) & (terms["stockout_cost"] * daily <= _lot_cost_a_day(daily, terms))
    wanted = terms["active"] & ~forecast.faded & ~worthless
    table = np.zeros(len(terms), TARGETS)
    table["reorder_point"], table["order_up_to"] = within_limits(np.where(wanted, point, -lot), lot, terms, step)
    table["daily_demand"], table["expected"], table["faded"] = daily.round(4), demand.mean.round(4), forecast.faded
    table["lot"], table["lead"], table["horizon"] = lot, terms["lead_time_days"], horizon
    return table


def net_of_lost_sales(
    target: Table,
    forecast: Prediction,
    terms: Table,
    fractional: bool,
    on_hand: float,
    arriving: list[tuple[float, float]],
) -> tuple[float, float]:
    """R and R + W for one series ordered by cost alone, given its stock and its open orders (days, quantity)."""
    lead, step = float(target["lead"][0]), np.array([FRACTION if fractional else 1.0])
    ends = [*sorted({days for days, _ in arriving if 0 < days < lead} | {lead}), float(target["horizon"][0])]
    available = [on_hand + sum(units for days, units in arriving if days <= start) for start in (0, *ends[:-2])]
    totals = [forecast.total(np.array([days])) for days in ends]
    if all(total.cdf(np.array([stock]))[0] > 0.99 for total, stock in zip(totals, available, strict=False)):
        return float(target["reorder_point"][0]), float(target["order_up_to"][0])

    whole, lasting = demand_over(target["horizon"], forecast, terms), _lasting_share(forecast, target["horizon"])
    mean = max(float(whole.mean[0]), 1e-9)
    ratio = float(whole.variance[0]) / mean
    common = min(float(lasting[0]) * ratio, max(ratio - (not fractional), 0))
    means = np.diff([0.0, *(total.mean[0] for total in totals)])
    sample = drawn_down(means, available, ratio - common, common / mean, not fractional)
    point = cheapest_point(sample, lasting, target["daily_demand"], terms, target["lot"], step)
    point, top = within_limits(np.minimum(point, target["reorder_point"]), target["lot"], terms, step)
    return float(point[0]), float(min(top[0], target["order_up_to"][0]))


def within_limits(point: Floats, lot: Floats, terms: Table, step: Floats) -> tuple[Floats, Floats]:
    """The reorder point and the level to order up to, under the planner's own minimum and maximum."""
    point = np.fmax(point, np.where(terms["active"], terms["min_stock"], np.nan))
    top = np.fmin(np.maximum(point + lot, 0), terms["max_stock"])
    return np.maximum(np.minimum(point, top - step), 0).round(3), top.round(3)


def economic_lot(daily: Floats, terms: Table) -> Floats:
    """Orders of √(2Kd / h) cost least. The position is on average half a review's sales under R when one is placed."""
    with np.errstate(divide="ignore", invalid="ignore"):
        order = np.sqrt(2 * np.nan_to_num(terms["order_cost"]) * daily / (terms["holding_cost"] / 7))
    lot: Floats = np.clip(order - daily * terms["review_days"] / 2, 0, daily * _LONGEST_LOT_DAYS)
    return lot


def cheapest_point(
    demand: Distribution | Sample, lasting: Floats, daily: Floats, terms: Table, lot: Floats, step: Floats
) -> Floats:
    """The least R at which one more unit costs more to hold for a review period than it saves in lost sales.

    After a review the position is spread over (R, R + W], and the mean of P(D > y) there must not pass hT / (hT + p).
    With the smallest lot and no lead time this is the newsvendor's quantile. With a lead time, a unit left over costs
    more than hT: the next orders are placed before it is known to be left, and cannot make up for it. It costs
    more again by the `lasting` share of the doubt: what is left because demand is lower than thought stays for longer.
    """
    review = np.maximum(terms["review_days"], 1)
    between_orders = review + (lot - step) / np.maximum(daily, 1e-9)
    lingering = 1 + np.minimum(_LINGERING * np.sqrt(terms["lead_time_days"] / between_orders), 1) + lasting
    holding = terms["holding_cost"] / 7 * review * lingering
    risk = np.clip(holding / (holding + terms["stockout_cost"]), 1e-6, 1 - 1e-6)
    top = np.ceil(demand.quantile(1 - risk) / step) * step

    def enough(point: Floats) -> Bools:
        return np.asarray(demand.shortage(point + step) - demand.shortage(point + step + lot) <= risk * lot)

    return _least(enough, top - lot - step, top - step, step)


def order_quantity(need: float, position: float, terms: np.void, fractional: bool) -> float:
    """Round a need up to what the supplier accepts, but not past the planner's maximum."""
    pack = float(terms["pack_size"])
    pack = (FRACTION if fractional else 1.0) if math.isnan(pack) else pack
    fewest = math.ceil(round(terms["min_order"] / pack, 6)) if terms["min_order"] > pack else 1
    packs = max(math.ceil(round(need / pack, 6)), fewest)
    if not math.isnan(terms["max_stock"]):
        packs = min(packs, math.floor(round((terms["max_stock"] - position) / pack, 6)))
        if packs < fewest:  # A maximum below the smallest order still lets an empty shelf be filled.
            packs = fewest if position <= 0 else 0
    return round(packs * pack, 6) if need > 0 else 0.0


def days_of_stock(on_hand: float, arriving: list[tuple[float, float]], daily_demand: float) -> int:
    """Until stock and open orders (days, quantity) are gone, at the expected rate of sale. At most ten years."""
    left, rate = on_hand, max(daily_demand, 1e-9)
    for days, quantity in arriving:
        if days <= left / rate:
            left += quantity
    return int(min(left / rate, 3650))


def _lasting_share(forecast: Prediction, days: Floats) -> Floats:
    """The share of the variance over a span that is doubt about the level, and so grows with the square of the mean."""
    whole, half = forecast.total(days), forecast.total(days / 2)
    grown = 1 - (half.variance * whole.mean + 1e-12) / (whole.variance * half.mean + 1e-12)
    share: Floats = np.clip(grown * whole.mean / np.maximum(whole.mean - half.mean, 1e-9), 0, 1)
    return share


def _has_order_costs(terms: Table) -> Bools:
    costed: Bools = (terms["holding_cost"] > 0) & ((terms["order_cost"] >= 0) | by_cost_alone(terms))
    return costed


def _lot_cost_a_day(daily: Floats, terms: Table) -> Floats:
    cost: Floats = np.sqrt(2 * np.nan_to_num(terms["order_cost"]) * daily * terms["holding_cost"] / 7)
    return cost


def _cover(forecast: Prediction, terms: Table, demand: Distribution) -> Floats:
    return forecast.total(protected_days(terms) + terms["cover_days"]).mean - demand.mean


def _fill_rate_point(demand: Distribution, early: Distribution, terms: Table, lot: Floats, step: Floats) -> Floats:
    """The least R that loses no more than the allowed share of the demand between two deliveries.

    From a position y, that loss is n(y) less what was already short at the first delivery (`early` is demand by then).
    """
    allowed = (1 - terms["fill_rate"]) * (demand.mean - early.mean)

    def enough(point: Floats) -> Bools:
        positions = [point + np.ceil(share * lot / step) * step for share in (0.125, 0.375, 0.625, 0.875)]
        lost = np.mean([demand.shortage(y) - early.shortage(y) for y in positions], axis=0)
        return np.asarray(lost <= allowed)

    return _least(enough, -step, np.ceil(demand.quantile(1 - 1e-6) / step) * step, step)


def _least(enough: Callable[[Floats], Bools], low: Floats, high: Floats, step: Floats) -> Floats:
    """Bisect in whole steps, per row, between a `low` that is not enough and a `high` that is."""
    low, high = np.round(low / step), np.round(high / step)
    while (unsettled := high - low > np.maximum(np.spacing(np.maximum(high, -low)), 1)).any():
        middle = (low + high) // 2
        passes = enough(middle * step)
        low, high = np.where(unsettled & ~passes, middle, low), np.where(unsettled & passes, middle, high)
    return high * step
