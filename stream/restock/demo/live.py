"""`restock demo --live`: restock's own commands and a trading shop, in a home that is removed afterwards."""

import asyncio
import os
import signal
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
from msgspec import Struct, json

from restock.bus.client import Client
from restock.bus.connection import Kafka
from restock.bus.log import KafkaLog
from restock.bus.purchasing import Purchasing
from restock.contract.decisions import ReorderPoint
from restock.contract.errors import InputError
from restock.demo.live_shop import AUTOMATIC, DELIVERY_SECONDS, LiveShop
from restock.demo.on_kafka import borrowed
from restock.local.log import LocalLog
from restock.runtime.log import Log
from restock.runtime.read_model import Freshness
from restock.runtime.sending import open_sender

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class _Points(Struct):
    items: list[ReorderPoint] = []
    freshness: Freshness | None = None


async def run(kafka: Kafka | None, redis_url: str, port: int) -> None:
    """Until interrupted. With no `kafka` it needs no servers."""
    demo, loop = asyncio.create_task(_demo(kafka, redis_url, port)), asyncio.get_running_loop()
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(lambda: demo.cancelling() or demo.cancel()))
    with suppress(asyncio.CancelledError):
        await demo
    print(f"Stopped. The demo's {'topics and keys are' if kafka else 'data is'} removed.")


async def _demo(kafka: Kafka | None, redis_url: str, port: int) -> None:
    # Without the settings, tokens and webhook secrets of any real installation.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RESTOCK_")}
    environment["RESTOCK_PORT"] = str(port)
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="restock-")))
        log: Log
        if kafka:
            kafka, variables = await stack.enter_async_context(borrowed(kafka, redis_url))
            log, commands, environment = KafkaLog(kafka), ["worker", "serve"], environment | variables
        else:
            log, commands = stack.enter_context(closing(LocalLog(folder / "shop", create=True))), ["serve"]
            environment["RESTOCK_DATA"] = str(folder / "shop")
        ends = [await stack.enter_async_context(_command(name, environment, folder)) for name in commands]
        trading = asyncio.create_task(_trade(log, folder, port))
        stack.push_async_callback(asyncio.wait, [trading])
        stack.callback(trading.cancel)
        done, _ = await asyncio.wait([trading, *ends], return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()


async def _trade(log: Log, folder: Path, port: int) -> None:
    print("Learning a grocer's history. A first run also compiles.", flush=True)
    async with open_sender(log) as sender, httpx.AsyncClient(trust_env=False) as http:

        async def read() -> _Points:
            """Empty while the server starts."""
            with suppress(httpx.HTTPError):
                answer = await http.get(f"http://127.0.0.1:{port}/reorder-points?limit=1000")
                return json.decode(answer.raise_for_status().content, type=_Points)
            return _Points()

        async def points() -> list[ReorderPoint]:
            return (await read()).items

        shop = LiveShop(now := datetime.now(UTC))
        await sender.send(*shop.history())
        await sender.send(shop.opening())
        while not ((fresh := (await read()).freshness) and fresh.clock and fresh.clock > now - timedelta(hours=1)):
            await asyncio.sleep(0.2)
        print(
            f"Open http://localhost:{port}. Ctrl-C stops the demo.\n"
            f"Three branches are selling. A purchasing system orders from “{AUTOMATIC}”; the rest is yours to order.\n"
            f"Suppliers deliver {DELIVERY_SECONDS} seconds after an order.",
            flush=True,
        )
        try:
            with closing(Purchasing(folder / "purchasing.db")) as purchasing:
                await shop.trade(Client(log, sender), points, purchasing)
        except* log.failures as errors:
            raise InputError(f"the shop lost {log.name}: {errors.exceptions[0]!r}") from None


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
