"""What a replay found."""

from dataclasses import dataclass
from datetime import date

from restock.contract.arrays import Floats, Ints, Table
from restock.contract.decisions import Anomaly, Rejection, ReorderPoint, Trigger, Withdrawal
from restock.contract.events import Item
from restock.contract.settings import Settings
from restock.files.output import to_xlsx
from restock.files.sources import Sources
from restock.views.budget import LeftOut
from restock.views.open_supply import Overdue, ProbablyArrived
from restock.views.order_list import OrderLine
from restock.views.prospects import Prospect
from restock.views.surplus import Surplus
from restock.views.transfers import TransferLine
from restock.views.warnings import Expiring, HeldBack, RunningOut

_SHEET = ("location", "sku", "name", "quantity", "unit_cost", "on_hand", "order_on", "needed_by", "reason")
_PICKED = ("source", "location", "sku", "name", "quantity", "due")


@dataclass(frozen=True)
class Results:
    """`items`, `points`, `past`, `families` and `forecast` have a row for each series."""

    sources: Sources
    settings: Settings
    sales_span: tuple[date, date] | None
    notes: list[str]
    warnings: list[str]
    rejected: list[Rejection]
    triggers: list[Trigger]
    anomalies: list[Anomaly]
    withdrawals: list[Withdrawal]
    orders: list[OrderLine]
    budget: float | None
    left_out: list[LeftOut]
    transfers: list[TransferLine]
    running_out: list[RunningOut]
    held_back: list[HeldBack]
    expiring: list[Expiring]
    prospects: dict[tuple[str, str], Prospect]
    """Of every series on those four lists."""
    overdue: list[Overdue]
    probably_arrived: list[ProbablyArrived]
    surplus: list[Surplus]
    items: list[Item]
    points: list[ReorderPoint]
    past: Table
    """The periods before `forecast_start`, as `engine.recent` keeps them."""
    families: Ints
    forecast_start: date
    forecast: Floats
    """Expected sales in each period from `forecast_start`."""
    periods_skipped: int
    """From `forecast_start` to the one that holds today."""
    weeks: int
    """Of forecast.csv."""

    @property
    def counted(self) -> bool:
        """Some stock is known, so orders can be worked out."""
        return any(point.on_hand is not None for point in self.points)

    def uncounted(self) -> list[ReorderPoint]:
        """Series that sell and have no count although others do, best sellers first."""
        missing = [point for point in self.points if point.status == "uncounted" and point.daily_demand > 0]
        return sorted(missing, key=lambda point: -point.daily_demand) if self.counted else []


def by_supplier(lines: list[OrderLine]) -> dict[str | None, list[OrderLine]]:
    """Group the lines by supplier, starting with the supplier of the line with most at risk."""
    grouped: dict[str | None, list[OrderLine]] = {}
    for line in lines:
        grouped.setdefault(line.supplier, []).append(line)
    return grouped


def order_sheets(orders: list[OrderLine]) -> bytes:
    """A workbook with a sheet for each supplier."""
    sheets = {
        supplier or "No supplier named": [[getattr(line, field) for field in _SHEET] for line in lines]
        for supplier, lines in by_supplier(orders).items()
    }
    return to_xlsx(_SHEET, sheets or {"Nothing to order": []}, {"sku": 18, "name": 36, "reason": 120})


def pick_lists(transfers: list[TransferLine]) -> bytes:
    """A workbook with a sheet for each source and store."""
    sheets: dict[str, list[list[object]]] = {}
    for line in transfers:
        sheets.setdefault(f"{line.location} from {line.source}", []).append([getattr(line, field) for field in _PICKED])
    return to_xlsx(_PICKED, sheets or {"Nothing to ship": []}, {"sku": 18, "name": 36})


def order_value(lines: list[OrderLine]) -> float | None:
    """What the lines cost, unless some cost is not known."""
    if any(line.unit_cost is None for line in lines):
        return None
    return sum(line.quantity * (line.unit_cost or 0) for line in lines)
