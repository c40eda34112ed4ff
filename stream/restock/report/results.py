"""What a replay found."""

from dataclasses import dataclass
from datetime import date

from restock.contract.arrays import Floats
from restock.contract.decisions import Anomaly, Rejection, ReorderPoint, Trigger
from restock.contract.events import Item
from restock.contract.settings import Settings
from restock.engine.lists import Overdue, Surplus
from restock.engine.order_list import OrderLine
from restock.engine.shard import ClosedPeriod
from restock.files.sources import Sources


@dataclass(frozen=True)
class Results:
    """`items`, `points` and `forecast` have a row for each series, as the arrays of the `recent` periods do."""

    sources: Sources
    settings: Settings
    sales_span: tuple[date, date] | None
    notes: list[str]
    warnings: list[str]
    rejected: list[Rejection]
    triggers: list[Trigger]
    anomalies: list[Anomaly]
    orders: list[OrderLine]
    overdue: list[Overdue]
    surplus: list[Surplus]
    items: list[Item]
    points: list[ReorderPoint]
    recent: list[ClosedPeriod]
    forecast_start: date
    forecast: Floats
    """Expected sales in each period from `forecast_start`."""

    @property
    def counted(self) -> bool:
        """Some stock is known, so orders can be worked out."""
        return any(point.on_hand is not None for point in self.points)

    def uncounted(self) -> list[ReorderPoint]:
        """Series that sell and have no count although others do, best sellers first."""
        missing = [point for point in self.points if point.status == "uncounted" and point.daily_demand > 0]
        return sorted(missing, key=lambda point: -point.daily_demand) if self.counted else []

    def orders_by_supplier(self) -> dict[str | None, list[OrderLine]]:
        """The supplier of the line with most at risk comes first."""
        grouped: dict[str | None, list[OrderLine]] = {}
        for line in self.orders:
            grouped.setdefault(line.supplier, []).append(line)
        return grouped


def order_value(lines: list[OrderLine]) -> float | None:
    """What the lines cost, unless some cost is not known."""
    if any(line.unit_cost is None for line in lines):
        return None
    return sum(line.quantity * (line.unit_cost or 0) for line in lines)
