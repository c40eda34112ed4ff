"""Each series' reorder point and lot size, as of its location's today.

They depend only on its beliefs at the last close, its settings and its plans. So they are worked out when first needed,
and loading history with no stock counts never pays for them.
"""

from collections.abc import Sequence

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints, Table, with_room
from restock.demand.forecast import in_parts
from restock.engine.calendar import Calendar
from restock.engine.learning import Learner
from restock.engine.ledger import Ledger
from restock.engine.network import Network
from restock.engine.plans import Plans
from restock.engine.recent import OBSERVED
from restock.engine.series import Series
from restock.engine.suppliers import Suppliers
from restock.supply import packs, policy, store_demand
from restock.supply.advice import counted_until
from restock.supply.prediction import FromToday
from restock.supply.terms import on_day

_ERROR_WEEKS = 26
"""At most so many weeks of forecast errors show how closely a source's stores move together."""
_MOST_SAVED = 0.6
"""The most of a store's holding cost that its source's can offset.

With no cap, all stock would go to the stores at once, and none be left for the one that runs low.
"""


class Targets:
    def __init__(
        self,
        calendar: Calendar,
        series: Series,
        plans: Plans,
        ledger: Ledger,
        learner: Learner,
        suppliers: Suppliers,
        network: Network,
    ) -> None:
        self._calendar, self._series, self._ledger = calendar, series, ledger
        self._plans, self._learner, self._suppliers = plans, learner, suppliers
        self.network = network
        self.days: Ints = np.zeros(0, np.int64)
        """By zone: today."""
        self._table: Table = np.zeros(0, policy.TARGETS)
        self._stale: Bools = np.zeros(0, np.bool_)
        self.counted_until: Floats = np.zeros(0)
        """By row, like `notes` and `daily`. Read them only after `of` or `one` for that row."""
        self.notes: Ints = np.zeros(0, np.int64)
        self.daily: list[bytes] = []
        self.draws: Table = np.zeros(0, store_demand.DRAW)
        """By row, for stores. Read them only after `of` for their source."""

    def add_row(self, row: int) -> None:
        self._table, self._stale = with_room(self._table, row + 1, 0), with_room(self._stale, row + 1, True)
        self.counted_until, self.notes = with_room(self.counted_until, row + 1, 0), with_room(self.notes, row + 1, 0)
        self.daily.append(b"")

    def turn(self, clock: int) -> Ints:
        """Bring each zone's today up to date, and return the rows for which it has changed."""
        before, self.days = self.days, np.array([self._calendar.today(clock, zone) for zone in self._calendar.zones])
        turned = self.days != before if len(before) == len(self.days) else np.ones(len(self.days), np.bool_)
        return np.flatnonzero(turned[self._ledger.stock["zone"][: len(self._series)]])

    def today(self, row: int) -> int:
        return int(self.days[self._ledger.stock["zone"][row]])

    def reconsider(self, rows: Ints, sources: Sequence[int] = ()) -> None:
        """Mark as stale these rows, their sources and their stores, and `sources` whose stores have changed."""
        if self.network or sources:
            upwards = np.concatenate([rows, np.array(sources, np.int64)])
            rows = np.concatenate([upwards, self.network.above(upwards), self.network.below(rows)])
        self._stale[rows] = True
        self._ledger.restate(rows)

    def terms(self, rows: Ints) -> Table:
        """Each row's terms today, allowing for its supplier's calendar and usual delay."""
        schedules = [self._series.schedules[row] for row in rows.tolist()]
        terms = on_day(self._suppliers.terms(rows), schedules, self.days[self._ledger.stock["zone"][rows]])
        terms["active"] = self._series.are_active(rows)
        if self.network:  # A unit that is not shipped costs something to hold too.
            sources = self.network.source[rows]
            upstream = np.where(sources >= 0, np.nan_to_num(self._series.terms["holding_cost"][sources]), 0.0)
            terms["holding_cost"] -= np.minimum(upstream, _MOST_SAVED * terms["holding_cost"])
        return terms

    def closed_until(self, rows: Ints) -> Ints:
        """By row: the last day of a closure that leaves nothing to sell between a delivery and the next. 0 if none."""
        last_days = np.zeros(len(rows), np.int64)
        if closures := self._plans.spans.get(None):
            targets, locations = self.of(rows), self._series.columns["location"][rows]
            delivered = self.days[self._ledger.stock["zone"][rows]] + np.floor(targets["lead"] + 0.5)
            for span in closures:
                here = span.location is None or locations == self._series.locations.get(span.location, -1)
                shut = here & (span.first <= delivered) & (delivered <= span.last) & (targets["between"] < 1e-6)
                last_days[shut] = np.maximum(last_days[shut], span.last)
        return last_days

    def of(self, rows: Ints) -> Table:
        """A row of `policy.TARGETS` for each of `rows`."""
        if self._stale[rows].any():
            self._refresh()
        return self._table[rows]

    def is_stale(self, row: int) -> bool:
        return bool(self._stale[row])

    def one(self, row: int) -> np.void:
        if self._stale[row]:
            self._refresh()
        target: np.void = self._table[row]
        return target

    def forecast(self, rows: Ints, days: float) -> FromToday:
        """The forecast from each row's today for `days` days. Rows are in rising order."""
        opens = self._calendar.first_day(self._learner.window.open).toordinal()
        skip = self.days[self._ledger.stock["zone"][rows]] - opens
        return FromToday(self._learner.forecast(rows, days + skip.max(initial=0)), skip)

    def idle_days(self, rows: Ints) -> Floats:
        """How long each has been on sale without selling. Infinite if it has never sold."""
        shelf = self._learner.shelf[rows]
        return np.where(shelf["gap"] > 0, shelf["idle"] * self._calendar.period_days, np.inf)

    def is_blank(self, rows: Ints) -> Bools:
        """By row: whether it has no sale, estimate, plan or setting that could call for stock or a forecast."""
        if (observed := self._learner.has_observed(rows)).all():
            return ~observed
        columns, terms = self._series.columns, self._series.terms
        stated = (columns["expected"][rows] > 0) | (columns["replaces"][rows] >= 0) | self._learner.is_planned(rows)
        stated |= (terms["min_stock"][rows] >= 0) | terms["backorders"][rows] | self.network.is_source[rows]
        blank: Bools = ~(stated | observed)
        blank[blank] = [row not in self._learner.first_rates for row in rows[blank].tolist()]
        return blank

    def is_known_blank(self, row: int) -> bool:
        """As `is_blank` for one row, but False if its targets are up to date, since reading those costs nothing."""
        return bool(self._stale[row] and self.is_blank(np.array([row]))[0])

    def _refresh(self) -> None:
        stale = np.flatnonzero(self._stale[: len(self._series)])
        terms, fractional = self.terms(stale), self._series.columns["fractional"][stale]
        # A price break may buy a year ahead, so it has to see a season that ends before then.
        a_year_on = terms["has_price_breaks"] * (terms["lead_time_days"] + policy.LONGEST_LOT_DAYS)
        needed = np.ceil(np.maximum(policy.days_needed(terms), a_year_on))
        if self.network:
            self._reach_for_sources(stale, terms, needed)
        for part, days in by_horizon(needed):
            rows, forecast = stale[part], self.forecast(stale[part], days)
            self._table[rows] = targets = policy.targets(forecast, terms[part], fractional[part])
            self.notes[rows] = forecast.forecast.notes_over(forecast.skip + np.maximum(targets["horizon"], 1))
            for row, daily in zip(rows.tolist(), forecast.daily(needed[part].astype(np.int64)), strict=True):
                self.daily[row] = daily
        self.counted_until[stale], self._stale[stale] = counted_until(terms), False
        if self.network and len(sources := stale[self.network.is_source[stale]]):
            self.draws, depths = with_room(self.draws, len(self._series), 0), self.network.depth(sources)
            for depth in np.unique(depths)[::-1]:
                self._plan_for_stores(sources[depths == depth])
        if len(weighed := stale[self._table["step"][stale] < 1]):
            usual = np.maximum(self._table["daily_demand"][weighed], self._learner.current.filters.usual_sale(weighed))
            self._table["unit"][weighed] = packs.round_amount(usual)

    def _reach_for_sources(self, rows: Ints, terms: Table, needed: Floats) -> None:
        """Lengthen the forecasts of stores to cover their sources' plans. The sources are among `rows`."""
        depths = self.network.depth(rows)
        for depth in range(1, depths.max(initial=0) + 1):
            stores = np.flatnonzero(depths == depth)
            theirs = needed[np.searchsorted(rows, self.network.source[rows[stores]])]
            needed[stores] = np.maximum(needed[stores], theirs + np.ceil(terms["lead_time_days"][stores]) + 1)

    def _plan_for_stores(self, sources: Ints) -> None:
        """Replace these sources' targets, which cover only their own sales, by ones that cover their stores' too."""
        stores, places = self.network.stores_of(sources)
        rows, whose = np.concatenate([stores, sources]), np.concatenate([places, np.arange(len(sources))])
        daily = [self.daily[row] for row in rows.tolist()]
        members = store_demand.Members(
            whose, np.arange(len(rows)) >= len(stores), self._table[rows], self.terms(rows), daily
        )
        members.terms["holding_cost"] = self._series.terms["holding_cost"][rows]
        terms, days = members.terms[len(stores) :], [len(each) // 4 for each in daily[len(stores) :]]
        together = store_demand.correlations(self._weekly_errors(stores), places, len(sources))
        demand, draws = store_demand.demand_on_sources(members, terms, together, max(days))
        fractional = np.bincount(whose, members.targets["step"] < 1) > 0
        self._table[sources] = policy.targets(demand, terms, fractional, demand.downstream, demand.exposure)
        self.draws[stores] = store_demand.with_margins(draws, whose, self._table[sources])[: len(stores)]
        for row, own, length in zip(sources.tolist(), demand.daily.astype(np.float32), days, strict=True):
            self.daily[row] = own[:length].tobytes()

    def _weekly_errors(self, rows: Ints) -> Floats:
        """Rows by recent weeks: what was sold, less what was expected."""
        order, per_week = np.argsort(rows), 7 // self._calendar.period_days
        past = self._learner.recent.past(rows[order], self._learner.window.open)[np.argsort(order)]
        past = past[:, -_ERROR_WEEKS * per_week :]
        errors = (past["sold"] - np.expm1(past["log_mean"].astype(np.float32))) * (past["flags"] & OBSERVED > 0)
        weekly: Floats = np.nan_to_num(errors).reshape(len(rows), -1, per_week).sum(axis=2, dtype=np.float64)
        return weekly


def by_horizon(days: Floats) -> list[tuple[Ints, float]]:
    """Split rows into groups that need a like number of days, so that one long lead time does not slow the rest."""
    groups = []
    doublings = np.ceil(np.log2(np.maximum(days, 32)))
    for size in np.unique(doublings):
        rows = np.flatnonzero(doublings == size)
        longest = float(days[rows].max())
        groups += [(part, longest) for part in in_parts(rows, longest)]
    return groups
