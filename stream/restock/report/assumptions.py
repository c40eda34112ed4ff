"""What a report says of the terms that its figures rest on."""

from collections.abc import Sequence

import numpy as np

from restock.contract.arrays import Floats, Table
from restock.contract.events import Item
from restock.contract.settings import DEFAULT_TERMS
from restock.report.page import number

_TERMS = {
    "lead_time_days": ("a lead time of {} days", 1),
    "lead_time_working_days": ("a lead time of {} working days", 1),
    "review_days": ("{} days between orders", 1),
    "cover_days": ("{} days' cover", 1),
    "service_level": ("a service level of {}%", 100),
    "fill_rate": ("a fill rate of {}%", 100),
}


def given_terms(items: Sequence[Item]) -> str | None:
    """A sentence on the terms that settings or files gave. `summary.assumed` has the rest."""
    columns = {name: np.array([getattr(item, name) for item in items], np.float64) for name in _TERMS}
    return f"Given: {words}." if (words := _in_words(columns)) else None


def played_terms(terms: Table) -> str:
    """A sentence on the terms that a simulation was played with, defaults included."""
    used = _in_words({name: terms[name] for name in _TERMS if name in (terms.dtype.names or ())})
    usual = _in_words({name: np.array([getattr(DEFAULT_TERMS, name)], np.float64) for name in _TERMS})
    return f"Played with {used}." + " These are the defaults: give your own with --items or options." * (used == usual)


def _in_words(columns: dict[str, Floats]) -> str:
    parts = []
    for name, values in columns.items():
        words, scale = _TERMS[name]
        if len(known := scale * values[~np.isnan(values)]):
            span = " to ".join(dict.fromkeys(number(float(each)) for each in (known.min(), known.max())))
            words = words.replace("days'", "day's").replace("days", "day") if span == "1" else words
            parts.append(words.format(span) + f" (for {len(known):,} series)" * (len(known) < len(values)))
    return ", ".join(parts)
