"""The engine of one shard: events in, decisions out.

What it says depends on the sequence of events and their arrival times alone, never on how they were cut into batches.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence

import numpy as np

from restock.contract.arrays import Ints
from restock.contract.decisions import ReorderPoint
from restock.contract.events import Batch, Item
from restock.contract.settings import Settings
from restock.demand.forecast import Forecast
from restock.engine import lists
from restock.engine.calendar import to_instant
from restock.engine.intake import Intake, Outcome
from restock.engine.order_list import OrderLine, order_list
from restock.engine.ordering import Raised
from restock.engine.series import Key
from restock.engine.state import State

__all__ = ["Engine", "Outcome", "Raised"]


class Engine:
    def __init__(self, settings: Settings) -> None:
        self.state = State(settings)

    def apply(self, batch: Batch) -> Outcome:
        state, outcome = self.state, Outcome()
        if not batch.events:
            return outcome
        if state.clock is None:
            state.clock = batch.arrivals[0]
            state.learner.open(state.calendar.open_period(state.clock))
        clocks = np.maximum(np.maximum.accumulate(np.array(batch.arrivals, np.int64)), state.clock)
        start = 0
        while start < len(clocks):
            next_close = self._advance(int(clocks[start]), batch.lines[start], outcome)
            stop = int(np.searchsorted(clocks, next_close))
            Intake(state, batch.cut(start, stop), clocks[start:stop], outcome).run()
            start = stop
        state.clock = int(clocks[-1])
        return outcome

    def recover(self, batch: Batch, raised: Sequence[Raised]) -> None:
        """Apply events whose decisions are already out. The triggers are those given, whatever the policy says now.

        Lines must rise. Triggers from lines outside the batch are passed over.
        """
        self.state.ordering.mute(True)
        done = 0
        for each in raised:
            if batch.lines and batch.lines[0] <= each.line <= batch.lines[-1]:
                stop = bisect_left(batch.lines, each.line) + (not each.at_close)
                self.apply(batch.cut(done, stop))
                done = stop
                self._advance(to_instant(each.trigger.time), each.line, Outcome())
                self.state.ordering.adopt(each.trigger)
        self.apply(batch.cut(done, len(batch.lines)))
        self.state.ordering.mute(False)

    def reconfigure(self, settings: Settings) -> None:
        """Take on new terms. Raises `InputError` for a change to the period, the model or a known location's zone."""
        self.state.reconfigure(settings)

    def carry_over(self, old: "Engine", owns: Callable[[str], bool]) -> None:
        """Take stock, orders and triggers from the engine that this one replaces, for the SKUs that `owns` accepts."""
        self.state.carry_over(old.state, owns)

    def _advance(self, clock: int, line: int, outcome: Outcome) -> int:
        """Close every period that has ended, and return when the next one will."""
        state = self.state
        while clock >= (closes_at := state.calendar.closes_at(state.learner.window.open)):
            outcome.anomalies += state.learner.close()
            state.identities.forget(closes_at)
            state.suppliers.learn(state.stock.books, closes_at)
            state.ordering.reconsider(rows := state.all_rows())
            outcome.raised += [Raised(trigger, line, True) for trigger in state.ordering.check_all(rows, closes_at)]
        return closes_at

    @property
    def clock(self) -> int | None:
        """The latest arrival."""
        return self.state.clock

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

    def points(self) -> list[ReorderPoint]:
        return lists.points(self.state, self.state.all_rows())

    def changed_points(self, limit: int | None = None) -> list[ReorderPoint]:
        """The points that may have changed since the last call. Those beyond `limit` wait for the next."""
        rows = np.flatnonzero(self.state.ledger.changed[: len(self.series)])[:limit]
        self.state.ledger.changed[rows] = False
        return lists.points(self.state, rows)

    def silent_locations(self) -> list[str]:
        return self.state.learner.silent

    def order_list(self) -> list[OrderLine]:
        return order_list(self.state)

    def overdue(self) -> list[lists.Overdue]:
        return lists.overdue(self.state)

    def surplus(self) -> list[lists.Surplus]:
        return lists.surplus(self.state)
