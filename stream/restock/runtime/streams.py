"""What a log holds. On Kafka each stream is the topic `PREFIX.STREAM`."""

from typing import Any, NamedTuple

from msgspec import Struct

from restock.contract.decisions import Anomaly, Answer, Applied, ApprovedOrder, OrderLineState, Trigger, Withdrawal
from restock.engine.shard import Raised, Withdrawn
from restock.views.figures import Figures

EVENTS = "events"
REJECTED = "rejected"
STATE = "state"
HANDOVER = "handover"
POINTS = "reorder-points"
"""Only on Kafka, which compacts it."""


class Decisions(NamedTuple):
    """A kind of decision. Its stream is keyed by SKU, and kept for ever."""

    stream: str
    attribute: str
    """Of the engine's `Outcome`."""
    type: type[Any]
    description: str


class Restored(Struct, frozen=True, tag="restored"):
    """In the activity: the log was restored from a backup here, so order numbers from here on need their own suffix."""

    suffix: str


TRIGGERS = Decisions("reorders", "triggers", Trigger, "Order once for each.")
ORDERS = Decisions("orders", "orders", ApprovedOrder, "What planners approved. Buy from this or the triggers.")
ANOMALIES = Decisions("anomalies", "anomalies", Anomaly, "Spikes, drops and shifts.")
WITHDRAWALS = Decisions("withdrawals", "withdrawals", Withdrawal, "Triggers whose need has gone.")
ANSWERS = Decisions("answers", "answers", Answer, "What is left of a trigger, each time that changes.")
ORDER_LINES = Decisions("order-lines", "order_lines", OrderLineState, "Each change to a line of a purchase order.")
ACTIVITY = Decisions("activity", "applied", Applied, "For the page alone, which also writes its own records here.")
DECISIONS = (TRIGGERS, ORDERS, ANOMALIES, WITHDRAWALS, ANSWERS, ORDER_LINES, ACTIVITY)
FIGURES = Decisions("figures", "figures", Figures, "For the page alone: each shard's figures for the overview.")
KEPT = (*DECISIONS, FIGURES)
"""Every stream that runners write and that is kept for ever."""

JOURNALLED: dict[str, type[Any]] = {"raised": Raised, "withdrawn": Withdrawn}
"""What a restore takes as it was decided, whatever the policy says by then.

Each name is an attribute of `Outcome`, a parameter of `Engine.recover`, and the key of records in the state stream.
"""
