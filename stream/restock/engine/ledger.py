"""Every movement of stock in the periods not yet sealed, and the loop that posts them. This is the hot path.

A hash table of the entries finds repeats, and each entry links to the previous one of its series, to redo sums when
something comes late. At each close, the sales of closed periods move to the archive.
"""

from collections.abc import Callable, Iterator
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints, Table, as_bytes, compiled, with_room
from restock.engine import id_table
from restock.engine.archive import Archive
from restock.engine.entries import (
    ADJUSTMENT,
    COUNT,
    ENTRY,
    RETURN,
    SALE,
    VOIDED,
    EntryFields,
    stock_change,
    tidy,
)

AHEAD = 4
"""Periods that can be selling at once: zones span 26 hours, and an event may be dated a day after it arrives."""

_WORTH_READING_AHEAD = 64
UNKNOWN_LIMIT = -1.0
NEVER = np.iinfo(np.int64).min

STOCK = np.dtype(
    [
        ("on_hand", "f8"),  # NaN until counted
        ("counted_at", "i8"),
        ("alert", "f8"),  # the position needs checking once on_hand is this low
        ("touched_at", "i8"),
        ("sold", "f8", AHEAD),  # sales less returns so far, by period modulo AHEAD
        ("limit", "f8", AHEAD),  # a running total above this needs looking at
        ("zone", "i4"),
        ("revised", "?"),  # something has changed what the closed periods say
    ],
    align=True,
)
_BLANK_STOCK = np.array((np.nan, NEVER, np.inf, NEVER, 0, UNKNOWN_LIMIT, 0, False), STOCK)

