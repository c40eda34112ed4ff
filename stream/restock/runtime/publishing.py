"""Sending a history that was read from files to a log, fitted to what the log holds already."""

from collections.abc import Callable

from restock.contract.events import Order, Receipt
from restock.files.history import History
from restock.files.republishing import listed_orders, sequel
from restock.runtime.exports import Export
from restock.runtime.log import Log, everything, places_of
from restock.runtime.sending import open_sender
from restock.runtime.streams import EVENTS


async def following_on(history: History, log: Log) -> History:
    """The events are read only for a list of open orders."""
    places, earlier = places_of(EVENTS, (await log.prepare(EVENTS))[EVENTS]), list[Order | Receipt]()
    if not any(await log.extents(places)):
        return history
    if history.reading.sources.open_orders:
        for place in places:
            async for records in everything(log, place):
                earlier += listed_orders(record.value or b"" for record in records)
    return sequel(history, earlier)


async def send_history(history: History, log: Log, advance: Callable[[int], None]) -> int:
    """Return how many rows were left out, because webhooks have brought the sales of their hours."""
    export = Export(history)
    async with open_sender(log) as sender:
        await export.claim(log)
        for batch in history.batches():
            events, arrivals, _ = export.unclaimed(batch)
            await sender.send(events, arrivals)
            advance(len(batch.events))
        await sender.reject(history.reading.rejected)
    return export.left_out
