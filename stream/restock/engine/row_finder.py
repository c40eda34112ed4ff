"""Finding the rows of many series at once, faster than a dictionary whose keys are scattered in memory."""

from collections.abc import Mapping, Sequence

import numpy as np

from restock.contract.arrays import Ints

Key = tuple[str, str]
_SLOTS_A_SERIES = 8
"""The hash table has at least this many slots for each series, so that few series share one."""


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
        places = hashes & (len(self._slots) - 1)
        found = self._slots.take(places)
        missed = np.flatnonzero((found["hash"] != hashes) | (found["row"] < 0))
        found["hash"] = hashes
        found["row"][missed] = [self._rows.get((locations[at], skus[at]), -1) for at in missed.tolist()]
        self._slots[places[missed]] = found[missed]
        return found["row"].astype(np.int64)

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
