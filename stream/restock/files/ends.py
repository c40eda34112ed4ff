"""What the engine must be told of a history's two ends, where a period is only partly in the files."""

from collections.abc import Iterable
from datetime import date, timedelta

import polars as pl

from restock.contract.events import MAX_QUANTITY, Closure, Event, Item
from restock.files.sales.days_covered import Span
from restock.files.sales.rows import net_sales

_SERIES = ["location", "sku"]


def days_missing(span: Span, opens: date) -> list[Closure]:
    """As closed days, they make a first week count for the days that it has.

    The week that `opens` last is left alone: it is forecast, and not yet learned.
    """
    return [
        Closure(location=location, start=str(day - timedelta(day.weekday())), end=str(day - timedelta(1)))
        for location, day in span.midweek_starts.items()
        if day < opens
    ]


def first_estimates(sales: pl.DataFrame, span: Span, opens: date, given: Iterable[Event]) -> list[Item]:
    """An expected demand for each series whose only sales are in the open period: their rate in it so far.

    The engine has learned nothing of such a series, and would take it for one that does not sell. What the planner has
    `given` stands.
    """
    is_open, is_sold = pl.col("date") >= opens, pl.col("quantity") > 0
    sold = net_sales(sales.filter(is_open), 7).group_by(_SERIES).agg(pl.col("quantity").sum()).filter(is_sold)
    if sold.is_empty():
        return []
    known = sales.lazy().filter(~is_open, pl.col("type") == "sale", is_sold).select(_SERIES).unique()
    new = sold.join(known.collect(engine="streaming"), on=_SERIES, how="anti")
    stated = {
        (item.location, item.sku)
        for item in given
        if isinstance(item, Item) and (item.expected_daily_demand is not None or item.replaces)
    }
    estimates, last_day = [], sales.select(pl.col("date").max()).item()
    for location, sku, quantity in sorted(new.select(*_SERIES, "quantity").rows()):
        if not stated & {(None, sku), (location, sku)}:
            days = (last_day - max(span.midweek_starts.get(location, opens), opens)).days + 1
            rate = quantity / max(days, span.row_days)
            estimates.append(Item(location=location, sku=sku, expected_daily_demand=min(round(rate, 6), MAX_QUANTITY)))
    return estimates
