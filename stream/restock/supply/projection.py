"""The walk forward from this morning, on which every figure that a planner reads is based.

Time is in days from this morning. `lots` is a table of the stock on the shelf and on its way, a row for each lot,
soonest to expire first. `daily` is the expected demand of each day; past its end, its last week repeats.
"""

import numpy as np

from restock.contract.arrays import Floats, compiled
from restock.supply.paths import DELAY, demand_paths, scores

ARRIVES, EXPIRES, QUANTITY = range(3)
"""The columns of `lots`. A lot can be sold from the first until just before the second."""


@compiled
def walk(edges: Floats, demand: Floats, lots: Floats, owed: float, backorders: bool) -> tuple[Floats, Floats, Floats]:
    """Serve demand, spans by paths, from the oldest lot first. Lots must arrive and expire at the spans' `edges`.

    Returns three tables. By span and path: the stock at the span's start (less what is owed), and the demand that
    found none. By lot and path: what is left of it, to be thrown away if it has expired.
    """
    spans, paths = demand.shape
    stock, short = np.zeros((spans, paths)), np.zeros((spans, paths))
    left, wanted = np.empty((len(lots), paths)), np.full(paths, owed)
    for lot in range(len(lots)):
        left[lot] = lots[lot, QUANTITY]
    for span in range(spans):
        for path in range(paths):
            stock[span, path] = -wanted[path]
            wanted[path] += demand[span, path]
        for lot in range(len(lots)):
            if lots[lot, ARRIVES] <= edges[span] < lots[lot, EXPIRES]:
                for path in range(paths):
                    stock[span, path] += left[lot, path]
                    sold = min(wanted[path], left[lot, path])
                    left[lot, path] -= sold
                    wanted[path] -= sold
        for path in range(paths):
            short[span, path] = min(wanted[path], demand[span, path])
            wanted[path] *= backorders
    return stock, short, left


@compiled
def _expected_on(daily: Floats, day: int) -> float:
    known = len(daily)
    return float(daily[day if day < known else known - 7 + (day - known) % 7])


@compiled
def expected_by(daily: Floats, days: float) -> float:
    """The expected demand from this morning until then."""
    total = 0.0
    for day in range(int(np.ceil(days))):
        total += _expected_on(daily, day) * min(days - day, 1.0)
    return total


@compiled
def _sampled(daily: Floats, lots: Floats, marks: Floats, spread: Floats) -> tuple[Floats, Floats]:
    """The edges of spans up to the last of `marks`, and paths of demand over them."""
    edges = np.unique(np.concatenate((np.zeros(1), marks, lots[:, ARRIVES], lots[:, EXPIRES])))
    edges = edges[edges <= marks[-1]]
    totals = np.array([expected_by(daily, edge) for edge in edges])
    return edges, demand_paths(totals[1:] - totals[:-1], spread[0], spread[1], spread[2], int(spread[3]))


@compiled
def drawn(
    daily: Floats, lots: Floats, owed: float, backorders: bool, marks: Floats, spread: Floats, lateness: float
) -> tuple[Floats, Floats, Floats]:
    """What the position has to cover, on each path, until the next order can arrive and until this one expires.

    That is all demand, less what is lost before this order arrives, plus the stock that expires unsold. `marks` are the
    three times: this order's arrival, the next one's, and the expiry. `spread` is noise, doubt, absence and family.
    `lateness` is the standard deviation of the lead time, in units sold.

    Also returns the means of: the sales lost before the arrival, the stock then, and the waste before the next.
    """
    edges, demand = _sampled(daily, lots, marks, spread)
    stock, short, left = walk(edges, demand, lots, owed, backorders)
    arrival = np.searchsorted(edges, marks[0])
    lost = short[:arrival].sum(axis=0) * (not backorders)
    waste = left[lots[:, EXPIRES] < marks[1]].sum(axis=0)
    window = demand[arrival : np.searchsorted(edges, marks[1])].sum(axis=0)
    until_next = demand[:arrival].sum(axis=0) - lost + waste + np.maximum(window + lateness * scores(DELAY), 0.0)
    until_expiry = demand.sum(axis=0) - lost + left[lots[:, EXPIRES] < marks[2]].sum(axis=0)
    return until_next, until_expiry, np.array([lost.mean(), stock[arrival].mean(), waste.mean()])


@compiled
def risk(
    daily: Floats, lots: Floats, owed: float, backorders: bool, marks: Floats, spread: Floats, lateness: float
) -> tuple[float, float]:
    """With no new order: the chance of running out before one could arrive, and the units short until the next."""
    edges, demand = _sampled(daily, lots, marks[:2], spread)
    stock, short, _ = walk(edges, demand, lots, owed, backorders)
    arrival = np.searchsorted(edges, marks[0])
    runs_out = (short[:arrival].sum(axis=0) > 0) | (stock[arrival] < lateness * scores(DELAY))
    return 1.0 if stock[0, 0] <= 0 else runs_out.mean(), short[arrival:].sum(axis=0).mean()


@compiled
def expected_path(
    daily: Floats, lots: Floats, owed: float, backorders: bool, days: int
) -> tuple[Floats, Floats, Floats]:
    """If demand is as expected: each morning's stock, each day's units short, and what is left of each lot."""
    demand = np.empty((days, 1))
    for day in range(days):
        demand[day, 0] = _expected_on(daily, day)
    by_day = lots.copy()
    by_day[:, ARRIVES] = np.floor(lots[:, ARRIVES] + 0.5)
    stock, short, left = walk(np.arange(days + 1.0), demand, by_day, owed, backorders)
    return stock[:, 0], short[:, 0], left[:, 0]
