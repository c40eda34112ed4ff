"""Keeping up with one stream of the log."""

import asyncio
import logging
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from restock.contract.errors import InputError
from restock.runtime.log import Log, places_of
from restock.runtime.records import decoded

logger = logging.getLogger(__name__)
IDLE_SECONDS = 0.5
"""Between looks at the log while no request waits."""
_WAITED_FOR_SECONDS = 0.02
_RETRY_SECONDS = 1


class Following:
    """Hands each record to `take` once, in the order of its partition. It starts when it is first asked for."""

    def __init__(self, log: Log, stream: str, kind: Any, take: Callable[[list[Any]], None]) -> None:
        self._log, self._stream, self._kind, self._take = log, stream, kind, take
        self._failures: tuple[type[Exception], ...] = (*log.failures, InputError, sqlite3.Error)
        self._positions: dict[int, int] = {}
        self._partitions, self._waiting = 0, 0
        self._wanted, self._moved = asyncio.Event(), asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self.filled = False
        """It has read all that the stream held at some moment since this server started."""

    def start(self) -> None:
        self._task = self._task or asyncio.create_task(self._run())

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def wait(self, condition: Callable[[], object], seconds: float) -> bool:
        """Whether the condition comes to hold within that time."""
        self.start()
        self._waiting += 1
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    while not condition():
                        self._wanted.set()
                        await self._moved.wait()
        finally:
            self._waiting -= 1
        return bool(condition())

    async def catch_up(self, seconds: float) -> None:
        """Wait up to `seconds` to have read all that the stream holds now."""
        with suppress(*self._failures):
            async with asyncio.timeout(seconds):
                await self.wait(lambda: self._partitions, seconds)
                ends = await self._ends()
                await self.wait(lambda: self._has_reached(ends), seconds)

    async def _ends(self) -> list[int]:
        return [held.stop for held in await self._log.extents(places_of(self._stream, self._partitions))]

    def _has_reached(self, ends: list[int]) -> bool:
        return all(self._positions.get(partition, 0) >= end for partition, end in enumerate(ends))

    async def _run(self) -> None:
        failing = False
        while True:
            try:
                # Following a stream that is not there would create it, with no regard to the worker's --partitions.
                if partitions := (await self._log.partitions()).get(self._stream):
                    await self._follow(partitions)
                self.filled, failing = True, False
                self._tell()
            except self._failures as error:
                if not failing:
                    logger.warning("cannot read the %s from %s: %r", self._stream, self._log.name, error)
                failing = True
            await asyncio.sleep(_RETRY_SECONDS)

    async def _follow(self, partitions: int) -> None:
        self._partitions = partitions
        ends = await self._ends()
        async with self._log.follow(self._stream, self._positions) as follower:
            while True:
                polled = await follower.poll(_WAITED_FOR_SECONDS if self._waiting or not self.filled else 0)
                for partition, records in polled.items():
                    self._take([value for _, value in decoded(records, self._kind, self._stream)])
                    self._positions[partition] = records[-1].offset + 1
                for partition in range(partitions):
                    self._positions[partition] = await follower.reached(partition)
                self.filled |= self._has_reached(ends)
                self._tell()
                if self.filled and not (polled or self._waiting):
                    self._wanted.clear()
                    with suppress(TimeoutError):
                        async with asyncio.timeout(IDLE_SECONDS):
                            await self._wanted.wait()

    def _tell(self) -> None:
        self._moved.set()
        self._moved = asyncio.Event()
