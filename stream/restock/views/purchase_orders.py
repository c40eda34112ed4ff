"""Purchase orders: the lines that share an `order_id`, as one document."""

from collections.abc import Iterable, Sequence
from datetime import date
from decimal import ROUND_HALF_UP, Decimal
from statistics import median
from typing import Literal, TypeVar

from msgspec import Struct, structs

from restock.contract.decisions import OrderLineState

Status = Literal["open", "partly received", "probably arrived", "received", "closed", "cancelled"]
_Value = TypeVar("_Value")


class PurchaseOrderLine(OrderLineState, frozen=True):
    """`total` is the cost of `quantity` less `short_closed`, and null if the cost is not known."""

    total: float | None

    @property
    def wanted(self) -> float:
        """What the supplier is to deliver in all."""
        return round(self.quantity - self.short_closed, 6)

    @property
    def packs(self) -> float | None:
        return round(self.wanted / self.pack_size, 3) if self.pack_size and self.pack_size != 1 else None

    @property
    def is_finished(self) -> bool:
        return not (self.open or self.probably_arrived)


class PurchaseOrder(Struct, frozen=True):
    """`supplier` and `location` are null unless the lines agree. `total` leaves out lines with no cost."""

    number: str
    supplier: str | None
    location: str | None
    placed: date
    due: date
    """Of the first line that is still to come, or else of the last."""
    status: Status
    total: float | None
    lines: list[PurchaseOrderLine]
    cancelled: list[PurchaseOrderLine]

    @property
    def uncosted(self) -> list[PurchaseOrderLine]:
        return [line for line in self.lines if line.total is None]


class Performance(Struct, frozen=True):
    """How a supplier has delivered the lines that are finished. A figure with no evidence is None."""

    lines: int
    fill_rate: float | None
    """The share of the units ordered that came."""
    on_time: float | None
    """The share of lines that were whole by their due day."""
    lead_times: list[int]
    """In days, for each order, to its last receipt."""

    @property
    def usual_lead_time(self) -> float | None:
        return median(self.lead_times) if self.lead_times else None


def number_after(last: str | None, suffix: str) -> str:
    """The next order number: PO-00001, PO-00002 and so on, with the `suffix` in place of any that `last` has."""
    return f"PO-{int(last.split('-')[1]) + 1 if last else 1:05d}{suffix}"


def purchase_order(states: Sequence[OrderLineState]) -> PurchaseOrder:
    """Put an order together from the latest state of each of its lines."""
    every = [PurchaseOrderLine(**structs.asdict(state), total=_total(state)) for state in states]
    every.sort(key=lambda line: (line.location, (line.name or line.sku).casefold(), line.sku))
    lines = [line for line in every if line.quantity or line.received]
    totals, named = [line.total for line in lines if line.total is not None], lines or every
    return PurchaseOrder(
        number=every[0].order_id,
        supplier=_shared(line.supplier for line in named if line.supplier),
        location=_shared(line.location for line in named),
        placed=min(line.placed for line in named),
        due=min((line.due for line in named if line.open), default=max(line.due for line in named)),
        status=_status(lines),
        total=round(sum(totals), 2) if totals or not lines else None,
        lines=lines,
        cancelled=[line for line in every if not (line.quantity or line.received)],
    )


def performance(states: Iterable[OrderLineState]) -> Performance:
    """Score a supplier on its finished lines. Cancelled lines are left out, and those closed short count against it."""
    done = [line for line in states if line.quantity and not (line.open or line.probably_arrived)]
    timed = [line for line in done if line.received_on or line.short_closed]
    lead_times: dict[str, int] = {}
    for line in done:
        if line.received_on and not line.placed_earlier:
            lead_times[line.order_id] = max(lead_times.get(line.order_id, 0), (line.received_on - line.placed).days)
    punctual = sum(not line.short_closed and (line.received_on or line.due) <= line.due for line in timed)
    ordered = sum(line.quantity for line in done)
    return Performance(
        lines=len(done),
        fill_rate=sum(min(line.received, line.quantity) for line in done) / ordered if done else None,
        on_time=punctual / len(timed) if timed else None,
        lead_times=list(lead_times.values()),
    )


def _total(line: OrderLineState) -> float | None:
    """A line's cost, worked in decimals so that half a cent is rounded as on the supplier's invoice."""
    if line.unit_cost is None:
        return None
    exact = Decimal(str(round(line.quantity - line.short_closed, 6))) * Decimal(str(line.unit_cost))
    return float(exact.quantize(Decimal("0.01"), ROUND_HALF_UP))


def _status(lines: list[PurchaseOrderLine]) -> Status:
    if not lines:
        return "cancelled"
    if any(line.open for line in lines):
        return "partly received" if any(line.received for line in lines) else "open"
    if any(line.probably_arrived for line in lines):
        return "probably arrived"
    return "closed" if any(line.short_closed for line in lines) else "received"


def _shared(values: Iterable[_Value]) -> _Value | None:
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None
