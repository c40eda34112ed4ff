"""Finding the rows of many series at once, faster than a dictionary whose keys are scattered in memory."""

from collections.abc import Mapping, Sequence

import numpy as np

from restock.contract.arrays import Ints, Table, compiled

Key = tuple[str, str]
_SLOTS_A_SERIES = 2
"""The hash table has more than this many slots for each series, so that a search soon meets an empty one."""


class RowFinder:
    """A cache over `rows`. Each method gives -1 for a series that `rows` does not have yet."""

    def __init__(self, rows: Mapping[Key, int]) -> None:
        self._rows = rows
        self._slots = np.zeros(0, [("hash", "i8"), ("row", "i4")])
        self._listed: Sequence[Key] = ()
        self._rows_of_listed: Ints = np.full(1, -1)

    def by_name(self, locations: Sequence[str], skus: Sequence[str]) -> Ints:
        """The row of each location and SKU. Series are told apart by a 64-bit hash, as the ids of sales are."""
        if len(self._slots) <= (wanted := _SLOTS_A_SERIES * len(self._rows)):
            self._slots = np.full(1 << wanted.bit_length(), np.array((-1, -1), self._slots.dtype))
        hashes = np.fromiter(map(hash, zip(locations, skus, strict=True)), np.int64, len(skus))
        rows = _look_up(self._slots, hashes)
        if len(missed := np.flatnonzero(rows < 0)):
            rows[missed] = [self._rows.get((locations[at], skus[at]), -1) for at in missed.tolist()]
            _remember(self._slots, hashes[missed], rows[missed])
        return rows

    def by_index(self, listed: Sequence[Key], indexes: Ints) -> Ints:
        """The row of each of `listed[indexes]`, where an index of -1 is no series.

        It is quick for the same list as last time.
        """
        if listed is not self._listed:
            self._listed, self._rows_of_listed = listed, np.full(len(listed) + 1, -1)
        rows = self._rows_of_listed
        for index in set(indexes[rows[indexes] < 0].tolist()) - {-1}:
            rows[index] = self._rows.get(listed[index], -1)
        return rows[indexes]


@compiled
def _slot(slots: Table, hashed: int) -> int:
    """The slot that has this hash, or else the empty one in which it belongs."""
    slot = hashed & (len(slots) - 1)
    while slots[slot]["row"] >= 0 and slots[slot]["hash"] != hashed:
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@compiled
def _look_up(slots: Table, hashes: Ints) -> Ints:
    rows = np.empty(len(hashes), np.int64)
    for at, hashed in enumerate(hashes):
        rows[at] = slots[_slot(slots, hashed)]["row"]
    return rows


@compiled
def _remember(slots: Table, hashes: Ints, rows: Ints) -> None:
    for at, hashed in enumerate(hashes):
        slot = slots[_slot(slots, hashed)]
        slot["hash"], slot["row"] = hashed, rows[at]
