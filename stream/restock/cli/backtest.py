"""`restock backtest`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Option

from restock.cli.history import with_sources
from restock.cli.options import with_settings
from restock.contract.settings import Settings
from restock.files.sources import Sources

_START = Option(formats=["%Y-%m-%d"], metavar="DATE", help="The first origin. Default: the last quarter of the sales.")


@with_settings
@with_sources
def backtest(
    sources: Sources,
    settings: Settings,
    start: Annotated[datetime | None, _START] = None,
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
    from restock.studies import backtest as study
    from restock.studies.scoring import outcomes, score

    with progress("Reading"):
        history = read_history(sources, settings)
    when = study.schedule(history, start.date() if start else None, every, horizon)
    with progress("Forecasting", len(history)) as advance:
        table = study.backtest(Engine(settings), history, when, known_ahead.replace(",", " ").split(), advance)
    if forecasts:
        write_files(forecasts.parent, {forecasts.name: to_csv(table.columns, table.iter_rows())}, sources.paths())

    warnings = list(history.reading.warnings)
    if rejected := history.reading.rejected:
        warnings.append(
            f"{count(len(rejected), 'row')} not used. The first is line {rejected[0].line}: {rejected[0].cause}."
        )
    tables = outcomes(history, when, table)
    if not tables["restock"]["actual"].sum():
        print(
            *warnings,
            "Nothing was scored: no series sold in a horizon four weeks or more after its first sale.",
            sep="\n",
        )
        return
    scores = [score(name, each) for name, each in tables.items()]
    scored = Scored(scores, tables["restock"], count(when.horizon, settings.period))
    folder = out or (forecasts.parent if forecasts else Path("restock-out"))
    page = backtest_report(scored, [*warnings, *history.reading.notes])
    write_files(folder, {"backtest.html": page.encode()}, sources.paths())
    print(*warnings, summary(scored), f"\nThe calibration chart is in {folder / 'backtest.html'}.", sep="\n")
