"""Applying one stretch of events within a day: accept or reject each, and pass it to the ledger or its handler."""

import numpy as np

from restock.contract.arrays import Ints, Table
from restock.contract.decisions import Applied
from restock.contract.events import (
    MAIN_LOCATION,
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
    Export,
    Item,
    Order,
    Plan,
    PlannedUse,
    Receipt,
    Recipe,
    Relearn,
    Return,
    Review,
    Sale,
    Signal,
    Traded,
    Transfer,
    Void,
    sku_of,
)
from restock.engine import ledger
from restock.engine.calendar import (
    DAY,
    SEAL_DAYS,
    SKEW,
    SUPPLY_WINDOW_DAYS,
    WRONG_CLOCK,
    WRONG_CLOCK_YEARS,
    to_datetime,
)
from restock.engine.conversion import entry_of, sale_entries
from restock.engine.entries import ENTRY, SALE, stock_change
from restock.engine.facts import CONFLICT, Refused, TooLate
from restock.engine.handlers import goods, plans, purchases, signals, transfers, voids
from restock.engine.handlers.moment import Moment
from restock.engine.late import JUDGED, mark
from restock.engine.outcome import Outcome
from restock.engine.state import State
from restock.engine.trigger_checks import TriggerChecks

_SLICE = 4096
"""How many events are handled together: few enough to fit the processor's cache."""
_MOVEMENTS = (Sale, Return, Count)
_OF_SUPPLY = (Transfer, Order, Receipt, Adjustment, Dismiss, Approve, Confirm)


