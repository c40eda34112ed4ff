"""Records as the log file keeps them: those of one write together, as compressed MessagePack."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby

import cramjam
import numpy as np
from msgspec import msgpack

from restock.runtime.log import FETCH_RECORDS
from restock.runtime.records import BATCH_BYTES, Columns, Fetched, Logged, Record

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
    def columns(self) -> Columns | None:
        if not self._records:
            return None
        starts, sizes, times = np.array(self._spans).T
        offsets = np.arange(len(self)) + (starts - (sizes.cumsum() - sizes)).repeat(sizes)
        runs = [(headers, len(list(run))) for headers, run in groupby([each[2] for each in self._records])]
        headers, lengths = zip(*runs, strict=True)
        values = [each[1] for each in self._records]
        return Columns(values, times.repeat(sizes), offsets, list(headers), np.array(lengths))
