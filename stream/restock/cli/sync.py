"""`restock sync`."""

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from restock.cli.home import Data, open_log
from restock.cli.kafka import Partitions, run_explained, run_quietly, with_kafka
from restock.contract.errors import InputError

if TYPE_CHECKING:
    from restock.bus.connection import Kafka
    from restock.tills.sync import Fetched


@with_kafka
def sync(
    vendor: Annotated[Literal["shopify", "square"], Argument(help="Its token is read from RESTOCK_VENDOR_….")],
    kafka: "Kafka",
    data: Data = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Keep the events in a file there, for replay.")] = None,
    since: Annotated[
        datetime | None,
        Option(formats=["%Y-%m-%d"], metavar="DATE", help="Default: two years ago, or just before the last sync."),
    ] = None,
    partitions: Partitions = None,
) -> None:
    """Fetch a shop's sales, catalogue and stock. Run it again to fill gaps: nothing counts twice."""
    from restock.cli.progress import progress
    from restock.tills.shopify_sync import ShopifyShop
    from restock.tills.square_sync import SquareShop
    from restock.tills.sync import Known, Shop, fetch
    from restock.tills.sync_targets import EVENTS_FILE, sync_folder, sync_log
    from restock.tills.variables import Variables

    if data and out:
        raise InputError("give --data or --out, not both")
    variables, known = Variables(os.environ, vendor.upper()), Known(vendor)
    shop: Shop = ShopifyShop(variables) if vendor == "shopify" else SquareShop(variables)
    with progress("Fetching") as advance:

        async def from_shop() -> "Fetched":
            return await fetch(shop, known, since and since.replace(tzinfo=UTC), advance)

        if out:
            fetched, target = run_quietly(sync_folder(out, known, from_shop)), str(out / EVENTS_FILE)
        else:
            with open_log(data, kafka, partitions, create=True) as log:
                fetched = run_explained(log, sync_log(log, known, from_shop))
            target = str(data or f"{kafka.names.events} at {kafka.broker}")
    print(_summary(fetched, target))


def _summary(fetched: "Fetched", target: str) -> str:
    from restock.contract.events import Count
    from restock.report.terminal import checks, paragraphs

    counts = sum(isinstance(event, Count) for event in fetched.stock)
    return paragraphs(
        [f"Fetched {fetched.orders:,} order(s) that have changed since {fetched.since:%Y-%m-%d}.", *fetched.remarks],
        [f"Check: {check}" for check in checks([], fetched.rejections)],
        [
            f"Added to {target}: {len(fetched.movements):,} sale(s) and return(s), "
            f"{len(fetched.items):,} item(s) and {counts:,} count(s)."
        ],
    )
