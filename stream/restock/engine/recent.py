"""The last periods as they were judged, for charts and lists, and to see how closely stores err together."""

from collections import Counter
from datetime import date, timedelta
from functools import lru_cache
from typing import Any

import numpy as np
from msgspec import Struct

from restock.contract.arrays import Bools, Floats, Ints, Table
from restock.contract.decisions import Anomaly
from restock.demand.anomalies import NONE, Findings
from restock.demand.distribution import Distribution

PERIODS = 56
MONTHS_KEPT = 13
OBSERVED, INFORMED, FLAGGED, KNOWN, SOLD_OUT, ONE_OFF = 1, 2, 4, 8, 16, 32
PAST = np.dtype([("sold", "f4"), ("log_mean", "f2"), ("log_variance", "f2"), ("absent", "u1"), ("flags", "u1")])
"""One series in one period. The prediction is kept small: as log(1 + x), to within 1%, and `absent` in 256ths."""


def month_of(day: date) -> int:
    return 12 * day.year + day.month - 1


def first_day_of(month: int) -> date:
    return date(month // 12, month % 12 + 1, 1)


@lru_cache(maxsize=4 * PERIODS)
def _days_by_month(period: int, period_days: int) -> Counter[int]:
    first = date.fromordinal(period * period_days + 1)
    return Counter(month_of(first + timedelta(day)) for day in range(period_days))


def expected(past: Table, family: int | Ints) -> Distribution:
    """What was predicted for each of a series' periods."""
    mean, variance = (np.expm1(past[name].astype(np.float64)) for name in ("log_mean", "log_variance"))
    return Distribution(mean, variance, np.full(len(past), family), past["flags"] & INFORMED > 0, past["absent"] / 256)


class Surprise(Struct, frozen=True, array_like=True, gc=False):
    """An anomaly, with what is known of it by now."""

    anomaly: Anomaly
    sold: float
    """Units sold in the whole period, whereas a spike's `observed` stops at the sale that raised it."""
    worth: float | None
    """The value of the difference from what was expected."""
    verdict: str | None
    """A planner's verdict, if any."""


def weigh(
    anomaly: Anomaly,
    past: Table,
    ago: int,
    price: float | None,
    verdict: str | None = None,
    so_far: float | None = None,
) -> Surprise | None:
    """Bring up to date an anomaly from `ago` periods before the open one. None for a spike that has been cancelled.

    `so_far` is what its period has sold by now, if that is still open.
    """
    running = anomaly.observed if so_far is None else so_far
    sold = float(str(past["sold"][-ago])) if ago > 0 else running  # By way of text, 0.3 stays 0.3.
    if anomaly.kind == "spike" and sold < anomaly.observed * (1 - 1e-6):
        return None
    return Surprise(anomaly, sold, round(price * abs(sold - anomaly.expected), 2) if price else None, verdict)


class Notes(Struct):
    """By period, then row."""

    anomalies: dict[int, dict[int, list[Anomaly]]] = {}
    verdicts: dict[int, dict[int, str]] = {}
    days_summed: dict[int, int] = {}
    """By month: how many of its days are in its sum of older sales."""


class Recent:
    def __init__(self) -> None:
        self.notes = Notes()
        self._tables: dict[int, Table] = {}
        self._months: dict[int, Table] = {}
        """What each series sold in the periods that are older than those."""

    def record(self, period: int, period_days: int, sold: Floats, sold_out: Bools, findings: Findings) -> None:
        """Store a period's sales and prediction. It is stored again whenever a late event has it learned again."""
        past = self._tables[period] = np.empty(len(sold), PAST)
        predicted, flagged = findings.predicted, findings.kind != NONE
        past["sold"], past["absent"] = sold, np.minimum(256 * predicted.absent, 255)
        past["log_mean"], past["log_variance"] = np.log1p(predicted.mean), np.log1p(predicted.variance)
        past["flags"] = KNOWN + OBSERVED * findings.observed + INFORMED * predicted.informed + FLAGGED * flagged
        past["flags"][sold_out] |= SOLD_OUT
        for row, said in self.notes.verdicts.get(period, {}).items():
            if said == "one_off":
                past["flags"][row] = past["flags"][row] & (255 - SOLD_OUT) | ONE_OFF
        if (oldest := self._tables.get(period - PERIODS)) is not None:
            self._add_to_months(period - PERIODS, period_days, oldest["sold"])
        kept: tuple[dict[int, Any], ...] = (self._tables, self.notes.anomalies, self.notes.verdicts)
        for by_period in kept:
            by_period.pop(period - PERIODS, None)

    def _add_to_months(self, period: int, period_days: int, sold: Table) -> None:
        for month, days in _days_by_month(period, period_days).items():
            total, before = sold * np.float32(days / period_days), self._months.get(month, ())
            total[: len(before)] += before
            self._months[month], self.notes.days_summed[month] = total, self.notes.days_summed.get(month, 0) + days
            self._months.pop(month - MONTHS_KEPT, None)
            self.notes.days_summed.pop(month - MONTHS_KEPT, None)

    def month(self, rows: Ints, month: int, period_days: int) -> tuple[Floats, int]:
        """What rows, in rising order, sold in a month's closed periods, and how many of its days those cover."""
        first, last = first_day_of(month).toordinal() - 1, first_day_of(month + 1).toordinal() - 2
        parts = [(self._months[month], 1.0)] if month in self._months else []
        covered = self.notes.days_summed.get(month, 0)
        for period in range(first // period_days, last // period_days + 1):
            if period in self._tables:
                days = _days_by_month(period, period_days)[month]
                parts.append((self._tables[period]["sold"], days / period_days))
                covered += days
        total = np.zeros(len(rows))
        for sold, share in parts:
            known = rows[: np.searchsorted(rows, len(sold))]
            total[: len(known)] += share * sold[known]
        return total, covered

    def note_anomaly(self, period: int, row: int, anomaly: Anomaly) -> None:
        self.notes.anomalies.setdefault(period, {}).setdefault(row, []).append(anomaly)

    def note_verdict(self, period: int, row: int, verdict: str) -> None:
        self.notes.verdicts.setdefault(period, {})[row] = verdict

    def past(self, rows: Ints, open_period: int) -> Table:
        """A table of `PAST`: rows, in rising order, by the `PERIODS` periods before the open one."""
        past = np.zeros((len(rows), PERIODS), PAST)
        for period, table in self._tables.items():
            known = rows[: np.searchsorted(rows, len(table))]
            past[: len(known), period - open_period] = table[known]
        return past

    def sold(self, row: int, periods: range) -> Floats:
        """What one series sold in each of these periods. Zero in any that is not kept."""
        tables = map(self._tables.get, periods)
        return np.array([0.0 if each is None or row >= len(each) else each.item(row)[0] for each in tables])

    def arrays(self) -> dict[str, Table]:
        months = {f"month.{month}": sold for month, sold in self._months.items()}
        return {f"recent.{period}": table for period, table in self._tables.items()} | months

    def load(self, notes: Notes, arrays: dict[str, Table]) -> None:
        self.notes = notes
        self._tables = {int(name.split(".")[1]): table for name, table in arrays.items() if name.startswith("recent.")}
        self._months = {int(name.split(".")[1]): sold for name, sold in arrays.items() if name.startswith("month.")}
