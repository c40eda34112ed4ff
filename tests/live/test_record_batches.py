"""Kafka's record batches are read as aiokafka reads them."""

import json
import struct

import pytest
from aiokafka.errors import CorruptRecordException
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.memory_records import MemoryRecords
from hypothesis import given, settings
from hypothesis import strategies as st

from restock.bus.record_batches import KafkaRecords, RecordBatch
from restock.contract.decoding import MAX_EVENT_BYTES
from restock.runtime.records import ARRIVAL, FIRST_ARRIVAL, Logged
from restock.runtime.routing import Router
from tests.live.rig import sale

NOW = 1_700_000_000_000
BYTES = st.none() | st.binary(max_size=300)
RECORDS = st.lists(
    st.tuples(st.integers(-(10**9), 10**9), BYTES, BYTES, st.lists(st.tuples(st.text(max_size=5), BYTES), max_size=2)),
    min_size=1,
    max_size=8,
)


def built(records, first_offset=0, codec=0, by_the_log=True):
    """A batch of (delay, key, value, headers) whose offsets go in twos, as in a compacted topic."""
    builder = DefaultRecordBatchBuilder(2, codec, 0, -1, -1, -1, 1 << 22)
    for number, (delay, key, value, headers) in enumerate(records):
        builder.append(2 * number, NOW + delay, key, value, headers)
    data = bytearray(builder.build())
    struct.pack_into(">q", data, 0, first_offset)
    data[22] |= 8 * by_the_log
    return bytes(data)


def read(*batches, start=0):
    return KafkaRecords.read([RecordBatch.at_start_of(memoryview(each), start) for each in batches])


@settings(deadline=None)
@given(st.lists(st.tuples(RECORDS, st.integers(0, 4), st.booleans()), min_size=1, max_size=3), st.integers(0, 20))
def test_every_field_is_as_aiokafka_reads_it(described, start):
    batches = [built(records, 100 * n, codec, by_the_log) for n, (records, codec, by_the_log) in enumerate(described)]
    expected = [
        Logged(each.offset, each.timestamp, each.key, each.value, tuple(each.headers), each.timestamp_type)
        for batch in batches
        for each in MemoryRecords(batch).next_batch()
        if each.offset >= start
    ]
    assert list(read(*batches, start=start)) == expected


TEA, MILK = (json.dumps(sale(sku, "1")).encode() for sku in ("tea", "milk"))


@pytest.mark.parametrize("by_the_log", [True, False])
@pytest.mark.parametrize(
    "values",
    [
        [TEA, MILK],
        [TEA + b"\n", json.dumps(sale("milk", "1"), indent=2).encode()],
        [TEA + b"\n" + MILK, None],
        [TEA[:20], TEA[20:]],
        [b"", MILK],
        [TEA + MILK, b"{}"],
        [TEA + MILK[:-1] + b',"note":"}', b'{"}'],
        [TEA + MILK[:-1] + b',"more":[{}', b"{}]}"],
        [TEA[:-1] + b',"loaction":"east"}', MILK],
        [TEA[:-1] + b',"note":"' + b"x" * MAX_EVENT_BYTES + b'"}', MILK],
    ],
    ids=lambda values: str(len(values[0])),
)
def test_values_are_sorted_alike_with_and_without_an_object_for_each(values, by_the_log):
    taken = sorted_both_ways([(0, None, value, []) for value in values], by_the_log)
    assert len(taken.batch.events) + len(taken.rejected) == 2


ARRIVALS = [b"%d" % (NOW * 1000 + delay) for delay in (-7, -8, 9)] + [b"9" * 19, b"17", b"soon", None]
HEADERS = st.lists(st.tuples(st.sampled_from([ARRIVAL, FIRST_ARRIVAL, "till"]), st.sampled_from(ARRIVALS)), max_size=2)


@settings(deadline=None)
@given(st.lists(st.tuples(HEADERS, st.integers(1, 3)), min_size=1, max_size=4))
def test_headers_are_read_alike_with_and_without_an_object_for_each(runs):
    sorted_both_ways([(0, None, TEA, headers) for headers, length in runs for _ in range(length)])


def sorted_both_ways(described, by_the_log=True):
    records, router = read(built(described, by_the_log=by_the_log)), Router(0, 1, born=(NOW - 5) * 1000)
    together, each = router.sort(records), router.sort(list(records))
    assert list(map(list, together.batch)) == list(map(list, each.batch))
    assert (together.rejected, together.live, together.history) == (each.rejected, each.live, each.history)
    return each


def test_a_changed_byte_is_noticed():
    data = built([(0, b"tea", TEA, [])], by_the_log=False)
    assert RecordBatch.at_start_of(memoryview(data), 0).is_intact()
    assert not RecordBatch.at_start_of(memoryview(data.replace(b"tea", b"tee")), 0).is_intact()


@pytest.mark.parametrize("stated", [1, 3, 1000])
def test_a_batch_with_a_wrong_number_of_records_is_refused(stated):
    data = bytearray(built([(0, None, TEA, []), (0, None, MILK, [])]))
    struct.pack_into(">i", data, 57, stated)
    with pytest.raises(CorruptRecordException):
        read(data)
