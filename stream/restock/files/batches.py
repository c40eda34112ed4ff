"""A sales table and the other files' events, cut into the batches that an engine takes."""

from collections.abc import Iterator, Sequence
from functools import cache, partial

import msgspec
import numpy as np
import polars as pl
from xxhash import xxh3_64_intdigest

from restock.contract.arrays import Ints, Table, as_bytes
from restock.contract.events import Adjustment, Batch, Event, Return, Sale
from restock.engine.entries import ENTRY, SALE
from restock.engine.table_events import TableEvents
from restock.files.event_logs import TimedEvent

_MAX_TILL = 200
"""The most characters of a till's name in an id, which leaves room for the time and the rank."""
_OPTIONAL = ("price", "promo", "in_stock")
_SERIES = pl.col("location").to_physical().cast(pl.Int64) * 2**32 + pl.col("sku").to_physical()
"""A number for each location and SKU."""
_decode_rows = msgspec.json.Decoder(list[Sale | Return | Adjustment]).decode


def batches(
    table: pl.DataFrame, others: Sequence[tuple[int, TimedEvent]], till: str | None, now: int, size: int
) -> Iterator[Batch]:
    """Yield the table's rows and the `others` as batches of `size` events, none of which arrives after `now`.

    Each of the `others` comes with the number of the table's rows that go before it.
    """
    if table.is_empty():
        for start in range(0, len(others), size):
            arrivals, lines, events = zip(*(entry for _, entry in others[start : start + size]), strict=True)
            yield Batch(list(events), [min(arrival, now) for arrival in arrivals], list(lines))
        return
    yield from _with_rows(table, others, till, now, size)


def _with_rows(
    table: pl.DataFrame, others: Sequence[tuple[int, TimedEvent]], till: str | None, now: int, size: int
) -> Iterator[Batch]:
    """The sales go as columns, and only the few that the engine looks at one by one are made into events."""
    named = table.lazy().select("location", "sku").unique().collect(engine="streaming")
    named = named.with_columns(number=_SERIES).sort("number")
    series, numbers, seen = named.drop("number").rows(), named["number"].to_numpy(), np.zeros(len(named), np.bool_)
    identity = row_ids(till)
    places = np.array([before + n for n, (before, _) in enumerate(others)], np.int64)
    for start in range(0, table.height + len(others), size):
        first, last = map(int, np.searchsorted(places, [start, start + size]))
        rows = table.slice(start - first, size - (last - first))
        inserted = {int(places[n]) - start: others[n][1] for n in range(first, last)}
        of_rows = np.delete(np.arange(rows.height + len(inserted)), np.fromiter(inserted, np.int64))
        codes = numbers.searchsorted(rows.select(_SERIES).to_series().to_numpy())
        entries, arrivals, lines = np.zeros(len(of_rows) + len(inserted), ENTRY), *np.empty((2, size), np.int64)
        entries["row"], as_bytes(entries)[of_rows] = -1, as_bytes(_entries(rows, codes, identity))
        arrivals[of_rows], lines[of_rows] = rows["instant"].to_numpy(), rows["line"].to_numpy()
        for place, entry in inserted.items():
            arrivals[place], lines[place] = entry.arrival, entry.line

        unseen = np.flatnonzero(~seen[codes])
        wanted = np.union1d(
            unseen[np.unique(codes[unseen], return_index=True)[1]], np.flatnonzero(entries["row"][of_rows] < 0)
        )
        seen[codes] = True
        ready = {place: entry.event for place, entry in inserted.items()}
        whole = cache(partial(_whole, rows, identity, dict(ready)))
        ready |= zip(of_rows[wanted].tolist(), _events(rows[wanted], identity), strict=True)
        events = TableEvents(series, entries, ready, whole, range(len(entries)))
        yield Batch(events, np.minimum(arrivals[: len(entries)], now).tolist(), lines[: len(entries)].tolist())


def row_ids(till: str | None) -> pl.Expr:
    """The `id` of each row's event: the same in every export that holds the row."""
    return pl.concat_str(*([pl.lit(till[:_MAX_TILL])] if till else []), "time", "rank", separator="#").alias("id")


def _entries(rows: pl.DataFrame, codes: Ints, identity: pl.Expr) -> Table:
    """What `engine.conversion` would make of each row's event."""
    entries = np.zeros(rows.height, ENTRY)
    if rows.is_empty():
        return entries
    # Daily totals share their id with the row before, so it is hashed once for each run of them.
    runs = rows.select(pl.any_horizontal(pl.col("time", "rank").ne_missing(pl.col("time", "rank").shift()))).to_series()
    ids = rows.select("time", "rank").filter(runs).select(identity.cast(pl.Binary)).to_series().to_list()
    entries["key"] = np.fromiter(map(xxh3_64_intdigest, ids), np.uint64)[runs.to_numpy().cumsum() - 1]
    entries["row"] = np.where((rows["type"] == "sale").to_numpy(), codes, -1)
    entries["kind"], entries["time"] = SALE, rows["instant"].to_numpy()
    entries["quantity"] = rows["quantity"].to_numpy()
    price, promo, in_stock = (
        rows[name].cast(pl.Float64).fill_null(default).to_numpy() if name in rows.columns else default
        for name, default in zip(_OPTIONAL, (0.0, 0.0, 1.0), strict=True)
    )
    entries["price"], entries["promo"], entries["stocked"] = np.where(price, price, np.nan), promo, in_stock
    return entries


def _events(rows: pl.DataFrame, identity: pl.Expr) -> list[Event]:
    """The rows as event objects. Going through JSON makes them in compiled code, which is much faster."""
    if rows.is_empty():
        return []
    fields = [field for field in _OPTIONAL if field in rows.columns]
    return [*_decode_rows(rows.select("type", "time", "location", "sku", identity, "quantity", *fields).write_json())]


def _whole(rows: pl.DataFrame, identity: pl.Expr, inserted: dict[int, Event]) -> list[Event]:
    events = _events(rows, identity)
    for place, event in inserted.items():
        events.insert(place, event)
    return events
