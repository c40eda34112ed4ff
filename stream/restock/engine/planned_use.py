"""Passing the plans of a recipe's parent on to its components.

A component is forecast from its own use, of which each parent has a share. The parent's shard says what is planned and
what the parent has used of late, as each period closes and whenever a plan or a recipe changes. The component's shard
works out the share, and `plans` applies the plan to that part of the forecast.
"""

from collections.abc import Iterable, Iterator
from datetime import date

import numpy as np

from restock.contract.arrays import Ints
from restock.contract.events import MAIN_LOCATION, PlannedDays, PlannedUse
from restock.contract.fields import MAX_QUANTITY
from restock.engine.calendar import Calendar, midnight
from restock.engine.learning import Learner
from restock.engine.plans import ParentPlan, Plans
from restock.engine.recipes import MOST_LEVELS, Recipes
from restock.engine.series import Key, Series
from restock.engine.targets import Targets

_SHARE_DAYS = 28
"""A parent's share of a component's use is measured over this many days."""


class PlannedUses:
    def __init__(
        self, calendar: Calendar, series: Series, plans: Plans, recipes: Recipes, learner: Learner, targets: Targets
    ) -> None:
        self._calendar, self._series, self._plans = calendar, series, plans
        self._recipes, self._learner, self._targets = recipes, learner, targets
        self.told: dict[str, dict[str, list[str]]] = {}
        """By parent and location: the components that have its plans, and must hear when those are taken back."""
        self._sales: dict[tuple[Key, int, int], tuple[float, ...]] = {}
        """What `_sold` has found while plans are being spread. Many parents ask it of one component."""
        self._days: dict[str, tuple[PlannedDays, ...]] = {}
        """Likewise what `_ahead` has found for SKUs, since a chain's plans are mostly for all its locations."""
        self.unsent: list[tuple[int, PlannedUse]] = []
        """For other shards, each with its arrival."""

    def pass_on_all(self, clock: int) -> None:
        """A period has closed. Shares change slowly, so those of plans over a week away are renewed on Mondays."""
        opens, spans = self._opens(), self._plans.spans
        if date.fromordinal(opens).weekday() == 0:
            self.pass_on([*self._recipes.versions], clock)
        elif self._recipes.versions:
            self.pass_on([sku for sku in spans if sku and any(each.first <= opens + 7 for each in spans[sku])], clock)

    def pass_on(self, skus: Iterable[str], clock: int) -> Ints:
        """Pass on the plans of those of these SKUs that are parents. Return the rows affected."""
        parents = [sku for sku in skus if sku in self._recipes.versions or sku in self.told]
        return self._spread([(location, sku) for sku in parents for location in self._locations(sku)], 0, clock)

    def take(self, event: PlannedUse, clock: int) -> Ints:
        """Apply what another shard has said. Return the rows affected."""
        return self._spread([], event.level, clock, [event])

    def for_other_shards(self) -> list[tuple[int, PlannedUse]]:
        """The arrival and event of each use that has been planned since the last call."""
        taken, self.unsent = self.unsent, []
        return taken

    def _spread(self, parents: list[Key], level: int, clock: int, heard: Iterable[PlannedUse] = ()) -> Ints:
        """Go down the recipes a level at a time, from these parents and from the components of `heard`."""
        changed = {self._note(use) for use in heard}
        keys = {*parents, *changed}
        while keys and (level := level + 1) <= MOST_LEVELS:
            uses, keys = [use for key in sorted(keys) for use in self._uses(key, level, clock)], set()
            for use in uses:
                keys.add(self._note(use)) if self._recipes.owns(use.sku) else self.unsent.append((clock, use))
            changed |= keys
        self._sales, self._days = {}, {}
        rows = np.array(sorted(self._series.rows[key] for key in changed if key in self._series.rows), np.int64)
        if len(rows):
            self._learner.reconsider(rows, past=False)
            self._targets.reconsider(rows)
        return rows

    def _locations(self, sku: str) -> set[str]:
        """Where a parent may have plans. One that is not yet known anywhere is taken to be at the main location."""
        found = {*self.told.get(sku, ()), *self._plans.of_parents.get(sku, ())}
        if spans := self._plans.spans.get(sku):
            known = {self._series.keys[row][0] for row in self._series.select(None, sku).tolist()}
            found |= (known or {MAIN_LOCATION}) | {span.location for span in spans if span.location}
        return found

    def _uses(self, key: Key, level: int, clock: int) -> Iterator[PlannedUse]:
        """What to tell each component, by the recipe in force on the first planned day."""
        (location, sku), opens = key, self._opens()
        if sku not in self._recipes.versions and sku not in self.told:
            return
        days, components = self._ahead(key, opens), {}
        if days:
            first = midnight(opens + days[0].first + 1, self._calendar.zone(location)) - 1
            components = self._recipes.components(sku, max(first, clock))
        before = self.told.setdefault(sku, {}).pop(location, [])
        if components:
            self.told[sku][location] = list(components)
        elif not self.told[sku]:
            del self.told[sku]
        sold = self._sold(key, opens, _SHARE_DAYS // self._calendar.period_days)
        for component in dict.fromkeys([*components, *before]):
            each = components.get(component, 0.0)
            yield PlannedUse(
                location=location,
                sku=component,
                parent=sku,
                level=level,
                start=str(date.fromordinal(opens)),
                quantity=each,
                sold=sold,
                days=days if each else (),
            )

    def _ahead(self, key: Key, opens: int) -> tuple[PlannedDays, ...]:
        if not self._plans.alike_everywhere(key[1]):
            return self._plans.ahead(key, opens)
        if key[1] not in self._days:
            self._days[key[1]] = self._plans.ahead(key, opens)
        return self._days[key[1]]

    def _note(self, use: PlannedUse) -> Key:
        """Keep a parent's plans for a component. While an uplift runs it swells the share, so the earlier one stays."""
        key, opens = (use.location, use.sku), self._opens()
        start = self._calendar.day_at(self._calendar.instant(use.start, use.location), use.location)
        last = self._plans.of_parent(key, use.parent, opens - 1)
        is_lifted = last and any(days.uplift != 1 for days in last.within(opens - self._calendar.period_days, opens))
        share = last.share if last and last.share and is_lifted else self._share(use, start)
        self._plans.add_of_parent(key, use.parent, ParentPlan(opens, start, share, use.quantity, use.days))
        return key

    def _share(self, use: PlannedUse, start: int) -> float:
        """The part of the component's recent use that was this parent's."""
        whole = self._sold((use.location, use.sku), start, len(use.sold))
        part = sum([min(units * use.quantity, most) for units, most in zip(use.sold, whole, strict=True) if units])
        return round(part / sum(whole), 4) if part else 0.0

    def _sold(self, key: Key, before: int, count: int) -> tuple[float, ...]:
        """In each of the `count` periods before the day `before`."""
        if (sold := self._sales.get((key, before, count))) is None:
            periods = range((end := self._calendar.period_of(date.fromordinal(before))) - count, end)
            row = self._series.rows.get(key)
            units = np.zeros(count) if row is None else self._learner.recent.sold(row, periods)
            sold = self._sales[key, before, count] = tuple(units.round(6).clip(0, MAX_QUANTITY).tolist())
        return sold

    def _opens(self) -> int:
        return self._calendar.first_day(self._learner.window.open).toordinal()
