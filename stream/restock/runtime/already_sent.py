"""What a log holds already of the days that an export covers."""

from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from datetime import timedelta

import polars as pl

from restock.contract.events import MAIN_LOCATION, Adjustment, Batch, Order, Receipt, Return, Sale, Void, encode
from restock.engine.calendar import DAY, WRONG_CLOCK, Calendar
from restock.engine.recipes import is_use
from restock.files.history import History
from restock.files.republishing import listed_orders
from restock.runtime.log import Log, everything, places_of
from restock.runtime.records import Logged
from restock.runtime.routing import Router
from restock.runtime.streams import EVENTS

TOP_UP, REPLACEMENT = "~", "~r"
"""Endings of an id. `ROW~1` adds to the quantity of the row with the id `ROW`, and `ROW~r1` replaces it."""
_FIX = r"~(r?)(\d+)$"
_EXPORTED = r"(?:^|#)\d{4}-\d\d-\d\d(T[^#]*)?#\d+$"
_KINDS: dict[type, str] = {Sale: "sale", Return: "return", Adjustment: "adjustment"}
_SCHEMA = {
    **dict.fromkeys(("type", "location", "sku", "id"), pl.String),
    **{"instant": pl.Int64, "quantity": pl.Float64},
}
_Movement = tuple[str, str, str | None, str | None, int, float]

SERIES = pl.struct(pl.col("type", "location", "sku").cast(pl.String)).hash().alias("series")
"""A hash of type, location and SKU. Tables of tens of millions of rows are joined on hashes, not text."""


@dataclass
class AlreadySent:
    sales: pl.DataFrame
    """The sales, returns and adjustments of those days, each once.

    `series` and `row` are hashes: of type, location and SKU, and of the id less any ending. `fix` is that ending's
    number, or 0, and `replaces` says which kind it is. Then `instant`, `date`, `quantity` (never negative), `voided`,
    and `timed`: whether the export that it came from had times of day, or null if it came from a till.
    """
    same: set[bytes] = field(default_factory=set)
    """Those of the history's other events that the log has, as JSON."""
    orders: list[Order | Receipt] = field(default_factory=list)
    first_sale: int | None = None
    """When the log's first sale was made, or any time before the history's if it was earlier."""
    exported_until: int = 0
    """The time of the last row of any earlier export, if it is not before the history's days. Otherwise 0."""


async def find_already_sent(log: Log, history: History) -> AlreadySent:
    """Search the log for what it has of the history's days. Records from before the first day are mostly not read."""
    search, wants_orders = _Search(history), history.reading.sources.open_orders is not None
    begins = history.sales["instant"][0] - (history.row_days + 1) * DAY if history.sales.height else 0
    for place in places_of(EVENTS, (await log.prepare(EVENTS))[EVENTS]):
        start = await log.offset_at(place, begins // 1000)
        async with aclosing(everything(log, place)) as earlier:
            async for records in earlier:
                if wants_orders:
                    search.found.orders += listed_orders(record.value or b"" for record in records)
                elif records[0].offset >= start or search.found.first_sale:
                    break
                if records[0].offset < start and not search.found.first_sale and _has_a_sale(records, start):
                    search.found.first_sale = begins
        async for records in everything(log, place, start):
            search.add(Router(0, 1, born=history.now).sort(records).batch)
    return search.finish()


def _has_a_sale(records: Sequence[Logged], stop: int) -> bool:
    return any(record.offset < stop and b'"sale"' in (record.value or b"") for record in records)


class _Search:
    def __init__(self, history: History) -> None:
        self._calendar, rows = Calendar(history.settings), history.rows
        self._wanted = {encode(entry.event) for _, entry in history.entries}
        self._wants_sales = rows.is_empty()
        margin = timedelta(history.row_days)
        self._days = (rows["date"][0] - margin, rows["date"][-1] + margin) if rows.height else None
        self._waiting: list[_Movement] = []
        self._voids: list[_Movement] = []
        self._tables: list[pl.DataFrame] = []
        self.found = AlreadySent(pl.DataFrame())

    def add(self, batch: Batch) -> None:
        for event, arrival in zip(batch.events, batch.arrivals, strict=True):
            if isinstance(event, Sale | Return | Adjustment):
                time = self._calendar.instant(event.time, event.location) if event.time else arrival
                if arrival - WRONG_CLOCK <= time <= arrival + DAY and not is_use(event):
                    kind = _KINDS[type(event)]
                    self._waiting.append(
                        (kind, event.location, event.sku, event.id, min(time, arrival), event.quantity)
                    )
                if not self._wants_sales:
                    continue
            elif isinstance(event, Void):
                self._voids.append((event.of, event.location or MAIN_LOCATION, event.sku, event.id, arrival, 0))
            if (text := encode(event)) in self._wanted:
                self.found.same.add(text)
        if len(self._waiting) > 100_000:
            self._flush()

    def _flush(self) -> None:
        table, self._waiting, found = self._table(self._waiting), [], self.found
        if (first := table.select(pl.col("instant").filter(pl.col("is_sale")).min()).item()) is not None:
            found.first_sale = min(first, found.first_sale or first)
        exported = pl.col("instant").filter(pl.col("timed").is_not_null(), pl.col("fix") == 0).max()
        found.exported_until = max(found.exported_until, table.select(exported).item() or 0)
        self._tables.append(table.filter(pl.col("date").is_between(*self._days)) if self._days else table.clear())

    def _table(self, movements: list[_Movement]) -> pl.DataFrame:
        table = pl.DataFrame(movements, _SCHEMA, orient="row")
        row, zones = pl.col("id").str.replace(_FIX, ""), self._calendar.zones
        zone = pl.col("location").replace_strict(
            {name: self._calendar.zone(name) for name in table["location"].unique()}, return_dtype=pl.String
        )
        moment = pl.col("instant").cast(pl.Datetime("us", "UTC"))
        return table.select(
            SERIES,
            "instant",
            pl.col("quantity").abs(),
            row=row.hash(),
            fix=pl.col("id").str.extract(_FIX, 2).cast(pl.UInt32, strict=False).fill_null(0),
            replaces=pl.col("id").str.extract(_FIX, 1).eq_missing("r"),
            date=pl.coalesce(pl.when(zone == each).then(moment.dt.convert_time_zone(each).dt.date()) for each in zones),
            timed=pl.when(row.str.contains(_EXPORTED)).then(row.str.extract(_EXPORTED, 1).is_not_null()),
            is_sale=pl.col("type") == "sale",
        )

    def finish(self) -> AlreadySent:
        self._flush()
        identity = ["series", "row", "fix"]
        voids = self._table(self._voids).select(*identity, voided=pl.lit(True)).unique()
        sales = pl.concat(self._tables).unique([*identity, "date"], keep="first", maintain_order=True)
        self.found.sales = sales.join(voids, on=identity, how="left").with_columns(pl.col("voided").fill_null(False))
        return self.found
