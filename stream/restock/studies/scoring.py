"""How a backtest's forecasts did, beside two that need no model.

`naive` repeats the last horizon's total, and `textbook` is the mean of the last 13. Both add z standard deviations: of
the changes between totals, and of the totals. A series is scored from four weeks after its first sale, except where
the horizon holds a period out of stock, whose demand nobody knows.
"""

from datetime import date

import numpy as np
import polars as pl
from scipy import special

from restock.contract.arrays import Floats
from restock.files.history import History
from restock.report.backtest import ForecastScore
from restock.studies.backtest import LEVELS, Origins

_KEYS = ["location", "sku"]
_TOTALS = 13
_SETTLED_DAYS = 28


def outcomes(history: History, when: Origins, forecasts: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """For restock and each baseline, the forecasts that are scored, with their `actual`."""
    series = forecasts.select(_KEYS).unique(maintain_order=True).with_row_index("row")

    def period(day: date) -> int:
        return (day.toordinal() - 1) // when.period_days

    def placed(frame: pl.DataFrame) -> pl.DataFrame:
        number = (pl.col("date") - date(1, 1, 1)).dt.total_days() // when.period_days
        return frame.with_columns(pl.col(_KEYS).cast(pl.String), period=number).join(series, on=_KEYS)

    def grid(frame: pl.DataFrame, values: pl.Expr) -> Floats:
        inside, cells = frame.filter(pl.col("period").is_between(first, end - 1)), np.zeros((len(series), end - first))
        cells[inside["row"].to_numpy(), inside["period"].to_numpy() - first] = inside.select(values).to_series()
        return cells

    first, end = period(when.origins[0]) - _TOTALS * when.horizon, period(when.origins[-1]) + when.horizon
    sales = placed(history.actuals().filter(pl.col("quantity") > 0))
    sold, launch = grid(sales, pl.col("quantity")), np.full(len(series), end)
    np.minimum.at(launch, sales["row"].to_numpy(), sales["period"].to_numpy())
    launch += [
        location in history.midweek_starts and period(history.midweek_starts[location]) == launched
        for location, launched in zip(series["location"], launch, strict=True)
    ]  # A part of a week is no total for a baseline to go by.
    short = np.zeros(sold.shape)
    if "in_stock" in history.sales.columns:
        short = grid(placed(history.sales.filter(~pl.col("in_stock"))), ~pl.col("in_stock"))

    scored: dict[str, list[pl.DataFrame]] = {"restock": [], "textbook": [], "naive": []}
    for (origin,), table in forecasts.join(series, on=_KEYS, maintain_order="left").group_by(
        "origin", maintain_order=True
    ):
        assert isinstance(origin, date)
        at, rows = period(origin) - first, table["row"].to_numpy()
        age, ahead = period(origin) - launch[rows], slice(at, at + when.horizon)
        counted = (age * when.period_days >= _SETTLED_DAYS) & ~short[rows, ahead].any(1)
        rows, age = rows[counted], age[counted]
        table = table.filter(counted).with_columns(actual=sold[rows, ahead].sum(1))
        totals = sold[rows, at - _TOTALS * when.horizon : at].reshape(len(rows), _TOTALS, when.horizon).sum(2)
        past = np.ma.masked_array(totals, np.arange(_TOTALS)[::-1] * when.horizon >= age[:, None])
        scored["restock"].append(table)
        scored["textbook"].append(_normal(table, past.mean(1).filled(0), past.std(1, ddof=1).filled(0)))
        scored["naive"].append(
            _normal(table, totals[:, -1], np.sqrt(((past[:, 1:] - past[:, :-1]) ** 2).mean(1).filled(0)))
        )
    return {name: pl.concat(tables) for name, tables in scored.items()}


def scores(tables: dict[str, pl.DataFrame]) -> list[ForecastScore]:
    """Score each table of `outcomes`. There are no scores if nothing sold in the horizons that are scored."""
    return [score(name, table) for name, table in tables.items() if table["actual"].sum()]


def score(name: str, table: pl.DataFrame) -> ForecastScore:
    """Score one forecaster's table, in which something must have sold."""
    actual, quantiles, levels = table["actual"].to_numpy(), table[list(LEVELS)].to_numpy(), np.array([*LEVELS.values()])
    error, miss, sold = table["mean"].to_numpy() - actual, actual[:, None] - quantiles, actual.sum()
    return ForecastScore(
        name,
        quantile_loss=2 * np.maximum(levels * miss, (levels - 1) * miss).mean(1).sum() / sold,
        wape=np.abs(error).sum() / sold,
        mape=(np.abs(error[actual > 0]) / actual[actual > 0]).mean(),
        rmse=np.sqrt((error**2).mean()),
        mae=np.abs(error).mean(),
        bias=error.sum() / sold,
        coverage=dict(zip(LEVELS.values(), (miss <= 0).mean(0).tolist(), strict=True)),
    )


def _normal(table: pl.DataFrame, mean: Floats, deviation: Floats) -> pl.DataFrame:
    quantiles = {name: mean + special.ndtri(level) * deviation for name, level in LEVELS.items()}
    return table.with_columns(mean=mean, **quantiles)
