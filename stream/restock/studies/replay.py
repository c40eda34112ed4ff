"""Runs the engine over a history, and writes what it found."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date, timedelta
from itertools import chain
from pathlib import Path

import numpy as np
from msgspec import Struct

from restock.contract.decisions import Anomaly, Rejection, ReorderPoint, Trigger, Withdrawal
from restock.contract.errors import InputError
from restock.contract.events import Batch, Tick
from restock.demand.forecast import in_parts
from restock.engine.calendar import Calendar
from restock.engine.shard import Engine
from restock.files.history import History
from restock.files.output import for_excel, structs_to_csv, write_files
from restock.report.file_names import report_name
from restock.report.replay import replay_report
from restock.report.results import Results, order_sheets, pick_lists
from restock.views import warnings
from restock.views.budget import LeftOut, as_cut, within_budget
from restock.views.open_supply import Overdue, ProbablyArrived, overdue, probably_arrived
from restock.views.order_list import OrderLine, order_lines
from restock.views.points import points
from restock.views.prospects import prospects
from restock.views.surplus import Surplus, surplus
from restock.views.transfers import TransferLine, share

FORECAST_WEEKS, MOST_WEEKS = 8, 78


class WeeklyForecast(Struct, frozen=True, gc=False):
    """Expected sales in the seven days from `week`."""

    location: str
    sku: str
    week: date
    quantity: float


def replay(
    history: History,
    advance: Callable[[int], None] = lambda events: None,
    weeks: int = FORECAST_WEEKS,
    budget: float | None = None,
) -> Results:
    """Run a new engine over the history, and forecast `weeks` ahead.

    `advance` gets each batch's size, for a progress bar.
    """
    if not 1 <= weeks <= MOST_WEEKS:
        raise InputError(f"--weeks must be from 1 to {MOST_WEEKS}, not {weeks}")
    settings, reading, calendar = history.settings, history.reading, Calendar(history.settings)
    engine, ends = Engine(settings), min(max(entry.arrival for _, entry in history.entries), history.now)
    if all(history.today.toordinal() > calendar.today(ends, zone) for zone in calendar.zones):
        engine.plan_from(history.today, since=ends)
    triggers, withdrawals, anomalies, rejected = [], [], [], list(reading.rejected)
    for batch in chain(history.batches(), _last_checks(engine, calendar)):
        outcome = engine.apply(batch)
        triggers += outcome.triggers
        withdrawals += outcome.withdrawals
        anomalies += outcome.anomalies
        rejected += [history.rejection(*refusal) for refusal in outcome.rejected]
        advance(len(batch.events))
    assert engine.clock is not None
    rows, opens = np.arange(len(engine.series)), calendar.open_period(engine.clock)
    ahead, transfers = share(prospects(engine))
    orders, left_out = order_lines(ahead), list[LeftOut]()
    if budget is not None:
        orders, left_out = within_budget(orders, {each.standing.key: each.standing for each in ahead}, budget)
        ahead = as_cut(ahead, left_out)
    skipped = max(calendar.period_of(history.today) - opens, 0)
    days = skipped * settings.period_days + 7 * max(weeks, FORECAST_WEEKS)
    forecasts = [(each.mean, each.family) for each in (engine.forecast(part, days) for part in in_parts(rows, days))]
    return Results(
        sources=reading.sources,
        settings=settings,
        sales_span=(history.sales["date"][0], history.sales["date"][-1]) if history.sales.height else None,
        notes=reading.notes,
        warnings=reading.warnings,
        rejected=sorted(rejected, key=lambda rejection: (reading.files.index(rejection.source), rejection.line)),
        triggers=triggers,
        anomalies=anomalies,
        withdrawals=withdrawals,
        orders=orders,
        budget=budget,
        left_out=left_out,
        transfers=transfers,
        running_out=warnings.running_out(ahead),
        held_back=warnings.held_back(ahead),
        expiring=warnings.expiring(ahead),
        prospects={each.standing.key: each for each in ahead},
        overdue=overdue(engine),
        probably_arrived=probably_arrived(engine),
        surplus=surplus(engine),
        items=[engine.item(row) for row in range(len(rows))],
        points=points(engine),
        past=engine.past(rows),
        families=np.concatenate([families for _, families in forecasts]),
        forecast_start=calendar.first_day(opens),
        forecast=np.concatenate([means for means, _ in forecasts]),
        periods_skipped=skipped,
        weeks=weeks,
    )


def _last_checks(engine: Engine, calendar: Calendar) -> Iterator[Batch]:
    """Let the seconds pass for which a warehouse waits after its stores' counts, unless that would end the day."""
    while engine.clock is not None and engine.next_turn < calendar.next_turn(engine.clock):
        yield Batch([Tick()], [engine.next_turn], [0])


def tables(results: Results) -> dict[str, tuple[type[Struct], Sequence[Struct]]]:
    """Each table's name, its kind of row, and its rows."""
    return {
        "reorder_points": (ReorderPoint, sorted(results.points, key=lambda point: (point.location, point.sku))),
        "order_now": (OrderLine, results.orders),
        "transfer_now": (TransferLine, results.transfers),
        "left_out": (LeftOut, results.left_out),
        "running_out": (warnings.RunningOut, results.running_out),
        "held_back": (warnings.HeldBack, results.held_back),
        "expiring": (warnings.Expiring, results.expiring),
        "reorders": (Trigger, results.triggers),
        "withdrawals": (Withdrawal, results.withdrawals),
        "anomalies": (Anomaly, results.anomalies),
        "forecast": (WeeklyForecast, _weekly_forecast(results)),
        "overdue": (Overdue, results.overdue),
        "probably_arrived": (ProbablyArrived, results.probably_arrived),
        "overstock": (Surplus, results.surplus),
        "rejected": (Rejection, results.rejected),
    }


def write_results(results: Results, folder: Path, excel: bool = False) -> Path:
    """Return the report's path. `excel` is not the default, as a program would read its mark as part of a header."""
    report = report_name(folder, "replay")
    files = {f"{name}.csv": structs_to_csv(*table) for name, table in tables(results).items()}
    if excel:
        files = {name: for_excel(content) for name, content in files.items()}
    files |= {"order_now.xlsx": order_sheets(results.orders), report: replay_report(results).encode()}
    files["pick_lists.xlsx"] = pick_lists(results.transfers)
    write_files(folder, files, results.sources.paths())
    return folder / report


def _weekly_forecast(results: Results) -> list[WeeklyForecast]:
    period_days, skipped = results.settings.period_days, results.periods_skipped
    weeks = [results.forecast_start + timedelta(skipped * period_days + 7 * n) for n in range(results.weeks)]
    ahead = results.forecast[:, skipped : skipped + 7 * results.weeks // period_days]
    totals = ahead.reshape(len(results.points), results.weeks, -1).sum(axis=2).round(3).tolist()
    series = sorted(zip(((point.location, point.sku) for point in results.points), totals, strict=True))
    return [
        WeeklyForecast(*key, week, quantity)
        for key, quantities in series
        for week, quantity in zip(weeks, quantities, strict=True)
    ]
