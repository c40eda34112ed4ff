"""Dates and times as people write them, turned into ISO 8601 text."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache

from dateutil import parser

from restock.contract.fields import MAX_TEXT
from restock.files.sources import DateOrder
from restock.files.tables.cells import AmbiguousError, is_nothing

_DAY_AND_CLOCK = re.compile(r"(.*?)(?:(?:T|,?\s+(?:at\s+)?)(\d{1,2}:\d\d.*))?", re.DOTALL)
_THREE_NUMBERS = re.compile(r"(?:[A-Za-z]{2,9}\.?,?\s+)?(\d{1,4})([-/. ])\s?(\d{1,2})\2\s?(\d{1,4})\.?")
_CLOCK = re.compile(
    r"(?:\d{4}-\d\d-\d\d[T ])?(\d{1,2})[:h](\d\d)(:\d\d(?:[.,]\d+)?)?\s*(?:([ap])\.?m\.?)?"
    r"\s*(?:(Z|UTC|GMT)?([+-]\d\d(?::?\d\d)?)?)",
    re.IGNORECASE,
)
_MONTH = re.compile(
    r"((?:19|20)\d\d)(?:[-/]|-?M| (?=\D))(\d\d?|[A-Za-z]+)|(\d\d?(?=[-/])|[A-Za-z]+)[-/ ]?((?:19|20)\d\d)"
)
_NAMES = parser.parserinfo()
_SERIAL = re.compile(r"[2-6]\d{4}(?:[.,]\d+)?")
_PART_OF_DAY = re.compile(r"0[.,]\d+")
_UNIX = re.compile(r"(1\d{9})(?:\d{3})?")
_EXCEL_EPOCH = datetime(1899, 12, 30)


def _split(cell: object) -> tuple[str, str | None]:
    parts = _DAY_AND_CLOCK.fullmatch(str(cell).strip()[:MAX_TEXT])
    assert parts
    return parts[1], parts[2]


def month_number(name: str) -> int | None:
    return _NAMES.month(name.strip(" .-"))


def full_year(digits: str) -> int:
    return int(digits) + (0 if len(digits) == 4 else 2000 if int(digits) < 70 else 1900)


@lru_cache(maxsize=65536)
def _readings(text: str) -> dict[DateOrder, date]:
    """The date under each order of day, month and year that fits it. A month stands for its first day."""
    found: dict[DateOrder, date] = {}
    if numbers := _THREE_NUMBERS.fullmatch(text):
        a, separator, b, c = numbers.groups()
        orders: dict[DateOrder, tuple[str, str, str]] = {"dmy": (c, b, a), "mdy": (c, a, b), "ymd": (a, b, c)}
        for order, (year, month, day) in orders.items():
            if len(year) in (2, 4) and not (order == "ymd" and separator == "." and len(year) == 2):
                with suppress(ValueError):
                    found[order] = date(full_year(year), int(month), int(day))
        return found
    with suppress(ValueError):
        return {"ymd": date.fromisoformat(text)}
    if parts := _MONTH.fullmatch(text):
        year, name = parts[1] or parts[4], parts[2] or parts[3]
        with suppress(ValueError):
            return {"ymd": date(int(year), int(name) if name.isdigit() else month_number(name) or 0, 1)}
    if len(text) < 40 and re.search("[A-Za-z]{3}", text):
        with suppress(ValueError, OverflowError):
            # dateutil fills in what is missing, so a whole date is one that two different defaults agree on.
            one, other = (
                parser.parse(text, default=datetime(n + 2000, n, n), dayfirst=True, ignoretz=True) for n in (1, 3)
            )
            if one == other:
                found["ymd"] = one.date()
    return found


def _needs_order(day: str) -> bool:
    numbers = _THREE_NUMBERS.fullmatch(day)
    return numbers is not None and len(numbers[1]) <= 2


def date_order(cells: Iterable[object], told: DateOrder | None) -> DateOrder | None:
    """The order that the user `told`, if it fits nearly as well as any; else the one that fits the most cells."""
    written = [day for day in {_split(cell)[0] for cell in cells} if _needs_order(day)]
    days = list(map(_readings, written))
    fits: dict[DateOrder, tuple[int, int]] = {}
    for order in ("dmy", "mdy", "ymd"):
        years = [day[order].year for day in days if order in day]
        fits[order] = (len(years), -len(set(years)))  # in 24-01-31, the year is the number that changes least
    if told and fits[told][0] >= 0.9 * max(fits.values())[0]:
        return told
    if fits["ymd"] <= max(fits["dmy"], fits["mdy"]):
        del fits["ymd"]
    best = [order for order, fit in fits.items() if fit == max(fits.values())]
    dotted = any(day.count(".") >= 2 for day in written)  # those who write dates with points put the day first
    return best[0] if len(best) == 1 or dotted else None


def is_date(cell: str) -> bool:
    return bool(_readings(_split(cell)[0]))


def is_written(cell: str) -> bool:
    """Whether it is a date that could be nothing else: `20260105` could be an order's number."""
    return not cell.isdigit() and is_date(cell)


