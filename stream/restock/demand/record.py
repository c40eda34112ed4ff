"""What each series sold, week by week, for two years, and how its sales were spaced.

A week is kept as two rates, each in units a period. `SOLD` is what sold, less the effect of prices and promotions:
it keeps the seasons, and shows what to expect a year on. `LEVEL` has anomalies down-weighted and the whole factor taken
out: it is what the week said of the level. A week that was not observed is NaN.
"""

import math
from datetime import date
from typing import Any, NamedTuple

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints, Table, compiled, with_room
from restock.demand.anomalies import PERIODS_TO_SETTLE
from restock.demand.days import week_number
from restock.demand.parameters import AWAY_DAYS, DORMANT_DAYS, LARGEST_RECORDED, OVERDUE_GAPS

WEEKS_KEPT, LEVELS_KEPT = 112, 53
"""Two years, with room for a holiday to have moved; and one year."""
SOLD, LEVEL = 0, 1

_SALES_REMEMBERED = 12
"""Gaps and sizes are means over about so many periods with a sale."""
_ERROR_DAYS, _QUICK_DAYS, _LIFT_DAYS = 70, 2, 91
_UNKNOWN = 0x7FC0
"""NaN, as `_packed` stores it."""
HABITS = np.dtype(
    [("sums", "f4", 2), ("exposures", "f4", 2)]
    + [(name, "i4") for name in ("first_day", "last_day", "shift_day", "woke_day", "back_day", "odd_day", "sales")]
    + [(name, "f4") for name in ("offered", "first_size", "last_size", "size", "size_square", "gap", "gap_scatter")]
    + [(name, "f4") for name in ("unseen", "units", "held_back", "error", "error_size", "quick", "lift", "usual_lift")]
    + [("was_large", "?"), ("sold_out", "?")],
    align=True,
)
"""`sums` over `exposures` are the two rates of the week so far, and `units` is all that it sold.
`held_back` is what the last period left out of them, if it `was_large`.

Days are ordinals: of the first and the last sale, the last shift, the last sales to end a dormant spell and a shorter
absence, and the last rare anomaly. `sales` counts periods with a sale, `offered` the days in stock before the first,
and `unseen` the days not observed since the last. `size` is what such a period sells, `gap` the observed days from
one to the next, and `gap_scatter` their mean distance from that. `error` is about last week's z, and `quick`
the last two days' `LEVEL` rate. `lift` and `usual_lift` are the log lift of the last week and of the last quarter.
`sold_out` lasts from `forgive` until the next sale."""


class Entry(NamedTuple):
    """One period, by row."""

    observed: Bools
    shut: Bools
    """The location was closed as usual: the day counts towards the week, with no sales."""
    offered: Bools
    """The books had stock."""
    demand: Floats
    lift: Floats
    """Of prices and promotions."""
    open: Floats
    """The share of the period that was not closed."""
    lasting: Floats
    """Demand, with anomalies down-weighted."""
    factor: Floats
    z: Floats
    shifted: Bools
    odd: Bools
    """It was a rare anomaly."""


class Extract(NamedTuple):
    """A copy of some rows' records."""

    sold: Table
    levels: Table
    """Both by row and weeks ago. The week so far comes first."""
    habits: Table


