"""Items vanish from the shelf and come back, and nobody says so: a hidden Markov state.

A zero is the item being off the shelf, a one-off gap, or no demand, in proportion to how likely each is. Only the last
lowers the level, so an item that returns is expected to sell as it did. How often an item leaves is learned for each
series, and how soon items return, by the time they have been away, from all of them.
"""

import math
from typing import Any

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints, Table, compiled, with_room

_ONE_OFF = 0.02
"""The chance of a period with no sales whatever the demand."""
_MOST_LEAVING = 0.02
"""A day."""
_OWN_DAYS = 300
"""After so many days a series' own record of leaving counts as much as everyone's."""
_LOTS = 0.09
"""Gaps a period that were `excused` as no sign of demand. At twice as many, none is believed."""
_SPANS = 11
"""Time away is told apart by powers of two."""
_STATE = np.dtype(
    [(name, "f8") for name in ("off", "back", "away", "spells", "excused", "days_on", "gap", "surprise", "idle")]
)
"""`off` is the chance of being off next period, and `back` that of returning in it. `away` is how many days it has been
off, if it is. `gap` counts the observed days since a sale, `surprise` is minus their log likelihood, and `idle` also
counts silent days."""


class Shelf:
    def __init__(self, period_days: int, hidden: bool) -> None:
        """Unless `hidden`, items never leave, and all that is kept is whether they have faded."""
        self._period_days, self._hidden = period_days, float(hidden)
        self.state = np.zeros(0, _STATE)
        self.leaving = np.array([0.0, 0.0])
        """Spells off the shelf and days on it, of all series."""
        self.returning = np.zeros((_SPANS, 2))
        """By time away: returns, and periods in which one would have shown."""
        away = 0.75 * 2.0 ** np.arange(_SPANS)
        self._guess = 0.8 * period_days / ((4 + away) * (1 + away / 60) + 0.8 * period_days)

    def make_room(self, size: int) -> None:
        self.state = with_room(self.state, size, 0)

    def ahead(self, state: Table, rows: Ints, periods: int) -> tuple[Floats, Floats]:
        """By row of `state` and period: the chances of being on the shelf, and of having been off it all the time."""
        return _ahead(state, rows, periods, self._leaving(), self._returning(), self._period_days, self._hidden)

    def learn(self, sold: Floats, observed: Bools, silent: Bools, zero: Floats) -> Floats:
        """Return the chance that each row's period shows its demand. `zero` is the chance that there was none."""
        rates = (self._leaving(), self._returning(), self._period_days, self._hidden)
        return _learn(self.state, self.leaving, self.returning, sold, observed, silent, zero, *rates)

    def _leaving(self) -> float:
        return float((self.leaving[0] + 1) / (self.leaving[1] + 1000))

    def _returning(self) -> Floats:
        """The first guess is worth three returns."""
        chance: Floats = np.minimum((self.returning[:, 0] + 3) / (self.returning[:, 1] + 3 / self._guess), 0.9)
        return chance


def forgive(state: Table, rows: Ints) -> None:
    """The series were sold out, so their time without a sale says nothing."""
    for name in ("off", "back", "away", "gap", "surprise", "idle"):
        state[name][rows] = 0


@compiled
def _span(days: float) -> int:
    return min(math.frexp(days + 0.5)[1], _SPANS - 1)


@compiled
def _leaves(own: Any, pooled: float, period_days: int) -> float:
    return float(min((own.spells + _OWN_DAYS * pooled) / (own.days_on + _OWN_DAYS), _MOST_LEAVING) * period_days)


@compiled
def _ahead(
    state: Table, rows: Ints, periods: int, pooled: float, returns: Floats, period_days: int, hidden: float
) -> tuple[Floats, Floats]:
    on, gone = np.ones((len(rows), periods)), np.zeros((len(rows), periods))
    for i, row in enumerate(rows):
        if row < len(state) and state[row].days_on > 0:
            own = state[row]
            still, newly, leaves = own.off, 0.0, hidden * _leaves(own, pooled, period_days)
            for t in range(periods):
                if t:
                    newly = newly * (1 - returns[_span((t - 1) * period_days / 2)]) + on[i, t - 1] * leaves
                    still *= 1 - returns[_span(own.away + (t - 1) * period_days)]
                on[i, t], gone[i, t] = 1 - still - newly, still
    return on, gone


@compiled
def _learn(
    state: Table,
    leaving: Floats,
    returning: Floats,
    sold: Floats,
    observed: Bools,
    silent: Bools,
    zero: Floats,
    pooled: float,
    returns: Floats,
    period_days: int,
    hidden: float,
) -> Floats:
    shows, forgetting = np.zeros(len(sold)), period_days / 730
    if observed.any():
        leaving *= 1 - forgetting
        returning *= 1 - forgetting
    for row in range(len(sold)):
        own = state[row]
        if sold[row] > 0:
            own.idle = 0.0
        elif own.days_on > 0 and (observed[row] or silent[row]):
            own.idle += period_days
        if not observed[row]:
            continue
        if own.back > 0:
            span = _span(max(own.away - period_days, 0.0))
            returning[span, 0] += own.back / (1 - own.off) * (sold[row] > 0)
            returning[span, 1] += own.back / returns[span] * (1 - zero[row])
        if sold[row] > 0:
            spell, off, shows[row] = own.off * (own.gap > 0), 0.0, 1.0
            own.gap = own.surprise = 0.0
        else:
            chance = own.off + (1 - own.off) * (zero[row] + hidden * _ONE_OFF * (1 - zero[row]))
            spell, off, shows[row] = 0.0, own.off / chance, (1 - own.off) * zero[row] / chance
            # An item that seems to leave every few periods is not leaving: it sells in lots, and its zeros are real.
            own.excused += (1 - shows[row]) * (own.gap == 0)
            real = min(max(own.excused / (own.days_on / period_days + 5) / _LOTS - 1, 0.0), 1.0)
            off, shows[row] = off * (1 - real), shows[row] + real * (1 - shows[row])
            own.gap += period_days
            own.surprise -= math.log(zero[row])
        kept, days_on = 1 - forgetting * (1 - off), (1 - off) * period_days
        own.excused *= kept
        own.spells, own.days_on = own.spells * kept + spell, own.days_on * kept + days_on
        leaving[0] += spell
        leaving[1] += days_on
        own.back = off * returns[_span(own.away)]
        own.off = off - own.back + (1 - off) * hidden * _leaves(own, pooled, period_days)
        own.away = (off - own.back) * (own.away + period_days) / own.off if off > 0 else 0.0
    return shows
