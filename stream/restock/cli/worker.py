"""`restock worker`."""

from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from restock.cli.kafka import Partitions, with_kafka
from restock.cli.options import DEFAULT_REDIS, Redis, with_settings
from restock.contract.settings import Settings

if TYPE_CHECKING:
    from restock.bus.connection import Kafka


@with_settings
@with_kafka
def worker(
    kafka: "Kafka",
    settings: Settings,
    redis: Redis = DEFAULT_REDIS,
    partitions: Partitions = None,
    metrics_port: Annotated[
        int | None,
        Option(
            "--metrics-port",
            "--port",
            envvar="RESTOCK_METRICS_PORT",
            min=1,
            max=65535,
            help="Serve /metrics, /health and /ready here.",
        ),
    ] = None,
    metrics_host: Annotated[str, Option(envvar="RESTOCK_METRICS_HOST", help="The address for those.")] = "127.0.0.1",
    session_seconds: Annotated[
        float, Option(envvar="RESTOCK_SESSION_SECONDS", min=1, help="How long a dead worker keeps its partitions.")
    ] = 10,
    snapshot_every: Annotated[
        int, Option(envvar="RESTOCK_SNAPSHOT_EVERY", min=1, help="Events that a restart may have to read again.")
    ] = 2_000_000,
) -> None:
    """Turn the events in Kafka into decisions in Kafka and reorder points in Redis, exactly once."""
    from restock.worker.config import Config
    from restock.worker.process import run

    raise Exit(
        run(Config(kafka, redis, settings, partitions, session_seconds, snapshot_every, metrics_host, metrics_port))
    )
