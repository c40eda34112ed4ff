"""Taking Kafka's record batches whole.

For each record, aiokafka builds a `ConsumerRecord` in Python, which costs as much as all that the engine does with a
sale. Here it is shown each batch as a single record. It still refuses a damaged batch, and drops an aborted one.
"""

from collections import OrderedDict
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from aiokafka import AIOKafkaConsumer
from aiokafka.consumer.fetcher import FetchResult
from aiokafka.protocol.fetch import FetchRequest

from restock.bus.record_batches import RecordBatch


def take_whole_batches(consumer: AIOKafkaConsumer) -> None:
    """From now on, the `value` of each record that this consumer returns is a tuple of one `RecordBatch`."""
    send, results = consumer._client.send, _Results()

    async def send_and_keep(node: int, request: object, **options: object) -> Any:
        response = await send(node, request, **options)
        if isinstance(request, FetchRequest):
            results.received = {(topic, each[0]): each[-1] for topic, parts in response.topics for each in parts}
        return response

    consumer._client.send, consumer._fetcher._records = send_and_keep, results


class _Results(OrderedDict[Any, Any]):
    received: dict[tuple[str, int], bytes]
    """By partition, of the response that aiokafka is now sharing out. Its own objects do not show their bytes."""

    def __setitem__(self, partition: Any, result: Any) -> None:
        if isinstance(result, FetchResult):
            records = result._partition_records
            records._records = _Batches(records._records, self.received.pop(partition), records.next_fetch_offset)
        super().__setitem__(partition, result)


class _Batches:
    def __init__(self, batches: Any, received: bytes, asked_for: int) -> None:
        self._asked_for = asked_for
        self._batches, self.has_next, self._rest = batches, batches.has_next, memoryview(received)

    def next_batch(self) -> Any:
        theirs, ours = self._batches.next_batch(), RecordBatch.at_start_of(self._rest, self._asked_for)
        self._rest = self._rest[len(ours.data) :]
        return theirs if theirs.is_control_batch else _AsOneRecord(theirs, ours)


class _AsOneRecord:
    def __init__(self, theirs: Any, ours: RecordBatch) -> None:
        self._batch, self.validate_crc, self.is_control_batch = ours, ours.is_intact, False
        self.base_offset, self.next_offset = theirs.base_offset, theirs.next_offset
        self.producer_id, self.is_transactional = theirs.producer_id, theirs.is_transactional

    def __iter__(self) -> Iterator[SimpleNamespace]:
        unused = dict.fromkeys(("key", "timestamp", "timestamp_type", "checksum"))
        yield SimpleNamespace(offset=self.next_offset - 1, value=(self._batch,), headers=(), **unused)
