"""Checking, after an event, whether its series need a trigger or no longer need one.

After a plan or a setting, the check needs a new forecast, and forecasting many series at once costs little more than
one. So such checks are put off until another event is about to touch one of those series. The decisions are the same as
if each were made at once, and come out in the same order.
"""

from typing import NamedTuple

import numpy as np

from restock.contract.arrays import Ints
from restock.contract.events import Event, Item, Plan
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
        self._skus: set[str] = set()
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
        if (sku := self._only_affected(event)) and state.learner.has_observed(rows).all():
            if not self._waiting:
                self._is_waiting = np.zeros(len(state.series) + 1, np.bool_)
            self._waiting.append(check)
            self._skus.add(sku)
            self._is_waiting[rows] = True
        else:
            self._make(check)

    def after_relearning(self, clock: int, line: int) -> None:
        triggers, rows = self._state.triggers, self._state.all_rows()
        gone = triggers.withdraw(triggers.overtaken(rows), clock)
        self._outcome.withdrawn += [Withdrawn(each, line, False) for each in gone]
        self._outcome.raised += [Raised(each, line, False) for each in triggers.check_all(rows, clock)]

    def before_sales(self, rows: Ints) -> None:
        if self._waiting and self._is_waiting.take(rows, mode="clip").any():
            self.finish()

    def before(self, event: Event) -> None:
        if self._waiting and ((sku := self._only_affected(event)) is None or sku in self._skus):
            self.finish()

    def finish(self) -> None:
        """Make the checks that were put off.

        The last goes first, so that the others' places in the outcome stay right.
        """
        while self._waiting:
            self._make(self._waiting.pop())
        self._skus.clear()

    def _only_affected(self, event: Event) -> str | None:
        """The event's SKU, if it is a plan or a setting that can change no other SKU's decisions. Otherwise None."""
        state = self._state
        if state.network or state.series.successors or state.recipes.versions:
            return None
        if isinstance(event, Plan) or (isinstance(event, Item) and not (event.replaces or event.source)):
            return event.sku
        return None

    def _make(self, check: _Waiting) -> None:
        (rows, clock, line, raised_at, withdrawn_at), triggers = check, self._state.triggers
        gone = triggers.withdraw(rows.tolist(), clock)
        raised = triggers.check(int(rows[0]), clock) if len(rows) == 1 else triggers.check_all(rows, clock)
        self._outcome.withdrawn[withdrawn_at:withdrawn_at] = [Withdrawn(each, line, False) for each in gone]
        self._outcome.raised[raised_at:raised_at] = [Raised(each, line, False) for each in raised]
