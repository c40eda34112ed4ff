"""The stretch of time that a history covers: which dates are strays, how long a row is, and where it stops."""

from datetime import date, datetime, time, timedelta
from itertools import pairwise
from statistics import median, median_low
from typing import NamedTuple
from zoneinfo import ZoneInfo

import polars as pl

from restock.contract.errors import InputError
from restock.engine.calendar import DAY, Calendar, to_datetime, to_instant

MAX_YEARS = 50
MONTH = 30
GAP_DAYS = 60
"""A few rows that lie this far from all the rest are taken to be misdated."""
_LONG_GAP_DAYS = 730
_USUAL_WEEKS = 8


def stray_days(days: pl.Series, now: int) -> dict[date, str]:
    """The days whose rows cannot be believed, with the cause.

    A few rows months before or after all the rest are mistakes. A shop that opens again after a long gap has as many
    rows a day as it had before.
    """
    rows: dict[date, int] = dict(
        days.to_frame("day").lazy().group_by("day").len().collect(engine="streaming").iter_rows()
    )
    tomorrow = to_datetime(now + DAY).date()
    strays = {day: f"dated {day}, which is in the future" for day in rows if day > tomorrow}
    known = sorted(rows.keys() - strays.keys())
    gaps = [(later - day).days for day, later in pairwise(known)]
    if not gaps:
        return strays
    far = min(max(GAP_DAYS, 10 * median_low(gaps)), _LONG_GAP_DAYS)
    edges = [0, *(n + 1 for n, gap in enumerate(gaps) if gap > far), len(known)]
    runs = [known[start:stop] for start, stop in pairwise(edges)]
    main = max(reversed(runs), key=lambda run: sum(rows[day] for day in run))
    usual_day, total = median(rows[day] for day in main), sum(rows[day] for day in known)
    for end, inner in ((0, 1), (-1, -2)):
        while runs[end] is not main:
            run = runs[end]
            size, gap = sum(rows[day] for day in run), abs((run[end] - runs[inner][end]).days)
            if size >= max(3, usual_day / 2) and (gap < _LONG_GAP_DAYS or len(run) > 7 or size > total / 4):
                break
            strays |= {day: f"dated {day}, months from all the other rows" for day in runs.pop(end)}
    first, last = runs[0][0], runs[-1][-1]
    if last.year - first.year > MAX_YEARS:
        raise InputError(f"the sales run from {first} to {last}: the limit is {MAX_YEARS} years")
    return strays


def row_days(sales: pl.DataFrame) -> int:
    """How many days a row covers: 1, 7 for weekly totals, or `MONTH` for monthly ones."""
    days: list[date] = sales["date"].unique().sort().to_list()
    if len(days) < 3 or sales["time"].n_unique() > len(days):
        return 1
    if all(day.day == 1 for day in days) or all((day + timedelta(1)).day == 1 for day in days):
        return MONTH
    gaps = [(later - day).days for day, later in pairwise(days)]
    return 7 if gaps.count(7) > len(gaps) / 2 and sum(gap % 7 > 0 for gap in gaps) <= len(gaps) / 10 else 1


class Stop(NamedTuple):
    """Where the sales stop."""

    clock: int
    """The arrival of the closing tick."""
    covered: dict[str, int]
    """For each time zone, the last instant whose sales the history holds."""
    through: date
    """The last day whose sales are wholly there."""
    warning: str | None = None


class Coverage(NamedTuple):
    """Which days the sales cover: how many a row stands for, where they start in mid-week, and where they stop."""

    row_days: int
    midweek_starts: dict[str, date]
    stop: Stop


def midweek_starts(sales: pl.DataFrame) -> dict[str, date]:
    """The first day of each location whose rows start after a Monday."""
    firsts = sales.lazy().group_by("location").agg(pl.col("date").min()).collect(engine="streaming")
    return {location: day for location, day in sorted(firsts.rows()) if day.weekday()}


def find_stop(sales: pl.DataFrame, calendar: Calendar, days_a_row: int, now: int) -> Stop:
    last_day: date = sales.select(pl.col("date").max()).item()
    latest: int = sales["instant"][-1]
    if days_a_row == MONTH:
        unit, start = "month", last_day.replace(day=1)
        end = (start + timedelta(31)).replace(day=1)
    elif days_a_row == 7:
        unit, start = "week", last_day - timedelta(last_day.weekday())
        end = start + timedelta(7)
    else:
        unit, start, end = "day", last_day, last_day + timedelta(1)
    ends = {zone: midnight(end, zone) for zone in calendar.zones}
    if max(ends.values()) > now or _cut_short(sales, last_day):
        warning = f"The last {unit}, {last_day}, is only partly there: it stays open."
        covered = dict.fromkeys(calendar.zones, min(latest, now + DAY))
        return Stop(min(latest, now), covered, start - timedelta(1), warning)
    covered, through = {zone: instant - 1 for zone, instant in ends.items()}, end - timedelta(1)
    if calendar.period_of(end) > calendar.period_of(through):
        return Stop(max(ends.values()), covered, through)
    warning = f"The sales stop on {through}, inside a week: that week stays open."
    return Stop(max(covered.values()), covered, through, warning)


def midnight(day: date, zone: str) -> int:
    """The instant at which a day starts."""
    return to_instant(datetime.combine(day, time(), ZoneInfo(zone)))


def _cut_short(sales: pl.DataFrame, last_day: date) -> bool:
    """Whether the last day holds far less than the same weekday did in each of the weeks before."""
    alike = [last_day - timedelta(weeks=n) for n in range(_USUAL_WEEKS + 1)]
    rows = sales.filter(pl.col("date").is_in(alike) & (pl.col("type") == "sale"))
    last, before = rows.filter(pl.col("date") == last_day), rows.filter(pl.col("date") < last_day)
    days = before["date"].n_unique()
    if days < 2 or last.is_empty():
        return False
    if before["time"].n_unique() > days:
        clock = pl.col("time").cast(pl.String).str.slice(11, 8)
        later = before.filter(clock > last.select(clock.max()).item())
        return later["date"].n_unique() == days and later.height >= max(5 * days, before.height / 20)
    least: float = before.group_by("date").agg(pl.col("quantity").sum()).select(pl.col("quantity").min()).item()
    return before.n_unique(["location", "sku"]) >= 5 and least >= 20 and last["quantity"].sum() < 0.6 * least
