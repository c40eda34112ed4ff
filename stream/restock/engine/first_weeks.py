"""In a weekly shard, what the days of a first week say, of a location and of an item."""

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints
from restock.engine.calendar import DAY
from restock.engine.entries import SALE
from restock.engine.ledger import Ledger, Window


def shares_traded(ledger: Ledger, window: Window, period: int, locations: Ints, trading: Ints) -> Floats:
    """By row, the share of its location's first week that is from the first sale there on.

    It is 1 for locations that were already `trading`, and for those whose sales are all of one day, since those may be
    totals of the week. `locations` is by row.
    """
    sold_on = np.zeros((locations.max(initial=0) + 1, 7), np.bool_)
    np.logical_or.at(sold_on, locations, _by_day(ledger, window, period, ~np.isin(locations, trading)) > 0)
    shares: Floats = np.where(sold_on.sum(1) > 1, 1 - sold_on.argmax(1) / 7, 1.0)[locations]
    return shares


def daily_rates(ledger: Ledger, window: Window, new: Bools, clock: int) -> dict[int, float]:
    """By row: what each `new` series has sold a day, over the open week's whole days from its first sale on.

    Its best day is left out, so that one large sale, or a slip at the till, orders nothing.
    """
    starts = window.starts[ledger.stock["zone"][: len(new)], window.open - window.first]
    whole_days = np.clip((clock - starts + DAY // 12) // DAY, 0, 7)  # A day may be an hour short, as the clocks change.
    sold = _by_day(ledger, window, window.open, new) * (np.arange(7) < whole_days[:, None])
    rest, days = sold.sum(1) - sold.max(1), whole_days - (sold > 0).argmax(1) - 1
    return {row: round(float(rest[row] / days[row]), 6) for row in np.flatnonzero(rest > 1e-6).tolist()}


def _by_day(ledger: Ledger, window: Window, period: int, wanted: Bools) -> Floats:
    """Units sold, by row and day of the week. Zero for the rows that are not `wanted`."""
    entries, places = ledger.of_period(period, wanted)
    sales = entries[places[entries["kind"][places] == SALE]]
    starts = window.starts[ledger.stock["zone"][sales["row"]], period - window.first]
    sold = np.zeros((len(wanted), 7))
    np.add.at(sold, (sales["row"], np.minimum((sales["time"] - starts) // DAY, 6)), sales["quantity"])
    return sold
