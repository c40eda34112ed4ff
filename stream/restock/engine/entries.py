"""A movement of stock as a row of an array, and the rules that every loop over such rows shares."""

import numpy as np

from restock.contract.arrays import compiled

RECEIPT, RETURN, SALE, ADJUSTMENT, COUNT = range(5)
"""Kinds of entry, in the order in which those with one time are taken to have happened."""

VOIDED = 8
"""Added to the kind of an entry that has been taken back. It stays, so that a repeat of it is still known."""

NO_ID = 0

ENTRY = np.dtype(
    [
        ("key", "u8"),  # a hash of the event's id, or NO_ID
        ("time", "i8"),
        ("quantity", "f8"),
        ("price", "f4"),
        ("promo", "f4"),
        ("row", "i4"),
        ("kind", "u1"),
        ("stocked", "?"),  # a sale's `in_stock`, or a return's `restocked`
        ("period", "i4"),
    ]
)
EntryFields = tuple[int, int, float, float, float, int, int, bool, int]


@compiled
def tidy(value: float) -> float:
    """Sums are rounded to six decimals at each step, which makes them the same in any order."""
    return float(np.rint(value * 1e6) / 1e6)


@compiled
def identity(key: np.uint64, row: int) -> np.uint64:
    """A hash of an id and its series. The lines of one till receipt may share an id."""
    return key + np.uint64(row) * np.uint64(0x9E3779B97F4A7C15)


@compiled
def stock_change(entry: np.void) -> float:
    if entry["kind"] >= COUNT or (entry["kind"] == RETURN and not entry["stocked"]):
        return 0.0
    return float(-entry["quantity"] if entry["kind"] == SALE else entry["quantity"])
