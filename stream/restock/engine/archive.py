"""The sales of closed periods, packed small. They are most of a busy shard's memory, and are seldom looked at again.

Each close adds a block. In it a series' sales lie together, in the order of their keys. Fields
other than key and time have few distinct values, so a sale holds only the number of its value. Its time is held in
steps from the block's earliest: tills' clocks seldom give more than milliseconds.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints, Table, compiled
from restock.engine.entries import ENTRY, SALE, identity

_CODED = ("quantity", "price", "promo", "stocked", "period")
_SALES_A_WORD = 4
"""In the sieve. About one new sale in 200 then passes for a repeat, and is searched for."""


class _Coded(NamedTuple):
    values: Table
    """Distinct, and in rising order."""
    codes: Table

    @classmethod
    def of(cls, column: Table, order: Ints) -> "_Coded":
        """A column that has one value throughout gets no codes."""
        if (bits := column.view(f"u{column.itemsize}")).min() == bits.max():
            return cls(column[:1].copy(), np.zeros(0, np.uint8))
        values = np.unique(column)
        return cls(values, values.searchsorted(column).astype(np.min_scalar_type(len(values)))[order])

    def at(self, places: Ints | slice) -> Table:
        found: Table = self.values[self.codes[places]]
        return found


class _Block:
    def __init__(self, arrays: dict[str, Table]) -> None:
        self.arrays = arrays
        self.starts = arrays["starts"]
        """By row, and one more: where the series' sales begin."""
        self.keys = arrays["key"]
        self.earliest, self._step, self.latest = arrays["span"].tolist()
        zeros, self.coded = np.broadcast_to(np.uint8(0), len(self.keys)), dict[str, _Coded]()
        for name in _CODED:
            codes = arrays[f"{name} codes"]
            self.coded[name] = _Coded(arrays[f"{name} values"], codes if len(codes) else zeros)
        self.periods: list[int] = self.coded["period"].values.tolist()

    def times(self, places: Ints | slice) -> Ints:
        times: Ints = self.earliest + self._step * self.arrays["steps"][places].astype(np.int64)
        return times

    def of_row(self, row: int) -> tuple[Ints, Floats]:
        own = slice(self.starts[row], self.starts[row + 1])
        return self.times(own), self.coded["quantity"].at(own)

    @cached_property
    def totals(self) -> Floats:
        """Units, by row."""
        rows = np.arange(len(self.starts) - 1).repeat(np.diff(self.starts))
        units = self.coded["quantity"].at(slice(None)).round(6)
        return np.bincount(rows, units, len(self.starts) - 1).astype(np.float64)

    def sales(self, places: Ints) -> Table:
        sales = np.empty(len(places), ENTRY)
        sales["key"], sales["time"], sales["kind"] = self.keys[places], self.times(places), SALE
        sales["row"] = self.starts.searchsorted(places, side="right") - 1
        for name, column in self.coded.items():
            sales[name] = column.at(places)
        return sales


