"""What stores will draw from the location that supplies them. docs/warehouse.md has the reasoning.

A source plans as one series. Its demand is what its stores will sell, as many days earlier as a shipment takes. Its
stock is its own plus what the stores will have left when a shipment reaches them. Its reorder point includes the
stores' safety stock. A store here is any series with a source, and may itself supply others.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from restock.contract.arrays import Bools, Floats, Ints, Table, compiled
from restock.demand.distribution import AMOUNT, Distribution
from restock.supply import policy
from restock.supply.projection import expected_by

DRAW = np.dtype(
    [
        ("early", "f8"),  # what it will sell before a shipment arrives
        ("kept", "f8"),  # its safety stock: what it expects to have left as the next one arrives
        ("mean", "f8"),  # what it will sell before the last shipment that its source's next delivery must fill
        ("variance", "f8"),
        ("margin", "f8"),  # see `with_margins`
    ]
)
"""One store's part in its source's plan."""

_USUAL_CORRELATION = 0.3
"""Of stores' forecast errors, before an SKU's own have been seen."""
_USUAL_WEEKS = 6
"""The usual correlation weighs as much as this many weeks of an SKU's own errors."""
# The next three are fitted to exact dynamic programmes for two stores: see benchmarks/network.py.
_LINGERING = 1.8
"""A unit left over costs this many review periods of holding, since later orders cannot make up for it at once."""
_DEPTH, _HEALING = 1.15, 1.6
"""The cost of a shortage goes by its mean size times `_DEPTH - _HEALING × the stores' break-even chance`.

A deep one costs more than in proportion. But where stores often run out, lost sales shorten it.
"""
_USUAL_DEARNESS = 0.02
"""Stands in for `_dearness` where a source goes by a service level, and its exposure decides nothing."""


class Members(NamedTuple):
    """The series whose sales a set of sources has to supply: their stores, and each source's own customers."""

    source: Ints
    """By member: the index of its source among the sources."""
    is_own: Bools
    targets: Table
    terms: Table
    daily: list[bytes]


@dataclass(frozen=True)
class StoreDemand:
    """The demand on each source, as a `Prediction`."""

    daily: Floats
    """Sources by days."""
    noise: Floats
    doubt: Floats
    faded: Bools
    downstream: Floats
    exposure: Floats
    """By source, like `downstream`. `policy.TARGETS` describes both."""

    def total(self, days: Floats) -> Distribution:
        mean = (self.daily * np.clip(days[:, None] - np.arange(self.daily.shape[1]), 0, 1)).cumsum(axis=1)[:, -1]
        return Distribution(mean, self.noise * mean + self.doubt * mean**2, np.full(len(mean), AMOUNT), ~self.faded)


