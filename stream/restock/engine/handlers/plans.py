"""What a planner states: settings, plans, closures, and verdicts on anomalies."""

from collections.abc import Callable

import numpy as np

from restock.contract.arrays import Ints
from restock.contract.events import Closure, Item, Plan, Review
from restock.engine.calendar import SEAL_DAYS
from restock.engine.facts import Refused
from restock.engine.plans import DatedPlan
from restock.engine.state import State
from restock.engine.statements import negligible_as_zero

_BEARING_ON_BELIEFS = ("category", "replaces", "expected")


def item(state: State, event: Item, time: int) -> Ints:
    """Apply an `item` event, and return the rows that it affects."""
    if event.location is not None and event.source is not None:
        chain = [event.location, event.source, *state.series.stated.upstream(event.source, event.sku)]
        if event.location in chain[1:]:
            cycle = " is supplied by ".join(chain[: chain.index(event.location, 1) + 1])
            raise Refused(f"the sources would form a cycle: {cycle}")
    if event.location is not None:
        state.row((event.location, event.sku))

    def change() -> None:
        if event.everywhere and event.location is None:
            for location in locations_of(state, event.sku):
                state.series.stated.overrule(location, event, time)
        state.series.stated.add(event, time)

    return change_settings(state, event.location, event.sku, change)


def locations_of(state: State, sku: str) -> list[str]:
    return [state.series.keys[row][0] for row in state.series.select(None, sku).tolist()]


def change_settings(state: State, location: str | None, sku: str, change: Callable[[], object]) -> Ints:
    """Call `change` on an SKU's stated settings, and update all that depends on them. Return the rows affected."""
    series, rows = state.series, state.series.select(location, sku)
    listed = rows.tolist()
    terms, before = series.terms[rows], {name: series.columns[name][rows] for name in _BEARING_ON_BELIEFS}
    others = [(series.suppliers[row], series.schedules[row]) for row in listed]
    replaced = {earlier for row in listed for earlier in series.predecessors(row)}
    upstream = series.stated.upstream(location, sku)
    change()
    for row, (supplier, _) in zip(listed, others, strict=True):
        series.resolve(row)
        state.stock.redate_orders(row)
        if supplier not in (None, series.suppliers[row]):
            state.suppliers.delays.pop(row, None)
    replaced ^= {earlier for row in listed for earlier in series.predecessors(row)}

    if state.learner.has_observed(rows[series.columns["category"][rows] != before["category"]]).any():
        # What has never sold goes by its category.
        state.reconsider(np.flatnonzero(~state.learner.has_observed(state.all_rows())), past=False)
    past = any(series.columns[name][rows].tobytes() != column.tobytes() for name, column in before.items())
    same = others == [(series.suppliers[row], series.schedules[row]) for row in listed]
    if past or not same or series.terms[rows].tobytes() != terms.tobytes():
        state.reconsider(rows, past)
    if replaced:
        state.targets.reconsider(np.array(sorted(replaced)))
        rows = np.union1d(rows, sorted(replaced))
    if upstream or series.sources or state.network:
        rows = _follow_sources(state, rows, sku, {*upstream, *series.stated.upstream(location, sku)})
    state.ledger.restate(rows)
    state.suppliers.outdated = True
    return rows


def _follow_sources(state: State, rows: Ints, sku: str, upstream: set[str]) -> Ints:
    """Update the network after a change of source. Return `rows`, with the old and new sources that it affects."""
    series, listed = state.series, rows.tolist()
    for location in sorted(upstream):
        row = series.rows.get((location, sku))
        if row is not None and series.stated.source(location, sku) != series.sources.get(row):
            series.resolve(row)
            listed.append(row)
    return np.array(sorted({*listed, *state.link(listed)}), np.int64)


def plan(state: State, event: Plan | Closure, time: int) -> Ints:
    first, last = (day_of(state, text, event.location) for text in (event.start, event.end))
    if last < first:
        raise Refused("`end` is before `start`")
    if isinstance(event, Plan):
        promo = None if event.promo is None else float(event.promo)
        price, uplift, daily = map(negligible_as_zero, (event.price, event.uplift, event.daily_demand))
        span = DatedPlan(time, event.location, event.sku, first, last, price, promo, uplift, daily, event.id)
    else:
        span = DatedPlan(time, event.location, None, first, last, id=event.id)
    state.plans.add(span)
    return replan(state, span)


def replan(state: State, span: DatedPlan) -> Ints:
    """Mark the forecasts as stale after a plan or a closure is added or removed. Return the rows affected."""
    rows = state.series.select(span.location, span.sku)
    state.reconsider(rows, past=span.first < state.calendar.first_day(state.learner.window.open).toordinal())
    return rows


def verdict(state: State, event: Review, time: int) -> None:
    if (row := state.series.rows.get((event.location, event.sku))) is None:
        raise Refused("this location and SKU are not known")
    if period_of(state, event) > state.learner.window.open:
        raise Refused("`date` is in the future")
    if period_of(state, event) < state.learner.window.first and event.verdict != "one_off":
        raise Refused(f"its period was sealed {SEAL_DAYS} days after it ended, and can now only be called a one-off")
    state.learner.add_verdict(period_of(state, event), row, time, event.verdict)


def period_of(state: State, event: Review) -> int:
    calendar = state.calendar
    return calendar.period_of(calendar.date_at(calendar.instant(event.date, event.location), event.location))


def day_of(state: State, text: str, location: str | None) -> int:
    return state.calendar.day_at(state.calendar.instant(text, location), location)
