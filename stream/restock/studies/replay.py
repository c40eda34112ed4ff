"""Runs the engine over a history, and writes what it found."""

from collections import deque
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

import numpy as np

from restock.contract.decisions import Anomaly, Rejection, ReorderPoint, Trigger
from restock.engine.calendar import Calendar
from restock.engine.lists import Overdue, Surplus
from restock.engine.order_list import OrderLine
from restock.engine.shard import ClosedPeriod, Engine
from restock.files.history import History
from restock.files.output import structs_to_csv, to_csv, write_files
from restock.report.replay import replay_report
from restock.report.results import Results, order_sheets

FORECAST_WEEKS = 8
_CHARTED_PERIODS = {"day": 84, "week": 78}


def replay(history: History, advance: Callable[[int], None] = lambda events: None) -> Results:
    """`advance` is told of each batch's size, for a progress bar."""
    settings, reading = history.settings, history.reading
    recent: deque[ClosedPeriod] = deque(maxlen=_CHARTED_PERIODS[settings.period])
    engine = Engine(settings, watch=recent.append)
    triggers, anomalies, rejected = [], [], list(reading.rejected)
    for batch in history.batches():
        outcome = engine.apply(batch)
        triggers += outcome.triggers
        anomalies += outcome.anomalies
        rejected += [history.rejection(*refusal) for refusal in outcome.rejected]
        advance(len(batch.events))
    assert engine.clock is not None
    calendar, rows = Calendar(settings), np.arange(len(engine.series))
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
        recent=list(recent),
        forecast_start=calendar.first_day(calendar.open_period(engine.clock)),
        forecast=engine.forecast(rows, 7 * FORECAST_WEEKS).mean,
    )


def write_results(results: Results, folder: Path) -> None:
    points = sorted(results.points, key=lambda point: (point.location, point.sku))
    files = {
        "reorder_points.csv": structs_to_csv(ReorderPoint, points),
        "order_now.csv": structs_to_csv(OrderLine, results.orders),
        "order_now.xlsx": order_sheets(results.orders),
        "reorders.csv": structs_to_csv(Trigger, results.triggers),
        "anomalies.csv": structs_to_csv(Anomaly, results.anomalies),
        "forecast.csv": _weekly_forecast(results),
        "overdue.csv": structs_to_csv(Overdue, results.overdue),
        "overstock.csv": structs_to_csv(Surplus, results.surplus),
        "rejected.csv": structs_to_csv(Rejection, results.rejected),
        "report.html": replay_report(results).encode(),
    }
    write_files(folder, files, results.sources.paths())


def _weekly_forecast(results: Results) -> bytes:
    """A week is the seven days from its date."""
    weeks = [results.forecast_start + timedelta(weeks=n) for n in range(FORECAST_WEEKS)]
    totals = results.forecast.reshape(len(results.points), FORECAST_WEEKS, -1).sum(axis=2).round(3).tolist()
    rows = [
        (point.location, point.sku, week, quantity)
        for point, quantities in zip(results.points, totals, strict=True)
        for week, quantity in zip(weeks, quantities, strict=True)
    ]
    return to_csv(("location", "sku", "week", "quantity"), sorted(rows))
