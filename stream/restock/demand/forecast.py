"""Demand in the periods ahead."""

from dataclasses import dataclass

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints
from restock.demand.distribution import Distribution


@dataclass(frozen=True)
class Forecast:
    """Rows by periods, from the first period not yet learned."""

    mean: Floats
    faded: Bools
    """The series has stopped selling, or has never sold and has no prior."""
    noise: Floats
    doubt: Floats
    family: Ints
    period_days: int

    def total(self, days: Floats) -> Distribution:
        """Demand over the first `days` days of each row."""
        share = np.clip(np.reshape(days, (-1, 1)) / self.period_days - np.arange(self.mean.shape[1]), 0, 1)
        mean = np.cumsum(share * self.mean, axis=1)[:, -1]
        return Distribution(mean, self.noise * mean + self.doubt * mean**2, self.family, ~self.faded)
