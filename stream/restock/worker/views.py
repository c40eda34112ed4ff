"""Keeping one shard's cards and lists in Redis, a slice at a time and behind its points.

Each slice first sends a new ticket through the mirror, and is written only while Redis holds that ticket. So a slice
has the mirror's proof that this worker owned the shard, and can never be laid over a later one.
"""

import asyncio
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from msgspec import msgpack
from redis.asyncio import Redis
from redis.exceptions import RedisError

from restock.bus.indexes import members
from restock.bus.reader import Reader
from restock.bus.views import Key, Pulse, Views
from restock.contract.arrays import Bools, Ints, with_room
from restock.engine.calendar import to_datetime
from restock.engine.cards import cards
from restock.engine.order_list import order_lines
from restock.engine.state import State
from restock.worker.mirror import Lease
from restock.worker.shard import Shard

SLICE = 100
PULSE_SECONDS = 1.0
SHORTEST_GAP_SECONDS = 0.1
"""Between slices that are not full, each of which has a fixed cost."""
RERANK_SECONDS = 600
"""Sales change the money at risk on a line, and so its rank, without a new card."""
_BUSY_SHARE, _LAGGING_SHARE = 0.5, 0.02
"""Of the worker's time."""


@dataclass(frozen=True)
class _Slice:
    lease: Lease
    rows: Ints
    pulse: Pulse
    cards: list[tuple[Key, bytes, bytes]]


class Publisher:
    def __init__(self, redis: Redis, prefix: str, partition: int) -> None:
        self._views, self._partition = Views(redis, prefix), partition
        self._lease: Lease | None = None
        self._due: Ints = np.zeros(0, np.int64)
        """By row: zero if its card is up to date. The highest go first."""
        self._listed: Bools = np.zeros(0, np.bool_)
        self._overdrawn: Bools = np.zeros(0, np.bool_)
        self._slice: _Slice | None = None
        self._ready = asyncio.Event()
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
        if self._slice or began < self._free_at:
            self.busy |= is_news
            return
        self._offset = shard.offset
        self._note_changes(state, lease, began)
        due = np.flatnonzero(self._due)
        rows = np.sort(due[np.argpartition(-self._due[due], SLICE)[:SLICE]]) if len(due) > SLICE else due
        self._due[rows], self.busy = 0, len(due) > SLICE
        if len(rows) or began > self._pulsed_at + PULSE_SECONDS:
            pulse = _pulse(shard, reader, len(due) - len(rows))
            self._slice = _Slice(lease, rows, pulse, packed(state, rows))
            self._listed[rows] = [_is_listed(state, row) for row in rows.tolist()]
            self._pulsed_at = began
            self._ready.set()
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

    async def run(self) -> None:
        while await self._ready.wait():
            assert self._slice is not None
            if not await self._write(self._slice):
                self._due[self._slice.rows] = self._turn
            self._slice = None
            self._ready.clear()

    async def _write(self, piece: _Slice) -> bool:
        key, ticket = self._views.ticket_key(self._partition), secrets.token_hex(8).encode()
        piece.lease.offer({key: ticket})
        with suppress(RedisError, OSError):
            async with asyncio.timeout(2 * PULSE_SECONDS):
                while key in piece.lease.waiting:
                    await asyncio.sleep(0.002)
            return await self._views.write(self._partition, ticket, piece.pulse, piece.cards)
        return False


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
