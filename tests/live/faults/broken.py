"""`restock` with one safeguard taken out, to show that the verifier notices. The first argument says which."""

import os
import sys

from restock.bus import producer
from restock.cli.main import main
from restock.runtime.streams import STATE


def without_fencing():
    producer.transactional_id = lambda kafka, partition: f"{kafka.prefix}-{partition}-{os.getpid()}"


def without_transactions():
    """Decisions go out at once, whether or not the offset is then committed."""
    send, opened = producer.send, []

    async def send_at_once(transactional, kafka, outbox):
        if not opened:
            manager = producer.open_producer(kafka)
            opened.append((manager, await manager.__aenter__()))
        states = {place: records for place, records in outbox.items() if place.stream == STATE}
        await send(opened[0][1], kafka, {place: outbox[place] for place in outbox.keys() - states.keys()})
        return await send(transactional, kafka, states)

    producer.send = send_at_once


if __name__ == "__main__":
    {"fencing": without_fencing, "transactions": without_transactions}[sys.argv.pop(1)]()
    main()
