"""Keeping one shard's cards and lists in the read model, a slice at a time and behind its points."""

import time

import numpy as np
from msgspec import msgpack

from restock.contract.arrays import Bools, Ints, with_room
from restock.engine.calendar import to_datetime
from restock.engine.cards import cards
from restock.engine.order_list import order_lines
from restock.engine.state import State
from restock.runtime.lists import members
from restock.runtime.log import Reader
from restock.runtime.mirror import Lease
from restock.runtime.read_model import Key, Pulse, Slice
from restock.runtime.shard import Shard

SLICE = 100
PULSE_SECONDS = 1.0
SHORTEST_GAP_SECONDS = 0.1
"""Between slices that are not full, each of which has a fixed cost."""
RERANK_SECONDS = 600
"""Sales change the money at risk on a line, and so its rank, without a new card."""
_BUSY_SHARE, _LAGGING_SHARE = 0.5, 0.02
"""Of the runner's time."""


class CardWriter:
    def __init__(self) -> None:
        self._lease: Lease | None = None
        self._due: Ints = np.zeros(0, np.int64)
        """By row: zero if its card is up to date. The highest go first."""
        self._listed: Bools = np.zeros(0, np.bool_)
        self._overdrawn: Bools = np.zeros(0, np.bool_)
        self._turn, self._offset, self._ranked_clock = 1, -1, 0
        self._free_at = self._pulsed_at = self._ranked_at = self._looked_at = 0.0
        self.busy = False
        """Cards are due, so `step` should be called again soon."""

    def step(self, shard: Shard, lease: Lease | None, reader: Reader) -> None:
        """Prepare the next slice, if it is time for one. Everything that the engine holds must be committed."""
        began = time.monotonic()
        if lease is None or not lease.filled or (lag := reader.lag) is None:
            self.busy = False
            return
        state, is_news = shard.engine.state, shard.offset != self._offset
        if lease.slice or began < self._free_at:
            self.busy |= is_news
            return
        self._offset = shard.offset
        self._note_changes(state, lease, began)
        due = np.flatnonzero(self._due)
        rows = np.sort(due[np.argpartition(-self._due[due], SLICE)[:SLICE]]) if len(due) > SLICE else due
        self._due[rows], self.busy = 0, len(due) > SLICE
        if len(rows) or began > self._pulsed_at + PULSE_SECONDS:
            pulse = _pulse(shard, reader, len(due) - len(rows))
            lease.offer_slice(Slice(pulse, packed(state, rows)))
            self._listed[rows] = [_is_listed(state, row) for row in rows.tolist()]
            self._pulsed_at = began
        took = time.monotonic() - began
        gap = took / (_LAGGING_SHARE if lag else _BUSY_SHARE)
        self._free_at = began + min(gap if self.busy else max(gap, SHORTEST_GAP_SECONDS), 5 * PULSE_SECONDS)

    def _note_changes(self, state: State, lease: Lease, now: float) -> None:
        """The newest change goes first, so a planner's action does not wait for the cards of a whole close."""
        size, self._turn = len(state.series), self._turn + 1
        self._due, self._listed = with_room(self._due, size, 0), with_room(self._listed, size, False)
        self._overdrawn = with_room(self._overdrawn, size, False)
        changed = state.ledger.restated[:size]
        if lease is not self._lease or changed.all():
            self._lease, self._ranked_at, self._due[:size] = lease, now, 1
            changed[:] = self._listed[:size]
            changed[[row for row, book in state.stock.books.items() if book.triggers]] = True
        elif now > self._ranked_at + RERANK_SECONDS:
            sold = state.ledger.stock["touched_at"][:size] >= self._ranked_clock
            self._due[:size] = np.maximum(self._due[:size], self._listed[:size] & sold)
            self._ranked_at, self._ranked_clock = now, state.clock or 0
        if now > self._looked_at + PULSE_SECONDS:  # Selling what the books do not have changes a series' status.
            overdrawn = state.ledger.stock["on_hand"][:size] < 0
            changed |= overdrawn != self._overdrawn[:size]
            self._looked_at, self._overdrawn[:size] = now, overdrawn
        self._due[:size][changed], changed[:] = self._turn, False


def _is_listed(state: State, row: int) -> bool:
    return row in state.stock.books and any(line.open > 0 for line in state.stock.books[row].triggers.values())


def packed(state: State, rows: Ints) -> list[tuple[Key, bytes, bytes]]:
    """Each series' card, and its members of the lists."""
    if state.clock is None or not len(rows):
        return []
    made = cards(state, rows)
    asked = [card.standing for card in made if card.triggers]
    lines = {(line.location, line.sku): line for line in order_lines(asked, state.clock, reach_minimums=False)}
    return [(key := card.standing.key, msgpack.encode(card), members(card, lines.get(key))) for card in made]


def _pulse(shard: Shard, reader: Reader, cards_due: int) -> Pulse:
    engine, state = shard.engine, shard.engine.state
    assert reader.heard_at is not None and reader.lag is not None
    return Pulse(
        at=reader.heard_at,
        partitions=shard.partitions,
        lag=reader.lag,
        clock=None if engine.clock is None else to_datetime(engine.clock),
        opens=None if engine.clock is None else state.calendar.first_day(state.learner.window.open),
        series=len(engine.series),
        cards_due=cards_due,
        silent=engine.silent_locations(),
    )
