"""report.html: a replay for a planner's morning. What it draws is capped, so it opens at once at any size."""

from datetime import date
from typing import NamedTuple

from markupsafe import Markup

from restock.contract.decisions import Anomaly, ReorderPoint
from restock.engine.recent import Surprise, weigh
from restock.report import summary
from restock.report.assumptions import given_terms
from restock.report.page import render
from restock.report.results import Results, by_supplier, order_value
from restock.report.series_charts import sales_chart, stock_chart
from restock.views.order_list import OrderLine

CAPS = {
    "lines": 300,
    "charts": 60,
    "stock charts": 20,
    "anomalies": 15,
    "sellers": 8,
    "points": 500,
    "table": 50,
    "notice": 10,
}
_RECENT_WEEKS = 8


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
        row, opens, days = rows[of.location, of.sku], results.forecast_start, results.settings.period_days
        return sales_chart(of.sku, results.past[row], results.families[row], opens, days, results.forecast[row])

    ordering = {(line.location, line.sku): line.quantity for line in results.orders}
    charted = {
        (line.location, line.sku)
        for lines in (results.orders, results.running_out)
        for line in lines[: CAPS["stock charts"]]
    }
    return render(
        "replay.html",
        results=results,
        caps=CAPS,
        scope=summary.scope(results),
        assumed=summary.assumed(results),
        given=given_terms(results.items),
        warnings=summary.warnings(results),
        budget=summary.budget(results),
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
        stock_charts={key: stock_chart(results.prospects[key].standing, ordering.get(key)) for key in charted},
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
    """Recent anomalies, most money first."""
    found = []
    for anomaly in results.anomalies:
        if (days := (results.forecast_start - anomaly.date).days) <= 7 * _RECENT_WEEKS:
            row = rows[anomaly.location, anomaly.sku]
            if surprise := weigh(anomaly, results.past[row], days // results.settings.period_days, prices[row]):
                found.append(surprise)
    return sorted(found, key=lambda each: -(each.worth or abs(each.sold - each.anomaly.expected)))
