"""`restock backtest`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from restock.cli.history import with_sources
from restock.cli.options import Start, with_settings
from restock.contract.settings import Settings
from restock.files.sources import Sources


@with_settings
@with_sources
def backtest(
    sources: Sources,
    settings: Settings,
    start: Start = None,
    every: Annotated[
        int | None, Option(min=1, metavar="N", help="Periods between origins. Default: the horizon.")
    ] = None,
    horizon: Annotated[int | None, Option(min=1, metavar="N", help="Periods in a forecast. Default: a week.")] = None,
    known_ahead: Annotated[str, Option(metavar="price,promo", help="Columns that a forecast may see ahead.")] = "",
    forecasts: Annotated[Path | None, Option(metavar="FILE", help="Write every forecast to this CSV file.")] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The folder for backtest.html. Default: beside FILE, or restock-out.")
    ] = None,
) -> None:
    """Forecast a history again and again from its own past, and score that beside two simple rules."""
    from restock.cli.progress import progress
    from restock.engine.shard import Engine
    from restock.files.history import read_history
    from restock.files.output import to_csv, write_files
    from restock.report.backtest import Scored, backtest_report, summary
    from restock.report.page import count
    from restock.report.terminal import checks, paragraphs, preamble
    from restock.studies import backtest as study
    from restock.studies.scoring import outcomes, scores

    with progress("Reading"):
        history = read_history(sources, settings)
    when = study.schedule(history, start.date() if start else None, every, horizon)
    with progress("Forecasting", len(history)) as advance:
        table = study.backtest(Engine(settings), history, when, known_ahead.replace(",", " ").split(), advance)
    if forecasts:
        write_files(forecasts.parent, {forecasts.name: to_csv(table.columns, table.iter_rows())}, sources.paths())

    reading, tables = history.reading, outcomes(history, when, table)
    to_check = checks(reading.warnings, reading.rejected)
    read = preamble("Read:", reading.notes, to_check)
    if not (found := scores(tables)):
        nothing = "Nothing was scored: no series sold in a horizon four weeks or more after its first sale."
        return print(paragraphs(*read, [nothing]))
    scored = Scored(found, tables["restock"], count(when.horizon, settings.period))
    folder = out or (forecasts.parent if forecasts else Path("restock-out"))
    page = backtest_report(scored, [*to_check, *reading.notes])
    write_files(folder, {"backtest.html": page.encode()}, sources.paths())
    print(paragraphs(*read, summary(scored), [f"The calibration chart is in {folder / 'backtest.html'}."]))
