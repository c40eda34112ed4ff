"""Where `restock sync` puts what it fetched: the log of either home, or a file of events for `replay`."""

from collections import defaultdict
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from pathlib import Path

from restock.contract.decisions import Rejection
from restock.contract.events import Tick, encode
from restock.engine.calendar import to_instant
from restock.files.formats.text import opened
from restock.files.history import BATCH_SIZE
from restock.files.output import structs_to_csv, write_files
from restock.runtime.handover import MARGIN, Claim, Sold, open_handover
from restock.runtime.log import Log, everything, places_of
from restock.runtime.sending import open_sender
from restock.runtime.streams import EVENTS
from restock.tills.sync import Fetched, Known, Movement, moment_of

EVENTS_FILE = "events.jsonl"
Fetch = Callable[[], Awaitable[Fetched]]


async def sync_folder(folder: Path, known: Known, fetch: Fetch) -> Fetched:
    """Add what is new to the folder's file of events.

    It only grows, so it keeps orders that the vendor no longer shows.
    """
    records = []
    if (folder / EVENTS_FILE).exists():
        with opened(folder / EVENTS_FILE) as file:
            known.read(records := file.read().splitlines())
    fetched = await fetch()
    records += map(encode, (*fetched.items, *fetched.movements, *fetched.stock))
    rejected = structs_to_csv(Rejection, fetched.rejections)
    write_files(folder, {EVENTS_FILE: b"\n".join([*records, b""]), "rejected.csv": rejected})
    return fetched


async def sync_log(log: Log, known: Known, fetch: Fetch) -> Fetched:
    """Add what is new to a log. Sales arrive at their own times, as those of a published export do."""
    for place in places_of(EVENTS, (await log.prepare(EVENTS))[EVENTS]):
        async for records in everything(log, place):
            known.read(record.value or b"" for record in records)
    fetched = await fetch()
    movements = await _not_exported(log, fetched.movements, fetched.since)
    if exported := len(fetched.movements) - len(movements):
        fetched.remarks.append(f"{exported:,} event(s) were left out, because an export has brought those hours.")
    fetched.movements, now = movements, to_instant(datetime.now(UTC))
    arrivals = [min(to_instant(moment_of(event)), now) for event in movements]
    events = [*fetched.items, *movements, Tick(), *fetched.stock]
    arrivals = [*[min(arrivals, default=now)] * len(fetched.items), *arrivals, *[now] * (len(fetched.stock) + 1)]
    async with open_sender(log) as sender:
        for start in range(0, len(events), BATCH_SIZE):
            await sender.send(events[start : start + BATCH_SIZE], arrivals[start : start + BATCH_SIZE])
        await sender.reject(fetched.rejections)
    return fetched


async def _not_exported(log: Log, movements: list[Movement], since: datetime) -> list[Movement]:
    """Claim their hours as webhooks would, and leave out those that an export had claimed first."""
    sold = [Sold(event.location, event.sku, to_instant(moment_of(event))) for event in movements]
    times, start = defaultdict(list), to_instant(since)
    for each in sold:
        if each.time >= start:  # From there on nothing is missing, so one claim serves for them all.
            times[each.location].append(each.time)
    async with open_handover(log) as handover:
        await handover.claim([Claim("webhooks", at, own[0] - MARGIN, own[-1] + MARGIN) for at, own in times.items()])
        exported = await handover.exported(sold)
    return [event for event, each in zip(movements, sold, strict=True) if each not in exported]
