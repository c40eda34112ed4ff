"""`restock serve`."""

import os
from typing import TYPE_CHECKING, Annotated

from typer import Option

from restock.cli.kafka import Partitions, with_kafka
from restock.cli.options import DEFAULT_REDIS, Redis, with_settings
from restock.contract.settings import Settings

if TYPE_CHECKING:
    from restock.bus.connection import Kafka


@with_settings
@with_kafka
def serve(
    kafka: "Kafka",
    settings: Settings,
    redis: Redis = DEFAULT_REDIS,
    partitions: Partitions = None,
    port: Annotated[int, Option(envvar="RESTOCK_PORT", min=1, max=65535, help="The port to listen on.")] = 8000,
    host: Annotated[
        str,
        Option(envvar="RESTOCK_HOST", help="Any but loopback needs RESTOCK_READ_TOKEN or RESTOCK_WRITE_TOKEN."),
    ] = "127.0.0.1",
) -> None:
    """Serve the HTTP API, the tills' webhooks and the planner's page."""
    from restock.bus import cache
    from restock.web.app import create_app
    from restock.web.publisher import Publisher
    from restock.web.security import Tokens
    from restock.web.server import run
    from restock.web.services import Services
    from restock.web.webhooks import configured_tills

    tokens = Tokens(os.environ.get("RESTOCK_READ_TOKEN"), os.environ.get("RESTOCK_WRITE_TOKEN"))
    services = Services(
        kafka, cache.connect(redis), Publisher(kafka, partitions), settings, configured_tills(os.environ)
    )
    run(create_app(services, tokens), host, port)
