"""What the engine tells the demand model. Every array has a row per series, and rows are only ever added."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Catalog:
    """What each series is. Codes count up from 0 in order of first appearance."""

    location: Ints
    sku: Ints
    category: Ints
    """-1 where there is none."""
    replaces: Ints
    """The row of the series that this one replaces, or -1."""
    expected_daily_demand: Floats
    """A planner's own prior, or NaN."""
    fractional: Bools
    """The series has sold a fraction of a unit."""
    countries: tuple[str | None, ...]
    """By location code."""

    def vouched(self, rows: Ints) -> Bools:
        """The planner has said what the series will sell, or what it replaces."""
        return (self.expected_daily_demand[rows] > 0) | (self.replaces[rows] >= 0)


@dataclass(frozen=True)
class Conditions:
    """What is known of some periods apart from their sales. Each array is series by periods."""

    price: Floats
    """NaN where unknown."""
    promo: Floats
    """From 0 to 1."""
    uplift: Floats
    """A planner's multiplier of demand; 1 where there is none."""
    open: Floats
    """The share of the period's days that no closure covers."""

    @classmethod
    def blank(cls, size: int, periods: int) -> "Conditions":
        shape = (size, periods)
        return cls(np.full(shape, np.nan), np.zeros(shape), np.ones(shape), np.ones(shape))

    def take(self, places: Ints, periods: int) -> "Conditions":
        """Some rows, cut or padded with blanks to so many periods."""
        taken, known = Conditions.blank(len(places), periods), min(periods, self.open.shape[1])
        for name, values in vars(self).items():
            getattr(taken, name)[:, :known] = values[places, :known]
        return taken


@dataclass(frozen=True)
class Trade:
    """What is known of a period's locations beyond these series' own sales, by location code."""

    elsewhere: Bools
    """It sold series that another shard holds, so it was open."""
    unknown: Bools
    """Its sales have not come, so having none says nothing of demand."""


@dataclass(frozen=True)
class Observation:
    """One closed period."""

    sold: Floats
    """Net of cancelled sales."""
    sold_out: Bools
    """`sold` is only a lower bound on demand. With nothing sold, the period says nothing."""
    conditions: Conditions
    """One column."""
    new_normal: Bools | None = None
    """A planner says that the period's sales are the level from now on."""
    trade: Trade | None = None
    empty: Bools | None = None
    """Nothing sold, and there was nothing to sell."""
    stocked: Bools | None = None
    """The books show stock at the period's end."""
    one_offs: Sequence[tuple[int, date]] = ()
    """Rows, each with a day of an earlier week whose sales a planner has just called a one-off."""


@dataclass(frozen=True)
class Stated:
    """The planner's own forecast, where there is one."""

    demand: Floats
    """By series and period: units on the days that it covers."""
    share: Floats
    """By series and period: the share of the days that it covers."""
    expects_sales: Bools
    """By series: it is above zero on some day from the first period on, however far ahead."""
