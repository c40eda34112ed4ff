"""Demand as the policy sees it: counted from the location's own today."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints
from restock.demand.distribution import COUNT, Distribution
from restock.demand.forecast import Forecast


class Prediction(Protocol):
    @property
    def faded(self) -> Bools: ...

    def total(self, days: Floats) -> Distribution:
        """Demand over each row's next so many days."""


@dataclass(frozen=True)
class FromToday:
    """A forecast starts with the open period. Today may be `skip` days later: in mid-week, or further east."""

    forecast: Forecast
    skip: Ints

    @property
    def faded(self) -> Bools:
        return self.forecast.faded

    def total(self, days: Floats) -> Distribution:
        whole = self.forecast.total(self.skip + days)
        if not self.skip.any():
            return whole
        mean = np.maximum(whole.mean - self.forecast.total(self.skip.astype(np.float64)).mean, 0)
        noise, doubt = noise_and_doubt(whole, self.forecast.total((self.skip + days) / 2))
        variance = noise * mean + (doubt + whole.absent) / (1 - whole.absent) * mean**2
        return replace(whole, mean=mean, variance=np.where(self.skip > 0, variance, whole.variance))

    def daily(self, days: Ints) -> list[bytes]:
        """Each row's expected demand on each of its next `days` days, packed as 32-bit floats."""
        period = self.forecast.period_days
        means = np.repeat(self.forecast.mean / period, period, axis=1).astype(np.float32)
        spans = zip(self.skip.tolist(), (self.skip + days).tolist(), strict=True)
        return [own[first:stop].tobytes() for own, (first, stop) in zip(means, spans, strict=True)]


def lasting_share(whole: Distribution, half: Distribution) -> Floats:
    """The share of a span's variance that is doubt about the level, and so grows with the square of the mean.

    `half` is demand over the first half of the span.
    """
    grown = 1 - (half.variance * whole.mean + 1e-12) / (whole.variance * half.mean + 1e-12)
    share: Floats = np.clip(grown * whole.mean / np.maximum(whole.mean - half.mean, 1e-9), 0, 1)
    return share


def noise_and_doubt(whole: Distribution, half: Distribution) -> tuple[Floats, Floats]:
    """While the item is on sale, any part of the span that has the mean m has the variance noise·m + doubt·m².

    The noise is each day's own. The doubt is about the level, and all days share it.
    """
    whole, half = _while_on_sale(whole), _while_on_sale(half)
    mean = np.maximum(whole.mean, 1e-9)
    ratio, least = whole.variance / mean, np.where(whole.family == COUNT, 1.0, 0.0)
    shared = np.clip(lasting_share(whole, half) * ratio, 0, np.maximum(ratio - least, 0))
    return ratio - shared, shared / mean


def _while_on_sale(demand: Distribution) -> Distribution:
    mean = demand.mean / (1 - demand.absent)
    variance = np.maximum(demand.variance / (1 - demand.absent) - demand.absent * mean**2, 0)
    return replace(demand, mean=mean, variance=variance, absent=0.0)
