"""What every screen has around it: the tabs, the date, and how fresh its figures are."""

import secrets
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Annotated
from urllib.parse import urlencode

from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse
from msgspec import json

from restock.engine.calendar import SEAL_DAYS, Calendar, to_instant
from restock.report.page import render
from restock.runtime.read_model import Shards
from restock.web.security import role_of
from restock.web.services import Cached, Using

STALE_SECONDS = 30


@dataclass(frozen=True)
class Frame:
    request: Request
    shards: Shards
    calendar: Calendar
    embedded: bool

    @property
    def clock(self) -> int:
        return to_instant(self.shards.freshness.clock or datetime.now(UTC))

    @property
    def is_empty(self) -> bool:
        """Nothing has ever been sent."""
        freshness = self.shards.freshness
        return freshness.complete and freshness.clock is None and not freshness.lag

    @property
    def days_unknown(self) -> int:
        """Whole days since the last of which any sales have come. 0 while that is less than a period."""
        today, through = self.calendar.date_at(to_instant(datetime.now(UTC)), None), self.shards.sales_through
        days = (today - through).days - 1 if through else 0
        return days if days >= self.calendar.period_days else 0

    def today(self, location: str | None = None) -> date:
        return self.calendar.date_at(self.clock, location)

    def link(self, path: str | None = None, **changes: object) -> str:
        """This screen's address, or another's, with the same filters but for `changes`, from its first page."""
        asked = dict(self.request.query_params) | {"page": None, "after": None} | changes
        return f"{path or self.request.url.path}?{urlencode({name: value for name, value in asked.items() if value})}"

    def show(self, template: str, status: int = 200, **values: object) -> Response:
        freshness, opens = self.shards.freshness, self.shards.opens
        html = render(
            f"planner/{template}.html",
            tab=template,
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
            new_id=lambda: f"page-{secrets.token_hex(12)}",
            **values,
        )
        return HTMLResponse(html, status)


async def _frame(request: Request, services: Using, views: Cached) -> Frame:
    return Frame(request, await views.shards(), Calendar(services.settings()), services.embedded)


Framed = Annotated[Frame, Depends(_frame)]


def without_views(name: str) -> Response:
    return HTMLResponse(render("planner/down.html", tab="", name=name, signed_in=False), 503, {"Retry-After": "5"})
