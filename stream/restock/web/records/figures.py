"""The owner's figures, summed over the shards."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from typing import TypeVar

from msgspec import structs

from restock.views.figures import Figures, StockValue, Waste, Week

_Dated = TypeVar("_Dated", Week, StockValue, Waste)


class FigureHistory:
    def __init__(self) -> None:
        self._weeks: dict[date, dict[int, Week]] = defaultdict(dict)
        self._stock: dict[date, dict[int, StockValue]] = defaultdict(dict)
        self._waste: dict[date, dict[int, Waste]] = defaultdict(dict)

    def take(self, records: list[Figures]) -> None:
        for record in records:
            self._stock[record.stock.day][record.shard] = record.stock
            for week in record.weeks:
                self._weeks[week.starts][record.shard] = week
            for waste in record.waste:
                self._waste[waste.day][record.shard] = waste

    def weeks(self, since: date) -> dict[date, Week]:
        return _by_day(self._weeks, since)

    def stock(self, since: date, shards: int) -> dict[date, StockValue]:
        """The stock's value by day.

        It leaves out days that only some shards have reported, as while they learn a history.
        """
        most, whole = 0, {}
        for day, parts in sorted(self._stock.items(), reverse=True):
            most = max(most, len(parts))
            if len(parts) >= min(most, shards):
                whole[day] = parts
        return _by_day(whole, since)

    def waste(self, since: date) -> dict[date, Waste]:
        return _by_day(self._waste, since)


def summed(parts: Sequence[_Dated]) -> _Dated:
    """Add up the shards' figures field by field, keeping the date of the first."""
    days, *columns = zip(*map(structs.astuple, parts), strict=True)
    return type(parts[0])(days[0], *map(sum, columns))


def _by_day(parts: dict[date, dict[int, _Dated]], since: date) -> dict[date, _Dated]:
    return {day: summed(list(each.values())) for day, each in sorted(parts.items()) if day >= since}
