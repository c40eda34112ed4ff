"""An engine's state as bytes: a format version, then MessagePack. Arrays inside are in NumPy's `.npy` format.

Whatever can be worked out again (indexes, targets, spike limits) is left out.
"""

import io
import zlib
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from restock.contract.errors import InputError
from restock.contract.settings import Settings
from restock.demand.beliefs import Beliefs
from restock.engine.learning import Position
from restock.engine.plans import Span
from restock.engine.series import Key, Stated
from restock.engine.shard import Engine
from restock.supply.book import Book

VERSION = 1
_MAGIC = b"restock-state\0"


class _StoredPosition(Struct):
    beliefs: dict[str, bytes]
    shelf: bytes


class _Stored(Struct):
    settings: Settings
    clock: int | None
    open_period: int
    series: list[Key]
    stated: list[tuple[str | None, str, dict[str, Stated]]]
    categories: list[str]
    fractional: bytes
    spans: list[Span]
    identities: list[tuple[bytes, int, int]]
    entries: bytes
    stock: bytes
    sealed: _StoredPosition
    current: _StoredPosition
    flagged: list[tuple[int, int, int]]
    books: dict[int, Book]
    deliveries: dict[int, list[tuple[int, int]]]
    delays: dict[int, tuple[float, float]]


def dump(engine: Engine) -> bytes:
    state = engine.state
    size, learner = len(state.series), state.learner

    def position(of: Position) -> _StoredPosition:
        return _StoredPosition(
            {name: _pack(array) for name, array in of.beliefs.arrays().items()}, _pack(of.shelf[:size])
        )

    stored = _Stored(
        settings=engine.settings,
        clock=state.clock,
        open_period=learner.window.open,
        series=state.series.keys,
        stated=[(*key, fields) for key, fields in state.series.stated.items()],
        categories=list(state.series.categories),
        fractional=_pack(state.series.columns["fractional"][:size]),
        spans=[span for spans in state.plans.spans.values() for span in spans],
        identities=[(key, *seen) for key, seen in state.identities.seen.items()],
        entries=_pack(state.ledger.entries()),
        stock=_pack(state.ledger.stock[:size]),
        sealed=position(learner.sealed),
        current=position(learner.current),
        flagged=sorted(learner.flagged),
        books=state.stock.books,
        deliveries=state.suppliers.deliveries,
        delays=state.suppliers.delays,
    )
    body = msgspec.msgpack.encode(stored)
    return b"".join([_MAGIC, VERSION.to_bytes(2), zlib.crc32(body).to_bytes(4), body])


def load(data: bytes) -> Engine:
    stored = _open(memoryview(data))
    engine = Engine(stored.settings)
    state, size = engine.state, len(stored.series)

    state.clock = stored.clock
    if stored.clock is not None:
        state.learner.open(stored.open_period)
    state.series.stated = {(location, sku): fields for location, sku, fields in stored.stated}
    state.series.categories = {name: code for code, name in enumerate(stored.categories)}
    for key in stored.series:
        state.row(key)
    state.series.columns["fractional"][:size] = _unpack(stored.fractional)
    for span in stored.spans:
        state.plans.add(span)
    state.identities.seen = {key: (arrived, content) for key, arrived, content in stored.identities}
    state.ledger.stock[:size] = _unpack(stored.stock)
    state.ledger.load(_unpack(stored.entries))
    for position, kept in ((state.learner.sealed, stored.sealed), (state.learner.current, stored.current)):
        arrays = {name: _unpack(array) for name, array in kept.beliefs.items()}
        position.beliefs = Beliefs.from_arrays(stored.settings.model, stored.settings.period_days, arrays)
        position.shelf[:size] = _unpack(kept.shelf)
    state.learner.flagged = set(stored.flagged)
    state.stock.books = stored.books
    state.suppliers.deliveries, state.suppliers.delays = stored.deliveries, stored.delays
    state.suppliers.outdated = True
    state.reconsider(state.all_rows(), past=False)
    return engine


def _open(data: memoryview) -> _Stored:
    header, body = data[len(_MAGIC) : len(_MAGIC) + 6], data[len(_MAGIC) + 6 :]
    if data[: len(_MAGIC)] != _MAGIC:
        raise InputError("the stored state is not a restock snapshot")
    if (version := int.from_bytes(header[:2])) != VERSION:
        raise InputError(f"the stored state has format {version}, and this restock reads {VERSION}: upgrade restock")
    if int.from_bytes(header[2:]) != zlib.crc32(body):
        raise InputError("the stored state is damaged: its checksum does not match")
    return msgspec.msgpack.decode(body, type=_Stored)


def _pack(array: np.ndarray[Any, Any]) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def _unpack(data: bytes) -> Any:
    return np.load(io.BytesIO(data), allow_pickle=False)
