"""Averages the blend's forecast with the filters' own. Their errors differ, so the average beats both.

It also keeps the next weeks of an established item close to what its own sales say, whatever the network has learned.
"""

from typing import NamedTuple

import numpy as np

from restock.contract.arrays import Bools, Floats, Table
from restock.demand.parameters import DORMANT_DAYS, HEDGE_DAYS, HEDGE_SHARE, ODD_HEDGE_DAYS


class Moments(NamedTuple):
    """As in a `Forecast`, by row and period."""

    mean: Floats
    variance: Floats
    absent: Floats


def of_filters(on_shelf: Floats, added: Floats, on: Floats, gone: Floats, uplift: Floats) -> Moments:
    """From demand on the shelf, what it adds to the variance, and the chances that `Shelf.ahead` gives."""
    absent, on_shelf = np.minimum(gone, 0.995), on_shelf * uplift
    full, mean = on_shelf.cumsum(1), on_shelf * on
    # Given that the item is there at all, it is there for this share of the time.
    there = np.minimum(mean.cumsum(1) / ((1 - absent) * full + 1e-18), 1)
    return Moments(mean, (added * uplift**2).cumsum(1) * there + full**2 * there * (1 - there) / 2, absent)


def filters_share(habits: Table, idle_days: Floats, held: Floats, odd: Bools, periods: int, period_days: int) -> Floats:
    """By row and period. Less where the filters know little: of new and dormant items, own seasons, and far ahead.

    They have nearly the whole say on a row whose last periods were `odd`, since it is they that down-weight anomalies.
    """
    sales = habits["sales"].astype(np.float64)
    known = (sales - 1) / (sales + 4) * np.maximum(1 - idle_days / DORMANT_DAYS, 0) * (1 - held)
    most, reach = np.where(odd, known**0.25, HEDGE_SHARE * known), np.where(odd, ODD_HEDGE_DAYS, HEDGE_DAYS)
    share: Floats = most[:, None] / (1 + (np.arange(periods) * period_days / reach[:, None]) ** 2)
    return share


def hedged(blend: Moments, filters: Moments, share: Floats) -> Moments:
    """The spread and the absence of a total are averaged with the mean of the shares of its periods."""
    so_far = share.cumsum(1) / np.arange(1, share.shape[1] + 1)
    deviation = (1 - so_far) * np.sqrt(blend.variance) + so_far * np.sqrt(filters.variance)
    mean = blend.mean + share * (filters.mean - blend.mean)
    return Moments(mean, deviation**2, blend.absent + so_far * (filters.absent - blend.absent))
