"""The shop and its supplier. Every policy meets the same demand, opening stock, lead times and costs."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Protocol

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints, Table
from restock.engine.series import Key
from restock.supply.policy import FRACTION
from restock.supply.schedule import Schedule
from restock.supply.terms import on_day


@dataclass(frozen=True)
class Case:
    """What every policy meets.

    Arrays have a row for each series and, but for `past`, a column for each simulated period.
    """

    keys: list[Key]
    dates: list[date]
    period_days: int
    demand: Floats
    past: Floats
    """Sales in each period before the start: NaN before the series' first sale, and while it was out of stock."""
    terms: Table
    """As stated."""
    schedules: list[Schedule | None]
    fractional: Bools
    opening: Floats
    lead_periods: Ints
    """How long an order placed in each period would take."""
    source: Ints
    """The row that supplies each, or -1 for a supplier."""

    def shared_out(self, wanted: Floats, on_hand: Floats) -> Floats:
        """Where a source has less than its stores want, each gets the same share, in whole packs."""
        stores, wanted = np.flatnonzero(self.source >= 0), wanted.copy()
        asked = np.bincount(self.source[stores], wanted[stores], len(wanted))
        share = (np.maximum(on_hand, 0) / np.maximum(asked, 1e-9))[self.source[stores]]
        pack = np.where(self.fractional, FRACTION, 1.0)
        pack = np.where(np.isnan(self.terms["pack_size"]), pack, self.terms["pack_size"])[stores]
        wanted[stores] = np.where(share < 1 - 1e-9, np.floor(wanted[stores] * share / pack) * pack, wanted[stores])
        return wanted

    def terms_in(self, period: int) -> Table:
        return on_day(self.terms, self.schedules, np.full(len(self.keys), self.dates[period].toordinal()))

    def reviews(self, period: int) -> Bools:
        """Which series may order as this period begins."""
        every = np.maximum(np.round(self.terms["review_days"] / self.period_days), 1)
        order_days = np.array([schedule.order_days if schedule else 0 for schedule in self.schedules], np.int64)
        on_weekdays = (order_days > 0) & (self.period_days == 1)
        taken_today = (order_days >> self.dates[period].weekday()) & 1 == 1
        reviews: Bools = np.where(
            on_weekdays, taken_today & (period // 7 % np.ceil(every / 7) == 0), period % every == 0
        )
        return reviews


def with_stores(values: Floats, source: Ints) -> Floats:
    """Each row's values plus those of every row that it supplies, directly or not. NaN only where all are."""
    total, rows, above = values.copy(), np.flatnonzero(source >= 0), source[source >= 0]
    while len(rows):
        for row, its_source in zip(rows.tolist(), above.tolist(), strict=True):
            both = np.array([total[its_source], values[row]])
            total[its_source] = np.where(np.isnan(both).all(axis=0), np.nan, np.nansum(both, axis=0))
        rows, above = rows[source[above] >= 0], source[above][source[above] >= 0]
    return total


class Player(Protocol):
    def receive(self, period: int, deliveries: list[tuple[int, int, float]]) -> None:
        """Each delivery is a row, the period in which it was ordered, and a quantity."""

    def order(self, period: int, reviewing: Bools, position: Floats) -> Floats:
        """The quantities to order now."""

    def sell(self, period: int, sold: Floats, wasted: Floats) -> None:
        """All that a player learns of demand, and what was thrown away as the period ended."""


@dataclass(frozen=True)
class Play:
    """What happened under one policy, as arrays of series by periods."""

    stock: Floats
    """At the end of the period."""
    lost: Floats
    """Demand that found no stock, whether or not it waited."""
    wasted: Floats
    ordered: Floats
    delivered: Bools


class _Ages:
    """When goods expire. The oldest go first, so the stock on hand is always the newest of what has come."""

    def __init__(self, life: Floats, opening: Floats, periods: int) -> None:
        self._life, self._periods = life, periods
        self._came = np.zeros((len(life), periods + 1))
        """By row and last period of sale. The last column outlasts the simulation."""
        self._came[np.arange(len(life)), np.minimum(life - 1, periods).astype(np.int64)] = opening
        self._shipped: dict[tuple[int, int], Floats] = {}

    def ship(self, source: int, row: int, period: int, on_hand: float, units: float) -> None:
        newer = self._came[source, ::-1].cumsum()[::-1]
        taken = np.clip(newer, on_hand - units, on_hand) - (on_hand - units)
        self._shipped[row, period] = -np.diff(taken, append=0.0)

    def receive(self, row: int, placed: int, period: int, units: float) -> float:
        """Take in a delivery. Return the units that expired on the way."""
        last = int(min(period + self._life[row] - 1, self._periods))
        older = self._shipped.pop((row, placed), np.zeros(last))[:last]
        self._came[row, period:last] += older[period:]
        self._came[row, last] += units - older.sum()
        return round(float(older[:period].sum()), 6)

    def expired(self, period: int, on_hand: Floats) -> Floats:
        """By row: the units whose last period of sale this was."""
        found, rows = np.zeros(len(on_hand)), np.flatnonzero(self._came[:, period])
        found[rows] = np.maximum(on_hand[rows] - self._came[rows, period + 1 :].sum(axis=1), 0).round(6)
        return found


def play(case: Case, player: Player, advance: Callable[[int], None] = lambda periods: None) -> Play:
    """Play one policy.

    In each period deliveries come first, then orders are placed, then customers buy what there is.

    The oldest stock sells first, and what has had its last day is thrown away. The opening stock is fresh. An order
    from a source leaves its stock at once, and keeps its age.
    """
    stock, lost, wasted, ordered = np.zeros((4, *case.demand.shape))
    life = np.ceil(np.nan_to_num(case.terms["shelf_life_days"], nan=1e9) / case.period_days)
    ages = _Ages(life, case.opening, len(case.dates))
    delivered = np.zeros(case.demand.shape, np.bool_)
    on_hand, on_order = case.opening.copy(), np.zeros(len(case.keys))
    due: dict[int, list[tuple[int, int, float]]] = {}

    def deliver(period: int) -> None:
        if deliveries := due.pop(period, []):
            for row, placed, quantity in deliveries:
                expired = ages.receive(row, placed, period, quantity)
                on_hand[row] += quantity - expired
                wasted[row, period] += expired
                on_order[row] -= quantity
                delivered[row, period] = True
            player.receive(period, deliveries)

    for period in range(len(case.dates)):
        deliver(period)
        wanted = player.order(period, case.reviews(period), (on_hand + on_order).round(6))
        ordered[:, period] = case.shared_out(wanted, on_hand)
        for row in np.flatnonzero((case.source >= 0) & (ordered[:, period] > 0)).tolist():
            ages.ship(source := case.source[row], row, period, on_hand[source], ordered[row, period])
            on_hand[source] -= ordered[row, period]
        on_order += ordered[:, period]
        for row in np.flatnonzero(ordered[:, period]).tolist():
            due.setdefault(period + case.lead_periods[row, period], []).append((row, period, ordered[row, period]))
        deliver(period)  # orders with no lead time

        served = np.clip(on_hand, 0, case.demand[:, period]).round(6)
        sold = np.where(case.terms["backorders"], case.demand[:, period], served)
        on_hand -= sold
        expired = ages.expired(period, on_hand)
        wasted[:, period] = (wasted[:, period] + expired).round(6)
        on_hand[:] = (on_hand - expired).round(6)
        stock[:, period], lost[:, period] = np.maximum(on_hand, 0), (case.demand[:, period] - served).round(6)
        player.sell(period, sold, wasted[:, period])
        advance(1)
    return Play(stock, lost, wasted, ordered, delivered)
