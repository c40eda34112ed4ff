"""Every movement of stock in the periods not yet sealed, and the loops over them. This is the hot path.

Entries are only appended, and leave from the front. Each links to the previous entry of its hash bucket, to find
repeats, and to the previous entry of its series, to redo sums when something comes late. Sums are rounded to six
decimals at each step, which makes them the same in any order.
"""

from typing import NamedTuple

import numpy as np

from restock.contract.arrays import Bools, Ints, Table, compiled, with_room

RECEIPT, RETURN, SALE, ADJUSTMENT, COUNT = range(5)
"""Kinds of entry, in the order in which those with one time are taken to have happened."""

AHEAD = 4
"""Periods that can be selling at once: zones span 26 hours, and an event may be dated a day after it arrives."""

NO_ID = 0
UNKNOWN_LIMIT = -1.0
NEVER = np.iinfo(np.int64).min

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
STOCK = np.dtype(
    [
        ("on_hand", "f8"),  # NaN until counted
        ("counted_at", "i8"),
        ("alert", "f8"),  # the position needs checking once on_hand is this low
        ("touched_at", "i8"),
        ("sold", "f8", AHEAD),  # running totals, by period modulo AHEAD
        ("limit", "f8", AHEAD),  # a running total above this needs looking at
        ("zone", "i4"),
        ("fractional_since", "i4"),  # the first period in which it sold a fraction
        ("revised", "?"),  # something has changed what the closed periods say
    ],
    align=True,
)
_BLANK_STOCK = np.array((np.nan, NEVER, np.inf, NEVER, 0, UNKNOWN_LIMIT, 0, np.iinfo(np.int32).max, False), STOCK)

SHELF = np.dtype([("stock", "f8"), ("wrong", "?"), ("gap", "f4"), ("idle", "f4")])
"""Stock at the end of a period, and whether a sale since the last count has proved the books wrong.

`gap` is the usual number of periods from one with a sale to the next, and `idle` the number since the last.
"""
BLANK_SHELF = np.array((np.nan, False, 0, 0), SHELF)

TALLY = np.dtype([("sold", "f8"), ("priced", "f8"), ("revenue", "f8"), ("promo", "f8"), ("short", "?")])

DONE, REPEAT, CONFLICT, ATTENTION = range(4)
"""Why `post` stopped."""


class Window(NamedTuple):
    """The periods that still take events: from `first`, the oldest not sealed, past `open`, the oldest not closed."""

    first: int
    open: int
    starts: Ints
    """Zones by periods from `first`: when each begins."""


