"""Events whose sales are already ledger entries, so a file's rows reach the compiled loop without being objects."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import overload

from restock.contract.arrays import Table
from restock.contract.events import Event
from restock.engine.series import Key


@dataclass(frozen=True)
class TableEvents(Sequence[Event]):
    """A batch of events. It makes the objects only for those that are asked for."""

    series: Sequence[Key]
    """The same object for every batch of one history, so that an engine looks each series up only once."""
    entries: Table
    """An `ENTRY` for each event. Its `row` is an index into `series`, or -1 where the event is not a sale."""
    ready: Mapping[int, Event]
    """By place in the batch: the events that an engine is likely to ask for, which are all but repeat sales."""
    whole: Callable[[], Sequence[Event]]
    """Every event of the batch. Call it only if there is no other way."""
    places: range
    """The part of the batch that this is."""

    def __len__(self) -> int:
        return len(self.places)

    @overload
    def __getitem__(self, index: int) -> Event: ...
    @overload
    def __getitem__(self, index: slice) -> "TableEvents": ...
    def __getitem__(self, index: int | slice) -> "Event | TableEvents":
        if isinstance(index, slice):
            return replace(self, entries=self.entries[index], places=self.places[index])
        return self.ready.get(self.places[index]) or self.whole()[self.places[index]]

    def __iter__(self) -> Iterator[Event]:
        return map(self.whole().__getitem__, self.places)
