"""Counts a history by location and month, and works out which months can be believed."""

from datetime import date, timedelta
from difflib import get_close_matches
from typing import Literal

import numpy as np
import polars as pl

from restock.contract.arrays import Floats
from restock.contract.errors import InputError
from restock.files.history import History
from restock.files.sales.days_covered import MONTH
from restock.files.sales.rows import net_sales
from restock.planning.months import Months

Measure = Literal["units", "orders"]
MAX_LOCATIONS = 500
_SPARE_DAYS = 3
"""A month may lack this many days at one end, as it does after a closed weekend. Its count is then for fewer days."""
_IMPROBABLE = 1e-6
_WEEK = 7


def count_months(
    history: History, measure: Measure = "units", category: str | None = None, sku: str | None = None
) -> tuple[Months, list[str]]:
    """The months up to the last whole one, and sentences on what was left out."""
    sold = history.sales.filter((pl.col("type") == "sale") & (pl.col("quantity") > 0))
    skus = _choose(history.sales, category, sku)
    counted = _count(history, sold, measure).filter(pl.col("sku").is_in(skus.implode()))
    if measure == "orders":
        counted = counted.unique(["date", "location", "ticket"])
    if counted.is_empty():
        raise InputError("there are no sales to count")
    locations: list[str] = sorted(counted["location"].unique())
    if len(locations) > MAX_LOCATIONS:
        raise InputError(f"the sales are at {len(locations):,} locations: the outlook's limit is {MAX_LOCATIONS}")

    first_row = counted.select(pl.col("date").min()).item()
    start = np.datetime64(first_row - timedelta(first_row.weekday() * (history.row_days == _WEEK)), "M")
    days = np.arange(start, np.datetime64(max(history.through, first_row), "M") + 1, dtype="M8[D]")
    daily = _by_day(counted, locations, days, history.row_days)
    trading = _by_day(sold, locations, days, history.row_days)
    known = days <= np.datetime64(history.through)
    covered = known & (daily.cumsum(axis=1) > 0)
    silence = np.array([_improbable_silence(row[known], history.row_days) for row in trading])
    for row, (selling, longest) in enumerate(zip(trading, silence, strict=True)):
        last = np.flatnonzero(selling).max(initial=-1)
        if known[last + 1 :].sum() >= longest:
            covered[row, last + 1 :] = False

    edges = np.unique(days.astype("M8[M]"), return_index=True)[1]
    counts, spans, traded, lengths, elapsed = (
        np.add.reduceat(values.astype(float), edges, axis=-1)
        for values in (daily * covered, covered, trading > 0, np.ones(len(days)), known)
    )
    shut = (traded == 0) & (lengths >= silence[:, None]) & (spans.cumsum(axis=1) > 0)
    whole = (spans >= lengths - _SPARE_DAYS) & ~shut
    end = int((elapsed >= lengths - _SPARE_DAYS).sum())
    kept = whole.any(axis=1)
    if not kept.any():
        raise InputError("the sales hold no whole month, and an outlook needs 12")
    begin = int(whole.any(axis=0).argmax())
    part = np.s_[kept, begin:end]
    names = np.array(locations)
    months = Months(
        names[kept].tolist(), start + begin, (counts.round() * whole)[part], (spans * whole)[part], shut[part]
    )
    dates = (start + np.arange(len(edges))).tolist()
    return months, _notes(months, [*dates[:begin], *dates[end:]], names[~kept].tolist())


def _choose(sales: pl.DataFrame, category: str | None, sku: str | None) -> pl.Series:
    """The SKUs to count. An SKU's category is its latest, so that a change of category is not a slump."""
    if category is not None and sku is not None:
        raise InputError("give --category or --sku, not both")
    if sku is not None:
        _require_among(sku, sales["sku"], "SKU")
        return sales["sku"].filter(sales["sku"] == sku).unique()
    if category is None:
        return sales["sku"].unique()
    if "category" not in sales.columns:
        raise InputError("--category needs a category column in the sales. Name it with --column category=HEADER")
    latest = sales.group_by("sku").agg(pl.col("category").drop_nulls().last())
    _require_among(category, latest["category"], "category")
    return latest.filter(pl.col("category") == category)["sku"]


