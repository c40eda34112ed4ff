"""Checking, after an event, whether its series need a trigger or no longer need one.

After a plan, a setting or a count, the check may need a new forecast or a projection, and making those for many series
at once costs little more than for one. So such checks are put off until another event is about to touch one of those
series. The decisions are the same as if each were made at once, and come out in the same order.
"""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from restock.contract.arrays import Ints
from restock.contract.decisions import Withdrawal
from restock.contract.events import Count, Event, Item, Plan
from restock.engine.outcome import Outcome
from restock.engine.state import State
from restock.engine.triggers import Raised, Withdrawn


class _Waiting(NamedTuple):
    rows: Ints
    clock: int
    line: int
    raised: int
    """The place of its triggers in the outcome."""
    withdrawn: int


class TriggerChecks:
    def __init__(self, state: State, outcome: Outcome) -> None:
        self._state, self._outcome = state, outcome
        self._waiting: list[_Waiting] = []
        self._locations: dict[str, set[str | None]] = {}
        """By SKU: where its checks wait. None is everywhere."""
        self._is_waiting = np.zeros(0, np.bool_)
        """By row, and False in the last place, for every row added since."""

    def after_sale(self, row: int, clock: int, line: int) -> None:
        self._outcome.raised += [Raised(each, line, False) for each in self._state.triggers.check(row, clock, True)]

    def after(self, event: Event, rows: Ints, clock: int, line: int) -> None:
        """Check these rows after any event but a sale, now or together with later ones."""
        state, outcome = self._state, self._outcome
        if state.series.successors:
            rows = np.unique([each for row in rows.tolist() for each in state.series.with_successors(row)]).astype(int)
            state.ledger.restate(rows)
        state.ledger.touch(rows, clock)
        if state.network:
            state.triggers.postpone_buyers(rows, clock)
        check = _Waiting(rows, clock, line, len(outcome.raised), len(outcome.withdrawn))
        if (sku := self._only_affected(event)) and self._is_slow(rows) and state.learner.has_observed(rows).all():
            if not self._waiting:
                self._is_waiting = np.zeros(len(state.series) + 1, np.bool_)
            self._waiting.append(check)
            self._locations.setdefault(sku, set()).add(getattr(event, "location", None))
            self._is_waiting[rows] = True
        else:
            self._make([check])

    def after_relearning(self, clock: int, line: int) -> None:
        triggers, rows = self._state.triggers, self._state.all_rows()
        gone = triggers.withdraw(triggers.overtaken(rows), clock)
        self._outcome.withdrawn += [Withdrawn(each, line, False) for each in gone]
        self._outcome.raised += [Raised(each, line, False) for each in triggers.check_all(rows, clock)]

    def before_sales(self, rows: Ints) -> None:
        if self._waiting and self._is_waiting.take(rows, mode="clip").any():
            self.finish()

    def before(self, event: Event) -> None:
        if self._waiting:
            sku, location = self._only_affected(event), getattr(event, "location", None)
            waiting_at = self._locations.get(sku or "", set())
            if sku is None or (waiting_at and (location is None or waiting_at & {location, None})):
                self.finish()

    def finish(self) -> None:
        """Make the checks that were put off.

        The last goes first, so that the others' places in the outcome stay right.
        """
        for _, together in groupby(reversed(self._waiting), key=lambda check: check.clock):
            self._make(list(together))
        self._waiting, self._locations = [], {}

    def _is_slow(self, rows: Ints) -> bool:
        """Whether checking these rows now may take a forecast or a projection."""
        return len(rows) != 1 or not self._state.triggers.has_plenty(int(rows[0]))

    def _only_affected(self, event: Event) -> str | None:
        """The event's SKU, if it is of those three kinds and can change no other SKU's decisions. Otherwise None."""
        state = self._state
        if state.network or state.series.successors or state.recipes.versions:
            return None
        match event:
            case Plan() | Item(replaces=None, source=None) | Count(expires=None):
                return event.sku
        return None

    def _make(self, checks: list[_Waiting]) -> None:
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
        for own_rows, _, line, raised_at, withdrawn_at in checks:
            own = own_rows.tolist()
            self._outcome.withdrawn[withdrawn_at:withdrawn_at] = [
                Withdrawn(each, line, False) for row in own for each in withdrawals.get(row, ())
            ]
            self._outcome.raised[raised_at:raised_at] = [
                Raised(by_row[row], line, False) for row in own if row in by_row
            ]
