"""Which sales come from exports and which from webhooks, so that none is counted from both.

The two give a sale different ids, so the engine cannot tell. Instead each side claims a stretch of time at a location
before it sends anything from it. Claims are appended to a stream with one partition, and the earlier one wins.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from typing import Literal, NamedTuple

import msgspec

from restock.contract.events import encode
from restock.engine.calendar import DAY
from restock.runtime.log import Appender, Log, Reader, source_of, until
from restock.runtime.records import Place, decoded
from restock.runtime.streams import HANDOVER

_PLACE = Place(HANDOVER, 0)
MARGIN = 60_000_000
"""Microseconds by which a sale's time in an export may differ from its time in a webhook."""
LEASE = 60 * MARGIN
"""A sale that has just been made claims its whole location for this long. Hours with no webhook stay free."""
FRESH = 10 * MARGIN
"""A sale within this long of now has just been made."""


class Claim(msgspec.Struct, frozen=True, omit_defaults=True):
    """Sales at `location` from `start` to `end` inclusive come from one source. Times are microseconds since 1970."""

    source: Literal["export", "webhooks"]
    location: str
    start: int
    end: int
    sku: str | None = None


class Sold(NamedTuple):
    location: str
    sku: str
    time: int


class Claims:
    """Every claim so far, numbered in the order in which they were made."""

    def __init__(self) -> None:
        self._count = 0
        self._exports: dict[str, list[tuple[int, Claim]]] = defaultdict(list)
        self._webhooks: dict[tuple[str, str | None, int], list[tuple[int, Claim]]] = defaultdict(list)
        """By location, SKU and day."""

    def add(self, claim: Claim) -> None:
        self._count += 1
        if claim.source == "export":
            self._exports[claim.location].append((self._count, claim))
        else:
            for day in range(claim.start // DAY, claim.end // DAY + 1):
                self._webhooks[claim.location, claim.sku, day].append((self._count, claim))

    @property
    def has_webhooks(self) -> bool:
        return bool(self._webhooks)

    def by_webhooks(self, location: str, sku: str, start: int, end: int) -> Iterator[tuple[int, Claim]]:
        """The claims that touch this stretch, each with its number."""
        for day in range(start // DAY, end // DAY + 1):
            for scope in (None, sku):
                for number, claim in self._webhooks.get((location, scope, day), ()):
                    if claim.start <= end and start <= claim.end:
                        yield number, claim

    def is_exported(self, sold: Sold) -> bool:
        """Whether an export claimed this sale's time before webhooks did."""
        exports = self._exports.get(sold.location, ())
        first = next((number for number, claim in exports if claim.start <= sold.time <= claim.end), None)
        return first is not None and all(first < number for number, _ in self.by_webhooks(*sold, sold.time))

    def needed_for(self, sold: Sold, now: int) -> Claim | None:
        """What webhooks have yet to claim before they may count this sale."""
        start, end = sold.time - MARGIN, sold.time + MARGIN
        held = (claim for _, claim in self.by_webhooks(*sold, sold.time))
        if self.is_exported(sold) or any(claim.start <= start and end <= claim.end for claim in held):
            return None
        if abs(now - sold.time) <= FRESH:
            return Claim("webhooks", sold.location, start, sold.time + LEASE)
        return Claim("webhooks", sold.location, start, end, sold.sku)


class Handover:
    def __init__(self, appender: Appender, reader: Reader, source: str) -> None:
        self._appender, self._reader, self._source = appender, reader, source
        self._turn = asyncio.Lock()
        self._waiting: list[Sold] = []
        self.claims = Claims()

    async def read(self, stop: int) -> None:
        async for records in until(self._reader, stop):
            for _, claim in decoded(records, Claim, self._source):
                self.claims.add(claim)

    async def claim(self, claims: Sequence[Claim]) -> None:
        """Append these claims, and read the stream up to them, so that `self.claims` has every earlier one too."""
        for start in range(0, len(claims), 500):  # Each part fits one batch, so its offsets follow one another.
            part = claims[start : start + 500]
            firsts = await self._appender.append({_PLACE: [(None, encode(claim), ()) for claim in part]})
            await self.read(firsts[_PLACE] + len(part))

    async def exported(self, sales: Sequence[Sold], now: int | None = None) -> set[Sold]:
        """Claim these sales for webhooks, and return those that an export had claimed first."""
        now = now or time.time_ns() // 1000
        if any(self.claims.needed_for(sold, now) for sold in sales):
            self._waiting += sales
            async with self._turn:
                # Claiming for all who wait keeps a backlog of retries from queueing up.
                waiting, self._waiting = [*self._waiting, *sales], []
                needed = (self.claims.needed_for(sold, now) for sold in waiting)
                await self.claim(list(dict.fromkeys(filter(None, needed))))
        return set(filter(self.claims.is_exported, sales))


@asynccontextmanager
async def open_handover(log: Log) -> AsyncIterator[Handover]:
    await log.prepare(HANDOVER)
    (held,) = await log.extents([_PLACE])
    async with log.appender() as appender, log.reader(_PLACE, held.start) as reader:
        handover = Handover(appender, reader, source_of(log, _PLACE))
        await handover.read(held.stop)
        yield handover
