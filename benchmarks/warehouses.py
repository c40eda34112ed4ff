"""A generated business whose true season, trends and noise are known.

It follows the model without its `carry`, and its trends go on undamped. The business's own growth, curve and season
differ from seed to seed.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from restock.planning.months import Months

OPENED = {"north": "2019-01", "east": "2020-03", "south": "2020-09", "west": "2023-01"}
START, LENGTH = np.datetime64("2019-01"), 72


class Truth(NamedTuple):
    """Named and shaped as in `restock.planning.model.Parameters`."""

    season: np.ndarray
    trend: np.ndarray
    noise: np.ndarray


def warehouses(seed: int) -> tuple[Months, Truth]:
    """Monthly orders from 2019 to 2024."""
    random = np.random.default_rng(seed)
    angle = 2 * np.pi * (np.arange(12) / 12 + random.random())
    season = 0.25 * np.sin(angle) + random.normal(0, 0.08, 12)
    season -= season.mean()
    level = np.log([40, 25, 30, 20]) + random.normal(0, 0.2, 4)
    growth = random.uniform(0.05, 0.25) + random.normal(0, 0.04, 4)
    curve = random.uniform(-0.025, 0.005) + random.normal(0, 0.005, 4)
    noise = random.uniform(0.06, 0.12, 4)

    calendar = START + np.arange(LENGTH + 1)
    age = (calendar[:-1] - np.array(list(OPENED.values()), "M8[M]")[:, None]).astype(int)
    days = np.diff(calendar.astype("M8[D]")).astype(float) * (age >= 0)
    u = age / 12 - 2
    mean = days * np.exp(np.tile(season, LENGTH // 12) + level[:, None] + growth[:, None] * u + curve[:, None] * u**2)
    shape = noise[:, None] ** -2
    counts = random.negative_binomial(shape, shape / (shape + mean)).astype(float)
    months = Months(list(OPENED), START, counts, days, shut=np.zeros(days.shape, bool))
    return months, Truth(season, np.column_stack([level, growth, curve]), noise)


def youngest_alone(months: Months) -> Months:
    """The other locations are left unobserved, which adds nothing to the fit and spares a compilation."""
    last = np.arange(len(months.locations))[:, None] == len(months.locations) - 1
    return replace(months, counts=months.counts * last, days=months.days * last)
