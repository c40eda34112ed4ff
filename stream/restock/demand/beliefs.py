"""Beliefs about the demand of every series in a shard: the parts of the model, put together.

    demand = level · factor, while the item is on the shelf

`docs/model.md` has the whole picture.
"""

from collections.abc import Iterator
from datetime import date
from typing import Literal

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints, Table, with_room
from restock.demand import correction, newcomers, traits
from restock.demand.anomalies import NONE, SHIFT, Runs, Verdict, flag
from restock.demand.components import Component
from restock.demand.count_level import BANK, CountLevel
from restock.demand.days import periods_from
from restock.demand.distribution import AMOUNT, COUNT, NORMAL, TAIL, Distribution
from restock.demand.factors import HINTS, Factors
from restock.demand.forecast import FAR_DAYS, Forecast, combine
from restock.demand.inputs import Catalog, Conditions, Observation
from restock.demand.level import Drivers, Lesson, Level, Path, Start
from restock.demand.normal_level import NormalLevel
from restock.demand.notes import Note
from restock.demand.shelf import Shelf, chance_of_zero
from restock.demand.shops import Shops

Model = Literal["counts", "normal"]
_PERIODS_TO_JUDGE = 5


class Beliefs:
    """All state is in the public arrays of this object and its parts."""

    def __init__(self, model: Model, period_days: int, without: frozenset[Component] = frozenset()) -> None:
        self.model, self.period_days, self.without = model, period_days, without
        counts = model == "counts"
        bank = BANK[3:4] if "filter bank" in without else BANK
        self.levels: Level = CountLevel(period_days, bank) if counts else NormalLevel(period_days)
        self.shelf = Shelf(period_days, hidden=counts and "shelf" not in without)
        self.factors, self.shops, self.runs = Factors(period_days, without), Shops(), Runs(period_days)
        self.traits, self.correction = (
            traits.Traits(period_days),
            correction.Correction(period_days, traits.width(HINTS)),
        )
        self.periods = np.zeros(0)
        """How many each series has been observed for."""
        self._corrects = counts and "correction" not in without

    def copy(self) -> "Beliefs":
        arrays = {path: array.copy() for path, array in self.arrays().items()}
        return Beliefs(self.model, self.period_days, self.without)._filled(arrays)

    def arrays(self) -> dict[str, Table]:
        return {path: getattr(owner, name) for path, owner, name in _arrays_in(self)}

    @classmethod
    def from_arrays(cls, model: Model, period_days: int, arrays: dict[str, Table]) -> "Beliefs":
        """The beliefs take the arrays over."""
        return cls(model, period_days)._filled(arrays)

    def expect(self, day: date, catalog: Catalog, rows: Ints, conditions: Conditions) -> Distribution:
        """The last period of `conditions` alone, given that the shop is open. Zero for a series yet to sell."""
        days = periods_from(day, self.period_days, conditions.open.shape[1])
        drivers = self.factors.read(days, catalog, rows, conditions).drivers
        path = self.levels.ahead(rows, self._start(day, catalog, rows, rows[:0]), drivers, catalog.fractional[rows])
        return self._last_period(catalog, rows, path)

    def forecast(self, day: date, catalog: Catalog, rows: Ints, conditions: Conditions) -> Forecast:
        """`day` is the first day of the first period not yet learned."""
        periods, sold = conditions.open.shape[1], _of(self.periods, rows) > 0
        start = self._start(day, catalog, rows, np.flatnonzero(~sold))
        path = self._path(day, periods, catalog, rows, conditions, start)
        corrections = np.zeros((len(rows), 2, 3))
        if self._corrects and sold.any():
            corrections[sold] = self.correction.of(*self._describe(day, catalog, rows[sold]))
        arrays = combine(path.mean, path.added, *self.shelf.ahead(rows, periods), corrections, self.period_days)
        # An item that has never sold may be new or dead stock. Only the planner can tell, by giving it a prior.
        vouched = (catalog.expected_daily_demand[rows] > 0) | (catalog.replaces[rows] >= 0)
        faded = np.where(sold, self.shelf.faded(rows), ~vouched | (start.level == 0))
        notes = np.where(sold & (_of(self.periods, rows) * self.period_days < 28), int(Note.LITTLE_EVIDENCE), 0)
        period_notes = np.zeros(path.mean.shape, np.uint8)
        return Forecast(*arrays, faded, self._family(catalog, rows), self.period_days, notes, period_notes)

    def learn(self, day: date, catalog: Catalog, observation: Observation) -> Verdict:
        """Take in the period that begins on `day`. Periods must come in order, with none left out."""
        self._make_room(catalog)
        self.factors.effects.meet(day, catalog)
        if self._corrects and day.weekday() == 0:
            self._put_forecasts_by(day, catalog)
        sold, conditions, rows = observation.sold, observation.conditions, np.arange(len(catalog.sku))
        periods = self.periods[: len(rows)]

        # 1. What was expected.
        (launched,) = ((periods == 0) & (sold > 0)).nonzero()
        reading, start = self.factors.read([day], catalog, rows, conditions), self._start(day, catalog, rows, launched)
        path = self.levels.ahead(rows, start, reading.drivers, catalog.fractional)
        predicted = self._last_period(catalog, rows, path)
        mean, variance, lift = path.mean[:, 0], path.variance[:, 0], reading.drivers.lift[:, 0]
        if len(launched):
            start = newcomers.doubt_if_belied(start, sold, reading.drivers.factor[:, 0], catalog.fractional)

        # 2. Which series the period says anything about.
        zero = chance_of_zero(mean, variance, catalog.fractional)
        able = (periods > 0) & (mean > 0) & ~observation.sold_out
        occasions, active = self.factors.occasions([day], catalog), able & (predicted.absent < 0.5)
        silent, closed = self.shops.learn(occasions, catalog.location, sold, zero, active, observation.trade)
        observed = np.where(sold > 0, reading.drivers.factor[:, 0] > 0, able & ~(silent | closed)[catalog.location])
        shows = self.shelf.learn(sold, observed, (silent | closed)[catalog.location], zero)

        # 3. Which were odd, and how much of each to take in.
        young = periods < _PERIODS_TO_JUDGE
        no_drop = observation.sold_out | (predicted.absent > 0.9) | young | ((sold == 0) & (zero > TAIL))
        on_shelf = Distribution(mean, _judging_variance(path, periods), predicted.family, predicted.informed)
        kind, z, weight = flag(on_shelf, sold, observed, no_drop)
        judged = observed & ~young & (predicted.absent < 0.99) & ~observation.sold_out
        run = self.runs.learn(sold, shows, judged, self.levels.level, path, predicted.family)
        demand, (weight, to_noise) = self._demand(predicted, observation, observed & ~young), self.runs.weights(weight)
        kind[run.shift], z[run.shift], to_noise[young] = SHIFT, run.z[run.shift], weight[young]
        (again,) = ((run.credible >= 0) & (weight < 1)).nonzero()
        weight[again] = np.maximum(weight[again], (run.credible[again] - mean[again]) / (sold[again] - mean[again]))
        if "down-weighting" in self.without:
            weight[:] = to_noise[:] = 1.0
        lasting, scatter = (np.where(share < 1, mean + share * (demand - mean), demand) for share in (weight, to_noise))
        # The count model's quick filters follow a shift until it settles. The Normal model has none, and jumps at once.
        jumps = (run.settled | (run.shift & (sold > 0) & (self.model == "normal"))) & ("shifts" not in self.without)
        told = rows[:0] if observation.new_normal is None else np.flatnonzero(observed & observation.new_normal)
        if len(told):
            kind[told], z[told], weight[told], scatter[told] = NONE, 0.0, 1.0, mean[told]
            self.runs.end(told)

        # 4. Learn, the shared parts first.
        price = conditions.price[:, 0]
        factor, growth = self.factors.learn(
            day, reading, price, demand, scatter, shows, observed, periods, mean, variance
        )
        scatter[observation.sold_out] = np.nan
        shifted = np.where(jumps, run.level * reading.drivers.factor[:, 0], np.nan)
        shifted[told] = demand[told]
        # A first period is judged by the next ones: if they sell a twentieth as much, it was a spike.
        fresh = young & observed & ~observation.sold_out & (sold >= 3) & (20 * sold < mean)
        shifted[fresh] = demand[fresh]
        shifted /= np.maximum(factor, 1e-300)
        self.levels.learn(
            Lesson(shows, demand, lasting, scatter, factor, lift, shifted), start, catalog.fractional, growth
        )
        if self._corrects:
            self.traits.learn(observed, lasting * shows, factor, shifted, predicted)
            self.correction.note(demand, observed * lift * conditions.open[:, 0])
        periods += observed
        if day.weekday() + self.period_days == 7:
            self.factors.close_week(day)
            self.correction.close_week()
        return Verdict(predicted, observed, kind, z, weight, silent)

    def _demand(self, predicted: Distribution, observation: Observation, observed: Bools) -> Floats:
        """Sales or, where they sold out, the demand to expect given that it was at least that."""
        demand = observation.sold.copy()
        (short,) = (observed & observation.sold_out).nonzero()
        if len(short) and "lower bounds" not in self.without:
            demand[short] = predicted.take(short).at_least(demand[short])
        return demand

    def _path(
        self, day: date, periods: int, catalog: Catalog, rows: Ints, conditions: Conditions | None, start: Start
    ) -> Path:
        days = periods_from(day, self.period_days, periods)
        factor, lift, doubt = self.factors.read(days, catalog, rows, conditions).drivers
        factor *= ~self.shops.usually_closed(self.factors.occasions(days, catalog))[catalog.location[rows]]
        return self.levels.ahead(rows, start, Drivers(factor, lift, doubt), catalog.fractional[rows])

    def _last_period(self, catalog: Catalog, rows: Ints, path: Path) -> Distribution:
        on = self.shelf.ahead(rows, path.mean.shape[1])[0][:, -1]
        mean, periods = path.mean[:, -1], _of(self.periods, rows)
        variance = on * (_judging_variance(path, periods) + (1 - on) * mean**2)
        return Distribution(on * mean, variance, self._family(catalog, rows), periods > 0, 1 - on)

    def _family(self, catalog: Catalog, rows: Ints) -> Ints:
        if self.model == "normal":
            return np.full(len(rows), NORMAL)
        return np.where(catalog.fractional[rows], AMOUNT, COUNT)

    def _start(self, day: date, catalog: Catalog, rows: Ints, new: Ints) -> Start:
        """Priors for those of `rows` whose places are `new`."""
        start = Start(np.zeros(len(rows)), np.ones(len(rows)))
        if len(new) and "priors" not in self.without:
            stated = catalog.expected_daily_demand[rows[new]] * self.period_days
            if len(given := np.flatnonzero(stated > 0)):
                # The planner speaks of the coming week as it is, and a level is of a week without a season.
                days = periods_from(day, self.period_days, 7 // self.period_days)
                stated[given] /= self.factors.read(days, catalog, rows[new[given]], None).drivers.factor.mean(1)
            everyone = np.arange(len(catalog.sku))
            level = _of(self.levels.level, everyone)
            peers = (level > 0) & ~self.shelf.faded(everyone)
            start.level[new], start.doubt[new] = newcomers.start(catalog, rows[new], level, peers, stated)
        return start

    def _describe(self, day: date, catalog: Catalog, rows: Ints) -> tuple[Floats, Floats]:
        assert isinstance(self.levels, CountLevel)
        return self.traits.describe(rows, self.levels.summary, self.shelf.state, self.factors.hints(day, catalog, rows))

    def _put_forecasts_by(self, day: date, catalog: Catalog) -> None:
        """Series take turns to be in the sample: by level, since their rows depend on which event arrived first."""
        rows = np.flatnonzero((self.periods > 0) & (self.shelf.state["idle"] < 365))
        rows = rows[np.argsort(self.levels.level[rows], kind="stable")]
        if len(rows) > correction.SAMPLE:
            picks = np.arange(correction.SAMPLE) * len(rows) // correction.SAMPLE + day.toordinal() // 7
            rows = rows[picks % len(rows)]
        periods, step = FAR_DAYS // self.period_days, np.where(catalog.fractional[rows], 0.0, 1.0)
        path = self._path(day, periods, catalog, rows, None, self._start(day, catalog, rows, rows[:0]))
        shelf = self.shelf.ahead(rows, periods)
        self.correction.put_by(rows, *self._describe(day, catalog, rows), step, (path.mean, path.added, *shelf))

    def _make_room(self, catalog: Catalog) -> None:
        self.periods = with_room(self.periods, len(catalog.sku), 0)
        for part in (self.levels, self.shelf, self.runs, self.traits):
            part.make_room(len(catalog.sku))
        self.shops.make_room(len(catalog.countries))
        self.factors.make_room(catalog)

    def _filled(self, arrays: dict[str, Table]) -> "Beliefs":
        for path, owner, name in list(_arrays_in(self)):
            setattr(owner, name, arrays[path])
        return self


def _judging_variance(path: Path, periods: Floats) -> Floats:
    """Of the last period. A young series' noise is a guess, so only several times its mean is called a spike."""
    variance: Floats = path.variance[:, -1] + (periods < _PERIODS_TO_JUDGE) * path.mean[:, -1] ** 2
    return variance


def _of(values: Floats, rows: Ints) -> Floats:
    """Zero for rows that are newer than the array."""
    if len(values) and rows.max(initial=0) < len(values):
        return values[rows]
    return np.append(values, 0.0)[np.minimum(rows, len(values))]


def _arrays_in(owner: object, prefix: str = "") -> Iterator[tuple[str, object, str]]:
    for name, value in vars(owner).items():
        if isinstance(value, np.ndarray) and not name.startswith("_"):
            yield prefix + name, owner, name
        elif hasattr(value, "__dict__"):
            yield from _arrays_in(value, f"{prefix}{name}.")
