"""The course that a series' stock takes, day by day, if demand is as expected."""

import math
from typing import NamedTuple

import numpy as np

from restock.contract.arrays import Floats
from restock.contract.fields import MAX_DAYS
from restock.supply.advice import walk_of
from restock.supply.projection import ARRIVES, EXPIRES, expected_path
from restock.supply.standing import Standing

_FEWEST_DAYS = 21
_LONGEST_COVER_DAYS = 3650


class Course(NamedTuple):
    """One series' expected stock, as arrays over the days from today."""

    stock: Floats
    """By day: what there is to sell in the morning, deliveries included."""
    short: Floats
    """By day: the demand that finds no stock."""
    lots: Floats
    """As in `projection`."""
    left: Floats
    """By lot: what is left when it expires, or at the end."""
    daily_demand: float

    @property
    def runs_out(self) -> int:
        """Days from today until the shelf is first empty."""
        if self.stock[0] <= 0:
            return 0
        if len(days := np.flatnonzero(self.short > 1e-6)):
            return int(days[0])
        return int(min(len(self.stock) - 1 + self.stock[-1] / max(self.daily_demand, 1e-9), _LONGEST_COVER_DAYS))

    def delivery_after(self, day: int) -> int | None:
        """The first day after `day` on which goods are delivered, counted from today. None if there is none."""
        deliveries = np.floor(self.lots[:, ARRIVES] + 0.5)
        return int(deliveries[deliveries > day].min()) if (deliveries > day).any() else None

    def unsold(self) -> list[tuple[int, float]]:
        """For each lot that expires within the course: in how many days, and the units left then."""
        ends = self.lots[:, EXPIRES].tolist()
        return [(int(day), left) for day, left in zip(ends, self.left.tolist(), strict=True) if day <= len(self.stock)]


def course(standing: Standing, ordering: float = 0.0) -> Course:
    """Project the stock with the open orders and, if `ordering` is given, a new order for that many units."""
    lead = float(standing.target["lead"])
    lots, owed = standing.supply(lead)
    if ordering:
        lots.append((lead, lead + standing.shelf_life, ordering))
    walk = walk_of(standing, lots, owed)
    last = max((time for lot in lots for time in lot[:2] if time <= MAX_DAYS), default=0)
    days = max(len(standing.packed_daily) // 4, _FEWEST_DAYS, math.ceil(last) + 1)
    stock, short, left = expected_path(walk.daily, walk.lots, walk.owed, walk.backorders, days)
    return Course(stock, short, walk.lots, left, float(standing.target["daily_demand"]))
