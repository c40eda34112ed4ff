"""The days on which each location's sales have come, to tell a day of no demand from a day of missing data.

Shards tell each other of the days on which a location traded, so that all of them judge a period alike.
"""

from collections import Counter
from datetime import date
from itertools import pairwise

import numpy as np
from msgspec import Struct

from restock.contract.arrays import Bools, Ints, Table, compiled, with_room
from restock.contract.events import Export, Traded
from restock.demand.inputs import Trade
from restock.engine.calendar import Calendar, midnight
from restock.engine.entries import SALE
from restock.engine.int_ranges import IntRanges
from restock.engine.ledger import Ledger
from restock.engine.series import Series

_LOOK_BACK = {1: 91, 7: 26}
"""How many past periods show whether a location trades regularly, by the period's length in days."""
_RARELY = 0.05
"""A location is regular if its sales stop on fewer than this share of its trading days."""


class LocationFeed(Struct, array_like=True, gc=False):
    """What has come from one location. Days are dates' ordinals."""

    traded: IntRanges
    reported: IntRanges
    """The days that an export covered, or that had a sale of nothing. On those, no sale means that nothing sold."""
    cut: dict[int, int] = {}
    """By period: the instant at which an export stopped inside it, until a later sale comes."""
    shared: bool = False
    """Other shards hold some of the location's series."""


