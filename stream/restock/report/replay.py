"""report.html: a replay for a planner's morning. What it draws is capped, so it opens at once at any size."""

from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from restock.contract.decisions import Anomaly, ReorderPoint
from restock.demand.distribution import Distribution
from restock.engine.order_list import OrderLine
from restock.report import summary
from restock.report.charts import Band, Bars, Layer, Line, Shade, time_chart
from restock.report.page import render
from restock.report.results import Results, by_supplier, order_value

CAPS = {"lines": 300, "charts": 60, "anomalies": 15, "sellers": 8, "points": 500, "table": 50, "notice": 10}
_RECENT_WEEKS = 8
_PERIODS_AHEAD = {"day": 14, "week": 8}


class Surprise(NamedTuple):
    anomaly: Anomaly
    sold: float
    """In the whole period, whereas a spike's `observed` stops at the sale that raised it."""
    worth: float | None
    """Of the difference from what was expected."""


class SupplierOrder(NamedTuple):
    supplier: str | None
    lines: list[OrderLine]
    size: int
    value: float | None
    order_on: date
    below_minimum: dict[str, float]


def replay_report(results: Results) -> str:
    rows = {(point.location, point.sku): row for row, point in enumerate(results.points)}
    prices = [item.price or item.unit_cost for item in results.items]
    surprises = _surprises(results, rows, prices)
    largest: dict[tuple[str, str], Surprise] = {}
    for surprise in surprises:
        largest.setdefault((surprise.anomaly.location, surprise.anomaly.sku), surprise)

    def chart(of: Anomaly | ReorderPoint | OrderLine) -> Markup:
        return _sales_chart(results, rows[of.location, of.sku])

    return render(
        "replay.html",
        results=results,
        caps=CAPS,
        scope=summary.scope(results),
        assumed=summary.assumed(results),
        warnings=summary.warnings(results),
        how_to_get_orders=summary.HOW_TO_GET_ORDERS,
        counted=results.counted,
        uncounted=results.uncounted(),
        names={key: results.items[row].name for key, row in rows.items()},
        several_locations=len({location for location, _ in rows}) > 1,
        orders=_supplier_orders(results),
        order_value=order_value(results.orders),
        order_charts={(line.location, line.sku): chart(line) for line in results.orders[: CAPS["charts"]]},
        costed=any(line.unit_cost is not None for line in results.orders),
        priced=any(prices),
        running_out=sum(line.stockout_chance > 0.5 for line in results.orders),
        recent_weeks=_RECENT_WEEKS,
        surprises=surprises,
        largest_surprises=list(largest.values()),
        points=sorted(results.points, key=lambda p: -p.daily_demand * (prices[rows[p.location, p.sku]] or 1)),
        selling=sum(point.status not in ("faded", "inactive") for point in results.points),
        chart=chart,
    )


def _supplier_orders(results: Results) -> list[SupplierOrder]:
    shown = set(results.orders[: CAPS["lines"]])
    return [
        SupplierOrder(
            supplier,
            [line for line in lines if line in shown],
            len(lines),
            order_value(lines),
            min(line.order_on for line in lines),
            {line.location: line.below_minimum for line in lines if line.below_minimum},
        )
        for supplier, lines in by_supplier(results.orders).items()
        if lines[0] in shown
    ]


def _surprises(results: Results, rows: dict[tuple[str, str], int], prices: list[float | None]) -> list[Surprise]:
    """Recent anomalies, most money first. A spike that was cancelled before its period closed is left out."""
    closed = {period.date: period for period in results.recent}
    since = results.forecast_start - timedelta(weeks=_RECENT_WEEKS)
    found = []
    for anomaly in results.anomalies:
        if anomaly.date >= since:
            row, period = rows[anomaly.location, anomaly.sku], closed.get(anomaly.date)
            sold = float(period.sold[row]) if period and row < len(period.sold) else anomaly.observed
            if anomaly.kind != "spike" or sold >= anomaly.observed:
                price = prices[row]
                found.append(Surprise(anomaly, sold, price and price * abs(sold - anomaly.expected)))
    return sorted(found, key=lambda each: -(each.worth or abs(each.sold - each.anomaly.expected)))


def _sales_chart(results: Results, row: int) -> Markup:
    periods = [period for period in results.recent if row < len(period.sold)]
    verdicts = [period.verdict for period in periods]
    sold = np.array([period.sold[row] for period in periods])
    observed = np.array([verdict.observed[row] for verdict in verdicts], dtype=bool)
    flagged = np.array([verdict.kind[row] != 0 for verdict in verdicts], dtype=bool)
    predicted = Distribution(
        np.array([verdict.predicted.mean[row] for verdict in verdicts], dtype=np.float64),
        np.array([verdict.predicted.variance[row] for verdict in verdicts], dtype=np.float64),
        np.array([verdict.predicted.family[row] for verdict in verdicts], dtype=np.int64),
        observed,
    )
    ahead = results.forecast[row, : _PERIODS_AHEAD[results.settings.period]]
    step = timedelta(results.settings.period_days)
    dates = [results.forecast_start + n * step for n in range(-len(periods), len(ahead))]

    def past(values: np.ndarray, shown: np.ndarray) -> np.ndarray:
        return np.concatenate([np.where(shown, values, np.nan), np.full(len(ahead), np.nan)])

    judged = np.array([verdict.predicted.informed[row] for verdict in verdicts], dtype=bool) & (predicted.mean > 0)
    layers: list[Layer] = [
        Shade("closed or out of stock", past(np.ones(len(sold)), ~observed & judged)),
        Band("expected, 9 times in 10", past(predicted.quantile(0.05), judged), past(predicted.quantile(0.95), judged)),
        Bars("sold", past(sold, ~flagged & (sold > 0))),
        Shade("", past(np.ones(len(sold)), flagged), "alert"),
        Bars("anomaly", past(sold, flagged), "alert"),
        Line("forecast", np.concatenate([np.full(len(periods), np.nan), ahead])),
    ]
    return time_chart(f"Sales of {results.points[row].sku} against what was expected", dates, layers)
