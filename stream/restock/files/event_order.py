"""Where the events of the other files go among the sales.

Recipes, items, plans and deliveries come first, then the sales in time order, the open orders, a tick where the sales
stop, and the stock counts.
"""

from collections.abc import Callable, Sequence
from datetime import date, timedelta

import msgspec
import polars as pl

from restock.contract.events import Count, Event, Item, Tick, encode
from restock.engine.calendar import DAY, SEAL_DAYS, Calendar, to_datetime
from restock.files.event_logs import TimedEvent
from restock.files.first_week import days_missing
from restock.files.lists import readers as lists
from restock.files.lists.known_names import Catalogue
from restock.files.reading import Reading
from restock.files.sales.days_covered import GAP_DAYS, Coverage, Stop, midnight
from restock.files.sources import Source
from restock.files.tables.long_frames import SLICE

_Reader = Callable[[Source, Reading, Catalogue], Sequence[tuple[int, Event]]]


def arrange(
    reading: Reading,
    catalogue: Catalogue,
    sales: pl.DataFrame,
    logged: list[TimedEvent],
    calendar: Calendar,
    coverage: Coverage,
) -> tuple[list[tuple[int, TimedEvent]], list[date]]:
    """Every event that is not a row of a sales table, with the number of those that go before it.

    Also the dates that the stock file gives.
    """

    def read(source: Source | None, reader: _Reader, arrival: int) -> list[TimedEvent]:
        return (
            [TimedEvent(arrival, line, event) for line, event in reader(source, reading, catalogue)] if source else []
        )

    sources, stop, rows = reading.sources, coverage.stop, sales.clear() if logged else sales
    first, last = (logged[0].arrival, logged[-1].arrival) if logged else (rows["instant"][0], rows["instant"][-1])
    clock = max(stop.clock, last)
    opens = calendar.first_day(calendar.open_period(clock))
    opening = [
        *read(sources.recipes, lists.read_recipes, first),
        *read(sources.items, lists.read_items, first),
        *read(sources.plans, lists.read_plans, first),
        *read(sources.deliveries, lists.read_deliveries, first),
        *(TimedEvent(first, 0, closure) for closure in days_missing(coverage, opens)),
    ]
    if logged:  # other events may come after the last sale
        stop = stop._replace(covered={zone: max(instant, last) for zone, instant in stop.covered.items()})
    stock = read(sources.stock, lists.read_stock, clock)
    if stock and any(isinstance(entry.event, Item) and entry.event.source for entry in opening):
        opening = _without_stray_sources(opening, stock, sales, reading)
    counts = _dated_counts(stock, first, reading, calendar, stop)
    among = sorted([*logged, *(entry for entry in counts if entry.arrival < clock)], key=lambda entry: entry.arrival)
    positions = rows["instant"].search_sorted(pl.Series([entry.arrival for entry in among], dtype=pl.Int64), "right")
    closing = [
        *read(reading.sources.open_orders, lists.read_open_orders, orders_arrive(sales, logged, stop)),
        TimedEvent(clock, 0, Tick()),
        *(entry for entry in counts if entry.arrival == clock),
    ]
    entries = [
        *items_in(rows, opening),
        *((0, entry) for entry in opening),
        *zip(positions, among, strict=True),
        *((rows.height, entry) for entry in closing),
    ]
    return entries, sorted({date.fromisoformat(entry.event.time[:10]) for entry in stock if entry.event.time})


def _without_stray_sources(
    opening: list[TimedEvent], stock: list[TimedEvent], sales: pl.DataFrame, reading: Reading
) -> list[TimedEvent]:
    """Drop the items' `source` if it names no known location. A column of that name may give the country of origin."""
    places = {getattr(entry.event, "location", None) for entry in (*opening, *stock)} | set(sales["location"].unique())
    named = {entry.event.source for entry in opening if isinstance(entry.event, Item) and entry.event.source}
    if named & places:
        return opening
    reading.warnings.append(f"The items' source was left out: {min(named)!r} has no stock, sales or items of its own.")
    return [
        entry._replace(event=msgspec.structs.replace(entry.event, source=None))
        if isinstance(entry.event, Item)
        else entry
        for entry in opening
    ]


def orders_arrive(sales: pl.DataFrame, logged: list[TimedEvent], stop: Stop) -> int:
    """When the open orders arrive: just before the last period closes, and after everything that happened in it."""
    return max(stop.clock - 1, logged[-1].arrival if logged else int(sales["instant"][-1]))


def _dated_counts(
    counts: list[TimedEvent], first: int, reading: Reading, calendar: Calendar, stop: Stop
) -> list[TimedEvent]:
    """Give each count its time. One too old to arrive last arrives at that time, or with the `first` sale."""
    kept = []
    for clock, line, count in counts:
        assert isinstance(count, Count)
        instant = _counted_at(count, calendar, stop)
        if instant < first - GAP_DAYS * DAY:
            reading.reject(line, f"dated {count.time}, months before the first sale", encode(count).decode())
            continue
        instant = max(instant, first - 1)
        sealed_at = calendar.closes_at(calendar.period_of(calendar.date_at(instant, count.location))) + SEAL_DAYS * DAY
        dated = msgspec.structs.replace(count, time=to_datetime(instant).isoformat())
        kept.append(TimedEvent(max(instant, first) if sealed_at <= clock else clock, line, dated))
    return kept


def _counted_at(count: Count, calendar: Calendar, stop: Stop) -> int:
    """A count's time: the end of its day, but never after the sales, or it would close periods that have none."""
    zone = calendar.zone(count.location)
    if count.time is None:
        return stop.covered[zone]
    if "T" in count.time:
        return min(stop.covered[zone], calendar.instant(count.time, count.location))
    return min(stop.covered[zone], midnight(date.fromisoformat(count.time) + timedelta(1), zone) - 1)


def items_in(rows: pl.DataFrame, later: list[TimedEvent]) -> list[tuple[int, TimedEvent]]:
    """Each SKU's latest name, category and price in the sales, unless one of the `later` events gives it."""
    fields = [field for field in ("name", "category", "price") if field in rows.columns]
    if not fields or rows.is_empty():
        return []

    def last_known(part: pl.DataFrame) -> pl.DataFrame:
        return part.group_by("sku", maintain_order=True).agg(pl.col(fields).drop_nulls().last())

    slices = rows.select("type", "sku", *fields).iter_slices(SLICE)
    latest = last_known(pl.concat(last_known(part.filter(pl.col("type") == "sale")) for part in slices))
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
            entries.append((0, TimedEvent(rows["instant"][0], 0, Item(sku=row["sku"], **known))))
    return entries