class Feeds:
    def __init__(self, calendar: Calendar, series: Series, ledger: Ledger) -> None:
        self._calendar, self._series, self._ledger = calendar, series, ledger
        self.watched = False
        """The shard is live, so a location's sales may stop coming. In a replay, the files have them all."""
        self.by_location: dict[str, LocationFeed] = {}
        self._known: Ints = np.zeros((0, 2), np.int64)
        """A cache, by 2 × location code + (1 if units were sold): the times at which another sale is no news."""

    def _feed(self, location: str) -> LocationFeed:
        return self.by_location.get(location) or self.by_location.setdefault(
            location, LocationFeed(IntRanges(), IntRanges())
        )

    def hear(self, entries: Table, open_period: int) -> list[Traded]:
        """Record the days of these entries' sales.

        Return a notice for the other shards of each newly seen day of trade.
        """
        self._known = known = with_room(self._known, 2 * len(self._series.locations), 0)
        notices, locations, at = [], self._series.columns["location"], 0
        while (at := _next_news(entries, at, locations, known)) < len(entries):
            _, time, quantity, _, _, row, *_ = entries[at].item()
            location, sold = self._series.keys[row][0], quantity > 0
            notices += self._hear_one(location, time, sold, open_period)
            known[2 * locations[row] + sold], at = self._no_news(location, time, sold), at + 1
        return notices

    def _no_news(self, location: str, time: int, sold: bool) -> tuple[int, int]:
        """A span of time around a sale that has just been heard, in which another like it would say nothing new."""
        feed, day, zone = self._feed(location), self._calendar.day_at(time, location), self._calendar.zone(location)
        days = range(day, day + 1) if feed.cut else (feed.traded if sold else feed.reported).run_of(day)
        return midnight(days.start, zone), min(midnight(days.stop, zone), feed.cut.get(self._period(day), 2**62))

    def _hear_one(self, location: str, time: int, sold: bool, open_period: int) -> list[Traded]:
        feed, day = self._feed(location), self._calendar.day_at(time, location)
        days, period = feed.traded if sold else feed.reported, self._period(day)
        is_new, completes = day not in days, time > feed.cut.get(period, time)
        if completes:
            del feed.cut[period]
        if (is_new or completes) and period < open_period:
            self._revise(location)
        days.add(day, day + 1)
        return [notice(location, day)] if is_new and sold else []

    def note_trade(self, event: Traded, day: int, open_period: int) -> bool:
        """Record another shard's notice of trade. Return whether it changes a closed period of this shard's series."""
        feed = self._feed(event.location)
        changes = day not in feed.traded and self._period(day) < open_period
        feed.traded.add(day, day + 1)
        if changes or not feed.shared:
            self._revise(event.location)
        self.watched = feed.shared = True
        return changes and event.location in self._series.locations

    def note_export(self, event: Export, first: int, last: int) -> int | None:
        """Record that an export covers the days `first` to `last`. Return the first that was unknown before, if any."""
        feed, location, period = self._feed(event.location), event.location, self._period(last)
        news = next(
            (day for day in range(first, last + 1) if day not in feed.reported and day not in feed.traded), None
        )
        ends = self._days(period).stop
        goes_further = feed.traded.has_any(last, ends) or feed.reported.has_any(last, ends)
        was_cut, feed.cut = (
            feed.cut.get(period),
            {each: at for each, at in feed.cut.items() if not self._period(first) <= each <= period},
        )
        if (event.cut_at or last + 1 < ends) and (was_cut or not goes_further):
            end = midnight(last + 1, self._calendar.zone(location)) - 1
            feed.cut[period] = max(
                self._calendar.instant(event.cut_at, location) if event.cut_at else end, was_cut or 0
            )
        feed.reported.add(first, last + 1)
        self.watched, self._known[:] = True, 0
        self._revise(location)
        return news

    def _revise(self, location: str) -> None:
        self._ledger.stock["revised"][self._series.select(location, None)[:1]] = True

    def judge(self, period: int, locations: Ints) -> tuple[Trade | None, Bools]:
        """Say how to read a period's sales, for series at these location codes.

        Return, by location, whether it traded on another shard and whether its sales are missing; and, by series,
        whether an export stopped inside the period.
        """
        if not self.watched:
            return None, np.zeros(len(locations), np.bool_)
        elsewhere, unknown, partial = np.zeros((3, locations.max(initial=-1) + 1), np.bool_)
        days = self._days(period)
        for code, location in zip(range(len(partial)), self._series.locations, strict=False):
            if (feed := self.by_location.get(location)) is None:
                continue
            partial[code] = period in feed.cut
            if feed.traded.has_any(days.start, days.stop):
                elsewhere[code] = feed.shared
            elif feed.reported.has_any(days.start, days.stop):
                # The model judges this by the whole location's series, where it has them.
                unknown[code] = feed.shared and self._is_regular(feed, period)
            else:
                by_export = feed.reported.last_before(days.start) >= max(feed.traded.last_before(days.start), 0)
                unknown[code] = by_export or self._is_regular(feed, period)
        return Trade(elsewhere, unknown), partial[locations]

    def _is_regular(self, feed: LocationFeed, period: int) -> bool:
        """Whether the location usually trades in a period like this one, and its sales have hardly ever stopped."""
        if (last_day := feed.traded.last_before(self._days(period).start)) < 0:
            return False
        length, last = self._calendar.period_days, self._period(last_day)
        past = range(max(last - _LOOK_BACK[length] + 1, self._period(feed.traded.edges[0])), last + 1)
        traded = {each for each in past if feed.traded.has_any(self._days(each).start, self._days(each).stop)}
        week = 7 // length
        by_weekday = Counter(each % week for each in traded)
        usual = {weekday for weekday, times in by_weekday.items() if 2 * times >= max(by_weekday.values())}
        trading = [each in traded for each in past if each % week in usual]
        stops = sum(before and not after for before, after in pairwise(trading))
        return period % week in usual and stops + 0.5 <= _RARELY * (sum(trading) + 1)

    def known_through(self) -> date | None:
        """The last day of which any location's sales have come."""
        ends = [days.edges[-1] for feed in self.by_location.values() for days in (feed.traded, feed.reported) if days]
        return date.fromordinal(max(ends) - 1) if ends else None

    def _period(self, day: int) -> int:
        return (day - 1) // self._calendar.period_days

    def _days(self, period: int) -> range:
        return range(period * self._calendar.period_days + 1, (period + 1) * self._calendar.period_days + 1)


@compiled
def _next_news(entries: Table, start: int, locations: Ints, known: Ints) -> int:
    for at in range(start, len(entries)):
        entry = entries[at]
        slot = 2 * locations[entry["row"]] + (entry["quantity"] > 0)
        if entry["kind"] == SALE and not known[slot, 0] <= entry["time"] < known[slot, 1]:
            return at
    return len(entries)


def notice(location: str, day: int) -> Traded:
    return Traded(location=location, time=date.fromordinal(day).isoformat())
