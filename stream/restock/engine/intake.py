"""Applies events that arrive within one open period."""

from dataclasses import dataclass, field

import numpy as np

from restock.contract.arrays import Ints, Table
from restock.contract.decisions import Anomaly, ApprovedOrder, Trigger
from restock.contract.events import (
    MAX_DAYS,
    MAX_SERIES,
    Adjustment,
    Approve,
    Batch,
    Closure,
    Confirm,
    Count,
    Delivery,
    Dismiss,
    Event,
    Item,
    Order,
    Plan,
    Receipt,
    Return,
    Review,
    Sale,
    Tick,
    Void,
)
from restock.engine import ledger
from restock.engine.calendar import DAY, SEAL_DAYS, SUPPLY_WINDOW_DAYS, is_date, to_datetime
from restock.engine.conversion import Entry, entry_of, sale_entries
from restock.engine.entries import COUNT, ENTRY, SALE
from restock.engine.identity import CONFLICT, Refused
from restock.engine.ordering import Raised
from restock.engine.plans import Span
from restock.engine.series import negligible_as_zero
from restock.engine.state import State
from restock.supply.book import Book

_SLICE = 2048
"""Events that fit the processor's cache together."""


@dataclass
class Outcome:
    raised: list[Raised] = field(default_factory=list)
    anomalies: list[Anomaly] = field(default_factory=list)
    orders: list[ApprovedOrder] = field(default_factory=list)
    rejected: list[tuple[int, str, Event]] = field(default_factory=list)
    """Line, cause and event."""

    @property
    def triggers(self) -> list[Trigger]:
        return [raised.trigger for raised in self.raised]


