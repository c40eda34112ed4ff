"""Sets a simulation up from a history."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np
import polars as pl

from restock.contract.arrays import Bools, Floats, Table
from restock.contract.errors import InputError
from restock.contract.events import Approve, Batch, Count, Dismiss, Item, Order, Receipt, Recipe, Tick, Transfer
from restock.engine import snapshot
from restock.engine.calendar import Calendar
from restock.engine.facts import Refused
from restock.engine.recipes import MOST_LEVELS, Recipes
from restock.engine.series import Key
from restock.engine.shard import Engine
from restock.files.history import History
from restock.studies.simulation.baselines import ROLLING_DAYS, Baseline, Textbook
from restock.studies.simulation.buyer import Buyer
from restock.studies.simulation.world import Case, Play, Player, play, with_stores
from restock.supply import policy
from restock.supply.schedule import Schedule
from restock.supply.terms import on_day

FEWEST_DAYS_BEFORE = 28
_OF_REAL_STOCK = (Count, Order, Receipt, Transfer, Dismiss, Approve)


@dataclass(frozen=True)
class Scenario:
    case: Case
    trained: bytes
    """A snapshot of the engine at the start."""
    price: Floats
    promo: Floats
    left_out: int
    """Series that first sold after the start. No policy has a reason to stock them."""
    made: dict[Key, Floats]
    """What the recipes' parents sold in each period. Their components are played in their place."""

    def play(self, name: str, advance: Callable[[int], None] = lambda periods: None) -> Play:
        player: Player = Baseline(self.case, rolling=name == "rolling")
        if name == "restock":
            player = Buyer(self.case, snapshot.load(self.trained), self.price, self.promo, self.made)
        return play(self.case, player, advance)

    def at_service_level(self, level: float) -> "Scenario":
        engine = snapshot.load(self.trained)
        assert engine.clock is not None
        items = [Item(location=location, sku=sku, service_level=level) for location, sku in self.case.keys]
        engine.apply(Batch(items, [engine.clock] * len(items), range(len(items))))
        terms = self.case.terms.copy()
        terms["service_level"], terms["fill_rate"] = level, np.nan
        return replace(self, case=replace(self.case, terms=terms), trained=snapshot.dump(engine))


