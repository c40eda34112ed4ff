"""The days on which a supplier takes orders, works and delivers. A day is a date's ordinal."""

import math
import re
from datetime import date
from functools import lru_cache
from typing import NamedTuple

import holidays

from restock.contract.events import Item
from restock.contract.fields import MAX_DAYS
from restock.contract.terms import WEEKDAYS, holiday_spans

_WORKING_WEEK = 0b0011111


class Timing(NamedTuple):
    """When an order that is decided on today is placed and delivered, in days."""

    wait: int
    """Until the supplier takes it."""
    lead: float
    """Until it is delivered, the wait included."""
    review: float
    """From its delivery until the next order can be delivered."""


class Schedule(NamedTuple):
    order_days: int
    """A bit for each weekday, Monday lowest. With none set, any day will do."""
    delivery_days: int
    holidays: tuple[tuple[int, int], ...]
    """First and last days. The supplier takes no order, delivers none, and the lead time stands still."""
    working_days: bool
    """The lead time runs from Monday to Friday only, less the public holidays of `country`."""
    country: str | None


def schedule_of(item: Item, country: str | None) -> Schedule | None:
    """The calendar of an item's supplier. None if it takes orders, works and delivers every day."""
    spans = tuple((first.toordinal(), last.toordinal()) for first, last in holiday_spans(item.supplier_holidays or ""))
    days = weekday_bits(item.order_days), weekday_bits(item.delivery_days), spans
    working_days = item.lead_time_working_days is not None
    return Schedule(*days, working_days, country) if any(days) or working_days else None


def weekday_bits(text: str | None) -> int:
    return sum({1 << WEEKDAYS.index(word[:3]) for word in re.findall("[a-z]+", (text or "").lower())})


@lru_cache(maxsize=4096)
def timing(schedule: Schedule, today: int, lead: float, review: float) -> Timing:
    """Apply a supplier's calendar to a stated lead time and review period.

    With orders on Mondays and Thursdays and a lead time of 2, Tuesday gives (2, 4, 4): the order is placed on Thursday,
    comes on Saturday, and must last until Wednesday.
    """
    ordered = _next_day(schedule, today, schedule.order_days)
    arrives, gap = delivery_day(schedule, ordered, lead), max(math.ceil(review), 1)
    following = _next_day(schedule, ordered + gap, schedule.order_days)
    while (next_arrives := delivery_day(schedule, following, lead)) == arrives:  # That one would come on the same van.
        following = _next_day(schedule, following + 1, schedule.order_days)
    between = max(next_arrives - arrives - (0 if schedule.order_days else gap - review), 0)
    return Timing(ordered - today, min(arrives - today, 2 * MAX_DAYS), min(between, 2 * MAX_DAYS))


@lru_cache(maxsize=4096)
def delivery_day(schedule: Schedule | None, ordered: int, lead: float) -> float:
    """The day on which an order is delivered."""
    if schedule is None:
        return ordered + lead
    day = ordered
    for _ in range(math.ceil(lead)):
        day = _next_day(schedule, day + 1, _WORKING_WEEK * schedule.working_days, schedule.working_days)
    delivered = _next_day(schedule, day, schedule.delivery_days)
    return delivered if schedule.delivery_days or schedule.working_days else delivered - (math.ceil(lead) - lead)


def _next_day(schedule: Schedule, day: int, weekdays: int, less_public_holidays: bool = False) -> int:
    """The first from `day` on that is one of these weekdays, and no holiday."""
    while (
        (weekdays and not weekdays >> (day - 1) % 7 & 1)
        or any(first <= day <= last for first, last in schedule.holidays)
        or (less_public_holidays and schedule.country and date.fromordinal(day) in _public(schedule.country))
    ):
        day += 1
    return day


@lru_cache
def _public(country: str) -> holidays.HolidayBase:
    return holidays.country_holidays(country.upper())
