"""`restock demo`."""

from datetime import UTC, datetime
from pathlib import Path

from restock.cli.options import with_settings
from restock.cli.replay import Out, run_replay
from restock.contract.settings import Settings


@with_settings
def demo(settings: Settings, out: Out = Path("restock-demo")) -> None:
    """Replay a generated shop, to see what restock does."""
    from restock.studies.shop import write_shop

    sources = write_shop(out / "shop", datetime.now(UTC).date())
    run_replay(sources, settings, out)
    print(f"The shop's own files are in {out / 'shop'}: models for yours.")