def unlabelled(cell: str) -> str:
    """`Date: 6 Jan 2026` without its label."""
    return re.sub(r"^[^\W\d]+\s*:\s*", "", cell.strip())


def is_heading(cell: str) -> bool:
    """Whether it could stand above a day's rows."""
    return is_written(unlabelled(cell))


def is_serial(cell: str) -> bool:
    """Whether it could be Excel's number for a day."""
    return cell.isdecimal() and bool(_SERIAL.fullmatch(cell))


def is_time(cell: str) -> bool:
    """Whether `read_time` takes it."""
    return is_date(cell) or bool(_SERIAL.fullmatch(cell) or _UNIX.fullmatch(cell))


def has_clock(cell: str) -> bool:
    """Whether a date has a time of day other than midnight."""
    with suppress(ValueError):
        return "T" in (read_time(cell, "dmy") or "")
    return bool((_split(cell)[1] or "").strip("0: "))


def is_clock(cell: str) -> bool:
    return bool(_CLOCK.fullmatch(cell) or _PART_OF_DAY.fullmatch(cell))


def read_clock(cell: object) -> str | None:
    """A time of day. Excel's date in front of it, if any, is dropped."""
    if is_nothing(cell):
        return None
    if _PART_OF_DAY.fullmatch(str(cell)):
        return (_EXCEL_EPOCH + timedelta(seconds=round(float(str(cell).replace(",", ".")) * 86400))).time().isoformat()
    if parts := _CLOCK.fullmatch(str(cell).strip()):
        hour, minute, second, half, utc, offset = parts.groups("")
        hours = int(hour) % 12 + 12 * (half.lower() == "p") if half else int(hour)
        with suppress(ValueError):
            return time.fromisoformat(f"{hours:02}:{minute}{second}{offset or ('Z' if utc else '')}").isoformat()
    raise ValueError("is not a time of day")


def read_time(cell: object, order: DateOrder | None) -> str | None:
    """A date, with its time of day if it has one. Midnight with no offset is how spreadsheets write a plain date."""
    if is_nothing(cell):
        return None
    day, clock = _split(cell)
    if _SERIAL.fullmatch(day):
        seconds = round(float(day.replace(",", ".")) * 86400)
        day, clock = _split(_EXCEL_EPOCH + timedelta(seconds=seconds))
    elif unix := _UNIX.fullmatch(day):
        day, clock = _split(datetime.fromtimestamp(int(unix[1]), UTC))
    found = _readings(day)
    if order and found and _needs_order(day):
        if order not in found:
            raise ValueError(f"is not a date in this file's order ({order})")
        found = {order: found[order]}
    if len(set(found.values())) > 1:
        raise AmbiguousError("may have the day or the month first: add --date-order dmy or --date-order mdy")
    if not found:
        raise ValueError("is not a date")
    chosen = next(iter(found.values()))
    if not 1970 <= chosen.year < 2200:
        raise ValueError("is outside the years 1970 to 2199")
    return f"{chosen}T{read_clock(clock or '') or '00:00:00'}".removesuffix("T00:00:00")
