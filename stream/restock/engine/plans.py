"""What is known ahead: planned prices, promotions and uplifts, a series' own and its parents', and closures."""

import math
from collections.abc import Iterator
from datetime import date
from functools import partial

import numpy as np
from msgspec import Struct

from restock.contract.arrays import Floats, Ints, compiled
from restock.contract.events import MAX_PLANNED_DAYS, MAX_UPLIFT, PlannedDays
from restock.contract.fields import MAX_QUANTITY
from restock.demand.inputs import Conditions, Stated
from restock.engine.series import Key, Series
from restock.engine.statements import negligible_as_zero

_UNPLANNED = np.array([[1.0], [0.0], [0.0], [0.0]])
"""A day's uplift, promo, replaced and daily_demand, as in `PlannedDays`, where nothing is planned."""


class DatedPlan(Struct, array_like=True, gc=False):
    """A plan or, with no SKU, a closure. Its days are ordinals, both included."""

    time: int
    location: str | None
    sku: str | None
    first: int
    last: int
    price: float | None = None
    promo: float | None = None
    uplift: float | None = None
    daily_demand: float | None = None
    id: str | None = None


class ParentPlan(Struct, array_like=True, gc=False):
    """What a component knows of the plans of one parent, from the day `since` on. See `planned_use`."""

    since: int
    start: int
    """The day from which `days` count."""
    share: float
    """Of the component's use."""
    quantity: float
    days: tuple[PlannedDays, ...]

    def within(self, first: int, end: int) -> Iterator[PlannedDays]:
        for days in self.days:
            if days.first + self.start >= end:
                return
            if days.last + self.start >= first:
                yield days


