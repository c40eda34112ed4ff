"""The last periods as they were judged, for charts and lists, and to see how closely stores err together."""

from typing import Any

import numpy as np
from msgspec import Struct

from restock.contract.arrays import Floats, Ints, Table
from restock.contract.decisions import Anomaly
from restock.demand.anomalies import NONE, Verdict
from restock.demand.distribution import Distribution

PERIODS = 56
OBSERVED, INFORMED, FLAGGED, KNOWN = 1, 2, 4, 8
PAST = np.dtype([("sold", "f4"), ("log_mean", "f2"), ("log_variance", "f2"), ("absent", "u1"), ("flags", "u1")])
"""One series in one period. The prediction is kept small: as log(1 + x), to within 1%, and `absent` in 256ths."""


def expected(past: Table, family: int) -> Distribution:
    """What was predicted for each of a series' periods."""
    mean, variance = (np.expm1(past[name].astype(np.float64)) for name in ("log_mean", "log_variance"))
    return Distribution(mean, variance, np.full(len(past), family), past["flags"] & INFORMED > 0, past["absent"] / 256)


class Surprise(Struct, frozen=True, array_like=True, gc=False):
    anomaly: Anomaly
    sold: float
    """In the whole period, whereas a spike's `observed` stops at the sale that raised it."""
    worth: float | None
    """Of the difference from what was expected."""
    verdict: str | None
    """A planner's."""


def weigh(anomaly: Anomaly, past: Table, ago: int, price: float | None, verdict: str | None = None) -> Surprise | None:
    """Of an anomaly `ago` periods before the open one. None for a spike that was cancelled before its period closed."""
    sold = float(str(past["sold"][-ago])) if ago > 0 else anomaly.observed  # By way of text, 0.3 stays 0.3.
    if anomaly.kind == "spike" and sold < anomaly.observed * (1 - 1e-6):
        return None
    return Surprise(anomaly, sold, round(price * abs(sold - anomaly.expected), 2) if price else None, verdict)


class Notes(Struct):
    """By period, then row."""

    anomalies: dict[int, dict[int, list[Anomaly]]] = {}
    verdicts: dict[int, dict[int, str]] = {}


class Recent:
    def __init__(self) -> None:
        self.notes = Notes()
        self._tables: dict[int, Table] = {}

    def record(self, period: int, sold: Floats, verdict: Verdict) -> None:
        """A period is recorded again whenever a late event has it learned again."""
        past = self._tables[period] = np.empty(len(sold), PAST)
        predicted, flagged = verdict.predicted, verdict.kind != NONE
        past["sold"], past["absent"] = sold, np.minimum(256 * predicted.absent, 255)
        past["log_mean"], past["log_variance"] = np.log1p(predicted.mean), np.log1p(predicted.variance)
        past["flags"] = KNOWN + OBSERVED * verdict.observed + INFORMED * predicted.informed + FLAGGED * flagged
        kept: tuple[dict[int, Any], ...] = (self._tables, self.notes.anomalies, self.notes.verdicts)
        for by_period in kept:
            by_period.pop(period - PERIODS, None)

    def note_anomaly(self, period: int, row: int, anomaly: Anomaly) -> None:
        self.notes.anomalies.setdefault(period, {}).setdefault(row, []).append(anomaly)

    def note_verdict(self, period: int, row: int, verdict: str) -> None:
        self.notes.verdicts.setdefault(period, {})[row] = verdict

    def past(self, rows: Ints, open_period: int) -> Table:
        """Rows, in rising order, by the `PERIODS` periods before the open one."""
        past = np.zeros((len(rows), PERIODS), PAST)
        for period, table in self._tables.items():
            known = rows[: np.searchsorted(rows, len(table))]
            past[: len(known), period - open_period] = table[known]
        return past

    def arrays(self) -> dict[str, Table]:
        return {f"recent.{period}": table for period, table in self._tables.items()}

    def load(self, notes: Notes, arrays: dict[str, Table]) -> None:
        self.notes = notes
        self._tables = {int(name.split(".")[1]): table for name, table in arrays.items() if name.startswith("recent.")}
