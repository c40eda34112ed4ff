"""Sending events to a log."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from restock.contract.decisions import Rejection
from restock.contract.events import Event, encode, sku_of
from restock.runtime.log import Appender, Log
from restock.runtime.records import ARRIVAL, SPREAD, Headers, Place, Record, partition_of
from restock.runtime.streams import EVENTS, REJECTED


class Sender:
    """Keys each event by its SKU. One with no SKU goes to every partition, in its place among the rest."""

    def __init__(self, appender: Appender, partitions: int) -> None:
        self._appender, self._partitions = appender, partitions

    async def send(self, events: Sequence[Event], arrivals: Sequence[int] | None = None) -> dict[Place, range]:
        """Return their offsets once the log has them all. With `arrivals` they are history.

        On Kafka, another producer's records may lie among those of a large batch, and push its last ones out of range.
        """
        waiting: list[list[Record]] = [[] for _ in range(self._partitions)]
        for index, event in enumerate(events):
            headers: Headers = () if arrivals is None else ((ARRIVAL, b"%d" % arrivals[index]),)
            if (sku := sku_of(event)) is None:
                for records in waiting:
                    records.append((None, encode(event), (*headers, (SPREAD, b"%d" % self._partitions))))
            else:
                waiting[partition_of(sku, self._partitions)].append((sku.encode(), encode(event), headers))
        outbox = {Place(EVENTS, at): records for at, records in enumerate(waiting) if records}
        firsts = await self._appender.append(outbox) if outbox else {}
        return {place: range(first, first + len(outbox[place])) for place, first in firsts.items()}

    async def reject(self, rejections: Sequence[Rejection]) -> None:
        """Record input that never became an event."""
        if rejections:
            await self._appender.append({Place(REJECTED, 0): [(None, encode(each), ()) for each in rejections]})


@asynccontextmanager
async def open_sender(log: Log) -> AsyncIterator[Sender]:
    counts = await log.prepare(EVENTS, REJECTED)
    async with log.appender() as appender:
        yield Sender(appender, counts[EVENTS])
