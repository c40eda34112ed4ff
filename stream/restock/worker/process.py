"""The life of a worker process: prepare the topics, run the Faust app, watch over it, and stop cleanly."""

import asyncio
import logging
import signal
import tempfile
import time
from collections.abc import Mapping
from typing import Any

import faust
from aiokafka.errors import KafkaError

from restock.bus import cache, topics
from restock.bus.connection import Kafka
from restock.bus.log import KafkaLog
from restock.bus.views import RedisViews
from restock.contract.errors import InputError
from restock.runtime import process_memory
from restock.runtime.metrics import STALE_SECONDS
from restock.runtime.runner import first_error
from restock.views.posterior import Posterior
from restock.worker import logs, predecessors
from restock.worker.app import Posteriors, build
from restock.worker.config import Config
from restock.worker.health import STOP_SECONDS, STUCK_SECONDS, Health

log = logging.getLogger(__name__)
BROKER_CHECK_SECONDS = 5


def run(config: Config) -> int:
    """Run the worker until it is stopped, and return the exit status."""
    try:
        asyncio.run(Worker(config).run())
    except InputError:
        raise
    except Exception:
        log.critical("the worker failed", exc_info=True)
        return 1
    return 0


def _check_partitions(kafka: Kafka, counts: Mapping[str, int]) -> None:
    events, shards = counts.get(kafka.names.events, 0), counts.get(kafka.names.shards, 0)
    if events != shards:
        raise InputError(
            f"{kafka.names.events} now has {events} partition(s), but the stored state is for {shards}. "
            "Stop every worker and run `restock rebuild`"
        )


def _report_unless_kafkas(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """Log a task's stray error, unless it is Kafka's: the runner has already reported the failed transaction."""
    if not isinstance(context.get("exception"), KafkaError):
        loop.default_exception_handler(context)


class Worker:
    def __init__(self, config: Config) -> None:
        self._config, self._kafka, self._health = config, config.kafka, Health()
        self._redis = cache.connect(config.redis_url)
        self._broker_answers = True
        logs.configure([config.kafka.password, self._redis.connection_pool.connection_kwargs.get("password")])

    async def run(self) -> None:
        if self._config.metrics_port is not None:
            self._health.serve(self._config.metrics_host, self._config.metrics_port)
        self._health.watch()
        asyncio.get_running_loop().set_exception_handler(_report_unless_kafkas)
        working = asyncio.create_task(self._work())

        def stop() -> None:
            if self._health.stop_by == float("inf"):
                self._begin_stopping()
                working.cancel()

        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop)
        await asyncio.wait([working])
        await self._redis.aclose()
        if not working.cancelled():
            working.result()
        log.info("stopped")

    def _begin_stopping(self) -> None:
        self._health.ready = False
        self._health.stop_by = time.monotonic() + STOP_SECONDS

    async def _work(self) -> None:
        events = KafkaLog(self._kafka, self._config.partitions)
        async with events.explained():
            counts = await events.prepare()
        _check_partitions(self._kafka, {self._kafka.topic(stream): count for stream, count in counts.items()})
        await predecessors.remove_dead(self._kafka)
        log.info("joining the workers of %s at %s", self._kafka.names.events, self._kafka.broker)
        with tempfile.TemporaryDirectory(prefix="restock-") as folder:
            app, posteriors = build(self._config, events, RedisViews(self._redis, self._kafka.prefix), counts, folder)
            self._serve_posteriors(app)
            helpers = [
                asyncio.create_task(job) for job in (app.start(), self._check_broker(), process_memory.return_freed())
            ]
            try:
                async with self._kafka.explained():
                    await self._supervise(app, posteriors, helpers)
            finally:
                self._begin_stopping()
                await posteriors.close()
                for task in helpers:
                    task.cancel()
                await app.stop()

    def _serve_posteriors(self, app: faust.App) -> None:
        """Let the metrics server look posteriors up. The table is read on the event loop, where the agent writes it."""
        loop = asyncio.get_running_loop()

        async def look_up(key: tuple[str, str]) -> Posterior | None:
            return app.tables["posteriors"].get(key)  # type: ignore[no-any-return, attr-defined]

        self._health.look_up = lambda key: asyncio.run_coroutine_threadsafe(look_up(key), loop).result()

    async def _supervise(self, app: faust.App, posteriors: Posteriors, helpers: list[asyncio.Task[None]]) -> None:
        """Raise whatever ends any part of the worker. Faust would swallow some of it, and report that it is ready."""
        settled_at = time.monotonic()
        while True:
            await asyncio.sleep(0.1)
            for task in (*helpers, *posteriors.tasks.values()):
                if task.cancelled():
                    raise RuntimeError(f"{task} was cancelled")
                if task.done() and (error := task.exception()):
                    raise first_error(error)
            if app.crash_reason:
                raise app.crash_reason
            runners = posteriors.runners.values()
            settled = posteriors.assigned and not app.rebalancing
            if settled or not self._broker_answers:
                settled_at = time.monotonic()
            self._health.progressed_at = min([settled_at, *(runner.last_sign_of_life for runner in runners)])
            stalled = max((runner.stalled_seconds for runner in runners), default=0)
            self._health.is_stuck = self._broker_answers and stalled > STUCK_SECONDS
            serving = stalled < STALE_SECONDS and all(runner.shard for runner in runners)
            ready = settled and self._broker_answers and serving
            if ready and not self._health.ready:
                log.info("ready, with partitions %s and %d series", sorted(posteriors.runners), len(posteriors))
            self._health.ready = ready

    async def _check_broker(self) -> None:
        """Keep checking that the broker answers, and that no partitions have been added, which would go unread."""
        while True:
            await asyncio.sleep(BROKER_CHECK_SECONDS)
            try:
                async with asyncio.timeout(BROKER_CHECK_SECONDS * 4), self._kafka.admin() as admin:
                    counts = await topics.partition_counts(admin)
            except (KafkaError, TimeoutError):
                self._broker_answers = False
            else:
                # A broker that is starting may not list every topic yet.
                self._broker_answers = {self._kafka.names.events, self._kafka.names.shards} <= counts.keys()
                if self._broker_answers:
                    _check_partitions(self._kafka, counts)
