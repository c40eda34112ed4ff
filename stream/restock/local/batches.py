"""Records as the log file keeps them: those of one write together, as compressed MessagePack."""

from collections.abc import Iterable, Iterator

import cramjam
from msgspec import Struct, msgpack

from restock.runtime.log import FETCH_RECORDS
from restock.runtime.records import BATCH_BYTES, LOG_APPEND_TIME, Headers, Record

_decode = msgpack.Decoder(list[tuple[bytes | None, bytes, tuple[tuple[str, bytes], ...]]]).decode


class Unpacked(Struct, gc=False):
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Headers
    timestamp_type: int = LOG_APPEND_TIME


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


def unpack(first: int, time: int, packed: bytes) -> list[Unpacked]:
    records = _decode(memoryview(cramjam.zstd.decompress(packed)))
    return [Unpacked(offset, time, *record) for offset, record in enumerate(records, first)]