DONE, CONFLICT, ATTENTION = range(3)
"""Why posting stopped."""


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
        self.calm: Bools = np.zeros(0, np.bool_)
        """A sale that a count already includes changes no decision, and needs no look. Like `alert`, it saves time."""
        self.supply: Floats = np.zeros((0, 2))
        """By row: what is on order, without and with open triggers. The first is NaN if both are out of date."""
        self.archive = Archive()
        self._one = np.zeros(1, ENTRY), np.zeros(1, np.int64), np.full(1, np.nan), np.zeros(1, np.bool_)
        """The arrays for posting one entry, which would take longer to make than to use."""
        self.load(np.zeros(0, ENTRY))

    def load(self, entries: Table, room: int = 0) -> None:
        """Start again from a copy of these entries."""
        self._size, capacity = len(entries), len(entries) + room
        self._entries, self._earlier = np.empty(capacity, ENTRY), np.empty(capacity, np.int32)
        self._ids, self._newest = id_table.with_room(id_table.EMPTY, capacity), np.full(len(self.stock), -1, np.int32)
        _enter_all(entries, 0, self._entries, self._earlier, self._ids, self._newest)

    def entries(self) -> Table:
        """Those not in the archive, in order of arrival. A view, valid until the next `post`."""
        return self._entries[: self._size]

    def add_row(self, row: int, zone: int) -> None:
        self.stock = with_room(self.stock, row + 1, _BLANK_STOCK)
        self.changed = with_room(self.changed, row + 1, True)
        self.restated = with_room(self.restated, row + 1, True)
        self.calm = with_room(self.calm, row + 1, False)
        self.supply = with_room(self.supply, row + 1, np.nan)
        self._newest = with_room(self._newest, row + 1, -1)
        self.stock["zone"][row] = zone

    def restate(self, rows: Ints | int) -> None:
        """Something other than a sale has changed these series: their points, cards and positions are out of date."""
        self.changed[rows] = self.restated[rows] = True
        self.supply[rows, 0], self.stock["alert"][rows], self.calm[rows] = np.nan, np.inf, False

    def take_changed(self, size: int, limit: int | None) -> Ints:
        """Up to `limit` rows whose points may have changed since they were last taken."""
        rows = np.flatnonzero(self.changed[:size])[:limit]
        self.changed[rows] = False
        return rows

    def take_restated(self, size: int) -> Bools:
        """By row: whether its card has gone out of date since this was last asked."""
        restated = self.restated[:size].copy()
        self.restated[:size] = False
        return restated

    def touch(self, rows: Ints | int, clock: int) -> None:
        """An event for these series has been applied."""
        self.stock["touched_at"][rows], self.changed[rows] = clock, True

    def post(
        self, new: Table, clocks: Ints, window: Window, on_covered: Callable[[Table], None]
    ) -> Iterator[tuple[int, int]]:
        """Post entries, passing over repeats. Pause at each that is refused or needs a look, with the reason.

        Before each pause, `on_covered` is given the sales of calm series that a count already includes.
        """
        self._make_room(len(new))
        archived, start, passed = self.archive.quantities(new), 0, np.zeros(len(new), np.bool_)
        if len(new) > _WORTH_READING_AHEAD:
            id_table.read_ahead(self._ids, new)
        while start < len(new):
            index, reason, any_passed = self._post_from(start, new, clocks, archived, passed, window)
            if any_passed:
                on_covered(new[start:index][passed[start:index]])
            if reason != DONE:
                yield index, reason
            start = index + 1

    def post_one(self, entry: EntryFields, clock: int, window: Window) -> int:
        """Post an entry that is not a sale. Return `DONE` for a repeat, `CONFLICT`, or `ATTENTION` if it is new."""
        self._make_room(1)
        new, clocks, _, _ = self._one
        new[0], clocks[0] = entry, clock
        return self._post_from(0, *self._one, window)[1]

    def _post_from(
        self, start: int, new: Table, clocks: Ints, archived: Floats, passed: Bools, window: Window
    ) -> tuple[int, int, bool]:
        index, reason, self._size, any_passed = _post(
            *(new, clocks, archived, start, window.starts, window.first, window.open),
            *(self._entries, self._earlier, self._ids, self._newest, self._size),
            *(self.stock, self.changed, self.calm, passed),
        )
        return index, reason, any_passed

    def _make_room(self, more: int) -> None:
        if (size := self._size + more) > len(self._entries):
            entries, earlier = np.empty(8 * size, ENTRY), np.empty(8 * size, np.int32)
            as_bytes(entries)[: self._size] = as_bytes(self.entries())  # Room that is never used takes no memory.
            earlier[: self._size] = self._earlier[: self._size]
            self._entries, self._earlier = entries, earlier
        self._ids = id_table.with_room(self._ids, size)

    def find(self, row: int, kind: int, key: int) -> np.void | None:
        """The entry with this identity, voided or not. An archived sale is brought back, so that it can be changed."""
        wanted = np.zeros(1, ENTRY)
        wanted["row"], wanted["kind"], wanted["key"] = row, kind, key
        if (archived := self.archive.remove(wanted)) is not None:
            self._make_room(1)
            _enter_all(archived, self._size, self._entries, self._earlier, self._ids, self._newest)
            self._size += 1
        place = id_table.twin(self._ids, self._entries, wanted[0])
        return None if place < 0 else self._entries[place]

    def find_at(self, row: int, kind: int, time: int, quantity: float) -> np.void | None:
        """The last entry to arrive that says this, for those that have no id here."""
        own = (self._entries[place] for place in _places(self._earlier, self._newest[row]))
        return next((each for each in own if each[["kind", "time", "quantity"]].item() == (kind, time, quantity)), None)

    def void(self, entry: np.void, window: Window) -> None:
        """Take an entry out of what was sold. Its effect on stock is for the caller to undo."""
        row, stock = entry["row"], self.stock[entry["row"]]
        entry["kind"] += VOIDED
        if entry["period"] < window.open:
            stock["revised"] = True
        else:
            own = self._of_row(row)
            stock["sold"][entry["period"] % AHEAD] = _net_sales(own[own["period"] == entry["period"]])

    def _of_row(self, row: int) -> Table:
        """A copy of a series' entries that are not in the archive, the last to arrive first."""
        own: Table = self._entries[_places(self._earlier, self._newest[row])]
        return own

    def movements(self, row: int, start: int, until: int) -> list[tuple[int, int, float]]:
        """The time, kind and change in stock of a series' entries from `start` to before `until`, as they happened."""
        own = _movements(self._entries, self._earlier, self._newest[row], start, until)
        found = list(zip(*(column.tolist() for column in own), strict=True))
        for times, units in self.archive.of_row(row, start - 1, until - 1):
            sales = zip(times.tolist(), units.tolist(), strict=True)
            found += [(time, SALE, -quantity) for time, quantity in sales if start <= time < until]
        return sorted(found, key=itemgetter(0, 1))

    def adjustments(self, row: int) -> list[tuple[int, float]]:
        """The time and the change in stock of each of a series' adjustments."""
        own = self._of_row(row)
        found: list[tuple[int, float]] = own[own["kind"] == ADJUSTMENT][["time", "quantity"]].tolist()
        return found

    def counted_empty(self, row: int) -> bool:
        """Whether a count in a period not yet sealed has found none of the series."""
        own = self._of_row(row)
        return bool(((own["kind"] == COUNT) & (own["quantity"] == 0)).any())

    def moved(self, row: int, after: int, until: int = -(NEVER + 1)) -> float:
        """The net change in a series' stock over a span of time."""
        change = _moved(self._entries, self._earlier, self._newest[row], after, until)
        return round(change - self.archive.sold(row, after, until), 6)

    def of_period(self, period: int, rows: Bools) -> tuple[Table, Ints]:
        """A table, and the places in it of the marked rows' entries. All but sales are in order of arrival."""
        entries, rows = self.entries(), with_room(rows, len(self.stock), False)
        places = np.flatnonzero((entries["period"] == period) & rows[entries["row"]] & (entries["kind"] < VOIDED))
        if archived := list(self.archive.of_period(period, rows)):
            entries = np.concatenate([*archived, entries[places]])
            places = np.arange(len(entries))
        return entries, places

    def close(self, window: Window) -> None:
        """The window has just moved on by a period."""
        entries = self.entries()
        unsealed = entries["period"] >= window.first
        archived = unsealed & (entries["period"] < window.open) & (entries["kind"] == SALE)
        # One period more: a sale that was dated ahead is filed under its arrival, and its repeat under its date.
        self.archive.forget(window.first - 1)
        self.archive.add(entries, archived)
        self.load(entries.compress(unsealed & ~archived), room=self._size)


