"""An export less what the log holds already, so that each sale counts once.

| The log has                                       | The row is                              |
|---------------------------------------------------|-----------------------------------------|
| The row, from an earlier export                   | Left out                                |
| The row with a smaller quantity: half of its day  | Sent as the difference                  |
| The row with a larger quantity                    | Corrected, if this export is the newer  |
| Sales that tills sent for that series and day     | Cut by as much: the day gets the larger |
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

import polars as pl
from msgspec import structs

from restock.contract.errors import InputError
from restock.contract.events import Adjustment, Return, Sale, Void
from restock.engine.calendar import Calendar, midnight, to_datetime
from restock.files.batches import row_ids
from restock.files.event_logs import TimedEvent
from restock.files.history import History
from restock.runtime.already_sent import REPLACEMENT, SERIES, TOP_UP, AlreadySent
from restock.runtime.exports import closing_tick, has_times, only
from restock.runtime.handover import MARGIN

_ROW, _SLOT = ["series", "row"], ["series", "slot"]
_A_LITTLE = 1e-6
_FEW_CORRECTIONS = 5
"""If more rows than this differ from those sent before, and they are the majority, the file may be another till's."""


@dataclass
class Overlap:
    kept: pl.Series
    """By row: whether it is sent unchanged."""
    changes: list[TimedEvent] = field(default_factory=list)
    """Events that top up or correct some of the other rows."""
    changed: int = 0
    notes: list[str] = field(default_factory=list)


def overlap(history: History, held: AlreadySent) -> Overlap:
    """Compare an export with what was already sent, and say which rows to send and which to correct."""
    slot = pl.col("date").dt.truncate("1w" if history.row_days == 7 else "1d").alias("slot")
    rows = history.rows.select(
        SERIES,
        slot,
        "date",
        "instant",
        pl.col("quantity").abs(),
        row=row_ids(history.reading.sources.till).hash(),
        is_trade=pl.col("type") != "adjustment",
    ).with_row_index("number")
    sent = held.sales.join(rows, on=_ROW, how="semi")
    is_standing = pl.col("fix") >= (pl.col("fix") * pl.col("replaces")).max().over(_ROW)
    standing = sent.filter(is_standing) if sent["replaces"].any() else sent
    before = standing.group_by(_ROW).agg(had=pl.col("quantity").sum(), fix=pl.col("fix").max())
    rows = rows.join(before, on=_ROW, how="left", maintain_order="left")
    rows = rows.with_columns(missing=(pl.col("quantity") - pl.col("had").fill_null(0)).round(6))
    _refuse_another_tills(history, rows)

    from_tills = _from_tills(history, held.sales.join(rows, on=_ROW, how="anti")).with_columns(slot)
    is_wanted = pl.col("had").is_null() | (pl.col("missing") > 0)
    offsets = from_tills.group_by(_SLOT).agg(offset=pl.col("quantity").sum())
    wanted = rows.filter(is_wanted).join(offsets, on=_SLOT, how="left", maintain_order="left")
    wanted = wanted.with_columns(offset=pl.col("offset").fill_null(0) * pl.col("is_trade"))
    is_covered = (pl.col("offset") > 0) & (pl.col("offset") + _A_LITTLE > pl.col("missing").sum().over(_SLOT))
    wanted = wanted.filter(~is_covered)
    wanted = pl.concat([wanted.filter(offset=0), _less_the_tills(wanted.filter(pl.col("offset") > 0), from_tills)])
    is_whole = pl.col("had").is_null() & (pl.col("missing") > pl.col("quantity") - _A_LITTLE)
    found = Overlap(rows["number"].is_in(wanted.filter(is_whole)["number"].implode()))

    lower = rows.filter(pl.col("missing") < 0)
    corrected = lower.filter(_is_believed(history, held))
    added_to = wanted.filter(~is_whole).drop("offset")
    _change(history, pl.concat([added_to, corrected]).sort("number"), standing, found)
    new = rows.filter(pl.col("had").is_null()).height - found.kept.sum()
    for count, text in (
        (new, "were left out or cut, because tills had sent sales for those days"),
        (added_to["had"].count(), "had grown since the last export, and the difference was added"),
        (corrected.height, "say less than the last export did, and have taken its place"),
        (lower.height - corrected.height, "say less than an export that covers more of their days, which stands"),
    ):
        found.notes += [f"{count:,} row(s) {text}."] * bool(count)
    return found


