"""An export's side of the handover: it claims its hours, and leaves out those that webhooks have."""

from datetime import timedelta

import polars as pl

from restock.contract.events import Adjustment, Batch, Event, Return, Sale
from restock.engine.calendar import Calendar
from restock.files.history import History
from restock.files.sales.days_covered import midnight
from restock.runtime.handover import Claim, Claims, open_handover
from restock.runtime.log import Log


class Export:
    """Events read from JSON Lines have ids of their own, so only the rows of tables take part."""

    def __init__(self, history: History) -> None:
        self._history, self._calendar = history, Calendar(history.settings)
        rows = history.rows
        self._is_timed = not rows.is_empty() and any("T" in text for text in rows["time"].unique())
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
        if not isinstance(event, Sale | Return | Adjustment) or event.time is None:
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
