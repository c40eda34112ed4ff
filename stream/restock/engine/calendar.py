"""Instants, business days and periods.

An instant is microseconds since 1970, UTC. A day is a date's ordinal. Periods are numbered so that a week starts on
Monday.
"""

from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from restock.contract.arrays import Ints
from restock.contract.settings import Settings

DAY = 86_400_000_000
SEAL_DAYS = 7
"""A closed period takes events for this long. It bounds the sales that are kept to recognise repeats."""
SUPPLY_WINDOW_DAYS = 90
"""Orders, receipts and adjustments are few, and paperwork is slow, so they may be dated this far back."""
SKEW = 10_000_000
"""Microseconds by which two good clocks may differ. An event dated further ahead takes effect as it arrives."""
WRONG_CLOCK_YEARS = 20
"""An event that is older than this as it arrives comes from a till whose clock was reset."""
WRONG_CLOCK = WRONG_CLOCK_YEARS * 365 * DAY
_MINUTE = 60_000_000
_UNDATED = -(2**63)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LOCAL_EPOCH, _NO_TIME = datetime(1970, 1, 1), timedelta(0)
_MICROSECOND = timedelta(microseconds=1)


def to_instant(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def to_datetime(instant: int) -> datetime:
    return _EPOCH + instant * _MICROSECOND


def _since_1970(texts: Iterable[str], zone: str) -> list[timedelta]:
    """Parse ISO 8601 times, local to `zone` unless they have an offset."""
    offset = ZoneInfo(zone).utcoffset
    return [
        moment - _EPOCH if moment.tzinfo else moment - _LOCAL_EPOCH - (offset(moment) or _NO_TIME)
        for moment in map(datetime.fromisoformat, texts)
    ]


def _instants(texts: Iterable[str], zone: str) -> Ints:
    since = _since_1970(texts, zone)
    parts = [each.days for each in since], [each.seconds for each in since], [each.microseconds for each in since]
    days, seconds, microseconds = (np.fromiter(part, np.int64, len(part)) for part in parts)
    return days * DAY + seconds * 1_000_000 + microseconds


@lru_cache(maxsize=4096)
def _instant(text: str, zone: str) -> int:
    return _since_1970([text], zone)[0] // _MICROSECOND


def _instants_or(arrivals: Ints, texts: list[str | None], zone: str) -> Ints:
    """Parse each time, or take the arrival where there is none. A run of equal times is parsed once."""
    column = np.fromiter(texts, object, len(texts))
    starts = np.flatnonzero(np.append(True, column[1:] != column[:-1])[: len(texts)])
    dated = column[starts].astype(np.bool_)
    instants = np.full(len(starts), _UNDATED)
    instants[dated] = _instants(column[starts[dated]].tolist(), zone)
    instants = instants.repeat(np.diff(starts, append=len(texts)))
    return np.where(instants == _UNDATED, arrivals, instants)


@lru_cache(maxsize=4096)
def midnight(day: int, zone: str) -> int:
    """When a day begins."""
    return _instant(date.fromordinal(day).isoformat(), zone)


def _date_at(instant: int, zone: str) -> date:
    return _date_in_minute(instant // _MINUTE, zone)


@lru_cache(maxsize=4096)
def _date_in_minute(minute: int, zone: str) -> date:
    return to_datetime(minute * _MINUTE).astimezone(ZoneInfo(zone)).date()


def is_date(text: str) -> bool:
    """Whether a valid ISO 8601 time has no time of day."""
    return len(text) <= len("2025-01-06")


class Calendar:
    """The business days of one shard's locations."""

    def __init__(self, settings: Settings) -> None:
        self._planned_from: tuple[date, int] | None = None
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        self.period_days = settings.period_days
        self._zone = settings.timezone
        self._zones = {location: settings.timezone_of(location) for location in settings.locations}
        self._closes: dict[int, int] = {}
        self.zones = sorted({self._zone, *self._zones.values()})

    def zone(self, location: str | None) -> str:
        return self._zones.get(location or "", self._zone)

    def zone_number(self, location: str | None) -> int:
        return self.zones.index(self.zone(location))

    def instant(self, text: str, location: str | None) -> int:
        """Read an ISO 8601 time. One with no offset is local to the location."""
        return _instant(text, self._zones.get(location or "", self._zone))

    def instants(self, texts: list[str | None], locations: list[str], arrivals: Ints) -> Ints:
        """The instant at which each of many events happened. One with no time happened as it arrived."""
        if len(self.zones) == 1:
            return _instants_or(arrivals, texts, self._zone)
        zones, found = np.array([self.zone(location) for location in locations]), arrivals.copy()
        for zone in self.zones:
            there = np.flatnonzero(zones == zone)
            found[there] = _instants_or(arrivals[there], [texts[at] for at in there.tolist()], zone)
        return found

    def date_at(self, instant: int, location: str | None) -> date:
        return _date_at(instant, self.zone(location))

    def period_of(self, day: date) -> int:
        return (day.toordinal() - 1) // self.period_days

    def first_day(self, period: int) -> date:
        return date.fromordinal(period * self.period_days + 1)

    def starts_at(self, period: int, zone: str) -> int:
        return midnight(self.first_day(period).toordinal(), zone)

    def closes_at(self, period: int) -> int:
        """The instant at which a period has ended in every zone.

        It closes only then, as seasons are learned from all.
        """
        if period not in self._closes:
            self._closes[period] = max(self.starts_at(period + 1, zone) for zone in self.zones)
        return self._closes[period]

    def open_period(self, clock: int) -> int:
        """The earliest period that has not closed."""
        return min(self.period_of(_date_at(clock, zone)) for zone in self.zones)

    def plan_from(self, day: date, since: int) -> None:
        """From the instant `since` on, today is no earlier than `day`, though the days between have not closed."""
        self._planned_from = day, since

    def today(self, clock: int, zone: str) -> int:
        """The day to plan from."""
        day = _date_at(clock, zone)
        if self._planned_from and self._skips(clock):
            day = max(day, self._planned_from[0])
        return day.toordinal()

    def day_at(self, instant: int, location: str | None) -> int:
        return self.date_at(instant, location).toordinal()

    def morning_after(self, counted_at: int, location: str, clock: int) -> int:
        """The day on which a count's stock is on the shelf: for a count taken as a day ends, the next day."""
        day = self.day_at(counted_at + 1, location)
        return (
            self.today(clock, self.zone(location))
            if self.day_at(clock, location) <= day and self._skips(clock)
            else day
        )

    def _skips(self, clock: int) -> bool:
        return self._planned_from is not None and clock >= self._planned_from[1]

    def next_turn(self, clock: int) -> int:
        """The next *turn*: the instant at which a new day begins in some zone. Periods close only at turns."""
        turns = [midnight(_date_at(clock, zone).toordinal() + 1, zone) for zone in self.zones]
        if self._planned_from and clock < self._planned_from[1]:
            turns.append(self._planned_from[1])
        return min(turns)
