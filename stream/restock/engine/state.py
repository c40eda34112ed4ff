"""The parts of a shard, wired together. Each keeps arrays with the same row for the same series."""

from collections.abc import Callable

import numpy as np

from restock.contract.arrays import Ints
from restock.contract.errors import InputError
from restock.contract.settings import Settings
from restock.engine.calendar import Calendar
from restock.engine.identity import Identities
from restock.engine.learning import Learner
from restock.engine.ledger import Ledger
from restock.engine.ordering import Ordering
from restock.engine.plans import Plans
from restock.engine.series import Key, Series
from restock.engine.stock import Stock
from restock.engine.suppliers import Suppliers


class State:
    def __init__(self, settings: Settings) -> None:
        self.clock: int | None = None
        """The latest arrival."""
        self.calendar = Calendar(settings)
        self.series = Series(settings)
        self.plans = Plans(self.series, settings.period_days)
        self.ledger = Ledger()
        self.identities = Identities()
        self.learner = Learner(self.calendar, self.series, self.plans, self.ledger)
        self.suppliers = Suppliers(self.series)
        self.stock = Stock(self.ledger, self.learner, self.suppliers)
        self.ordering = Ordering(self.calendar, self.series, self.ledger, self.learner, self.suppliers, self.stock)

    def row(self, key: Key) -> int:
        """The row of a series, which is added if it is new."""
        if (row := self.series.rows.get(key)) is None:
            row, successors = self.series.add(key)
            self.ledger.add_row(row, self.calendar.zone_number(key[0]))
            self.learner.add_row(row)
            self.ordering.add_row(row)
            if successors:
                self.reconsider(np.array(successors), past=True)
        return row

    def all_rows(self) -> Ints:
        return np.arange(len(self.series))

    def reconsider(self, rows: Ints, past: bool) -> None:
        """Settings or plans have changed for these series; with `past`, in a way that bears on closed periods too."""
        self.learner.reconsider(rows, past)
        self.ordering.reconsider(rows)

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
            self.learner.open(self.learner.window.open)
        self.reconsider(self.all_rows(), past=True)

    def carry_over(self, old: "State", owns: Callable[[str], bool]) -> None:
        """A series that the old shard never counted keeps the stock that this one has worked out."""
        for old_row, key in enumerate(old.series.keys):
            if owns(key[1]) and old.stock.is_counted(old_row):
                row, was = self.row(key), old.ledger.stock[old_row]
                self.stock.take_over(row, old.stock.books[old_row], float(was["on_hand"]), int(was["counted_at"]))
        seen = self.identities.seen | old.identities.seen
        self.identities.seen = dict(sorted(seen.items(), key=lambda each: each[1]))
        self.reconsider(self.all_rows(), past=True)
