"""Reading past a header whose name is not UTF-8.

A broker accepts one from any producer. aiokafka raises at it, and drops the records fetched with it, at each attempt.
Here such a name becomes question marks, so it is ignored like any other header that restock does not know.
"""

import struct
from collections.abc import Callable, Iterator

from aiokafka import ConsumerRecord, codec
from aiokafka.consumer import fetcher
from aiokafka.record.memory_records import MemoryRecords
from aiokafka.record.util import calc_crc32c, decode_varint

# Places in a batch, from https://kafka.apache.org/documentation/#recordbatch
_LENGTH, _AFTER_LENGTH, _CRC, _AFTER_CRC, _CODEC, _RECORDS = 8, 12, 17, 21, 22, 61
_CODEC_BITS = 0b111
_DECOMPRESS: list[Callable[[bytes], bytes]] = [
    bytes,
    codec.gzip_decode,
    codec.snappy_decode,
    codec.lz4_decode,
    codec.zstd_decode,
]


def tolerate() -> None:
    """For every consumer in this process, since aiokafka has no hook for one. Ordinary records are read as before."""
    fetcher.MemoryRecords, fetcher.PartitionRecords = _Batches, _Records


class _Batches:
    """Keeps the bytes that were fetched, which aiokafka's own class does not give back."""

    def __init__(self, fetched: bytes) -> None:
        self.fetched, batches = fetched, MemoryRecords(fetched)
        self.has_next, self.next_batch, self.size_in_bytes = batches.has_next, batches.next_batch, batches.size_in_bytes


class _Records(fetcher.PartitionRecords):  # type: ignore[misc]
    _records: _Batches
    _records_iterator: Iterator[ConsumerRecord]

    def __next__(self) -> ConsumerRecord:
        try:
            return next(self._records_iterator)
        except UnicodeDecodeError:
            self._records = _Batches(b"".join(_batches_from(self._records.fetched, self.next_fetch_offset)))
            self._records_iterator = self._unpack_records()
            return next(self._records_iterator)


def _batches_from(fetched: bytes, offset: int) -> Iterator[bytes]:
    """Mended, but for any with a wrong checksum, which is left for aiokafka to refuse."""
    batches, end = MemoryRecords(fetched), 0
    while batch := batches.next_batch():
        start, end = end, end + _AFTER_LENGTH + struct.unpack_from(">i", fetched, end + _LENGTH)[0]
        if batch.next_offset > offset:
            yield _mended(fetched[start:end]) if batch.validate_crc() else fetched[start:end]


def _mended(original: bytes) -> bytes:
    batch = bytearray(original[:_RECORDS] + _DECOMPRESS[original[_CODEC] & _CODEC_BITS](original[_RECORDS:]))
    batch[_CODEC] &= ~_CODEC_BITS
    for name in _names(batch):
        try:
            batch[name].decode()
        except UnicodeDecodeError:
            batch[name] = b"?" * (name.stop - name.start)
    struct.pack_into(">i", batch, _LENGTH, len(batch) - _AFTER_LENGTH)
    struct.pack_into(">I", batch, _CRC, calc_crc32c(batch[_AFTER_CRC:]))
    return bytes(batch)


def _names(batch: bytearray) -> Iterator[slice]:
    """Where each header's name is, in a batch that is not compressed."""
    at = _RECORDS

    def number() -> int:
        nonlocal at
        value, at = decode_varint(batch, at)
        return int(value)

    def sized() -> slice:
        nonlocal at
        size = max(number(), 0)  # -1 is null
        at += size
        return slice(at - size, at)

    while at < len(batch):
        for _ in ("length", "attributes", "time", "offset"):
            number()
        for _ in ("key", "value"):
            sized()
        for _ in range(number()):
            name, _value = sized(), sized()
            yield name
