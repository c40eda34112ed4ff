"""Sales that wait to be posted.

Posting a thousand sales costs little more than posting ten. So a sale waits while events of other SKUs are handled,
which can neither change what it does nor be changed by it.
"""

import numpy as np

from restock.contract.arrays import Bools, Ints, Table
from restock.engine.entries import EntryFields
from restock.engine.series import Series


class Unposted:
    def __init__(self, series: Series, entries: Table, are_sales: Bools) -> None:
        self._series, self._entries, self._waits = series, entries, are_sales.copy()
        self._first = self._seen = 0
        """No sale before the first place waits. `_skus` has the codes of those before the second."""
        self._skus: set[int] = set()
        self._codes: list[int] | None = None

    def add(self, at: int, entry: EntryFields) -> None:
        """Let the event at this place wait as a sale too. Places must rise."""
        self._entries[at], self._waits[at] = entry, True
        if self._codes:
            self._codes[at] = self._series.columns["sku"].item(self._entries["row"].item(at))

    def has(self, sku: str, before: int) -> bool:
        """Whether a sale of this SKU waits, before that place."""
        if self._codes is None:
            self._codes = self._codes_at(slice(None))
        self._skus.update(self._codes[self._seen : before])
        self._seen = before
        return self._series.skus.get(sku) in self._skus

    def take(self, before: int, but: Bools | None = None) -> Ints:
        """The places of the sales that wait before this one, less those of the rows marked in `but`."""
        places, left = self._first + np.flatnonzero(self._waits[self._first : before]), np.zeros(0, np.int64)
        if but is not None:
            stays = but.take(self._entries["row"][places], mode="clip")
            places, left = places[~stays], places[stays]
        self._waits[places] = False
        self._first, self._seen = int(left[0]) if len(left) else before, before
        self._skus = set(self._codes_at(left)) if len(left) else set()
        return places

    def _codes_at(self, places: Ints | slice) -> list[int]:
        waits, rows = self._waits[places], self._entries["row"][places]
        codes = np.full(len(rows), -1)
        codes[waits] = self._series.columns["sku"][rows[waits]]
        return list(codes.tolist())
