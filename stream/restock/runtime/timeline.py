"""Sorting a shard's events into the order in which they would have arrived had none been late. They wait on disk."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterator
from itertools import pairwise
from operator import itemgetter
from typing import IO

from cramjam import zstd
from msgspec import msgpack, structs

from restock.contract.events import (
    MAIN_LOCATION,
    Adjustment,
    Approve,
    Batch,
    Count,
    Event,
    Order,
    Receipt,
    Recipe,
    Relearn,
    Return,
    Sale,
    Tick,
    Traded,
    Void,
    sku_of,
)
from restock.engine.calendar import DAY, SEAL_DAYS, WRONG_CLOCK, Calendar
from restock.engine.feeds import notice
from restock.engine.late import JUDGED, mark
from restock.runtime.log import FETCH_RECORDS

Placed = tuple[int, int, Event]
"""When it is to arrive, its line, and the event."""
ELSEWHERE = -1
"""The line of an event from another partition."""
_HOUR = DAY // 24
_GRACE = (SEAL_DAYS - 1) * DAY
"""An event that came within this long keeps its arrival, so it has the same effect as before. Sales always move."""
_AT_ONCE = (Sale, Return, Traded)
_GOODS = (Sale, Return, Count, Adjustment, Receipt, Order)
_IN_THE_LEDGER: dict[type, str] = {Sale: "sale", Return: "return", Count: "count"}
_STRAY_GAP_DAYS, _MOST_STRAYS = 366, 1000
_decode = msgpack.Decoder(list[Placed]).decode


class Timeline:
    def __init__(self, file: IO[bytes], calendar: Calendar, owns: Callable[[str], bool]) -> None:
        self._file, self._calendar, self._owns = file, calendar, owns
        self._pieces: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        """By hour: where in the file, and how long."""
        self._goods_by_day: Counter[int] = Counter()
        self._voids: dict[tuple[str, str, str | None, str | None], tuple[int, Void]] = {}
        self._traded: set[tuple[str, int]] = set()
        self._made: set[str] = set()
        self.events = 0
        self.strays: list[tuple[int, Event]] = []
        """Line and event, of those left out so far."""

    def add(self, batch: Batch) -> None:
        by_hour: defaultdict[int, list[Placed]] = defaultdict(list)
        for event, at, line in zip(*batch, strict=True):
            if (kind := type(event)) in (Tick, Relearn):
                continue
            happened = (
                at if event.time is None else self._calendar.instant(event.time, getattr(event, "location", None))
            )
            if (sku := sku_of(event)) is not None and not self._owns(sku):
                if not (isinstance(event, Sale) and (news := self._news_of(event, happened, at))):
                    continue
                event = news
            else:
                self.events += 1
            if type(event) is Void:
                self._voids[event.of, event.location or MAIN_LOCATION, event.sku, event.id] = at, event
            elif type(event) is Recipe and not (event.time or event.sku in self._made):
                at = 0  # A parent's first recipe holds for all its sales.
            elif at - happened <= WRONG_CLOCK:
                at = min(at, happened if kind in _AT_ONCE else happened + _GRACE)
            elif isinstance(event, _GOODS):
                self.strays.append((line, event))
                continue
            if type(event) is Recipe:
                self._made.add(event.sku)
            by_hour[at // _HOUR].append((at, line, event))
        for hour, placed in by_hour.items():
            self._goods_by_day[hour // 24] += sum([type(event) in _GOODS for _, _, event in placed])
            self._pieces[hour].append(
                (self._file.tell(), self._file.write(zstd.compress(msgpack.encode(placed), level=1)))
            )

    def _news_of(self, sale: Sale, happened: int, arrival: int) -> Traded | None:
        """A notice of trade for a sale that is now another shard's, if it is the first of its location and day."""
        if not (sale.quantity and arrival - WRONG_CLOCK <= happened <= arrival + DAY):
            return None
        key = sale.location, self._calendar.day_at(min(happened, arrival), sale.location)
        is_news = key not in self._traded
        self._traded.add(key)
        return notice(*key) if is_news else None

    def _first_day(self) -> int:
        """The first day of real trade, since 1970.

        A few events dated over a year before all the rest are passed over.
        """
        days = sorted(+self._goods_by_day)
        first, before, total = (
            min(days or [hour // 24 for hour in self._pieces if hour] or [0]),
            0,
            self._goods_by_day.total(),
        )
        for day, later in pairwise(days):
            before += self._goods_by_day[day]
            if later - day > _STRAY_GAP_DAYS and before <= min(_MOST_STRAYS, total / 10):
                first = later
        return first

    def batches(self) -> Iterator[Batch]:
        """Yield the events in order.

        Settings and plans dated before the first day of trade arrive as that day begins.
        """
        if not self._pieces:
            return
        first_day, moved = self._first_day(), set[Void]()
        for hour in sorted(self._pieces):
            placed = sorted(self._read(hour), key=itemgetter(0))
            if hour // 24 < first_day:
                self.strays += [(line, event) for _, line, event in placed if isinstance(event, _GOODS)]
                placed = [(first_day * DAY, line, event) for _, line, event in placed if not isinstance(event, _GOODS)]
            if self._voids:
                placed = list(self._with_voids_in_time(placed, moved))
            for start in range(0, len(placed), FETCH_RECORDS):
                arrivals, lines, events = zip(*placed[start : start + FETCH_RECORDS], strict=True)
                yield Batch(events, arrivals, lines)

    def _read(self, hour: int) -> Iterator[Placed]:
        for start, size in self._pieces[hour]:
            self._file.seek(start)
            yield from _decode(memoryview(zstd.decompress(self._file.read(size))))

    def _with_voids_in_time(self, placed: list[Placed], moved: set[Void]) -> Iterator[Placed]:
        """Move each void that came over a day after its event to just behind it, so that it is not too late."""
        for at, line, event in placed:
            if not (isinstance(event, Void) and structs.replace(event, time=None) in moved):
                yield at, line, event
            if (kind := _IN_THE_LEDGER.get(type(event))) and isinstance(event, Sale | Return | Count):
                voided_at, void = self._voids.get((kind, event.location, event.sku, event.id), (at, None))
                if void and voided_at - at > DAY:
                    moved.add(void := structs.replace(void, time=None))
                    yield at, ELSEWHERE, void


def as_replayed(batch: Batch, refused: Container[int]) -> Batch:
    """The batch to replay: events whose mark is in `refused` become ticks, and approvals become orders."""
    if not (judged := [at for at, event in enumerate(batch.events) if type(event) in JUDGED]):
        return batch
    events = list(batch.events)
    for at in judged:
        if mark(event := events[at], batch.arrivals[at]) in refused:
            events[at] = Tick()
        elif isinstance(event, Approve):
            events[at] = _as_an_order(event)
    return Batch(events, batch.arrivals, batch.lines)


def _as_an_order(event: Approve) -> Order:
    """The order that an approval placed.

    A replay has no triggers to approve, but a count may find the order's goods.
    """
    location, sku, quantity = event.location, event.sku, event.quantity
    id, order_id = (event.id, event.order_id) if event.order_id else (None, event.id)
    return Order(time=event.time, location=location, sku=sku, id=id, order_id=order_id, quantity=quantity)
