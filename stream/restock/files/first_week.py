"""What the engine must be told of a history's start, where a week is only partly in the files."""

from datetime import date, timedelta

from restock.contract.events import Closure
from restock.files.sales.days_covered import Coverage


def days_missing(coverage: Coverage, opens: date) -> list[Closure]:
    """As closed days, they make a first week count for the days that it has.

    The week that `opens` last is left alone: it is forecast, and not yet learned.
    """
    return [
        Closure(location=location, start=str(day - timedelta(day.weekday())), end=str(day - timedelta(1)))
        for location, day in coverage.midweek_starts.items()
        if day < opens
    ]
