"""What this business's items have gone on to do: after a launch, and after a long sleep."""

import math
from datetime import date

import numpy as np

from restock.contract.arrays import Floats, Ints, Table, compiled, with_room
from restock.demand.days import week_number
from restock.demand.distribution import LIMIT
from restock.demand.parameters import DEAD_DAYS, DORMANT_DAYS, FEWEST_TO_TRAIN, LAUNCH_AFTER_DAYS

AGES = 7
"""Weeks since the week of the first sale are told apart by powers of two: 1, 2, 3 to 4, and so on up to 64."""
WEEKS, SELLING, RATE, FIRST_ROOT, RELATIVE, ROOT = range(6)
"""Sums over the weeks of launched series at an age: their number, those with a sale, their rates, the square root of
the series' first sale, that of the rate over that sale, and that of the rate."""

_WEEKLY_KEPT = 0.98
_COMEBACKS_KEPT = 0.995


class Cohorts:
    def __init__(self) -> None:
        self.launches = np.zeros((AGES, 6))
        self.comebacks = np.zeros(2)
        """Weeks in which a dormant series had sold a year before, and those of them in which it sold again. A comeback
        ends the count, so it stands for four weeks."""
        self.typical = np.zeros(5)
        """Of the series that sold in the last year: the mean logarithm of their level, and of their size of sale, how
        many they are, the share of them that is dormant, and the standard deviation of that logarithm of size."""
        self.opened = np.zeros(0, np.int64)
        """By location, the ordinal of the day of its first sale; 0 before it."""

    @property
    def comeback_share(self) -> float:
        """Of dormant series, when their time of year comes round. Just under half, until the business shows more."""
        return float((self.comebacks[1] + 9) / (self.comebacks[0] + 20))

    @property
    def large_sale(self) -> float:
        """The largest size of sale that is ordinary for some item of this business. Zero until there are a few."""
        _, log_size, living, _, log_spread = self.typical.tolist()
        return math.exp(log_size + LIMIT * log_spread) if living >= FEWEST_TO_TRAIN else 0.0

    def make_room(self, locations: int) -> None:
        self.opened = with_room(self.opened, locations, 0)

    def note_first_sales(self, day: date, locations: Ints) -> None:
        self.opened[locations[self.opened[locations] == 0]] = day.toordinal()

    def close_week(
        self, day: date, habits: Table, location: Ints, rates: Floats, year_before: Table, level: Floats
    ) -> None:
        """`rates` is what each series sold in the week, and `year_before` what it sold 52 weeks earlier."""
        self.launches *= _WEEKLY_KEPT
        self.comebacks *= _COMEBACKS_KEPT
        _close_week(self.launches, self.comebacks, habits, self.opened[location], rates, year_before, week_number(day))
        self.note_typical(day, habits, level)

    def note_typical(self, day: date, habits: Table, level: Floats) -> None:
        idle = 7 * week_number(day) + 7 - habits["last_day"]
        if len(living := np.flatnonzero(idle < DEAD_DAYS)):
            logs = np.log([level[living] + 1e-9, habits["size"][living] + 1e-9])
            self.typical[:] = *logs.mean(1), len(living), (idle[living] > DORMANT_DAYS).mean(), logs[1].std()


@compiled
def age_class(weeks: int) -> int:
    """`AGES` for a series too old to count as new."""
    for found in range(AGES):
        if weeks <= 2**found:
            return found
    return AGES


@compiled
def _close_week(
    launches: Floats,
    comebacks: Floats,
    habits: Table,
    opened: Ints,
    rates: Floats,
    year_before: Table,
    week: int,
) -> None:
    for row in range(len(opened)):
        own, rate, today = habits[row], rates[row], 7 * week + 7
        if not own.sales or np.isnan(rate):
            continue
        age = week - (own.first_day - 1) // 7
        at = age_class(age)
        if age > 0 and own.first_day - opened[row] >= LAUNCH_AFTER_DAYS and at < AGES:
            launches[at, WEEKS] += 1
            launches[at, SELLING] += rate > 0
            launches[at, RATE] += min(rate, 30 * own.first_size)
            launches[at, ROOT] += np.sqrt(min(rate, 30 * own.first_size))
            launches[at, FIRST_ROOT] += np.sqrt(own.first_size)
            launches[at, RELATIVE] += min(np.sqrt(rate / own.first_size), 3.0)
        if year_before[row] > 0 and today - own.last_day > DORMANT_DAYS:
            comebacks[0] += 1
        elif year_before[row] > 0 and own.woke_day > today - 7:
            comebacks[0], comebacks[1] = comebacks[0] + 4, comebacks[1] + 4
