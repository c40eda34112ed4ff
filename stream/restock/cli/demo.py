"""`restock demo`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from restock.cli.kafka import run_quietly, with_kafka
from restock.cli.options import DEFAULT_REDIS, Out, Redis, with_settings
from restock.cli.replay import run_replay
from restock.contract.settings import Settings

if TYPE_CHECKING:
    from restock.bus.connection import Kafka


@with_settings
@with_kafka
def demo(
    context: Context,
    kafka: "Kafka",
    settings: Settings,
    out: Out = Path("restock-demo"),
    live: Annotated[bool, Option("--live", help="Serve the page while it trades. With --broker, on Kafka.")] = False,
    redis: Redis = DEFAULT_REDIS,
    port: Annotated[int, Option(envvar="RESTOCK_PORT", min=1, max=65535, help="For the live page.")] = 8000,
) -> None:
    """Replay a generated shop or, with --live, watch one trade."""
    if live:
        from restock.demo.live import run

        if settings != Settings():
            print("The live demo has its own settings, and does not use yours.")
        source = context.get_parameter_source("broker")
        return run_quietly(run(kafka if source and source.name != "DEFAULT" else None, redis, port))
    from restock.demo.shop import write_shop

    sources = write_shop(out / "shop", datetime.now(UTC).date())
    run_replay(sources, settings, out)
    print(f"The shop's own files are in {out / 'shop'}: models for yours.")
