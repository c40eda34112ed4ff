"""`restock publish`."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from restock.cli.history import with_sources
from restock.cli.kafka import Partitions, run_quietly, with_kafka
from restock.cli.options import with_settings
from restock.contract.settings import Settings
from restock.files.sources import Sources

if TYPE_CHECKING:
    from restock.bus.connection import Kafka
    from restock.files.history import History


@with_settings
@with_kafka
@with_sources
def publish(sources: Sources, kafka: "Kafka", settings: Settings, partitions: Partitions = None) -> None:
    """Send what replay would read to Kafka, in time order. Sending it twice counts it once."""
    from restock.cli.progress import progress
    from restock.files.history import read_history

    with progress("Reading"):
        history = read_history(sources, settings)
    with progress("Publishing", len(history)) as advance:
        run_quietly(_send(history, kafka, partitions, advance))
    for sentence in (*history.reading.notes, *history.reading.warnings):
        print(sentence)
    print(f"Sent {len(history):,} events to {kafka.names.events} at {kafka.broker}.")
    if rejected := history.reading.rejected:
        print(
            f"{len(rejected):,} row(s) were not used, and are in {kafka.names.rejected}. "
            f"The first is line {rejected[0].line} of {rejected[0].source}: {rejected[0].cause}."
        )


async def _send(history: "History", kafka: "Kafka", partitions: int | None, advance: Callable[[int], None]) -> None:
    from restock.bus.producer import event_producer

    async with kafka.explained(), event_producer(kafka, partitions) as producer:
        for batch in history.batches():
            await producer.send(batch.events, batch.arrivals)
            advance(len(batch.events))
        await producer.reject(history.reading.rejected)
