"""Faust as it comes, at least once: an agent that keeps a sum of quantities for each SKU in a table."""

import sys

import faust

broker, topic, group = sys.argv[1:]
app = faust.App(group, broker=f"kafka://{broker}", web_enabled=False, broker_commit_interval=1.0, topic_partitions=1)
sums = app.Table("sums", default=int)


@app.agent(app.topic(topic))
async def add(events):
    async for event in events:
        sums[event["sku"]] += event.get("quantity", 0)


faust.Worker(app, loglevel="warning").execute_from_commandline()