class Ledger:
    def __init__(self) -> None:
        self.stock: Table = np.zeros(0, STOCK)
        self.changed: Bools = np.zeros(0, np.bool_)
        self.restated: Bools = np.zeros(0, np.bool_)
        """Something other than a plain sale has happened to the series since its card was last made."""
        self.load(np.zeros(0, ENTRY))

    def load(self, entries: Table) -> None:
        """Start again from these entries. The ledger takes the array over."""
        self._entries, self._first, self._size = np.require(entries, requirements=["O", "W"]), 0, len(entries)
        self._make_room(0)

    def _make_room(self, more: int) -> None:
        """Close up the space that sealed entries left, and grow. In place: the ledger can be most of memory."""
        self._size = _close_up(self._entries, self._first, self._size)
        self._first, capacity = 0, self._size + self._size // 12 + more + 4096
        self._entries.resize(capacity, refcheck=False)
        self._links = self._buckets = np.empty(0, np.int32)
        self._links = np.empty((capacity, 2), np.int32)
        self._buckets = np.full(1 << (capacity // 2).bit_length(), -1, np.int32)
        self._newest = np.full(len(self.stock), -1, np.int32)
        _link_all(self._entries, self._links, self._buckets, self._newest, self._size)

    def entries(self) -> Table:
        """A view, valid until the next `post`."""
        return self._entries[self._first : self._size]

    def add_row(self, row: int, zone: int) -> None:
        self.stock = with_room(self.stock, row + 1, _BLANK_STOCK)
        self.changed = with_room(self.changed, row + 1, True)
        self.restated = with_room(self.restated, row + 1, True)
        self._newest = with_room(self._newest, row + 1, -1)
        self.stock["zone"][row] = zone

    def post(self, new: Table, clocks: Ints, start: int, window: Window) -> tuple[int, int]:
        """Post entries from `start` on, until one is refused or needs attention. Return its index and the reason."""
        if self._size + len(new) - start > len(self._entries):
            self._make_room(len(new))
        index, reason, self._size = _post(
            *(new, clocks, start, window.starts, window.first, window.open),
            *(self._entries, self._links, self._buckets, self._newest, self._first, self._size),
            *(self.stock, self.changed),
        )
        return index, reason

    def moved(self, row: int, after: int, until: int = -(NEVER + 1)) -> float:
        """The net change in a series' stock over a span of time."""
        return _moved(self._entries, self._links, self._newest[row], self._first, after, until)

    def tally(self, period: int, window: Window, shelf: Table) -> Table:
        """Sum up a period in time order, and move `shelf` from its start to its end."""
        slot = period - window.first
        middles = (window.starts[:, slot] + window.starts[:, slot + 1]) // 2
        places = self._first + np.flatnonzero(self.entries()["period"] == period)
        if (self.stock["counted_at"] > NEVER).any():
            places = places[
                np.argsort(self._entries["time"][places] * 8 + self._entries["kind"][places], kind="stable")
            ]
        tally = np.zeros(len(shelf), TALLY)
        middle = middles[self.stock["zone"][: len(shelf)]]
        _tally(self._entries, self._links, self._newest, self._first, places, middle, shelf, tally)
        return tally

    def forget(self, before_period: int) -> None:
        self._first += _leading_sealed(self.entries(), before_period)


@compiled
def _tidy(value: float) -> float:
    return float(np.rint(value * 1e6) / 1e6)


@compiled
def stock_change(entry: np.void) -> float:
    if entry["kind"] == COUNT or (entry["kind"] == RETURN and not entry["stocked"]):
        return 0.0
    return float(-entry["quantity"] if entry["kind"] == SALE else entry["quantity"])


@compiled
def _bucket(entry: np.void, buckets: Table) -> int:
    mixed = entry["key"] + np.uint64(entry["row"]) * np.uint64(0x9E3779B97F4A7C15)
    return int((mixed >> np.uint64(24)) & np.uint64(len(buckets) - 1))


@compiled
def _link(entries: Table, links: Table, buckets: Table, newest: Table, place: int) -> None:
    entry = entries[place]
    links[place, 0] = -1
    if entry["key"] != NO_ID:
        bucket = _bucket(entry, buckets)
        links[place, 0], buckets[bucket] = buckets[bucket], place
    links[place, 1], newest[entry["row"]] = newest[entry["row"]], place


@compiled
def _close_up(entries: Table, first: int, size: int) -> int:
    for place in range(first, size):
        entries[place - first] = entries[place]
    return size - first


@compiled
def _link_all(entries: Table, links: Table, buckets: Table, newest: Table, size: int) -> None:
    for place in range(size):
        _link(entries, links, buckets, newest, place)


@compiled
def _twin(entry: np.void, entries: Table, links: Table, buckets: Table, first: int) -> int:
    """The place of the entry with the same identity, or -1."""
    place = buckets[_bucket(entry, buckets)]
    while place >= first:
        other = entries[place]
        if other["key"] == entry["key"] and other["row"] == entry["row"] and other["kind"] == entry["kind"]:
            return int(place)
        place = links[place, 0]
    return -1


@compiled
def _cancels(entries: Table, links: Table, newest: Table, first: int, place: int) -> bool:
    """Whether the return at `place` has a sale to itself: one of the same quantity, in the same period."""
    entry, spare = entries[place], 0
    at = newest[entry["row"]]
    while at >= first:
        other = entries[at]
        if other["period"] == entry["period"] and other["quantity"] == entry["quantity"]:
            spare += int(other["kind"] == SALE) - int(other["kind"] == RETURN and at < place)
        at = links[at, 1]
    return spare > 0


@compiled
def _moved(entries: Table, links: Table, place: int, first: int, after: int, until: int) -> float:
    total = 0.0
    while place >= first:
        if after < entries[place]["time"] <= until:
            total = _tidy(total + stock_change(entries[place]))
        place = links[place, 1]
    return total


@compiled
def _post(
    new: Table,
    clocks: Ints,
    start: int,
    starts: Ints,
    first_period: int,
    open_period: int,
    entries: Table,
    links: Table,
    buckets: Table,
    newest: Table,
    first: int,
    size: int,
    stocks: Table,
    changed: Bools,
) -> tuple[int, int, int]:
    for index in range(start, len(new)):
        entry = new[index]
        row, kind, quantity = entry["row"], entry["kind"], entry["quantity"]
        twin = _twin(entry, entries, links, buckets, first)
        if twin >= 0:
            if entries[twin]["quantity"] != quantity:
                return index, CONFLICT, size
            if kind != SALE:
                return index, REPEAT, size
            continue

        stock = stocks[row]
        period = first_period + np.searchsorted(starts[stock["zone"]], entry["time"], side="right") - 1
        entry["period"] = period
        entries[size] = entry
        _link(entries, links, buckets, newest, size)
        size += 1
        changed[row] = True
        stock["touched_at"] = clocks[index]

        covered = entry["time"] <= stock["counted_at"]
        if not covered:
            stock["on_hand"] = _tidy(stock["on_hand"] + stock_change(entry))
        if kind == SALE and quantity != np.floor(quantity):
            stock["fractional_since"] = min(stock["fractional_since"], period)
        slot, over = period % AHEAD, False
        if period < open_period:
            stock["revised"] = True
        elif kind == SALE:
            stock["sold"][slot] = _tidy(stock["sold"][slot] + quantity)
            over = stock["sold"][slot] > stock["limit"][slot]
        elif kind == RETURN and _cancels(entries, links, newest, first, size - 1):
            stock["sold"][slot] = _tidy(stock["sold"][slot] - quantity)

        low = stock["on_hand"] <= stock["alert"]
        if kind != SALE or over or covered or low:
            return index, ATTENTION, size
    return len(new), DONE, size


@compiled
def _leading_sealed(entries: Table, first_period: int) -> int:
    place = 0
    while place < len(entries) and entries[place]["period"] < first_period:
        place += 1
    return place


@compiled
def _tally(
    entries: Table, links: Table, newest: Table, first: int, places: Ints, middle: Ints, shelves: Table, tallies: Table
) -> None:
    """A period is short if its last sale or count left nothing, or the shelf was bare half-way through it.

    A sale that the books had no stock for overrules both. Writing off what was left at closing time is neither.
    Books below zero cannot say when the shelf is empty: it is taken to be once sales stop for implausibly long.
    """
    emptied, bare, overdrawn = np.zeros((3, len(shelves)), np.bool_)
    for row in range(len(shelves)):
        bare[row] = shelves[row]["stock"] == 0
    for place in places:
        entry = entries[place]
        row, kind, quantity = entry["row"], entry["kind"], entry["quantity"]
        shelf, tally = shelves[row], tallies[row]
        if kind == COUNT:
            emptied[row] |= quantity == 0 and shelf["stock"] != 0
            shelf["stock"], shelf["wrong"] = quantity, False
        else:
            shelf["stock"] = _tidy(shelf["stock"] + stock_change(entry))
        if entry["time"] <= middle[row]:
            bare[row] = shelf["stock"] == 0

        if kind == RETURN and _cancels(entries, links, newest, first, place):
            tally["sold"] = _tidy(tally["sold"] - quantity)
            emptied[row] &= shelf["stock"] == 0
        elif kind == SALE:
            tally["sold"] = _tidy(tally["sold"] + quantity)
            tally["promo"] = max(tally["promo"], entry["promo"])
            tally["short"] |= not entry["stocked"]
            if entry["price"] > 0:
                units = max(quantity, 1e-3)  # A row that sold nothing still tells the price.
                tally["priced"] = _tidy(tally["priced"] + units)
                tally["revenue"] = _tidy(tally["revenue"] + _tidy(units * entry["price"]))
            if quantity > 0:
                emptied[row] = shelf["stock"] == 0
                if shelf["stock"] < 0:
                    overdrawn[row] = shelf["wrong"] = True
    for row in range(len(shelves)):
        shelf, tally = shelves[row], tallies[row]
        tally["short"] |= (emptied[row] or bare[row]) and not overdrawn[row]
        if tally["sold"] > 0:
            shelf["gap"] += 0.1 * (shelf["idle"] + 1 - shelf["gap"]) if shelf["gap"] else 1.0
            shelf["idle"] = 0
        elif shelf["gap"] and not tally["short"]:
            shelf["idle"] += 1
            tally["short"] = shelf["stock"] < 0 and (1 - 1 / shelf["gap"]) ** shelf["idle"] < 0.05
