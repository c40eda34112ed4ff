"""What every screen has around it: the tabs, the date, and how fresh its figures are."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from typing import Annotated
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse
from msgspec import json

from restock.contract.events import Event
from restock.engine.calendar import SEAL_DAYS, Calendar, to_datetime, to_instant
from restock.report.page import render
from restock.runtime.read_model import Key, Shards
from restock.web.records.activity import Done
from restock.web.records.records import Records
from restock.web.security import role_of
from restock.web.services import Cached, Using

STALE_SECONDS = 30
LOST_AFTER = timedelta(seconds=30)
"""An action that has not reached the engine by then is lost. It is longer than any write to the log may take."""


@dataclass(frozen=True)
class ScreenFrame:
    request: Request
    shards: Shards
    calendar: Calendar
    embedded: bool
    records: Records

    @property
    def clock(self) -> int:
        return to_instant(self.shards.freshness.clock or datetime.now(UTC))

    @property
    def is_empty(self) -> bool:
        """Whether no event has ever been sent."""
        freshness = self.shards.freshness
        return freshness.complete and freshness.clock is None and not freshness.lag

    @property
    def days_unknown(self) -> int:
        """How many whole days have passed with no sales reported. 0 while that is less than a period."""
        today, through = self.real_today(), self.shards.sales_through
        days = (today - through).days - 1 if through else 0
        return days if days >= self.calendar.period_days else 0

    def today(self, location: str | None = None) -> date:
        return self.calendar.date_at(self.clock, location)

    def real_today(self, location: str | None = None) -> date:
        """Today by this machine's clock, which is what new events get even if the engine's clock is behind."""
        return self.calendar.date_at(to_instant(datetime.now(UTC)), location)

    def local(self, time: datetime) -> datetime:
        return time.astimezone(ZoneInfo(self.calendar.zone(None)))

    def is_lost(self, done: Done) -> bool:
        """Whether an action's write failed: the engine has read the whole log since, and has not met its events."""
        freshness = self.shards.freshness
        read_through = freshness.checked_at if not freshness.lag else None
        return done.is_pending and read_through is not None and read_through > done.action.time + LOST_AFTER

    @cached_property
    def pending(self) -> list[Done]:
        """Actions that are stored, and that the engine has yet to reach."""
        return [done for done in self.records.activity.unanswered() if not self.is_lost(done)]

    def pending_keys(self, *kinds: type[Event]) -> set[Key]:
        events = (event for done in self.pending for event in done.standing_events if isinstance(event, kinds))
        return {(getattr(event, "location", ""), getattr(event, "sku", "")) for event in events}

    def begun_orders(self) -> list[tuple[str, str]]:
        """The suppliers and locations of today's orders that have not been sent."""
        activity = self.records.activity
        return [
            (each.supplier, each.location)
            for each in activity.new_orders(self.today() - timedelta(1))
            if each.supplier
            and each.day == self.real_today(each.location)
            and not activity.details("sent", each.number)
        ]

    def link(self, path: str | None = None, **changes: object) -> str:
        """This screen's address, or another's, with the same filters but for `changes`, from its first page."""
        asked = dict(self.request.query_params) | {"page": None, "after": None} | changes
        return f"{path or self.request.url.path}?{urlencode({name: value for name, value in asked.items() if value})}"

    def show(self, template: str, status: int = 200, tab: str = "", **values: object) -> Response:
        freshness, opens = self.shards.freshness, self.shards.opens
        html = render(
            f"planner/{template}.html",
            tab=tab or template,
            frame=self,
            asked=self.request.query_params,
            freshness=freshness,
            stale=(freshness.age_seconds or 0) > STALE_SECONDS,
            history_only=freshness.clock and datetime.now(UTC) - freshness.clock > timedelta(days=8),
            silent=sorted({location for pulse in self.shards.pulses for location in pulse.silent}),
            sealed_before=opens - timedelta(SEAL_DAYS) if opens else date.min,
            may_write=role_of(self.request) == "write",
            signed_in=bool(self.request.app.state.tokens),
            as_json=lambda value: json.encode(value).decode(),
            to_datetime=to_datetime,
            from_ordinal=date.fromordinal,
            **values,
        )
        return HTMLResponse(html, status)


async def _frame(request: Request, services: Using, views: Cached) -> ScreenFrame:
    return ScreenFrame(
        request, await views.shards(), Calendar(services.settings()), services.embedded, services.records
    )


Framed = Annotated[ScreenFrame, Depends(_frame)]


def back_shortly(cause: str) -> Response:
    return HTMLResponse(render("planner/down.html", tab="", cause=cause, signed_in=False), 503, {"Retry-After": "5"})
