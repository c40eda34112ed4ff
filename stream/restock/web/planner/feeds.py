"""What the feeds page reads straight from the log, so that it is right even while no runner works."""

import asyncio
from dataclasses import dataclass
from datetime import datetime

from restock.contract.decisions import Rejection
from restock.contract.errors import InputError
from restock.runtime.log import Log
from restock.runtime.status import ShardStatus, recent_rejections, shard_statuses

PATIENCE_SECONDS = 4


@dataclass(frozen=True)
class FeedStatus:
    shards: list[ShardStatus]
    workers: int
    rejected: list[tuple[datetime, Rejection]]
    """Newest first."""


async def read_feeds(log: Log) -> FeedStatus | None:
    """Each shard's progress and the latest rejections. None if the log does not answer, or has no streams yet."""
    failures: tuple[type[Exception], ...] = (*log.failures, InputError)
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            return FeedStatus(*await asyncio.gather(shard_statuses(log), log.runners(), recent_rejections(log)))
    except failures:
        return None
