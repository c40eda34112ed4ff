"""One partition's engine: brought back from the log, then fed records."""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any

from restock.contract.decisions import Rejection
from restock.contract.errors import InputError
from restock.contract.events import Event, Signal, Traded, encode, sku_of
from restock.contract.redaction import used_fields
from restock.contract.settings import Settings
from restock.engine import snapshot
from restock.engine.calendar import DAY, SEAL_DAYS
from restock.engine.shard import Engine, Outcome
from restock.runtime import stored
from restock.runtime.log import Log, source_of, until
from restock.runtime.records import SPREAD, Logged, Place, Record, owner, partition_of
from restock.runtime.routing import Router, Sorted, arrived
from restock.runtime.stored import Header, Journal, Progress
from restock.runtime.streams import DECISIONS, EVENTS, FIGURES, JOURNALLED, STATE
from restock.views.figures import figures

CAUSE_CHARACTERS = 2000
"""A rejection's cause is cut to this, since it may quote a value of any length."""
_FIGURES_EVERY = timedelta(42)
"""How often figures are written while a history is learned: before any week has left the engine's memory."""
_START_AFRESH = "Restore it from a backup, or start afresh with history, stock and open orders"


@dataclass
class Uncommitted:
    records: int = 0
    decisions: defaultdict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))
    """By stream."""
    journal: Journal = field(default_factory=stored.new_journal)
    rejections: list[Rejection] = field(default_factory=list)
    forwards: list[tuple[int, Record]] = field(default_factory=list)


class Shard:
    def __init__(self, log: Log, partition: int, engine: Engine, header: Header, progress: Progress) -> None:
        self.place, self.engine, self.header = Place(EVENTS, partition), engine, header
        self.offset, self.live = progress.offset, progress.live
        self.uncommitted = Uncommitted()
        self._figured: tuple[int, date] | None = None
        """The identity of the engine whose figures were last written, and its open period then."""
        self.history_batches = 0
        """Since it was restored."""
        self.debt = 0
        """Roughly what a restore would have to do again since the last snapshot, in events."""
        self._source = source_of(log, self.place)
        self.router = Router(partition, self.partitions, header.born, header.names_checked_from)

    @property
    def partitions(self) -> int:
        return self.header.routing[-1][1]

    def configure(self, settings: Settings) -> None:
        """Take on new settings.

        Raise `InputError` for a change that needs a rebuild, unless the shard has had no event.
        """
        if self.engine.clock is None:
            self.engine = _new_engine(settings)
        self.engine.reconfigure(settings)

    def applying(self, records: Sequence[Logged]) -> Iterator[None]:
        """Apply records, and gather their decisions for the next commit. It yields as each day begins."""
        taken, done = self._take(records), self.uncommitted
        for _ in self.engine.applying(taken.batch, outcome := Outcome()):
            if self._figured is None or self.engine.opens - self._figured[1] >= _FIGURES_EVERY:
                self.note_figures()
            yield
        self.live |= taken.live
        self.history_batches += taken.history
        done.records += len(records)
        done.forwards += taken.forwards
        for kind in DECISIONS:
            done.decisions[kind.stream] += getattr(outcome, kind.attribute)
        for name in JOURNALLED:
            done.journal[name] += getattr(outcome, name)
        self.reject(outcome.rejected, taken.rejected)
        self.tell_others(outcome.traded)
        for arrival, use in outcome.uses:
            sku = sku_of(use) or ""
            record = sku.encode(), encode(use), arrived(arrival, taken.live)
            done.forwards.append((partition_of(sku, self.partitions), record))

    def note_figures(self) -> None:
        """Add the overview's figures to the next commit, if a period has closed or the engine has changed since."""
        engine, last = self.engine, self._figured
        if engine.clock is not None and last != (id(engine), engine.opens):
            since = last[1] - timedelta(SEAL_DAYS) if last and last[0] == id(engine) else date.min
            self.uncommitted.decisions[FIGURES.stream].append(figures(engine, self.place.partition, since))
            self._figured = id(engine), engine.opens

    def reject(self, events: list[tuple[int, str, Event]], unread: Sequence[tuple[int, str, bytes]] = ()) -> None:
        """Add rejections to the next commit, each as (offset, cause, event) or, if `unread`, with its bytes."""
        self.uncommitted.rejections += [
            Rejection(self._source, line, cause[:CAUSE_CHARACTERS], used_fields(value))
            for line, cause, value in sorted([*unread, *((at, why, encode(each)) for at, why, each in events)])
        ]

    def tell_others(self, notices: list[Traded]) -> None:
        others = [other for other in range(self.partitions) if other != self.place.partition]
        self.uncommitted.forwards += [(other, self.signal(each)) for other in others for each in notices]

    def signal(self, event: Signal, key: bytes | None = None) -> Record:
        """A record for one partition that moves its clock no further than this shard's."""
        return key, encode(event), (*arrived(self.engine.clock or 0, self.live), (SPREAD, b"%d" % self.partitions))

    def recover(self, records: Sequence[Logged], journal: Journal) -> None:
        self.engine.recover(self._take(records).batch, **journal)

    def _take(self, records: Sequence[Logged]) -> Sorted:
        taken = self.router.sort(records)
        self.engine.own_only(owner(self.place.partition, self.partitions))
        self.debt += len(records)
        if arrivals := taken.batch.arrivals:
            days = arrivals[-1] // DAY - (self.engine.clock or arrivals[0]) // DAY
            self.debt += max(0, days) * len(self.engine.series)
        return taken

    def tick_is_due(self, now: int) -> bool:
        """Whether a day has begun, or a check has fallen due, with no event to say so.

        Never while it has only history.
        """
        return self.live and self.engine.clock is not None and now >= self.engine.next_turn


def _new_engine(settings: Settings) -> Engine:
    (engine := Engine(settings)).go_live()
    return engine


async def restore(log: Log, partition: int, on_progress: Callable[[], None] = lambda: None) -> Shard | None:
    """The shard as of its last commit, under the settings it had then. None if it has never committed."""
    with tempfile.TemporaryFile() as file:
        if (state := await stored.read(log, partition, file)) is None:
            return None
        shard = Shard(log, partition, snapshot.read(file), state.header, state.progress)
    (held,) = await log.extents([shard.place])
    if not held.start <= state.header.offset <= state.progress.offset <= held.stop:
        raise InputError(
            f"{source_of(log, shard.place)} holds offsets {held.start} to {held.stop}, but its shard needs "
            f"{state.header.offset} to {state.progress.offset}: events have been deleted. {_START_AFRESH}"
        )
    async with log.reader(shard.place, state.header.offset) as reader:
        async for records in until(reader, state.progress.offset):
            shard.recover(records, state.journal)
            on_progress()
    return shard


async def create(log: Log, partition: int, partitions: int, settings: Settings) -> Shard:
    """A shard that will start from the first record of its partition."""
    offset, _ = (await log.committed()).get(partition, (0, None))
    if offset:
        raise InputError(
            f"{source_of(log, Place(STATE, partition))} is empty, though decisions have been made from that "
            f"partition's events. Starting again would repeat every trigger. {_START_AFRESH}"
        )
    (held,) = await log.extents([Place(EVENTS, partition)])
    header = stored.new_header(held.start, partitions)
    return Shard(log, partition, _new_engine(settings), header, Progress(held.start, live=False))
