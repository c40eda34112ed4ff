"""What a route may use: annotate a parameter with `Using`, or with `Cached` for the read model."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated

from fastapi import Depends, Request

from restock.contract.settings import Settings
from restock.runtime.log import Log
from restock.runtime.read_model import ReadModel
from restock.tills.till import Till
from restock.web.publisher import Publisher
from restock.web.records.records import Records
from restock.web.refusals import Refusals


@dataclass(frozen=True)
class Services:
    log: Log
    views: ReadModel
    settings: Callable[[], Settings] = Settings
    """Gives the current settings, which a rebuild can change under a running server."""
    tills: Mapping[str, Till] = field(default_factory=dict)
    embedded: bool = False
    """The runner is in this process, so the page need not speak of workers."""
    settle_on: Callable[[Settings], Awaitable[None]] | None = None
    """Gives a home that has no events yet its settings. On Kafka the workers have their own."""
    loading: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held while files are loaded."""
    refusals: Refusals = field(default_factory=Refusals)

    @cached_property
    def publisher(self) -> Publisher:
        return Publisher(self.log)

    @cached_property
    def records(self) -> Records:
        return Records(self.log)


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


Using = Annotated[Services, Depends(_services)]


async def _views(services: Using) -> ReadModel:
    return services.views


Cached = Annotated[ReadModel, Depends(_views)]


async def _records(services: Using) -> Records:
    return services.records


Recorded = Annotated[Records, Depends(_records)]
