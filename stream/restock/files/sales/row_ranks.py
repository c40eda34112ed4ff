"""Tells apart the rows of one series that have the same time."""

from itertools import pairwise

import numpy as np
import polars as pl

from restock.contract.arrays import Ints, Table, compiled
from restock.files.tables.long_frames import SLICE


def ranked(frame: pl.DataFrame) -> pl.DataFrame:
    """Add each row's `rank`, from 1, among its series' rows of the same moment. The rows are in time order."""
    instants = frame["instant"]
    cuts = sorted({instants.search_sorted(instants[n], "left") for n in range(0, frame.height, SLICE)})
    ranks = np.empty(frame.height, np.uint32)
    for start, stop in pairwise([*cuts, frame.height]):
        part = frame.slice(start, stop - start)
        location, sku = (part[name].to_physical().to_numpy().astype(np.int64) for name in ("location", "sku"))
        _rank(location << 32 | sku, part["instant"].to_numpy(writable=True), ranks[start:stop])
    return frame.with_columns(rank=ranks)


@compiled
def _rank(series: Ints, instants: Ints, ranks: Table) -> None:
    latest = {-1: -1}
    for row in range(len(series)):
        before = latest[series[row]] if series[row] in latest else -1  # noqa: SIM401 (Numba cannot index with `get`)
        ranks[row] = ranks[before] + 1 if before >= 0 and instants[before] == instants[row] else 1
        latest[series[row]] = row
