"""What a route may use: annotate a parameter with `Using`, or with `Cached` for the lists in Redis."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, Request
from redis.asyncio import Redis

from restock.bus.connection import Kafka
from restock.bus.views import Views
from restock.contract.settings import Settings
from restock.tills.till import Till
from restock.web.publisher import Publisher


@dataclass(frozen=True)
class Services:
    kafka: Kafka
    redis: Redis
    publisher: Publisher
    settings: Settings
    tills: Mapping[str, Till] = field(default_factory=dict)


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


Using = Annotated[Services, Depends(_services)]


async def _views(services: Using) -> Views:
    return Views(services.redis, services.kafka.prefix)


Cached = Annotated[Views, Depends(_views)]
