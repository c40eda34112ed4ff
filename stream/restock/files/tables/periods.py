"""Headers that name periods: `2 Jan 2026`, `JAN23`, `week 5` under `2024`."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from itertools import pairwise

from restock.files.tables import dates

_YEAR = re.compile(r"(?:19[7-9]|2[01]\d)\d(?:\.0)?")
_WEEK = re.compile(r"(?:week|wk|w|kw|cw)[\s._#-]*(\d{1,3})", re.IGNORECASE)
_NUMBERED = re.compile(r"(?:d|day|m|month|p|period|t)?[\s._#-]*\d{1,4}", re.IGNORECASE)
_MONTH_AND_TWO_DIGITS = re.compile(r"([A-Za-z]{3,9})[\s'./_-]*(\d\d)")
_YEAR_AND_MONTH = re.compile(r"((?:19|20)\d\d)(0[1-9]|1[0-2])")
_LEAST_NUMBERED = 4
"""Fewer columns such as `P1` and `P2` are as likely to be items as periods."""


def first_days(headers: Mapping[str, str]) -> dict[str, str]:
    """Of the headers that name a period, its date as `dates.read_time` takes it."""
    written = {name: header for name, header in headers.items() if dates.is_date(header)}
    serials = {name: header for name, header in headers.items() if dates.is_serial(header)}
    if {float(b) - float(a) for a, b in pairwise(serials.values())} in ({1}, {7}) and len(serials) >= _LEAST_NUMBERED:
        written |= serials  # dates that a spreadsheet has lost the format of
    months = {name: month for name, header in headers.items() if name not in written and (month := _month(header))}
    # `Jan 23` could be a day, but not if `Feb 23` comes next.
    steps = {(b.year - a.year) * 12 + b.month - a.month for a, b in pairwise(months.values())}
    return written | (
        {name: str(month) for name, month in months.items()} if steps & {1, -1} and max(steps) < 12 else {}
    )


def _month(header: str) -> date | None:
    if digits := _YEAR_AND_MONTH.fullmatch(header):
        return date(int(digits[1]), int(digits[2]), 1)
    if (short := _MONTH_AND_TWO_DIGITS.fullmatch(header)) and (month := dates.month_number(short[1])):
        return date(dates.full_year(short[2]), month, 1)
    return None


def undated(headers: list[str]) -> list[str]:
    """Headers such as `week 1`, `Jan` or `d_1`, if there are enough of them to be the file's periods."""
    found = [
        header
        for header in headers
        if _WEEK.fullmatch(header) or _NUMBERED.fullmatch(header) or dates.month_number(header.rstrip("0123456789"))
    ]
    return found if len(found) >= _LEAST_NUMBERED else []


def under_years(upper: list[str], lower: list[str]) -> list[str] | None:
    """One header from two rows, if the lower has weeks or months and the upper their years.

    A year stands for the columns to its right too, as a merged cell does. Weeks are those of ISO 8601.
    """
    header, year, periods = [], None, 0
    for n in range(max(len(upper), len(lower))):
        above, below = (row[n].strip() if n < len(row) else "" for row in (upper, lower))
        year = int(above[:4]) if _YEAR.fullmatch(above) else None if above else year
        if year and (day := first_day(year, below)):
            header.append(str(day))
            periods += 1
        else:
            header.append(below or above if year else f"{above} {below}".strip())
    return header if periods >= 2 else None


def first_day(year: int, period: str) -> date | None:
    """The first day of a week such as `W5`, or of a month such as `March`."""
    if week := _WEEK.fullmatch(period):
        with suppress(ValueError):
            return date.fromisocalendar(year, int(week[1]), 1)
    return date(year, month, 1) if (month := dates.month_number(period)) else None
