"""Events kept as JSON Lines."""

from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from restock.contract.decoding import decode
from restock.contract.errors import InputError
from restock.contract.events import Adjustment, Closure, Delivery, Event, Item, Plan, Return, Sale, encode
from restock.contract.redaction import used_fields
from restock.engine.calendar import Calendar
from restock.files.formats.text import lines_of, read_blocks
from restock.files.limits import check_bad_rows
from restock.files.reading import Reading, require_understood
from restock.files.sales.days_covered import stray_days
from restock.files.sales.rows import KIND
from restock.files.sources import Source

_TIMELESS = (Item, Plan, Closure, Delivery)
_SCHEMA: dict[str, Any] = {
    "line": pl.UInt32,
    "type": KIND,
    "time": pl.Categorical,
    "instant": pl.Int64,
    "date": pl.Date,
    "location": pl.Categorical,
    "sku": pl.Categorical,
    "quantity": pl.Float64,
    "price": pl.Float64,
    "promo": pl.Float64,
    "in_stock": pl.Boolean,
}


class TimedEvent(NamedTuple):
    """An event, with its arrival in microseconds since 1970 and its line in the files."""

    arrival: int
    line: int
    """0 for an event that no file holds, and that follows from the sales."""
    event: Event

    @property
    def is_inferred_item(self) -> bool:
        """Whether it is an `item` event made from the latest sales, which a backtest must not see."""
        return not self.line and isinstance(self.event, Item)


def is_log(source: Source) -> bool:
    return source.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson"))


def read_logs(reading: Reading, calendar: Calendar, now: int) -> list[TimedEvent]:
    """Events in time order, each arriving at its own time. One with no time arrives with the latest line before it."""
    events = [pair for path in reading.sources.sales if isinstance(path, Path) for pair in _decode_file(path, reading)]
    instants, days = {}, dict[int, date]()
    for line, event in events:
        if event.time is not None:
            location = getattr(event, "location", None)
            instants[line] = calendar.instant(event.time, location)
            days[line] = calendar.date_at(instants[line], location)
    dated = [line for line, event in events if line in days and not isinstance(event, _TIMELESS)]
    strays = stray_days(pl.Series([days[line] for line in dated], dtype=pl.Date), now)
    believed = [instants[line] for line in dated if days[line] not in strays]
    first, last = min(believed, default=now), max(believed, default=now)
    entries, latest = [], first
    for line, event in events:
        if isinstance(event, _TIMELESS) and line in days:  # settings never expire, and never move the clock
            entries.append(TimedEvent(min(max(instants[line], first), last), line, event))
        elif line in days and days[line] in strays:
            reading.reject(line, strays[days[line]], encode(event).decode())
        else:
            latest = max(latest, instants.get(line, latest))
            entries.append(TimedEvent(instants.get(line, latest), line, event))
    return sorted(entries, key=lambda entry: entry.arrival)


def _decode_file(path: Path, reading: Reading) -> list[tuple[int, Event]]:
    events, before = [], len(reading.rejected)
    blocks = read_blocks(path, "utf-8-sig", "surrogateescape")  # bad bytes spoil only their own line
    records = [line.rstrip("\r\n").encode(errors="surrogateescape") for block in blocks for line in lines_of(block)]
    for line, record in enumerate(records, reading.add_file(path, len(records)) + 1):
        if record.strip():
            try:
                event = decode(record)
                if event.time is not None and not "1970" <= event.time < "2200":
                    raise InputError(f"dated {event.time}, outside the years 1970 to 2199")
                events.append((line, event))
            except InputError as error:
                reading.reject(line, str(error), used_fields(record))
                check_bad_rows(path, len(reading.rejected) - before, reading.rejected[before])
    require_understood(path, len(events), reading.rejected[before:])
    reading.notes.append(f"{path.name}: {len(events):,} events.")
    return events


def sales_among(entries: list[TimedEvent], calendar: Calendar) -> pl.DataFrame:
    """The sales, returns and adjustments, each once, with the columns of `History.sales`."""
    rows: dict[tuple[object, ...], tuple[object, ...]] = {}
    for arrival, line, event in entries:
        if isinstance(event, Sale | Return | Adjustment):
            kind, day = event.__struct_config__.tag, calendar.date_at(arrival, event.location)
            facts = (event.price, event.promo, event.in_stock) if isinstance(event, Sale) else (None, None, True)
            row = (line, kind, event.time or str(day), arrival, day, event.location, event.sku, event.quantity, *facts)
            rows.setdefault((kind, event.location, event.sku, event.id), row)
    return pl.DataFrame(list(rows.values()), schema=_SCHEMA, orient="row")
