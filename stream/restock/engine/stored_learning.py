"""What a snapshot holds of the learning: beliefs, open periods' tallies, plans and verdicts on anomalies."""

from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from restock.contract.arrays import Table
from restock.contract.events import PlannedUse
from restock.contract.settings import Settings
from restock.demand import format_1
from restock.demand import stored as stored_beliefs
from restock.demand.beliefs import Beliefs
from restock.engine.plans import DatedPlan, ParentPlan
from restock.engine.recent import OBSERVED, PERIODS, Notes, expected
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
    old_one_offs: dict[int, list[tuple[int, int, int]]] = {}
    first_rates: dict[int, float] = {}
    of_parents: dict[str, dict[str, dict[str, list[ParentPlan]]]] = {}
    told: dict[str, dict[str, list[str]]] = {}
    unsent: list[tuple[int, PlannedUse]] = []


def store(state: State) -> tuple[StoredLearning, dict[str, Table]]:
    size, learner = len(state.series), state.learner
    arrays = {**learner.tallies.arrays(), **learner.recent.arrays()}
    arrays |= {"sealed shelf": learner.sealed_shelf[:size], "current shelf": learner.shelf[:size]}
    for name, beliefs in (("sealed", learner.sealed.get()), ("current", learner.current)):
        arrays |= {f"{name}.{part}": array for part, array in stored_beliefs.arrays_of(beliefs).items()}
    spans = [span for spans in state.plans.spans.values() for span in spans]
    flagged = sorted(learner.flagged)
    rest = learner.verdicts, learner.silent, learner.recent.notes, learner.old_one_offs, learner.first_rates
    of_recipes = state.plans.of_parents, state.planned_uses.told, state.planned_uses.unsent
    return StoredLearning(spans, learner.sizes, flagged, *rest, *of_recipes), arrays


def restore(state: State, stored: StoredLearning, arrays: dict[str, Table]) -> None:
    """Into a state that already has its clock, its open period and its series."""
    size, learner, settings = len(state.series), state.learner, state.series.settings
    for span in stored.spans:
        state.plans.add(span)
    state.plans.of_parents, state.planned_uses.told = stored.of_parents, stored.told
    state.planned_uses.unsent = stored.unsent
    learner.sealed = SealedBeliefs(_beliefs("sealed.", settings, arrays))
    learner.current, learner.sizes = _beliefs("current.", settings, arrays), stored.sizes
    learner.sealed_shelf[:size], learner.shelf[:size] = arrays["sealed shelf"], arrays["current shelf"]
    state.series.columns["fractional"][:size] = sells_fractions(arrays["current shelf"])
    learner.flagged, learner.silent, learner.verdicts = set(stored.flagged), stored.silent, stored.reviews
    learner.old_one_offs, learner.first_rates = stored.old_one_offs, stored.first_rates
    learner.tallies.load(arrays)
    learner.recent.load(stored.notes, arrays)


def from_format_1(record: dict[str, Any], arrays: dict[str, Table]) -> StoredLearning:
    """`record` is the whole of a format 1 snapshot's. Its arrays are brought up to date in place."""
    settings = msgspec.convert(record["settings"], Settings)
    for prefix in ("sealed.", "current."):
        parts = format_1.with_new_parts(settings.model, settings.period_days, _under(prefix, arrays))
        arrays |= {prefix + name: array for name, array in parts.items()}
    return msgspec.convert(record, StoredLearning)


def finish_format_1(state: State) -> None:
    """Once the state has been restored, give its beliefs a record of the periods that were kept for charts."""
    learner, first_day, past = state.learner, state.calendar.first_day, []
    kept = learner.recent.past(state.all_rows(), learner.window.open)
    for period, column in enumerate(kept.T, learner.window.open - PERIODS):
        sold, mean, observed = (
            column["sold"].astype(np.float64),
            expected(column, 0).mean,
            column["flags"] & OBSERVED > 0,
        )
        lasting = sold.copy()
        for row, (anomaly, *_) in learner.recent.notes.anomalies.get(period, {}).items():
            lasting[row] = mean[row] + anomaly.weight * (sold[row] - mean[row])
        past.append((first_day(period), sold, lasting, observed))
    for beliefs, period in ((learner.sealed.get(), learner.window.first), (learner.current, learner.window.open)):
        learned = [each for each in past if each[0] < first_day(period)]
        format_1.fill(beliefs.filters, state.series.catalog(), learned, first_day(period))


def _beliefs(prefix: str, settings: Settings, arrays: dict[str, Table]) -> Beliefs:
    return stored_beliefs.from_arrays(settings.model, settings.period_days, _under(prefix, arrays))


def _under(prefix: str, arrays: dict[str, Table]) -> dict[str, Table]:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