def _require_among(name: str, column: pl.Series, kind: str) -> None:
    names = sorted(column.drop_nulls().unique())
    if name not in names:
        alike = [other for other in names if other.casefold() == name.casefold()] or get_close_matches(name, names)
        hint = f" There are, for example: {', '.join(map(repr, alike or names[:5]))}" if names else ""
        raise InputError(f"the sales have no {kind} {name!r}.{hint}")


def _count(history: History, sold: pl.DataFrame, measure: Measure) -> pl.DataFrame:
    if measure == "units":
        return net_sales(history.sales, 1).filter(pl.col("quantity") > 0)  # by day: a week may lie in two months
    if "ticket" not in sold.columns:
        raise InputError("counting orders needs a ticket column in the sales. Name it with --column ticket=HEADER")
    if missing := sold["ticket"].null_count():
        file, line = history.reading.locate(sold.filter(pl.col("ticket").is_null())["line"][0])
        raise InputError(f"cannot count orders: {file}, line {line} has no ticket. Such rows: {missing:,}")
    return sold.select("date", "location", "sku", "ticket", quantity=1.0)


def _by_day(rows: pl.DataFrame, locations: list[str], days: np.ndarray, row_days: int) -> Floats:
    """Quantities by location and day. A week's or a month's total is spread evenly over its days."""
    totals = rows.group_by("location", "date").agg(pl.col("quantity").sum()).sort("date")
    place = totals["location"].cast(pl.String).replace_strict(locations, range(len(locations)), default=-1).to_numpy()
    first = totals["date"].dt.truncate({1: "1d", _WEEK: "1w", MONTH: "1mo"}[row_days])
    length = first.dt.days_in_month().to_numpy() if row_days == MONTH else np.full(len(first), row_days)
    column = (first.to_numpy() - days[0]).astype(int)
    each = totals["quantity"].to_numpy() / length
    daily = np.zeros((len(locations), len(days)))
    for later in range(length.max()):
        fits = (later < length) & (place >= 0) & (column + later >= 0) & (column + later < len(days))
        np.add.at(daily, (place[fits], column[fits] + later), each[fits])
    return daily


def _improbable_silence(trading: Floats, row_days: int) -> float:
    """The days without any sale that chance does not explain, given how often the location's rows have one."""
    active = np.trim_zeros(trading)
    if row_days == MONTH and len(active) and active[active > 0].min() >= 1:
        return 28  # too few rows to tell by how often, but none under a unit a day
    quiet = ((active == 0).sum() + row_days) / (len(active) + 2 * row_days)
    return float(row_days * np.log(_IMPROBABLE) / np.log(quiet))


def _notes(months: Months, incomplete: list[date], too_new: list[str]) -> list[str]:
    notes = [f"{month:%B %Y} is incomplete, and was left out of the fit." for month in incomplete]
    if too_new:
        notes.append(f"No whole month of sales yet, and so no outlook: {', '.join(too_new)}.")
    stopped = (months.days[:, -1] == 0) & ~months.shut[:, -1]
    if stopped.any():
        names = ", ".join(np.array(months.locations)[stopped])
        notes.append(f"Sales stop inside {months.dates()[-1]:%B %Y}, which was left out of the fit, at: {names}.")
    closed = months.closed()
    for name, shut, gone in zip(months.locations, months.shut, closed, strict=True):
        if shut.any():
            listed = [f"{day:%b %Y}" for day, empty in zip(months.dates(), shut, strict=True) if empty]
            notes.append(
                f"{name} sold nothing at all in {', '.join(listed[:4])}{' and more months' * (len(listed) > 4)}: "
                f"read as closed, not as a slump.{' It is still closed, so its outlook is zero.' * bool(gone)}"
            )
    return notes
