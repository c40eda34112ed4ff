"""`restock` with one safeguard taken out, to show that the verifier notices. The first argument says which."""

import os
import sys

from restock.bus.producer import open_producer
from restock.bus.records import Outbox
from restock.cli.kafka import read_kafka
from restock.cli.main import main
from restock.worker import owner


def without_fencing():
    owner.transactional_id = lambda kafka, partition: f"{kafka.prefix}-{partition}-{os.getpid()}"


def without_transactions():
    """Decisions go out at once, whether or not the offset is then committed."""
    send, opened = Outbox.send, []

    async def send_at_once(outbox, _):
        if not opened:
            manager = open_producer(read_kafka(os.environ["RESTOCK_BROKER"]))
            opened.append((manager, await manager.__aenter__()))
        await send(outbox, opened[0][1])

    Outbox.send = send_at_once


if __name__ == "__main__":
    {"fencing": without_fencing, "transactions": without_transactions}[sys.argv.pop(1)]()
    main()