class Intake:
    """One stretch of the log. `clocks` has the shard's clock as each event arrives."""

    def __init__(self, state: State, batch: Batch, arrivals: Ints, clocks: Ints, outcome: Outcome) -> None:
        self._state, self._batch, self._clocks, self._outcome = state, batch, clocks, outcome
        self._arrivals, self._checks = arrivals, TriggerChecks(state, outcome)

    def run(self) -> int:
        """Apply the events, and return how many. It stops early after a recipe, or when a postponed check falls due."""
        for start in range(0, len(self._clocks), _SLICE):
            if reached := self._run_slice(start, min(start + _SLICE, len(self._clocks))):
                break
        self._checks.finish()
        return reached or len(self._clocks)

    def _run_slice(self, start: int, stop: int) -> int | None:
        """Apply the events from `start` to `stop`. Return the index reached, if it stopped early.

        Runs of plain sales go to the ledger's compiled loop whole. Any other event goes by itself.
        """
        events = self._batch.events[start:stop]
        arrivals, late = self._arrivals[start:stop], self._state.late
        entries, plain = sale_entries(self._state, events, arrivals)
        closed_at = self._state.calendar.closes_at(self._state.learner.window.open - 1)
        overtaken, done = (arrivals < closed_at) & late.can_wait, 0
        for at in np.flatnonzero(~plain | overtaken).tolist():
            event, index = events[at], start + at
            if overtaken[at] and (subject := _subject(event)) and not late.holds(*subject):
                self._post(entries[done:at], start + done)
                done = at
                self._checks.finish()
                late.hold(*subject)
            if plain[at]:
                continue
            try:
                time = self._time_of(event, index)
                self._require_room(event)
                if type(event) is Sale and not self._is_linked(key := (event.location, event.sku)):
                    entries[at] = entry_of(event, time, self._state.row(key))
                    continue
                self._post(entries[done:at], start + done)
                done = at
                self._checks.before(event)
                self._apply(event, Moment(time, int(self._clocks[index])), index)
                self._tell_the_page(index, None)
            except Refused as cause:
                self._post(entries[done:at], start + done)
                if isinstance(cause, TooLate) and late.can_wait and (subject := _subject(event)):
                    self._checks.finish()
                    late.set_aside(event, *subject, self._batch.lines[index])
                    self._tell_the_page(index, None)
                else:
                    self._reject(index, str(cause))
            done = at + 1
            if self._clocks[-1] >= self._state.triggers.next_check or type(event) is Recipe:
                return start + done
        self._post(entries[done:], start + done)
        return None

    def _is_linked(self, key: tuple[str, str]) -> bool:
        """Whether a series, if new, may replace another or be replaced.

        If so, the sales before it must be posted first.
        """
        return self._state.series.is_awaited(key) or self._state.series.stated.names(*key)

    def _time_of(self, event: Event, index: int) -> int:
        """The instant at which the event takes effect. Raise `Refused` or `TooLate` if its date is not accepted."""
        calendar, location = self._state.calendar, getattr(event, "location", None)
        arrival = self._batch.arrivals[index]
        time = arrival if event.time is None else calendar.instant(event.time, location)
        if time > arrival + DAY:
            raise Refused("dated more than a day after it arrived")
        if time < arrival - WRONG_CLOCK and isinstance(event, (*_MOVEMENTS, *_OF_SUPPLY, Traded)):
            raise Refused(f"late: dated over {WRONG_CLOCK_YEARS} years before it arrived, so check the till's clock")
        time = arrival if time > arrival + SKEW else time
        if isinstance(event, _MOVEMENTS):
            if time < self._state.learner.window.starts[calendar.zone_number(location), 0]:
                raise TooLate(f"late: its period was sealed {SEAL_DAYS} days after it ended")
        elif isinstance(event, _OF_SUPPLY):  # noqa: SIM102
            if time < self._clocks[index] - SUPPLY_WINDOW_DAYS * DAY:
                kind = TooLate if isinstance(event, Order | Receipt | Adjustment) else Refused
                raise kind(f"late: dated more than {SUPPLY_WINDOW_DAYS} days ago")
        return time

    def _require_room(self, event: Event) -> None:
        series, key = self._state.series, (getattr(event, "location", None), getattr(event, "sku", None))
        if (
            len(series) >= MAX_SERIES
            and None not in key
            and key not in series.rows
            and not isinstance(event, Plan | PlannedUse)
        ):
            raise Refused(f"a new series, and this shard is at its limit of {MAX_SERIES:,}")

    def _apply(self, event: Event, when: Moment, index: int) -> None:
        state = self._state
        if isinstance(event, Signal):
            self._signal(event, when, index)
        elif event.time and not isinstance(event, Sale) and self._is_early_repeat(event, event.time, when):
            return
        elif isinstance(event, Sale | Return):
            self._post(np.array([entry_of(event, when.time, state.row((event.location, event.sku)))], ENTRY), index)
        elif isinstance(event, Count) and not event.expires:
            self._count(event, when, index)
        elif isinstance(event, Void):
            rows = voids.void(state, event, when.clock)
            self._check(
                event, self._with_components(event.sku, rows, when) if event.of in ("plan", "recipe") else rows, index
            )
        elif not state.facts.is_repeat(event):
            self._apply_fact(event, when, index)

    def _is_early_repeat(self, event: Event, stated: str, when: Moment) -> bool:
        is_early = self._state.calendar.instant(stated, getattr(event, "location", None)) > when.time
        return self._state.facts.is_early_repeat(event, when.clock, is_early)

    def _signal(self, event: Signal, when: Moment, index: int) -> None:
        state, line = self._state, self._batch.lines[index]
        if isinstance(event, Export):
            signals.export(state, event, line)
        elif isinstance(event, Traded):
            signals.traded(state, event, when.time, line)
        elif isinstance(event, PlannedUse):
            self._check(event, state.planned_uses.take(event, when.clock), index)
        elif isinstance(event, Relearn) and (anomalies := signals.relearn(state, event)) is not None:
            self._outcome.anomalies += anomalies
            self._checks.after_relearning(when.clock, line)

    def _apply_fact(self, event: Event, when: Moment, index: int) -> None:
        """Pass an event to its handler, and remember it.

        `effect` is what a void must undo, and `time` when that happened.
        """
        state, time, rows = self._state, when.time, None
        effect: Event | None = None
        picked = transfers.being_picked(state, event) if isinstance(event, Receipt | Confirm) else []
        match event:
            case Count():
                goods.count(state, effect := event, when)
            case Receipt():
                effect, time = event, goods.receipt(state, event, when)
            case Adjustment():
                goods.adjustment(state, effect := event, when)
            case Order():
                purchases.order(state, event, when)
            case Transfer():
                rows = np.array(transfers.transfer(state, event, when))
            case Approve():
                self._outcome.orders.append(purchases.approve(state, event, when))
            case Dismiss():
                purchases.dismiss(state, event, when)
            case Confirm():
                effect, time = purchases.confirm(state, event, when)
            case Delivery():
                purchases.delivery(state, effect := event)
            case Review():
                plans.verdict(state, effect := event, time)
            case Item():
                rows = plans.item(state, event, time)
            case Recipe():
                state.recipes.add(event, time)
                state.ledger.restate(state.series.select(None, event.sku))
            case Plan() | Closure():
                rows = plans.plan(state, event, time)
        state.facts.remember(event, when.clock, time, effect)
        if rows is None:
            rows = state.series.select(getattr(event, "location", None), getattr(event, "sku", None))
        if isinstance(event, Plan | Recipe):
            rows = self._with_components(event.sku, rows, when)
        if picked and isinstance(event, Receipt | Confirm):
            rows = np.union1d(rows, transfers.ship_received(state, event, picked, when.clock)).astype(np.int64)
        if not isinstance(event, Review | Delivery):
            self._check(event, rows, index)

    def _with_components(self, sku: str | None, rows: Ints, when: Moment) -> Ints:
        """Pass on an SKU's plans, after a change to them or to its recipe. Return `rows`, with those reached."""
        reached = self._state.planned_uses.pass_on([sku or ""], when.clock)
        return np.union1d(rows, reached) if len(reached) else rows

    def _count(self, event: Count, when: Moment, index: int) -> None:
        """Apply a count.

        Tills may send one after every sale, so one that agrees with the books is checked only as a sale is.
        """
        row = self._state.row((event.location, event.sku))
        is_news, stock = goods.count(self._state, event, when), self._state.ledger.stock[row]
        if is_news:
            self._check(event, np.array([row]), index)
        elif is_news is not None and stock["on_hand"] <= stock["alert"]:
            self._checks.after_sale(row, when.clock, self._batch.lines[index])

    def _check(self, event: Event, rows: Ints, index: int) -> None:
        self._checks.after(event, rows, int(self._clocks[index]), self._batch.lines[index])

    def _post(self, entries: Table, first: int) -> None:
        """Post the sales and returns of the events from index `first` on."""
        if not len(entries):
            return
        state, clocks = self._state, self._clocks[first : first + len(entries)]
        self._checks.before_sales(entries["row"])
        if state.feeds.watched:
            self._outcome.traded += state.feeds.hear(entries, state.learner.window.open)
        for at, reason in state.ledger.post(entries, clocks, state.learner.window, state.stock.note_covered_sales):
            if reason == ledger.CONFLICT:
                self._reject(first + at, CONFLICT)
                continue
            entry, clock = entries[at], int(clocks[at])
            row, period, is_sale = int(entry["row"]), int(entry["period"]), entry["kind"] == SALE
            if is_sale and period >= state.learner.window.open:
                state.learner.check_running_total(row, period)
            if not state.stock.is_counted(row):
                continue
            if entry["time"] <= state.ledger.stock["counted_at"][row]:
                state.stock.note_covered(row, int(entry["time"]), stock_change(entry))
                if state.stock.expects_goods(row) or not state.positions.is_plain(row):
                    state.stock.match(row, clock)
                    state.ledger.stock["alert"][row] = np.inf
                else:
                    state.ledger.calm[row] = True
            if is_sale:
                self._checks.after_sale(row, clock, self._batch.lines[first + at])
            else:
                state.ledger.restate(row)
                self._check(self._batch.events[first + at], np.array([row]), first + at)
        self._outcome.anomalies += state.learner.spikes()

    def _reject(self, index: int, cause: str) -> None:
        event, late = self._batch.events[index], self._state.late
        self._outcome.rejected.append((self._batch.lines[index], cause, event))
        if late.can_wait and isinstance(event, JUDGED):
            late.refused.add(mark(event, self._batch.arrivals[index]))
        self._tell_the_page(index, cause)

    def _tell_the_page(self, index: int, cause: str | None) -> None:
        event = self._batch.events[index]
        if action := getattr(event, "page_action", None):
            time = to_datetime(int(self._clocks[index]))
            self._outcome.applied.append(Applied(action, time, sku_of(event) or "", cause))


def _subject(event: Event) -> tuple[str, str | None] | None:
    """The series whose stock or sales the event is about or, for an export, its location."""
    if isinstance(event, (*_MOVEMENTS, Order, Receipt, Adjustment)):
        return event.location, event.sku
    if isinstance(event, Void) and event.sku:
        return event.location or MAIN_LOCATION, event.sku
    return (event.location, None) if isinstance(event, Export) else None
