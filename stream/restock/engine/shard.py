"""The engine of one shard: events in, decisions out.

What it says depends on the sequence of events and their arrival times alone, never on how they were cut into batches.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from datetime import date

import numpy as np

from restock.contract.arrays import Bools, Ints, Table
from restock.contract.events import Batch, Item
from restock.contract.settings import Settings
from restock.demand.forecast import Forecast
from restock.engine.calendar import to_instant
from restock.engine.intake import Intake, Outcome
from restock.engine.series import Key
from restock.engine.state import State
from restock.engine.triggers import Raised, Withdrawn
from restock.supply.schedule import Schedule

__all__ = ["Engine", "Outcome", "Raised", "Withdrawn"]


class Engine:
    def __init__(self, settings: Settings) -> None:
        self.state = State(settings)

    def apply(self, batch: Batch) -> Outcome:
        state, outcome = self.state, Outcome()
        if not batch.events:
            return outcome
        if state.clock is None:
            state.start(batch.arrivals[0], state.calendar.open_period(batch.arrivals[0]))
        clocks = np.maximum(np.maximum.accumulate(np.array(batch.arrivals, np.int64)), state.clock or 0)
        start = 0
        while start < len(clocks):
            next_turn = self._advance(int(clocks[start]), batch.lines[start], outcome)
            stop = int(np.searchsorted(clocks, next_turn))
            start += Intake(state, batch.cut(start, stop), clocks[start:stop], outcome).run()
            state.clock = int(clocks[start - 1])
        outcome.answers = state.stock.take_answers()
        return outcome

    def recover(self, batch: Batch, raised: Sequence[Raised], withdrawn: Sequence[Withdrawn] = ()) -> None:
        """Apply events whose decisions are already out. The triggers are those given, whatever the policy says now.

        Lines must rise. Decisions from lines outside the batch are passed over.
        """
        triggers, done = self.state.triggers, 0
        triggers.mute(True)
        decided: list[Raised | Withdrawn] = [*raised, *withdrawn]
        for each in sorted(decided, key=lambda each: (each.line, not each.at_close)):
            if batch.lines and batch.lines[0] <= each.line <= batch.lines[-1]:
                stop = bisect_left(batch.lines, each.line) + (not each.at_close)
                self.apply(batch.cut(done, stop))
                done = stop
                if isinstance(each, Raised):
                    self._advance(to_instant(each.trigger.time), each.line, Outcome())
                    triggers.adopt(each.trigger)
                else:
                    triggers.mark_withdrawn(each.withdrawal)
        self.apply(batch.cut(done, len(batch.lines)))
        self.state.stock.take_answers()
        triggers.mute(False)

    def plan_from(self, day: date, since: int) -> None:
        """Once the clock reaches `since`, plan from the morning of `day`. The days before are unknown, not empty."""
        self.state.calendar.plan_from(day, since)

    def raise_no_triggers(self) -> None:
        """For a caller that reads only the advice."""
        self.state.triggers.mute(True)

    def reconfigure(self, settings: Settings) -> None:
        """Take on new terms. Raises `InputError` for a change to the period, the model or a known location's zone."""
        self.state.reconfigure(settings)

    def carry_over(self, old: "Engine", owns: Callable[[str], bool]) -> None:
        """Take stock, orders and triggers from the engine that this one replaces, for the SKUs that `owns` accepts."""
        self.state.carry_over(old.state, owns)

    def _advance(self, clock: int, line: int, outcome: Outcome) -> int:
        """Take every turn up to `clock`, and return when the next one is."""
        state = self.state
        while clock >= (turn := self.next_turn):
            state.clock, rows = turn, state.targets.turn(turn)
            if turn >= state.calendar.closes_at(state.learner.window.open):
                state.shelves.seal(state.learner.window)
                outcome.anomalies += state.learner.close()
                state.facts.forget(turn)
                state.suppliers.learn(state.stock.books, turn)
                rows = state.all_rows()
            state.targets.reconsider(rows)
            state.triggers.lapse(rows, turn)
            counted = state.triggers.due_for_a_check(turn)
            overtaken = sorted({*state.triggers.overtaken(rows), *counted.tolist()})
            outcome.withdrawn += [Withdrawn(each, line, True) for each in state.triggers.withdraw(overtaken, turn)]
            triggers = state.triggers.check_all(np.union1d(rows, counted) if len(counted) else rows, turn)
            outcome.raised += [Raised(trigger, line, True) for trigger in triggers]
        return turn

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

    def silent_locations(self) -> list[str]:
        return self.state.learner.silent