def demand_on_sources(members: Members, terms: Table, correlation: Floats, days: int) -> tuple[StoreDemand, Table]:
    """Add up each source's members' demand for `days` days. Also return a row of `DRAW` for each member.

    `terms` and `correlation` are by source. The variance of a total is (1 − ρ)·Σσ² + ρ·(Σσ)².
    """
    source, is_store, targets = members.source, ~members.is_own, members.targets

    def summed(values: Floats) -> Floats:
        return np.bincount(source, values, len(terms)).astype(np.float64)

    lead, window = targets["lead"] * is_store, (targets["horizon"] - targets["lead"]) * is_store
    horizon = policy.protected_days(terms)[source]
    # The last shipment before the next delivery has to last for a whole review of the store's.
    reach = np.where(window >= 1, np.ceil(horizon.round() / np.maximum(window, 1)) * window, horizon)
    level, lot, served, short = _habits(targets, members.terms)
    served = np.where(is_store, served, ~targets["faded"])
    daily = np.zeros((len(terms), days))
    packed, ends = (
        np.frombuffer(b"".join(members.daily), np.float32),
        np.cumsum([len(each) // 4 for each in members.daily]),
    )
    by_horizon, by_reach = _add_up(daily, source, packed, ends, lead, served, np.column_stack([horizon, reach])).T

    last = targets["expected"] * is_store
    first = np.maximum(by_reach - last, 0)
    doubt = served**2 * _doubt(targets) * first * (first + 2 * last)
    variance = served**2 * targets["noise"] * first + doubt
    draws = np.zeros(len(source), DRAW)
    draws["early"], draws["mean"], draws["variance"] = served * targets["early"], served * first, variance
    draws["kept"] = (level - served * last) * is_store

    together = (1 - correlation) * summed(variance) + correlation * summed(np.sqrt(variance)) ** 2
    together += summed(is_store * served * (lot**2 - targets["step"] ** 2) / 12)
    lasting = summed(doubt) / np.maximum(summed(variance), 1e-12)
    mean = np.maximum(summed(served * (by_horizon - targets["early"] * is_store)), 1e-9)
    spread = np.sqrt(_over_horizon(targets).variance) * is_store * (served > 0)
    dear = _dearness(members.terms)
    break_even = np.minimum(np.where(np.isnan(dear), short, dear / (1 + dear)), 0.9)
    short, break_even = (summed(spread * each) / np.maximum(summed(spread), 1e-9) for each in (short, break_even))
    order = np.nan_to_num(policy.economic_lot(daily[:, :7].mean(axis=1), terms))
    demand = StoreDemand(
        daily,
        noise=together * (1 - lasting) / mean,
        doubt=together * lasting / mean**2,
        faded=summed(1.0 - targets["faded"]) == 0,
        downstream=summed(draws["kept"] + served * (by_reach - by_horizon)),
        exposure=_exposure(np.sqrt(together), summed(spread), short, break_even, terms, order),
    )
    return demand, draws


def with_margins(draws: Table, source: Ints, targets: Table) -> Table:
    """Set each store's `margin`: its share of its source's safety stock and lot size. A surplus can replace it."""
    sources, draws = len(targets), draws.copy()
    safety = np.maximum(targets["reorder_point"] - targets["downstream"] - targets["expected"], 0)
    for margin, weight in ((safety, np.sqrt(draws["variance"])), (targets["lot"] - targets["step"], draws["mean"])):
        draws["margin"] += margin[source] * weight / np.maximum(np.bincount(source, weight, sources), 1e-9)[source]
    return draws


def credit(position: Floats, draws: Table, targets: Table, backorders: Bools) -> Floats:
    """By store: the units of its position that its source need not buy again.

    That leaves out what sells before a shipment could come, and any surplus that the store will still have at the
    source's next delivery, which is of no use to the other stores. A store that has not been counted is taken to need
    just what it will sell.
    """
    left = position - draws["early"]
    useful = np.where(backorders, left, np.maximum(left, 0))
    beyond = position - targets["order_up_to"] - draws["margin"]
    if len(rows := np.flatnonzero(beyond > 0)):
        surplus, mean = beyond[rows], draws["mean"][rows]
        sales = Distribution(mean, draws["variance"][rows], targets["family"][rows], np.ones(len(rows), np.bool_))
        useful[rows] -= surplus - np.minimum(mean - sales.shortage(surplus), surplus)
    return np.where(np.isnan(position), draws["kept"], useful)


def correlations(errors: Floats, source: Ints, sources: int) -> Floats:
    """By source: the correlation ρ of its stores' forecast errors. `errors` is stores by weeks."""
    totals = np.zeros((sources, errors.shape[1]))
    np.add.at(totals, source, errors)
    own = (errors**2).sum(axis=1)
    apart, as_one = np.bincount(source, own, sources), np.bincount(source, np.sqrt(own), sources) ** 2
    seen = np.clip(((totals**2).sum(axis=1) - apart) / np.maximum(as_one - apart, 1e-9), 0, 1)
    weeks = (totals != 0).sum(axis=1)
    found: Floats = (weeks * seen + _USUAL_WEEKS * _USUAL_CORRELATION) / (weeks + _USUAL_WEEKS)
    return found


def _doubt(targets: Table) -> Floats:
    """The `doubt` of `policy.TARGETS`, widened by the chance of being off the shelf."""
    doubt: Floats = (targets["doubt"] + targets["absent"]) / (1 - targets["absent"])
    return doubt


def _over_horizon(targets: Table, name: str = "expected") -> Distribution:
    mean = targets[name]
    return Distribution(mean, targets["noise"] * mean + _doubt(targets) * mean**2, targets["family"], targets["wanted"])


def _habits(targets: Table, terms: Table) -> tuple[Floats, Floats, Floats, Floats]:
    """By store: its mean position after a review, its lot size, its fill rate, and its chance of running out."""
    step, top = targets["step"], targets["order_up_to"]
    stocked = (top > 0) & (targets["wanted"] | (terms["active"] & (terms["min_stock"] >= 0)))
    lot = np.fmax(np.fmax(top - targets["reorder_point"], step), np.fmax(terms["pack_size"], terms["min_order"]))
    level = np.where(stocked, np.minimum(targets["reorder_point"], top - step) + (lot + step) / 2, 0)
    demand, own_level = _over_horizon(targets), level - targets["downstream"]
    lost = demand.shortage(own_level) - _over_horizon(targets, "early").shortage(own_level)
    served = np.clip(1 - lost / np.maximum(targets["between"], 1e-9), 0, 1)
    served = np.where(targets["exposure"] < 1, 1.0, served) * stocked
    served = np.where(terms["backorders"] & terms["active"], 1.0, served)
    return level, lot, served, 1 - demand.cdf(own_level)


def _exposure(sigma: Floats, spread: Floats, short: Floats, break_even: Floats, terms: Table, lot: Floats) -> Floats:
    """What a unit short at the source costs, as a share of a lost sale. The stores' safety stock takes the rest.

    A shortage of u, shared out, lowers each store's stock by u / `spread` of its own σ, and so raises its chance of
    running out from `short`. That costs something only beyond `break_even`, the chance at which a unit in a store pays
    for its holding. How deep a shortage is, in turn, depends on what it costs: `sigma` is that of the source's demand.
    """
    holding = np.nan_to_num(_dearness(terms), nan=_USUAL_DEARNESS)

    def at(z: Floats) -> Floats:
        depth = (
            sigma
            * (np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) / special.ndtr(-z) - z)
            * np.maximum(_DEPTH - _HEALING * break_even, 0.3)
            + lot / 10
        )
        out = special.ndtr(special.ndtri(np.clip(short, 1e-3, 0.9)) + depth / np.maximum(spread, 1e-9))
        share: Floats = (out - break_even) / (1 - break_even)
        return share

    z = np.zeros(len(sigma))
    for halving in range(10):
        z += np.where(at(z) * special.ndtr(-z) > holding * special.ndtr(z), 1.5, -1.5) / 2**halving
    exposure: Floats = np.clip(holding * special.ndtr(z) / special.ndtr(-z), 1e-4, 0.999)
    return exposure


def _dearness(terms: Table) -> Floats:
    """By row: the cost of a unit left over, divided by that of a lost sale. NaN unless both are known."""
    holding = terms["holding_cost"] / 7 * np.maximum(terms["review_days"], 1) * _LINGERING
    dearness: Floats = np.where(holding > 0, holding, np.nan) / np.maximum(terms["stockout_cost"], 1e-9)
    return dearness


@compiled
def _add_up(
    total: Floats, source: Ints, packed: Table, ends: Ints, lead: Floats, served: Floats, spans: Floats
) -> Floats:
    """Add each member's daily demand to its source's, `lead` days earlier. Return its demand over lead + each span."""
    reached = np.zeros(spans.shape)
    for member in range(len(source)):
        daily = packed[ends[member - 1] if member else 0 : ends[member]].astype(np.float64)
        whole, part = int(lead[member]), lead[member] % 1
        for day in range(min(total.shape[1], len(daily) - whole - (part > 0))):
            shifted = (1 - part) * daily[whole + day] + part * daily[whole + day + (part > 0)]
            total[source[member], day] += served[member] * shifted
        for span in range(spans.shape[1]):
            reached[member, span] = expected_by(daily, lead[member] + spans[member, span])
    return reached
