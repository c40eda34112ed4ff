"""A restore reads the log in other cuts than the first reading did, and must see the same events."""

import json

import pytest

from restock.contract.decoding import MAX_EVENT_BYTES
from restock.local.batches import LocalRecords, pack
from restock.runtime.records import Logged
from restock.runtime.routing import Router
from tests.live.rig import sale

ODD = [
    sale("tea", "1"),
    sale("tea", "1", time="noon"),
    sale("tea", "1", note="x" * MAX_EVENT_BYTES),
    sale("elsewhere", "1"),
    {"sku": "tea", "id": "untyped", "quantity": 1},
    {"type": "order", "sku": "tea", "order_id": "1", "quantity": 1, "due": "0001-01-01"},
    {"type": "closure", "start": "2026-12-25", "end": "2026-12-25"},
]


def records(*values):
    return [
        Logged(offset, 1_700_000_000_000, None, json.dumps(value).encode(), ()) for offset, value in enumerate(values)
    ]


def fetched(*batches):
    found = LocalRecords()
    for first, *rest in batches:
        ((_, packed),) = pack((record.key, record.value, record.headers) for record in (first, *rest))
        found.add(first.offset, first.timestamp, packed, first.offset)
    return found


def test_each_batch_of_a_fetch_keeps_its_own_time_and_offsets():
    first, second, third = records(*(sale("tea", id) for id in "123"))
    third.timestamp, third.offset = 1_700_000_005_000, 7
    batch = Router(0, 1, born=1_700_000_001_000_000).sort(fetched([first, second], [third])).batch
    assert list(batch.arrivals) == [1_700_000_000_000_000, 1_700_000_000_000_000, 1_700_000_005_000_000]
    assert list(batch.lines) == [0, 1, 7]


def test_a_producers_own_time_is_believed_only_from_before_the_shard_first_ran():
    early, late = records(sale("tea", "1"), sale("tea", "2"))
    early.timestamp_type = late.timestamp_type = 0
    late.timestamp = 1_700_000_005_000
    batch = Router(0, 1, born=1_700_000_001_000_000).sort([early, late]).batch
    assert list(batch.arrivals) == [1_700_000_000_000_000, 1_700_000_001_000_000]


def test_an_arrival_in_milliseconds_is_rejected_and_moves_no_clock():
    (record,) = records(sale("tea", "1"))
    record.headers = (("restock-arrival", b"1700000000000"),)
    taken = Router(0, 1, born=0).sort([record])
    assert taken.batch.events == [] and "microseconds" in taken.rejected[0][1]


@pytest.mark.parametrize("partitions", [1, 2, 3])
@pytest.mark.parametrize("odd", range(len(ODD)))
def test_a_records_fate_does_not_depend_on_those_fetched_with_it(odd, partitions):
    record, junk = records(ODD[odd], "junk")
    intake = Router(0, partitions, born=0)
    alone, together = intake.sort(fetched([record])), intake.sort([record, junk])
    assert list(map(list, alone.batch)) == list(map(list, together.batch))
    assert (alone.forwards, alone.live) == (together.forwards, together.live)
    assert alone.rejected == together.rejected[:-1]
