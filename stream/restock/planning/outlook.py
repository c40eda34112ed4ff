"""Monthly demand by location for the months ahead, and how well the same model did on months it had not seen."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from restock.contract.arrays import Floats
from restock.contract.errors import InputError
from restock.planning.model import Parameters
from restock.planning.months import Months
from restock.planning.prediction import MonthlyPrediction, predict
from restock.planning.sampling import Advance, Diagnostics, sample

LEAST_MONTHS = 12
MOST_AHEAD = 60


@dataclass(frozen=True)
class Holdout:
    """By location and held-out month. `observed` is NaN where a month is not scored, and `naive` where it has none."""

    dates: list[date]
    observed: Floats
    prediction: MonthlyPrediction
    naive: Floats
    """The same month of the last year that the fit saw."""
    diagnostics: Diagnostics

    def errors(self, rows: int | slice = slice(None)) -> tuple[float, float]:
        """Σ|error| / Σ observed, for the model and for seasonal naive, over the months that have both."""
        both = ~np.isnan(self.observed[rows] + self.naive[rows])
        observed = self.observed[rows][both]
        model, naive = (abs(made[rows][both] - observed).sum() for made in (self.prediction.mean, self.naive))
        total = float(observed.sum()) or np.nan
        return float(model) / total, float(naive) / total

    def coverage(self, rows: int | slice = slice(None)) -> float:
        """The share of months inside the 5–95% band."""
        inside = (self.prediction.q05 <= self.observed) & (self.observed <= self.prediction.q95)
        return int(inside[rows].sum()) / (int((~np.isnan(self.observed[rows])).sum()) or np.nan)


@dataclass(frozen=True)
class MonthlyOutlook:
    history: Months
    ahead: int
    prediction: MonthlyPrediction
    """For the months of `history`, each given those before it, and then for those ahead."""
    draws: Parameters
    diagnostics: Diagnostics
    holdout: Holdout | None

    def rows(self) -> list[tuple[str, date, float, int, int]]:
        """Location, month, mean, and the 5% and 95% quantiles."""
        mean, low, high = self.prediction
        return [
            (location, month, round(float(mean[row, n]), 2), int(low[row, n]), int(high[row, n]))
            for row, location in enumerate(self.history.locations)
            for n, month in enumerate(self.history.dates(self.ahead))
            if n >= len(self.history)
        ]

    def r_squared(self, row: int) -> float:
        """NaN if the location's months are all alike."""
        seen = np.flatnonzero(self.history.days[row])
        observed = self.history.counts[row, seen]
        return 1 - float(np.mean((observed - self.prediction.mean[row, seen]) ** 2)) / (float(observed.var()) or np.nan)


def outlook(
    history: Months,
    months: int = 12,
    *,
    holdout: int = 0,
    seed: int = 0,
    draws: int = 500,
    advance: Advance = lambda chains: None,
) -> MonthlyOutlook:
    """Forecast `months` ahead from all of `history`. With `holdout`, also fit without that many last months.

    `history` comes from `count_months`. Raises `InputError` if it is too short, or if a fit does not converge.
    """
    if not 1 <= months <= MOST_AHEAD:
        raise InputError(f"the months ahead must be from 1 to {MOST_AHEAD}, not {months}")
    if len(history) < LEAST_MONTHS:
        raise InputError(f"an outlook needs {LEAST_MONTHS} whole months to see the season, not {len(history)}")
    if not 0 <= holdout <= len(history) - LEAST_MONTHS:
        raise InputError(
            f"cannot hold out {holdout} of {len(history)} whole months: the fit needs {LEAST_MONTHS}, "
            f"so --holdout can be at most {len(history) - LEAST_MONTHS}"
        )
    scored = hold_out(history, holdout, seed, draws, advance) if holdout else None
    parameters, diagnostics = sample(history, seed, draws, advance)
    return MonthlyOutlook(history, months, predict(history, parameters, months, seed), parameters, diagnostics, scored)


def hold_out(
    history: Months, months: int, seed: int = 0, draws: int = 500, advance: Advance = lambda chains: None
) -> Holdout:
    """Fit without the last `months`, and forecast them. A location that opened within them is not scored."""
    seen, split = history.hiding(months), len(history) - months
    parameters, diagnostics = sample(seen, seed, draws, advance)
    opened = seen.days.any(axis=1, keepdims=True)
    whole = history.whole_counts()
    return Holdout(
        dates=history.dates()[split:],
        observed=np.where(opened, whole[:, split:], np.nan),
        prediction=MonthlyPrediction(*(values[:, split:] for values in predict(seen, parameters, 0, seed))),
        naive=whole[:, split - 12 + np.arange(months) % 12],
        diagnostics=diagnostics,
    )
