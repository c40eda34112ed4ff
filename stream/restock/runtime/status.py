"""How far the runners have got, and what they rejected. It is read from the log, so it is right while none runs."""

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime

from restock.contract.decisions import Rejection
from restock.contract.errors import InputError
from restock.runtime.log import CommitNote, Log, places_of, source_of
from restock.runtime.records import Place, decoded
from restock.runtime.streams import EVENTS, REJECTED

RECENT = 200
"""How many offsets from the end of each partition are searched for rejections."""


@dataclass(frozen=True)
class ShardStatus:
    partition: int
    lag: int
    """In offsets, which on Kafka count the markers of transactions as well as events."""
    note: CommitNote | None


async def shard_statuses(log: Log) -> list[ShardStatus]:
    if (count := (await log.partitions()).get(EVENTS)) is None:
        raise InputError(f"{log.name} has no topic {log.prefix}.{EVENTS}: start `restock worker`, which creates it")
    done, statuses = await log.committed(), []
    for partition, held in enumerate(await log.extents(places_of(EVENTS, count))):
        offset, note = done.get(partition, (held.start, None))
        statuses.append(ShardStatus(partition, held.stop - offset, note))
    return statuses


async def recent_rejections(log: Log) -> list[tuple[datetime, Rejection]]:
    """The latest rejections with their times, newest first."""
    places = places_of(REJECTED, (await log.partitions()).get(REJECTED, 0))
    held = await log.extents(places) if places else []
    tails = await asyncio.gather(*(_tail(log, *each) for each in zip(places, held, strict=True) if each[1]))
    return sorted((each for tail in tails for each in tail), key=lambda each: each[0])[::-1]


async def _tail(log: Log, place: Place, held: range) -> list[tuple[datetime, Rejection]]:
    """A partition's latest rejections. It stops at an open transaction, which a worker that died may have left."""
    found = []
    async with log.reader(place, max(held.start, held.stop - RECENT)) as reader:
        while reader.position < held.stop and reader.lag != 0:
            for record, rejection in decoded(await reader.fetch(0.05), Rejection, source_of(log, place)):
                found.append((datetime.fromtimestamp(record.timestamp / 1000, UTC), rejection))
    return found
