"""Beliefs through time: closing and sealing periods, and flagging anomalies.

Two sets are kept. `sealed` has learned the sealed periods, which no event can change. `current` has learned the closed
periods too. After an event of a closed period, `current` is worked out again from `sealed` at the next close.
"""

import math
from dataclasses import replace
from datetime import date
from typing import Literal

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints, Table, with_room
from restock.contract.decisions import Anomaly
from restock.demand import stored
from restock.demand.anomalies import DROP, NONE, SHIFT, SPIKE, Findings
from restock.demand.beliefs import Beliefs
from restock.demand.distribution import Distribution
from restock.demand.forecast import Forecast
from restock.demand.inputs import Catalog, Observation
from restock.demand.notes import Note
from restock.demand.overrides import overridden
from restock.engine import first_weeks
from restock.engine.calendar import SEAL_DAYS, Calendar
from restock.engine.feeds import Feeds
from restock.engine.ledger import AHEAD, UNKNOWN_LIMIT, Ledger, Window
from restock.engine.plans import Plans
from restock.engine.recent import PERIODS, Recent
from restock.engine.sealed import SealedBeliefs, learn
from restock.engine.series import Series
from restock.engine.tally import BLANK_SHELF, SHELF, Tallies, sells_fractions

_KINDS: dict[int, Literal["spike", "drop", "shift"]] = {SPIKE: "spike", DROP: "drop", SHIFT: "shift"}


