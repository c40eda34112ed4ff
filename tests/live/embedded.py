"""A data folder seen from outside, with the methods of `Installation`, so that one test serves for both homes."""

import asyncio
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

from restock.local.log import LocalLog
from restock.local.views import VIEWS_FILE
from restock.runtime.log import everything
from restock.runtime.records import Place
from tests.live.rig import RESTOCK, Installation, Worker, clean_environment, eventually


class Server(Worker):
    """`restock serve`. With a data folder it is the worker too."""

    def ready(self):
        eventually(lambda: not self.running or self.get("/health"), "the server to be ready")
        assert self.running, self.log.read_text()
        return self


class Embedded:
    prefix = "restock"
    run = Installation.run

    def __init__(self, folder, data=None):
        self.folder, self.data, self.workers = folder, data or folder / "shop", []
        self.environment = clean_environment() | {"RESTOCK_DATA": str(self.data)}
        self.log = LocalLog(self.data, create=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.vacate()
        self.log.close()

    def vacate(self):
        """Only one server may run on a folder."""
        for worker in self.workers:
            worker.kill()

    def create(self, name, partitions=1):
        """Every stream is there from the start."""

    def worker(self, *options, command=RESTOCK, **environment):
        options = [str(option) for option in options if not str(option).startswith("--partitions")]
        self.workers.append(Server([*command, "serve", *options], self.environment | environment, self.folder))
        return self.workers[-1]

    def send(self, *events, topic="events", key=None, headers=None):
        values = [json.dumps(event).encode() if isinstance(event, dict) else event for event in events]
        records = [(key and key.encode(), value, list((headers or {}).items())) for value in values]
        self.log.write({Place(topic, 0): records})

    def records(self, name):
        async def read():
            return [record async for records in everything(self.log, Place(name, 0)) for record in records]

        with ThreadPoolExecutor(1) as pool:  # The test may have a loop of its own.
            return pool.submit(asyncio.run, read()).result()

    def read(self, name):
        return [json.loads(record.value) for record in self.records(name)]

    def offsets(self):
        return [self.log.database.value("SELECT committed FROM shard")], [self.log.end("events")]

    def caught_up(self):
        done, ends = self.offsets()
        note = json.loads(self.log.database.value("SELECT note FROM shard") or "{}")
        return done == ends and not note.get("relearning")

    def _views(self, query):
        with closing(sqlite3.connect(self.data / VIEWS_FILE)) as db:
            return db.execute(query).fetchall()

    def cached_points(self):
        rows = self._views("SELECT key, value FROM stored WHERE CAST(key AS TEXT) LIKE 'restock:point:%'")
        return {key.decode(): json.loads(value) for key, value in rows}

    def settle(self):
        """Wait until every event is committed, and the read model has its points. Return them."""
        if not any(worker.running for worker in self.workers):
            self.worker()
        server = next(worker for worker in self.workers if worker.running).ready()

        def running(condition):
            assert server.running, server.log.read_text()
            return condition

        eventually(lambda: running(self.caught_up()), "the server to catch up")
        since = datetime.now(UTC)
        eventually(lambda: running(self._pulsed_after(since)), "the read model to catch up", 60)
        return {(point["location"], point["sku"]): point for point in self.cached_points().values()}

    def _pulsed_after(self, moment):
        pulses = [json.loads(pulse) for (pulse,) in self._views("SELECT pulse FROM pulse")]
        return any(datetime.fromisoformat(pulse["at"]) > moment for pulse in pulses)
