"""Tells apart the rows of one series that have the same time."""

from itertools import pairwise

import numpy as np
import polars as pl

from restock.contract.arrays import Ints, Table, compiled
from restock.files.tables.long_frames import SLICE

_SCATTER = 0x1E3779B97F4A7C15
"""An odd number with mixed bits: the top bits of its multiples are a good hash."""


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
    """`latest` is a hash table of each series' last row, never over half full. Numba's dict is several times slower."""
    bits = int(np.log2(len(series))) + 2
    latest = np.zeros(1 << bits, np.uint32)  # A row's number plus one, so that untouched pages take no memory.
    for row in range(len(series)):
        slot = (series[row] * _SCATTER >> (64 - bits)) & (len(latest) - 1)
        while latest[slot] and series[latest[slot] - 1] != series[row]:
            slot = (slot + 1) & (len(latest) - 1)
        before = np.int64(latest[slot]) - 1
        ranks[row] = ranks[before] + 1 if before >= 0 and instants[before] == instants[row] else 1
        latest[slot] = row + 1
