"""The age of one series' stock, as goods come and go. Days are dates' ordinals."""

import math

from msgspec import Struct


class Lot(Struct, array_like=True, gc=False):
    received: int
    quantity: float
    ends: int | None = None
    """The first day on which it cannot be sold, where that was stated."""
    guessed: bool = False
    """A count found it, so its age is unknown. It is taken to have been fresh that day."""


class Lots:
    """Soonest to expire first. A lot with no stated date keeps for `shelf_life` days: NaN for ever."""

    def __init__(self, lots: list[Lot], shelf_life: float) -> None:
        self._life = math.inf if math.isnan(shelf_life) else shelf_life
        self.lots = sorted((Lot(lot.received, lot.quantity, lot.ends, lot.guessed) for lot in lots), key=self.ends)

    def ends(self, lot: Lot) -> float:
        return lot.received + self._life if lot.ends is None else lot.ends

    @property
    def total(self) -> float:
        return round(sum(lot.quantity for lot in self.lots), 6)

    def add(self, new: Lot) -> None:
        for lot in self.lots:
            if (self.ends(lot), lot.ends, lot.guessed) == (self.ends(new), new.ends, new.guessed):
                lot.quantity = round(lot.quantity + new.quantity, 6)
                return
        if new.quantity > 0:
            self.lots = sorted([*self.lots, new], key=self.ends)

    def receive(self, day: int, units: float, dated: list[tuple[int, float]]) -> None:
        """Add `units`, using up `dated`, a list of (`Lot.ends`, units). Any beyond those are fresh."""
        while dated and units > 0:
            ends, quantity = dated.pop(0)
            if quantity > units:
                dated.insert(0, (ends, round(quantity - units, 6)))
            self.add(Lot(day, min(quantity, units), ends))
            units = round(units - quantity, 6)
        if units > 0:
            self.add(Lot(day, units))

    def ship(self, day: int, units: float) -> list[tuple[int, float]]:
        """Take units as a sale does. Return those that expire, as (`Lot.ends`, units), oldest first."""
        before = [(lot, lot.quantity) for lot in self.lots if self.ends(lot) < math.inf]
        self.sell(day, units)
        return [(math.ceil(self.ends(lot)), round(had - lot.quantity, 6)) for lot, had in before if had > lot.quantity]

    def sell(self, day: int, units: float) -> None:
        """Take sold units from the oldest unexpired lots, and then from expired ones. Negative `units` are returns."""
        good = [lot for lot in self.lots if self.ends(lot) > day]
        if units > 0:
            self._take([*good, *(lot for lot in reversed(self.lots) if self.ends(lot) <= day)], units)
        elif units < 0 and good:
            good[0].quantity = round(good[0].quantity - units, 6)

    def write_off(self, units: float) -> None:
        """Take units from the oldest lots, expired or not."""
        self._take(self.lots, units)

    def count(self, day: int, on_hand: float, stated: dict[int, float]) -> None:
        """Make the lots add up to `on_hand`. `stated` has the part of it whose expiry is given, by `Lot.ends`."""
        if stated:
            self.lots = [lot for lot in self.lots if lot.ends is None]
        undated = max(round(on_hand - sum(stated.values()), 6), 0.0)
        if undated > self.total:  # Goods came unreported, so those that expired were probably thrown out unreported.
            self.lots = [lot for lot in self.lots if not (lot.guessed and self.ends(lot) <= day)]
            self.add(Lot(day, round(undated - self.total, 6), guessed=True))
        else:
            self.write_off(self.total - undated)
        for ends, quantity in stated.items():
            self.add(Lot(day, quantity, ends))

    def _take(self, lots: list[Lot], units: float) -> None:
        for lot in lots:
            taken = min(units, lot.quantity)
            lot.quantity, units = round(lot.quantity - taken, 6), units - taken
        self.lots = [lot for lot in self.lots if lot.quantity > 0]
