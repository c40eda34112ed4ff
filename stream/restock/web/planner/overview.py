"""The owner's screen: how it is going, week by week."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date, timedelta
from itertools import dropwhile
from typing import Annotated, NamedTuple, TypeVar

import numpy as np
from fastapi import APIRouter, Response
from fastapi import Query as Parameter
from markupsafe import Markup

from restock.report.charts import Bars, ChartLine, Tone, time_chart
from restock.report.page import money, number, percent
from restock.runtime.lists import LineEntry, RunningOutEntry
from restock.runtime.read_model import Query
from restock.views.figures import Waste, Week
from restock.web.planner.frame import Framed
from restock.web.records.figures import summed
from restock.web.services import Cached, Recorded

router = APIRouter(include_in_schema=False)
HEADLINE_WEEKS = 4
_Record = TypeVar("_Record")


class Measure(NamedTuple):
    title: str
    headline: str
    meaning: str
    chart: Markup | None


def fill_rate(week: Week) -> float | None:
    return week.sold / (week.sold + week.lost) if week.sold + week.lost > 0 else None


def accuracy(week: Week) -> float | None:
    return max(1 - week.error / week.judged, 0.0) if week.judged > 0 else None


@router.get("/overview")
async def overview(
    frame: Framed, views: Cached, records: Recorded, weeks: Annotated[int, Parameter(ge=4, le=260)] = 26
) -> Response:
    await records.require(records.figures, current=False)
    today, history, pulses = frame.today(), records.history, frame.shards.pulses
    since = _monday(today) - timedelta(weeks=weeks)
    trade, stock = history.weeks(since), history.stock(since, len(pulses))
    if pulses and len(parts := [pulse.stock for pulse in pulses if pulse.stock]) == len(pulses):
        stock[today] = summed(parts)
    stock = dict(dropwhile(lambda each: not each[1].value, stock.items())) or dict(list(stock.items())[-1:])
    days = history.waste(since)
    days = {day: each for day, each in days.items() if stock and day >= _monday(min(stock))}
    waste = {
        monday: summed([each for day, each in days.items() if _monday(day) == monday])
        for monday in sorted(set(map(_monday, days)))
    }
    lately = summed(list(trade.values())[-HEADLINE_WEEKS:]) if trade else Week(today, 0, 0, 0, 0, 0)
    wasted = summed(list(waste.values())[-HEADLINE_WEEKS:]) if waste else Waste(today, 0, 0)
    now = stock[max(stock)] if stock else None
    priced, costed = any(week.lost_value for week in trade.values()), any(each.value for each in waste.values())

    span = f"Last {HEADLINE_WEEKS} weeks"
    uncosted = f" It leaves out {now.uncosted:,} in stock with no cost." if now and now.uncosted else ""
    measures = [
        Measure(
            "Stock value",
            money(now.value if now else None),
            f"Now, at cost.{uncosted}",
            _chart("Stock value", stock, 1, lambda each: each.value),
        ),
        Measure(
            "Fill rate",
            percent(fill_rate(lately)),
            f"{span}: units sold, as a share of those sold and lost. It needs counts, to know when a shelf was empty.",
            _chart("Fill rate, %", trade, 7, lambda week: _in_percent(fill_rate(week)), "second", top=100),
        ),
        Measure(
            "Lost sales",
            money(lately.lost_value) if priced else f"{number(lately.lost)} units",
            f"{span}: an estimate, from the forecast for days on which the shelf was empty.",
            _chart("Lost sales", trade, 7, lambda week: week.lost_value if priced else week.lost, "alert", bars=True),
        ),
        Measure(
            "Waste",
            money(wasted.value) if costed else f"{number(wasted.units)} units",
            f"{span}: goods that expire, and were written off or missing at a count{', at cost' * costed}.",
            _chart("Waste", waste, 7, lambda each: each.value if costed else each.units, "third", bars=True),
        ),
        Measure(
            "Overstock",
            money(now.overstock if now else None),
            "Now, at cost: stock that no longer sells, or is over eight weeks' sales more than is needed.",
            _chart("Overstock", stock, 1, lambda each: each.overstock, "third"),
        ),
        Measure(
            "Forecast accuracy",
            percent(accuracy(lately)),
            f"{span}: 100% less the error in each item's weekly units. Each period is forecast just before it begins.",
            _chart("Forecast accuracy, %", trade, 7, lambda week: _in_percent(accuracy(week)), top=100),
        ),
    ]
    to_order, running_out = [(await views.counts(kind, [Query()]))[0] for kind in (LineEntry, RunningOutEntry)]
    return frame.show("overview", measures=measures, weeks=weeks, to_order=to_order, running_out=running_out)


def _monday(day: date) -> date:
    return day - timedelta(day.weekday())


def _in_percent(share: float | None) -> float | None:
    return None if share is None else 100 * share


def _chart(
    title: str,
    by_day: Mapping[date, _Record],
    step: int,
    value: Callable[[_Record], float | None],
    tone: Tone = "main",
    top: float | None = None,
    bars: bool = False,
) -> Markup | None:
    """A point every `step` days. None until there are two."""
    if len(by_day) < 2:
        return None
    dates: Sequence[date] = [min(by_day) + timedelta(n) for n in range(0, (max(by_day) - min(by_day)).days + 1, step)]
    values = np.array([value(by_day[day]) if day in by_day else None for day in dates], np.float64)
    if not bars and len(known := np.flatnonzero(~np.isnan(values))):  # A line joins the days that were recorded.
        values = np.interp(np.arange(len(values)), known, values[known], np.nan, np.nan)
    return time_chart(
        title,
        dates,
        [Bars("", np.where(values > 0, values, np.nan), tone) if bars else ChartLine("", values, tone)],
        top,
    )
