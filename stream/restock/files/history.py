"""A set of files as one sequence of events: the same for `replay`, `publish` and every study."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta

import msgspec
import polars as pl

from restock.contract.decisions import Rejection
from restock.contract.errors import InputError
from restock.contract.events import MAX_SERIES, Adjustment, Batch, Count, Event, Return, Sale, Tick, encode
from restock.contract.fields import MAX_DAYS
from restock.contract.redaction import MAX_RECORD
from restock.contract.settings import Settings
from restock.engine.calendar import DAY, Calendar, to_instant
from restock.files.batches import batches
from restock.files.event_logs import TimedEvent, is_log, read_logs, sales_among
from restock.files.event_order import arrange, items_in, orders_arrive
from restock.files.lists.known_names import Catalogue
from restock.files.reading import Reading, require_known_fields
from restock.files.sales.days_covered import MONTH, Coverage, Stop, find_stop, midnight, midweek_starts, row_days
from restock.files.sales.rows import net_sales, read_sales
from restock.files.sources import Sources
from restock.files.tables.columns import FIELDS

BATCH_SIZE = 50_000


@dataclass(frozen=True)
class History:
    settings: Settings
    sales: pl.DataFrame
    """The rows that were used, in time order.

    `type` is sale, return or adjustment; `time` is ISO text, `instant` microseconds and `date` the business day; then
    `location`, `sku` (both categorical), `quantity` (negative only for an adjustment) and `line`. Where the files have
    them: `price`, `promo`, `in_stock`, `category`, `name` and, on request, `ticket`.
    """
    reading: Reading
    """`reading.rejected` has the rows left out; `notes` and `warnings` are sentences for a summary."""
    row_days: int
    """How many days a row of `sales` covers: 1, 7 or `MONTH`."""
    through: date
    """The last day whose sales are wholly there."""
    midweek_starts: dict[str, date]
    """In a weekly run of daily rows, the first day of each location whose first week is only partly there."""
    orders_arrive: int
    """The arrival of the open orders."""
    now: int
    today: date
    """The morning to plan from. Days between the sales and then are unknown, not days of no sales."""
    rows: pl.DataFrame
    """The part of `sales` that becomes events a batch at a time: all of it, unless it was read as events."""
    entries: list[tuple[int, TimedEvent]]
    """Every other event, with the number of `rows` that go before it."""

    def __len__(self) -> int:
        return self.rows.height + len(self.entries)

    def batches(self, size: int = BATCH_SIZE) -> Iterator[Batch]:
        """The whole sequence, at most `size` events at a time."""
        return batches(self.rows, self.entries, self.reading.sources.till, self.now, size)

    def rejection(self, line: int, cause: str, event: Event) -> Rejection:
        """What the engine rejected, traced from `Batch.lines` back to its file and line."""
        return Rejection(*self.reading.locate(line), cause, encode(event).decode()[:MAX_RECORD])

    def before(self, day: date) -> "History":
        """The history as it stood when `day` began, ending in a tick. It has no later counts, orders or prices."""
        tick = max(midnight(day, zone) for zone in Calendar(self.settings).zones)
        sales, rows = (frame.filter(pl.col("date") < day) for frame in (self.sales, self.rows))
        entries = [
            (min(before, rows.height), entry)
            for before, entry in self.entries
            if entry.arrival < tick and not isinstance(entry.event, Tick) and not entry.is_inferred_item
        ]
        entries = [
            *items_in(rows, [entry for _, entry in entries]),
            *entries,
            (rows.height, TimedEvent(tick, 0, Tick())),
        ]
        return replace(self, sales=sales, through=min(self.through, day - timedelta(1)), rows=rows, entries=entries)

    def actuals(self) -> pl.DataFrame:
        """Units sold by `date` (a period's first day), `location` and `sku`, less the sales that returns cancel."""
        return net_sales(self.sales, self.settings.period_days)


def read_history(
    sources: Sources,
    settings: Settings,
    *,
    follow_period: bool = False,
    allow_monthly: bool = False,
    now: int | None = None,
    today: date | None = None,
) -> History:
    """Read the files, or raise `InputError`.

    Weekly totals are refused in a daily run. With `follow_period` they make it a weekly one: see `History.settings`.
    What happened from the morning of `today` on is left out.
    """
    now = to_instant(datetime.now(UTC)) if now is None else now
    require_known_fields(sources, FIELDS)
    reading, calendar = Reading(sources), Calendar(settings)
    logged: list[TimedEvent] = []
    if all(map(is_log, sources.sales)):
        logged = read_logs(reading, calendar, now)
        sales = sales_among(logged, calendar)
    elif any(map(is_log, sources.sales)):
        raise InputError("SALES must be all tables or all JSON Lines, not some of each")
    else:
        sales = read_sales(reading, calendar, now)
    if today is not None:
        sales, logged = _until(today, sales, logged, reading, calendar)
    series = sales.lazy().select("location", "sku").unique().collect(engine="streaming")
    _check_size(series.height, logged, reading)
    days_a_row = 1 if logged and settings.period == "day" else row_days(sales)
    if days_a_row == MONTH and not allow_monthly:
        raise InputError(
            "the sales are monthly totals, which only `restock outlook` takes: reorder points need days or weeks"
        )
    if days_a_row == 7 and settings.period == "day":
        if not follow_period:
            raise InputError("the sales are weekly totals: add --period week")
        settings = msgspec.structs.replace(settings, period="week")
        calendar = Calendar(settings)
        reading.notes.append("The rows are a week apart, so they were read as weekly totals (--period week).")
    if sales.is_empty():
        last = logged[-1].arrival
        stop = Stop(last, dict.fromkeys(calendar.zones, last), calendar.date_at(last, None) - timedelta(1))
    else:
        stop = find_stop(sales, calendar, days_a_row, now)
    if stop.warning:
        reading.warnings.append(stop.warning)
    starts = midweek_starts(sales) if days_a_row < calendar.period_days else {}
    if starts:
        reading.notes.append("Where the sales start inside a week, that week counts for the days that it has.")
    rows = sales.clear() if logged else sales
    coverage = Coverage(days_a_row, starts, stop)
    entries, stock_dates = arrange(reading, Catalogue(series.iter_rows()), sales, logged, calendar, coverage)
    today = _planning_day(today, stop.through + timedelta(1), stock_dates, calendar.date_at(now + DAY, None), reading)
    reading.require_named_columns()
    return History(
        settings,
        sales,
        reading,
        days_a_row,
        stop.through,
        starts,
        orders_arrive(sales, logged, stop),
        now,
        today,
        rows,
        entries,
    )


def _until(
    today: date, sales: pl.DataFrame, logged: list[TimedEvent], reading: Reading, calendar: Calendar
) -> tuple[pl.DataFrame, list[TimedEvent]]:
    """Drop the sales from `today` on. JSON Lines keep that day's other events, such as the morning's counts."""
    earlier = sales.filter(pl.col("date") < today)
    if earlier.is_empty() and sales.height:
        raise InputError(f"--today {today} is not after the first sale, on {sales['date'][0]}")
    if later := sales.height - earlier.height:
        reading.notes.append(f"Left out {later:,} row(s) dated {today} or later, to plan from that morning.")

    def is_known(entry: TimedEvent) -> bool:
        day = calendar.date_at(entry.arrival, getattr(entry.event, "location", None))
        return day < today if isinstance(entry.event, Sale | Return | Adjustment) else day <= today

    return earlier, list(filter(is_known, logged))


def _planning_day(
    asked: date | None, after_sales: date, stock_dates: list[date], limit: date, reading: Reading
) -> date:
    """The day to plan from: `asked`, or the latest stock date, or the day after the sales.

    Dates past `limit` are ignored.
    """
    counted = max((day for day in stock_dates if day <= limit and (day - after_sales).days <= MAX_DAYS), default=None)
    today = asked or max(after_sales, counted or after_sales)
    if (gap := (today - after_sales).days) > MAX_DAYS:
        raise InputError(f"--today {today} is {gap:,} days after the sales end: the limit is {MAX_DAYS}")
    if gap > 0:
        reading.notes.append(f"Planning from {today}. The {gap:,} day(s) since the sales end are taken as unknown.")
        if counted and (today - counted).days > 1:
            reading.warnings.append(f"The stock was counted on {counted}: what has sold since is not taken from it.")
    return today


def _check_size(series: int, logged: list[TimedEvent], reading: Reading) -> None:
    if not series and not any(isinstance(entry.event, Count) for entry in logged):
        cause = f": line {reading.rejected[0].line}: {reading.rejected[0].cause}" if reading.rejected else ""
        left_out = "".join(f". {note.rstrip('.')}" for note in reading.notes if ": left out " in note)
        raise InputError(f"there are no sales to use in {', '.join(reading.files)}{cause}{left_out}")
    if series > MAX_SERIES:
        raise InputError(f"the sales hold {series:,} series (SKUs at locations): the limit is {MAX_SERIES:,}")
