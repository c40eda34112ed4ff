"""`restock backup`, `restore` and `move`: what is done to a data folder as a whole."""

import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from restock.cli.kafka import Partitions, run_explained, with_kafka

if TYPE_CHECKING:
    from restock.bus.connection import Kafka

Folder = Annotated[Path, Option("--data", envvar="RESTOCK_DATA", metavar="DIR", help="The folder of `serve --data`.")]
File = Annotated[Path, Argument(metavar="FILE", help="The backup.")]


def backup(file: File, data: Folder) -> None:
    """Copy all that a data folder holds to one file. The server may be running."""
    from restock.local.backup import back_up
    from restock.local.log import LocalLog

    with closing(LocalLog(data)) as log:
        back_up(log, file)
    print(f"Backed up {data} to {file}. To bring it back: restock restore {file} --data NEW_FOLDER")


def restore(file: File, data: Folder) -> None:
    """Make a new data folder from a backup."""
    from restock.local import backup

    backup.restore(file, data)
    print(f"Restored {file} to {data}. Send what has happened since, above all the orders that were placed.")


@with_kafka
def move(kafka: "Kafka", data: Folder, partitions: Partitions = None) -> None:
    """Take a data folder to Kafka, with its stock, orders and triggers. Stop its server first."""
    from restock.bus import moving
    from restock.bus.log import KafkaLog
    from restock.contract.settings import Settings
    from restock.local.log import LocalLog
    from restock.runtime.rebuild import rebuild

    def say(step: str) -> None:
        print(step, file=sys.stderr)

    with closing(LocalLog(data)) as folder:
        settings, log = folder.settings() or Settings(), KafkaLog(kafka, 1)
        events = run_explained(log, moving.move(folder, log, say))
    print(f"Moved {events:,} events to {kafka.names.events} at {kafka.broker}. {data} takes no more.", flush=True)
    if partitions not in (None, 1):
        run_explained(log, rebuild(KafkaLog(kafka), settings, partitions, say))
    print(
        "Start `restock worker` and `restock serve` with no --data, and with the settings that the folder ran under: "
        f"--period {settings.period} --model {settings.model} --timezone {settings.timezone}, and your terms."
    )
