"""One series' charts, for the report and for the planner's page."""

from datetime import date, timedelta

import numpy as np
from markupsafe import Markup

from restock.contract.arrays import Floats, Table
from restock.engine.recent import FLAGGED, KNOWN, OBSERVED, ONE_OFF, expected
from restock.report.charts import Band, Bars, ChartLine, Layer, Shade, time_chart
from restock.supply.expected_stock import course
from restock.supply.standing import Standing

_PERIODS_AHEAD = {1: 14, 7: 8}


def sales_chart(
    sku: str, past: Table, family: int, opens: date, period_days: int, forecast: Floats, spike: float | None = None
) -> Markup:
    """`past` ends, and `forecast` starts, at the day `opens`. `spike` is what that period has sold, if it is one."""
    past, ahead = past[past["flags"] & KNOWN > 0], forecast[: _PERIODS_AHEAD[period_days]]
    dates = [opens + timedelta(n * period_days) for n in range(-len(past), len(ahead))]
    sold = past["sold"].astype(np.float64)
    observed, flagged, predicted = past["flags"] & OBSERVED > 0, past["flags"] & FLAGGED > 0, expected(past, family)
    one_off = past["flags"] & ONE_OFF > 0
    flagged &= ~one_off
    judged = predicted.informed & (predicted.mean > 0)

    def behind(values: Floats | float, shown: np.ndarray, now: float | None = None) -> Floats:
        later = [np.nan if now is None else now, *[np.nan] * (len(ahead) - 1)]
        return np.concatenate([np.where(shown, values, np.nan), later])

    low, high = (behind(predicted.quantile(level), judged) for level in (0.05, 0.95))
    layers: list[Layer] = [
        Shade("closed, sold out or unknown", behind(1, ~observed & judged & ~one_off)),
        Band("expected, 9 times in 10", low, high),
        Bars("sold", behind(sold, ~flagged & ~one_off & (sold > 0))),
        Bars("one-off", behind(sold, one_off), "second"),
        Shade("", behind(1, flagged, spike), "alert"),
        Bars("anomaly", behind(sold, flagged, spike), "alert"),
        ChartLine("forecast", np.concatenate([np.full(len(past), np.nan), ahead])),
    ]
    return time_chart(f"Sales of {sku} against what was expected", dates, layers)


def months_chart(sku: str, months: list[date], forecast: Floats, last_year: Floats) -> Markup:
    layers: list[Layer] = [Bars("sold a year before", last_year), ChartLine("forecast", forecast)]
    return time_chart(f"Forecast of {sku} by month", months, layers)


def stock_chart(standing: Standing, advised: float | None) -> Markup:
    """Stock at the start of each day, if nothing more is ordered and if `advised` is ordered now."""
    target, as_it_stands = standing.target, course(standing)
    best = course(standing, advised) if advised else as_it_stands
    days = min(max(round(2 * target["horizon"]), 21), len(as_it_stands.stock))
    layers: list[Layer] = [ChartLine("reorder point", np.full(days, target["reorder_point"]), "third", dashed=True)]
    if advised:
        layers.append(ChartLine("with the advised order", best.stock[:days], "second", dashed=True))
    # Further ahead, later orders will have come.
    gap = (best.short[:days] > 0) & (np.arange(days) < target["horizon"])
    layers = [Shade("out of stock", gap.astype(np.float64), "alert"), *layers]
    layers.append(ChartLine("stock, with open orders", as_it_stands.stock[:days]))
    return time_chart(f"Projected stock of {standing.item.sku}", [standing.date_in(n) for n in range(days)], layers)
