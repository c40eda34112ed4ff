"""`restock simulate`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Option

from restock.cli.history import with_sources
from restock.cli.options import with_settings
from restock.cli.replay import Out
from restock.contract.errors import InputError
from restock.contract.settings import Settings
from restock.files.sources import Sources


@with_settings
@with_sources
def simulate(
    sources: Sources,
    settings: Settings,
    start: Annotated[datetime, Option(formats=["%Y-%m-%d"], metavar="DATE", help="The first day to play.")],
    out: Out = Path("restock-out"),
    curve: Annotated[bool, Option(help="Also play at other service levels, to chart stock against service.")] = True,
) -> None:
    """Play restock and two textbook rules against a simulated supplier, on your own sales."""
    from restock.cli.progress import progress
    from restock.files.history import read_history
    from restock.studies.simulation.comparison import compare, periods_to_play, summary, write_results
    from restock.studies.simulation.setup import prepare

    if sources.stock or sources.open_orders:
        raise InputError("simulate keeps its own stock and orders: leave out --stock and --open-orders")
    with progress("Learning from the sales before the start"):
        simulation = prepare(read_history(sources, settings, follow_period=True), start.date())
    with progress("Simulating", periods_to_play(simulation, curve)) as advance:
        results = compare(simulation, curve, advance)
    write_results(results, out, sources.paths())
    print(f"{summary(results)}\n\nThe report is {out / 'report.html'}, and the tables are beside it.")
