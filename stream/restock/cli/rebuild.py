"""`restock rebuild`."""

import sys
from typing import TYPE_CHECKING

from typer import Context

from restock.cli.home import Data, open_log, remembered
from restock.cli.kafka import Partitions, run_quietly, with_kafka
from restock.cli.options import with_settings
from restock.contract.settings import Settings

if TYPE_CHECKING:
    from restock.bus.connection import Kafka


@with_settings
@with_kafka
def rebuild(
    context: Context, kafka: "Kafka", settings: Settings, data: Data = None, partitions: Partitions = None
) -> None:
    """Learn beliefs afresh from the events. Stock, orders and triggers carry over. On Kafka, stop the workers first."""
    from restock.runtime import rebuild as job

    with open_log(data, kafka, partitions if data else None) as log:
        settings = remembered(log, settings, context)
        done = run_quietly(job.rebuild(log, settings, partitions, lambda step: print(step, file=sys.stderr)))
    print(
        f"Rebuilt {done.series:,} series in {done.partitions} shard(s) from {done.events:,} events, "
        f"by {settings.period}, with the {settings.model} model."
    )
    if done.strays:
        print(f"Left out {done.strays:,} sale(s) or other event(s) dated over a year before all the rest.")
    print("The server takes this up by itself." if data else "Start the workers with the same settings.")
