"""An engine's state as a stream of bytes.

The format is a marker, the version, the length of a MessagePack record, that record, and then the arrays that it names,
each in NumPy's `.npy` format. Whatever can be worked out again (indexes, targets, spike limits) is left out.
"""

import io
from collections.abc import Iterator
from typing import IO, Any

import msgspec
import numpy as np
from msgspec import Struct

from restock.contract.errors import InputError
from restock.contract.settings import Settings
from restock.engine import format_1, stored_learning
from restock.engine.facts import Fact
from restock.engine.feeds import LocationFeed
from restock.engine.late import Late
from restock.engine.recipes import RecipeVersion
from restock.engine.series import Key
from restock.engine.shard import Engine
from restock.engine.statements import Statement
from restock.engine.stored_learning import StoredLearning
from restock.supply.book import Book
from restock.supply.lots import Lot

VERSION = 2
_MARKER = b"restock-state\0"


class _Contents(Struct):
    arrays: list[str]


class _Stored(_Contents):
    settings: Settings
    clock: int | None
    open_period: int
    series: list[Key]
    stated: list[tuple[str | None, str, dict[str, list[Statement]]]]
    categories: list[str]
    learning: StoredLearning
    facts: dict[bytes, list[Fact]]
    books: dict[int, Book]
    sealed_lots: dict[int, list[Lot]]
    dated_receipts: dict[int, list[tuple[int, float, int]]]
    postponed: dict[int, int]
    deliveries: dict[int, list[tuple[int, int]]]
    delays: dict[int, tuple[float, float]]
    feeds: dict[str, LocationFeed] = {}
    recipes: dict[str, list[RecipeVersion]] = {}
    order_lines_due: bool = False
    early: dict[int, int] = {}
    watched: bool = True
    late: Late = msgspec.field(default_factory=lambda: Late(can_wait=True))
    """The defaults are for format 1, which only a worker wrote."""


def pieces(engine: Engine) -> Iterator[bytes | memoryview]:
    """Most are views of the engine's own arrays, so it must take no event until the last has been used."""
    state = engine.state
    learning, arrays = stored_learning.store(state)
    arrays |= {
        "stock": state.ledger.stock[: len(state.series)],
        "entries": state.ledger.entries(),
        **state.ledger.archive.arrays(),
    }
    record = msgspec.msgpack.encode(
        _Stored(
            settings=engine.settings,
            clock=state.clock,
            open_period=state.learner.window.open,
            series=state.series.keys,
            stated=[(*key, fields) for key, fields in state.series.stated.fields.items()],
            categories=list(state.series.categories),
            learning=learning,
            facts=state.facts.seen,
            books=state.stock.books,
            sealed_lots=state.shelves.sealed,
            dated_receipts=state.shelves.dated,
            postponed=state.triggers.postponed,
            deliveries=state.suppliers.deliveries,
            delays=state.suppliers.delays,
            feeds=state.feeds.by_location,
            early=state.facts.early,
            watched=state.feeds.watched,
            late=state.late,
            recipes=state.recipes.versions,
            order_lines_due=state.stock.order_lines.some_are_due,
            arrays=list(arrays),
        )
    )
    yield _MARKER + VERSION.to_bytes(2) + len(record).to_bytes(8)
    yield record
    for array in map(np.ascontiguousarray, arrays.values()):
        np.lib.format.write_array_header_1_0(header := io.BytesIO(), np.lib.format.header_data_from_array_1_0(array))
        yield header.getvalue()
        yield array.reshape(-1).view(np.uint8).data


def read(file: IO[bytes]) -> Engine:
    version, stored, arrays = _open(file)
    engine = Engine(stored.settings)
    state, size = engine.state, len(stored.series)

    if stored.clock is not None:
        state.start(stored.clock, stored.open_period)
    state.series.stated.fields = {(location, sku): fields for location, sku, fields in stored.stated}
    state.series.categories = {name: code for code, name in enumerate(stored.categories)}
    for key in stored.series:
        state.add_row(key)
    state.link(list(state.series.sources))
    state.recipes.versions = stored.recipes
    state.facts.seen, state.facts.early = stored.facts, stored.early
    state.ledger.stock[:size] = arrays["stock"]
    state.ledger.load(entries := arrays.pop("entries"), room=len(entries) // 4)
    state.ledger.archive.load(arrays)
    stored_learning.restore(state, stored.learning, arrays)
    for row, book in stored.books.items():
        state.stock.adopt(row, book)
    state.shelves.sealed, state.shelves.dated = stored.sealed_lots, stored.dated_receipts
    state.triggers.postponed = stored.postponed
    state.suppliers.deliveries, state.suppliers.delays = stored.deliveries, stored.delays
    state.suppliers.outdated, state.stock.order_lines.all_are_due = True, stored.order_lines_due
    state.feeds.by_location, state.feeds.watched, state.triggers.late = stored.feeds, stored.watched, stored.late
    if version == 1:
        format_1.finish(state)
    state.reconsider(state.all_rows(), past=False)
    return engine


def dump(engine: Engine) -> bytes:
    return b"".join(pieces(engine))


def load(data: bytes) -> Engine:
    return read(io.BytesIO(data))


def _open(file: IO[bytes]) -> tuple[int, _Stored, dict[str, Any]]:
    if file.read(len(_MARKER)) != _MARKER:
        raise InputError("the stored state is not a restock snapshot")
    if (version := int.from_bytes(file.read(2))) > VERSION:
        raise InputError(f"the stored state has format {version}, and this restock reads {VERSION}: upgrade restock")
    try:
        packed = file.read(int.from_bytes(file.read(8)))
        names = msgspec.msgpack.decode(packed, type=_Contents).arrays
        arrays = {name: np.lib.format.read_array(file, allow_pickle=False) for name in names}
        if version == 1:
            packed = msgspec.msgpack.encode(format_1.upgrade(msgspec.msgpack.decode(packed), arrays))
        return version, msgspec.msgpack.decode(packed, type=_Stored), arrays
    except (ValueError, EOFError) as error:
        raise InputError(f"the stored state is damaged: {error}") from None
