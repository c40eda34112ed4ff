"""A set of files as one sequence of events: the same for `replay`, `publish` and every study.

Items, plans and deliveries come first, then the sales in time order, the open orders, a tick where the sales stop, and
the stock counts.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from typing import Any

import msgspec
import numpy as np
import polars as pl

from restock.contract.decisions import Rejection
from restock.contract.errors import InputError
from restock.contract.events import Adjustment, Batch, Count, Event, Item, Return, Sale, Tick, encode
from restock.contract.settings import Settings
from restock.engine.calendar import DAY, SEAL_DAYS, Calendar, to_datetime, to_instant
from restock.files import lists
from restock.files.catalogue import Catalogue
from restock.files.columns import FIELDS, squash
from restock.files.grids import MAX_RECORD
from restock.files.logs import Entry, is_log, read_logs, sales_among
from restock.files.sales import read_sales
from restock.files.sources import Sources
from restock.files.span import Stop, find_stop, midnight, row_days
from restock.files.tables import Reading

BATCH_SIZE = 50_000
MAX_SERIES = 1_000_000
_decode_rows = msgspec.json.Decoder(list[Sale | Return | Adjustment]).decode


@dataclass(frozen=True)
class History:
    settings: Settings
    sales: pl.DataFrame
    """The rows that were used, in time order.

    `type` is sale, return or adjustment; `time` is ISO text, `instant` microseconds and `date` the business day; then
    `location`, `sku` (both categorical), `quantity` (negative only for an adjustment) and `line`. Where the files have
    them: `price`, `promo`, `in_stock`, `category`, `name`.
    """
    reading: Reading
    """`reading.rejected` has the rows left out; `notes` and `warnings` are sentences for a summary."""
    now: int
    rows: pl.DataFrame
    """The part of `sales` that becomes events a batch at a time: all of it, unless it was read as events."""
    entries: list[tuple[int, Entry]]
    """Every other event, with the number of `rows` that go before it."""

    def __len__(self) -> int:
        return self.rows.height + len(self.entries)

    def batches(self, size: int = BATCH_SIZE) -> Iterator[Batch]:
        """The whole sequence, at most `size` events at a time."""
        places = np.array([before + n for n, (before, _) in enumerate(self.entries)], dtype=np.int64)
        for start in range(0, len(self), size):
            first, last = map(int, np.searchsorted(places, [start, start + size]))
            rows = self.rows.slice(start - first, size - (last - first))
            events, arrivals, lines = (
                _events(rows),
                rows["instant"].clip(None, self.now).to_list(),
                rows["line"].to_list(),
            )
            for n in range(first, last):
                at, entry = int(places[n]) - start, self.entries[n][1]
                events.insert(at, entry.event)
                arrivals.insert(at, min(entry.arrival, self.now))
                lines.insert(at, entry.line)
            yield Batch(events, arrivals, lines)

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
            if entry.arrival < tick and entry.line and not isinstance(entry.event, Tick)
        ]
        entries = [*_items_in(rows, [entry for _, entry in entries]), *entries, (rows.height, Entry(tick, 0, Tick()))]
        return replace(self, sales=sales, rows=rows, entries=entries)

    def actuals(self) -> pl.DataFrame:
        """Units sold by `date` (a period's first day), `location` and `sku`, less the sales that returns cancel."""
        keys = ["date", "location", "sku"]
        sales = self.sales.lazy().with_columns(
            pl.col("date").dt.truncate("1w" if self.settings.period == "week" else "1d")
        )
        net = (pl.col("type") == "sale").sum().cast(pl.Int64) - (pl.col("type") == "return").sum()
        return (
            sales.filter(pl.col("type") != "adjustment")
            .group_by(*keys, "quantity")
            .agg(times=net.clip(0))
            .group_by(keys)
            .agg((pl.col("quantity") * pl.col("times")).sum())
            .sort(keys)
            .collect()
        )


def read_history(
    sources: Sources, settings: Settings, *, follow_period: bool = False, now: int | None = None
) -> History:
    """Read the files, or raise `InputError`.

    Weekly totals are refused in a daily run. With `follow_period` they make it a weekly one: see `History.settings`.
    """
    now = to_instant(datetime.now(UTC)) if now is None else now
    if unknown := sources.columns.keys() - FIELDS:
        raise InputError(f"--column: there is no field {min(unknown)!r}. The fields are {', '.join(sorted(FIELDS))}")
    reading, calendar = Reading(sources), Calendar(settings)
    logged: list[Entry] = []
    if all(map(is_log, sources.sales)):
        logged = read_logs(reading, calendar, now)
        sales = sales_among(logged, calendar)
    elif any(map(is_log, sources.sales)):
        raise InputError("SALES must be all tables or all JSON Lines, not some of each")
    else:
        sales = read_sales(reading, calendar, now)
    _check_size(sales, reading)
    days_a_row = row_days(sales)
    if days_a_row > settings.period_days and not logged:
        if not follow_period:
            raise InputError("the sales are weekly totals: add --period week")
        settings = msgspec.structs.replace(settings, period="week")
        calendar = Calendar(settings)
        reading.notes.append("The rows are a week apart, so they were read as weekly totals (--period week).")
    stop = find_stop(sales, calendar, min(days_a_row, settings.period_days), now)
    if stop.warning:
        reading.warnings.append(stop.warning)
    rows = sales.clear() if logged else sales
    entries = _sequence(reading, sales, rows, logged, calendar, stop)
    for field, header in sources.columns.items():
        if header and squash(header) not in map(squash, reading.headers):
            raise InputError(f"--column {field}={header}: no file has a column of that name")
    return History(settings, sales, reading, now, rows, entries)


def _check_size(sales: pl.DataFrame, reading: Reading) -> None:
    if sales.is_empty():
        cause = f": line {reading.rejected[0].line}: {reading.rejected[0].cause}" if reading.rejected else ""
        raise InputError(f"there are no sales to use in {', '.join(reading.files)}{cause}")
    if (series := sales.n_unique(["location", "sku"])) > MAX_SERIES:
        raise InputError(f"the sales hold {series:,} series (SKUs at locations): the limit is {MAX_SERIES:,}")


def _sequence(
    reading: Reading, sales: pl.DataFrame, rows: pl.DataFrame, logged: list[Entry], calendar: Calendar, stop: Stop
) -> list[tuple[int, Entry]]:
    sources, catalogue = reading.sources, Catalogue(sales)

    def read(path: Any, reader: Any, arrival: int) -> list[Entry]:
        return [Entry(arrival, line, event) for line, event in reader(path, reading, catalogue)] if path else []

    first, last = (logged[0].arrival, logged[-1].arrival) if logged else (sales["instant"][0], sales["instant"][-1])
    clock = max(stop.clock, last)
    opening = [
        *read(sources.items, lists.read_items, first),
        *read(sources.plans, lists.read_plans, first),
        *read(sources.deliveries, lists.read_deliveries, first),
    ]
    counts = [_date_count(entry, calendar, stop, first) for entry in read(sources.stock, lists.read_stock, clock)]
    early = sorted([*logged, *(entry for entry in counts if entry.arrival < clock)], key=lambda entry: entry.arrival)
    positions = rows["instant"].search_sorted(pl.Series([entry.arrival for entry in early], dtype=pl.Int64), "right")
    closing = [
        *read(
            sources.open_orders, lists.read_open_orders, max(clock - 1, last, *(entry.arrival for entry in early[-1:]))
        ),
        Entry(clock, 0, Tick()),
        *(entry for entry in counts if entry.arrival == clock),
    ]
    return [
        *_items_in(rows, opening),
        *((0, entry) for entry in opening),
        *zip(positions, early, strict=True),
        *((rows.height, entry) for entry in closing),
    ]


def _date_count(entry: Entry, calendar: Calendar, stop: Stop, first: int) -> Entry:
    """A count is as of the end of its day, or of the sales. One too old to arrive last arrives at its own time."""
    count = entry.event
    assert isinstance(count, Count)
    zone = calendar.zone(count.location)
    instant = stop.covered[zone]
    if count.time is not None and "T" in count.time:
        instant = min(instant, calendar.instant(count.time, count.location))
    elif count.time is not None:
        instant = min(instant, midnight(date.fromisoformat(count.time) + timedelta(1), zone) - 1)
    instant = max(instant, first - 1)
    period = calendar.period_of(calendar.date_at(instant, count.location))
    sealed = calendar.closes_at(period) + SEAL_DAYS * DAY <= entry.arrival
    dated = msgspec.structs.replace(count, time=to_datetime(instant).isoformat())
    return Entry(max(instant, first) if sealed else entry.arrival, entry.line, dated)


def _items_in(rows: pl.DataFrame, later: list[Entry]) -> list[tuple[int, Entry]]:
    """Each SKU's latest name, category and price in the sales, unless one of the `later` events gives it."""
    fields = [field for field in ("name", "category", "price") if field in rows.columns]
    if not fields or rows.is_empty():
        return []
    latest = (
        rows.lazy()
        .filter(pl.col("type") == "sale")
        .group_by("sku", maintain_order=True)
        .agg(pl.col(fields).drop_nulls().last())
        .collect()
    )
    given = {
        (item.sku, field)
        for _, _, item in later
        if isinstance(item, Item) and item.location is None
        for field in fields
        if getattr(item, field) is not None
    }
    entries = []
    for row in latest.iter_rows(named=True):
        if known := {
            field: row[field] for field in fields if row[field] is not None and (row["sku"], field) not in given
        }:
            entries.append((0, Entry(rows["instant"][0], 0, Item(sku=row["sku"], **known))))
    return entries


def _events(rows: pl.DataFrame) -> list[Event]:
    """Going through JSON makes the objects in compiled code, and checks them against the contract."""
    if rows.is_empty():
        return []
    fields = [field for field in ("price", "promo", "in_stock") if field in rows.columns]
    identity = pl.concat_str("time", "rank", separator="#").alias("id")
    return [*_decode_rows(rows.select("type", "time", "location", "sku", identity, "quantity", *fields).write_json())]
