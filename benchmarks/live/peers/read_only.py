"""An aiokafka consumer that fetches records and does nothing with them."""

import asyncio
import gc
import sys

from aiokafka import AIOKafkaConsumer


async def main(broker, topic, group):
    # The same collector threshold and fetch sizes as restock's worker.
    gc.set_threshold(200_000)
    async with AIOKafkaConsumer(
        topic,
        bootstrap_servers=broker,
        group_id=group,
        auto_offset_reset="earliest",
        auto_commit_interval_ms=250,
        isolation_level="read_committed",
        max_partition_fetch_bytes=2 << 20,
    ) as consumer:
        while True:
            await consumer.getmany(timeout_ms=1000, max_records=4000)


asyncio.run(main(*sys.argv[1:]))
