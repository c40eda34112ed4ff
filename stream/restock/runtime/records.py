"""The log's records: which partition each goes to, and what its headers mean."""

import logging
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple, Protocol, TypeVar

import msgspec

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


class Logged(Protocol):
    """A record as it is read back. These are aiokafka's names, so that its records need no copying."""

    offset: int
    timestamp: int
    """Milliseconds since 1970."""
    timestamp_type: int
    """`LOG_APPEND_TIME` if the log set the time, and not the producer."""
    key: bytes | None
    value: bytes | None
    headers: Headers


class Fetched(list[Logged]):
    """The records of one fetch. It knows their batches, which saves asking each record for its time."""

    def __init__(self) -> None:
        self.arrivals = array("q")
        """In microseconds, of the records that bear the log's time."""

    def add_batch(self, records: Iterable[Logged]) -> None:
        """Add records that the log appended together."""
        before = len(self)
        self.extend(records)
        if len(self) > before and self[-1].timestamp_type == LOG_APPEND_TIME:
            self.arrivals += array("q", [self[-1].timestamp * 1000]) * (len(self) - before)

    @cached_property
    def plain_values(self) -> list[bytes] | None:
        """The values, if every record has the log's time and no header, as those from tills do."""
        values = [record.value or b"" for record in self if not record.headers]
        return values if len(values) == len(self) == len(self.arrivals) else None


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
