"""The planner has the last word: a plan's `daily_demand` replaces the forecast for its days."""

from dataclasses import replace

import numpy as np

from restock.demand.forecast import Forecast
from restock.demand.inputs import Stated
from restock.demand.notes import Note
from restock.demand.parameters import PLANNERS_ERROR


def overridden(forecast: Forecast, stated: Stated) -> Forecast:
    """The forecast with the planner's figures in place of the model's. An item that has any ahead is not faded."""
    faded, rows = forecast.faded & ~stated.expects_sales, np.flatnonzero(stated.share.any(1))
    if not len(rows):
        return replace(forecast, faded=faded)
    mean, variance, absent, notes = (
        each.copy() for each in (forecast.mean, forecast.variance, forecast.absent, forecast.period_notes)
    )
    kept = mean[rows] * (1 - stated.share[rows]) * ~forecast.faded[rows, None]
    share_kept = kept.cumsum(1) / np.maximum(mean[rows].cumsum(1), 1e-12)
    planned = stated.demand[rows].cumsum(1)
    # Noise shrinks in step with the share of the model's forecast that is kept, and doubt with its square.
    whole = variance[rows] * (1 - absent[rows]) + mean[rows].cumsum(1) ** 2 * absent[rows] / (1 - absent[rows])
    of_model = np.where(planned > 0, whole, variance[rows]) * share_kept**1.5
    of_model = np.maximum.accumulate(of_model, axis=1)
    variance[rows] = of_model + planned + (PLANNERS_ERROR * planned) ** 2
    mean[rows] = kept + stated.demand[rows]
    absent[rows] *= planned == 0
    notes[stated.share > 0] = Note.PLANNERS_FORECAST
    return replace(forecast, mean=mean, variance=variance, absent=absent, faded=faded, period_notes=notes)
