"""Holding a data folder, and running its shard on a thread beside the web server."""

import asyncio
import sqlite3
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

from restock.contract.errors import InputError
from restock.contract.settings import Settings
from restock.local.database import Held, lock
from restock.local.log import SERVER_LOCK, LocalLog
from restock.local.views import VIEWS_FILE, LocalViews
from restock.runtime import process_memory
from restock.runtime.runner import Runner, Setup, first_error

SNAPSHOT_EVERY = 300_000
"""Events between snapshots. A restart reads this many again in about a second."""
START_SECONDS = 15
"""To wait for the shard before serving the page without it, as during a rebuild or the first compilation."""
RESTART_SECONDS = 1.5
"""The same, where the page has figures from the last run to show meanwhile."""
STOP_SECONDS = 25
_SWITCH_SECONDS = 0.0005
"""How long one thread may keep the interpreter while the other waits. Python's default of 5 ms slows each request."""


class Embedded:
    def __init__(self, log: LocalLog, views: LocalViews, settings: Settings) -> None:
        self.log, self.views, self.settings = log, views, settings
        self._started, self._stopping, self._has_run = threading.Event(), threading.Event(), False
        self._error: BaseException | None = None

    @contextmanager
    def running(self, on_failure: Callable[[], None]) -> Iterator[None]:
        """Run the shard in a thread. If it fails, call `on_failure` there, and raise the error on the way out."""
        sys.setswitchinterval(_SWITCH_SECONDS)
        thread = threading.Thread(target=self._work, args=[on_failure], name="runner", daemon=True)
        has_figures = bool(asyncio.run(self.views.shards()).pulses)
        thread.start()
        try:
            self._started.wait(RESTART_SECONDS if has_figures else START_SECONDS)
            if self._error is None:
                yield
        finally:
            self._stopping.set()
            thread.join(STOP_SECONDS)
        if self._error:
            raise self._error

    def _work(self, on_failure: Callable[[], None]) -> None:
        try:
            asyncio.run(self._run())
        except BaseException as error:
            self._error = first_error(error)
            on_failure()
        self._started.set()

    def _settings(self, stored: Settings | None) -> Settings:
        """The settings given at the start, and afterwards the stored ones, which a rebuild may change."""
        if self._has_run and stored:
            self.settings = stored
        self._has_run = True
        return self.settings

    async def _run(self) -> None:
        setup = Setup(self.log, self.views, await self.log.prepare(), self._settings, SNAPSHOT_EVERY, retry_seconds=0.5)
        runner = Runner(setup, 0)
        async with asyncio.TaskGroup() as tasks:
            running, trimming = tasks.create_task(runner.run()), tasks.create_task(process_memory.return_freed())
            while not self._stopping.is_set():
                if not self._started.is_set() and runner.shard and (await self.views.shards()).pulses:
                    self._started.set()
                await asyncio.sleep(0.05)
            runner.stopping = True
            trimming.cancel()
            if runner.shard is None:
                running.cancel()


@contextmanager
def sole_use(log: LocalLog, otherwise: str) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            stack.enter_context(lock(log.folder / SERVER_LOCK))
        except Held:
            raise InputError(f"a server is already running on {log.folder}: {otherwise}") from None
        yield


@contextmanager
def hold(log: LocalLog, settings: Settings) -> Iterator[Embedded]:
    with sole_use(log, "use that one, or stop it first"), closing(log):
        log.refuse_if_moved()
        try:
            views = LocalViews(log.folder, log.id)
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"cannot use {log.folder / VIEWS_FILE}: {error}. It is a cache, and may be deleted"
            ) from None
        try:
            yield Embedded(log, views, settings)
        finally:
            views.close_file()
