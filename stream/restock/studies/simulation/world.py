"""The shop and its supplier. Every policy meets the same demand, opening stock, lead times and costs."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Protocol

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints, Table
from restock.engine.series import Key


@dataclass(frozen=True)
class Case:
    """Arrays have a row per series. Those with columns have one per simulated period, apart from `past`."""

    keys: list[Key]
    dates: list[date]
    period_days: int
    demand: Floats
    past: Floats
    """Sales in each period before the start: NaN before the series' first sale, and while it was out of stock."""
    terms: Table
    fractional: Bools
    opening: Floats
    lead_periods: Ints
    """How long an order placed in each period would take."""

    def reviews(self, period: int) -> Bools:
        """Which series may order as this period begins."""
        every = np.maximum(np.round(self.terms["review_days"] / self.period_days), 1)
        on_weekdays = (self.terms["order_days"] > 0) & (self.period_days == 1)
        taken_today = (self.terms["order_days"] >> self.dates[period].weekday()) & 1 == 1
        reviews: Bools = np.where(
            on_weekdays, taken_today & (period // 7 % np.ceil(every / 7) == 0), period % every == 0
        )
        return reviews


class Player(Protocol):
    def receive(self, period: int, deliveries: list[tuple[int, int, float]]) -> None:
        """Each delivery is a row, the period in which it was ordered, and a quantity."""

    def order(self, period: int, reviewing: Bools, position: Floats) -> Floats:
        """The quantities to order now."""

    def sell(self, period: int, sold: Floats) -> None:
        """All that a player learns of demand."""


@dataclass(frozen=True)
class Play:
    """Series by periods."""

    stock: Floats
    """At the end of the period."""
    lost: Floats
    ordered: Floats
    delivered: Bools


def play(case: Case, player: Player, advance: Callable[[int], None] = lambda periods: None) -> Play:
    """In each period deliveries come first, then orders are placed, then customers buy what there is."""
    stock, lost, ordered = np.zeros((3, *case.demand.shape))
    delivered = np.zeros(case.demand.shape, np.bool_)
    on_hand, on_order = case.opening.copy(), np.zeros(len(case.keys))
    due: dict[int, list[tuple[int, int, float]]] = {}

    def deliver(period: int) -> None:
        if deliveries := due.pop(period, []):
            for row, _, quantity in deliveries:
                on_hand[row] += quantity
                on_order[row] -= quantity
                delivered[row, period] = True
            player.receive(period, deliveries)

    for period in range(len(case.dates)):
        deliver(period)
        ordered[:, period] = player.order(period, case.reviews(period), (on_hand + on_order).round(6))
        on_order += ordered[:, period]
        for row in np.flatnonzero(ordered[:, period]).tolist():
            due.setdefault(period + case.lead_periods[row, period], []).append((row, period, ordered[row, period]))
        deliver(period)  # orders with no lead time

        sold = np.minimum(case.demand[:, period], on_hand).round(6)
        on_hand[:] = (on_hand - sold).round(6)
        stock[:, period], lost[:, period] = on_hand, (case.demand[:, period] - sold).round(6)
        player.sell(period, sold)
        advance(1)
    return Play(stock, lost, ordered, delivered)
