"""Writing to the log on behalf of a request, which cannot wait long."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Generic, NamedTuple, TypeVar

from fastapi import HTTPException

from restock.contract.decisions import Rejection
from restock.contract.errors import InputError
from restock.contract.events import Event
from restock.runtime.handover import Sold, open_handover
from restock.runtime.log import Appender, Log
from restock.runtime.records import Place
from restock.runtime.sending import open_sender
from restock.runtime.streams import ACTIVITY

logger = logging.getLogger(__name__)
SEND_SECONDS = 10
_Client = TypeVar("_Client")


class _Write(NamedTuple):
    events: list[Event]
    rejections: list[Rejection]
    done: asyncio.Task[None]


class Publisher:
    """Each method answers 503 unless the log confirms the write. After a 503, it may have any part of it."""

    def __init__(self, log: Log) -> None:
        self._producer = _Connection(log, open_sender)
        self._handover = _Connection(log, open_handover)
        self._activity = _Connection(log, _open_activity)
        self._turn = asyncio.Lock()
        self._next: _Write | None = None

    async def send(self, events: Sequence[Event], rejections: Sequence[Rejection] = ()) -> None:
        """Write events and rejections.

        One write carries those of every waiting request, so a burst does not queue up.
        """
        if not (events or rejections):
            return
        if self._next is None:
            self._next = _Write([], [], asyncio.create_task(self._write_next()))
        self._next.events.extend(events)
        self._next.rejections.extend(rejections)
        await asyncio.shield(self._next.done)

    async def _write_next(self) -> None:
        write = self._next
        assert write
        try:
            async with self._producer.use() as producer, self._turn:
                self._next = None
                await producer.send(write.events)
                await producer.reject(write.rejections)
        finally:
            if self._next is write:
                self._next = None

    async def note(self, record: bytes) -> None:
        """Write one of the page's own records."""
        async with self._activity.use() as appender:
            await appender.append({Place(ACTIVITY.stream, 0): [(None, record, ())]})

    async def exported(self, sales: Sequence[Sold]) -> set[Sold]:
        """Claim these sales for webhooks, and return those that an export has already brought."""
        if not sales:
            return set()
        async with self._handover.use() as handover:
            return await handover.exported(sales)

    async def close(self) -> None:
        await asyncio.gather(self._producer.close(), self._handover.close(), self._activity.close())


@asynccontextmanager
async def _open_activity(log: Log) -> AsyncIterator[Appender]:
    await log.prepare(ACTIVITY.stream)
    async with log.appender() as appender:
        yield appender


class _Connection(Generic[_Client]):
    """Opens on first use and again after a failure, so the server runs whether or not the log can be written.

    It is held by a task of its own, so that a request that gives up does not take it from the others.
    """

    def __init__(self, log: Log, connect: Callable[[Log], AbstractAsyncContextManager[_Client]]) -> None:
        self._log, self._connect = log, connect
        self._failures: tuple[type[Exception], ...] = (*log.failures, InputError)
        self._current: tuple[asyncio.Task[None], asyncio.Future[_Client]] | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def use(self) -> AsyncIterator[_Client]:
        if self._current is None or self._current[0].done():
            opening: asyncio.Future[_Client] = asyncio.Future()
            self._current = asyncio.create_task(self._hold(opening)), opening
            self._tasks = {task for task in self._tasks if not task.done()} | {self._current[0]}
        task, opened = current = self._current
        try:
            async with asyncio.timeout(SEND_SECONDS):
                yield await asyncio.shield(opened)
        except self._failures as error:
            logger.error("cannot write to %s: %s", self._log.name, str(error) or "no answer")
            if self._current is current:
                # Left open, the producer would go on trying, and might write this request long after its 503.
                self._current = None
                task.cancel()
            raise HTTPException(
                503,
                f"The write to {self._log.name} was not confirmed. Sending the same again is safe.",
                {"Retry-After": "5"},
            ) from None

    async def _hold(self, opened: asyncio.Future[_Client]) -> None:
        try:
            async with self._connect(self._log) as client:
                opened.set_result(client)
                await asyncio.Future()
        except BaseException as error:
            if opened.done():
                raise
            opened.set_exception(error if isinstance(error, Exception) else ConnectionError("no answer"))

    async def close(self) -> None:
        if self._current:
            self._current[0].cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