class Archive:
    def __init__(self) -> None:
        self._blocks: list[_Block] = []
        self._sieve: Table | None = None
        """A Bloom filter of the blocks' sales, made when first needed. It spares nearly every new sale the search."""

    def __len__(self) -> int:
        return sum(len(block.keys) for block in self._blocks)

    def add(self, entries: Table, chosen: Bools) -> None:
        if not chosen.any():
            return
        keys, times = entries["key"][chosen], entries["time"][chosen]
        earliest, latest = times.min(), times.max()
        step = np.gcd.reduce(times - earliest) or 1
        steps = ((times - earliest) // step).astype(np.min_scalar_type((latest - earliest) // step))
        order, starts = _by_row(keys.argsort(), entries["row"][chosen])
        arrays = {
            "starts": starts,
            "key": keys[order],
            "span": np.array([earliest, step, latest]),
            "steps": steps[order],
        }
        for name in _CODED:
            arrays[f"{name} values"], arrays[f"{name} codes"] = _Coded.of(entries[name][chosen], order)
        self._blocks.append(_Block(arrays))
        self._sieve = None

    def forget(self, before_period: int) -> None:
        self._blocks = [block for block in self._blocks if block.periods[-1] >= before_period]

    def quantities(self, new: Table) -> Floats:
        """For each entry, the quantity of the sale with its id and series. NaN where there is none."""
        if self._sieve is None:
            self._sieve = np.zeros(len(self) // _SALES_A_WORD + 1, np.uint64)
            for block in self._blocks:
                _fill_sieve(self._sieve, block.starts, block.keys)
        quantities, suspects = _sift(self._sieve, new)
        if len(suspects):
            new, places = new[suspects], np.empty(len(suspects), np.int64)
            for block in self._blocks:
                if _find(new, block.starts, block.keys, places):
                    quantities[suspects[places >= 0]] = block.coded["quantity"].at(places[places >= 0])
        return quantities

    def remove(self, wanted: Table) -> Table | None:
        """Take out the sale with the id and series of the one entry in `wanted`, and return it in the same form."""
        places = np.empty(1, np.int64)
        for number, block in enumerate(self._blocks):
            if _find(wanted, block.starts, block.keys, places):
                by_sale = ("key", "steps", *(f"{name} codes" for name in _CODED if len(block.arrays[f"{name} codes"])))
                arrays = block.arrays | {name: np.delete(block.arrays[name], places) for name in by_sale}
                arrays["starts"] = block.starts - (block.starts > places[0])
                self._blocks[number] = _Block(arrays)
                return block.sales(places)
        return None

    def of_row(self, row: int, after: int, until: int) -> Iterator[tuple[Ints, Floats]]:
        """The times and quantities of a series' sales, from the blocks that reach into that span."""
        return (block.of_row(row) for block in self._holding(row, after, until))

    def sold(self, row: int, after: int, until: int) -> float:
        total = 0.0
        for block in self._holding(row, after, until):
            if after < block.earliest and block.latest <= until:
                total += block.totals.item(row)
            else:
                times, units = block.of_row(row)
                total += float(units[(after < times) & (times <= until)].round(6).sum())
        return total

    def _holding(self, row: int, after: int, until: int) -> list[_Block]:
        return [
            block
            for block in self._blocks
            if after < block.latest and block.earliest <= until and row + 1 < len(block.starts)
            if block.starts[row] < block.starts[row + 1]
        ]

    def of_period(self, period: int, rows: Bools) -> Iterator[Table]:
        """The sales of the rows that are marked, as entries."""
        for block in self._blocks:
            if period in block.periods:
                counts = np.diff(block.starts)
                in_period = block.coded["period"].codes == block.periods.index(period)
                yield block.sales(np.flatnonzero(in_period & rows[: len(counts)].repeat(counts)))

    def arrays(self) -> dict[str, Table]:
        return {
            f"archive.{number}.{name}": array
            for number, block in enumerate(self._blocks)
            for name, array in block.arrays.items()
        }

    def load(self, arrays: dict[str, Table]) -> None:
        blocks: dict[str, dict[str, Table]] = {}
        for path, array in arrays.items():
            if path.startswith("archive."):
                _, number, name = path.split(".")
                blocks.setdefault(number, {})[name] = array
        self._blocks = [_Block(block) for block in blocks.values()]
        self._sieve = None


def _by_row(places: Ints, rows: Table) -> tuple[Ints, Table]:
    """Sort places in `rows` by row, keeping their order within each. Also return where each row's begin."""
    starts, ordered = np.append(0, np.bincount(rows).cumsum()).astype(np.int32), np.empty_like(places)
    _deal(places, rows, starts.copy(), ordered)
    return ordered, starts


@compiled
def _deal(places: Ints, rows: Table, free: Table, ordered: Ints) -> None:
    for place in places:
        ordered[free[rows[place]]] = place
        free[rows[place]] += 1


@compiled
def _in_sieve(key: np.uint64, row: int, words: int) -> tuple[int, np.uint64]:
    """A sale's word, and its four bits there."""
    mixed, one, bits = identity(key, row), np.uint64(1), np.uint64(0)
    for shift in range(8, 32, 6):
        bits |= one << (mixed >> np.uint64(shift) & np.uint64(63))
    return int((mixed >> np.uint64(32)) * np.uint64(words) >> np.uint64(32)), bits


@compiled
def _fill_sieve(sieve: Table, starts: Table, keys: Table) -> None:
    for row in range(len(starts) - 1):
        for place in range(starts[row], starts[row + 1]):
            word, bits = _in_sieve(keys[place], row, len(sieve))
            sieve[word] |= bits


@compiled
def _sift(sieve: Table, new: Table) -> tuple[Floats, Ints]:
    """NaN for each entry, and the indexes of those that may be in the archive."""
    unknown, suspects, found = np.empty(len(new)), np.empty(len(new), np.int64), 0
    for index in range(len(new)):
        word, bits = _in_sieve(new[index]["key"], new[index]["row"], len(sieve))
        unknown[index], suspects[found] = np.nan, index
        found += sieve[word] & bits == bits
    return unknown, suspects[:found]


@compiled
def _find(new: Table, starts: Table, keys: Table, places: Ints) -> bool:
    """Set the place in a block of each entry's twin, or -1. Return whether any has one."""
    found = False
    for index in range(len(new)):
        key, row = new[index]["key"], new[index]["row"]
        places[index] = -1
        if new[index]["kind"] != SALE or row + 1 >= len(starts) or starts[row] == starts[row + 1]:
            continue
        place, span = starts[row], starts[row + 1] - starts[row]
        while span > 1:
            place += span // 2 * (keys[place + span // 2] <= key)
            span -= span // 2
        if keys[place] == key:
            places[index], found = place, True
    return found