class Record:
    def __init__(self, period_days: int) -> None:
        self._period_days = period_days
        self.sold, self.levels = (np.zeros((0, weeks), np.uint16) for weeks in (WEEKS_KEPT, LEVELS_KEPT))
        """Rings, by week number."""
        self.habits = np.zeros(0, HABITS)
        self.growth = np.ones(1)
        """How far the chain's level has grown. `LEVEL` rates are stored without it, and so follow it."""
        self.closed = np.zeros(1, np.int64)
        """The number of the last week closed."""

    def make_room(self, size: int) -> None:
        self.sold, self.levels = with_room(self.sold, size, _UNKNOWN), with_room(self.levels, size, _UNKNOWN)
        self.habits = with_room(self.habits, size, 0)

    def extract(self, rows: Ints, day: date) -> Extract:
        """On the morning of `day`."""
        habits = self.habits[rows]
        sold, levels = (_unpacked(ring[rows].take(_slots(ring, day), 1)) for ring in (self.sold, self.levels))
        sold[:, 0], levels[:, 0] = _rates(habits).T
        levels *= self.growth[0]
        return Extract(sold, levels, habits)

    def write(self, rows: Ints, day: date, extract: Extract) -> None:
        """Put back an `Extract` made on `day`."""
        for ring, rates in ((self.sold, extract.sold), (self.levels, extract.levels / self.growth[0])):
            ring[np.ix_(rows, _slots(ring, day)[1:])] = _packed(rates[:, 1:])
        self.habits[rows] = extract.habits

    def learn(self, day: date, entry: Entry, growth: float, large_sale: float) -> None:
        """A series' second sale is recorded in full up to `large_sale`, since its first may have been a trial."""
        limits = LARGEST_RECORDED[self._period_days], large_sale
        _learn(self.habits, *entry, self.growth[0], *limits, day.toordinal(), self._period_days)
        self.growth[0] = min(max(self.growth[0] * growth, 1e-6), 1e6)

    def close_week(self, day: date) -> Floats:
        """Return the week's `SOLD` rates."""
        rates, week = _rates(self.habits), week_number(day)
        for ring, rate in ((self.sold, SOLD), (self.levels, LEVEL)):
            ring[:, _slots(ring, day)[: week - self.closed[0]]] = _UNKNOWN  # The engine skips empty years.
            ring[:, week % ring.shape[1]] = _packed(rates[:, rate])
        self.closed[0] = week
        self.habits["sums"] = self.habits["exposures"] = self.habits["units"] = self.habits["held_back"] = 0
        return rates[:, SOLD].astype(np.float64)

    def a_year_before(self, day: date) -> Table:
        """Every row's `SOLD` rate 52 weeks before the week of `day`."""
        return _unpacked(self.sold[:, (week_number(day) - 52) % WEEKS_KEPT])

    def shift(self, rows: Ints, day: date, level: Floats) -> None:
        """The level has jumped for good: scale the earlier `LEVEL` rates as if it had always been there."""
        _, levels, habits = extract = self.extract(rows, day)
        during = PERIODS_TO_SETTLE * self._period_days // 7 + 1
        known, before = np.isfinite(levels), levels[:, during + 1 : during + 9]
        before = np.nansum(before, 1) / np.isfinite(before).sum(1).clip(1)
        levels *= np.clip(level / np.maximum(before, 1e-9), 0, 1e6)[:, None]
        levels[:, : during + 1] = level[:, None]
        levels[:] = np.where(known, np.minimum(levels, 3 * level[:, None]), np.nan)
        habits["sums"][:, LEVEL] = habits["exposures"][:, LEVEL] = 0
        self.write(rows, day, extract)

    def restart(self, rows: Ints, day: date, level: Floats, size: Floats) -> None:
        """The past is no guide any more: scale it as if the series had always had this level and size."""
        sold, levels, habits = extract = self.extract(rows, day)
        known = np.isfinite(levels)
        before = np.nansum(levels[:, :14], 1) / known[:, :14].sum(1).clip(1)
        sold *= np.minimum(level / np.maximum(before, 1e-9), 1e6)[:, None]
        levels[:] = np.where(known, level[:, None], np.nan)
        habits["sums"] = habits["exposures"] = habits["error"] = 0
        size = np.where(size > 0, size, habits["size"])
        habits["size"], habits["first_size"], habits["size_square"] = size, size, size**2
        self.write(rows, day, extract)

    def exclude(self, row: int, day: date, then: date) -> tuple[float, float] | None:
        """Forget a series' week of the day `then`, as if it had not been observed.

        If that was within a year, return the level and the noise (variance over mean) that the other weeks show.
        """
        rows, ago, week = np.array([row]), week_number(day) - week_number(then), 7 / self._period_days
        sold, levels, habits = extract = self.extract(rows, day)
        sold[0, ago : ago + 1] = levels[0, ago : ago + 1] = np.nan
        rest, totals = levels[0, 1:][np.isfinite(levels[0, 1:])], sold[sold > 0] * week
        usual = float(totals.mean()) if len(totals) else 1.0
        for name, most in (("size", usual), ("first_size", usual), ("last_size", usual), ("size_square", 2 * usual**2)):
            habits[name] = np.minimum(habits[name], most)
        self.write(rows, day, extract)
        if ago >= LEVELS_KEPT or not len(rest):
            return None
        # Half a usual sale keeps the level of a series with no other above zero.
        level = float(rest[:13].mean() + usual / 2 / week / len(rest) * (not rest[:13].any()))
        return level, float(rest.var() * week / max(rest.mean(), 1e-9))

    def forgive(self, rows: Ints, day: date) -> None:
        """The series have been sold out since their last sale, so those weeks were not observed."""
        extract = self.extract(rows, day)
        forgive(extract, np.arange(len(rows)), day)
        self.write(rows, day, extract)


