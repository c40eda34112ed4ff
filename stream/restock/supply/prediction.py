"""Demand as the policy sees it: counted from the location's own today."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints
from restock.demand.distribution import COUNT, Distribution
from restock.demand.forecast import Forecast


class Prediction(Protocol):
    """A forecast for many series, a row for each."""

    @property
    def faded(self) -> Bools: ...

    def total(self, days: Floats) -> Distribution:
        """The distribution of each row's total demand over its next `days` days."""


@dataclass(frozen=True)
class FromToday:
    """A forecast that starts today, which may be `skip` days into the open period: in mid-week, or further east."""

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
    """By row, the share of demand's variance that comes from doubt about the level, not from day-to-day noise.

    `whole` is demand over some days, and `half` over the first half of them. Doubt grows with the square of the mean
    and noise with the mean, so the two tell them apart.
    """
    grown = 1 - (half.variance * whole.mean + 1e-12) / (whole.variance * half.mean + 1e-12)
    share: Floats = np.clip(grown * whole.mean / np.maximum(whole.mean - half.mean, 1e-9), 0, 1)
    return share


def noise_and_doubt(whole: Distribution, half: Distribution) -> tuple[Floats, Floats]:
    """Split the variance of demand, while the item is on sale, as noise·m + doubt·m² for any days with mean demand m.

    Noise is independent from day to day. Doubt is about the level, so all days share it. The arguments are those of
    `lasting_share`.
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
