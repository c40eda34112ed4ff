"""Taking a data folder's log to Kafka.

Every record keeps its offset, so the shard's state and each buyer's position hold there too.
"""

from collections.abc import Callable

from restock.bus.log import KafkaLog
from restock.contract.errors import InputError
from restock.local.embedded import sole_use
from restock.local.log import STREAMS, LocalLog
from restock.runtime.log import Appender, everything
from restock.runtime.records import ARRIVAL, FIRST_ARRIVAL, Logged, Place, Record
from restock.runtime.streams import EVENTS, HANDOVER, STATE

_UNFINISHED = " (the move did not finish: run it again)"


async def move(folder: LocalLog, kafka: KafkaLog, say: Callable[[str], None]) -> int:
    """Copy the folder's log to Kafka, and return the number of events. After a failure, running it again goes on."""
    place = f"{kafka.kafka.names.events} at {kafka.kafka.broker}"
    with sole_use(folder, "stop it first"):
        if folder.moved_to != place + _UNFINISHED:
            folder.refuse_if_moved()
        await kafka.prepare()
        await kafka.prepare(HANDOVER)
        if await kafka.runners():
            raise InputError(f"workers are running on {place}: stop them, or use another --topic-prefix")
        folder.moved_to, moved = place + _UNFINISHED, None
        try:
            await _copy_all(folder, kafka, say)
            moved = place
        finally:
            folder.moved_to = moved
    return folder.end(EVENTS)


async def _copy_all(folder: LocalLog, kafka: KafkaLog, say: Callable[[str], None]) -> None:
    """Copy every stream. The events go last: a worker that found them with no state would raise every trigger again."""
    streams = [stream for stream in STREAMS if stream not in (EVENTS, STATE)]
    held = {stream: await _copied_before(folder, kafka, Place(stream, 0)) for stream in (EVENTS, *streams)}
    async with kafka.appender() as appender:
        for stream in streams:
            await _copy(folder, appender, Place(stream, 0), held[stream])
        offset, note = (await folder.committed())[0]
        if note:
            state = [_as_it_was(record) async for some in everything(folder, Place(STATE, 0)) for record in some]
            async with kafka.own(0) as ownership:
                await ownership.commit({Place(STATE, 0): state}, offset, note)
        say(f"Copying {folder.end(EVENTS) - held[EVENTS]:,} events")
        await _copy(folder, appender, Place(EVENTS, 0), held[EVENTS])


async def _copied_before(folder: LocalLog, kafka: KafkaLog, place: Place) -> int:
    """How many records an earlier attempt has left in Kafka. Raise `InputError` if they are another installation's."""
    (held,) = await kafka.extents([place])
    if not held.stop:
        return 0
    async with kafka.reader(place, held.stop - 1) as reader:
        last = [record.value for record in await reader.fetch(5)]
    passed = 0
    async for records in everything(folder, place):
        if passed < held.stop <= passed + len(records) and last == [records[held.stop - passed - 1].value]:
            return held.stop
        passed += len(records)
    raise InputError(f"{kafka.kafka.topic(place.stream)} is in use already: move to another --topic-prefix")


async def _copy(folder: LocalLog, appender: Appender, place: Place, held: int) -> None:
    passed, convert = 0, _with_its_arrival if place.stream == EVENTS else _as_it_was
    async for records in everything(folder, place):
        if some := records[max(held - passed, 0) :]:
            firsts = await appender.append({place: list(map(convert, some))})
            if firsts[place] != max(held, passed):
                raise InputError("something else wrote to Kafka during the move: move to another --topic-prefix")
        passed += len(records)


def _as_it_was(record: Logged) -> Record:
    return record.key, record.value or b"", record.headers


def _with_its_arrival(record: Logged) -> Record:
    """The record with its arrival in a header, since Kafka will stamp it with the time of the move."""
    is_history = any(name == ARRIVAL for name, _ in record.headers)
    arrival = (ARRIVAL if is_history else FIRST_ARRIVAL, b"%d" % (record.timestamp * 1000))
    return record.key, record.value or b"", (*record.headers, arrival)
