"""Regular buyers: about the same lot at about the same interval, and nothing in between.

How often and how much are kept apart. Over a span of n gaps the mean is n lots. The forecast does not bet on the day,
since a buyer who comes early must find the lot on the shelf, so for n under a half the number of lots has the variance
n · (1 − n), and then a quarter. Uneven gaps and sizes add to that in step with n, and doubt about the rate with n².
"""

from datetime import date

import numpy as np

from restock.contract.arrays import Bools, Floats, Table
from restock.demand.parameters import OVERDUE_GAPS, RHYTHM_DAYS, RHYTHM_SALES, RHYTHM_SCATTER

_DOUBT = 0.15
"""The rate's relative variance, times the number of sales that it rests on."""


def is_regular(habits: Table, day: date, period_days: int) -> Bools:
    gap, since = habits["gap"], day.toordinal() - habits["last_day"] - habits["unseen"]
    spaced = (habits["sales"] >= RHYTHM_SALES) & (gap >= max(RHYTHM_DAYS, 2 * period_days))
    even = habits["gap_scatter"] < RHYTHM_SCATTER * gap * (1 - 2 / np.maximum(habits["sales"], 1))
    regular: Bools = spaced & even & (since <= OVERDUE_GAPS * gap)
    return regular


def forecast(habits: Table, scale: Floats, period_days: int) -> tuple[Floats, Floats]:
    """By row and period: the mean, and the variance of the total so far. `scale` is what plans and closures do."""
    size, square, gap, scatter, sales = (
        habits[name][:, None].astype(np.float64) for name in ("size", "size_square", "gap", "gap_scatter", "sales")
    )
    lots = scale * period_days / gap
    so_far, unevenness = lots.cumsum(1), np.maximum(square / size**2 - 1, 0) + 1.5 * (scatter / gap) ** 2
    timing = np.minimum(so_far, 0.5) * (1 - np.minimum(so_far, 0.5))
    return size * lots, size**2 * (timing + unevenness * so_far + _DOUBT / np.minimum(sales, 12) * so_far**2)
