"""Checking, after an event, whether its series need a trigger or no longer need one.

After any event but a sale, the check may need a new forecast or a projection, and making those for many series at once
costs little more than for one. So such checks are put off until another event must touch one of those series. The
decisions are the same as if each were made at once.
"""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from restock.contract.arrays import Bools, Ints
from restock.contract.decisions import Withdrawal
from restock.contract.events import Adjustment, Count, Event, Item, Order, Plan, Receipt
from restock.engine.in_order import InOrder
from restock.engine.outcome import Outcome
from restock.engine.state import State
from restock.engine.triggers import Raised, Withdrawn


class _Check(NamedTuple):
    rows: Ints
    clock: int
    line: int
    event_index: int


class TriggerChecks:
    def __init__(self, state: State, outcome: Outcome, order: InOrder) -> None:
        self._state, self._outcome, self._order = state, outcome, order
        self._waiting: list[_Check] = []
        self._locations: dict[str, set[str | None]] = {}
        """By SKU: where its checks wait. None is everywhere."""
        self.waiting_rows: Bools | None = None
        """By row, and False in the last place, for every row added since. None while no check waits."""

    def after_sale(self, row: int, clock: int, line: int) -> None:
        self._outcome.raised += [Raised(each, line, False) for each in self._state.triggers.check(row, clock, True)]

    def after(self, event: Event, rows: Ints, clock: int, line: int, index: int) -> None:
        """Check these rows after any event but a sale, now or together with later ones."""
        state = self._state
        if state.series.successors:
            rows = np.unique([each for row in rows.tolist() for each in state.series.with_successors(row)]).astype(int)
            state.ledger.restate(rows)
        state.ledger.touch(rows.item() if len(rows) == 1 else rows, clock)
        if state.network:
            state.triggers.postpone_buyers(rows, clock)
        if len(rows) == 1 and state.triggers.has_plenty(row := rows.item()) and not state.stock.has_triggers(row):
            return
        check = _Check(rows, clock, line, index)
        if (reach := self._reach(event)) and state.learner.has_observed(rows).all():
            if self.waiting_rows is None:
                self.waiting_rows = np.zeros(len(state.series) + 1, np.bool_)
            self._waiting.append(check)
            self._locations.setdefault(reach[0], set()).add(reach[1])
            self.waiting_rows[rows] = True
        else:
            self._make([check])

    def after_relearning(self, clock: int, line: int) -> None:
        triggers, rows = self._state.triggers, self._state.all_rows()
        gone = triggers.withdraw(triggers.overtaken(rows), clock)
        self._outcome.withdrawn += [Withdrawn(each, line, False) for each in gone]
        self._outcome.raised += [Raised(each, line, False) for each in triggers.check_all(rows, clock)]

    def before(self, event: Event) -> None:
        if self._waiting:
            sku, location = self._reach(event) or (None, None)
            waiting_at = self._locations.get(sku or "", set())
            if sku is None or (waiting_at and (location is None or waiting_at & {location, None})):
                self.finish()

    def finish(self) -> None:
        """Make the checks that were put off."""
        for _, together in groupby(self._waiting, key=lambda check: check.clock):
            self._make(list(together))
        self._waiting, self._locations, self.waiting_rows = [], {}, None

    def _reach(self, event: Event) -> tuple[str, str | None] | None:
        """The SKU and location (None for all) to which the event's effects are sure to keep, if there are such."""
        state = self._state
        if state.network or state.series.successors or state.recipes.versions:
            return None
        match event:
            case Count(expires=None) | Order() | Plan() | Item(replaces=None, source=None) | Adjustment():
                return event.sku, event.location
            case Receipt():  # It may ship a transfer from another location.
                return event.sku, None
        return None

    def _make(self, checks: list[_Check]) -> None:
        """They have the same clock, and no row in common."""
        triggers, clock, row_of = self._state.triggers, checks[0].clock, self._state.series.rows
        rows = checks[0].rows if len(checks) == 1 else np.sort(np.concatenate([check.rows for check in checks]))
        gone = triggers.withdraw(rows.tolist(), clock)
        raised = triggers.check(int(rows[0]), clock) if len(rows) == 1 else triggers.check_all(rows, clock)
        if not (gone or raised):
            return
        withdrawals: dict[int, list[Withdrawal]] = {}
        for each in gone:
            withdrawals.setdefault(row_of[each.location, each.sku], []).append(each)
        by_row = {row_of[trigger.location, trigger.sku]: trigger for trigger in raised}
        for own_rows, _, line, index in checks:
            own = own_rows.tolist()
            self._outcome.withdrawn += [
                Withdrawn(each, line, False) for row in own for each in withdrawals.get(row, ())
            ]
            self._outcome.raised += [Raised(by_row[row], line, False) for row in own if row in by_row]
            self._order.credit(index)
