"""An outlook as tables, a page and a summary for the terminal."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from restock.contract.decisions import Rejection
from restock.files.output import structs_to_csv, to_csv, write_files
from restock.files.reading import Reading
from restock.planning.outlook import Holdout, MonthlyOutlook
from restock.report.charts import Band, ChartLine, Layer, bar_chart, time_chart
from restock.report.page import count, number, render
from restock.report.terminal import checks, paragraphs, preamble, table

COLUMNS = ("location", "month", "mean", "q05", "q95")
HOLDOUT_COLUMNS = ("location", "month", "observed", "mean", "q05", "q95", "seasonal_naive")
REPORT = "outlook.html"
_PRINTED = 20


class _Figures(NamedTuple):
    """One location's line of the table, as text."""

    location: str
    months: str
    r_squared: str
    ahead: str
    scores: list[str]


def write_outlook(outlook: MonthlyOutlook, what: str, reading: Reading, left_out: Sequence[str], folder: Path) -> None:
    """`what` names the thing counted, such as "units"."""
    files = {
        "outlook.csv": to_csv(COLUMNS, outlook.rows()),
        "outlook_holdout.csv": to_csv(HOLDOUT_COLUMNS, holdout_rows(outlook)),
        "outlook_rejected.csv": structs_to_csv(Rejection, reading.rejected),
        REPORT: _page(outlook, what, reading, left_out).encode(),
    }
    write_files(folder, files, reading.sources.paths())


def outlook_summary(outlook: MonthlyOutlook, what: str, reading: Reading, left_out: Sequence[str]) -> str:
    largest = np.argsort(-outlook.prediction.mean[:, len(outlook.history) :].sum(axis=1), kind="stable")[:_PRINTED]
    figures = _figures(outlook)
    lines = table([_heads(outlook), *([*figures[row][:-1], *figures[row].scores] for row in largest)])
    lines += [f"… and {len(figures) - _PRINTED:,} smaller"] * (len(figures) > _PRINTED)
    return paragraphs(
        *preamble(_scope(outlook, what), reading.notes, _warnings(outlook, reading, left_out)),
        lines,
        [f"The fit converged: {outlook.diagnostics}.", *([_verdict(outlook.holdout)] if outlook.holdout else [])],
    )


def holdout_rows(outlook: MonthlyOutlook) -> list[tuple[object, ...]]:
    if not (held := outlook.holdout):
        return []
    values = np.stack([held.observed, *held.prediction, held.naive], axis=-1).round(2)
    return [
        (outlook.history.locations[row], held.dates[n], *values[row, n].tolist())
        for row, n in np.argwhere(~np.isnan(held.observed))
    ]


def _scope(outlook: MonthlyOutlook, what: str) -> str:
    history, dates = outlook.history, outlook.history.dates()
    return (
        f"Monthly {what} at {count(len(history.locations), 'location')}, {count(outlook.ahead, 'month')} ahead, "
        f"from the sales of {dates[0]:%B %Y} to {dates[-1]:%B %Y}."
    )


def _warnings(outlook: MonthlyOutlook, reading: Reading, left_out: Sequence[str]) -> list[str]:
    found = [*reading.warnings, *left_out]
    if len(outlook.history) < 24:
        found.append("With under two years of sales, season and trend are hard to tell apart.")
    return checks(found, reading.rejected, "outlook_rejected.csv")


def _verdict(held: Holdout) -> str:
    model, naive = held.errors()
    return (
        f"On the last {count(len(held.dates), 'month')}, unseen: error {_percent(model)}, against {_percent(naive)} "
        f"for seasonal naive. The 5–95% band held {_percent(held.coverage(), 0)} of them. That fit: {held.diagnostics}."
    )


def _percent(share: float, digits: int = 1) -> str:
    return "–" if np.isnan(share) else f"{share:.{digits}%}"


def _heads(outlook: MonthlyOutlook) -> list[str]:
    scores = ["Held-out error", "Seasonal naive", "In the band"] if outlook.holdout else []
    return ["Location", "Months", "R²", f"Next {count(outlook.ahead, 'month')}", *scores]


def _figures(outlook: MonthlyOutlook) -> list[_Figures]:
    history, held = outlook.history, outlook.holdout
    return [
        _Figures(
            location,
            str(np.count_nonzero(history.days[row])),
            f"{outlook.r_squared(row):.3f}".replace("nan", "–"),
            number(outlook.prediction.mean[row, len(history) :].sum()),
            [*map(_percent, held.errors(row)), _percent(held.coverage(row), 0)] if held else [],
        )
        for row, location in enumerate(history.locations)
    ]


def _page(outlook: MonthlyOutlook, what: str, reading: Reading, left_out: Sequence[str]) -> str:
    season = np.exp(outlook.draws.season).mean(axis=0)
    rows = outlook.rows()
    return render(
        "outlook.html",
        scope=_scope(outlook, what),
        warnings=_warnings(outlook, reading, left_out),
        notes=reading.notes,
        diagnostics=outlook.diagnostics,
        verdict=outlook.holdout and _verdict(outlook.holdout),
        total=sum(row[2] for row in rows),
        what=what,
        ahead=outlook.ahead,
        heads=_heads(outlook),
        locations=[
            {
                "figures": figures,
                "chart": _history_chart(outlook, row),
                "fit": _fit_points(outlook, row),
                "months": rows[row * outlook.ahead : (row + 1) * outlook.ahead],
            }
            for row, figures in enumerate(_figures(outlook))
        ],
        season=bar_chart(
            [
                (f"{date(2000, month, 1):%B}", index, f"{index:.2f}")
                for month, index in enumerate(season / season.mean(), 1)
            ]
        ),
    )


def _history_chart(outlook: MonthlyOutlook, row: int) -> Markup:
    history, (mean, low, high) = outlook.history, outlook.prediction
    dates = history.dates(outlook.ahead)
    future = np.where(np.arange(len(dates)) >= len(history), 1, np.nan)
    past = np.pad(np.where(history.days[row] > 0, 1, np.nan), (0, outlook.ahead), constant_values=np.nan)
    layers: list[Layer] = [
        Band("Fit, 5–95%", low[row] * past, high[row] * past, "second"),
        Band("Forecast, 5–95%", low[row] * future, high[row] * future),
        ChartLine("Observed", np.pad(history.counts[row], (0, outlook.ahead)) * past, "muted"),
        ChartLine("Forecast", mean[row] * future),
    ]
    if held := outlook.holdout:
        unseen = np.where(np.isnan(held.observed[row]), np.nan, held.prediction.mean[row])
        padded = np.pad(unseen, (len(history) - len(held.dates), outlook.ahead), constant_values=np.nan)
        layers.append(ChartLine("Forecast of the held-out months", padded, "third", dashed=True))
    return time_chart(f"History and forecast at {history.locations[row]}", dates, layers)


def _fit_points(outlook: MonthlyOutlook, row: int) -> dict[str, object]:
    """Predicted across and observed up, from 0 to 100 on one scale."""
    seen = np.flatnonzero(outlook.history.days[row])
    points = np.column_stack([outlook.prediction.mean[row, seen], outlook.history.counts[row, seen]])
    low, high = np.floor(points.min()), np.floor(points.max()) + 1
    return {"low": low, "high": high, "points": (100 * (points - low) / (high - low)).round(1).tolist()}
