"""Runs the engine over a history, and writes what it found."""

from collections.abc import Callable, Sequence
from datetime import date, timedelta
from pathlib import Path

import numpy as np
from msgspec import Struct

from restock.contract.decisions import Anomaly, Rejection, ReorderPoint, Trigger
from restock.engine.calendar import Calendar
from restock.engine.lists import Overdue, Surplus
from restock.engine.order_list import OrderLine
from restock.engine.shard import Engine
from restock.files.history import History
from restock.files.output import structs_to_csv, write_files
from restock.report.replay import replay_report
from restock.report.results import Results, order_sheets

FORECAST_WEEKS = 8


class WeeklyForecast(Struct, frozen=True, gc=False):
    """Expected sales in the seven days from `week`."""

    location: str
    sku: str
    week: date
    quantity: float


def replay(history: History, advance: Callable[[int], None] = lambda events: None) -> Results:
    """`advance` is told of each batch's size, for a progress bar."""
    settings, reading = history.settings, history.reading
    engine = Engine(settings)
    triggers, anomalies, rejected = [], [], list(reading.rejected)
    for batch in history.batches():
        outcome = engine.apply(batch)
        triggers += outcome.triggers
        anomalies += outcome.anomalies
        rejected += [history.rejection(*refusal) for refusal in outcome.rejected]
        advance(len(batch.events))
    assert engine.clock is not None
    calendar, rows = Calendar(settings), np.arange(len(engine.series))
    forecast = engine.forecast(rows, 7 * FORECAST_WEEKS)
    return Results(
        sources=reading.sources,
        settings=settings,
        sales_span=(history.sales["date"][0], history.sales["date"][-1]) if history.sales.height else None,
        notes=reading.notes,
        warnings=reading.warnings,
        rejected=sorted(rejected, key=lambda rejection: (reading.files.index(rejection.source), rejection.line)),
        triggers=triggers,
        anomalies=anomalies,
        orders=engine.order_list(),
        overdue=engine.overdue(),
        surplus=engine.surplus(),
        items=[engine.item(row) for row in range(len(rows))],
        points=engine.points(),
        past=engine.state.learner.recent.past(rows, engine.state.learner.window.open),
        families=forecast.family,
        forecast_start=calendar.first_day(calendar.open_period(engine.clock)),
        forecast=forecast.mean,
    )


def tables(results: Results) -> dict[str, tuple[type[Struct], Sequence[Struct]]]:
    """Each table's name, its kind of row, and its rows."""
    return {
        "reorder_points": (ReorderPoint, sorted(results.points, key=lambda point: (point.location, point.sku))),
        "order_now": (OrderLine, results.orders),
        "reorders": (Trigger, results.triggers),
        "anomalies": (Anomaly, results.anomalies),
        "forecast": (WeeklyForecast, _weekly_forecast(results)),
        "overdue": (Overdue, results.overdue),
        "overstock": (Surplus, results.surplus),
        "rejected": (Rejection, results.rejected),
    }


def write_results(results: Results, folder: Path) -> None:
    files = {f"{name}.csv": structs_to_csv(*table) for name, table in tables(results).items()}
    files |= {"order_now.xlsx": order_sheets(results.orders), "report.html": replay_report(results).encode()}
    write_files(folder, files, results.sources.paths())


def _weekly_forecast(results: Results) -> list[WeeklyForecast]:
    weeks = [results.forecast_start + timedelta(weeks=n) for n in range(FORECAST_WEEKS)]
    totals = results.forecast.reshape(len(results.points), FORECAST_WEEKS, -1).sum(axis=2).round(3).tolist()
    series = sorted(zip(((point.location, point.sku) for point in results.points), totals, strict=True))
    return [
        WeeklyForecast(*key, week, quantity)
        for key, quantities in series
        for week, quantity in zip(weeks, quantities, strict=True)
    ]
