"""The Faust app: a table of posteriors, whose partitions its group shares among the workers, and the agent that
applies events to it.

Faust's own delivery is not used, because even in its exactly-once mode it repeats outputs after a crash. The table's
changelog stays empty, and each shard's `Runner` reads and commits for itself.
"""

import asyncio
import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, cast

import faust
from faust.stores import STORES
from faust.stores.base import Store
from faust.types import TP, StreamT
from mode import CrashingSupervisor

from restock.bus.connection import Kafka
from restock.runtime.log import Log
from restock.runtime.read_model import ReadModel
from restock.runtime.runner import Runner, Setup, advance
from restock.runtime.shard import Shard
from restock.runtime.streams import EVENTS
from restock.views.posterior import Posterior, posterior_of
from restock.worker import predecessors
from restock.worker.config import Config

Key = tuple[str, str]
_FOR_EVER_SECONDS = 10**9


@dataclass
class PendingWork:
    """A shard's records, some of which may have been applied. The result is whether any are left."""

    work: Iterator[None]
    applied: asyncio.Future[bool] = field(default_factory=asyncio.Future)


class Posteriors(Store[Key, Posterior]):
    """By (location, SKU), the belief about the open period's demand: a view of the engines of this worker's shards."""

    logger = logging.getLogger("faust.stores")
    new_runner: Callable[[int], Runner]

    def __post_init__(self) -> None:
        self.runners: dict[int, Runner] = {}
        self.tasks: dict[int, asyncio.Task[None]] = {}
        self.assigned = False
        self.closing = False

    async def on_recovery_completed(self, active_tps: set[TP], standby_tps: set[TP]) -> None:
        """Start the shards that this worker has been given, and drop those that have gone. The rest carry on."""
        if self.closing:
            return
        mine = {place.partition for place in active_tps}
        for partition in self.runners.keys() - mine:
            del self.runners[partition]
            self.tasks.pop(partition).cancel()
        for partition in sorted(mine - self.runners.keys()):
            self.runners[partition] = self.new_runner(partition)
            self.tasks[partition] = asyncio.create_task(self.runners[partition].run())
        self.assigned = True

    async def close(self) -> None:
        """Let each serving shard commit a snapshot, so that its next owner has nothing to read again."""
        self.closing = True
        for partition, runner in self.runners.items():
            runner.stopping = True
            if runner.shard is None:
                self.tasks[partition].cancel()
        await asyncio.gather(*self.tasks.values(), return_exceptions=True)

    def _shards(self) -> list[Shard]:
        return [runner.shard for runner in self.runners.values() if runner.shard]

    def __getitem__(self, key: Key) -> Posterior:
        for shard in self._shards():
            if found := posterior_of(shard.engine, key):
                return found
        raise KeyError(key)

    def __contains__(self, key: object) -> bool:
        return any(shard.engine.has_series(key) for shard in self._shards())

    def __iter__(self) -> Iterator[Key]:
        return (key for shard in self._shards() for key in shard.engine.series)

    def __len__(self) -> int:
        return sum(len(shard.engine.series) for shard in self._shards())

    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise TypeError("posteriors change only through events, and are stored by their shards")

    __setitem__ = __delitem__ = apply_changelog_batch = reset_state = backup_partition = restore_backup = _refuse

    def persisted_offset(self, tp: TP) -> None:
        return None


def build(
    config: Config, log: Log, views: ReadModel, counts: Mapping[str, int], folder: str
) -> tuple[faust.App, Posteriors]:
    kafka, names = config.kafka, config.kafka.names
    STORES.aliases["posteriors"] = f"{__name__}:{Posteriors.__name__}"
    app = faust.App(
        names.workers_group,
        broker=[f"kafka://{server}" for server in kafka.servers],
        broker_client_id=predecessors.client_id(),
        broker_credentials=_credentials(kafka),
        broker_session_timeout=config.session_seconds,
        broker_heartbeat_interval=config.session_seconds / 10,
        broker_rebalance_timeout=config.session_seconds * 3,
        broker_request_timeout=config.session_seconds * 3 + 10,
        # Faust's own consumer has nothing to poll, and aiokafka leaves the group for good once it has idled this long.
        broker_max_poll_interval=_FOR_EVER_SECONDS,
        # A broker that is starting may not list the shards yet. Then none is handed out until the list is read again.
        consumer_metadata_max_age_ms=3000,
        datadir=folder,
        env={},  # or variables meant for another program, such as BROKER_URL, would override these settings
        store="posteriors://",
        table_standby_replicas=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
    )
    changelog = app.topic(names.shards, partitions=counts[EVENTS], acks=False, internal=True)
    table = app.Table("posteriors", partitions=counts[EVENTS], changelog_topic=changelog)
    channel = app.channel()

    @app.agent(channel, supervisor_strategy=CrashingSupervisor)
    async def update_posteriors(stream: StreamT[PendingWork]) -> None:
        async for fetched in stream:
            if not fetched.applied.done():
                try:
                    fetched.applied.set_result(advance(fetched.work))
                except Exception as error:  # The shard is half changed: its runner must hear of it, and never commit.
                    fetched.applied.set_exception(error)

    async def submit(work: Iterator[None]) -> bool:
        fetched = PendingWork(work)
        try:
            # A rebalance empties the channel, so offer the records until the agent has taken them.
            while not fetched.applied.done():
                await channel.put(cast(Any, fetched))
                await asyncio.wait([fetched.applied], timeout=0.25)
            return fetched.applied.result()
        finally:
            fetched.applied.cancel()

    posteriors = cast(Posteriors, table.data)
    setup = Setup(
        log, views, counts, lambda _: config.settings, config.snapshot_every, config.session_seconds / 4, submit
    )
    posteriors.new_runner = lambda partition: Runner(setup, partition)
    return app, posteriors


def _credentials(kafka: Kafka) -> faust.SASLCredentials | faust.SSLCredentials | None:
    if kafka.protocol.startswith("SASL"):
        return faust.SASLCredentials(
            username=kafka.username, password=kafka.password, mechanism=kafka.mechanism, ssl_context=kafka.tls
        )
    return faust.SSLCredentials(kafka.tls) if kafka.tls else None