class Intake:
    """One stretch of the log. `clocks` has the shard's clock as each event arrives."""

    def __init__(self, state: State, batch: Batch, clocks: Ints, outcome: Outcome) -> None:
        self._state, self._batch, self._clocks, self._outcome = state, batch, clocks, outcome

    def run(self) -> None:
        for start in range(0, len(self._clocks), _SLICE):
            self._run_slice(start, min(start + _SLICE, len(self._clocks)))

    def _run_slice(self, start: int, stop: int) -> None:
        """Runs of sales go to the ledger's compiled loop whole. Any other event goes by itself."""
        events = self._batch.events[start:stop]
        entries, plain = sale_entries(self._state, events, np.array(self._batch.arrivals[start:stop], np.int64))
        done = 0
        for at in np.flatnonzero(~plain).tolist():
            event, index = events[at], start + at
            try:
                time = self._time_of(event, index)
                self._require_room(event)
                if type(event) is Sale and not self._state.series.is_awaited(key := (event.location, event.sku)):
                    entries["row"][at] = self._state.row(key)
                    continue
                self._post(entries[done:at], start + done)
                done = at
                self._apply(event, time, index)
            except Refused as cause:
                self._post(entries[done:at], start + done)
                self._reject(index, str(cause))
            done = at + 1
        self._post(entries[done:], start + done)

    def _time_of(self, event: Event, index: int) -> int:
        """When the event happened, if that is a time the engine accepts."""
        calendar, location = self._state.calendar, getattr(event, "location", None)
        arrival = self._batch.arrivals[index]
        time = arrival if event.time is None else calendar.instant(event.time, location)
        if time > arrival + DAY:
            raise Refused("dated more than a day after it arrived")
        if isinstance(event, Sale | Return | Count):
            if time < self._state.learner.window.starts[calendar.zone_number(location), 0]:
                raise Refused(f"late: its period was sealed {SEAL_DAYS} days after it ended")
        elif isinstance(event, Order | Receipt | Adjustment | Dismiss | Approve):  # noqa: SIM102
            if time < self._clocks[index] - SUPPLY_WINDOW_DAYS * DAY:
                raise Refused(f"late: dated more than {SUPPLY_WINDOW_DAYS} days ago")
        return time

    def _require_room(self, event: Event) -> None:
        series, key = self._state.series, (getattr(event, "location", None), getattr(event, "sku", None))
        if len(series) >= MAX_SERIES and None not in key and key not in series.rows and not isinstance(event, Plan):
            raise Refused(f"a new series, and this shard is at its limit of {MAX_SERIES:,}")

    def _apply(self, event: Event, time: int, index: int) -> None:
        state, clock = self._state, int(self._clocks[index])
        if isinstance(event, Tick):
            return
        if isinstance(event, Sale | Return | Count):
            self._post([entry_of(event, time, state.row((event.location, event.sku)))], index)
            return
        if isinstance(event, Confirm | Void):
            raise Refused("this type of event is not handled yet")
        if state.identities.is_repeat(event):
            return
        self._validate(event)
        state.identities.remember(event, clock)
        if isinstance(event, Review):
            row = state.series.rows[event.location, event.sku]
            state.learner.review(self._period_of(event), row, time, event.verdict)
            return
        if isinstance(event, Item | Plan | Closure):
            rows = self._item(event, time) if isinstance(event, Item) else self._plan(event, time)
            state.ledger.stock["touched_at"][rows], state.ledger.changed[rows] = clock, True
            self._raise(state.ordering.check_all(rows, clock), index)
        else:
            row = state.row((event.location, event.sku))
            self._supply(event, row, time, index)
            state.ledger.stock[row]["touched_at"], state.ledger.changed[row] = clock, True
            self._check(row, index)

    def _item(self, item: Item, time: int) -> Ints:
        state = self._state
        if item.location is not None:
            state.row((item.location, item.sku))
        rows = state.series.select(item.location, item.sku)
        terms, categories = state.series.terms[rows], state.series.columns["category"][rows]
        state.series.state(item, time)
        regrouped = rows[state.series.columns["category"][rows] != categories]
        if state.learner.has_observed(regrouped).any():  # what has never sold goes by its category
            state.reconsider(np.flatnonzero(~state.learner.has_observed(state.all_rows())), past=False)
        past = bool(len(regrouped)) or (item.replaces, item.expected_daily_demand) != (None, None)
        if past or state.series.terms[rows].tobytes() != terms.tobytes():
            state.reconsider(rows, past)
        state.ledger.restated[rows] = True
        state.suppliers.outdated = True
        return rows

    def _validate(self, event: Event) -> None:
        state = self._state
        if isinstance(event, Plan | Closure) and (days := self._days(event))[1] < days[0]:
            raise Refused("`end` is before `start`")
        if isinstance(event, Delivery):
            ordered, received = (
                state.calendar.instant(time, event.location) for time in (event.ordered, event.received)
            )
            if received < ordered:
                raise Refused("`received` is before `ordered`")
            if received - ordered > MAX_DAYS * DAY:
                raise Refused(f"`received` is over {MAX_DAYS} days after `ordered`")
        if isinstance(event, Dismiss):
            book = state.stock.books.get(state.series.rows.get((event.location, event.sku), -1))
            if book is None or not book.trigger(event.trigger_id):
                raise Refused("this location and SKU have no trigger with that id")
        if isinstance(event, Approve):
            book = state.stock.books.get(state.series.rows.get((event.location, event.sku), -1), Book())
            if book.order(event.id):
                raise Refused("this location and SKU already have an order with that id")
            if not all(id in book.triggers and book.triggers[id].open > 0 for id in event.trigger_ids):
                raise Refused("a trigger that it names is not open: it may have been ordered or dismissed already")
        if isinstance(event, Review):
            if (event.location, event.sku) not in state.series.rows:
                raise Refused("this location and SKU are not known")
            if not state.learner.window.first <= self._period_of(event) <= state.learner.window.open:
                raise Refused(f"`date` is in the future, or in a period sealed {SEAL_DAYS} days after it ended")

    def _period_of(self, review: Review) -> int:
        calendar = self._state.calendar
        return calendar.period_of(calendar.date_at(calendar.instant(review.date, review.location), review.location))

    def _days(self, event: Plan | Closure) -> tuple[int, int]:
        calendar, location = self._state.calendar, event.location
        first, last = (
            calendar.date_at(calendar.instant(time, location), location) for time in (event.start, event.end)
        )
        return first.toordinal(), last.toordinal()

    def _plan(self, event: Plan | Closure, time: int) -> Ints:
        state, (first, last) = self._state, self._days(event)
        if isinstance(event, Plan):
            promo = None if event.promo is None else float(event.promo)
            price, uplift = negligible_as_zero(event.price), negligible_as_zero(event.uplift)
            daily = negligible_as_zero(event.daily_demand)
            span = Span(time, event.location, event.sku, first, last, price, promo, uplift, daily, event.id)
        else:
            span = Span(time, event.location, None, first, last, id=event.id)
        state.plans.add(span)
        rows = state.series.select(span.location, span.sku)
        state.reconsider(rows, past=first < state.calendar.first_day(state.learner.window.open).toordinal())
        return rows

    def _supply(
        self, event: Adjustment | Order | Receipt | Delivery | Dismiss | Approve, row: int, time: int, index: int
    ) -> None:
        state, clock = self._state, int(self._clocks[index])
        book = state.stock.book(row)

        def instant(text: str) -> int:
            return state.calendar.instant(text, event.location)

        match event:
            case Order():
                due = None if event.due is None else instant(event.due)
                is_new = not book.order(event.order_id)
                prompt_until = state.suppliers.prompt_until(row, time)
                order = book.add_order(event.order_id, event.quantity, time, due, event.trigger_id, prompt_until)
                if event.placed_earlier:
                    order.listed = max(order.listed, time)
                if is_new:
                    order.teaches = not event.placed_earlier and (due or 0) <= prompt_until
                    state.suppliers.outdated = True
            case Dismiss():
                review = int(state.ordering.terms(np.array([row]))["review_days"][0] * DAY)
                trigger = book.trigger(event.trigger_id)
                assert trigger is not None
                book.dismiss(trigger, time + review if event.until is None else instant(event.until))
            case Approve():
                self._approve(event, row, time, clock)
            case Delivery():
                state.suppliers.add_delivery(row, instant(event.ordered), instant(event.received))
            case Receipt() | Adjustment():
                if isinstance(event, Receipt):
                    if event.time and is_date(event.time):
                        time = book.time_of_receipt(event.quantity, time)
                    book.add_receipt(event.quantity, time, event.order_id)
                if time < state.stock.sealed_before(row):
                    state.stock.back_date(row, time, event.quantity)
                else:
                    self._post([entry_of(event, time, row)], index, check=False)
        state.stock.match(row, clock)

    def _approve(self, event: Approve, row: int, time: int, clock: int) -> None:
        """A planner who orders less than was asked for is not asked again until the next review."""
        state, book = self._state, self._state.stock.book(row)
        triggers = [book.triggers[id] for id in dict.fromkeys(event.trigger_ids)]
        (terms,) = state.ordering.terms(np.array([row]))
        if event.quantity < round(sum(trigger.open for trigger in triggers), 6):
            book.quiet_until = max(book.quiet_until, time + int(terms["review_days"] * DAY))
        order = book.approve(event.id, event.quantity, time, triggers)
        order.due = time + int(terms["lead_time_days"] * DAY)
        state.suppliers.outdated = True
        item, due = state.series.item(row), state.calendar.date_at(order.due, event.location)
        self._outcome.orders.append(
            ApprovedOrder(
                *(event.id, to_datetime(clock), event.location, event.sku, event.quantity),
                *(item.supplier, item.unit_cost, due, event.trigger_ids),
            )
        )

    def _post(self, run: Table | list[Entry], first: int, check: bool = True) -> None:
        """Post the entries of the events from index `first` on."""
        if not len(run):
            return
        state, entries, clocks = self._state, np.asarray(run, ENTRY), self._clocks[first : first + len(run)]
        for at, reason in state.ledger.post(entries, clocks, state.learner.window):
            if reason == ledger.CONFLICT:
                self._reject(first + at, CONFLICT)
            else:
                entry = entries[at]
                row, period = int(entry["row"]), int(entry["period"])
                if entry["kind"] == SALE and period >= state.learner.window.open:
                    state.learner.check_running_total(row, period)
                if state.stock.is_counted(row) or entry["kind"] == COUNT:
                    state.stock.posted(entry, int(clocks[at]))
                    if check:
                        self._check(row, first + at)
        self._outcome.anomalies += state.learner.spikes()

    def _check(self, row: int, index: int) -> None:
        if trigger := self._state.ordering.check(row, int(self._clocks[index])):
            self._raise([trigger], index)

    def _raise(self, triggers: list[Trigger], index: int) -> None:
        self._outcome.raised += [Raised(trigger, self._batch.lines[index], False) for trigger in triggers]

    def _reject(self, index: int, cause: str) -> None:
        self._outcome.rejected.append((self._batch.lines[index], cause, self._batch.events[index]))
