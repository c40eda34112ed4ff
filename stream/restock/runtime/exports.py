"""What an export says of itself: to the shards, which days it covers, and to webhooks, which hours it claims."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl

from restock.contract.events import Adjustment, Batch, Event, Export, Relearn, Return, Sale, Tick
from restock.engine.calendar import Calendar, to_datetime
from restock.engine.feeds import notice
from restock.files.event_logs import TimedEvent
from restock.files.history import History
from restock.files.sales.days_covered import midnight
from restock.runtime.already_sent import REPLACEMENT
from restock.runtime.handover import Claim, Claims, open_handover
from restock.runtime.log import Log


def has_times(history: History) -> bool:
    """Whether the history's rows are single sales with a time of day, and not totals."""
    return not history.rows.is_empty() and any("T" in text for text in history.rows["time"].unique())


def closing_tick(history: History) -> TimedEvent:
    return next(entry for _, entry in history.entries if isinstance(entry.event, Tick) and not entry.line)


def only(history: History, rows: pl.Series) -> History:
    """A history of just the rows with these numbers, and no other events."""
    return replace(history, rows=history.rows[rows], entries=[])


def without(history: History, kept: pl.Series) -> History:
    """The history, less the rows for which `kept` is false."""
    places = np.concatenate([[0], kept.cum_sum().to_numpy()])
    entries = [(int(places[before]), entry) for before, entry in history.entries]
    return replace(history, rows=history.rows.filter(kept), entries=entries)


def with_more(history: History, more: list[TimedEvent]) -> History:
    """The history with `more` events, each put before everything that arrives at the same time or later."""
    more = sorted(more, key=lambda entry: entry.arrival)
    places = history.rows["instant"].search_sorted(pl.Series([entry.arrival for entry in more], dtype=pl.Int64), "left")
    entries = [*zip(places, more, strict=True), *history.entries]
    return replace(history, entries=sorted(entries, key=lambda each: (each[0], each[1].arrival)))


def with_signals(history: History, partitions: int) -> History:
    """Add `export` events at the start, `traded` events if there are several shards, and `relearn` at the end."""
    sales, tick, calendar = history.sales, closing_tick(history), Calendar(history.settings)
    if sales.is_empty():
        return history
    first, last = sales.select(pl.col("date").min().alias("first"), pl.col("date").max()).row(0)
    start = first - timedelta(first.weekday() % history.row_days)
    arrival = min(sales["instant"][0], *(entry.arrival for _, entry in history.entries))
    more = []
    for location in sales["location"].unique().cast(pl.String).sort():
        today = calendar.date_at(tick.arrival, location)
        cut_at = to_datetime(sales["instant"][-1]).isoformat() if history.through < last >= today else None
        end = max(last, history.through, today - timedelta(1))
        more.append(TimedEvent(arrival, 0, Export(location=location, start=str(start), end=str(end), cut_at=cut_at)))
    if partitions > 1:
        sold = sales.lazy().filter(pl.col("type") == "sale", pl.col("quantity") > 0)
        days = sold.group_by("location", "date").agg(pl.col("instant").min()).collect(engine="streaming")
        more += [TimedEvent(at, 0, notice(location, day.toordinal())) for location, day, at in sorted(days.rows())]
    entries = list(history.entries)
    place = next(at for at, (_, entry) in enumerate(entries) if entry is tick)
    entries.insert(place + 1, (entries[place][0], TimedEvent(tick.arrival, 0, Relearn())))
    return with_more(replace(history, entries=entries), more)


class Claimant:
    """Claims an export's hours, and leaves out the rows that webhooks claimed first: see `handover`.

    Events from JSON Lines have ids of their own, so only the rows of tables take part.
    """

    def __init__(self, history: History) -> None:
        self._history, self._calendar, self._is_timed = history, Calendar(history.settings), has_times(history)
        self._claims = Claims()
        self.left_out = 0

    def _covered(self) -> list[Claim]:
        rows = self._history.rows
        if rows.is_empty():
            return []
        first, last = rows["instant"][0], rows["instant"][-1]
        return [
            Claim("export", name, self._span(first, name)[0], min(self._span(last, name)[1], self._history.now))
            for name in rows["location"].unique().cast(pl.String).sort()
        ]

    async def claim(self, log: Log) -> None:
        if claims := self._covered():
            async with open_handover(log) as handover:
                await handover.claim(claims)
                self._claims = handover.claims

    def unclaimed(self, batch: Batch) -> Batch:
        """The batch less the rows that webhooks have already brought."""
        if not self._claims.has_webhooks:
            return batch
        kept = [index for index, event in enumerate(batch.events) if not self._is_claimed(event)]
        self.left_out += len(batch.events) - len(kept)
        return Batch([batch.events[n] for n in kept], [batch.arrivals[n] for n in kept], [batch.lines[n] for n in kept])

    def _is_claimed(self, event: Event) -> bool:
        if not isinstance(event, Sale | Return | Adjustment) or event.time is None or REPLACEMENT in event.id:
            return False
        span = self._span(self._calendar.instant(event.time, event.location), event.location)
        return any(self._claims.by_webhooks(event.location, event.sku, *span))

    def _span(self, instant: int, location: str) -> tuple[int, int]:
        """The first and last instants that a row stands for: a second, or the day or week that it sums."""
        if self._is_timed:
            return instant, instant + 999_999
        day, days, zone = (
            self._calendar.date_at(instant, location),
            self._history.row_days,
            self._calendar.zone(location),
        )
        day -= timedelta(day.weekday() % days)
        return midnight(day, zone), midnight(day + timedelta(days), zone) - 1
