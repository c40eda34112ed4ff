"""Quix Streams, exactly once: a sum of quantities for each SKU, with no output but the changelog."""

import sys

from quixstreams import Application

broker, topic, group = sys.argv[1:]
app = Application(
    broker_address=broker,
    consumer_group=group,
    auto_offset_reset="earliest",
    processing_guarantee="exactly-once",
    commit_interval=1.0,
    loglevel="WARNING",
)


def add(event, state):
    state.set("sum", state.get("sum", 0) + event.get("quantity", 0))


app.dataframe(app.topic(topic)).update(add, stateful=True)
app.run()
