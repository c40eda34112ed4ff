"""How to reach Kafka, and what things are called there."""

import asyncio
import random
import re
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from aiokafka import AIOKafkaClient, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from restock.contract.errors import InputError
from restock.runtime.records import Place
from restock.runtime.streams import KEPT

Protocol = Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"]
Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]
CONNECT_SECONDS = 30
REQUEST_SECONDS = 5
"""The time limit of a request. A broker that hangs answers nothing, so the client then asks the others who leads."""
_ADMIN_SECONDS = 10
"""Creating a topic takes longer than any other request."""
_GREETING_SECONDS = 0.3
"""How long to wait for one broker to answer before trying the next as well."""
_greetings: set[asyncio.Task[Any]] = set()


def _forget(greeting: asyncio.Task[Any]) -> None:
    _greetings.discard(greeting)
    if not greeting.cancelled():
        greeting.exception()


class Names:
    """Topics and consumer groups. Installations with different prefixes share nothing."""

    def __init__(self, prefix: str) -> None:
        self.events = f"{prefix}.events"
        self.decisions = [f"{prefix}.{kind.stream}" for kind in KEPT]
        self.rejected = f"{prefix}.rejected"
        self.points = f"{prefix}.reorder-points"
        self.state = f"{prefix}.state"
        self.handover = f"{prefix}.handover"
        self.shards = f"{prefix}.shards"
        """Stays empty. The workers' group hands out its partitions, and with each the shard of that number."""
        self.workers_group = f"{prefix}.workers"
        self.progress_group = f"{prefix}.progress"
        """Has no members. Its offsets on the events topic show the lag to any Kafka tool."""


@dataclass(frozen=True)
class Kafka:
    broker: str
    """HOST:PORT, or several with commas between."""
    prefix: str = "restock"
    replication: int | None = None
    """For new topics. By default three, or as many brokers as there are."""
    protocol: Protocol = "PLAINTEXT"
    ca_file: Path | None = None
    cert_file: Path | None = None
    """A client's certificate and key, in one PEM file."""
    mechanism: Mechanism = "PLAIN"
    username: str | None = None
    password: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not all(re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:]+\]):\d{1,5}", server) for server in self.servers):
            raise InputError("the broker must be given as HOST:PORT, or several with commas between")
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", self.prefix):
            raise InputError(f"the topic prefix {self.prefix!r} must be up to 100 letters, digits, dots, _ and -")
        if self.protocol.startswith("SASL") and not (self.username and self.password):
            raise InputError(f"{self.protocol} needs --kafka-username, and the password in RESTOCK_KAFKA_PASSWORD")
        if (self.ca_file or self.cert_file) and not self.protocol.endswith("SSL"):
            raise InputError(f"a certificate was given for Kafka, but {self.protocol} does not use TLS")

    @property
    def servers(self) -> list[str]:
        return [server.strip() for server in self.broker.split(",")]

    @cached_property
    def names(self) -> Names:
        return Names(self.prefix)

    def topic(self, stream: str) -> str:
        return f"{self.prefix}.{stream}"

    def locate(self, place: Place) -> TopicPartition:
        return TopicPartition(self.topic(place.stream), place.partition)

    @cached_property
    def tls(self) -> ssl.SSLContext | None:
        if not self.protocol.endswith("SSL"):
            return None
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.cert_file:
                context.load_cert_chain(self.cert_file)
        except OSError as error:
            raise InputError(f"cannot read the TLS files for Kafka: {error}") from None
        return context

    def client_options(self) -> dict[str, Any]:
        """Keyword arguments for any aiokafka client."""
        return {
            "bootstrap_servers": self.servers,
            "client_id": "restock",
            "request_timeout_ms": REQUEST_SECONDS * 1000,
            "security_protocol": self.protocol,
            "ssl_context": self.tls,
            "sasl_mechanism": self.mechanism,
            "sasl_plain_username": self.username,
            "sasl_plain_password": self.password,
        }

    async def options_to_start(self) -> dict[str, Any]:
        """As `client_options`, with just one broker that answers.

        Given them all, aiokafka waits out each that hangs.
        """
        options = self.client_options()
        if len(self.servers) == 1:
            return options

        async def greet(server: str) -> dict[str, Any]:
            client = AIOKafkaClient(**(own := options | {"bootstrap_servers": [server]}))
            try:
                await client.bootstrap()
            finally:
                await client.close()
            return own

        waiting, untried = set[asyncio.Task[dict[str, Any]]](), random.sample(self.servers, len(self.servers))
        while waiting or untried:
            if untried:
                waiting.add(greeting := asyncio.create_task(greet(untried.pop())))
                _greetings.add(greeting)  # A slow one must end by itself, or it leaves its connection open.
                greeting.add_done_callback(_forget)
            done, waiting = await asyncio.wait(waiting, timeout=_GREETING_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            if answered := next((each for each in done if not each.exception()), None):
                return answered.result()
        return options

    @asynccontextmanager
    async def admin(self) -> AsyncIterator[AIOKafkaAdminClient]:
        client = AIOKafkaAdminClient(**await self.options_to_start() | {"request_timeout_ms": _ADMIN_SECONDS * 1000})
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                await client.start()
            yield client
        finally:
            await client.close()

    @asynccontextmanager
    async def explained(self) -> AsyncIterator[None]:
        """Turn a failure to use Kafka into a message for whoever ran the command."""
        try:
            yield
        except (KafkaError, TimeoutError) as error:
            raise InputError(
                f"cannot use Kafka at {self.broker} over {self.protocol}: {str(error) or 'no answer'}. "
                "Check that it runs there, and the certificate, user name and password if it asks for them"
            ) from None
