"""The projection: stock worked forward from this morning, on which every figure that a planner reads is based.

Time is in days from this morning. `lots` is a table of the stock on the shelf and on its way, a row for each lot,
soonest to expire first. `daily` is the expected demand of each day; past its end, its last week repeats.

The loops are written out, since NumPy's own functions take seconds each to compile.
"""

import math

import numpy as np

from restock.contract.arrays import Floats, compiled
from restock.supply.paths import DELAY, PATHS, demand_paths, scores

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
    left, wanted = np.zeros((len(lots), paths)), np.zeros(paths)
    for path in range(paths):
        wanted[path] = owed
        for lot in range(len(lots)):
            left[lot, path] = lots[lot, QUANTITY]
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
    for day in range(math.ceil(days)):
        total += _expected_on(daily, day) * min(days - day, 1.0)
    return total


@compiled
def _sampled(daily: Floats, lots: Floats, marks: Floats, spread: Floats) -> tuple[Floats, Floats]:
    """Cut the days up to the last of `marks` at each mark, delivery and expiry.

    Return the edges, and paths of demand.
    """
    most, spans = len(marks) + 2 * len(lots), 0
    edges, means = np.zeros(most + 1), np.zeros(most)
    while edges[spans] < marks[-1]:
        start, end = edges[spans], marks[-1]
        for mark in marks:
            end = mark if start < mark < end else end
        for lot in range(len(lots)):
            for column in (ARRIVES, EXPIRES):
                end = lots[lot, column] if start < lots[lot, column] < end else end
        edges[spans + 1], means[spans] = end, expected_by(daily, end) - expected_by(daily, start)
        spans += 1
    return edges[: spans + 1], demand_paths(means[:spans], spread[0], spread[1], spread[2], int(spread[3]))


@compiled
def _summed(table: Floats, times: Floats, start: float, stop: float) -> Floats:
    """By path: the sum of the table's rows whose time is from `start` to just before `stop`."""
    total = np.zeros(table.shape[1])
    for row in range(len(table)):
        if start <= times[row] < stop:
            for path in range(len(total)):
                total[path] += table[row, path]
    return total


@compiled
def _at(table: Floats, edges: Floats, time: float) -> Floats:
    """The row of the span that begins then."""
    return _summed(table, edges, time, time + 1e-9)


@compiled
def _expiries(lots: Floats) -> Floats:
    expiries = np.zeros(len(lots))
    for lot in range(len(lots)):
        expiries[lot] = lots[lot, EXPIRES]
    return expiries


@compiled
def drawn(
    daily: Floats, lots: Floats, owed: float, backorders: bool, marks: Floats, spread: Floats, lateness: float
) -> tuple[Floats, Floats, Floats]:
    """By path, the units that the position must cover until the next delivery, and until this order expires.

    That is all demand, less what is lost before this order comes, plus the stock that expires unsold. `marks` are three
    days: this order's delivery, the next one's, and the expiry. `spread` is the `noise`, `doubt`, `absent` and `family`
    of `policy.TARGETS`. `lateness` is the standard deviation of the lead time, in units sold.

    Also return the means of: the sales lost before the delivery, the stock then, and the waste before the next.
    """
    edges, demand = _sampled(daily, lots, marks, spread)
    stock, short, left = walk(edges, demand, lots, owed, backorders)
    delivery, following, expiry, delays = marks[0], marks[1], marks[2], scores(DELAY)
    lost, at_delivery = _summed(short, edges, 0.0, 0.0 if backorders else delivery), _at(stock, edges, delivery)
    waste, all_waste = (
        _summed(left, _expiries(lots), -math.inf, following),
        _summed(left, _expiries(lots), -math.inf, expiry),
    )
    until_next, window = _summed(demand, edges, 0.0, delivery), _summed(demand, edges, delivery, following)
    until_expiry, means = _summed(demand, edges, 0.0, math.inf), np.zeros(3)
    for path in range(PATHS):
        until_next[path] += waste[path] - lost[path] + max(window[path] + lateness * delays[path], 0.0)
        until_expiry[path] += all_waste[path] - lost[path]
        means[0], means[1], means[2] = means[0] + lost[path], means[1] + at_delivery[path], means[2] + waste[path]
    for place in range(3):
        means[place] /= PATHS
    return until_next, until_expiry, means


@compiled
def risk(
    daily: Floats, lots: Floats, owed: float, backorders: bool, marks: Floats, spread: Floats, lateness: float
) -> tuple[float, float]:
    """With no new order: the chance of running out before one could come, and the units short until the next."""
    edges, demand = _sampled(daily, lots, marks[:2], spread)
    stock, short, _ = walk(edges, demand, lots, owed, backorders)
    before, after = _summed(short, edges, 0.0, marks[0]), _summed(short, edges, marks[0], math.inf)
    at_delivery, delays, run_outs, units = _at(stock, edges, marks[0]), scores(DELAY), 0, 0.0
    for path in range(PATHS):
        run_outs += before[path] > 0 or at_delivery[path] < lateness * delays[path]
        units += after[path]
    return 1.0 if stock[0, 0] <= 0 else run_outs / PATHS, units / PATHS


def expected_path(
    daily: Floats, lots: Floats, owed: float, backorders: bool, days: int
) -> tuple[Floats, Floats, Floats]:
    """If demand is as expected: each morning's stock, each day's units short, and what is left of each lot."""
    by_day = lots.copy()
    by_day[:, ARRIVES] = np.floor(lots[:, ARRIVES] + 0.5)
    stock, short, left = walk(np.arange(days + 1.0), _one_path(daily, days), by_day, owed, backorders)
    return stock[:, 0], short[:, 0], left[:, 0]


@compiled
def _one_path(daily: Floats, days: int) -> Floats:
    demand = np.zeros((days, 1))
    for day in range(days):
        demand[day, 0] = _expected_on(daily, day)
    return demand
