"""JSON Schema for every event and decision, made from the types."""

from typing import Any, get_args

import msgspec

from restock.contract.decisions import (
    Anomaly,
    Answer,
    ApprovedOrder,
    OrderLineState,
    Rejection,
    ReorderPoint,
    Trigger,
    Withdrawal,
)
from restock.contract.events import Event

DIALECT = "https://json-schema.org/draft/2020-12/schema"
_DECISIONS = {
    "approved-order": ApprovedOrder,
    "order-line": OrderLineState,
    "trigger": Trigger,
    "withdrawal": Withdrawal,
    "answer": Answer,
    "anomaly": Anomaly,
    "reorder-point": ReorderPoint,
    "rejection": Rejection,
}


def schemas() -> dict[str, dict[str, Any]]:
    """By path under schemas/. Each stands alone."""
    events = {f"events/{kind.__struct_config__.tag}.json": _schema(kind) for kind in get_args(Event)}
    decisions = {f"decisions/{name}.json": _schema(kind) for name, kind in _DECISIONS.items()}
    return {"event.json": {"$schema": DIALECT, "title": "Event", **msgspec.json.schema(Event)}} | events | decisions


def _schema(kind: type) -> dict[str, Any]:
    return {"$schema": DIALECT, **msgspec.json.schema(kind)["$defs"][kind.__name__]}
