"""Where one series stands: all that advice depends on, as plain data. Days count from the location's today."""

import math
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
from msgspec import Struct, structs

from restock.contract.arrays import Floats
from restock.contract.events import Item
from restock.supply.book import Dismissal
from restock.supply.policy import TARGETS
from restock.supply.terms import FRESH_DAYS, TERMS


class Coming(NamedTuple):
    """Supply on its way."""

    due: float
    """Days from today. Below zero if it is overdue."""
    quantity: float
    id: str
    lots: tuple[tuple[float, float], ...] = ()
    """The part that was shipped with expiry dates, as in `ShelfStock.lots`. The rest will come fresh."""


class ShelfStock(Struct, array_like=True, gc=False):
    """The stock at one location now, in units."""

    on_hand: float
    """By the books. NaN until counted."""
    reserved: float = 0.0
    lots: list[tuple[float, float]] = []
    """Of goods that expire, oldest first: the first day on which each lot cannot be sold, and its quantity."""
    sold_today: float = 0.0
    """Kept only for goods that expire."""
    inherited: list[tuple[float, float]] = []
    """Lots of the items that this one replaces, which are used up first."""
    downstream: float = 0.0
    """Of a source: the part of its stores' positions that it need not buy again. Below zero, they owe customers."""

    @property
    def expired(self) -> float:
        return sum(quantity for expires, quantity in self.lots if expires <= 0)

    def for_sale(self, backorders: bool) -> tuple[list[tuple[float, float]], float]:
        """The lots that are neither expired nor reserved, and what customers are owed beyond them."""
        own = self.lots or [(math.inf, max(self.on_hand, 0.0))]
        promised = self.reserved + backorders * max(-self.on_hand, 0.0)
        if self.downstream:
            own, promised = [*own, (math.inf, max(self.downstream, 0.0))], promised + max(-self.downstream, 0.0)
        lots, owed = _less(sorted(lot for lot in (*own, *self.inherited) if lot[0] > 0), promised)
        return lots, owed * backorders

    def available(self, backorders: bool) -> float:
        """Units that can be sold. Below zero only where customers wait."""
        lots, owed = self.for_sale(backorders)
        return round(sum(quantity for _, quantity in lots) - owed, 6)

    def after_sales(self, on_hand: float) -> "ShelfStock":
        """The same shelf, once today's further sales have brought it to `on_hand`."""
        if not self.lots or not (sold := self.on_hand - on_hand) > 0:
            return structs.replace(self, on_hand=on_hand)
        good, beyond = _less([lot for lot in self.lots if lot[0] > 0], sold)
        expired, _ = _less([lot for lot in self.lots[::-1] if lot[0] <= 0], beyond)
        return structs.replace(self, on_hand=on_hand, lots=expired[::-1] + good, sold_today=self.sold_today + sold)


class Standing(Struct, array_like=True, gc=False):
    """One series' settings, targets, forecast, stock and open supply."""

    item: Item
    today: date
    packed_target: bytes
    packed_terms: bytes
    packed_daily: bytes
    notes: int
    """The forecast's caveats, as `demand.notes.Note` flags."""
    shelf: ShelfStock
    coming: list[Coming]
    dismissal: Dismissal | None = None
    closed_until: date | None = None
    """Set if the location will be closed from one delivery to the next."""
    idle_days: float = 0.0
    """How long it has been on sale without selling."""
    ordered_today: float = 0.0
    """Units, which count towards the supplier's minimum order value."""
    allowed: float = math.inf
    """For a store: the most units that it can be sent, where its source is short."""

    @property
    def key(self) -> tuple[str, str]:
        return self.item.location or "", self.item.sku

    @property
    def target(self) -> np.void:
        found: np.void = np.frombuffer(self.packed_target, TARGETS)[0]
        return found

    @property
    def terms(self) -> np.void:
        found: np.void = np.frombuffer(self.packed_terms, TERMS)[0]
        return found

    @property
    def shelf_life(self) -> float:
        return math.inf if self.item.shelf_life_days is None else math.ceil(self.item.shelf_life_days)

    @property
    def daily(self) -> Floats:
        """Expected demand on each day. For fresh goods, today's is less what has sold already."""
        daily = np.frombuffer(self.packed_daily, np.float32).astype(np.float64)
        if self.shelf.sold_today and self.shelf_life <= FRESH_DAYS:
            daily[0] = max(daily[0] - self.shelf.sold_today, 0.0)
        return daily

    def date_in(self, days: float) -> date:
        return self.today + timedelta(math.floor(days + 0.5))

    def supply(self, lead: float) -> tuple[list[tuple[float, float, float]], float]:
        """Return each lot as (delivery day, expiry day, units), the shelf's first; and the units on back-order."""
        on_shelf, owed = self.shelf.for_sale(bool(self.item.backorders))
        return [(0.0, *lot) for lot in on_shelf] + lots_on_their_way(self.coming, lead, self.shelf_life), owed


def lots_on_their_way(coming: list[Coming], lead: float, shelf_life: float) -> list[tuple[float, float, float]]:
    """Each open order as a lot: (delivery day, expiry day, units).

    An order that is three days overdue is expected in three more, and no later than one placed today. It expires as if
    it had been on time, so yesterday's bread order is no supply for today.
    """
    lots = []
    for due, fresh, _, dated in coming:
        arrives = due if due >= 0 else min(-due, lead)
        for expires, units in dated:
            lots.append((arrives, expires, units))
            fresh = round(fresh - units, 6)
        if fresh > 0:
            lots.append((arrives, due + shelf_life, fresh))
    return [lot for lot in lots if lot[0] < lot[1]]


def _less(lots: list[tuple[float, float]], units: float) -> tuple[list[tuple[float, float]], float]:
    """Take `units` from the first lots. Return the lots that are left, and the units that they could not supply."""
    left = []
    for expires, quantity in lots:
        if quantity > units:
            left.append((expires, round(quantity - units, 6)))
        units = max(round(units - quantity, 6), 0.0)
    return left, units