class Learner:
    def __init__(self, calendar: Calendar, series: Series, plans: Plans, ledger: Ledger, feeds: Feeds) -> None:
        self._calendar, self._series, self._plans, self._ledger = calendar, series, plans, ledger
        self._feeds = feeds
        self.current = Beliefs(series.settings.model, calendar.period_days)
        self.sealed = SealedBeliefs(stored.copy(self.current))
        self.shelf: Table = np.zeros(0, SHELF)
        self.sealed_shelf: Table = np.zeros(0, SHELF)
        self.sizes: dict[int, int] = {}
        """By period not yet sealed: how many series there were when the current beliefs learned it."""
        self.window = Window(0, 0, np.zeros((0, 0), np.int64))
        self.flagged: set[tuple[int, int, int]] = set()
        """The period, row and kind of each anomaly that has been emitted for a period not yet sealed."""
        self.verdicts: dict[int, dict[int, tuple[int, str]]] = {}
        """By period and row: the time and the word of a planner's latest verdict."""
        self.old_one_offs: dict[int, list[tuple[int, int, int]]] = {}
        """By the period that was open when they came: row, period and time of verdicts on sealed periods."""
        self.first_rates: dict[int, float] = {}
        """By row: the daily sales, up to this morning, of a series whose first sales are in the open week."""
        self.silent: list[str] = []
        """The locations that were silent in the last period closed."""
        self.recent = Recent()
        self.tallies = Tallies(ledger)
        self._spikes: list[tuple[int, int, float]] = []
        self._limits_from: tuple[int, Ints, Distribution] | None = None

    def open(self, period: int) -> None:
        first = period - SEAL_DAYS // self._calendar.period_days
        periods = range(first, period + AHEAD + 1)
        starts = [[self._calendar.starts_at(each, zone) for each in periods] for zone in self._calendar.zones]
        self.window = Window(first, period, np.array(starts))

    def add_row(self, row: int) -> None:
        self.shelf = with_room(self.shelf, row + 1, BLANK_SHELF)
        self.sealed_shelf = with_room(self.sealed_shelf, row + 1, BLANK_SHELF)

    def reconsider(self, rows: Ints, past: bool) -> None:
        """Mark these rows' spike limits as stale.

        With `past`, their closed periods are learned again at the next close.
        """
        self._ledger.stock["limit"][rows] = UNKNOWN_LIMIT
        if past:
            self._ledger.stock["revised"][rows] = True

    def has_observed(self, rows: Ints) -> Bools:
        return self.current.filters.has_sold(rows)

    def stopped_abruptly(self, row: int) -> bool:
        """Whether the series has suddenly stopped selling. If so, a count of zero changes its forecast at once."""
        return bool(self.current.filters.stopped_abruptly(np.array([row]))[0])

    def add_verdict(self, period: int, row: int, time: int, verdict: str) -> None:
        """Record a planner's verdict. Like a late sale, it reaches the beliefs at the next close."""
        if period < self.window.first:
            self.old_one_offs.setdefault(self.window.open, []).append((row, period, time))
            self._ledger.restated[row] = True
            if period >= self.window.open - PERIODS:
                self.recent.note_verdict(period, row, verdict)
            return
        verdicts = self.verdicts.setdefault(period, {})
        if row not in verdicts or time >= verdicts[row][0]:
            verdicts[row] = (time, verdict)
            self._ledger.stock["revised"][row] = self._ledger.restated[row] = True
            self.recent.note_verdict(period, row, verdict)

    def take_back_verdict(self, period: int, row: int, time: int) -> bool:
        """Remove the verdict given at `time`. Return False if a later one has replaced it, or it is sealed."""
        if waiting := [each for each in self.old_one_offs.values() if (row, period, time) in each]:
            waiting[0].remove((row, period, time))
        elif self.verdicts.get(period, {}).get(row, (None,))[0] == time:
            del self.verdicts[period][row]
        else:
            return False
        self.recent.notes.verdicts.get(period, {}).pop(row, None)
        self._ledger.stock["revised"][row] = self._ledger.restated[row] = True
        return True

    def forecast(self, rows: Ints, days: float) -> Forecast:
        """The forecast for `days` days from the start of the open period, with plans. Rows are in rising order."""
        start = self._calendar.first_day(self.window.open)
        wanted = max(math.ceil(days / self._calendar.period_days), 1)
        conditions = self._plans.conditions(rows, start, self.current.periods_read(wanted))
        catalog, guessed = self._with_first_rates(self._series.catalog())
        forecast = self.current.forecast(start, catalog, rows, conditions, self._found_empty(rows))
        if guessed:
            forecast.notes[np.isin(rows, guessed)] |= int(Note.LITTLE_EVIDENCE)
        stated = self._plans.stated(rows, start, conditions.open)
        return (overridden(forecast, stated) if stated else forecast).cut(wanted)

    def _with_first_rates(self, catalog: Catalog) -> tuple[Catalog, list[int]]:
        """The catalog with first rates as the expected demand where the planner has given none, and those rows."""
        if not self.first_rates:
            return catalog, []
        rows, expected = np.array(list(self.first_rates)), catalog.expected_daily_demand.copy()
        guessed = rows[~catalog.vouched(rows)].tolist()
        expected[guessed] = [self.first_rates[row] for row in guessed]
        return replace(catalog, expected_daily_demand=expected), guessed

    def note_first_rates(self, turned: Ints, clock: int) -> None:
        """A day has begun for these rows. In a weekly shard, a new item need not wait for the week to close."""
        if self._calendar.period_days == 7:
            rows = np.arange(len(self._series))
            new = (self._ledger.stock["sold"][rows, self.window.open % AHEAD] > 0) & ~self.has_observed(rows)
            new &= (is_turned := np.isin(rows, turned))
            rates = first_weeks.daily_rates(self._ledger, self.window, new, clock) if new.any() else {}
            self.first_rates = {row: rate for row, rate in self.first_rates.items() if not is_turned[row]} | rates

    def _found_empty(self, rows: Ints) -> Bools:
        """Which of those that stopped abruptly have been counted at zero in a period not yet sealed."""
        empty: Bools = self._ledger.stock["counted_at"][rows] >= self.window.starts[:, 0].min()
        empty[empty] = self.current.filters.stopped_abruptly(rows[empty])
        empty[empty] = [self._ledger.counted_empty(row) for row in rows[empty].tolist()]
        return empty

    def is_planned(self, rows: Ints) -> Bools:
        """Whether the planner's own forecast has sales ahead, for rows in rising order."""
        stated = self._plans.stated(rows, self._calendar.first_day(self.window.open), np.ones((len(rows), 1)))
        return stated.expects_sales if stated else np.zeros(len(rows), np.bool_)

    def check_running_total(self, row: int, period: int) -> bool:
        """Note a spike if the series has just passed the period's limit, and say so. Limits are made when needed."""
        slot, stock = period % AHEAD, self._ledger.stock
        limits = stock["limit"][: len(self._series), slot]
        if limits[row] == UNKNOWN_LIMIT:
            rows = np.flatnonzero(limits == UNKNOWN_LIMIT)
            self._limits_from = period, rows, (expected := self._expect(rows, period))
            limits[rows] = expected.spike_limit()
        if (sold := stock["sold"][row, slot]) > limits[row]:
            limits[row] = np.inf
            if (period, row, SPIKE) not in self.flagged:
                self.flagged.add((period, row, SPIKE))
                self._spikes.append((period, row, sold))
                return True
        return False

    def spikes(self) -> list[Anomaly]:
        """Describe the spikes noted since the last call, which must come before beliefs or plans change."""
        if not self._spikes:
            return []
        noted, self._spikes = self._spikes, []
        described = {}
        for period in {period for period, _, _ in noted}:
            rows, sold = map(np.array, zip(*sorted((r, s) for p, r, s in noted if p == period), strict=True))
            expected = self._expect_again(rows, period)
            for row, *numbers in zip(rows.tolist(), sold, expected.mean, *expected.surprise(sold), strict=True):
                described[period, row] = self._anomaly(period, row, SPIKE, *numbers)
        return [described[period, row] for period, row, _ in noted]

    def close(self) -> list[Anomaly]:
        """Close the open period, and seal the one a week before it."""
        first, closing, stock = self.window.first, self.window.open, self._ledger.stock
        size, revised, anomalies = len(self._series), bool(stock["revised"].any()), []
        catalog = self._series.catalog()
        size_then = self.sizes.pop(first, None)
        if revised:
            sold, observation = self._observe(first, self.sealed_shelf[:size])
            findings = learn(self.sealed.go_back(), *self._during(first, catalog, self.sealed_shelf), observation)
            anomalies += self._flag(first, sold, findings)
            self._go_back()
        elif size_then is not None:
            _, observation = self._observe(first, self.sealed_shelf[:size_then])
            self.sealed.seal(
                *self._during(first, self._series.catalog_as_it_was(size_then), self.sealed_shelf), observation
            )
        anomalies += self._learn(range(first + 1 if revised else closing, closing + 1))
        self.sealed.offer(self._calendar.first_day(closing), self.current)

        stock["revised"], stock["limit"], stock["sold"][:, closing % AHEAD] = False, UNKNOWN_LIMIT, 0
        self.flagged = {flag for flag in self.flagged if flag[0] > first}
        self.verdicts.pop(first, None)
        self.old_one_offs.pop(first, None)
        self.tallies.forget(first)
        self._plans.forget(self._calendar.first_day(first + 1))
        self.open(closing + 1)
        self._ledger.close(self.window)
        return anomalies

    def revise(self) -> list[Anomaly]:
        """Learn the closed periods again now, where late events would otherwise wait for the next close."""
        if not self._ledger.stock["revised"].any():
            return []
        self._go_back()
        self._ledger.stock["limit"] = UNKNOWN_LIMIT
        return self._learn(range(self.window.first, self.window.open))

    def skip_to(self, period: int) -> None:
        """Leave out the periods before this one. Nothing may have happened in them, nor in those not yet sealed."""
        self._ledger.stock["revised"] = True
        self.sizes, self.flagged, self.verdicts, self.old_one_offs = {}, set(), {}, {}
        self.recent, self.tallies = Recent(), Tallies(self._ledger)
        self.open(period)

    def _go_back(self) -> None:
        del self.current  # or there would be three sets in memory for a moment
        self.current, self.shelf = stored.copy(self.sealed.go_back()), self.sealed_shelf.copy()

    def _learn(self, periods: range) -> list[Anomaly]:
        """Have the current beliefs learn these periods, and return the new anomalies."""
        size, catalog, anomalies = len(self._series), self._series.catalog(), []
        for period in periods:
            sold, observation = self._observe(period, self.shelf[:size])
            findings = learn(self.current, *self._during(period, catalog, self.shelf), observation)
            anomalies += self._flag(period, sold, findings)
            self.recent.record(period, self._calendar.period_days, sold, self.tallies.ran_short(period), findings)
            self.sizes[period] = size
        self._series.columns["fractional"][:size] = sells_fractions(self.shelf[:size])
        self.silent = [name for name, silent in zip(self._series.locations, findings.silent, strict=True) if silent]
        return anomalies

    def _during(self, period: int, catalog: Catalog, shelf: Table) -> tuple[date, Catalog]:
        fractional = sells_fractions(shelf[: len(catalog.sku)])
        return self._calendar.first_day(period), replace(catalog, fractional=fractional)

    def _observe(self, period: int, shelf: Table) -> tuple[Floats, Observation]:
        """What the series that have a `shelf` sold, and what there is to learn. The shelf moves to the period's end."""
        size, day, weekly = len(shelf), self._calendar.first_day(period), self._calendar.period_days == 7
        locations = self._series.columns["location"][:size]
        trading = np.unique(locations[shelf["gap"] > 0]) if weekly else None
        tally = self.tallies.of(period, self.window, shelf)
        planned = self._plans.conditions(np.arange(size), day, 1)
        if trading is not None and len(trading) < len(self._series.locations):
            shares = first_weeks.shares_traded(self._ledger, self.window, period, locations, trading)
            planned.open[:, 0] = np.minimum(planned.open[:, 0], shares)
        paid = np.divide(tally["revenue"], tally["priced"], out=planned.price[:, 0].copy(), where=tally["priced"] > 0)
        conditions = replace(planned, price=paid[:, None], promo=np.maximum(planned.promo, tally["promo"][:, None]))
        new_normal = np.zeros(size, np.bool_)
        trade, is_partial = self._feeds.judge(period, locations)
        observation = Observation(
            tally["sold"].copy(),
            tally["short"] | is_partial,
            conditions,
            new_normal,
            trade=trade,
            empty=tally["short"] & (tally["sold"] == 0),
            stocked=shelf["stock"] > 0,
            one_offs=[(row, self._calendar.first_day(then)) for row, then, _ in self.old_one_offs.get(period, ())],
        )
        for row, (_, verdict) in self.verdicts.get(period, {}).items():
            if verdict == "one_off":  # A lower bound of zero says nothing.
                observation.sold[row], observation.sold_out[row] = 0, True
            else:
                new_normal[row] = True
        return tally["sold"].copy(), observation

    def _expect(self, rows: Ints, period: int) -> Distribution:
        start = self._calendar.first_day(self.window.open)
        conditions = self._plans.conditions(rows, start, period - self.window.open + 1)
        return self.current.filters.expect(start, self._series.catalog(), rows, conditions)

    def _expect_again(self, rows: Ints, period: int) -> Distribution:
        """As `_expect`, reusing the distributions behind the latest spike limits if those have these rows."""
        if self._limits_from and self._limits_from[0] == period:
            _, known, expected = self._limits_from
            places = np.searchsorted(known, rows).clip(None, len(known) - 1)
            if (known[places] == rows).all():
                return expected.take(places)
        return self._expect(rows, period)

    def _flag(self, period: int, sold: Floats, findings: Findings) -> list[Anomaly]:
        anomalies = []
        for row in np.flatnonzero(findings.kind != NONE).tolist():
            if (period, row, kind := int(findings.kind[row])) not in self.flagged:
                self.flagged.add((period, row, kind))
                numbers = (sold[row], findings.predicted.mean[row], findings.z[row], findings.weight[row])
                anomalies.append(self._anomaly(period, row, kind, *numbers))
        return anomalies

    def _anomaly(self, period: int, row: int, kind: int, *numbers: float) -> Anomaly:
        observed, expected, z, weight = map(float, numbers)
        day, (location, sku) = self._calendar.first_day(period), self._series.keys[row]
        anomaly = Anomaly(day, location, sku, _KINDS[kind], observed, round(expected, 3), round(z, 2), round(weight, 4))
        self.recent.note_anomaly(period, row, anomaly)
        self._ledger.restated[row] = True
        return anomaly
