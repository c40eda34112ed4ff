"""The engine as a player: a buyer who orders what is advised at each review, and reports back."""

from collections.abc import Sequence
from datetime import datetime, time, timedelta

import numpy as np

from restock.contract.arrays import Bools, Floats
from restock.contract.events import Adjustment, Batch, Count, Event, Order, Receipt, Sale, Tick, Transfer
from restock.engine.calendar import Calendar
from restock.engine.series import Key
from restock.engine.shard import Engine
from restock.studies.simulation.world import Case
from restock.views.prospects import advised
from restock.views.transfers import shipped


class Buyer:
    """`engine` has seen the history up to the start. `price` and `promo` are series by simulated periods.

    `made` has the sales of the recipes' parents. They are reported as they were, and their components' as played.
    """

    def __init__(self, case: Case, engine: Engine, price: Floats, promo: Floats, made: dict[Key, Floats]) -> None:
        self._made = made
        self._case, self._engine, self._price, self._promo = case, engine, price, promo
        self._calendar = Calendar(engine.settings)
        rows = {key: row for row, key in enumerate(engine.series)}
        self._rows = np.array([rows[key] for key in case.keys], np.int64)
        engine.raise_no_triggers()
        engine.own_only(lambda sku: False)
        before = (datetime.combine(case.dates[0], time()) - timedelta(microseconds=1)).isoformat()
        opening = zip(case.keys, case.opening.tolist(), strict=True)
        self._send(0, [Count(location=at, sku=sku, on_hand=units, time=before) for (at, sku), units in opening])

    def receive(self, period: int, deliveries: list[tuple[int, int, float]]) -> None:
        today, events = self._case.dates[period].isoformat(), []
        for row, ordered, units in deliveries:
            (location, sku), id = self._case.keys[row], str(ordered)
            events.append(Receipt(location=location, sku=sku, id=id, order_id=id, quantity=float(units), time=today))
        self._send(period, events)

    def order(self, period: int, reviewing: Bools, position: Floats) -> Floats:
        quantities = np.zeros(len(reviewing))
        buying = reviewing & (self._case.source < 0)
        quantities[buying] = advised(self._engine, self._rows[buying])
        if len(stores := np.flatnonzero(reviewing & ~buying)):
            sent = shipped(self._engine, self._rows[stores])
            quantities[stores] = [sent.get(self._case.keys[row], 0.0) for row in stores.tolist()]
        today, id, events = self._case.dates[period].isoformat(), str(period), list[Event]()
        for row in np.flatnonzero(quantities).tolist():
            (location, sku), units = self._case.keys[row], float(quantities[row])
            if self._case.source[row] < 0:
                events.append(Order(location=location, sku=sku, order_id=id, quantity=units, time=today))
            else:
                source = self._case.keys[self._case.source[row]][0]
                events.append(Transfer(source=source, location=location, sku=sku, id=id, quantity=units, time=today))
        self._send(period, events)
        return quantities

    def sell(self, period: int, sold: Floats, wasted: Floats) -> None:
        """Report a period's sales and waste as it ends, so the engine acts no sooner than a baseline could."""
        today = self._case.dates[period].isoformat()
        columns = (sold.tolist(), np.nan_to_num(self._price[:, period]).tolist(), self._promo[:, period].tolist())
        sales = [
            Sale(location=location, sku=sku, id=today, time=today, quantity=units, price=price or None, promo=promo)
            for (location, sku), units, price, promo in zip(self._case.keys, *columns, strict=True)
            if units or price or promo
        ]
        sales += [
            Sale(location=location, sku=sku, id=today, time=today, quantity=float(units[period]))
            for (location, sku), units in self._made.items()
            if units[period]
        ]
        waste = [
            Adjustment(location=location, sku=sku, id=today, quantity=-units)
            for (location, sku), units in zip(self._case.keys, wasted.tolist(), strict=True)
            if units
        ]
        self._send(period + 1, [*sales, *waste], early=1)
        self._send(period + 1, [Tick()])

    def _send(self, period: int, events: Sequence[Event], early: int = 0) -> None:
        """The events arrive as a period begins, or `early` microseconds before."""
        arrival = self._calendar.closes_at(self._calendar.period_of(self._case.dates[0]) + period - 1) - early
        outcome = self._engine.apply(Batch(events, [arrival] * len(events), range(len(events))))
        assert not outcome.rejected, outcome.rejected[0]
