"""Which series supplies which. An SKU's locations share a shard, so each network lies within one."""

from bisect import insort

import numpy as np

from restock.contract.arrays import Bools, Ints, with_room


class Network:
    """A series that has a source is called a store here, though it may be a regional warehouse with stores too."""

    def __init__(self) -> None:
        self.source: Ints = np.zeros(0, np.int64)
        """By row. -1 for a series that buys from a supplier."""
        self.stores: dict[int, list[int]] = {}
        """By the row of each source, in rising order."""
        self.is_source: Bools = np.zeros(0, np.bool_)

    def __bool__(self) -> bool:
        return bool(self.stores)

    def add_row(self, row: int) -> None:
        self.source, self.is_source = with_room(self.source, row + 1, -1), with_room(self.is_source, row + 1, False)

    def link(self, row: int, source: int) -> None:
        if (old := int(self.source[row])) >= 0:
            self.stores[old].remove(row)
            if not self.stores[old]:
                del self.stores[old]
                self.is_source[old] = False
        self.source[row] = source
        if source >= 0:
            insort(self.stores.setdefault(source, []), row)
            self.is_source[source] = True

    def above(self, rows: Ints) -> Ints:
        """The rows of these rows' sources, at every level up."""
        found = [rows[:0]]
        while len(rows := (sources := self.source[rows])[sources >= 0]):
            found.append(rows := np.unique(rows) if len(rows) > 1 else rows)
        return np.concatenate(found)

    def below(self, rows: Ints) -> Ints:
        """The rows of these rows' stores, at every level down."""
        found = [rows[:0]]
        while len(rows := rows[self.is_source[rows]]):
            found.append(rows := self.stores_of(rows)[0])
        return np.concatenate(found)

    def stores_of(self, sources: Ints) -> tuple[Ints, Ints]:
        """The stores of these sources, and for each the place of its source among them."""
        lists = [self.stores[row] for row in sources.tolist()]
        return np.concatenate(lists), np.repeat(np.arange(len(lists)), [len(each) for each in lists])

    def depth(self, rows: Ints) -> Ints:
        """By row: how many shipments lie between it and the location that buys from the supplier."""
        depth = np.zeros(len(rows), np.int64)
        while ((rows := np.where(rows >= 0, self.source[rows], -1)) >= 0).any():
            depth += rows >= 0
        return depth

    def buyers(self, rows: Ints) -> list[int]:
        """The series that buy for the networks that these rows are in."""
        rows = np.concatenate([rows, self.above(rows)])
        return sorted(set(rows[self.is_source[rows] & (self.source[rows] < 0)].tolist()))
