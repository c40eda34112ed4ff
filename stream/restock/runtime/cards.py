"""Keeping one shard's cards and lists in the read model, a slice at a time and behind its points."""

import time

from msgspec import msgpack

from restock.contract.arrays import Ints
from restock.engine.calendar import to_datetime
from restock.engine.shard import Engine
from restock.runtime.lists import members, shipment
from restock.runtime.log import Reader
from restock.runtime.mirror import Lease
from restock.runtime.read_model import Key, Pulse, Slice
from restock.runtime.shard import Shard
from restock.views.cards import cards
from restock.views.due_cards import DueCards
from restock.views.figures import StockValue, stock_value
from restock.views.prospects import need_watching, prospects_of
from restock.views.transfers import sent_from

SLICE = 100
"""How many cards are written at a time."""
PULSE_SECONDS = 1.0
"""How often a shard reports its progress to the read model."""
SHORTEST_GAP_SECONDS = 0.1
"""The least time between slices that are not full, since each slice has a fixed cost."""
RERANK_SECONDS = 600
"""How often the cards of series that have only had sales are rewritten, to keep the lists' order right."""
_BUSY_SHARE, _LAGGING_SHARE, _VALUING_SHARE = 0.5, 0.02, 0.002
"""The most of the runner's time for cards when it has caught up, for cards when it lags, and for valuing the stock."""


class CardWriter:
    def __init__(self) -> None:
        self._lease: Lease | None = None
        self._due: DueCards | None = None
        self._offset, self._free_at, self._pulsed_at, self._ranked_at = -1, 0.0, 0.0, 0.0
        self._spikes_at, self._value_at, self._valued_offset = 0.0, 0.0, -1
        self._stock: StockValue | None = None
        self.busy = False
        """More cards are due, so `step` should be called again soon."""

    def step(self, shard: Shard, lease: Lease | None, reader: Reader) -> None:
        """Prepare the next slice, if it is time for one. Everything that the engine holds must be committed."""
        began = time.monotonic()
        if lease is None or not lease.filled or (lag := reader.lag) is None:
            self.busy = False
            return
        if lease.slice or began < self._free_at:
            self.busy |= shard.offset != self._offset
            return
        if self._due is None or lease is not self._lease:
            self._due, self._lease, self._ranked_at = DueCards(shard.engine), lease, began
        self._offset = shard.offset
        self._due.note_changes()
        if began > self._ranked_at + RERANK_SECONDS:
            self._due.note_sales()
            self._ranked_at = began
        if began > self._spikes_at:
            self._spikes_at = began + PULSE_SECONDS * (1 + self._due.note_spikes() / SLICE)
        rows = self._due.take(SLICE)
        if not len(self._due):
            self._value_stock(shard)
        if len(rows) or began > self._pulsed_at + PULSE_SECONDS:
            made = packed(shard.engine, rows, self._due)
            lease.offer_slice(Slice(_pulse(shard, reader, len(self._due), self._stock), made))
            self._pulsed_at = began
        self.busy = len(self._due) > 0
        took = time.monotonic() - began
        gap = took / (_LAGGING_SHARE if lag else _BUSY_SHARE)
        self._free_at = began + min(gap if self.busy else max(gap, SHORTEST_GAP_SECONDS), 5 * PULSE_SECONDS)

    def _value_stock(self, shard: Shard) -> None:
        began, spent = time.monotonic(), time.thread_time()
        if began > self._value_at and shard.offset != self._valued_offset and shard.engine.clock is not None:
            self._stock, self._valued_offset = stock_value(shard.engine), shard.offset
            self._value_at = began + min(max(PULSE_SECONDS, (time.thread_time() - spent) / _VALUING_SHARE), 60)


def packed(engine: Engine, rows: Ints, due: DueCards | None = None) -> list[tuple[Key, bytes, bytes]]:
    """For each row: its key, its card as MessagePack, and its members of the lists.

    A source's include its shipments.
    """
    if engine.clock is None or not len(rows):
        return []
    state, made = engine.state, cards(engine, rows)
    to_ship: dict[Key, bytes] = {}
    for source, sent in sent_from(engine, rows[state.network.is_source[rows]]).items():
        revisions = [state.stock.books[state.series.rows[each.location, each.sku]].changes for each in sent.lines]
        to_ship[state.series.keys[source]] = b"".join(map(shipment, sent.lines, revisions))
        if due is not None:
            due.note_shares(sent.allowed)
    for row, card in zip(rows.tolist(), made, strict=True):
        if due is not None and card.standing.item.source:
            card.standing.allowed = due.allowed.get(row, card.standing.allowed)
    watched = [card.standing for card, low in zip(made, need_watching(engine, rows), strict=True) if low]
    ahead = {each.standing.key: each for each in prospects_of(watched, engine.clock)}
    return [
        (key := card.standing.key, msgpack.encode(card), members(card, ahead.get(key)) + to_ship.get(key, b""))
        for card in made
    ]


def _pulse(shard: Shard, reader: Reader, cards_due: int, stock: StockValue | None) -> Pulse:
    engine = shard.engine
    assert reader.heard_at is not None and reader.lag is not None
    return Pulse(
        at=reader.heard_at,
        partitions=shard.partitions,
        lag=reader.lag,
        clock=None if engine.clock is None else to_datetime(engine.clock),
        opens=None if engine.clock is None else engine.opens,
        series=len(engine.series),
        cards_due=len(engine.series) if engine.late.pending else cards_due,
        silent=engine.silent_locations(),
        stock=stock,
        supplies=bool(engine.state.network),
        sales_through=engine.sales_through(),
    )
