"""`restock rebuild`."""

import sys
from typing import TYPE_CHECKING

from restock.cli.kafka import Partitions, run_quietly, with_kafka
from restock.cli.options import with_settings
from restock.contract.settings import Settings

if TYPE_CHECKING:
    from restock.bus.connection import Kafka


@with_settings
@with_kafka
def rebuild(kafka: "Kafka", settings: Settings, partitions: Partitions = None) -> None:
    """With the workers stopped, learn beliefs afresh from the events topic. Stock, orders and triggers carry over."""
    from restock.worker import rebuild as job

    done = run_quietly(job.rebuild(kafka, settings, partitions, lambda step: print(step, file=sys.stderr)))
    print(
        f"Rebuilt {done.series:,} series in {done.partitions} shard(s) from {done.events:,} events, "
        f"by {settings.period}, with the {settings.model} model."
    )
    if done.strays:
        print(f"Left out {done.strays:,} sale(s) dated months before all the rest.")
    print("Start the workers with the same settings.")
