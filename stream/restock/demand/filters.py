"""The filters that follow every series of a shard from period to period, put together.

demand = level · factor, while the item is on the shelf
"""

from datetime import date
from typing import Literal

import numpy as np

from restock.contract.arrays import Bools, Ints, Table, with_room
from restock.demand import newcomers, shelf, standing
from restock.demand.anomalies import Findings, Runs
from restock.demand.cohorts import Cohorts
from restock.demand.count_level import BANK, CountLevel
from restock.demand.days import periods_from
from restock.demand.distribution import AMOUNT, COUNT, NORMAL, Distribution, chance_of_zero
from restock.demand.factors import FactorParts, Factors
from restock.demand.inputs import Catalog, Conditions, Observation
from restock.demand.judging import Expected, Judgement, judge, judging_variance
from restock.demand.level import Drivers, Lesson, Level, Path, Start
from restock.demand.normal_level import NormalLevel
from restock.demand.parameters import BACK_DAYS, PERIODS_TO_JUDGE, RARE_ANOMALIES
from restock.demand.record import Entry, Record
from restock.demand.shelf import Shelf
from restock.demand.shops import Shops

Model = Literal["counts", "normal"]


class Filters:
    def __init__(self, model: Model, period_days: int) -> None:
        self.model, self.period_days = model, period_days
        counts = model == "counts"
        self.levels: Level = CountLevel(period_days, BANK) if counts else NormalLevel(period_days)
        self.shelf = Shelf(period_days, hidden=counts)
        self.factors, self.shops, self.runs = Factors(period_days), Shops(), Runs(period_days)
        self.record, self.cohorts = Record(period_days), Cohorts()
        self.periods = np.zeros(0)
        """How many each series has been observed for."""

    def expect(self, day: date, catalog: Catalog, rows: Ints, conditions: Conditions) -> Distribution:
        """The last period of `conditions` alone, given that the shop is open. Zero for a series yet to sell."""
        days = periods_from(day, self.period_days, conditions.open.shape[1])
        drivers = self.factors.read(days, catalog, rows, conditions).drivers
        path = self.levels.ahead(rows, self.start(day, catalog, rows, rows[:0]), drivers, catalog.fractional[rows])
        return self._last_period(catalog, rows, path)[0]

    def has_sold(self, rows: Ints) -> Bools:
        return _of(self.periods, rows) > 0

    def usual_sale(self, rows: Ints) -> Table:
        """What each sells in a period in which it sells at all. Zero until it has."""
        size: Table = _of(self.record.habits, rows)["size"]
        return size

    def stopped_abruptly(self, rows: Ints) -> Bools:
        return standing.stopped_abruptly(_of(self.shelf.state, rows), _of(self.record.habits, rows))

    def sold_out(self, day: date, rows: Ints, empty: Bools) -> Bools:
        """Which of these rows are `empty`, and stopped abruptly with no end of a season to explain it."""
        found = empty.copy()
        if found.any():
            found[found] = self.stopped_abruptly(rows[found])
        if found.any():
            found[found] = ~standing.season_is_over(self.record.extract(rows[found], day))
        return found

    def drivers(self, days: list[date], catalog: Catalog, rows: Ints, conditions: Conditions | None) -> Drivers:
        """What will move demand in the periods that begin on `days`, the usual closed days included."""
        factor, lift, doubt = self.factors.read(days, catalog, rows, conditions).drivers
        factor *= ~self.shops.usually_closed(self.factors.occasions(days, catalog))[catalog.location[rows]]
        return Drivers(factor, lift, doubt)

    def learn(self, day: date, catalog: Catalog, observation: Observation) -> Findings:
        """Take in the period that begins on `day`. Periods must come in order, with none left out."""
        self.make_room(catalog)
        self.factors.effects.meet(day, catalog)
        sold, rows = observation.sold, np.arange(len(catalog.sku))
        conditions, periods = self.factors.prices.believed(observation.conditions), self.periods[: len(rows)]

        for row, then in observation.one_offs:
            self._exclude(day, row, then)
        if observation.empty is not None:
            self._forgive(day, rows[observation.empty & (periods > 0)])
        (launched,) = ((periods == 0) & (sold > 0)).nonzero()
        parts, start = self.factors.read([day], catalog, rows, conditions), self.start(day, catalog, rows, launched)
        expected = self._expected(day, catalog, parts, start)
        if len(launched):
            start = newcomers.doubt_if_belied(start, sold, expected.factor, catalog.fractional)
            self.cohorts.note_first_sales(day, catalog.location[launched])

        observed, silent, closed = self._observed(day, catalog, observation, expected)
        shows = self.shelf.learn(sold, observed, (silent | closed)[catalog.location], expected.zero)
        judged = judge(self.runs, expected, observation, observed, shows, self.model == "normal")

        # The shared parts learn first, and the level from what they leave unexplained.
        mean, variance, lift = expected.path.mean[:, 0], expected.path.variance[:, 0], parts.drivers.lift[:, 0]
        sales = (judged.demand, judged.scatter, shows, observed, periods)
        factor, growth = self.factors.learn(day, parts, conditions.price[:, 0], *sales, mean, variance)
        scatter, shifted = np.where(observation.sold_out, np.nan, judged.scatter), judged.shifted / (factor + 1e-300)
        lesson = Lesson(shows, judged.demand, judged.lasting, scatter, factor, lift, shifted)
        self.levels.learn(lesson, start, catalog.fractional, growth)
        self._keep_record(day, observation, expected, judged, lesson, observed, closed[catalog.location], growth)
        periods += observed
        return Findings(expected.predicted, observed, judged.kind, judged.z, judged.weight, silent)

    def _exclude(self, day: date, row: int, then: date) -> None:
        """A planner says that the series' sales of a day long learned were a one-off."""
        if self.periods[row] and (rest := self.record.exclude(row, day, then)):
            self.levels.cap(row, *rest)

    def _forgive(self, day: date, empty: Ints) -> None:
        """Those of the `empty` rows that turn out to have been sold out lose the zeros since their last sale."""
        if len(rows := empty[self.sold_out(day, empty, np.ones(len(empty), np.bool_))]):
            self.record.forgive(rows, day)
            shelf.forgive(self.shelf.state, rows)

    def _expected(self, day: date, catalog: Catalog, parts: FactorParts, start: Start) -> Expected:
        rows = np.arange(len(catalog.sku))
        path = self.levels.ahead(rows, start, parts.drivers, catalog.fractional)
        zero = chance_of_zero(path.mean[:, 0], path.variance[:, 0], catalog.fractional)
        young, factor = self.periods[: len(rows)] < PERIODS_TO_JUDGE, parts.drivers.factor[:, 0]
        habits = self.record.habits[: len(rows)]
        ages = young, habits["sales"] <= PERIODS_TO_JUDGE, day.toordinal() - habits["back_day"] <= BACK_DAYS
        return Expected(path, *self._last_period(catalog, rows, path), zero, self.levels.level, factor, *ages)

    def _observed(
        self, day: date, catalog: Catalog, observation: Observation, expected: Expected
    ) -> tuple[Bools, Bools, Bools]:
        """The series that the period says anything about, the silent locations, and those closed as usual."""
        predicted, sold = expected.predicted, observation.sold
        able = predicted.informed & (expected.path.mean[:, 0] > 0) & ~observation.sold_out
        occasions, active = self.factors.occasions([day], catalog), able & (predicted.absent < 0.5)
        silent, closed = self.shops.learn(occasions, catalog.location, sold, expected.zero, active, observation.trade)
        return np.where(sold > 0, expected.factor > 0, able & ~(silent | closed)[catalog.location]), silent, closed

    def _keep_record(
        self,
        day: date,
        observation: Observation,
        expected: Expected,
        judged: Judgement,
        lesson: Lesson,
        observed: Bools,
        shut: Bools,
        growth: float,
    ) -> None:
        predicted = expected.predicted
        if len(jumped := np.flatnonzero(lesson.shifted > 0)):
            jumped = np.setdiff1d(jumped, judged.restarted)
            self.record.shift(jumped, day, lesson.shifted[jumped])
        if len(judged.restarted):
            self.record.restart(
                judged.restarted, day, lesson.shifted[judged.restarted], lesson.demand[judged.restarted]
            )
        z = (lesson.lasting - predicted.mean) / np.sqrt(predicted.variance + 1e-9)
        offered = np.zeros(len(z), np.bool_) if observation.stocked is None else observation.stocked
        odd = (judged.weight < 1) & (self.runs.habit[: len(z)] < RARE_ANOMALIES)
        if observation.new_normal is not None:  # The filters have taken the planner's word, so they get the say.
            odd |= observation.new_normal
        sales = (lesson.demand, lesson.lift, observation.conditions.open[:, 0].copy(), lesson.lasting * lesson.weight)
        entry = Entry(observed, shut, offered, *sales, lesson.factor, z, lesson.shifted > 0, odd)
        self.record.learn(day, entry, growth, self.cohorts.large_sale)

    def close_week(self, day: date, catalog: Catalog) -> None:
        """`day` begins the week's last period, which has been learned."""
        self.factors.close_week(day)
        rates, year_before = self.record.close_week(day), self.record.a_year_before(day)
        self.cohorts.close_week(day, self.record.habits, catalog.location, rates, year_before, self.levels.level)

    def _last_period(self, catalog: Catalog, rows: Ints, path: Path) -> tuple[Distribution, Distribution]:
        """Demand in the path's last period, and the same given that the item is on the shelf."""
        on = self.shelf.ahead(self.shelf.state, rows, path.mean.shape[1])[0][:, -1]
        mean, periods, family = path.mean[:, -1].copy(), _of(self.periods, rows), self.family(catalog, rows)
        typical_size = float(np.exp(self.cohorts.typical[1]) * (self.cohorts.typical[2] > 0))
        variance = judging_variance(
            mean, path.variance[:, -1].copy(), periods, _of(self.record.habits, rows), typical_size
        )
        predicted = Distribution(on * mean, on * (variance + (1 - on) * mean**2), family, periods > 0, 1 - on)
        return predicted, Distribution(mean, variance, family, predicted.informed)

    def family(self, catalog: Catalog, rows: Ints) -> Ints:
        if self.model == "normal":
            return np.full(len(rows), NORMAL)
        return np.where(catalog.fractional[rows], AMOUNT, COUNT)

    def start(self, day: date, catalog: Catalog, rows: Ints, new: Ints) -> Start:
        """Priors for those of `rows` whose places are `new`."""
        start = Start(np.zeros(len(rows)), np.ones(len(rows)))
        if len(new):
            stated = catalog.expected_daily_demand[rows[new]] * self.period_days
            if len(given := np.flatnonzero(stated > 0)):
                # The planner speaks of the coming week as it is, and a level is of a week without a season.
                days = periods_from(day, self.period_days, 7 // self.period_days)
                stated[given] /= self.factors.read(days, catalog, rows[new[given]], None).drivers.factor.mean(1)
            everyone = np.arange(len(catalog.sku))
            level = _of(self.levels.level, everyone)
            peers = (level > 0) & ~standing.has_faded(
                _of(self.shelf.state, everyone), _of(self.record.habits, everyone)
            )
            start.level[new], start.doubt[new] = newcomers.start(catalog, rows[new], level, peers, stated)
        return start

    def make_room(self, catalog: Catalog) -> None:
        self.periods = with_room(self.periods, len(catalog.sku), 0)
        for part in (self.levels, self.shelf, self.runs, self.record):
            part.make_room(len(catalog.sku))
        self.shops.make_room(len(catalog.countries))
        self.cohorts.make_room(len(catalog.countries))
        self.factors.make_room(catalog)


def _of(values: Table, rows: Ints) -> Table:
    """Zero for rows that are newer than the array."""
    if rows.max(initial=0) < len(values):
        return values.take(rows)
    found, known = np.zeros(len(rows), values.dtype), rows < len(values)
    found[known] = values[rows[known]]
    return found
