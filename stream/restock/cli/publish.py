"""`restock publish`."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from restock.cli.history import with_sources
from restock.cli.kafka import Partitions, run_quietly, with_kafka
from restock.cli.options import with_settings
from restock.contract.events import Order, Receipt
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
    from restock.report.terminal import checks, paragraphs, preamble

    with progress("Reading"):
        history = run_quietly(_following_on(read_history(sources, settings), kafka, partitions))
    with progress("Publishing", len(history)) as advance:
        left_out = run_quietly(_send(history, kafka, partitions, advance))
    reading = history.reading
    read = preamble("Read:", reading.notes, checks(reading.warnings, reading.rejected, kafka.names.rejected))
    sent = [f"Sent {len(history) - left_out:,} events to {kafka.names.events} at {kafka.broker}."]
    if left_out:
        sent.append(f"{left_out:,} row(s) were left out, because webhooks have brought the sales of those hours.")
    print(paragraphs(*read, sent))


async def _following_on(history: "History", kafka: "Kafka", partitions: int | None) -> "History":
    """The history, fitted to what the events topic holds already. That is read only for a list of open orders."""
    from aiokafka import TopicPartition

    from restock.bus.reader import extents, open_reader
    from restock.bus.topics import ensure_events
    from restock.files.republishing import listed_orders, sequel

    async with kafka.explained():
        async with kafka.admin() as admin:
            count = await ensure_events(admin, kafka, partitions)
        places = [TopicPartition(kafka.names.events, partition) for partition in range(count)]
        held, earlier = await extents(kafka, places), list[Order | Receipt]()
        if not any(held):
            return history
        if history.reading.sources.open_orders:
            for place, offsets in zip(places, held, strict=True):
                async with open_reader(kafka, place, offsets.start) as reader:
                    async for records in reader.until(offsets.stop):
                        earlier += listed_orders(record.value or b"" for record in records)
    return sequel(history, earlier)


async def _send(history: "History", kafka: "Kafka", partitions: int | None, advance: Callable[[int], None]) -> int:
    from restock.bus.exports import Export
    from restock.bus.producer import event_producer

    export = Export(history)
    async with kafka.explained(), event_producer(kafka, partitions) as producer:
        await export.claim(kafka)
        for batch in history.batches():
            events, arrivals, _ = export.unclaimed(batch)
            await producer.send(events, arrivals)
            advance(len(batch.events))
        await producer.reject(history.reading.rejected)
    return export.left_out