def forgive(extract: Extract, places: Ints, day: date) -> None:
    """Blank the weeks since the last sale, and that of the last sale too unless it is all that there is."""
    sold, levels, habits = extract
    for at in places.tolist():
        last, first = (week_number(day) - (habits[at][name] - 1) // 7 for name in ("last_day", "first_day"))
        sold[at, : last + (last < first)] = levels[at, : last + (last < first)] = np.nan
    for name, value in (("sums", 0), ("exposures", 0), ("error", 0), ("sold_out", True)):
        habits[name][places] = value
    habits["unseen"][places] = day.toordinal() - 1 - habits["last_day"][places]


def _slots(ring: Table, day: date) -> Ints:
    """By weeks ago."""
    slots: Ints = (week_number(day) - np.arange(ring.shape[1])) % ring.shape[1]
    return slots


def _rates(habits: Table) -> Table:
    """Of the week so far, by row and `SOLD` or `LEVEL`."""
    sums, exposures = habits["sums"], habits["exposures"]
    rates: Table = np.divide(sums, exposures, out=np.full(sums.shape, np.nan, np.float32), where=exposures > 0)
    return rates


def _packed(rates: Table) -> Table:
    """The upper half of a float32: any size, to within 0.4%."""
    bits = np.ascontiguousarray(np.where(np.isnan(rates), np.nan, np.minimum(rates, 1e30)), np.float32).view(np.uint32)
    return ((bits + 0x8000) >> 16).astype(np.uint16)


def _unpacked(packed: Table) -> Table:
    return (packed.astype(np.uint32) << 16).view(np.float32)


@compiled
def _recorded(own: Any, demand: float, most: float) -> float:
    """What a period adds to the week's `SOLD`. More than `most` may be a slip at the till, and is held back.

    A slip does not come twice running: that is the start of a peak, and what was held back is added after all.
    """
    is_large, recorded, held_back = demand > most, min(demand, most), own.held_back
    own.held_back = demand - recorded
    if is_large and own.was_large:
        recorded, own.held_back = min(demand, max(most, 2 * own.last_size)), 0.0
        recorded += min(held_back, recorded)
    own.was_large = is_large
    return recorded


@compiled
def _learn(
    habits: Table,
    observed: Bools,
    shut: Bools,
    offered: Bools,
    demand: Floats,
    lift: Floats,
    is_open: Floats,
    lasting: Floats,
    factor: Floats,
    z: Floats,
    shifted: Bools,
    odd: Bools,
    growth: float,
    largest: float,
    large_sale: float,
    today: int,
    period_days: int,
) -> None:
    week = min(period_days / 5, 1.0)
    for row in range(len(demand)):
        own = habits[row]
        if not observed[row]:
            own.offered += period_days * (offered[row] and not own.sales and not shut[row])
            own.unseen += period_days * (own.sales > 0 and not shut[row])
            own.exposures[SOLD] += shut[row] and own.sales > 0
            continue
        exposure, believed = lift[row] * is_open[row], large_sale * (own.sales == 1)
        own.sums[SOLD] += _recorded(own, demand[row], max(lasting[row], largest * own.size * exposure, believed))
        own.quick += min(period_days / _QUICK_DAYS, 1.0) * (lasting[row] / (factor[row] + 1e-9) - own.quick)
        log_lift = math.log(lift[row] + 1e-3)
        own.lift += week * (log_lift - own.lift)
        own.usual_lift += period_days / _LIFT_DAYS * (log_lift - own.usual_lift)
        own.units += demand[row]
        own.exposures[SOLD] += exposure
        own.sums[LEVEL] += lasting[row]
        own.exposures[LEVEL] += factor[row] * growth
        if own.sales:
            own.error = (1 - week) * own.error + np.sqrt(week * (2 - week)) * min(max(z[row], -5.0), 5.0)
            own.error_size += period_days / _ERROR_DAYS * (abs(own.error) - 0.75 - own.error_size)
        if odd[row] and not 0 < demand[row] <= believed:
            own.odd_day = today
        if shifted[row]:
            own.shift_day = today
        if demand[row] > 0:
            boost = max(lift[row], 1.0) * is_open[row]  # Sizes are those of a whole period, at the usual price.
            if not own.sales:
                own.first_day, own.first_size = today, demand[row] / boost
            elif not own.sold_out:
                rate, miss = 1 / min(own.sales, _SALES_REMEMBERED), today - own.last_day - own.unseen - own.gap
                if own.sales > 1:
                    own.gap_scatter += (abs(miss) - own.gap_scatter) / min(own.sales - 1, _SALES_REMEMBERED)
                if today - own.last_day > max(AWAY_DAYS, OVERDUE_GAPS * own.gap):
                    own.back_day = today
                own.gap += rate * miss
                if today - own.last_day > DORMANT_DAYS:
                    own.woke_day = today
            own.unseen = 0
            own.sales, own.last_day, own.last_size, own.sold_out = own.sales + 1, today, demand[row] / boost, False
            rate = 1 / min(own.sales, _SALES_REMEMBERED)
            size = max(lasting[row] / boost, min(demand[row] / boost, max(3 * own.size, believed)))
            own.size += rate * (size - own.size)
            own.size_square += rate * (size * size - own.size_square)
