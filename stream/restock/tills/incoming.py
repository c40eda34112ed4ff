"""A till's incoming units, less those that restock itself has on order.

A buyer who approves 100 on the page enters them in her till too, and its next stock export has 100 `Incoming`.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from msgspec import structs

from restock.contract.decisions import OrderLineState
from restock.contract.events import Order
from restock.files.history import History
from restock.files.lists.readers import INCOMING
from restock.runtime.log import Log, everything, places_of, source_of
from restock.runtime.records import decoded
from restock.runtime.streams import ORDER_LINES

_Series = tuple[str, str]


async def less_orders_placed(history: History, log: Log) -> History:
    """The history, with only those incoming units that the log's own orders do not account for."""
    if not any(_is_incoming(entry.event) for _, entry in history.entries):
        return history
    lines: dict[tuple[str, str, str], OrderLineState] = {}
    for place in places_of(ORDER_LINES.stream, (await log.partitions()).get(ORDER_LINES.stream, 0)):
        async for records in everything(log, place):
            for _, line in decoded(records, OrderLineState, source_of(log, place)):
                lines[line.order_id, line.location, line.sku] = line
    return _less(history, lines.values())


def _less(history: History, lines: Iterable[OrderLineState]) -> History:
    """Orders from before the export's morning are among its incoming units.

    A later order may have been placed after the export, so it accounts only for a rise since the last one.
    """
    older, newer, incoming = (defaultdict[_Series, float](float) for _ in range(3))
    for _, entry in history.entries:
        if isinstance(order := entry.event, Order) and _is_incoming(order):
            incoming[order.location, order.sku] += order.quantity
    risen = incoming.copy()
    for line in lines:
        series = line.location, line.sku
        to_come = line.open + (line.received if line.received_on and line.received_on >= history.today else 0)
        if line.order_id.startswith(f"{INCOMING}#"):
            risen[series] -= line.open
        elif not line.placed_earlier:
            (older if line.placed < history.today else newer)[series] += to_come
    known = {series: older[series] + min(newer[series], max(risen[series] - older[series], 0)) for series in incoming}
    if overlapping := sum(map(bool, known.values())):
        history.reading.notes.append(f"For {overlapping:,} series, what is incoming includes orders placed in restock.")

    entries = []
    for before, entry in history.entries:
        if isinstance(order := entry.event, Order) and _is_incoming(order):
            taken = min(known[order.location, order.sku], order.quantity)
            known[order.location, order.sku] -= taken
            if not (rest := round(order.quantity - taken, 6)):
                continue
            entry = entry._replace(event=structs.replace(order, quantity=rest))
        entries.append((before, entry))
    return replace(history, entries=entries)


def _is_incoming(event: object) -> bool:
    return isinstance(event, Order) and event.order_id.startswith(f"{INCOMING}#")
