"""A small vocabulary for driving an engine in tests. Days count from a Monday, and fractions are times of day."""

import itertools
from datetime import UTC, datetime, timedelta

import numpy as np

from restock.contract.events import Batch, Count, Order, Receipt, Sale, Tick
from restock.contract.settings import Settings
from restock.engine.calendar import to_instant
from restock.engine.shard import Engine
from restock.views.points import points

START = datetime(2025, 1, 6, tzinfo=UTC)


def at(day):
    return (START + timedelta(days=day)).isoformat()


def on(day):
    return (START + timedelta(days=day)).date()


def instant(day):
    return to_instant(START + timedelta(days=day))


def sold_by_period(engine):
    """For each series, what it sold in each of the last closed periods."""
    learner = engine.state.learner
    return learner.recent.past(engine.state.all_rows(), learner.window.open)["sold"]


def order(quantity, order_id="po", **fields):
    return Order(sku="A", order_id=order_id, quantity=quantity, **fields)


def receipt(quantity, id="r", **fields):
    return Receipt(sku="A", id=id, quantity=quantity, **fields)


class Shop:
    def __init__(self, seed=0, **settings):
        self.engine = Engine(Settings(**settings))
        self.random = np.random.default_rng(seed)
        self.triggers, self.withdrawals, self.anomalies, self.rejected = [], [], [], []
        self._ids = map(str, itertools.count())

    def send(self, day, *events):
        """Deliver events on a day. Those with no time happen as they arrive."""
        outcome = self.engine.apply(Batch(events, [instant(day)] * len(events), range(len(events))))
        self.triggers += outcome.triggers
        self.withdrawals += outcome.withdrawals
        self.anomalies += outcome.anomalies
        self.rejected += [cause for _, cause, _ in outcome.rejected]
        return outcome

    def sell(self, day, quantity, sku="A", **fields):
        return self.send(day, Sale(id=next(self._ids), sku=sku, quantity=float(quantity), **fields))

    def count(self, day, on_hand, sku="A", **fields):
        return self.send(day, Count(sku=sku, on_hand=float(on_hand), **fields))

    def tick(self, day):
        return self.send(day, Tick())

    def trade(self, days, rate=20, skus="A", steady=False, **fields):
        """Sell at noon on each day, and close the last one."""
        for day in days:
            for sku in skus:
                if quantity := rate if steady else self.random.poisson(rate):
                    self.sell(day + 0.5, quantity, sku, **fields)
        self.tick(days[-1] + 1)
        return self

    def point(self, sku="A", location="main"):
        return next(point for point in points(self.engine) if (point.location, point.sku) == (location, sku))
