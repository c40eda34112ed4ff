"""`restock outlook`."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
from typer import Option

from restock.cli.history import with_sources
from restock.cli.options import Out, with_settings
from restock.contract.settings import Settings
from restock.files.sources import Sources
from restock.planning.extra import require_numpyro


@with_settings
@with_sources
def outlook(
    sources: Sources,
    settings: Settings,
    months: Annotated[int, Option(metavar="N", help="How many months ahead.")] = 12,
    out: Out = Path("restock-out"),
    holdout: Annotated[int, Option(metavar="N", help="Also score the last N months, unseen.")] = 0,
    count: Annotated[Literal["units", "orders"], Option(help="Orders are distinct tickets.")] = "units",
    category: Annotated[str | None, Option(help="Count only this category.")] = None,
    sku: Annotated[str | None, Option(help="Count only this SKU.")] = None,
    seed: Annotated[int, Option(min=0, max=2**32, help="The same seed gives the same outlook.")] = 0,
    draws: Annotated[int, Option(min=10, max=20_000, help="From each of four chains.")] = 500,
) -> None:
    """Forecast monthly demand at each location, with a 5–95% band."""
    require_numpyro()

    from restock.cli.progress import progress
    from restock.files.history import read_history
    from restock.planning import outlook as planning
    from restock.planning.counting import count_months
    from restock.planning.outlook_report import REPORT, outlook_summary, write_outlook
    from restock.planning.sampling import CHAINS

    with progress("Reading"):
        sources = msgspec.structs.replace(sources, tickets=count == "orders")
        history = read_history(sources, settings, follow_period=True, allow_monthly=True)
        counted, left_out = count_months(history, count, category, sku)
    with progress("Sampling", CHAINS * (2 if holdout else 1)) as advance:
        result = planning.outlook(counted, months, holdout=holdout, seed=seed, draws=draws, advance=advance)
    what = f"{count} of {category or sku}" if category or sku else count
    write_outlook(result, what, history.reading, left_out, out)
    print(outlook_summary(result, what, history.reading, left_out))
    print(f"\nThe report is {out / REPORT}, and outlook.csv is beside it.")
