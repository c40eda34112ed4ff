"""`restock.replay`, `restock.backtest` and `restock.simulate`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Generic, Unpack

import polars as pl

from restock.api.frames import AnyPath, F, like, structs_to_frame
from restock.api.options import Options, read_day, read_options, warn
from restock.contract.decisions import Rejection
from restock.contract.errors import InputError
from restock.engine.shard import Engine
from restock.files.history import read_history
from restock.report.results import Results
from restock.report.summary import summary
from restock.studies import backtest as backtesting
from restock.studies import replay as replaying
from restock.studies.scoring import outcomes, scores
from restock.studies.simulation.comparison import compare
from restock.studies.simulation.scores import PolicyScore
from restock.studies.simulation.setup import prepare

_MEASURES = ("quantile_loss", "wape", "mape", "rmse", "mae", "bias")


@dataclass(frozen=True, repr=False)
class Replay(Generic[F]):
    """Each frame is the CSV file of the same name. Printing this gives the command's summary."""

    reorder_points: F
    order_now: F
    transfer_now: F
    left_out: F
    running_out: F
    held_back: F
    expiring: F
    reorders: F
    withdrawals: F
    anomalies: F
    forecast: F
    overdue: F
    probably_arrived: F
    overstock: F
    rejected: F
    _results: Results

    def write(self, folder: AnyPath) -> None:
        """Write what the command writes, report.html included."""
        replaying.write_results(self._results, Path(folder))

    def __repr__(self) -> str:
        return summary(self._results)


@dataclass(frozen=True)
class Backtest(Generic[F]):
    forecasts: F
    """`location`, `sku`, `origin`, and the `mean` and quantiles of the horizon's total."""
    scores: F
    """A row for restock and for each baseline. It is empty if nothing sold in the horizons that are scored."""
    rejected: F


@dataclass(frozen=True)
class Simulation(Generic[F]):
    summary: F
    """A row for each policy."""
    series: F
    """The same for each series."""
    curve: F
    """The same at other service levels, if asked for."""
    rejected: F


def replay(
    sales: F | AnyPath | Sequence[F | AnyPath],
    *,
    today: date | str | None = None,
    weeks: int = replaying.FORECAST_WEEKS,
    budget: float | None = None,
    **options: Unpack[Options],
) -> Replay[F]:
    """Run the engine over a sales history: reorder points, anomalies and, with `stock`, an order list."""
    history = read_history(*read_options(sales, options), follow_period=True, today=read_day(today, "today"))
    results = replaying.replay(history, weeks=weeks, budget=budget)
    warn(results.warnings, results.rejected)
    frames = {name: like(sales, structs_to_frame(*table)) for name, table in replaying.tables(results).items()}
    return Replay(**frames, _results=results)


def backtest(
    sales: F | AnyPath | Sequence[F | AnyPath],
    *,
    start: date | str | None = None,
    every: int | None = None,
    horizon: int | None = None,
    known_ahead: Collection[str] = (),
    **options: Unpack[Options],
) -> Backtest[F]:
    """Forecast `horizon` periods from `start`, and again after `every` periods, each time from the past alone."""
    if any(periods is not None and periods < 1 for periods in (every, horizon)):
        raise InputError("every and horizon must be at least 1")
    history = read_history(*read_options(sales, options))
    warn(history.reading.warnings, history.reading.rejected)
    when = backtesting.schedule(history, read_day(start), every, horizon)
    fields = known_ahead.replace(",", " ").split() if isinstance(known_ahead, str) else known_ahead
    forecasts = backtesting.backtest(Engine(history.settings), history, when, fields)
    scored = scores(outcomes(history, when, forecasts))
    table = pl.DataFrame(
        [(each.name, *(getattr(each, name) for name in _MEASURES), *each.coverage.values()) for each in scored],
        {"name": pl.String} | dict.fromkeys((*_MEASURES, *(f"under_{q}" for q in backtesting.LEVELS)), pl.Float64),
        orient="row",
    )
    frames = (forecasts, table, structs_to_frame(Rejection, history.reading.rejected))
    return Backtest(*(like(sales, frame) for frame in frames))


def simulate(
    sales: F | AnyPath | Sequence[F | AnyPath],
    *,
    start: date | str | None = None,
    curve: bool = False,
    **options: Unpack[Options],
) -> Simulation[F]:
    """Play restock and two textbook rules against a simulated supplier, from `start` to the end of the sales."""
    history = read_history(*read_options(sales, options), follow_period=True)
    warn(history.reading.warnings, history.reading.rejected)
    played = compare(prepare(history, read_day(start)), curve)
    keys = pl.DataFrame(played.case.keys, {"location": pl.String, "sku": pl.String}, orient="row")
    series = pl.concat(keys.hstack(structs_to_frame(PolicyScore, scores)) for scores in played.by_series.values())
    levels = pl.Series("service_level", [level for level, scores in played.curve.items() for _ in scores], pl.Float64)
    frames = (
        structs_to_frame(PolicyScore, played.scores.values()),
        series.sort("location", "sku", "policy"),
        structs_to_frame(PolicyScore, (each for scores in played.curve.values() for each in scores)).insert_column(
            0, levels
        ),
        structs_to_frame(Rejection, history.reading.rejected),
    )
    return Simulation(*(like(sales, frame) for frame in frames))
