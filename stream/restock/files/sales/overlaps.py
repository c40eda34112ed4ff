"""Several sales files for the same days: the same sales exported again, or those of a second till."""

from itertools import combinations
from typing import NamedTuple

import polars as pl

from restock.contract.errors import InputError
from restock.files.reading import Reading
from restock.files.sources import Overlap

WITNESSES = ("till", "receipt")
"""Columns that tell two sales apart, though they agree in time, SKU and quantity."""
_SERIES = ["location", "sku"]
_SLOT = [*_SERIES, "instant", "rank"]
_SAME = 0.8
"""A file that shares this much of its rows with another is a re-export, perhaps corrected here and there."""
_CHANCE = 0.25
"""Two tills may share this much of their rows by chance, as when each sells one loaf in the same minute."""
_ENOUGH_ROWS = 5
"""With fewer rows than this to compare, differences could as well be corrections as another till's sales."""


class _File(NamedTuple):
    name: str
    rows: pl.DataFrame
    first: int
    last: int


def merge(frames: list[pl.DataFrame], reading: Reading) -> pl.DataFrame:
    """All the files' rows, less those that a re-export repeats. The file that reaches further is believed.

    Each frame is in time order, with its `rank`. Rows of two tills may be left with the same one.
    """
    files = [
        _File(source.name, rows, rows["instant"][0], rows["instant"][-1])
        for source, rows in zip(reading.sources.sales, frames, strict=True)
        if rows.height
    ]
    files.sort(key=lambda file: file.last)
    kept, repeats, tills = [file.rows for file in files], 0, []
    for (n, earlier), (_, later) in combinations(enumerate(files), 2):
        if earlier.last < later.first:
            continue
        verdict = reading.sources.overlap or _judge(earlier, later)
        if verdict == "add":
            tills.append(f"{earlier.name} and {later.name}")
        elif verdict == "replace":
            repeated = kept[n].join(later.rows, on=_SLOT, how="semi")
            differing = repeated.join(later.rows, on=[*_SLOT, "quantity"], how="anti")
            reading.reject_sales(differing, "another file has a different quantity for this SKU and time")
            kept[n] = kept[n].join(later.rows, on=_SLOT, how="anti", maintain_order="left")
            repeats += repeated.height
    if repeats:
        reading.notes.append(f"{repeats:,} rows are in more than one file, and count once.")
    if tills and not reading.sources.overlap:
        reading.warnings.append(
            f"{tills[0]}{' (and other pairs)' * (len(tills) > 1)} hold different sales for the same days, so they were "
            "added up. If one is a corrected export of the other, add --overlap replace."
        )
    sales = pl.concat(kept or frames, how="diagonal").drop(WITNESSES, strict=False)
    return sales.sort("rank", maintain_order=True)


def _judge(earlier: _File, later: _File) -> Overlap | None:
    """Say whether two files add up or one replaces the other.

    None if they share no series on the days that both cover.

    Raise `InputError` if it is not clear.
    """
    one, other = (
        file.rows.filter(pl.col("instant").is_between(max(earlier.first, later.first), earlier.last))
        for file in (earlier, later)
    )
    one, other = one.join(other, on=_SERIES, how="semi"), other.join(one, on=_SERIES, how="semi")
    if one.is_empty():
        return None
    witnesses = [name for name in WITNESSES if name in one.columns and name in other.columns]
    if witnesses and _shared(one, other, witnesses) == 0:
        return "add"
    is_timed = [any("T" in time for time in rows["time"].unique()) for rows in (one, other)]
    if not any(is_timed):
        one, other = _without_a_day_cut_short(one, other, later.last > earlier.last)
    rows = min(one.height, other.height)
    shared = _shared(one, other, [*_SERIES, "instant", "quantity", *witnesses])
    if shared >= _SAME * rows:
        return "replace"
    if is_timed[0] != is_timed[1] and _shared_totals(one, other) >= _SAME:
        raise InputError(f"{earlier.name} and {later.name} hold the same sales, by the day and by the line: give one")
    if shared <= _CHANCE * rows and (rows >= _ENOUGH_ROWS or one.join(other, on=_SLOT, how="semi").is_empty()):
        return "add"
    raise InputError(
        f"{earlier.name} and {later.name} both have sales from {one['date'].min()!s} to {one['date'].max()!s}, and "
        f"agree in {shared:,} of {rows:,} rows. If they come from different tills, add --overlap add. "
        f"If {later.name} is a newer export of the same sales, add --overlap replace"
    )


def _without_a_day_cut_short(
    one: pl.DataFrame, other: pl.DataFrame, reaches_further: bool
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Leave out the earlier file's last day if none of its totals is higher: it was exported at midday."""
    last = pl.col("instant") == one["instant"].max()
    sums = [rows.filter(last).group_by(_SERIES).agg(pl.col("quantity").sum()) for rows in (one, other)]
    has_grown = sums[0].join(sums[1], on=_SERIES).select((pl.col("quantity") <= pl.col("quantity_right")).all()).item()
    if has_grown and (reaches_further or one["instant"].n_unique() > 1):
        return one.filter(~last), other.filter(~last)
    return one, other


def _shared(one: pl.DataFrame, other: pl.DataFrame, key: list[str]) -> int:
    """How many rows of `one` can be paired with a row of `other`."""
    pairs = one.group_by(key).len().join(other.group_by(key).len(), on=key, nulls_equal=True)
    return int(pairs.select(pl.min_horizontal("len", "len_right").sum()).item())


def _shared_totals(one: pl.DataFrame, other: pl.DataFrame) -> float:
    """The share of days' totals that agree."""
    key = [*_SERIES, "date"]
    sums = [rows.group_by(key).agg(pl.col("quantity").sum().round(6)) for rows in (one, other)]
    return _shared(sums[0], sums[1], [*key, "quantity"]) / min(sums[0].height, sums[1].height)
