"""Sorting a partition's records into this shard's events, other shards' events and rejections.

The result depends on the records alone, so that a restore sees exactly the events that the first reading saw.
"""

from array import array
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from restock.contract.decoding import decode, decode_all
from restock.contract.errors import InputError
from restock.contract.events import Batch, Event, encode, sku_of
from restock.runtime.records import (
    ARRIVAL,
    FIRST_ARRIVAL,
    LOG_APPEND_TIME,
    SPREAD,
    Columns,
    Headers,
    Logged,
    Record,
    columns_of,
    partition_of,
)

_EARLIEST = 10**13
"""April 1970, in microseconds.

An earlier arrival was given in the wrong unit, and would start the clock decades back.
"""
_LATEST = 2**63 - 1


@dataclass
class Sorted:
    batch: Batch
    live: bool = False
    """At least one of the batch's events is not history."""
    history: bool = False
    """At least one of them is history."""
    forwards: list[tuple[int, Record]] = field(default_factory=list)
    """By the partition that each is for."""
    rejected: list[tuple[int, str, bytes]] = field(default_factory=list)
    """Offset, cause and value."""


@dataclass(frozen=True)
class Router:
    partition: int
    partitions: int
    born: int
    """When the shard first ran. Records from before then may bear the producer's time, which can be anything."""
    names_checked_from: int = 0
    """The offset from which an event with a near-miss field name is rejected."""

    def sort(self, records: Sequence[Logged]) -> Sorted:
        if not (columns := columns_of(records)):
            return self._sort_each(records, decode_all([record.value or b"" for record in records]))
        if (decoded := decode_all(columns.values)) and self._all_belong_here(decoded):
            with suppress(InputError):
                return _all_taken(decoded, columns)
        return self._sort_each(records, decoded)

    def _all_belong_here(self, events: list[Event]) -> bool:
        if self.partitions == 1:
            return True
        skus = set(map(sku_of, events))
        return all(sku is not None and partition_of(sku, self.partitions) == self.partition for sku in skus)

    def _sort_each(self, records: Sequence[Logged], decoded: list[Event] | None) -> Sorted:
        events: list[Event] = []
        arrivals: list[int] = []
        offsets: list[int] = []
        result = Sorted(Batch(events, arrivals, offsets))
        shared = self.partitions > 1
        headers: Headers = ()
        stated, live, spread = _read_headers(headers)
        for index, record in enumerate(records):
            arrival = record.timestamp * 1000
            if record.timestamp_type != LOG_APPEND_TIME and not _EARLIEST <= arrival < self.born:
                arrival = self.born
            try:
                check_names = record.offset >= self.names_checked_from
                event = decoded[index] if decoded else decode(record.value or b"", check_names)
                if record.headers != headers:  # In a history, most records have those of the one before.
                    (stated, live, spread), headers = _read_headers(record.headers), record.headers
            except InputError as cause:
                result.rejected.append((record.offset, str(cause), record.value or b""))
                continue
            if stated and stated < arrival:
                arrival = stated
            if shared:
                if (sku := sku_of(event)) is None:
                    result.forwards += self._copies(event, arrival, live, spread)
                elif (home := partition_of(sku, self.partitions)) != self.partition:
                    # Encoded afresh: with a header added, the record as it came might pass the broker's size limit.
                    result.forwards.append((home, (sku.encode(), encode(event), arrived(arrival, live))))
                    continue
            events.append(event)
            arrivals.append(arrival)
            offsets.append(record.offset)
            result.live |= live
            result.history |= not live
        return result

    def _copies(self, event: Event, arrival: int, live: bool, spread: int) -> list[tuple[int, Record]]:
        """Copies of an event with no SKU for the partitions that it has not reached.

        Partition 0 covers any added since.
        """
        if spread and self.partition:
            return []
        record = (None, encode(event), (*arrived(arrival, live), (SPREAD, b"%d" % self.partitions)))
        return [(other, record) for other in range(spread, self.partitions) if other != self.partition]


def _all_taken(events: list[Event], columns: Columns) -> Sorted:
    stated, live, _ = zip(*map(_read_headers, columns.headers), strict=True)
    latest = np.array([min(each or _LATEST, _LATEST) for each in stated]).repeat(columns.run_lengths)
    arrivals = array("q", np.minimum(columns.milliseconds * 1000, latest).tobytes())
    span = range(columns.offsets[0], columns.offsets[-1] + 1)
    offsets = span if len(span) == len(events) else columns.offsets.tolist()
    return Sorted(Batch(events, arrivals, offsets), live=any(live), history=not all(live))


def arrived(arrival: int, live: bool) -> Headers:
    return ((FIRST_ARRIVAL if live else ARRIVAL, b"%d" % arrival),)


def _read_headers(headers: Headers) -> tuple[int | None, bool, int]:
    """The arrival that they state, whether the event is live, and how many partitions it has been sent to."""
    arrival, live, spread = None, True, 0
    for name, value in headers:
        if name in (ARRIVAL, FIRST_ARRIVAL, SPREAD):
            if not (value and value.isdigit() and len(value) < 20):
                raise InputError(f"the header {name} must be a whole number in decimal digits")
            if name == SPREAD:
                spread = int(value)
            elif int(value) < _EARLIEST:
                raise InputError(f"the header {name} must be in microseconds since 1970")
            else:
                arrival, live = min(arrival or int(value), int(value)), name == FIRST_ARRIVAL
    return arrival, live, spread
