"""Sending a history that was read from files to a log, fitted to what the log holds already."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from restock.contract.decisions import Rejection
from restock.contract.events import Adjustment, Item, Receipt, Return, Sale, Tick, encode
from restock.engine.int_ranges import IntRanges
from restock.files.history import History
from restock.files.republishing import fit_to_earlier_exports
from restock.runtime.already_sent import AlreadySent, find_already_sent
from restock.runtime.exports import Claimant, closing_tick, with_more, with_signals, without
from restock.runtime.log import Log, places_of, source_of, until
from restock.runtime.overlaps import overlap
from restock.runtime.records import Place, decoded
from restock.runtime.sending import open_sender
from restock.runtime.streams import EVENTS, REJECTED

STALL_SECONDS = 60
"""How long `publish` waits for a runner that commits nothing."""


@dataclass
class Publication:
    """A history on its way to a log. Each of its events is `used`, `repeated` or among the `rejected`."""

    history: History
    """As it was read."""
    sending: History
    used: int
    repeated: int = 0
    rejected: list[Rejection] = field(default_factory=list)
    """By the shards. Rows that could not be read are in `history.reading`."""
    notes: list[str] = field(default_factory=list)
    applied: bool = False
    """A runner has taken it all in."""
    offsets: defaultdict[Place, IntRanges] = field(default_factory=lambda: defaultdict(IntRanges))
    rejections_before: list[range] = field(default_factory=list)

    def summary(self) -> list[str]:
        rejected = len(self.rejected) + len(self.history.reading.rejected)
        lines = [*self.notes, f"{self.used:,} event(s) used, {self.repeated:,} repeated and {rejected:,} rejected."]
        if self.rejected:
            lines.insert(
                -1, f"The first that the engine rejected is {self.rejected[0].record}: {self.rejected[0].cause}."
            )
        return lines


async def is_empty(log: Log) -> bool:
    return not any(await log.extents(places_of(EVENTS, (await log.prepare(EVENTS))[EVENTS])))


async def fit(history: History, log: Log) -> Publication:
    """Work out what to send. Raises `InputError` if the user must say how it overlaps with what was sent before."""
    plan = Publication(history, history, len(history) - 1)  # The closing tick is not the user's.
    if not await is_empty(log):
        _leave_out_repeats(plan, await find_already_sent(log, history))
    plan.sending = with_signals(plan.sending, (await log.prepare(EVENTS))[EVENTS])
    return plan


def _leave_out_repeats(plan: Publication, held: AlreadySent) -> None:
    """Take out of the plan the sales that the log has. Counts, orders and settings go again, to override any since."""
    history, sales = plan.history, plan.history.sales
    is_earliest = sales.is_empty() or held.first_sale is None or held.first_sale >= sales["instant"][0]
    sending = fit_to_earlier_exports(history, held.orders, is_earliest)
    same = [encode(entry.event) in held.same and not isinstance(entry.event, Tick) for _, entry in sending.entries]
    plan.used, plan.repeated = len(sending) - 1 - sum(same), sum(same)
    entries = [
        (before, entry)
        for (before, entry), is_same in zip(sending.entries, same, strict=True)
        if not (is_same and entry.event.time and isinstance(entry.event, Sale | Return | Adjustment | Receipt))
    ]
    plan.sending = replace(sending, entries=entries)
    if history.rows.height and held.sales.height:
        found = overlap(history, held)
        repeats = history.rows.height - int(found.kept.sum()) - found.changed
        plan.used, plan.repeated, plan.notes = plan.used - repeats, plan.repeated + repeats, found.notes
        plan.sending = with_more(without(plan.sending, found.kept), found.changes)
    if history.rows.height and history.rows["instant"][-1] >= held.exported_until > 0:
        # Settings take effect as the sales begin, which may be before the last export's did. These are the newer.
        items = [entry for _, entry in entries if entry.line and isinstance(entry.event, Item)]
        ends = closing_tick(history).arrival - 1
        plan.sending = with_more(plan.sending, [entry._replace(arrival=ends) for entry in items])


async def send(plan: Publication, log: Log, advance: Callable[[int], None]) -> None:
    claimant = Claimant(plan.history)
    async with open_sender(log) as sender:
        await claimant.claim(log)
        plan.rejections_before = await log.extents(places_of(REJECTED, (await log.partitions())[REJECTED]))
        for batch in plan.sending.batches():
            events, arrivals, _ = claimant.unclaimed(batch)
            for place, offsets in (await sender.send(events, arrivals)).items():
                plan.offsets[place].add(offsets.start, offsets.stop)
            advance(len(batch.events))
        await sender.reject(plan.history.reading.rejected)
    if left_out := claimant.left_out:
        plan.used, plan.repeated = plan.used - left_out, plan.repeated + left_out
        plan.notes.append(f"{left_out:,} row(s) were left out, because webhooks have brought the sales of those hours.")


async def follow_up(plan: Publication, log: Log) -> None:
    """Wait while runners take it in, and then find what they rejected of it."""
    progress, moved_at = None, time.monotonic()
    while True:
        done = await log.committed()
        shards = {place: done.get(place.partition, (0, None)) for place in plan.offsets}
        relearning = any(note and note.relearning for _, note in shards.values())
        if not relearning and all(offset >= plan.offsets[place].edges[-1] for place, (offset, _) in shards.items()):
            break
        if relearning or done != progress:
            progress, moved_at = done, time.monotonic()
        if not await log.runners() or time.monotonic() > moved_at + STALL_SECONDS:
            return
        await asyncio.sleep(0.1)
    own = {source_of(log, place): offsets for place, offsets in plan.offsets.items()}
    places = places_of(REJECTED, len(plan.rejections_before))
    for place, before, now in zip(places, plan.rejections_before, await log.extents(places), strict=True):
        async with log.reader(place, before.stop) as reader:
            async for records in until(reader, now.stop):
                found = (rejection for _, rejection in decoded(records, Rejection, source_of(log, place)))
                plan.rejected += [each for each in found if each.line in own.get(each.source, ())]
    plan.used, plan.applied = max(plan.used - len(plan.rejected), 0), True
