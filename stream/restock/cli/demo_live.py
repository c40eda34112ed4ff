"""`restock demo --live`: a worker, a server and a trading shop, under a topic prefix that is removed afterwards."""

import asyncio
import os
import secrets
import signal
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from aiokafka.errors import KafkaError
from redis.asyncio import Redis
from redis.exceptions import RedisError

from restock.bus import cache, topics
from restock.bus.client import Client
from restock.bus.connection import Kafka
from restock.bus.log import KafkaLog
from restock.bus.purchasing import Purchasing
from restock.bus.views import RedisViews
from restock.contract.errors import InputError
from restock.runtime.read_model import ReadModel
from restock.runtime.sending import Sender, open_sender
from restock.studies.live_shop import AUTOMATIC, DELIVERY_SECONDS, LiveShop

_HOW_TO_START = "The live demo needs Kafka and Redis: `scripts/services start` or `docker compose up -d kafka redis`"


async def run(kafka: Kafka, redis_url: str, port: int) -> None:
    """Until interrupted."""
    kafka = replace(kafka, prefix=f"{kafka.prefix[:80]}-demo-{secrets.token_hex(3)}")
    demo = asyncio.create_task(_demo(kafka, redis_url, port))
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, lambda: demo.cancelling() or demo.cancel())
    with suppress(asyncio.CancelledError):
        await demo
    print("Stopped. The demo's topics and keys are removed.")


async def _demo(kafka: Kafka, redis_url: str, port: int) -> None:
    redis = cache.connect(redis_url)
    async with AsyncExitStack() as stack:
        stack.push_async_callback(redis.aclose)
        try:
            await redis.ping()
            async with kafka.explained(), kafka.admin() as admin:
                await topics.ensure_all(admin, kafka, None)
        except (RedisError, InputError) as error:
            raise InputError(f"{str(error).rstrip('.')}. {_HOW_TO_START}") from None
        stack.push_async_callback(_remove, kafka, redis)
        producer = await stack.enter_async_context(open_sender(KafkaLog(kafka)))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="restock-")))
        environment = _environment(kafka, redis_url) | {"RESTOCK_PORT": str(port)}
        ends = [await stack.enter_async_context(_command(name, environment, folder)) for name in ("worker", "serve")]
        purchasing = stack.enter_context(closing(Purchasing(folder / "purchasing.db")))
        trading = asyncio.create_task(_trade(kafka, producer, RedisViews(redis, kafka.prefix), purchasing, port))
        stack.push_async_callback(asyncio.wait, [trading])
        stack.callback(trading.cancel)
        done, _ = await asyncio.wait([trading, *ends], return_when=asyncio.FIRST_COMPLETED)
        async with kafka.explained():
            done.pop().result()


async def _trade(kafka: Kafka, producer: Sender, views: ReadModel, purchasing: Purchasing, port: int) -> None:
    print(f"Learning a grocer's history, under the topic prefix {kafka.prefix}. A first run also compiles.", flush=True)
    shop = LiveShop(now := datetime.now(UTC))
    await producer.send(*shop.history())
    await producer.send(shop.opening())
    while not (
        (freshness := (await views.shards()).freshness).complete
        and freshness.clock
        and freshness.clock > now - timedelta(hours=1)
    ):
        await asyncio.sleep(0.2)
    print(
        f"Open http://localhost:{port}. Ctrl-C stops the demo.\n"
        f"Three branches are selling. A purchasing system orders from “{AUTOMATIC}”; the rest is yours to approve.\n"
        f"Suppliers deliver {DELIVERY_SECONDS} seconds after an order.",
        flush=True,
    )
    try:
        await shop.trade(Client(KafkaLog(kafka), producer), views, purchasing)
    except* (KafkaError, RedisError, OSError) as errors:
        raise InputError(f"the shop lost Kafka or Redis: {errors.exceptions[0]!r}") from None


def _environment(kafka: Kafka, redis_url: str) -> dict[str, str]:
    """Without the settings, tokens and webhook secrets of any real installation."""
    options = {
        "BROKER": kafka.broker,
        "REDIS": redis_url,
        "TOPIC_PREFIX": kafka.prefix,
        "REPLICATION_FACTOR": kafka.replication,
        "KAFKA_PROTOCOL": kafka.protocol,
        "KAFKA_CA": kafka.ca_file,
        "KAFKA_CERT": kafka.cert_file,
        "KAFKA_MECHANISM": kafka.mechanism,
        "KAFKA_USERNAME": kafka.username,
        "KAFKA_PASSWORD": kafka.password,
    }
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("RESTOCK_")}
    return inherited | {f"RESTOCK_{name}": str(value) for name, value in options.items() if value}


@asynccontextmanager
async def _command(name: str, environment: dict[str, str], folder: Path) -> AsyncIterator[asyncio.Task[None]]:
    """Runs `restock NAME`, and gives a task that fails if it ends."""
    with (log := folder / f"{name}.log").open("w") as file:
        arguments = ("-c", "from restock.cli.main import main; main()", name)
        process = await asyncio.create_subprocess_exec(
            sys.executable, *arguments, env=environment, stdout=file, stderr=file
        )

    async def watch() -> None:
        await process.wait()
        said = log.read_text(errors="replace").strip().rpartition("\n")[2]
        raise InputError(f"the demo's `restock {name}` ended: {said.removeprefix('restock: ')}")

    watching = asyncio.create_task(watch())
    try:
        yield watching
    finally:
        watching.cancel()
        with suppress(ProcessLookupError):
            process.terminate()
        await process.wait()


async def _remove(kafka: Kafka, redis: Redis) -> None:
    async with kafka.explained(), kafka.admin() as admin:
        names = await topics.partition_counts(admin)
        await admin.delete_topics([name for name in names if name.startswith(f"{kafka.prefix}.")])
    with suppress(RedisError):
        if keys := [key async for key in redis.scan_iter(f"{kafka.prefix}:*", 10_000)]:
            await redis.unlink(*keys)
