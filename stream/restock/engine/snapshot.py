"""An engine's state as a stream of bytes.

The format is a marker, the version, the length of a MessagePack record, that record, and then the arrays that it names,
each in NumPy's `.npy` format. Whatever can be worked out again (indexes, targets, spike limits) is left out.
"""

import io
from typing import IO, Any

import msgspec
import numpy as np
from msgspec import Struct

from restock.contract.errors import InputError
from restock.contract.settings import Settings
from restock.demand.beliefs import Beliefs
from restock.engine.plans import Span
from restock.engine.recent import Notes
from restock.engine.sealed import SealedBeliefs
from restock.engine.series import Key, Stated
from restock.engine.shard import Engine
from restock.engine.tally import sells_fractions
from restock.supply.book import Book

VERSION = 1
_MARKER = b"restock-state\0"


class _Stored(Struct):
    settings: Settings
    clock: int | None
    open_period: int
    series: list[Key]
    stated: list[tuple[str | None, str, dict[str, Stated]]]
    categories: list[str]
    spans: list[Span]
    identities: dict[bytes, tuple[int, int]]
    sizes: dict[int, int]
    flagged: list[tuple[int, int, int]]
    reviews: dict[int, dict[int, tuple[int, str]]]
    silent: list[str]
    notes: Notes
    books: dict[int, Book]
    deliveries: dict[int, list[tuple[int, int]]]
    delays: dict[int, tuple[float, float]]
    arrays: list[str]


def write(engine: Engine, file: IO[bytes]) -> None:
    """Arrays are written a piece at a time, so this needs little memory beyond the engine's own."""
    state = engine.state
    size, learner = len(state.series), state.learner
    arrays = {
        "stock": state.ledger.stock[:size],
        "entries": state.ledger.entries(),
        **state.ledger.archive.arrays(),
        **learner.tallies.arrays(),
        **learner.recent.arrays(),
    }
    arrays |= {"sealed shelf": learner.sealed_shelf[:size], "current shelf": learner.shelf[:size]}
    for name, beliefs in (("sealed", learner.sealed.get()), ("current", learner.current)):
        arrays |= {f"{name}.{part}": array for part, array in beliefs.arrays().items()}
    record = msgspec.msgpack.encode(
        _Stored(
            settings=engine.settings,
            clock=state.clock,
            open_period=learner.window.open,
            series=state.series.keys,
            stated=[(*key, fields) for key, fields in state.series.stated.items()],
            categories=list(state.series.categories),
            spans=[span for spans in state.plans.spans.values() for span in spans],
            identities=state.identities.seen,
            sizes=learner.sizes,
            flagged=sorted(learner.flagged),
            reviews=learner.reviews,
            silent=learner.silent,
            notes=learner.recent.notes,
            books=state.stock.books,
            deliveries=state.suppliers.deliveries,
            delays=state.suppliers.delays,
            arrays=list(arrays),
        )
    )
    file.write(_MARKER + VERSION.to_bytes(2) + len(record).to_bytes(8))
    file.write(record)
    for array in arrays.values():
        np.lib.format.write_array(file, array, allow_pickle=False)


def read(file: IO[bytes]) -> Engine:
    stored, arrays = _open(file)
    engine = Engine(settings := stored.settings)
    state, size = engine.state, len(stored.series)

    state.clock = stored.clock
    if stored.clock is not None:
        state.learner.open(stored.open_period)
    state.series.stated = {(location, sku): fields for location, sku, fields in stored.stated}
    state.series.categories = {name: code for code, name in enumerate(stored.categories)}
    for key in stored.series:
        state.row(key)
    for span in stored.spans:
        state.plans.add(span)
    state.identities.seen = stored.identities
    state.ledger.stock[:size] = arrays["stock"]
    state.ledger.load(entries := arrays.pop("entries"), room=len(entries))
    state.ledger.archive.load(arrays)
    state.learner.sealed = SealedBeliefs(_beliefs("sealed.", settings, arrays))
    state.learner.current, state.learner.sizes = _beliefs("current.", settings, arrays), stored.sizes
    state.learner.sealed_shelf[:size], state.learner.shelf[:size] = arrays["sealed shelf"], arrays["current shelf"]
    state.series.columns["fractional"][:size] = sells_fractions(arrays["current shelf"])
    state.learner.flagged, state.learner.silent = set(stored.flagged), stored.silent
    state.learner.reviews = stored.reviews
    state.learner.tallies.load(arrays)
    state.learner.recent.load(stored.notes, arrays)
    state.stock.books = stored.books
    state.suppliers.deliveries, state.suppliers.delays = stored.deliveries, stored.delays
    state.suppliers.outdated = True
    state.reconsider(state.all_rows(), past=False)
    return engine


def dump(engine: Engine) -> bytes:
    write(engine, buffer := io.BytesIO())
    return buffer.getvalue()


def load(data: bytes) -> Engine:
    return read(io.BytesIO(data))


def _beliefs(prefix: str, settings: Settings, arrays: dict[str, Any]) -> Beliefs:
    parts = {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
    return Beliefs.from_arrays(settings.model, settings.period_days, parts)


def _open(file: IO[bytes]) -> tuple[_Stored, dict[str, Any]]:
    if file.read(len(_MARKER)) != _MARKER:
        raise InputError("the stored state is not a restock snapshot")
    if (version := int.from_bytes(file.read(2))) != VERSION:
        raise InputError(f"the stored state has format {version}, and this restock reads {VERSION}: upgrade restock")
    try:
        stored = msgspec.msgpack.decode(file.read(int.from_bytes(file.read(8))), type=_Stored)
        return stored, {name: np.lib.format.read_array(file, allow_pickle=False) for name in stored.arrays}
    except (ValueError, EOFError) as error:
        raise InputError(f"the stored state is damaged: {error}") from None
