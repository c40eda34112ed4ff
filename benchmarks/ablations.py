"""Switches off parts of the demand model, from outside it, to measure what each is worth."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import numpy as np

from restock.demand import anomalies, candidates, cohorts, effects, factors, filters, newcomers, profiles, seasons
from restock.demand import training as weekly
from restock.demand.level import Start
from restock.demand.shelf import Shelf

_follow, _earlier_years = anomalies.Runs.learn, candidates.earlier_years


def _no_tables(*causes):
    return effects, "_TABLES", [table for table in effects._TABLES if table[0] not in causes]


def _no_shifts(*arguments):
    run = _follow(*arguments)
    return run._replace(shift=run.shift & False, settled=run.settled & False)


def _no_earlier_years(*arguments):
    then, compared = _earlier_years(*arguments)
    return then * np.float32(np.nan), compared * 0


PARTS = {
    "weekly training": (weekly, "FEWEST_TO_TRAIN", np.inf),
    "own earlier years": (candidates, "earlier_years", _no_earlier_years),
    "cohorts": (cohorts, "_close_week", lambda *_: None),
    "chain season": (seasons.Seasons, "learn", lambda *_: (0.0, 0.0, 1.0)),
    "group seasons": (profiles.Profiles, "add", lambda *_: None),
    "weekdays": _no_tables(effects.WEEKDAY),
    "month days": _no_tables(effects.MONTH_DAY),
    "prices": _no_tables(effects.PRICE, effects.PROMO, effects.LAST_PRICE),
    "filter bank": (filters, "BANK", filters.BANK[3:4]),
    "shelf": (filters, "Shelf", lambda period_days, hidden: Shelf(period_days, hidden=False)),
    "closed days": (factors.Factors, "occasions", lambda _, days, of: np.full((2, len(of.countries), len(days)), -1)),
    "down-weighting": (anomalies.Runs, "weights", lambda _, weight: np.ones((2, len(weight)))),
    "shifts": (anomalies.Runs, "learn", _no_shifts),
    "priors": (newcomers, "start", lambda _, rows, *rest: Start(np.zeros(len(rows)), np.ones(len(rows)))),
}


@contextmanager
def without(*parts):
    """Beliefs must be made, and used, inside the block."""
    with ExitStack() as stack:
        for part in parts:
            stack.enter_context(patch.object(*PARTS[part]))
        yield