class Plans:
    def __init__(self, series: Series, period_days: int) -> None:
        self._series, self._period_days = series, period_days
        self.spans: dict[str | None, list[DatedPlan]] = {}
        """By SKU, in time order, so that a later plan is laid over an earlier one."""
        self.of_parents: dict[str, dict[str, dict[str, list[ParentPlan]]]] = {}
        """By component, location and parent, oldest first. A closed period keeps the one that it was learned with."""
        self._parents_begin: float | None = None
        """No parent has a plan before this day. None until it is worked out."""

    def add(self, span: DatedPlan) -> None:
        spans = self.spans.setdefault(span.sku, [])
        spans.append(span)
        if len(spans) > 1 and span.time < spans[-2].time:
            spans.sort(key=lambda span: span.time)

    def remove(self, span: DatedPlan) -> None:
        self.spans[span.sku].remove(span)

    def add_of_parent(self, key: Key, parent: str, plan: ParentPlan) -> None:
        known = self.of_parents.setdefault(key[1], {}).setdefault(key[0], {}).setdefault(parent, [])
        known[:] = [*(each for each in known if each.since < plan.since), plan]
        if plan.days and self._parents_begin is not None:
            self._parents_begin = min(self._parents_begin, plan.start + plan.days[0].first)

    def of_parent(self, key: Key, parent: str, day: int) -> ParentPlan | None:
        known = self.of_parents.get(key[1], {}).get(key[0], {}).get(parent, [])
        return next((each for each in reversed(known) if each.since <= day), None)

    def ahead(self, key: Key, first: int) -> tuple[PlannedDays, ...]:
        """All that is planned for a series from the day `first` on, with days counted from it."""
        reach = self._reach(key, first)
        planned = self._with_parents(key, first, reach)
        starts = [0, *(np.flatnonzero(np.diff(planned).any(axis=0)) + 1).tolist()]
        runs = zip(starts, [*starts[1:], reach], planned[:, starts].T.tolist(), strict=True)
        unplanned = _UNPLANNED[:, 0].tolist()
        return tuple(PlannedDays(start, end - 1, *values) for start, end, values in runs if values != unplanned)

    def alike_everywhere(self, sku: str) -> bool:
        """Whether `ahead` is sure to be the same for the SKU at every location."""
        return sku not in self.of_parents and not any(span.location for span in self.spans.get(sku, ()))

    def _reach(self, key: Key, first: int) -> int:
        """How many days from `first` hold all of a series' plans and its parents'. At least one."""
        ends = [span.last for span in self.spans.get(key[1], ())]
        ends += [each.start + each.days[-1].last for each in self._parents(key, first) if each.days]
        return min(max(max(ends, default=first) - first + 1, 1), MAX_PLANNED_DAYS)

    def forget(self, before: date) -> None:
        kept = {sku: [span for span in spans if span.last >= before.toordinal()] for sku, spans in self.spans.items()}
        self.spans = {sku: spans for sku, spans in kept.items() if spans}
        if before.weekday() == 0:
            self._forget_parents(before.toordinal())

    def _forget_parents(self, day: int) -> None:
        of_parents, self.of_parents, self._parents_begin = self.of_parents, {}, None
        for sku, locations in of_parents.items():
            for location, parents in locations.items():
                for parent, known in parents.items():
                    known = known[max(sum(each.since <= day for each in known) - 1, 0) :]
                    if any(each.days and each.start + each.days[-1].last >= day for each in known):
                        self.of_parents.setdefault(sku, {}).setdefault(location, {})[parent] = known

    def conditions(self, rows: Ints, start: date, periods: int) -> Conditions:
        """The planned price, promotion, uplift and share of days open, each as rows by `periods` from `start`.

        Rows are in rising order. A plan for some days of a week counts for that share of it.
        """
        shape, first = (len(rows), periods), start.toordinal()
        known = Conditions(np.full(shape, np.nan), np.zeros(shape), np.ones(shape), np.ones(shape))
        bearing = list(self._bearing_on(rows, first, first + periods * self._period_days))
        for places, spans in [each for each in bearing if each[1][0].sku is None]:
            is_open = np.ones(periods * self._period_days)
            for span in spans:
                is_open[_days(span, first)] = 0
            known.open[places] = is_open.reshape(periods, -1).mean(1)
        if planned := [each for each in bearing if each[1][0].sku is not None]:
            places = np.concatenate([places for places, _ in planned])
            whose = np.arange(len(planned)).repeat([len(places) for places, _ in planned])
            by_day = partial(self._by_day, [spans for _, spans in planned], first=first, periods=periods)
            # A row that comes twice takes the later, which has its own location's plans.
            known.price[places] = np.fmin.reduce(by_day("price", np.nan), 2)[whose]
            known.promo[places] = by_day("promo", 0.0).mean(2)[whose]
            known.uplift[places] = by_day("uplift", 1.0).mean(2)[whose]
        for place, key in self._components(rows, first, first + periods * self._period_days):
            uplift, promo, _, _ = self._with_parents(key, first, periods * self._period_days).reshape(4, periods, -1)
            known.uplift[place], known.promo[place] = uplift.mean(1), promo.mean(1)
        return known

    def stated(self, rows: Ints, start: date, is_open: Floats) -> Stated | None:
        """The planner's own forecasts for rows in rising order, if any. `is_open` is by row and period."""
        stated, first, periods = None, start.toordinal(), is_open.shape[1]
        for places, spans in self._bearing_on(rows, first, date.max.toordinal(), "daily_demand"):
            stated = stated or _nothing_stated(is_open)
            reach = min(max(span.last for span in spans) - first, MAX_PLANNED_DAYS) // self._period_days + 1
            (demand,) = self._by_day([spans], "daily_demand", np.nan, first, max(periods, reach))
            stated.demand[places] = np.nansum(demand[:periods], 1) * is_open[places]
            stated.share[places] = np.isfinite(demand[:periods]).mean(1)
            stated.expects_sales[places] = (demand[:reach] > 0).any()
        for place, key in self._components(rows, first, first + MAX_PLANNED_DAYS):
            stated, days = stated or _nothing_stated(is_open), periods * self._period_days
            _, _, replaced, daily = self._with_parents(key, first, max(days, self._reach(key, first)))
            stated.demand[place] = daily[:days].reshape(periods, -1).sum(1) * is_open[place]
            stated.share[place] = replaced[:days].reshape(periods, -1).mean(1)
            stated.expects_sales[place] = daily[:MAX_PLANNED_DAYS].any()
        return stated

    def _components(self, rows: Ints, first: int, end: int) -> Iterator[tuple[int, Key]]:
        """Yield the index and key of each of `rows` that has a parent with a plan from `first` to before `end`."""
        if self._parents_begin is None:
            by_parent = (parents for locations in self.of_parents.values() for parents in locations.values())
            plans = (each for parents in by_parent for known in parents.values() for each in known if each.days)
            self._parents_begin = min((each.start + each.days[0].first for each in plans), default=math.inf)
        if self._parents_begin < end:
            for place, row in enumerate(rows.tolist()):
                key = self._series.keys[row]
                if key[1] in self.of_parents and any(
                    any(each.within(first, end)) for each in self._parents(key, first)
                ):
                    yield place, key

    def _parents(self, key: Key, day: int) -> list[ParentPlan]:
        parents = sorted(self.of_parents.get(key[1], {}).get(key[0], ()))
        return [plan for parent in parents if (plan := self.of_parent(key, parent, day))]

    def _with_parents(self, key: Key, first: int, days: int) -> Floats:
        """The four rows of `_UNPLANNED`, by day from `first`. A series' own plans stand over its parents'.

        A parent with the share s and the uplift u adds s(u - 1) to the uplift: if bread takes 60% of the flour, twice
        the bread is 1.6 times the flour. Its `daily_demand` stands in for its own share of the forecast alone.
        """
        planned = uplift, promo, replaced, daily = np.repeat(_UNPLANNED, days, axis=1)
        for parent in self._parents(key, first):
            for each in parent.within(first, first + days):
                within = slice(max(parent.start + each.first - first, 0), parent.start + each.last - first + 1)
                uplift[within] += parent.share * (each.uplift - 1)
                promo[within] += parent.share * each.promo
                replaced[within] += parent.share * each.uplift * each.replaced
                daily[within] += negligible_as_zero(parent.quantity * each.daily_demand) or 0.0
        replaced /= np.maximum(uplift, 1e-9)
        planned[:3] = planned[:3].round(6)
        replaced[(daily > 0) & (replaced <= 0)] = 1e-6  # A new parent has no share yet, and its days are still planned.
        np.clip(planned, 0, np.array([[MAX_UPLIFT], [1], [1], [MAX_QUANTITY]]), out=planned)
        spans = [span for span in self.spans.get(key[1], ()) if span.last >= first and span.location in (None, key[0])]
        for span in sorted(spans, key=lambda span: span.location is not None):
            if span.uplift is not None:
                uplift[_days(span, first)] = span.uplift
            if span.promo is not None:
                promo[_days(span, first)] = span.promo
            if span.daily_demand is not None:
                replaced[_days(span, first)], daily[_days(span, first)] = 1, span.daily_demand
        return planned

    def _bearing_on(
        self, rows: Ints, first: int, end: int, field: str = "time"
    ) -> Iterator[tuple[Ints, list[DatedPlan]]]:
        """Yield indexes into `rows`, with their plans that give `field` on some day from `first` to before `end`."""
        if not self.spans or not len(rows):
            return
        skus = {None, *(self._series.keys[row][1] for row in rows.tolist())} if len(rows) < 100 else self.spans
        for sku in skus:
            by_location: dict[str | None, list[DatedPlan]] = {None: []}
            for span in self.spans.get(sku, ()):
                if span.last >= first and span.first < end and getattr(span, field) is not None:
                    by_location.setdefault(span.location, []).append(span)
            for location, own in by_location.items():
                if own and len(places := _places_in(rows, self._series.select(location, sku))):
                    yield places, own if location is None else by_location[None] + own

    def _by_day(self, groups: list[list[DatedPlan]], field: str, blank: float, first: int, periods: int) -> Floats:
        """A field of the plans, by group, period and day of the period."""
        values = np.full((len(groups), periods * self._period_days), blank)
        for group, spans in enumerate(groups):
            for span in spans:
                if (value := getattr(span, field)) is not None:
                    values[group, _days(span, first)] = value
        return values.reshape(len(groups), periods, -1)


@compiled
def _places_in(rows: Ints, wanted: Ints) -> Ints:
    """Where those of `wanted` that are among `rows`, which rise, lie in them."""
    places, found = np.empty(len(wanted), np.int64), 0
    for row in wanted:
        places[found] = place = np.searchsorted(rows, row)
        found += place < len(rows) and rows[place] == row
    return places[:found]


def _nothing_stated(is_open: Floats) -> Stated:
    return Stated(np.zeros(is_open.shape), np.zeros(is_open.shape), np.zeros(len(is_open), np.bool_))


def _days(span: DatedPlan, first: int) -> slice:
    return slice(max(span.first - first, 0), span.last - first + 1)
