"""`restock publish`."""

from typing import TYPE_CHECKING

from typer import Context

from restock.cli.history import with_sources
from restock.cli.home import Data, open_log, remembered
from restock.cli.kafka import Partitions, run_explained, with_kafka
from restock.cli.options import with_settings
from restock.contract.settings import Settings
from restock.files.sources import Sources

if TYPE_CHECKING:
    from restock.bus.connection import Kafka


@with_settings
@with_kafka
@with_sources
def publish(
    context: Context,
    sources: Sources,
    kafka: "Kafka",
    settings: Settings,
    data: Data = None,
    partitions: Partitions = None,
) -> None:
    """Send what replay would read to Kafka or a data folder, in time order. Sending it twice counts it once."""
    from restock.cli.progress import progress
    from restock.files.history import read_history
    from restock.local.log import LocalLog
    from restock.local.settings import settle_on
    from restock.report.terminal import checks, paragraphs, preamble
    from restock.runtime.publishing import following_on, send_history

    with open_log(data, kafka, partitions, create=True) as log:
        with progress("Reading"):
            history = read_history(sources, remembered(log, settings, context))
            if isinstance(log, LocalLog):
                run_explained(log, settle_on(log, history.settings))
            history = run_explained(log, following_on(history, log))
        with progress("Publishing", len(history)) as advance:
            left_out = run_explained(log, send_history(history, log, advance))
    reading, rejected = history.reading, "the page, under Feeds" if data else kafka.names.rejected
    read = preamble("Read:", reading.notes, checks(reading.warnings, reading.rejected, rejected))
    sent = [f"Sent {len(history) - left_out:,} events to {data or f'{kafka.names.events} at {kafka.broker}'}."]
    if left_out:
        sent.append(f"{left_out:,} row(s) were left out, because webhooks have brought the sales of those hours.")
    print(paragraphs(*read, sent))
