"""What a snapshot holds of the learning: beliefs, open periods' tallies, plans and verdicts on anomalies."""

from typing import Any

import msgspec
from msgspec import Struct

from restock.contract.arrays import Table
from restock.contract.settings import Settings
from restock.demand.beliefs import Beliefs
from restock.engine.plans import DatedPlan
from restock.engine.recent import Notes
from restock.engine.sealed import SealedBeliefs
from restock.engine.state import State
from restock.engine.tally import sells_fractions


class StoredLearning(Struct):
    spans: list[DatedPlan]
    sizes: dict[int, int]
    flagged: list[tuple[int, int, int]]
    reviews: dict[int, dict[int, tuple[int, str]]]
    silent: list[str]
    notes: Notes


def store(state: State) -> tuple[StoredLearning, dict[str, Table]]:
    size, learner = len(state.series), state.learner
    arrays = {**learner.tallies.arrays(), **learner.recent.arrays()}
    arrays |= {"sealed shelf": learner.sealed_shelf[:size], "current shelf": learner.shelf[:size]}
    for name, beliefs in (("sealed", learner.sealed.get()), ("current", learner.current)):
        arrays |= {f"{name}.{part}": array for part, array in beliefs.arrays().items()}
    spans = [span for spans in state.plans.spans.values() for span in spans]
    flagged = sorted(learner.flagged)
    return StoredLearning(spans, learner.sizes, flagged, learner.reviews, learner.silent, learner.recent.notes), arrays


def restore(state: State, stored: StoredLearning, arrays: dict[str, Table]) -> None:
    """Into a state that already has its clock, its open period and its series."""
    size, learner, settings = len(state.series), state.learner, state.series.settings
    for span in stored.spans:
        state.plans.add(span)
    learner.sealed = SealedBeliefs(_beliefs("sealed.", settings, arrays))
    learner.current, learner.sizes = _beliefs("current.", settings, arrays), stored.sizes
    learner.sealed_shelf[:size], learner.shelf[:size] = arrays["sealed shelf"], arrays["current shelf"]
    state.series.columns["fractional"][:size] = sells_fractions(arrays["current shelf"])
    learner.flagged, learner.silent, learner.reviews = set(stored.flagged), stored.silent, stored.reviews
    learner.tallies.load(arrays)
    learner.recent.load(stored.notes, arrays)


def from_format_1(record: dict[str, Any], arrays: dict[str, Table]) -> StoredLearning:
    """`record` is the whole of a format 1 snapshot's. Its arrays are brought up to date in place."""
    return msgspec.convert(record, StoredLearning)


def _beliefs(prefix: str, settings: Settings, arrays: dict[str, Table]) -> Beliefs:
    parts = {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
    return Beliefs.from_arrays(settings.model, settings.period_days, parts)
