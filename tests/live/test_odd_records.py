"""Records that a broker accepts from any producer, and that no reader may stop at."""

import json
from datetime import UTC, datetime

import pytest
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.record import default_records

from restock.bus.client import connect
from restock.bus.connection import Kafka
from restock.bus.reader import extents, open_reader
from restock.contract.decisions import ApprovedOrder
from restock.contract.events import encode
from restock.runtime.handover import Claim, Sold, open_handover
from restock.runtime.log import until
from restock.runtime.routing import Router
from tests.live.rig import sale


class Latin1(str):
    """A header's name as a C or Go program may write it."""

    def encode(self, *_):
        return super().encode("latin-1")


NOT_UTF8 = [("till", b"7"), (Latin1("numéro"), b"\xff"), ("empty", None)]
JUNK = [(None, ()), (b"", ()), (b"\xff", NOT_UTF8), (b'{"sku": "\xff"}', ()), (b'{"x":' + b"[" * 9000, ())]


@pytest.fixture
def kafka(services, live, monkeypatch):
    """Producers get aiokafka's builder in Python, which lets a name encode itself."""
    builder = default_records._DefaultRecordBatchBuilderPy
    monkeypatch.setattr("aiokafka.producer.message_accumulator.DefaultRecordBatchBuilder", builder)
    return Kafka(services[0], live.prefix)


async def send_batch(producer, topic, records):
    batch = producer.create_batch()
    for value, headers in records:
        assert batch.append(key=None, value=value, timestamp=None, headers=list(headers))
    await (await producer.send_batch(batch, topic, partition=0))


async def read_events(kafka, start=0):
    place = TopicPartition(kafka.names.events, 0)
    (held,) = await extents(kafka, [place])
    async with open_reader(kafka, place, start) as reader:
        return [record async for records in until(reader, held.stop) for record in records]


@pytest.mark.parametrize("codec", [None, "gzip", "snappy", "lz4", "zstd"])
async def test_no_header_stops_the_reading_and_only_a_record_with_no_event_is_rejected(live, kafka, codec):
    live.create("events")
    tea = [json.dumps(sale("tea", str(number), note="so that it shrinks " * 20)).encode() for number in range(5)]
    batches = [[(tea[0], ())], [(tea[1], ()), (tea[2], NOT_UTF8), (None, NOT_UTF8), (tea[3], ())], [(tea[4], NOT_UTF8)]]
    async with AIOKafkaProducer(bootstrap_servers=kafka.broker, compression_type=codec) as producer:
        for batch in batches:
            await send_batch(producer, kafka.names.events, batch)

    records = await read_events(kafka)
    taken = Router(0, 1, born=0).sort(records)
    assert [event.id for event in taken.batch.events] == list("01234")
    assert [offset for offset, _, _ in taken.rejected] == [3]
    assert tuple(records[2].headers) == (("till", b"7"), ("num\ufffdro", b"\xff"), ("empty", None))
    assert list(map(repr, await read_events(kafka, start=3))) == list(map(repr, records[3:]))


async def test_aborted_records_stay_hidden_on_both_sides_of_a_header_that_is_not_utf8(live, kafka):
    live.create("events")
    async with AIOKafkaProducer(bootstrap_servers=kafka.broker, transactional_id=live.prefix) as producer:
        for number, headers in enumerate([(), (), (), NOT_UTF8, NOT_UTF8, (), ()]):
            await producer.begin_transaction()
            await send_batch(producer, kafka.names.events, [(b"%d" % number, headers)])
            await (producer.commit_transaction if number % 2 else producer.abort_transaction)()
    assert [record.value for record in await read_events(kafka)] == [b"1", b"3", b"5"]


async def test_the_clients_feed_passes_over_what_is_not_a_decision_and_logs_where_it_is(live, kafka, caplog):
    live.create("orders")
    now = datetime.now(UTC)
    order = ApprovedOrder("PO-1", now, "main", "tea", 6, None, None, now.date(), ())
    async with AIOKafkaProducer(bootstrap_servers=kafka.broker) as producer:
        await send_batch(producer, kafka.topic("orders"), [*JUNK, (encode(order), NOT_UTF8)])
    async with connect(kafka) as client, client.orders() as feed:
        assert await feed.poll(60) == [order]
        assert feed.positions == {0: len(JUNK) + 1}
    assert caplog.text.count(f"{kafka.topic('orders')}:0") == len(JUNK)


async def test_the_handover_passes_over_what_is_not_a_claim(live, kafka):
    live.create("handover")
    async with AIOKafkaProducer(bootstrap_servers=kafka.broker) as producer:
        await send_batch(producer, kafka.names.handover, [*JUNK, (encode(Claim("export", "main", 0, 10)), ())])
    async with open_handover(live.log) as handover:
        assert handover.claims.is_exported(Sold("main", "tea", 5))
