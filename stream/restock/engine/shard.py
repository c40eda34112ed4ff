"""The engine of one shard: events in, decisions out.

What it says depends on the sequence of events and their arrival times alone, never on how they were cut into batches.
"""

import heapq
from bisect import bisect_left
from collections.abc import Callable, Generator, Iterator, Sequence
from datetime import date
from operator import itemgetter

import numpy as np

from restock.contract.arrays import Bools, Ints, Table
from restock.contract.events import Batch, Event, Item, Void
from restock.contract.settings import Settings
from restock.demand.forecast import Forecast
from restock.engine.calendar import DAY, to_instant
from restock.engine.carry_over import carry_over
from restock.engine.intake import Intake
from restock.engine.late import Late
from restock.engine.outcome import Outcome
from restock.engine.recipes import is_use
from restock.engine.series import Key
from restock.engine.state import State
from restock.engine.triggers import Raised, Withdrawn
from restock.supply.schedule import Schedule

__all__ = ["Engine", "Outcome", "Raised", "Withdrawn"]
LONGEST_GAP_DAYS = 400
"""In a gap with no events, only this many days are closed. More than a year of empty periods teaches nothing new."""


class Engine:
    def __init__(self, settings: Settings) -> None:
        self.state = State(settings)

    def apply(self, batch: Batch) -> Outcome:
        """Apply the events in order, and return the decisions."""
        for _ in self.applying(batch, outcome := Outcome()):
            pass
        return outcome

    def applying(self, batch: Batch, outcome: Outcome) -> Iterator[None]:
        """As `apply`, into `outcome`. It yields as each day begins, so that the caller can do other work."""
        state = self.state
        if not batch.events:
            return
        if state.clock is None:
            state.start(batch.arrivals[0], state.calendar.open_period(batch.arrivals[0]))
        if state.stock.order_lines.all_are_due:
            state.stock.order_lines.announce_all(state.stock.books)
        done = 0 if state.recipes.versions else (yield from self._take(batch, outcome, until_a_recipe=True))
        if done < len(batch.events):
            for part, elsewhere in state.recipes.expand(batch.cut(done, len(batch.events))):
                yield from self._take(part, outcome, until_a_recipe=False)
                outcome.uses += heapq.merge(elsewhere, state.planned_uses.for_other_shards(), key=itemgetter(0))
        outcome.uses += state.planned_uses.for_other_shards()
        outcome.rejected = _told_once(outcome.rejected)
        outcome.answers, outcome.order_lines = state.stock.take_answers(), state.stock.order_lines.take()

    def _take(self, batch: Batch, outcome: Outcome, until_a_recipe: bool) -> Generator[None, None, int]:
        """Apply the batch a day at a time, stopping after the first recipe if asked.

        Return how many events were applied.
        """
        state = self.state
        arrivals = np.asarray(batch.arrivals, np.int64)
        clocks = np.maximum(np.maximum.accumulate(arrivals), state.clock or 0)
        start = 0
        while start < len(clocks) and not (until_a_recipe and state.recipes.versions):
            yield from self._cross_gap(int(clocks[start]), outcome)
            yield from self._advance(int(clocks[start]), batch.lines[start], outcome)
            stop = int(np.searchsorted(clocks, self.next_turn))
            start += Intake(state, batch.cut(start, stop), arrivals[start:stop], clocks[start:stop], outcome).run()
            state.clock = int(clocks[start - 1])
        return start

    def recover(self, batch: Batch, raised: Sequence[Raised], withdrawn: Sequence[Withdrawn] = ()) -> None:
        """Apply events whose decisions are already out. The triggers are those given, whatever the policy says now.

        Lines must rise. Decisions from lines outside the batch are passed over.
        """
        triggers, done = self.state.triggers, 0
        triggers.mute(True)
        all_are_due = self.state.stock.order_lines.all_are_due
        decided: list[Raised | Withdrawn] = [*raised, *withdrawn]
        for each in sorted(decided, key=lambda each: (each.line, not each.at_close)):
            if batch.lines and batch.lines[0] <= each.line <= batch.lines[-1]:
                stop = bisect_left(batch.lines, each.line) + (not each.at_close)
                self.apply(batch.cut(done, stop))
                done = stop
                if isinstance(each, Raised):
                    if each.at_close:
                        list(self._cross_gap(batch.arrivals[stop], Outcome()))
                    list(self._advance(to_instant(each.trigger.time), each.line, Outcome()))
                    triggers.adopt(each.trigger)
                else:
                    triggers.mark_withdrawn(each.withdrawal)
        self.apply(batch.cut(done, len(batch.lines)))
        self.state.stock.take_answers()
        self.state.stock.order_lines.all_are_due = all_are_due
        triggers.mute(False)

    def own_only(self, owns: Callable[[str], bool]) -> None:
        """Say which SKUs are this shard's. Components' events for any other are handed back in `Outcome.uses`."""
        self.state.recipes.owns = owns

    def plan_from(self, day: date, since: int) -> None:
        """Once the clock reaches `since`, plan from the morning of `day`. The days before are unknown, not empty."""
        self.state.calendar.plan_from(day, since)

    def raise_no_triggers(self, muted: bool = True) -> None:
        """Turn triggers off or on, for a caller that reads only the advice or the beliefs."""
        self.state.triggers.mute(muted)

    def go_live(self, can_wait: bool = True) -> None:
        """Treat sales as a live feed, which may stop or come late.

        With `can_wait`, late events are set aside, not rejected.
        """
        self.state.feeds.watched, self.state.late.can_wait = True, can_wait

    def replay(self, replaying: bool) -> None:
        """Start or stop going through a log whose decisions are out.

        Meanwhile no trigger is raised and no approval judged.
        """
        self.raise_no_triggers(replaying)
        self.state.late.replaying = replaying

    @property
    def late(self) -> Late:
        return self.state.late

    def days_traded(self) -> set[tuple[str, int]]:
        """Each location and day, as a date's ordinal, that has had a sale."""
        return {(name, day) for name, feed in self.state.feeds.by_location.items() for day in feed.traded.numbers()}

    def sales_through(self) -> date | None:
        """The last day of which any sales have come."""
        return self.state.feeds.known_through()

    def reconfigure(self, settings: Settings) -> None:
        """Take on new terms. Raises `InputError` for a change to the period, the model or a known location's zone."""
        self.state.reconfigure(settings)

    def carry_over(self, old: "Engine", owns: Callable[[str], bool]) -> None:
        """Take stock, orders and triggers from the engine that this one replaces, for the SKUs that `owns` accepts."""
        carry_over(self.state, old.state, owns)

    def _cross_gap(self, clock: int, outcome: Outcome) -> Iterator[None]:
        """If `clock` is far ahead, close `LONGEST_GAP_DAYS` with no triggers, then skip to a few weeks before it."""
        state = self.state
        assert state.clock is not None
        if clock - state.clock > (LONGEST_GAP_DAYS + 28) * DAY:
            closed_until = state.clock + LONGEST_GAP_DAYS * DAY
            while (turn := self.next_turn) <= closed_until:
                self._turn(turn, outcome)
                state.triggers.due_for_a_check(turn)
                yield
            state.clock += ((clock - state.clock) // (7 * DAY) - 2) * 7 * DAY
            state.learner.skip_to(state.calendar.open_period(state.clock))
            state.targets.turn(state.clock)
            state.targets.reconsider(state.all_rows())

    def _turn(self, turn: int, outcome: Outcome) -> Ints:
        """Begin a new day at the instant `turn`, closing the period if it has ended. Return the rows to check again."""
        state = self.state
        state.clock, rows = turn, state.targets.turn(turn)
        if turn >= state.calendar.closes_at(state.learner.window.open):
            state.shelves.seal(state.learner.window)
            outcome.anomalies += state.learner.close()
            state.planned_uses.pass_on_all(turn)
            state.facts.forget(turn)
            state.suppliers.learn(state.stock.books, turn)
            rows = state.all_rows()
            if not state.late.lines:
                state.late.release()
        if len(rows):
            state.learner.note_first_rates(rows, turn)
        state.targets.reconsider(rows)
        state.triggers.lapse(rows, turn)
        return rows

    def _advance(self, clock: int, line: int, outcome: Outcome) -> Iterator[None]:
        """Begin each day up to `clock`, and raise and withdraw the triggers that it calls for."""
        state = self.state
        while clock >= (turn := self.next_turn):
            rows = self._turn(turn, outcome)
            counted = state.triggers.due_for_a_check(turn)
            overtaken = sorted({*state.triggers.overtaken(rows), *counted.tolist()})
            outcome.withdrawn += [Withdrawn(each, line, True) for each in state.triggers.withdraw(overtaken, turn)]
            triggers = state.triggers.check_all(np.union1d(rows, counted) if len(counted) else rows, turn)
            outcome.raised += [Raised(trigger, line, True) for trigger in triggers]
            yield

    @property
    def next_turn(self) -> int:
        """When the engine next has something to do, even if nothing happens: a day begins, or a check falls due."""
        assert self.state.clock is not None
        return int(min(self.state.calendar.next_turn(self.state.clock), self.state.triggers.next_check))

    @property
    def clock(self) -> int | None:
        """The latest arrival."""
        return self.state.clock

    @property
    def opens(self) -> date:
        """The first day of the open period."""
        return self.state.calendar.first_day(self.state.learner.window.open)

    @property
    def settings(self) -> Settings:
        return self.state.series.settings

    @property
    def series(self) -> list[Key]:
        """Location and SKU, by row."""
        return self.state.series.keys

    def has_series(self, key: object) -> bool:
        return key in self.state.series.rows

    def item(self, row: int) -> Item:
        """A series' settings, from every level. Defaults are left out."""
        return self.state.series.item(row)

    def forecast(self, rows: Ints, days: float) -> Forecast:
        """For rows in rising order, from the start of the open period."""
        return self.state.learner.forecast(rows, days)

    def past(self, rows: Ints) -> Table:
        """For rows in rising order, the periods before the open one, as `recent.PAST`."""
        return self.state.learner.recent.past(rows, self.state.learner.window.open)

    def stated_terms(self, rows: Ints) -> tuple[Table, list[Schedule | None], Bools]:
        """Each row's terms and its supplier's calendar, for `terms.on_day`, and whether it sells fractions."""
        series = self.state.series
        schedules = [series.schedules[row] for row in rows.tolist()]
        return self.state.suppliers.terms(rows), schedules, series.columns["fractional"][rows]

    def sources(self) -> Ints:
        """By row: the row that supplies it, or -1."""
        return self.state.network.source[: len(self.state.series)]

    def silent_locations(self) -> list[str]:
        return self.state.learner.silent


def _told_once(rejected: list[tuple[int, str, Event]]) -> list[tuple[int, str, Event]]:
    """Drop rejections of components' events that only repeat their parent's, or that void an event that never was."""
    told: list[tuple[int, str, Event]] = []
    for line, cause, event in rejected:
        if not (is_use(event) and (isinstance(event, Void) or (told and told[-1][0] == line))):
            told.append((line, cause, event))
    return told
