"""The AsyncAPI description of the topics that other programs use, made from the types."""

from importlib.metadata import version
from typing import Any, get_args

import msgspec

from restock.bus.connection import Names
from restock.contract.decisions import Rejection, ReorderPoint
from restock.contract.events import Event
from restock.runtime.streams import KEPT

_EVENTS = (
    "Every input, keyed by SKU. A record with another key, or none, is passed on to its SKU's partition. "
    "The value is JSON, bare or in Confluent's framing: a zero byte and a four-byte schema id come first."
)
_COMMITTED = "Written in transactions: set `isolation.level=read_committed`."


def asyncapi() -> dict[str, Any]:
    names = Names("restock")
    topics: dict[str, tuple[str, str, tuple[type, ...]]] = {
        "events": (names.events, _EVENTS, get_args(Event)),
        **{
            kind.stream: (topic, f"{kind.description} {_COMMITTED}", (kind.type,))
            for kind, topic in zip(KEPT, names.decisions, strict=True)
        },
        "points": (names.points, f"Compacted, and keyed as in Redis. {_COMMITTED}", (ReorderPoint,)),
        "rejected": (names.rejected, f"Input that was not used, with the cause. {_COMMITTED}", (Rejection,)),
    }
    kinds = [kind for *_, carried in topics.values() for kind in carried]
    payloads, schemas = msgspec.json.schema_components(kinds, ref_template="#/components/schemas/{name}")
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "restock",
            "version": version("restock"),
            "description": "The topics as the worker sees them. `--topic-prefix` replaces `restock` in their names.",
        },
        "defaultContentType": "application/json",
        "servers": {"local": {"host": "localhost:9092", "protocol": "kafka"}},
        "channels": {
            name: {
                "address": address,
                "description": description,
                "messages": {kind.__name__: {"$ref": f"#/components/messages/{kind.__name__}"} for kind in carried},
            }
            for name, (address, description, carried) in topics.items()
        },
        "operations": {
            name: {"action": "receive" if name == "events" else "send", "channel": {"$ref": f"#/channels/{name}"}}
            for name in topics
        },
        "components": {
            "messages": {
                kind.__name__: {"name": kind.__name__, "payload": payload}
                for kind, payload in zip(kinds, payloads, strict=True)
            },
            "schemas": schemas,
        },
    }
