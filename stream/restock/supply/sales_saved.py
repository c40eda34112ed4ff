"""What each further pack of an order is expected to sell before the next delivery."""

import math
from typing import NamedTuple

import numpy as np

from restock.contract.arrays import Floats, compiled
from restock.supply import packs, projection
from restock.supply.advice import counted_until, walk_of
from restock.supply.standing import Standing

STEPS = 32
"""An order of more packs than this is cut into steps of several."""


class Steps(NamedTuple):
    """The quantities of an order that can be chosen, and how likely each step between them is to save sales."""

    upto: Floats
    """Quantities that may be ordered, rising from the smallest."""
    chance: Floats
    """The share of each step's units that will sell, and would otherwise be lost."""

    @property
    def sales(self) -> Floats:
        """The expected sales that an order of each quantity saves."""
        return np.cumsum(np.diff(self.upto, prepend=0.0) * self.chance)

    def sold(self, quantity: float) -> float:
        return float(np.interp(quantity, [0.0, *self.upto], [0.0, *self.sales]))


def chances_of_selling(standing: Standing, most: float, beyond: float = 0.0, steps: int = STEPS) -> Steps:
    """Cut an order of `most` units into `steps` steps, on top of one for `beyond`, and score each on the projection."""
    if most <= 0:
        return Steps(np.zeros(0), np.zeros(0))
    target, terms = standing.target, standing.terms
    lead, until = float(target["lead"]), float(counted_until(terms))
    lots, owed = standing.supply(lead)
    counted = [(min(arrives, lead), expires, units) for arrives, expires, units in lots if arrives < until]
    to_cover = projection.drawn(*walk_of(standing, counted, owed))[0]
    position = sum(units for _, _, units in counted) - owed + beyond
    pack = packs.pack_of(terms, target["unit"])
    smallest = min(packs.smallest_order(terms, target["unit"]), most)
    stride = pack * max(math.ceil((most - smallest) / pack / steps), 1)
    upto = np.append(np.arange(smallest, most - pack / 2, stride), most).round(6)
    return Steps(upto, _shares_sold(to_cover - position, upto))


@compiled
def _shares_sold(unmet: Floats, upto: Floats) -> Floats:
    """By step: the mean share of its units that sell. `unmet` is each path's demand beyond the position."""
    shares, low = np.zeros(len(upto)), 0.0
    for step in range(len(upto)):
        size, sold = upto[step] - low, 0.0
        for path in range(len(unmet)):
            sold += min(max(unmet[path] - low, 0.0), size)
        shares[step], low = sold / size / len(unmet), upto[step]
    return shares
