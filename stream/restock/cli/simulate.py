"""`restock simulate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from restock.cli.history import with_sources
from restock.cli.options import Out, Start, with_settings
from restock.contract.settings import Settings
from restock.files.sources import Sources


@with_settings
@with_sources
def simulate(
    sources: Sources,
    settings: Settings,
    start: Start = None,
    out: Out = Path("restock-out/simulation"),
    curve: Annotated[bool, Option(help="Also play at other service levels, to chart stock against service.")] = True,
) -> None:
    """Play restock and two textbook rules against a simulated supplier, on your own sales."""
    from restock.cli.progress import progress
    from restock.files.history import read_history
    from restock.studies.simulation.comparison import compare, periods_to_play
    from restock.studies.simulation.report import summary, write_results
    from restock.studies.simulation.setup import prepare

    with progress("Learning from the sales before the start"):
        history = read_history(sources, settings, follow_period=True)
        simulation, reading = prepare(history, start.date() if start else None), history.reading
    del history
    with progress("Simulating", periods_to_play(simulation, curve)) as advance:
        results = compare(simulation, curve, advance)
    report = write_results(results, reading, out)
    print(f"{summary(results, reading)}\n\nThe report is {report}, and the tables are beside it.")