def prepare(history: History, start: date | None, advance: Callable[[int], None] = lambda events: None) -> Scenario:
    """Train the engine on everything before the first period that begins on or after `start`.

    By default the last quarter of the history is played.
    """
    if history.reading.sources.stock or history.reading.sources.open_orders:
        raise InputError("simulate keeps its own stock and orders: leave out --stock and --open-orders")
    calendar, period_days = Calendar(history.settings), history.settings.period_days
    first, stop = calendar.period_of(history.sales["date"][0]), calendar.period_of(history.through + timedelta(1))
    earliest = first + math.ceil(FEWEST_DAYS_BEFORE / period_days)
    opening = calendar.period_of(start - timedelta(1)) + 1 if start else max(stop - (stop - first) // 4, earliest)
    if earliest >= stop:
        raise InputError(f"the sales are too short: the policies need {FEWEST_DAYS_BEFORE} days to learn from first")
    if not earliest <= opening < stop:
        span = f"{calendar.first_day(earliest)} and {calendar.first_day(stop - 1)}"
        raise InputError(f"--start must lie between {span}: the policies need history before it, and demand after it")
    dates = [calendar.first_day(period) for period in range(first, stop)]
    split = opening - first
    engine = _train(history.before(dates[split]), advance)

    sold, price, promo, in_stock = _grids(history, engine.series, dates)
    direct, is_made = sold.copy(), _add_uses(history, engine.series, dates, sold)
    rows = np.flatnonzero((with_stores(sold[:, :split].sum(axis=1) * ~is_made, engine.sources()) > 0) & ~is_made)
    source = np.where(np.isin(engine.sources()[rows], rows), np.searchsorted(rows, engine.sources()[rows]), -1)
    launched = np.cumsum(sold[rows, :split], axis=1) > 0
    past = np.where(launched & (in_stock[rows, :split] != 0), sold[rows, :split], np.nan)
    for past_of_one, row in zip(past, rows.tolist(), strict=True):
        start_of_sales = history.midweek_starts.get(engine.series[row][0])
        if start_of_sales:  # so that a part of a week stands for a whole one
            past_of_one[calendar.period_of(start_of_sales) - first] *= 7 / (7 - start_of_sales.weekday())
    terms, schedules, fractional = engine.stated_terms(rows)
    at_the_start = on_day(terms, schedules, np.full(len(rows), dates[split].toordinal()))
    case = Case(
        keys=[engine.series[row] for row in rows],
        dates=dates[split:],
        period_days=period_days,
        demand=sold[rows, split:],
        past=past,
        terms=terms,
        schedules=schedules,
        fractional=fractional,
        source=source,
        opening=_opening_stock(with_stores(past, source), at_the_start, fractional, period_days),
        lead_periods=np.ceil(_lead_days(terms, schedules, dates[split:]) / period_days).astype(np.int64),
    )
    made = {engine.series[row]: direct[row, split:] for row in np.flatnonzero(is_made).tolist()}
    selling = history.sales.filter(pl.col("type") == "sale").select("location", "sku").unique().iter_rows()
    left_out = len(set(selling) - set(case.keys) - made.keys())
    return Scenario(
        case, snapshot.dump(engine), price[rows, split:], np.nan_to_num(promo[rows, split:]), left_out, made
    )


def _train(past: History, advance: Callable[[int], None]) -> Engine:
    """Run an engine over the past, without its real stock and orders: the simulated shop has its own."""
    engine = Engine(past.settings)
    entries = [
        (before, entry._replace(event=Tick()) if isinstance(entry.event, _OF_REAL_STOCK) else entry)
        for before, entry in past.entries
    ]
    for batch in replace(past, entries=entries).batches():
        engine.apply(batch)
        advance(len(batch.events))
    return engine


def _grids(history: History, keys: Sequence[Key], dates: Sequence[date]) -> list[Floats]:
    """Units sold, price, promotion and whether it was in stock, each series by periods. NaN where not given."""
    series = pl.DataFrame(list(keys), schema=["location", "sku"], orient="row").with_row_index("row")
    column = (pl.col("date") - dates[0]).dt.total_days() // history.settings.period_days
    grids = []
    sales = history.sales.filter(pl.col("type") == "sale")
    for frame, field, summary in (
        (history.actuals(), "quantity", pl.sum),
        (sales, "price", pl.mean),
        (sales, "promo", pl.max),
        (sales, "in_stock", pl.min),
    ):
        grid = np.full((len(keys), len(dates)), 0.0 if field == "quantity" else np.nan)
        if field in frame.columns:
            cells = (
                frame.group_by(pl.col("location", "sku").cast(pl.String), column=column)
                .agg(summary(field).cast(pl.Float64))
                .join(series, on=["location", "sku"])
                .filter(pl.col("column") < len(dates))
            )
            grid[cells["row"].to_numpy(), cells["column"].to_numpy()] = cells[field].to_numpy()
        grids.append(grid)
    return grids


def _add_uses(history: History, keys: Sequence[Key], dates: Sequence[date], sold: Floats) -> Bools:
    """Add what the parents' sales use to their components' sales. Return which series are parents."""
    calendar, rows = Calendar(history.settings), {key: row for row, key in enumerate(keys)}
    recipes = Recipes(calendar, lambda key: math.inf)
    for _, (arrival, _, event) in history.entries:
        if isinstance(event, Recipe):
            with suppress(Refused):
                recipes.add(event, calendar.instant(event.time, None) if event.time else arrival)
    ends = [calendar.closes_at(calendar.period_of(day)) - 1 for day in dates]
    passed_on = {key: sold[row].copy() for key, row in rows.items() if key[1] in recipes.versions}
    for _ in range(MOST_LEVELS):
        used: dict[Key, Floats] = defaultdict(lambda: np.zeros(len(dates)))
        for (location, sku), units in passed_on.items():
            for period in np.flatnonzero(units).tolist():
                for component, each in recipes.components(sku, ends[period]).items():
                    used[location, component][period] += units[period] * each
        for key in used.keys() & rows.keys():
            sold[rows[key]] = (sold[rows[key]] + used[key]).round(6)
        passed_on = {key: units for key, units in used.items() if key[1] in recipes.versions}
    return np.array([bool(recipes.components(sku, math.inf)) for _, sku in keys], np.bool_)


def _opening_stock(past: Floats, terms: Table, fractional: Bools, period_days: int) -> Floats:
    """What `rolling` would order up to, and at least an average week's sales, so that nothing starts unseen.

    Of goods that expire, no more than sells in their shelf life.
    """
    recent = Textbook.fit(past[:, -(ROLLING_DAYS // period_days) :], terms, period_days)
    daily = Textbook.fit(past, terms, period_days).daily_mean
    wanted = np.maximum(policy.targets(recent, terms, fractional)["order_up_to"], 7 * daily)
    opening: Floats = np.ceil(np.fmin(wanted, daily * np.maximum(terms["shelf_life_days"], period_days)))
    return opening


def _lead_days(terms: Table, schedules: list[Schedule | None], dates: Sequence[date]) -> Floats:
    """The lead time of an order in each period, as series by periods. It varies as much as past deliveries did."""
    usual = [on_day(terms, schedules, np.full(len(terms), day.toordinal()))["lead_time_days"] for day in dates]
    noise = (
        np.random.default_rng(0).standard_normal((len(terms), len(dates))) * np.sqrt(terms["lead_variance"])[:, None]
    )
    days: Floats = np.maximum(np.column_stack(usual) + noise, 0)
    return np.where(noise == 0, days, np.round(days))
