"""How much later than stated a supplier delivers, learned from its past and open orders."""

from collections.abc import Sequence

import numpy as np

REMEMBERED = 20
"""Deliveries kept per series."""

_FEWEST = 3
"""Late or finished orders that are needed before anything is learned."""
_PRIOR_DELIVERIES = 2
"""The stated lead time weighs as much as this many punctual deliveries."""


def delay(delivered: Sequence[float], waiting: Sequence[float]) -> tuple[float, float]:
    """The mean and variance of the next delivery's delay, in days.

    `delivered` are the delays of finished orders. `waiting` are those that open orders have reached so far: lower
    bounds, each of which hands its weight to the longer delays (the Kaplan–Meier estimate). Fewer than three orders
    are an anecdote, and change nothing: one late delivery must not make a series order again.
    """
    if len(delivered) + sum(days > 0 for days in waiting) < _FEWEST:
        return 0.0, 0.0
    days = np.array([*[0.0] * _PRIOR_DELIVERIES, *delivered, *waiting])
    finished = np.arange(len(days)) < _PRIOR_DELIVERIES + len(delivered)
    order = np.lexsort((~finished, days))
    days, finished = days[order], finished[order]
    finished[-1] = True
    surviving = np.cumprod(1 - finished / np.arange(len(days), 0, -1))
    weight = -np.diff(surviving, prepend=1.0)
    mean = float((weight * days).sum())
    return round(mean, 4), round(float((weight * (days - mean) ** 2).sum()), 4)
