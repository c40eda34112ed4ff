"""What a route may use: annotate a parameter with `Using`."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from redis.asyncio import Redis

from restock.bus.connection import Kafka
from restock.contract.settings import Settings
from restock.web.publisher import Publisher


@dataclass(frozen=True)
class Services:
    kafka: Kafka
    redis: Redis
    publisher: Publisher
    settings: Settings


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


Using = Annotated[Services, Depends(_services)]