def _refuse_another_tills(history: History, rows: pl.DataFrame) -> None:
    sources = history.reading.sources
    has_grown = (pl.col("missing") > 0) & (pl.col("slot") == pl.col("slot").max())
    known = rows.filter(pl.col("had").is_not_null())
    differing = known.filter((pl.col("missing") != 0) & ~has_grown).height
    is_doubtful = differing > max(_FEW_CORRECTIONS, known.height / 2) and sources.overlap != "replace"
    if is_doubtful or (known.height and sources.overlap == "add" and len(sources.sales) == 1 and not sources.till):
        raise InputError(
            f"{known.height:,} rows are for SKUs and times that were sent before, and {differing:,} of them differ. "
            "If this is another till's export, name the till with --till. If it corrects the earlier one, add "
            "--overlap replace. Nothing was sent"
        )


def _from_tills(history: History, others: pl.DataFrame) -> pl.DataFrame:
    """Logged sales that may be the export's under other ids: from tills, or an export with other detail."""
    if history.reading.sources.till:
        return others.clear()
    others = others.filter(~pl.col("voided"), pl.col("timed").ne_missing(has_times(history)))
    if not has_times(history):
        return others
    first, last = history.rows["instant"][0] - MARGIN, history.rows["instant"][-1] + MARGIN
    return others.filter(pl.col("instant").is_between(first, last) | pl.col("timed").is_not_null())


def _less_the_tills(rows: pl.DataFrame, from_tills: pl.DataFrame) -> pl.DataFrame:
    """Subtract the tills' sales from each row's `missing`. A sale goes first to a row of the same size and minute."""
    spare: defaultdict[tuple[Any, ...], list[tuple[int, float]]] = defaultdict(list)
    for sale in from_tills.join(rows, on=_SLOT, how="semi").iter_rows(named=True):
        spare[sale["series"], sale["slot"]].append((sale["instant"], sale["quantity"]))
    keys, missing = rows[_SLOT].rows(), rows["missing"].to_list()
    for at, (key, instant) in enumerate(zip(keys, rows["instant"], strict=True)):
        if twin := next(
            (each for each in spare[key] if each[1] == missing[at] and abs(each[0] - instant) <= MARGIN), None
        ):
            spare[key].remove(twin)
            missing[at] = 0
    left = {key: sum(quantity for _, quantity in sales) for key, sales in spare.items()}
    for at, key in enumerate(keys):
        taken = min(left[key], missing[at])
        left[key], missing[at] = round(left[key] - taken, 6), round(missing[at] - taken, 6)
    return rows.with_columns(missing=pl.Series(missing, dtype=pl.Float64)).filter(pl.col("missing") > 0)


def _is_believed(history: History, held: AlreadySent) -> pl.Expr:
    """Which rows may lower an earlier quantity: those of whole days, and only if this export is the newer."""
    first, last = history.rows["instant"][0], history.rows["instant"][-1]
    is_newer: bool = last >= held.exported_until or history.reading.sources.overlap == "replace"
    starts_whole: bool = (held.first_sale or first) >= first
    first_whole_day = history.rows["date"][0] + timedelta(not starts_whole)
    return pl.col("date").is_between(first_whole_day, history.through) & is_newer


def _change(history: History, rows: pl.DataFrame, standing: pl.DataFrame, found: Overlap) -> None:
    """Make the events that bring each of these rows from what it `had` to that plus what is `missing`."""
    events = [event for batch in only(history, rows["number"]).batches() for event in batch.events]
    endings = defaultdict(list)
    for *key, fix, replaces in standing.join(rows, on=_ROW, how="semi")[[*_ROW, "fix", "replaces"]].rows():
        endings[tuple(key)].append(f"{REPLACEMENT if replaces else TOP_UP}{fix}" if fix else "")
    calendar, is_timed, ends = Calendar(history.settings), has_times(history), closing_tick(history).arrival
    found.changed = len(events)
    for event, row, line in zip(
        events, rows.iter_rows(named=True), history.rows["line"].gather(rows["number"]), strict=True
    ):
        assert isinstance(event, Sale | Return | Adjustment)
        arrival, quantity = row["instant"], math.copysign(row["missing"], event.quantity)
        if row["had"] is not None and not is_timed:  # What was added came after any count made with the last export.
            slot_ends = midnight((row["slot"] + timedelta(history.row_days)).toordinal(), calendar.zone(event.location))
            arrival = max(min(slot_ends - 1, ends), arrival)
        if row["had"] is None:
            event = structs.replace(event, quantity=quantity)
        elif row["missing"] > 0:
            time = event.time if is_timed else to_datetime(arrival).isoformat()
            event = structs.replace(event, id=f"{event.id}{TOP_UP}{row['fix'] + 1}", quantity=quantity, time=time)
        else:
            kind: Any = event.__struct_config__.tag
            for ending in endings[row["series"], row["row"]]:
                void = Void(of=kind, id=event.id + ending, location=event.location, sku=event.sku)
                found.changes.append(TimedEvent(arrival, line, void))
            event = structs.replace(event, id=f"{event.id}{REPLACEMENT}{row['fix'] + 1}")
        found.changes.append(TimedEvent(arrival, line, event))
