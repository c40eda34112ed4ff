"""The log's records: which partition each goes to, and what its headers mean."""

import logging
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from restock.contract.arrays import Ints

logger = logging.getLogger(__name__)

ARRIVAL = "restock-arrival"
"""History: the microseconds since 1970, in decimal, to take as the arrival in place of the log's time."""
FIRST_ARRIVAL = "restock-first-arrival"
"""The arrival, in the same form, of a live event that was forwarded, or moved from another log."""
SPREAD = "restock-spread"
"""On an event with no SKU: how many partitions it has already been sent to."""

BATCH_BYTES = 900_000
"""Under the megabyte that a broker accepts by default."""
LOG_APPEND_TIME = 1
RUN_OF_OFFSETS = 1 << 32
"""A restored data folder adds a multiple of this to the offsets of its decisions."""

Headers = Sequence[tuple[str, bytes]]
Record = tuple[bytes | None, bytes, Headers]
"""Key, value and headers."""
_Value = TypeVar("_Value")


class Place(NamedTuple):
    stream: str
    partition: int


class Logged(Struct, gc=False):
    """A record as it is read back."""

    offset: int
    timestamp: int
    """Milliseconds since 1970."""
    key: bytes | None
    value: bytes | None
    headers: Headers
    timestamp_type: int = LOG_APPEND_TIME
    """`LOG_APPEND_TIME` if the log set the time, and not the producer."""


class Columns(NamedTuple):
    """Records that all bear the log's time."""

    values: Sequence[bytes]
    milliseconds: Ints
    offsets: Ints
    headers: list[Headers]
    """Once for each run of records that have the same. Those from tills have none, and a day's totals share theirs."""
    run_lengths: Ints


class Fetched(Sequence[Logged]):
    """The records of one fetch. An object is made for each only if it is asked for."""

    @property
    @abstractmethod
    def whole(self) -> list[Logged]: ...

    @property
    @abstractmethod
    def columns(self) -> Columns | None:
        """None if there are no records, or some cannot be given so."""

    def __getitem__(self, index: Any) -> Any:
        return self.whole[index]

    def __iter__(self) -> Iterator[Logged]:
        return iter(self.whole)


def columns_of(records: Sequence[Logged]) -> Columns | None:
    return records.columns if isinstance(records, Fetched) else None


def new_outbox() -> defaultdict[Place, list[Record]]:
    return defaultdict(list)


@lru_cache(maxsize=1 << 18)
def _hash(sku: str) -> int:
    from aiokafka.partitioner import murmur2  # Only a log with several partitions needs the Kafka client.

    return int(murmur2(sku.encode())) & 0x7FFFFFFF


def partition_of(sku: str, partitions: int) -> int:
    """The partition that Java's producer picks for this key."""
    return _hash(sku) % partitions if partitions > 1 else 0


def owner(shard: int, partitions: int) -> Callable[[str], bool]:
    return lambda sku: partition_of(sku, partitions) == shard


def decoded(records: Iterable[Logged], kind: type[_Value], source: str) -> Iterator[tuple[Logged, _Value]]:
    """Yield each record with its value as a `kind`. One that is not a `kind` is logged and passed over."""
    for record in records:
        try:
            value = msgspec.json.decode(record.value or b"", type=kind)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            logger.warning("passing over offset %d of %s: %r", record.offset, source, error)
        else:
            yield record, value
