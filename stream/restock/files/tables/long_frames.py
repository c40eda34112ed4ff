"""Work on long frames with little memory to spare: a column or a slice at a time, never a second copy of it all."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

SLICE = 1 << 20


def map_distinct(column: pl.Series, function: Callable[[Any], Any], dtype: Any) -> pl.Series:
    """Apply a function once for each distinct value. Exports repeat themselves, so Python is quick enough."""
    distinct = column.unique(maintain_order=True).drop_nulls()
    values = pl.Series(column.name, [function(value) for value in distinct.to_list()], dtype=dtype)
    if distinct.is_empty():
        return values.extend_constant(None, len(column))
    if values.equals(distinct, check_dtypes=True):
        return column
    codes, positions = distinct.to_physical(), pl.int_range(len(distinct), dtype=pl.UInt32, eager=True)
    slices = (column.slice(start, SLICE).to_physical() for start in range(0, len(column), SLICE))
    if column.dtype == pl.Categorical:  # its codes are small numbers, and so can be looked up without hashing
        places = np.zeros(codes.to_numpy().max() + 1, np.uint32)
        places[codes] = positions
        values = values.gather(places)
    else:
        slices = (part.replace_strict(codes, positions, default=None) for part in slices)
    return pl.concat([values.gather(part.rechunk()) for part in slices], rechunk=False)


def keep_rows(frame: pl.DataFrame, kept: pl.Series) -> pl.DataFrame:
    """Filter a frame a column at a time. The frame that was passed in is emptied."""
    return frame if kept.all() else pl.DataFrame([frame.drop_in_place(name).filter(kept) for name in frame.columns])


def sort_rows(frame: pl.DataFrame, key: pl.Expr) -> pl.DataFrame:
    """Sort a frame by an integer, a column at a time, keeping ties in order.

    The frame that was passed in is emptied.
    """
    keys = np.empty(frame.height, np.int64)
    for start in range(0, frame.height, SLICE):
        keys[start : start + SLICE] = frame.slice(start, SLICE).select(key).to_series().to_numpy()
    if (keys[1:] >= keys[:-1]).all():
        return frame
    positions = np.argsort(keys, kind="stable")
    del keys
    order = pl.Series(positions.astype(np.uint32))
    del positions
    return pl.DataFrame([frame.drop_in_place(name).rechunk().gather(order) for name in frame.columns])
