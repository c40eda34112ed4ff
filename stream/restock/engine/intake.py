"""Applying one stretch of events within a day: accept or reject each, and pass it to the ledger or its handler."""

from typing import get_args

import numpy as np

from restock.contract.arrays import Bools, Ints, Table, as_bytes
from restock.contract.decisions import Applied
from restock.contract.events import (
    MAIN_LOCATION,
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
from restock.engine.admission import admit
from restock.engine.calendar import (
    to_datetime,
)
from restock.engine.conversion import entry_of, sale_entries
from restock.engine.entries import ENTRY, SALE, stock_change
from restock.engine.facts import CONFLICT, Refused, TooLate
from restock.engine.handlers import goods, plans, purchases, signals, transfers, voids
from restock.engine.handlers.moment import Moment
from restock.engine.in_order import InOrder
from restock.engine.late import JUDGED, mark
from restock.engine.outcome import Outcome
from restock.engine.state import State
from restock.engine.trigger_checks import TriggerChecks
from restock.engine.unposted import Unposted

_SLICE = 4096
"""How many events are handled together: few enough to fit the processor's cache."""
_SIGNALS = frozenset(get_args(Signal))
_OF_ONE_SERIES = (Count, Receipt, Order, Return, Adjustment)


class Intake:
    """One stretch of the log. `clocks` has the shard's clock as each event arrives."""

    def __init__(self, state: State, batch: Batch, arrivals: Ints, clocks: Ints, outcome: Outcome) -> None:
        self._state, self._batch, self._clocks, self._outcome = state, batch, clocks, outcome
        stock = state.stock
        self._order = InOrder(
            *(outcome.raised, outcome.withdrawn, outcome.anomalies, outcome.rejected),
            *(stock.answers, stock.order_lines.changed),
        )
        self._arrivals, self._checks = arrivals, TriggerChecks(state, outcome, self._order)

    def run(self) -> int:
        """Apply the events, and return how many. It stops early after a recipe, or when a postponed check falls due."""
        for start in range(0, len(self._clocks), _SLICE):
            if reached := self._run_slice(start, min(start + _SLICE, len(self._clocks))):
                break
        self._checks.finish()
        self._order.sort()
        return reached or len(self._clocks)

    def _run_slice(self, start: int, stop: int) -> int | None:
        """Apply the events from `start` to `stop`. Return the index reached, if it stopped early.

        Plain sales go to the ledger's compiled loop together. Any other event goes by itself.
        """
        state, events, late = self._state, self._batch.events[start:stop], self._state.late
        entries, plain = sale_entries(state, events, arrivals := self._arrivals[start:stop])
        overtaken = (arrivals < state.calendar.closes_at(state.learner.window.open - 1)) & late.can_wait
        unposted, last_clock = Unposted(state.series, entries, plain), self._clocks.item(-1)

        def post(before: int, but: Bools | None = None) -> None:
            if len(places := unposted.take(before, but)):
                self._post(as_bytes(entries)[places].view(ENTRY), start + places)

        for at in np.flatnonzero(~plain | overtaken).tolist():
            event, index = events[at], start + at
            if overtaken[at] and (subject := _subject(event)) and not late.holds(*subject):
                self._checks.finish()
                post(at)
                late.hold(*subject)
            if plain[at]:
                continue
            try:
                when = admit(state, event, self._batch.arrivals[index], self._clocks.item(index))
                if type(event) is Sale and not self._is_linked(key := (event.location, event.sku)):
                    unposted.add(at, entry_of(event, when.time, state.row(key)))
                    continue
                self._checks.before(event)
                if (sku := self._only_sku(event)) is None:
                    post(at)
                elif unposted.has(sku, at):
                    post(at, but=self._checks.waiting_rows)
                self._apply(event, when, index)
                self._tell_the_page(index, None)
            except Refused as cause:
                if isinstance(cause, TooLate) and late.can_wait and (subject := _subject(event)):
                    self._checks.finish()
                    post(at)
                    late.set_aside(event, *subject, self._batch.lines[index])
                    self._tell_the_page(index, None)
                else:
                    self._reject(index, str(cause))
            self._order.credit(index)
            if last_clock >= state.triggers.next_check or type(event) is Recipe:
                post(at)
                return index + 1
        post(len(entries))
        return None

    def _only_sku(self, event: Event) -> str | None:
        """The event's SKU, if it and the sales of other SKUs have no bearing on each other. Otherwise None."""
        series = self._state.series
        if series.successors:
            return None
        if isinstance(event, _OF_ONE_SERIES):
            return event.sku if (event.location, event.sku) in series.rows else None
        return event.sku if isinstance(event, Plan) and not self._state.recipes.versions else None

    def _is_linked(self, key: tuple[str, str]) -> bool:
        """Whether a series, if new, may replace another or be replaced.

        If so, the sales before it must be posted first.
        """
        return self._state.series.is_awaited(key) or self._state.series.stated.names(*key)

    def _apply(self, event: Event, when: Moment, index: int) -> None:
        state = self._state
        if type(event) in _SIGNALS:
            self._signal(event, when, index)
        elif event.time and type(event) is not Sale and self._is_early_repeat(event, event.time, when):
            return
        elif type(event) is Sale or type(event) is Return:
            entry = entry_of(event, when.time, state.row((event.location, event.sku)))
            self._post(np.array([entry], ENTRY), np.array([index]))
        elif type(event) is Count and not event.expires:
            self._count(event, when, index)
        elif type(event) is Void:
            rows = voids.void(state, event, when.clock)
            self._check(
                event, self._with_components(event.sku, rows, when) if event.of in ("plan", "recipe") else rows, index
            )
        elif not state.facts.is_repeat(event):
            self._apply_fact(event, when, index)

    def _is_early_repeat(self, event: Event, stated: str, when: Moment) -> bool:
        is_early = self._state.calendar.instant(stated, getattr(event, "location", None)) > when.time
        return self._state.facts.is_early_repeat(event, when.clock, is_early)

    def _signal(self, event: Event, when: Moment, index: int) -> None:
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
        if type(event) not in (Review, Delivery):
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
        if is_news := goods.count(self._state, event, when):
            self._check(event, np.array([row]), index)
        elif is_news is not None and (stock := self._state.ledger.stock[row])["on_hand"] <= stock["alert"]:
            self._checks.after_sale(row, when.clock, self._batch.lines[index])

    def _check(self, event: Event, rows: Ints, index: int) -> None:
        self._checks.after(event, rows, self._clocks.item(index), self._batch.lines[index], index)

    def _post(self, entries: Table, indexes: Ints) -> None:
        """Post the sales and returns of the events at these indexes."""
        state, window, spiked = self._state, self._state.learner.window, []
        if (waiting := self._checks.waiting_rows) is not None and waiting.take(entries["row"], mode="clip").any():
            self._checks.finish()
        if state.feeds.watched:
            self._outcome.traded += state.feeds.hear(entries, window.open)
        for at, reason in state.ledger.post(entries, self._clocks[indexes], window, state.stock.note_covered_sales):
            entry, index = entries[at], indexes.item(at)
            if reason == ledger.CONFLICT:
                self._reject(index, CONFLICT)
            else:
                row, period = int(entry["row"]), int(entry["period"])
                if entry["kind"] == SALE and period >= window.open and state.learner.check_running_total(row, period):
                    spiked.append(index)
                if state.stock.is_counted(row):
                    self._follow_up(entry, row, index)
            self._order.credit(index)
        for index, spike in zip(spiked, state.learner.spikes(), strict=True):
            self._outcome.anomalies.append(spike)
            self._order.credit(index)

    def _follow_up(self, entry: np.void, row: int, index: int) -> None:
        """Look at a counted series after a sale or a return at which the ledger has paused."""
        state, clock = self._state, self._clocks.item(index)
        if entry["time"] <= state.ledger.stock["counted_at"][row]:
            state.stock.note_covered(row, int(entry["time"]), stock_change(entry))
            if state.stock.expects_goods(row) or not state.positions.is_plain(row):
                state.stock.match(row, clock)
                state.ledger.stock["alert"][row] = np.inf
            else:
                state.ledger.calm[row] = True
        if entry["kind"] == SALE:
            self._checks.after_sale(row, clock, self._batch.lines[index])
        else:
            state.ledger.restate(row)
            self._check(self._batch.events[index], np.array([row]), index)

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
    if isinstance(event, (Sale, *_OF_ONE_SERIES)):
        return event.location, event.sku
    if isinstance(event, Void) and event.sku:
        return event.location or MAIN_LOCATION, event.sku
    return (event.location, None) if isinstance(event, Export) else None
