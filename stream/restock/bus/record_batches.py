"""Reading Kafka's record batches in a compiled loop, so that a till's sale needs no object for its record.

The layout is at https://kafka.apache.org/documentation/#recordbatch
"""

import struct
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import google_crc32c
import numpy as np
from aiokafka import codec
from aiokafka.errors import CorruptRecordException
from aiokafka.record.util import decode_varint

from restock.contract.arrays import Bools, Ints, Table, compiled
from restock.contract.decoding import MAX_EVENT_BYTES, Lines
from restock.runtime.records import LOG_APPEND_TIME, Columns, Fetched, Headers, Logged

_HEAD = struct.Struct(">qi5xIh4xqq14xi")
_AFTER_LENGTH, _AFTER_CRC = 12, 21
_CODEC_BITS, _TIME_TYPE_BIT = 0b111, 3
_DECOMPRESS: dict[int, Callable[[bytes], Any]] = dict(
    enumerate([codec.gzip_decode, codec.snappy_decode, codec.lz4_decode, codec.zstd_decode], 1)
)
_FOUND = np.dtype(
    [(name, "i8") for name in ("offset", "timestamp", "timestamp_type")]
    + [(name, "i8", 2) for name in ("key", "value", "headers")]  # start and stop; a null stops before it starts
)
_OPENS, _CLOSES, _NEWLINE = b"{}\n"


class RecordBatch(NamedTuple):
    data: memoryview
    asked_for: int
    """The offset that was fetched from. The batch may begin before it."""
    first_offset: int
    crc: int
    attributes: int
    first_time: int
    append_time: int
    size: int
    """How many records it has."""

    @classmethod
    def at_start_of(cls, received: memoryview, asked_for: int) -> "RecordBatch":
        first_offset, length, *rest = _HEAD.unpack_from(received)
        return cls(received[: _AFTER_LENGTH + length], asked_for, first_offset, *rest)

    def is_intact(self) -> bool:
        return bool(google_crc32c.value(np.frombuffer(self.data[_AFTER_CRC:], np.uint8)) == self.crc)

    def records(self) -> memoryview | bytes:
        body, compression = self.data[_HEAD.size :], self.attributes & _CODEC_BITS
        return _DECOMPRESS[compression](bytes(body)) if compression else body


class KafkaRecords(Fetched):
    def __init__(self, data: bytes, found: Table) -> None:
        self._data, self._found = data, found
        self.offsets: Ints = found["offset"]

    @classmethod
    def read(cls, batches: Sequence[RecordBatch]) -> "KafkaRecords":
        """The records of one or more batches of one fetch."""
        data, heads = b"".join([batch.records() for batch in batches]), np.array([batch[2:] for batch in batches])
        found = np.empty(sum(batch.size for batch in batches), _FOUND)
        if not _find_records(np.frombuffer(data, np.uint8), heads, found):
            raise CorruptRecordException(f"the records from offset {batches[0].first_offset} do not fit their batch")
        return cls(data, found[found["offset"].searchsorted(batches[0].asked_for) :])

    def split(self, size: int) -> tuple["KafkaRecords", "KafkaRecords"]:
        return KafkaRecords(self._data, self._found[:size]), KafkaRecords(self._data, self._found[size:])

    def __len__(self) -> int:
        return len(self._found)

    @cached_property
    def whole(self) -> list[Logged]:
        found = self._found
        keys, values, headers = (self._cut(found[name]) for name in ("key", "value", "headers"))
        offsets, times, time_types = (found[name].tolist() for name in ("offset", "timestamp", "timestamp_type"))
        return list(map(Logged, offsets, times, keys, values, map(_headers, headers), time_types))

    @cached_property
    def columns(self) -> Columns | None:
        data, found = np.frombuffer(self._data, np.uint8), self._found
        if not len(found) or (found["timestamp_type"] != LOG_APPEND_TIME).any():
            return None
        size = _as_lines(data, found, lines := np.empty(len(data), np.uint8))
        values = Lines(lines[:size].data, len(found)) if size else [each or b"" for each in self._cut(found["value"])]
        runs = np.flatnonzero(_new_headers(data, found))
        headers = list(map(_headers, self._cut(found["headers"][runs])))
        return Columns(values, found["timestamp"], self.offsets, headers, np.diff(runs, append=len(found)))

    def _cut(self, spans: Ints) -> list[Any]:
        data = self._data
        return [data[start:stop] if stop >= start else None for start, stop in zip(*spans.T.tolist(), strict=True)]


NO_RECORDS = KafkaRecords(b"", np.empty(0, _FOUND))


@lru_cache(maxsize=16)
def _headers(data: bytes) -> Headers:
    """A broker accepts a name that is not UTF-8. It is read as some other name, and ignored like any unknown one."""
    parts = _sized_parts(data)
    return tuple(((name or b"").decode(errors="replace"), value) for name, value in zip(parts, parts, strict=True))


def _sized_parts(data: bytes) -> Iterator[Any]:
    _, at = decode_varint(data, 0)
    while at < len(data):
        size, at = decode_varint(data, at)
        yield data[at : at + size] if size >= 0 else None
        at += max(size, 0)


@compiled
def _varint(data: Table, at: int) -> tuple[int, int]:
    """A signed number of one or more bytes, and the place after it. It reads nothing past the end."""
    value = shift = 0
    while 0 <= at < len(data):
        byte, at = int(data[at]), at + 1
        value, shift = value | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            break
    return (value >> 1) ^ -(value & 1), at


@compiled
def _find_records(data: Table, heads: Ints, found: Table) -> bool:
    """Fill `found` from batches' records, laid end to end. Return whether each ends where it says that it does."""
    at = index = 0
    for first_offset, _, attributes, first_time, append_time, size in heads:
        for _ in range(size):
            record, index = found[index], index + 1
            length, at = _varint(data, at)
            end = at + length
            delay, at = _varint(data, at + 1)
            step, at = _varint(data, at)
            record["offset"], record["timestamp_type"] = first_offset + step, attributes >> _TIME_TYPE_BIT & 1
            record["timestamp"] = append_time if record["timestamp_type"] == LOG_APPEND_TIME else first_time + delay
            for span in (record["key"], record["value"]):
                length, at = _varint(data, at)
                span[0], span[1], at = at, at + length, at + max(length, 0)
            if not 0 <= record["value"][0] <= at < end <= len(data):
                return False
            record["headers"][0], record["headers"][1], at = at, end, end
    return at == len(data)


@compiled
def _as_lines(data: Table, found: Table, lines: Table) -> int:
    """Copy the values to `lines`, and return their size. 0 if they are not as `Lines` needs them."""
    size = 0
    for record in found:
        value, line = data[record["value"][0] : record["value"][1]], lines[size:]
        if not (1 < len(value) <= MAX_EVENT_BYTES and value[0] == _OPENS and value[-1] == _CLOSES):
            return 0
        for at in range(len(value)):
            line[at] = value[at]
        line[len(value)] = _NEWLINE
        size += len(value) + 1
    breaks = 0
    for at in range(size):
        breaks += lines[at] == _NEWLINE
    return size if breaks == len(found) else 0


@compiled
def _new_headers(data: Table, found: Table) -> Bools:
    """By record: whether its headers differ from those of the one before."""
    differs, before = np.zeros(len(found), np.bool_), data[:0]
    for index, record in enumerate(found):
        headers = data[record["headers"][0] : record["headers"][1]]
        differs[index] = len(headers) != len(before)
        for at in range(min(len(headers), len(before))):
            differs[index] |= headers[at] != before[at]
        before = headers
    return differs
