"""`restock demo`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from restock.cli.kafka import run_quietly, with_kafka
from restock.cli.options import DEFAULT_REDIS, Out, Redis, with_settings
from restock.cli.replay import run_replay
from restock.contract.settings import Settings

if TYPE_CHECKING:
    from restock.bus.connection import Kafka


@with_settings
@with_kafka
def demo(
    kafka: "Kafka",
    settings: Settings,
    out: Out = Path("restock-demo"),
    live: Annotated[bool, Option("--live", help="Trade through Kafka and Redis, and serve the page.")] = False,
    redis: Redis = DEFAULT_REDIS,
    port: Annotated[int, Option(envvar="RESTOCK_PORT", min=1, max=65535, help="For the live page.")] = 8000,
) -> None:
    """Replay a generated shop or, with --live, watch one trade."""
    if live:
        from restock.cli.demo_live import run

        if settings != Settings():
            print("The live demo has its own settings, and does not use yours.")
        return run_quietly(run(kafka, redis, port))
    from restock.studies.shop import write_shop

    sources = write_shop(out / "shop", datetime.now(UTC).date())
    run_replay(sources, settings, out)
    print(f"The shop's own files are in {out / 'shop'}: models for yours.")
