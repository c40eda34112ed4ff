"""Locations that sold nothing because they were shut or their till was silent, not for want of demand."""

import math

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints, Table, compiled, with_room
from restock.demand.effects import OCCASIONS
from restock.demand.inputs import Trade

_SILENT_SERIES = 5
_SILENT_EVIDENCE = math.log(1000)
_HABIT_EVIDENCE = 12.0
"""Minus the log chance that the empty days behind a habit were luck."""
_WEEKS_FOR_A_HABIT = 3
_HABIT = np.dtype([("empty", "f4"), ("evidence", "f4")])


class Shops:
    """Occasions, by location and period, are a weekday and a holiday's slot, each -1 where there is none."""

    def __init__(self) -> None:
        self.habits = np.zeros((0, 7 + OCCASIONS), _HABIT)
        """How many times running the location sold nothing on each weekday and holiday."""
        self.quiet = np.zeros(0)
        """Periods since the location sold anything."""

    def make_room(self, size: int) -> None:
        self.habits, self.quiet = with_room(self.habits, size, 0), with_room(self.quiet, size, 0)

    def usually_closed(self, occasions: Ints) -> Bools:
        return _usually_closed(self.habits, occasions)

    def learn(
        self, occasions: Ints, location: Ints, sold: Floats, zero: Floats, active: Bools, trade: Trade | None
    ) -> tuple[Bools, Bools]:
        """Return the silent locations, and those closed as usual. `zero` is each row's chance of no demand."""
        closed = self.usually_closed(occasions)[:, 0]
        trade = trade or Trade(*np.zeros((2, len(closed)), np.bool_))
        empty, silent = _learn(self.habits, self.quiet, occasions, location, sold, zero, active, ~trade.elsewhere)
        return (silent | trade.unknown) & ~closed, empty & closed


@compiled
def _usually_closed(habits: Table, occasions: Ints) -> Bools:
    _, shops, periods = occasions.shape
    closed = np.zeros((shops, periods), np.bool_)
    for shop in range(min(shops, len(habits))):
        for t in range(periods):
            for kind, times in enumerate((_WEEKS_FOR_A_HABIT, 1)):
                if occasions[kind, shop, t] >= 0:
                    habit = habits[shop, 7 * kind + occasions[kind, shop, t]]
                    closed[shop, t] |= habit.empty >= times and habit.evidence > _HABIT_EVIDENCE
    return closed


@compiled
def _learn(
    habits: Table,
    quiet: Floats,
    occasions: Ints,
    location: Ints,
    sold: Floats,
    zero: Floats,
    active: Bools,
    empty: Bools,
) -> tuple[Bools, Bools]:
    shops = occasions.shape[1]
    series, evidence = np.zeros(shops), np.zeros(shops)
    for row in range(len(sold)):
        empty[location[row]] &= sold[row] == 0
    for row in range(len(sold)):
        if active[row] and empty[location[row]]:
            series[location[row]] += 1
            evidence[location[row]] -= math.log(zero[row])
    closed = _usually_closed(habits, occasions)
    for shop in range(shops):
        for kind in range(2):
            slot = occasions[kind, shop, 0]
            if slot < 0 or slot == OCCASIONS - 1:
                continue
            habit = habits[shop, 7 * kind + slot]
            if not empty[shop]:
                # One special opening leaves a weekday's habit a single empty day short of holding again.
                habit.empty = max(min(habit.empty, _WEEKS_FOR_A_HABIT + 1) - 2, 0) if kind == 0 else 0
                habit.evidence *= habit.empty > 0
            elif quiet[shop] < 6 and evidence[shop] > 0 and (kind == 0 or not closed[shop, 0]):
                habit.empty += 1  # A longer outage says nothing of one weekday.
                habit.evidence += evidence[shop]
        quiet[shop] = quiet[shop] + 1 if empty[shop] else 0
    return empty, (series >= _SILENT_SERIES) & (evidence > _SILENT_EVIDENCE)
