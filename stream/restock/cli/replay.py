"""`restock replay`."""

from datetime import date, datetime
from pathlib import Path
from typing import Annotated

from typer import Option

from restock.cli.history import with_sources
from restock.cli.options import Out, with_settings
from restock.contract.settings import Settings
from restock.files.sources import Sources


@with_settings
@with_sources
def replay(
    sources: Sources,
    settings: Settings,
    out: Out = Path("restock-out"),
    today: Annotated[
        datetime | None,
        Option(
            formats=["%Y-%m-%d"],
            metavar="DATE",
            help="The morning to plan from. Default: the latest stock date, or else the day after the sales.",
        ),
    ] = None,
    weeks: Annotated[int, Option(min=1, max=78, help="How far forecast.csv reaches.")] = 8,
    budget: Annotated[
        float | None, Option(min=0, metavar="MONEY", help="Cut the order list to what saves most profit for this.")
    ] = None,
    excel: Annotated[
        bool, Option("--excel", envvar="RESTOCK_EXCEL", help="Mark the CSV files so that Excel shows their accents.")
    ] = False,
) -> None:
    """Run the engine over a sales history: reorder points, anomalies and, with --stock, an order list."""
    run_replay(sources, settings, out, today.date() if today else None, weeks, budget, excel)


def run_replay(
    sources: Sources,
    settings: Settings,
    out: Path,
    today: date | None = None,
    weeks: int = 8,
    budget: float | None = None,
    excel: bool = False,
) -> None:
    from restock.cli.progress import progress
    from restock.files.history import read_history
    from restock.report.summary import has_accents, summary
    from restock.studies import replay as study

    with progress("Reading"):
        history = read_history(sources, settings, follow_period=True, today=today)
    with progress("Replaying", len(history)) as advance:
        results = study.replay(history, advance, weeks, budget)
    del history
    with progress("Writing"):
        report = study.write_results(results, out, excel)
    print(f"{summary(results)}\n\nThe report is {report}, and the tables are beside it.")
    if not excel and has_accents(results):
        print("Some names have accents or other signs. To open the CSV files in Excel, add --excel.")
