"""Which cards are out of date, most pressing first."""

import numpy as np

from restock.contract.arrays import Bools, Ints, with_room
from restock.engine.ledger import AHEAD
from restock.engine.shard import Engine
from restock.views.prospects import need_watching

_STORES_A_CARD = 3
"""Working out the advice of this many stores takes about as long as making one card."""


class DueCards:
    """The newest change goes first, so a planner's action does not wait for the cards of a whole close."""

    def __init__(self, engine: Engine) -> None:
        """At first, every card is due."""
        self._engine, self._turn, self._sales_seen_until = engine, 1, engine.clock or 0
        self._due: Ints = np.zeros(0, np.int64)
        """By row: zero if its card is up to date. The highest go first."""
        self._spikes: dict[int, float] = {}
        self._overdrawn: Bools = np.zeros(0, np.bool_)
        self.allowed: dict[int, float] = {}
        """By row: what each store can be sent, as of its source's last card."""
        self._note(np.ones(len(engine.series), np.bool_))

    def __len__(self) -> int:
        return int(np.count_nonzero(self._due))

    def note_changes(self) -> None:
        """Mark the cards of series that have had any event but a sale, or whose stock has crossed zero."""
        ledger, size = self._engine.state.ledger, len(self._engine.series)
        self._overdrawn = with_room(self._overdrawn, size, False)
        overdrawn = ledger.stock["on_hand"][:size] < 0
        self._note(ledger.take_restated(size) | (overdrawn != self._overdrawn[:size]))
        self._overdrawn[:size] = overdrawn

    def note_sales(self) -> None:
        """Mark, at the lowest priority, the cards whose rank in a list may have moved with their sales."""
        stock = self._engine.state.ledger.stock[: len(self._engine.series)]
        sold = np.flatnonzero((stock["touched_at"] >= self._sales_seen_until) & ~np.isnan(stock["on_hand"]))
        rows = sold[need_watching(self._engine, sold)]
        if network := self._engine.state.network:
            rows = np.concatenate([rows, network.above(sold)])
        self._due[rows], self._sales_seen_until = np.maximum(self._due[rows], 1), self._engine.clock or 0

    def note_spikes(self) -> int:
        """Mark the cards of spikes in the open period that have sold more since. Return how many there are."""
        state = self._engine.state
        period, before = state.learner.window.open, self._spikes
        rows = list(state.learner.recent.notes.anomalies.get(period, ()))
        self._spikes = dict(zip(rows, state.ledger.stock["sold"][rows, period % AHEAD].tolist(), strict=True))
        moved = [row for row, sold in self._spikes.items() if before.get(row) != sold]
        self._due[moved] = np.maximum(self._due[moved], 1)
        return len(moved)

    def take(self, limit: int) -> Ints:
        """Return up to `limit` of the most pressing rows, in rising order, and mark their cards as up to date."""
        due = np.flatnonzero(self._due)
        rows = np.sort(due[np.argpartition(-self._due[due], limit)[:limit]]) if len(due) > limit else due
        if network := self._engine.state.network:  # A source's card takes a look at each of its stores.
            rows = rows[np.argsort(-self._due[rows], kind="stable")]
            work = np.array([1 + len(network.stores.get(row, ())) for row in rows.tolist()], np.int64)
            rows = np.sort(rows[work.cumsum() - work < _STORES_A_CARD * limit])
        self._due[rows] = 0
        return rows

    def note_shares(self, allowed: dict[int, float]) -> None:
        for row, units in allowed.items():
            if self.allowed.get(row, np.inf) != units:
                self.allowed[row], self._due[row] = units, self._turn

    def _note(self, changed: Bools) -> None:
        """Mark these rows as the newest change. If all have changed, as at a close, those with triggers go first."""
        self._due, self._turn = with_room(self._due, len(changed), 0), self._turn + 1
        if network := self._engine.state.network:
            changed[network.above(np.flatnonzero(changed))] = True
        if changed.all():
            self._due[: len(changed)], changed[:] = 1, False
            changed[[row for row, book in self._engine.state.stock.books.items() if book.triggers]] = True
        self._due[: len(changed)][changed] = self._turn
