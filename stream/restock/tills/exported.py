"""Keeping a till's sales from being counted again, where an export has already brought them."""

from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime

from restock.contract.events import Event, Return, Sale
from restock.engine.calendar import to_instant
from restock.runtime.handover import Sold
from restock.tills.till import Translation


async def leave_out_exported(out: Translation, claim: Callable[[Sequence[Sold]], Awaitable[set[Sold]]]) -> None:
    """Turn sales that an export has brought into rejections.

    `claim` claims sales, and returns those already exported.
    """
    sales = [(event, _sold(event)) for event in out.events]
    exported = await claim(list(dict.fromkeys(sold for _, sold in sales if sold)))
    for event, sold in sales:
        if sold in exported:
            out.reject(0, "an export that was published covers this time at this location", event)
    out.events = [event for event, sold in sales if sold not in exported]


def _sold(event: Event) -> Sold | None:
    if isinstance(event, Sale | Return) and event.time:
        return Sold(event.location, event.sku, to_instant(datetime.fromisoformat(event.time)))
    return None
