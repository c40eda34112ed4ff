"""One server's copy of the three streams."""

import asyncio
import sqlite3

from fastapi import HTTPException

from restock.runtime.log import Log
from restock.runtime.streams import ACTIVITY, FIGURES, ORDER_LINES
from restock.web.records.activity import Activity, Record
from restock.web.records.figures import FigureHistory
from restock.web.records.following import Following
from restock.web.records.orders import Orders

FILL_SECONDS = 5
"""How long a request waits for a server that has just started."""
CATCH_UP_SECONDS = 1


class Records:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._db = sqlite3.connect("")  # A temporary file, of which only a few megabytes are in memory.
        self.orders, self.activity, self.history = Orders(self._db), Activity(self._db), FigureHistory()
        self.order_lines = Following(log, ORDER_LINES.stream, ORDER_LINES.type, self.orders.take)
        self.actions = Following(log, ACTIVITY.stream, Record, self.activity.take)
        self.figures = Following(log, FIGURES.stream, FIGURES.type, self.history.take)
        self.turn = asyncio.Lock()
        """Held by an action from its checks until it has been sent."""
        self._followings = self.order_lines, self.actions, self.figures

    def start(self) -> None:
        for each in self._followings:
            each.start()

    async def close(self) -> None:
        await asyncio.gather(*(each.close() for each in self._followings))
        self._db.close()

    async def require(self, *followings: Following, current: bool = True) -> None:
        """Answer 503 until these have been read through. With `current`, also take in what was just written."""
        for each in followings:
            if not await each.wait(lambda each=each: each.filled, FILL_SECONDS):  # type: ignore[misc]
                detail = f"This server has yet to read its records from {self._log.name}. Try again shortly."
                raise HTTPException(503, detail, {"Retry-After": "2"})
        if current:
            await asyncio.gather(*(each.catch_up(CATCH_UP_SECONDS) for each in followings))
