"""What a shard that was stored in format 1 must still announce."""

from collections.abc import AsyncIterator

from restock.contract.decisions import Answer, Trigger
from restock.engine.shard import Engine
from restock.runtime.log import Log, everything, places_of, source_of
from restock.runtime.records import decoded
from restock.runtime.streams import TRIGGERS
from restock.views.open_supply import answer_to


async def past_answers(log: Log, engine: Engine, partitions: int) -> AsyncIterator[list[Answer]]:
    """What became of each trigger, a batch at a time. Without it, a new purchasing system would buy them all again."""
    for place in places_of(TRIGGERS.stream, partitions):
        async for records in everything(log, place):
            triggers = decoded(records, Trigger, source_of(log, place))
            yield [answer for _, trigger in triggers if (answer := answer_to(engine, trigger))]
