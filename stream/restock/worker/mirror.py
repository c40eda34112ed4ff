"""Keeping Redis up with one shard's committed points, without ever holding up a commit."""

import asyncio
import logging
from contextlib import suppress
from itertools import islice

from redis.asyncio import Redis
from redis.exceptions import RedisError

from restock.bus.cache import Guard, guard_key

log = logging.getLogger(__name__)
CHECK_SECONDS = 1.0
POINTS_A_WRITE = 2000


class Lease:
    """One claim on the shard's keys. It starts with every point, and goes on with those that change.

    Give it only points from a commit that began after the claim. That commit proves that the claimant still owned the
    shard, so any later owner's claim replaces this one, and a worker that wakes from a freeze cannot undo its writes.
    """

    def __init__(self) -> None:
        self.filled = False
        self.waiting: dict[bytes, bytes] = {}
        self.offered = asyncio.Event()

    def offer(self, points: dict[bytes, bytes]) -> None:
        self.waiting.update(points)
        self.filled = True
        self.offered.set()


class Mirror:
    def __init__(self, redis: Redis, prefix: str, partition: int) -> None:
        self._redis, self._key, self._partition = redis, guard_key(prefix, partition), partition
        self.lease: Lease | None = None
        """None while Redis cannot be reached."""

    async def run(self) -> None:
        reachable = True
        while True:
            try:
                guard = Guard(self._redis, self._key)
                await guard.claim()
                self.lease, reachable = Lease(), True
                await self._write_while_held(guard, self.lease)
                log.warning("Redis has lost the shard's points: refilling", extra={"partition": self._partition})
            except (RedisError, OSError) as error:
                if reachable:
                    log.warning(
                        "cannot write to Redis, still deciding: %s", error, extra={"partition": self._partition}
                    )
                reachable = False
            self.lease = None
            await asyncio.sleep(CHECK_SECONDS / 2)

    async def drain(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(5):
                while self.lease and self.lease.waiting:
                    await asyncio.sleep(0.01)

    async def _write_while_held(self, guard: Guard, lease: Lease) -> None:
        """With nothing to write it still checks the guard, so that a quiet shard notices a flush."""
        while True:
            if not lease.waiting:
                lease.waiting = {}  # a dict that once held every point stays that slow to walk
                lease.offered.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(CHECK_SECONDS):
                        await lease.offered.wait()
            points = dict(islice(lease.waiting.items(), POINTS_A_WRITE))
            if not await guard.write(points):
                return
            for key, value in points.items():
                if lease.waiting[key] is value:
                    del lease.waiting[key]
