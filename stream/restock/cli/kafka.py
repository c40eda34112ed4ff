"""Options of the commands that use Kafka."""

import os
from collections.abc import Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from typer import Option

from restock.cli.options import DEFAULT_BROKER, Broker, option_group

if TYPE_CHECKING:
    from restock.bus.connection import Kafka
    from restock.runtime.log import Log

_Result = TypeVar("_Result")
Partitions = Annotated[
    int | None,
    Option(envvar="RESTOCK_PARTITIONS", min=1, help="Of the events topic. Default: as it is, or 1 for a new one."),
]


def _option(name: str, help: str, **limits: Any) -> Any:
    return Option(envvar=f"RESTOCK_{name.upper()}", help=help, rich_help_panel="Kafka", **limits)


def read_kafka(
    broker: Broker = DEFAULT_BROKER,
    topic_prefix: Annotated[str, _option("topic_prefix", "Starts every topic's name and Redis key.")] = "restock",
    replication_factor: Annotated[
        int | None, _option("replication_factor", "For new topics. Default: 3, or every broker if fewer.", min=1)
    ] = None,
    kafka_protocol: Annotated[
        Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] | None,
        _option("kafka_protocol", "Default: SASL_SSL with a user name, SSL with a certificate, else PLAINTEXT."),
    ] = None,
    kafka_ca: Annotated[Path | None, _option("kafka_ca", "PEM authorities to trust. Default: the system's.")] = None,
    kafka_cert: Annotated[Path | None, _option("kafka_cert", "A client certificate and its key, in PEM.")] = None,
    kafka_mechanism: Annotated[
        Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"], _option("kafka_mechanism", "For SASL.")
    ] = "PLAIN",
    kafka_username: Annotated[
        str | None, _option("kafka_username", "For SASL. The password is read from RESTOCK_KAFKA_PASSWORD.")
    ] = None,
) -> "Kafka":
    from restock.bus.connection import Kafka

    return Kafka(
        broker,
        topic_prefix,
        replication_factor,
        kafka_protocol or ("SASL_SSL" if kafka_username else "SSL" if kafka_ca or kafka_cert else "PLAINTEXT"),
        kafka_ca,
        kafka_cert,
        kafka_mechanism,
        kafka_username,
        os.environ.get("RESTOCK_KAFKA_PASSWORD"),
    )


with_kafka = option_group("kafka", read_kafka)


def run_quietly(work: Coroutine[Any, Any, _Result]) -> _Result:
    """Run without the Kafka client's own log, which would repeat for each attempt what the error says once."""
    import asyncio
    import logging

    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    return asyncio.run(work)


def run_explained(log: "Log", work: Coroutine[Any, Any, _Result]) -> _Result:
    """Run quietly, and turn a failure of the log into a message."""

    async def explained() -> _Result:
        async with log.explained():
            return await work

    return run_quietly(explained())
