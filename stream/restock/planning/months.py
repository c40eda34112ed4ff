"""Sales as a count for each location and month, with the days that each count covers."""

from dataclasses import dataclass, replace
from datetime import date

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Months:
    """`counts` and `days` have a row for each location and a column for each month from `start`.

    A month that was not observed has no days, and a count of zero.
    """

    locations: list[str]
    start: np.datetime64
    counts: Floats
    days: Floats
    shut: Bools
    """The location sold nothing at all, and chance does not explain it. Such a month is not observed."""

    def __len__(self) -> int:
        return int(self.counts.shape[1])

    def dates(self, ahead: int = 0) -> list[date]:
        """Each month's first day, and those of `ahead` more."""
        return list((self.start + np.arange(len(self) + ahead)).tolist())

    def month_of_year(self, ahead: int = 0) -> Ints:
        """January is 0."""
        return np.array([day.month - 1 for day in self.dates(ahead)])

    def lengths(self, ahead: int = 0) -> Floats:
        return np.diff((self.start + np.arange(len(self) + ahead + 1)).astype("M8[D]")).astype(float)

    def whole_counts(self) -> Floats:
        """The counts, scaled up where a month lacks a day or two, and NaN where it was not observed."""
        return self.counts * self.lengths() / np.where(self.days > 0, self.days, np.nan)

    def ages(self) -> Floats:
        """Months since each location's first."""
        first: Ints = (self.days > 0).argmax(axis=1)
        return np.arange(len(self), dtype=float) - first[:, None]

    @property
    def end(self) -> int:
        """The first month that nothing is known of."""
        return int(np.flatnonzero(((self.days > 0) | self.shut).any(axis=0))[-1]) + 1

    def shut_every_year(self) -> Bools:
        """By location and month of the year: shut in two years or more, and open in none."""
        of_year = self.month_of_year()[:, None] == np.arange(12)
        yearly: Bools = (self.shut.astype(int) @ of_year >= 2) & (self.days @ of_year == 0)
        return yearly

    def closed(self) -> Bools:
        """Whether each location has been shut for the last two months, other than in its yearly closure."""
        unusual = self.shut & ~self.shut_every_year()[:, self.month_of_year()]
        for_a_year = self.shut[:, : self.end][:, -12:].all(axis=1)
        return np.asarray(unusual[:, : self.end][:, -2:].all(axis=1) | for_a_year)

    def hiding(self, last: int) -> "Months":
        """The same months, with the last few unobserved. It keeps its shape, so the sampler is not compiled again."""
        shown = np.arange(len(self)) < len(self) - last
        return replace(self, counts=self.counts * shown, days=self.days * shown, shut=self.shut & shown)
