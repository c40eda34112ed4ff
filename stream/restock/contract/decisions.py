"""Everything that the engine says. A decision, once emitted, is never revised."""

import datetime as dt
from typing import Literal

from msgspec import Struct


class Trigger(Struct, frozen=True, gc=False):
    """Order this much, once. It counts as supply until orders or receipts use it up, or it is dismissed."""

    id: str
    time: dt.datetime
    location: str
    sku: str
    quantity: float
    position: float
    reorder_point: float
    supplier: str | None
    needed_by: dt.date
    reason: str


class Withdrawal(Struct, frozen=True, gc=False):
    """The need behind a trigger has gone. If it was not bought, dismiss it: until then it still counts as supply."""

    trigger_id: str
    time: dt.datetime
    location: str
    sku: str
    quantity: float
    """What was still open of it."""
    supplier: str | None
    reason: str


class Answer(Struct, frozen=True, gc=False):
    """An order, a delivery or a dismissal has used up a trigger, and left `open` of it. The latest answer stands."""

    trigger_id: str
    time: dt.datetime
    location: str
    sku: str
    open: float


class ApprovedOrder(Struct, frozen=True, gc=False):
    """An order that a planner approved. The engine holds it as open, under `order_id`."""

    order_id: str
    time: dt.datetime
    location: str
    sku: str
    quantity: float
    supplier: str | None
    unit_cost: float | None
    due: dt.date
    trigger_ids: tuple[str, ...]


class OrderLineState(Struct, frozen=True, gc=False):
    """A line of a purchase order, each time that it changes. The latest stands.

    `quantity` is what was ordered, and 0 once the line is cancelled. The supplier and cost stay as they were then.
    """

    order_id: str
    location: str
    sku: str
    name: str | None
    supplier: str | None
    supplier_sku: str | None
    pack_size: float | None
    unit_cost: float | None
    placed: dt.date
    placed_earlier: bool
    """`placed` is only when it was first reported."""
    due: dt.date
    quantity: float
    received: float
    probably_arrived: float
    open: float
    short_closed: float
    received_on: dt.date | None


class Applied(Struct, frozen=True, gc=False, tag="applied"):
    """What became of an event that the page sent. `cause` says why it was rejected, and is null if it took effect."""

    page_action: str
    time: dt.datetime
    sku: str
    cause: str | None


class Anomaly(Struct, frozen=True, gc=False):
    """A period past 2.5σ. For a spike, `observed` is the running total at the sale that crossed the limit."""

    date: dt.date
    location: str
    sku: str
    kind: Literal["spike", "drop", "shift"]
    observed: float
    expected: float
    z: float
    weight: float


Status = Literal["ok", "new", "uncounted", "recount", "faded", "inactive", "closed", "recipe"]


class ReorderPoint(Struct, frozen=True, gc=False):
    """Where a series stands. `position` and `on_hand` are null until its stock has been counted."""

    location: str
    sku: str
    as_of: dt.datetime
    daily_demand: float
    reorder_point: float
    order_up_to: float
    position: float | None
    on_hand: float | None
    on_order: float
    status: Status


class Rejection(Struct, frozen=True, gc=False):
    """A row or record that was not used. `source` is its file or partition; `line` its line or offset."""

    source: str
    line: int
    cause: str
    record: str
