"""Writing one shard's commits to the read model in the background, so that no commit waits for it."""

import asyncio
import logging
from contextlib import suppress
from itertools import islice

from restock.runtime.read_model import Points, ReadModel, Slice, WriteClaim

logger = logging.getLogger(__name__)
CHECK_SECONDS = 1.0
POINTS_A_WRITE = 2000


class Lease:
    """What waits to be written under one claim. It starts with every point, and goes on with those that change.

    Give it only points from a commit that began after the claim. That commit proves that the claimant still owned the
    shard, so any later owner's claim replaces this one, and a worker that wakes from a freeze cannot undo its writes.
    """

    def __init__(self) -> None:
        self.filled = False
        self.slice: Slice | None = None
        """Cards that wait, or are being written."""
        self._points = Points()
        self._offered = asyncio.Event()
        self._writing = False

    @property
    def is_idle(self) -> bool:
        return not (self._writing or self._offered.is_set())

    def offer_points(self, points: Points) -> None:
        self._points |= points
        self.filled = True
        if points:
            self._offered.set()

    def offer_slice(self, cards: Slice) -> None:
        """It is written after every point offered so far."""
        self.slice = cards
        self._offered.set()

    async def write_while_held(self, claim: WriteClaim) -> None:
        """Write what is offered until the claim is lost. It checks the claim when idle too, and so notices a flush."""
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(CHECK_SECONDS):
                    await self._offered.wait()
            points, cards, self._points, self._writing = iter(self._points.items()), self.slice, {}, True
            self._offered.clear()
            while len(some := dict(islice(points, POINTS_A_WRITE))) == POINTS_A_WRITE:
                if not await claim.write(some, None):
                    return
            if not await claim.write(some, cards):
                return
            self.slice, self._writing = None if cards else self.slice, False


class Mirror:
    def __init__(self, views: ReadModel, partition: int) -> None:
        self._views, self._partition = views, partition
        self._logger = logging.LoggerAdapter(logger, {"partition": partition})
        self.lease: Lease | None = None
        """None while the read model cannot be written."""

    async def run(self) -> None:
        reachable, name = True, self._views.name
        while True:
            try:
                claim = await self._views.claim(self._partition)
                self.lease, reachable = Lease(), True
                await self.lease.write_while_held(claim)
                self._logger.warning("%s has lost the shard's points: refilling", name)
            except self._views.failures as error:
                if reachable:
                    self._logger.warning("cannot write to %s, still deciding: %s", name, error)
                reachable = False
            self.lease = None
            await asyncio.sleep(CHECK_SECONDS / 2)

    async def drain(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(5):
                while self.lease and not self.lease.is_idle:
                    await asyncio.sleep(0.01)
