"""The parts of the model that a study may leave out, to measure what each is worth."""

from typing import Literal

Component = Literal[
    "weekdays",
    "month days",
    "holidays",
    "prices",
    "chain season",
    "group seasons",
    "filter bank",
    "shelf",
    "closed days",
    "lower bounds",
    "down-weighting",
    "shifts",
    "priors",
    "correction",
]
