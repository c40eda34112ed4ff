"""Taking Kafka's record batches whole.

For each record, aiokafka builds a `ConsumerRecord` in Python, which costs as much as all that the engine does with a
sale. Here it is shown each batch as a single record. It still checks the batch, and drops it if it was aborted.
"""

from collections import OrderedDict
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from aiokafka import AIOKafkaConsumer
from aiokafka.consumer.fetcher import FetchResult


def take_whole_batches(consumer: AIOKafkaConsumer) -> None:
    """From now on, the `value` of each record that this consumer returns is a tuple of one batch."""
    consumer._fetcher._records = _Fetched()


class _Fetched(OrderedDict[Any, Any]):
    def __setitem__(self, partition: Any, result: Any) -> None:
        if isinstance(result, FetchResult):
            result._partition_records._records = _Batches(result._partition_records._records)
        super().__setitem__(partition, result)


class _Batches:
    def __init__(self, batches: Any) -> None:
        self._batches, self.has_next = batches, batches.has_next

    def next_batch(self) -> Any:
        batch = self._batches.next_batch()
        return batch if batch.is_control_batch else _AsOneRecord(batch)


class _AsOneRecord:
    def __init__(self, batch: Any) -> None:
        self._batch = batch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def __iter__(self) -> Iterator[SimpleNamespace]:
        unused = dict.fromkeys(("key", "timestamp", "timestamp_type", "checksum"))
        yield SimpleNamespace(offset=self._batch.next_offset - 1, value=(self._batch,), headers=(), **unused)
