"""The parts of a shard, wired together. Each keeps arrays with the same row for the same series."""

import math
from collections.abc import Iterable

import numpy as np

from restock.contract.arrays import Ints
from restock.contract.errors import InputError
from restock.contract.settings import Settings
from restock.engine.calendar import Calendar
from restock.engine.facts import Facts
from restock.engine.feeds import Feeds
from restock.engine.late import Late
from restock.engine.learning import Learner
from restock.engine.ledger import Ledger
from restock.engine.network import Network
from restock.engine.planned_use import PlannedUses
from restock.engine.plans import Plans
from restock.engine.positions import Positions
from restock.engine.recipes import Recipes
from restock.engine.series import Key, Series
from restock.engine.shelves import Shelves
from restock.engine.stock import Stock
from restock.engine.suppliers import Suppliers
from restock.engine.targets import Targets
from restock.engine.triggers import Triggers


class State:
    def __init__(self, settings: Settings) -> None:
        self.clock: int | None = None
        """The latest arrival."""
        self.calendar = Calendar(settings)
        self.series = Series(settings)
        self.plans = Plans(self.series, settings.period_days)
        self.ledger = Ledger()
        self.facts = Facts()
        self.feeds = Feeds(self.calendar, self.series, self.ledger)
        self.learner = Learner(self.calendar, self.series, self.plans, self.ledger, self.feeds)
        self.network = Network()
        self.recipes = Recipes(self.calendar, self._first_count)
        self.suppliers = Suppliers(self.calendar, self.series)
        self.stock = Stock(self.series, self.ledger, self.learner, self.suppliers)
        self.shelves = Shelves(self.calendar, self.series, self.ledger, self.stock)
        self.targets = Targets(
            self.calendar, self.series, self.plans, self.ledger, self.learner, self.suppliers, self.network
        )
        self.planned_uses = PlannedUses(
            self.calendar, self.series, self.plans, self.recipes, self.learner, self.targets
        )
        self.positions = Positions(self.series, self.ledger, self.stock, self.shelves, self.targets)
        self.triggers = Triggers(self.calendar, self.series, self.ledger, self.stock, self.targets, self.positions)

    @property
    def late(self) -> Late:
        return self.triggers.late

    def start(self, clock: int, open_period: int) -> None:
        self.clock = clock
        self.learner.open(open_period)
        self.targets.turn(clock)

    def row(self, key: Key) -> int:
        """The row of a series, which is added if it is new."""
        if (row := self.series.rows.get(key)) is None:
            row = self.add_row(key)
            if row in self.series.sources:
                self.link([row])
        return row

    def add_row(self, key: Key) -> int:
        """Add a series to every part, without linking it to its source. Return its row."""
        row, successors = self.series.add(key)
        self.ledger.add_row(row, self.calendar.zone_number(key[0]))
        self.learner.add_row(row)
        self.stock.add_row(row)
        self.network.add_row(row)
        self.targets.add_row(row)
        if predecessors := self.series.predecessors(row):
            self.targets.reconsider(np.array(predecessors))
        if successors:
            self.reconsider(np.array(successors), past=True)
        return row

    def link(self, rows: Iterable[int]) -> list[int]:
        """Bring the network in line with these series' settings. Return the sources that gained or lost a store."""
        network, changes = self.network, {}
        for row in rows:
            name = self.series.sources.get(row)
            if (source := self.row((name, self.series.keys[row][1])) if name else -1) != network.source[row]:
                changes[row] = source
        sources = sorted({*network.source[list(changes)].tolist(), *changes.values()} - {-1}) if changes else []
        for row in changes:  # All are cut first, or reversing a link would make a cycle for a moment.
            network.link(row, -1)
        for row, source in changes.items():
            network.link(row, source)
        if changes:
            self.targets.reconsider(np.array(list(changes)), sources)
        return sources

    def _first_count(self, key: Key) -> float:
        book = self.stock.books.get(self.series.rows.get(key, -1))
        return book.counts[0].time if book and book.counts else math.inf

    def all_rows(self) -> Ints:
        return np.arange(len(self.series))

    def reconsider(self, rows: Ints, past: bool) -> None:
        """Mark these rows' forecasts and targets as out of date.

        With `past`, their closed periods are learned again too.
        """
        self.learner.reconsider(rows, past)
        self.targets.reconsider(rows)

    def reconfigure(self, settings: Settings) -> None:
        old = self.series.settings
        for name in ("period", "model"):
            if getattr(old, name) != getattr(settings, name):
                raise InputError(f"the stored state has the {name} {getattr(old, name)}, not {getattr(settings, name)}")
        for location in self.series.locations:
            if (zone := old.timezone_of(location)) != (asked := settings.timezone_of(location)):
                raise InputError(f"the stored state has {location} in the time zone {zone}, not {asked}")
        if settings == old:
            return
        self.series.configure(settings)
        self.calendar.configure(settings)
        for row, (location, _) in enumerate(self.series.keys):
            self.ledger.stock["zone"][row] = self.calendar.zone_number(location)
        if self.clock is not None:
            self.start(self.clock, self.learner.window.open)
        for row in self.stock.books:
            self.stock.redate_orders(row)
        self.late.pending |= self.late.can_wait and self.clock is not None
        self.reconsider(self.all_rows(), past=True)
