"""Faults that users of Faust, aiokafka and Quix Streams have reported. docs/exactly-once.md lists the reports."""

import sys
import time

import pytest
from aiokafka import TopicPartition
from aiokafka.errors import MessageSizeTooLargeError, OffsetOutOfRangeError
from confluent_kafka.admin import ConfigResource
from fastapi import HTTPException

from restock.bus import topics
from restock.bus.connection import Kafka
from restock.bus.producer import open_producer
from restock.contract.errors import InputError
from restock.contract.events import Count
from restock.contract.settings import Settings
from restock.runtime import shard
from restock.runtime.commit import Committer
from restock.web.publisher import Publisher
from tests.live.rig import PATIENCE, count, eventually

FAILING_AGENT = """
from restock.cli.main import main
from restock.runtime import shard
shard.Shard.applying = lambda *_: (1 / zero for zero in [0])
main()
"""
SHARDS_UNLISTED_AT_FIRST = """
from faust.assignor.partition_assignor import PartitionAssignor
from restock.cli.main import main
assign = PartitionAssignor.assign
def assign_without_shards(self, cluster, members):
    PartitionAssignor.assign = assign
    cluster._partitions = {topic: found for topic, found in cluster._partitions.items() if "shards" not in topic}
    return assign(self, cluster, members)
PartitionAssignor.assign = assign_without_shards
main()
"""
IMPATIENT_FAUST = """
from faust.types.settings import Settings
from restock.cli.main import main
Settings.broker_max_poll_interval.default = 1.0
main()
"""


@pytest.fixture
def kafka(services, live):
    return Kafka(services[0], live.prefix)


def test_an_agent_that_raises_ends_the_worker_and_its_events_stay_to_be_read(live):
    live.create("events")
    live.send(count("tea", 1))
    worker = live.worker(command=(sys.executable, "-c", FAILING_AGENT))
    assert worker.process.wait(PATIENCE) == 1 and "ZeroDivisionError" in worker.log.read_text()
    assert live.offsets() == ([0], [1])


def test_a_worker_outlasts_fausts_poll_interval_and_ignores_its_variables(live):
    others = {"BROKER_MAX_POLL_INTERVAL": "1", "APP_DATADIR": str(live.folder / "no" / "such")}
    worker = live.worker(command=(sys.executable, "-c", IMPATIENT_FAUST), **others).ready()
    time.sleep(3)
    live.send(count("tea", 1))
    eventually(live.caught_up, "the count to be committed", 15)
    assert worker.get("/ready")


def test_shards_that_a_starting_broker_did_not_list_are_handed_out_soon_after(live):
    worker = live.worker(command=(sys.executable, "-c", SHARDS_UNLISTED_AT_FIRST)).ready()
    live.send(count("tea", 1))
    eventually(live.caught_up, "the count to be committed", 20)
    assert "Ignoring missing topic" in worker.log.read_text()


async def test_events_deleted_before_they_were_read_are_never_skipped(live, kafka):
    counts = await live.log.prepare()
    created = await shard.create(live.log, 0, 1, Settings())
    async with live.log.own(0) as ownership:
        await Committer(live.log, ownership, counts).commit(created, with_snapshot=True)
    live.send(count("tea", 1), count("tea", 2))
    (place,) = live.partitions("events")
    place.offset = 1
    live.admin.delete_records([place])[place].result()

    with pytest.raises(OffsetOutOfRangeError):
        async with live.log.reader(created.place, created.offset) as reader:
            await reader.fetch(60)
    with pytest.raises(InputError, match="events have been deleted"):
        await shard.restore(live.log, 0)


async def test_the_state_topic_is_never_left_compacted(live, kafka):
    live.create("state", **{"cleanup.policy": "compact"})
    async with kafka.admin() as admin:
        await topics.ensure(admin, kafka, [kafka.names.state], 1)
    topic = ConfigResource("topic", kafka.names.state)
    assert eventually(
        lambda: live.admin.describe_configs([topic])[topic].result()["cleanup.policy"].value == "delete", "the policy"
    )


async def test_nothing_can_be_written_to_the_topic_that_faust_recovers_from(kafka):
    async with kafka.admin() as admin:
        await topics.ensure(admin, kafka, [kafka.names.shards], 1)
    async with open_producer(kafka) as producer:
        with pytest.raises(MessageSizeTooLargeError):
            await producer.send_and_wait(kafka.names.shards, b"")


async def test_the_server_replaces_a_producer_whose_sequence_the_broker_refuses(live, kafka, caplog):
    publisher = Publisher(live.log)
    await publisher.send([Count(sku="tea", on_hand=1)])
    async with publisher._producer.use() as events:
        events._appender._producer._txn_manager.increment_sequence_number(TopicPartition(kafka.names.events, 0), 3)

    with pytest.raises(HTTPException, match="503"):
        await publisher.send([Count(sku="tea", on_hand=2)])
    await publisher.send([Count(sku="tea", on_hand=2)])
    await publisher.close()
    assert "OutOfOrderSequenceNumber" in caplog.text
    assert [event["on_hand"] for event in live.read("events")] == [1, 2]
