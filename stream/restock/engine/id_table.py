"""A hash table that finds the ledger's entries by id and series.

A slot is 0, or holds the top half of an entry's `identity` and, below it, the entry's place plus one. So a new sale
reads no other entry, and slots lie nearly in order, which makes the table quick to enlarge.
"""

import numpy as np

from restock.contract.arrays import Table, compiled
from restock.engine.entries import NO_ID, VOIDED, identity

EMPTY = np.zeros(0, np.uint64)
_HALF, _PLACE = np.uint64(32), np.uint64(2**32 - 1)
_FULLEST = 0.6


def with_room(table: Table, entries: int) -> Table:
    """The table itself if it can hold so many entries, or else a larger copy."""
    if entries < _FULLEST * len(table):
        return table
    _copy(table, larger := np.zeros(1 << int(entries / _FULLEST + 8).bit_length(), np.uint64))
    return larger


@compiled
def _home(table: Table, hashed: np.uint64) -> int:
    return int(np.int64((hashed >> _HALF) * np.uint64(len(table)) >> _HALF))


@compiled
def _put(table: Table, value: np.uint64) -> None:
    slot = _home(table, value)
    while table[slot]:
        slot = (slot + 1) & (len(table) - 1)
    table[slot] = value


@compiled
def _copy(table: Table, larger: Table) -> None:
    for value in table:
        if value:
            _put(larger, value)


@compiled
def add(table: Table, entry: np.void, place: int) -> None:
    if entry["key"] != NO_ID:
        _put(table, identity(entry["key"], entry["row"]) & ~_PLACE | np.uint64(place + 1))


@compiled
def twin(table: Table, entries: Table, entry: np.void) -> int:
    """The place of the entry with the same id, series and kind, voided or not. -1 if there is none."""
    hashed = identity(entry["key"], entry["row"])
    slot = _home(table, hashed)
    while table[slot]:
        if table[slot] >> _HALF == hashed >> _HALF:
            place = np.int64(table[slot] & _PLACE) - 1
            other = entries[place]
            if (
                other["key"] == entry["key"]
                and other["row"] == entry["row"]
                and other["kind"] % VOIDED == entry["kind"]
            ):
                return int(place)
        slot = (slot + 1) & (len(table) - 1)
    return -1


@compiled
def read_ahead(table: Table, new: Table) -> np.uint64:
    """Bring into the cache what `twin` will read. With no branch to wait on, many reads are under way at once."""
    total = np.uint64(0)
    for entry in new:
        total += table[_home(table, identity(entry["key"], entry["row"]))]
    return total
