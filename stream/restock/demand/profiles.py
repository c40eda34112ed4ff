"""How the year of a category or an SKU differs from the chain's.

Each week a group's log ratio r of sales to its usual share of the chain is noted, smoothed over three weeks, and
averaged with the same week of earlier years. Much of that profile is chance, so it acts only as far as it is trusted:

    log factor = trust · profile[week],    trust = Σ Δprofile · Δr / Σ Δprofile²

with Δ the change against recent weeks. A group's trust starts from that of all groups.
"""

from datetime import date, timedelta

import numpy as np

from restock.contract.arrays import Floats, Ints, with_room
from restock.demand.days import WEEKS, week_of_year

_YEARS_KEPT = 4
_RECENT_RATE = 0.3
_PRIOR_WEIGHT = 1.0
_WEEK = ("sold", "usual", "noise")
_PAST = ("weeks", "last", "before_last", "recent", "recent_profile", "agreement", "movement", "trust")
_STATE = np.dtype([(name, "f8") for name in _WEEK] + [(name, "f4") for name in _PAST])


class Profiles:
    def __init__(self) -> None:
        self.profile = np.zeros((0, WEEKS), np.float32)
        self.state = np.zeros(0, _STATE)

    def make_room(self, groups: Ints) -> None:
        size = int(groups.max(initial=-1)) + 1
        self.profile, self.state = with_room(self.profile, size, 0), with_room(self.state, size, 0)

    def ahead(self, groups: Ints, days: list[date]) -> Floats:
        """The log factor by row and period."""
        return self._of(self.state["trust"], groups)[:, None] * self._profile(groups, days)

    def hints(self, groups: Ints, day: date) -> list[Floats]:
        """How the coming weeks' profile stands to recent weeks' profile and sales, and how the last week went."""
        coming = self._profile(groups, [day + timedelta(3), day + timedelta(10)]).mean(1)
        recent, recent_profile, last = (
            self._of(self.state[name], groups) for name in ("recent", "recent_profile", "last")
        )
        return [coming - recent_profile, (coming - recent) * (coming != 0), last - recent]

    def add(self, groups: Ints, sold: Floats, usual: Floats, noise: Floats) -> None:
        """Count a period towards this week. `noise` is each row's variance over its mean."""
        for name, values in zip(_WEEK, (sold, usual, usual * noise), strict=True):
            self.state[name] += np.bincount(groups + 1, values, len(self.state) + 1)[1:]

    def close_week(self, day: date) -> None:
        active = np.flatnonzero(self.state["usual"] > 1e-6)
        state, week = self.state[active], week_of_year(day)
        cushion = 3 * state["noise"] / state["usual"]
        seen = np.clip(np.log((state["sold"] + cushion) / (state["usual"] + cushion)), -1.5, 1.5)
        change, profile_change = seen - state["recent"], self.profile[active, week] - state["recent_profile"]
        state["agreement"] = 0.99 * state["agreement"] + change * profile_change
        state["movement"] = 0.99 * state["movement"] + profile_change**2
        weight = 1 / (state["movement"] + _PRIOR_WEIGHT)
        pooled = (weight * state["agreement"]).sum() / ((weight * state["movement"]).sum() + 0.5)
        state["trust"] = np.clip(weight * (state["agreement"] + _PRIOR_WEIGHT * pooled), 0, 1)

        # Last week's cell is written only now, so that it is not read again before next year.
        previous, years = week_of_year(day - timedelta(7)), np.minimum(state["weeks"] // WEEKS + 1, _YEARS_KEPT)
        smoothed = (state["before_last"] + 2 * state["last"] + seen) / 4
        self.profile[active, previous] += (smoothed - self.profile[active, previous]) / years
        state["recent"] += _RECENT_RATE * change
        state["recent_profile"] += _RECENT_RATE * profile_change
        state["before_last"], state["last"] = state["last"], seen
        state["weeks"] += 1
        self.state[active] = state
        for name in _WEEK:
            self.state[name] = 0

    def _profile(self, groups: Ints, days: list[date]) -> Floats:
        values = np.zeros((len(groups), len(days)))
        known = np.flatnonzero((groups >= 0) & (groups < len(self.state)))
        values[known] = self.profile[groups[known, None], [week_of_year(day) for day in days]]
        return values

    def _of(self, field: Floats, groups: Ints) -> Floats:
        values = np.zeros(len(groups))
        known = (groups >= 0) & (groups < len(field))
        values[known] = field[groups[known]]
        return values
