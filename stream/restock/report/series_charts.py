"""One series' charts, for the report and for the planner's page."""

from datetime import date, timedelta

import numpy as np
from markupsafe import Markup

from restock.contract.arrays import Floats, Table
from restock.demand.distribution import Distribution
from restock.engine.recent import FLAGGED, INFORMED, OBSERVED
from restock.report.charts import Band, Bars, Layer, Line, Shade, time_chart

_PERIODS_AHEAD = {1: 14, 7: 8}


def sales_chart(
    sku: str, past: Table, family: int, opens: date, period_days: int, forecast: Floats, spike: float | None = None
) -> Markup:
    """`past` ends, and `forecast` starts, at the day `opens`. `spike` is what that period has sold, if it is one."""
    ahead = forecast[: _PERIODS_AHEAD[period_days]]
    dates = [opens + timedelta(n * period_days) for n in range(-len(past), len(ahead))]
    sold = past["sold"].astype(np.float64)
    observed, informed, flagged = (past["flags"] & flag > 0 for flag in (OBSERVED, INFORMED, FLAGGED))
    mean, variance = (np.expm1(past[name].astype(np.float64)) for name in ("log_mean", "log_variance"))
    predicted, judged = Distribution(mean, variance, np.full(len(past), family), informed), informed & (mean > 0)

    def behind(values: Floats | float, shown: np.ndarray, now: float | None = None) -> Floats:
        later = [np.nan if now is None else now, *[np.nan] * (len(ahead) - 1)]
        return np.concatenate([np.where(shown, values, np.nan), later])

    low, high = (behind(predicted.quantile(level), judged) for level in (0.05, 0.95))
    layers: list[Layer] = [
        Shade("closed or out of stock", behind(1, ~observed & judged)),
        Band("expected, 9 times in 10", low, high),
        Bars("sold", behind(sold, ~flagged & (sold > 0))),
        Shade("", behind(1, flagged, spike), "alert"),
        Bars("anomaly", behind(sold, flagged, spike), "alert"),
        Line("forecast", np.concatenate([np.full(len(past), np.nan), ahead])),
    ]
    return time_chart(f"Sales of {sku} against what was expected", dates, layers)


def stock_chart(
    sku: str,
    today: date,
    daily: Floats,
    on_hand: float,
    point: float,
    arriving: list[tuple[float, float]],
    advised: tuple[float, float] | None,
) -> Markup:
    """Stock at the start of each day, as `daily` is sold. Deliveries are pairs of days from today and quantity."""
    stock = project(daily, on_hand, arriving)
    layers: list[Layer] = [
        Shade("out of stock", (stock <= 0).astype(np.float64), "alert"),
        Line("reorder point", np.full(len(daily), point), "third", dashed=True),
    ]
    if advised:
        layers.append(Line("with the advised order", project(daily, on_hand, [*arriving, advised]), "second", True))
    layers.append(Line("stock, with open orders", stock))
    return time_chart(f"Projected stock of {sku}", [today + timedelta(n) for n in range(len(daily))], layers)


def project(daily: Floats, on_hand: float, arriving: list[tuple[float, float]]) -> Floats:
    """Demand that finds no stock is lost, so it does not eat into the next delivery."""
    stock = []
    for day, demand in enumerate(daily.tolist()):
        on_hand += sum(quantity for days, quantity in arriving if round(days) == day)
        stock.append(on_hand)
        on_hand = max(on_hand - demand, 0.0)
    return np.array(stock)
