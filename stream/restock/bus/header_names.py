"""Reading past a header whose name is not UTF-8.

A broker accepts one from any producer. aiokafka raises at it, and drops the records fetched with it, at each attempt.
Here such a name becomes question marks, so it is ignored like any other header that restock does not know.
"""

import struct
from collections.abc import Callable, Iterator
from typing import Any

from aiokafka import AIOKafkaConsumer, codec
from aiokafka.protocol.fetch import FetchRequest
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


def tolerate(consumer: AIOKafkaConsumer) -> None:
    """Mend what this consumer fetches from now on, and no other. Each record is then read twice."""
    send = consumer._client.send

    async def send_and_mend(node: int, request: object, **options: object) -> Any:
        response = await send(node, request, **options)
        if isinstance(request, FetchRequest):
            response.topics = [
                (topic, [(*about, b"".join(_batches(fetched or b""))) for *about, fetched in partitions])
                for topic, partitions in response.topics
            ]
        return response

    consumer._client.send = send_and_mend


def _batches(fetched: bytes) -> Iterator[bytes]:
    """Yield each record batch, with any bad header name mended.

    One with a wrong checksum is left for aiokafka to refuse.
    """
    batches, end = MemoryRecords(fetched), 0
    while batch := batches.next_batch():
        start, end = end, end + _AFTER_LENGTH + struct.unpack_from(">i", fetched, end + _LENGTH)[0]
        try:
            if batch.validate_crc():
                list(batch)
        except UnicodeDecodeError:
            yield _mended(fetched[start:end])
        else:
            yield fetched[start:end]
    yield fetched[end:]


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