@compiled
def _enter(entry: np.void, place: int, entries: Table, earlier: Table, ids: Table, newest: Table) -> None:
    entries[place] = entry
    id_table.add(ids, entry, place)
    earlier[place], newest[entry["row"]] = newest[entry["row"]], place


@compiled
def _enter_all(new: Table, first: int, entries: Table, earlier: Table, ids: Table, newest: Table) -> None:
    for index in range(len(new)):
        _enter(new[index], first + index, entries, earlier, ids, newest)


@compiled
def _places(earlier: Table, place: int) -> Ints:
    """Of a series' entries, from the one at `place` back to the first to arrive."""
    places = [int(place)][:0]
    while place >= 0:
        places.append(int(place))
        place = earlier[place]
    return np.array(places, np.int64)


@compiled
def _movements(entries: Table, earlier: Table, newest: int, start: int, until: int) -> tuple[Ints, Ints, Floats]:
    own = entries[_places(earlier, newest)[::-1]]
    changes = np.array([stock_change(entry) for entry in own], np.float64)
    moving = (changes != 0) & (start <= own["time"]) & (own["time"] < until)
    return own["time"][moving], own["kind"][moving].astype(np.int64), changes[moving]


def _net_sales(entries: Table) -> float:
    """What one series sold in one period, less its returns. It may be below zero."""
    sales, returns = entries["kind"] == SALE, entries["kind"] == RETURN
    return round(float(entries["quantity"][sales].sum() - entries["quantity"][returns].sum()), 6)


@compiled
def _moved(entries: Table, earlier: Table, place: int, after: int, until: int) -> float:
    total = 0.0
    while place >= 0:
        if after < entries[place]["time"] <= until:
            total = tidy(total + stock_change(entries[place]))
        place = earlier[place]
    return total


@compiled
def _post(
    new: Table,
    clocks: Ints,
    archived: Floats,
    start: int,
    starts: Ints,
    first_period: int,
    open_period: int,
    entries: Table,
    earlier: Table,
    ids: Table,
    newest: Table,
    size: int,
    stocks: Table,
    changed: Bools,
    calm: Bools,
    passed: Bools,
) -> tuple[int, int, int, bool]:
    any_passed = False
    for index in range(start, len(new)):
        entry = new[index]
        row, kind, quantity = entry["row"], entry["kind"], entry["quantity"]
        twin = id_table.twin(ids, entries, entry)
        known = archived[index] if twin < 0 else entries[twin]["quantity"]
        if known == quantity:
            continue
        if not np.isnan(known):
            return index, CONFLICT, size, any_passed

        stock = stocks[row]
        period = first_period - 1
        for begins in starts[stock["zone"]]:
            period += begins <= entry["time"]
        entry["period"] = period
        _enter(entry, size, entries, earlier, ids, newest)
        size += 1
        changed[row] = True
        stock["touched_at"] = clocks[index]

        covered = entry["time"] <= stock["counted_at"]
        if not covered:
            stock["on_hand"] = tidy(stock["on_hand"] + stock_change(entry))
        slot, over = period % AHEAD, False
        if period < open_period:
            stock["revised"] = True
        elif kind == SALE:
            stock["sold"][slot] = tidy(stock["sold"][slot] + quantity)
            over = stock["sold"][slot] > stock["limit"][slot]
        elif kind == RETURN:
            stock["sold"][slot] = tidy(stock["sold"][slot] - quantity)

        low = stock["on_hand"] <= stock["alert"]
        if kind != SALE or over or low or (covered and not calm[row]):
            return index, ATTENTION, size, any_passed
        if covered:
            passed[index] = any_passed = True
    return len(new), DONE, size, any_passed
