"""How the year of a category or an SKU differs from the chain's.

Each week a group's log ratio r of sales to its usual share of the chain is noted, smoothed over three weeks, and
averaged with the same week of earlier years. Much of that profile is chance, so it acts only as far as it is trusted:

    log factor = trust · profile[week],    slope = Σ Δprofile · Δr / Σ Δprofile²

with Δ the change against recent weeks. Trust grows with the slope, which starts from that of all groups.
"""

import math
from datetime import date, timedelta

import numpy as np

from restock.contract.arrays import Floats, Ints, Table, compiled, with_room
from restock.demand.days import WEEKS, week_of_year

_YEARS_KEPT = 4
_RECENT_RATE = 0.3
_BORROWED = 0.3
"""The weight of all groups' slope, as a share of how much the group's own r moves."""
_NO_TRUST, _FULL_TRUST = 0.4, 0.85
"""Slopes. A weaker season than the first is left to the blend, as one of its candidates."""
_WEEK = ("sold", "usual", "noise")
_PAST = ("weeks", "last", "before_last", "recent", "recent_profile", "agreement", "movement", "scatter", "trust")
_STATE = np.dtype([(name, "f8") for name in _WEEK] + [(name, "f4") for name in _PAST])


class Profiles:
    def __init__(self) -> None:
        self.profile = np.zeros((0, WEEKS), np.float32)
        self.state = np.zeros(0, _STATE)

    def make_room(self, groups: Ints) -> None:
        size = int(groups.max(initial=-1)) + 1
        self.profile, self.state = with_room(self.profile, size, 0), with_room(self.state, size, 0)

    def ahead(self, groups: Ints, weeks: Ints) -> Floats:
        """The log factor by row and period, given each period's week of the year."""
        return _ahead(self.profile, self.state, groups, weeks)

    def untrusted(self, groups: Ints, weeks: Ints) -> Floats:
        """By row and period: by what factor demand would move from now on if the rest of the profile were trusted."""
        return _untrusted(self.profile, self.state, groups, weeks)

    def lately(self, groups: Ints) -> Floats:
        """By row: its group's recent sales over the usual ones, less the season that is trusted."""
        own = self.state[groups]
        lately: Floats = np.exp(
            0.7 * own["recent"] + 0.3 * own["last"] - own["trust"] * own["recent_profile"], dtype=float
        )
        return lately

    def hints(self, groups: Ints) -> Floats:
        """By row: the group's last week against recent ones and the one before, those against the usual; its trust."""
        hints, known = np.zeros((len(groups), 4)), (groups >= 0) & (groups < len(self.state))
        own = self.state[groups[known]]
        last, recent = own["last"], own["recent"]
        hints[known] = np.column_stack([2 * (last - recent), last - own["before_last"], recent / 2, own["trust"]])
        return hints

    def add(self, groups: Ints, sold: Floats, usual: Floats, noise: Floats) -> None:
        """Count a period towards this week. `noise` is each row's variance over its mean."""
        _add(self.state, groups, sold, usual, noise)

    def close_week(self, day: date) -> None:
        _close_week(self.profile, self.state, week_of_year(day), week_of_year(day - timedelta(7)))


@compiled
def _ahead(profile: Table, state: Table, groups: Ints, weeks: Ints) -> Floats:
    logs = np.zeros((len(groups), len(weeks)))
    for row, group in enumerate(groups):
        if 0 <= group < len(state):
            for t, week in enumerate(weeks):
                logs[row, t] = state[group].trust * profile[group, week]
    return logs


@compiled
def _untrusted(profile: Table, state: Table, groups: Ints, weeks: Ints) -> Floats:
    factors = np.ones((len(groups), len(weeks)))
    for row, group in enumerate(groups):
        if 0 <= group < len(state):
            own = state[group]
            for t, week in enumerate(weeks):
                if t and week == weeks[t - 1]:
                    factors[row, t] = factors[row, t - 1]
                elif profile[group, week]:
                    factors[row, t] = math.exp((1 - own.trust) * (profile[group, week] - own.recent_profile))
    return factors


@compiled
def _add(state: Table, groups: Ints, sold: Floats, usual: Floats, noise: Floats) -> None:
    for row, group in enumerate(groups):
        if group >= 0 and usual[row] > 0:
            own = state[group]
            own.sold += sold[row]
            own.usual += usual[row]
            own.noise += usual[row] * noise[row]


@compiled
def _close_week(profile: Table, state: Table, week: int, week_before: int) -> None:
    agreement, movement = 0.0, 0.5
    for group in range(len(state)):
        own = state[group]
        if own.usual > 1e-6:
            cushion = 3 * own.noise / own.usual
            seen = min(max(math.log((own.sold + cushion) / (own.usual + cushion)), -1.5), 1.5)
            change, profile_change = seen - own.recent, profile[group, week] - own.recent_profile
            own.agreement = 0.99 * own.agreement + change * profile_change
            own.movement = 0.99 * own.movement + profile_change**2
            own.scatter = 0.99 * own.scatter + change**2
            weight = 1 / (own.movement + _BORROWED * own.scatter + 1e-3)
            agreement, movement = agreement + weight * own.agreement, movement + weight * own.movement
            # Last week's cell is written only now, so that it is not read again before next year.
            smoothed, years = (own.before_last + 2 * own.last + seen) / 4, min(own.weeks // WEEKS + 1, _YEARS_KEPT)
            profile[group, week_before] += (smoothed - profile[group, week_before]) / years
            own.recent += _RECENT_RATE * change
            own.recent_profile += _RECENT_RATE * profile_change
            own.before_last, own.last, own.weeks = own.last, seen, own.weeks + 1
        own.sold = own.usual = own.noise = 0.0
    for own in state:
        borrowed = _BORROWED * own.scatter + 1e-3
        slope = (own.agreement + borrowed * agreement / movement) / (own.movement + borrowed)
        own.trust = min(max((slope - _NO_TRUST) / (_FULL_TRUST - _NO_TRUST), 0.0), 1.0)
