"""The AsyncAPI and OpenAPI documents, for `scripts/schemas`."""

from typing import Any

from restock.bus import cache
from restock.bus.asyncapi import asyncapi
from restock.bus.connection import Kafka
from restock.bus.log import KafkaLog
from restock.bus.views import RedisViews
from restock.web.app import create_app
from restock.web.openapi_document import openapi
from restock.web.security import Tokens
from restock.web.services import Services


def documents() -> dict[str, dict[str, Any]]:
    """By path under schemas/. Nothing connects until it is used, so this needs no Kafka or Redis."""
    services = Services(KafkaLog(Kafka("localhost:9092")), RedisViews(cache.connect("redis://localhost"), "restock"))
    return {"asyncapi.json": asyncapi(), "openapi.json": openapi(create_app(services, Tokens()))}
