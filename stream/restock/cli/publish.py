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
    from restock.runtime import publishing
    from restock.tills.incoming import less_orders_placed

    with open_log(data, kafka, partitions, create=True) as log:
        with progress("Reading"):
            history = read_history(sources, remembered(log, settings, context))
            if isinstance(log, LocalLog):
                run_explained(log, settle_on(log, history.settings))
            history = run_explained(log, less_orders_placed(history, log))
            plan = run_explained(log, publishing.fit(history, log))
        with progress("Publishing", len(plan.sending)) as advance:
            run_explained(log, publishing.send(plan, log, advance))
        reading, rejected = history.reading, "the page, under Feeds" if data else kafka.names.rejected
        read = preamble("Read:", reading.notes, checks(reading.warnings, reading.rejected, rejected))
        where = data or f"{kafka.names.events} at {kafka.broker}"
        print(paragraphs(*read, [f"Sent {plan.used:,} events to {where}."]), flush=True)
        with progress("Waiting for the engine"):
            run_explained(log, publishing.follow_up(plan, log))
    if not plan.applied:
        runner = "server" if data else "worker"
        print(f"No {runner} has taken them all in yet. One will when it runs, and may reject some: see {rejected}.")
    print("\n".join(plan.summary()))
