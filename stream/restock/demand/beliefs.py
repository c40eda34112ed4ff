"""Beliefs about the demand of every series in a shard: filters that follow each period, and a blend that looks ahead.

`docs/model.md` has the whole picture.
"""

from dataclasses import replace
from datetime import date

import numpy as np

from restock.contract.arrays import Bools, Ints
from restock.demand import hedge, rhythm, standing, training
from restock.demand.anomalies import Findings
from restock.demand.blend import blend, block_ends
from restock.demand.days import periods_from
from restock.demand.evidence import gather
from restock.demand.filters import Filters, Model
from restock.demand.forecast import Forecast
from restock.demand.inputs import Catalog, Conditions, Observation
from restock.demand.notes import Note
from restock.demand.record import SOLD


class Beliefs:
    """All state is in the arrays that `stored.py` names."""

    def __init__(self, model: Model, period_days: int) -> None:
        self.model, self.period_days = model, period_days
        self.filters, self.training = Filters(model, period_days), training.Training(period_days)

    def learn(self, day: date, catalog: Catalog, observation: Observation) -> Findings:
        """Take in the period that begins on `day`. Periods must come in order, with none left out."""
        filters = self.filters
        if day.weekday() == 0 and self.model == "counts":
            self._put_lessons_by(day, catalog)
        findings = filters.learn(day, catalog, observation)
        if day.weekday() + self.period_days == 7:
            week = filters.record.habits
            self.training.close_week(day, week["units"], week["exposures"][:, SOLD] * self.period_days / 7)
            filters.close_week(day, catalog)
        return findings

    def _put_lessons_by(self, day: date, catalog: Catalog) -> None:
        filters, periods = self.filters, training.DAYS_AHEAD // self.period_days
        rows = self.training.sample(day, np.flatnonzero(filters.periods), filters.record.habits, filters.levels.level)
        if len(rows):
            evidence = gather(filters, day, catalog, rows, periods).evidence
            self.training.put_by(day, rows, evidence, ~catalog.fractional[rows])

    def periods_read(self, periods: int) -> int:
        """The blend works in whole blocks of days, so a forecast of so many periods depends on plans for a few more."""
        return int(block_ends(periods, self.period_days)[-1])

    def forecast(
        self, day: date, catalog: Catalog, rows: Ints, conditions: Conditions, empty: Bools | None = None
    ) -> Forecast:
        """For the periods of `conditions`, from the first not yet learned, which begins on `day`.

        `empty` marks the rows that a count has since found to have no stock.
        """
        shape, filters, sold = conditions.open.shape, self.filters, self.filters.has_sold(rows)
        result = Forecast.blank(shape, filters.family(catalog, rows), self.period_days)
        if len(places := np.flatnonzero(~sold | (self.model == "normal"))):
            self._by_filters(result, places, day, catalog, rows[places], conditions.take(places, shape[1]))
        if len(places := np.flatnonzero(sold)):
            own, habits = rows[places], filters.record.habits[rows[places]]
            sold_out = np.zeros(len(own), np.bool_) if empty is None else filters.sold_out(day, own, empty[places])
            result.faded[places] = standing.has_faded(filters.shelf.state[own], habits) & ~sold_out
            result.notes[places] = Note.SOLD_OUT * (sold_out | habits["sold_out"])
            result.notes[places] |= Note.LITTLE_EVIDENCE * standing.rests_on_little(habits, day)
            if self.model == "counts":
                ahead = conditions.take(places, self.periods_read(shape[1]))
                self._by_blend(result, places, day, catalog, own, ahead, sold_out)
        result.period_notes[filters.factors.untried_promotions(rows, conditions)] |= int(Note.UNTRIED_PROMOTION)
        return result

    def _by_filters(
        self, result: Forecast, places: Ints, day: date, catalog: Catalog, rows: Ints, conditions: Conditions
    ) -> None:
        """Fill in series that have only a prior, and all those of the Normal model."""
        filters, days = self.filters, periods_from(day, self.period_days, conditions.open.shape[1])
        start = filters.start(day, catalog, rows, np.flatnonzero(~filters.has_sold(rows)))
        drivers = filters.drivers(days, catalog, rows, conditions)
        path = filters.levels.ahead(rows, start, drivers, catalog.fractional[rows])
        result.mean[places], result.variance[places] = path.mean, path.added.cumsum(1)
        # An item that has never sold may be new or dead stock. Only the planner can tell, by giving it a prior.
        result.faded[places] = ~catalog.vouched(rows) | (start.level == 0)

    def _by_blend(
        self,
        result: Forecast,
        places: Ints,
        day: date,
        catalog: Catalog,
        rows: Ints,
        conditions: Conditions,
        sold_out: Bools,
    ) -> None:
        """Fill in series that have sold. One that only waits for its season has not faded."""
        periods, wanted, uplift = conditions.open.shape[1], slice(result.mean.shape[1]), conditions.uplift
        conditions = replace(conditions, uplift=np.ones(uplift.shape))  # The network has no say in a planner's uplift.
        evidence, extract, last_year, agreement, held, own, share = gather(
            self.filters, day, catalog, rows, periods, conditions, sold_out
        )
        blended = hedge.Moments(*blend(self.training.weights, evidence, uplift, held))
        mean, variance, absent = (
            each[:, wanted] for each in hedge.hedged(blended, hedge.of_filters(*own, uplift), share)
        )
        if (regular := rhythm.is_regular(extract.habits, day, self.period_days)).any():
            scale = (uplift * conditions.open)[regular, wanted]
            mean[regular], variance[regular] = rhythm.forecast(extract.habits[regular], scale, self.period_days)
            absent[regular] = 0
        result.mean[places], result.variance[places], result.absent[places] = mean, variance, absent
        seasonal = standing.is_seasonal(extract, agreement, self.filters.cohorts.comeback_share)
        result.faded[places] &= ~seasonal
        result.period_notes[places] = standing.season_notes(extract, seasonal, last_year[:, wanted])
