"""A backtest's scores, for the terminal and as a page."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from restock.report.charts import Bars, ChartLine, Tone, time_chart
from restock.report.page import count, day, number, render
from restock.report.terminal import table

_HEADER = ("forecast", "quantile loss", "WAPE", "MAPE", "RMSE", "MAE", "bias", "95% covers")
_TONES: tuple[Tone, ...] = ("main", "second", "third")


class ForecastScore(NamedTuple):
    name: str
    quantile_loss: float
    wape: float
    mape: float
    rmse: float
    mae: float
    bias: float
    coverage: dict[float, float]
    """For each quantile's level, the share of outcomes at or under it."""


@dataclass(frozen=True)
class Scored:
    scores: Sequence[ForecastScore]
    """restock's comes first."""
    forecasts: pl.DataFrame
    """restock's `origin`, `mean` and `actual`."""
    horizon: str


def headline(scored: Scored) -> str:
    origins, (ours, *others) = scored.forecasts["origin"], scored.scores
    best = min(others, key=lambda score: score.quantile_loss)
    text = f"{count(len(origins), 'forecast')} of {scored.horizon}, made from {day(origins[0])} to {day(origins[-1])}."
    if best.quantile_loss:
        change = ours.quantile_loss / best.quantile_loss - 1
        text += (
            f" The quantile loss is {abs(change):.0%} {'above' if change > 0 else 'below'} the {best.name} forecast's."
        )
    return text


def summary(scored: Scored) -> list[str]:
    return [headline(scored), "", *table([_HEADER, *_rows(scored)])]


def backtest_report(scored: Scored, notes: Sequence[str]) -> str:
    totals = scored.forecasts.group_by("origin").agg(pl.col("mean", "actual").sum()).sort("origin")
    layers: list[Bars | ChartLine] = [
        Bars("sold", totals["actual"].to_numpy()),
        ChartLine("forecast", totals["mean"].to_numpy()),
    ]
    return render(
        "backtest.html",
        headline=headline(scored),
        header=_HEADER,
        rows=_rows(scored),
        scores=scored.scores,
        calibration=_calibration(scored.scores),
        totals=time_chart("Sales and forecasts, all series together", totals["origin"].to_list(), layers),
        notes=notes,
    )


def _rows(scored: Scored) -> list[tuple[str, ...]]:
    return [
        (
            *(score.name, f"{score.quantile_loss:.4f}", f"{score.wape:.1%}", f"{score.mape:.1%}"),
            *(number(score.rmse), number(score.mae), f"{score.bias:+.1%}", f"{score.coverage[0.95]:.1%}"),
        )
        for score in scored.scores
    ]


def _calibration(scores: Sequence[ForecastScore]) -> str:
    """The calibration chart: coverage from 40% to 100%, against the quantile's level from 50% to 100%."""

    def path(coverage: dict[float, float]) -> str:
        places = [
            f"{2000 * level - 1000:.0f} {min(200 * (1 - share) / 0.6, 200):.0f}" for level, share in coverage.items()
        ]
        return "M" + "L".join(places) + "".join(f"M{place}m0 -3v6" for place in places)

    shapes = [{"label": "as promised", "style": "line muted dashed", "path": path({0.5: 0.5, 1.0: 1.0})}]
    for score, tone in zip(scores, _TONES, strict=True):
        shapes.append({"label": score.name, "style": f"line {tone}", "path": path(score.coverage)})
    ticks = [(2 * level - 100, f"{level}%") for level in range(50, 101, 10)]
    return render("time_chart.html", title="Calibration", shapes=shapes, levels=["100%", "70%", "40%"], ticks=ticks)
