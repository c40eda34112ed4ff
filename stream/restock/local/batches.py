"""Records as the log file keeps them: those of one write together, as compressed MessagePack."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import cramjam
import numpy as np
from msgspec import msgpack

from restock.runtime.log import FETCH_RECORDS
from restock.runtime.records import BATCH_BYTES, Fetched, Logged, Plain, Record

_decode = msgpack.Decoder(list[tuple[bytes | None, bytes, tuple[tuple[str, bytes], ...]]]).decode


def pack(records: Iterable[Record]) -> Iterator[tuple[int, bytes]]:
    """Batches that are each about one fetch, with the number of records in each."""
    batch, size = list[Record](), 0
    for record in records:
        batch.append(record)
        size += len(record[1])
        if size >= BATCH_BYTES / 2 or len(batch) == FETCH_RECORDS:
            yield _packed(batch)
            batch, size = [], 0
    if batch:
        yield _packed(batch)


def _packed(batch: list[Record]) -> tuple[int, bytes]:
    return len(batch), bytes(cramjam.zstd.compress(msgpack.encode(batch), level=1))


EMPTY = _packed([])[1]
"""A batch of no records, which stands for offsets that are skipped."""


def unpack(packed: bytes) -> Sequence[Record]:
    return _decode(memoryview(cramjam.zstd.decompress(packed)))


class LocalRecords(Fetched):
    def __init__(self) -> None:
        self._records: list[Record] = []
        self._spans: list[tuple[int, int, int]] = []
        """Of each batch: its first offset here, its number of records, and its time."""

    def add(self, first: int, time: int, packed: bytes, start: int) -> None:
        """Add a batch's records from the offset `start` on."""
        records = unpack(packed)[start - first :]
        self._records += records
        self._spans.append((start, len(records), time))

    def __len__(self) -> int:
        return len(self._records)

    @cached_property
    def whole(self) -> list[Logged]:
        places = ((offset, time) for start, size, time in self._spans for offset in range(start, start + size))
        return [Logged(offset, time, *record) for (offset, time), record in zip(places, self._records, strict=True)]

    @cached_property
    def plain(self) -> Plain | None:
        values = [value for _, value, headers in self._records if not headers]
        if not values or len(values) < len(self):
            return None
        starts, sizes, times = np.array(self._spans).T
        offsets = np.arange(len(values)) + (starts - (sizes.cumsum() - sizes)).repeat(sizes)
        return Plain.of(values, times.repeat(sizes), offsets)
