"""Rolling forecasts from the real engine: at each origin it has seen only what came before."""

from bisect import bisect_left
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np
import polars as pl

from restock.contract.errors import InputError
from restock.contract.events import Batch, Event, Item, Plan, Tick
from restock.engine.calendar import Calendar
from restock.engine.shard import Engine
from restock.files.event_logs import TimedEvent
from restock.files.history import History

LEVELS = {"q50": 0.5, "q80": 0.8, "q90": 0.9, "q95": 0.95, "q99": 0.99}
KNOWABLE = ("price", "promo")


@dataclass(frozen=True)
class Origins:
    """When forecasts are made. Each origin is the first of `horizon` periods, whose total is forecast."""

    origins: list[date]
    horizon: int
    period_days: int


def schedule(history: History, start: date | None, every: int | None, horizon: int | None) -> Origins:
    """Choose the origins. By default they are a week apart, over the last quarter of the history."""
    if history.sales.is_empty():
        raise InputError("there are no sales to test forecasts on")
    calendar = Calendar(history.settings)
    horizon = horizon or 7 // calendar.period_days
    first, end = calendar.period_of(history.sales["date"][0]), calendar.period_of(history.through + timedelta(1))
    opening = end - max((end - first) // 4, horizon) if start is None else calendar.period_of(start)
    if opening <= first or opening + horizon > end:
        raise InputError(
            f"the sales cover {calendar.first_day(first)} to {history.through}: a backtest must start after their "
            f"first {history.settings.period}, and leave a horizon of {horizon} before their end"
        )
    # Weekly rows may be dated any weekday, and then the origins are too.
    offset = timedelta(start.weekday() if start and history.row_days == 7 else 0)
    periods = range(opening, end - horizon + 1, every or horizon)
    return Origins([calendar.first_day(period) + offset for period in periods], horizon, calendar.period_days)


def backtest(
    engine: Engine,
    history: History,
    when: Origins,
    known_ahead: Collection[str] = (),
    advance: Callable[[int], None] = lambda events: None,
) -> pl.DataFrame:
    """Feed a new engine. Returns `location`, `sku`, `origin`, `mean` and `LEVELS` for the series known by then."""
    for field in known_ahead:
        if field not in KNOWABLE:
            raise InputError(f"--known-ahead takes {' and '.join(KNOWABLE)}, not {field!r}")
        if field not in history.sales.columns:
            raise InputError(f"--known-ahead {field}: the sales have no {field} column")
    calendar, waiting, tables = Calendar(history.settings), when.origins[::-1], []
    planned_until = 0
    for batch in _without_hindsight(history).batches():
        advance(len(batch.events))
        while waiting:
            period = calendar.period_of(waiting[-1])
            opens = calendar.closes_at(period - 1)
            stop = bisect_left(np.maximum.accumulate(batch.arrivals), opens) if max(batch.arrivals) >= opens else None
            if stop is None:
                engine.apply(batch)
                break
            engine.apply(batch.cut(0, stop))
            batch = batch.cut(stop, len(batch.events))
            days = calendar.first_day(max(period, planned_until)), calendar.first_day(period + when.horizon)
            events: list[Event] = [Tick(), *_plans(history, known_ahead, *days)]
            engine.apply(Batch(events, [opens] * len(events), [0] * len(events)))
            planned_until = period + when.horizon
            tables.append(_forecast(engine, waiting.pop(), when.horizon * when.period_days))
        if not waiting:
            break
    return pl.concat(tables)


def _without_hindsight(history: History) -> History:
    """Give each SKU its first category, from the row that names it. A replay gives it the last from the start."""
    entries = [(before, entry) for before, entry in history.entries if not entry.is_inferred_item]
    if "category" in history.rows.columns:
        given = {e.event.sku for _, e in entries if isinstance(e.event, Item) and e.event.category is not None}
        named = history.rows.select("instant", "sku", "category").with_row_index().drop_nulls("category")
        firsts = named.unique("sku", keep="first", maintain_order=True).iter_rows()
        entries += [
            (n, TimedEvent(at, 0, Item(sku=sku, category=name))) for n, at, sku, name in firsts if sku not in given
        ]
    return replace(history, entries=sorted(entries, key=lambda placed: placed[0]))


def _plans(history: History, fields: Collection[str], first: date, end: date) -> list[Plan]:
    """The prices and promotions in the sales from `first` until `end`, as plans for their periods."""
    if not fields:
        return []
    weekly = history.settings.period == "week"
    known = (
        history.sales.filter(pl.col("type") == "sale", pl.col("date").is_between(first, end, closed="left"))
        .group_by(pl.col("date").dt.truncate("1w" if weekly else "1d"), "location", "sku", maintain_order=True)
        .agg(pl.col(field).cast(pl.Float64).mean() for field in fields)
    )
    return [
        Plan(
            location=row["location"],
            sku=row["sku"],
            start=str(row["date"]),
            end=str(row["date"] + timedelta(6 if weekly else 0)),
            price=row.get("price"),
            promo=row.get("promo"),
        )
        for row in known.iter_rows(named=True)
    ]


def _forecast(engine: Engine, origin: date, days: int) -> pl.DataFrame:
    rows = np.arange(len(engine.series))
    total = engine.forecast(rows, days).total(np.full(len(rows), float(days)))
    figures = {"mean": total.mean} | {name: total.quantile(level) for name, level in LEVELS.items()}
    keys = pl.DataFrame(engine.series, {"location": pl.String, "sku": pl.String}, orient="row")
    return keys.with_columns(origin=origin, **{name: pl.Series(values.round(4)) for name, values in figures.items()})
