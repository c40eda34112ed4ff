"""Where a period lies in the week, the month, the year and a country's holidays."""

import zlib
from datetime import date, timedelta
from functools import lru_cache

import holidays
from dateutil.easter import easter

from restock.contract.errors import InputError

WEEKS = 52
MONTH_PARTS = 10

_YEAR_DAYS = 365.2425
_NEAR_HOLIDAY = (0, 1, -1, 2, -2, 3, -3)
"""Days until a holiday, the telling ones first."""
_RUN_UP_WEEKS = 4
"""Before a holiday that moves. The run-up to one that keeps its date is part of the season."""


@lru_cache(maxsize=64)
def periods_from(first: date, period_days: int, count: int) -> list[date]:
    """The list is shared between callers."""
    return [first + timedelta(period_days * ahead) for ahead in range(count)]


def year_position(day: date) -> float:
    """Weeks since New Year, from 0 up to `WEEKS`."""
    return (day.toordinal() - date(2000, 1, 1).toordinal()) % _YEAR_DAYS / _YEAR_DAYS * WEEKS


@lru_cache(maxsize=1024)
def week_of_year(day: date) -> int:
    """The same for every day from a Monday to its Sunday."""
    return int(year_position(day + timedelta(3 - day.weekday())))


def week_number(day: date) -> int:
    """Counts weeks from Monday to Sunday."""
    return (day.toordinal() - 1) // 7


def month_part(day: date) -> int:
    """Paydays and benefit days move demand for about three days."""
    return min((day.day - 1) // 3, MONTH_PARTS - 1)


@lru_cache(maxsize=4096)
def occasion(first: date, period_days: int, country: str | None) -> int:
    """A lasting code for 'so many periods from this holiday', negative on the holiday itself; 0 far from any."""
    if country is None:
        return 0
    for periods in _NEAR_HOLIDAY[: 7 if period_days == 1 else 3]:
        for day in periods_from(first + timedelta(periods * period_days), 1, period_days):
            if name := _holidays(country, day.year).get(day):
                code = zlib.crc32(f"{country} {name} {periods}".encode()) + 1
                return code if periods else -code
    for name, (day, _, _) in (*feasts(country, first.year).items(), *feasts(country, first.year + 1).items()):
        if 0 <= (weeks := (day - first).days // 7) < _RUN_UP_WEEKS:
            return zlib.crc32(f"{country} {name} {weeks} weeks".encode()) + 1
    return 0


@lru_cache(maxsize=256)
def feasts(country: str, year: int) -> dict[str, tuple[date, date, date]]:
    """The holidays that move by weeks, each with its day in `year` and in the two years before.

    Those that keep their distance from Easter, or follow another within days, are left out.
    """
    sunday = easter(year), easter(year - 1), easter(year - 2)
    found = {"Easter Sunday": sunday}
    earlier = sorted((day, name) for back in range(4) for day, name in _holidays(country, year - back).items())
    for day, name in sorted(_holidays(country, year).items()):
        same = [each for each, its_name in earlier if its_name == name]
        last, before = (min(same, key=lambda each: abs((day - each).days - days)) for days in (365, 730))
        moves = 7 < abs((day - last).days - 365) < 40 and day - last != sunday[0] - sunday[1]
        if moves and name not in found and all(abs((day - other).days) > 5 for other, _, _ in found.values()):
            found[name] = day, last, before
    return found


@lru_cache(maxsize=256)
def _holidays(country: str, year: int) -> dict[date, str]:
    """Easter Sunday moves trade even where, being a Sunday, it is no public holiday."""
    try:
        public = holidays.country_holidays(country.upper(), years=year, observed=False, language="en_US")
    except NotImplementedError:
        raise InputError(f"no holidays are known for the country {country!r}: give an ISO code such as FR") from None
    return {easter(year): "Easter Sunday", **public}
