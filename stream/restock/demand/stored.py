"""The schema of stored beliefs: every array that they hold, under its name in a snapshot."""

from operator import attrgetter

from restock.contract.arrays import Table, copied
from restock.contract.errors import InputError
from restock.demand.beliefs import Beliefs
from restock.demand.filters import Model

_LEVELS = {"counts": ("bank", "filters", "summary", "level"), "normal": ("state", "level")}
_PARTS = {
    # The prefix of the stored names: where the part lives, and its arrays.
    "": ("filters", ("periods",)),
    "shelf.": ("filters.shelf", ("state", "leaving", "returning")),
    "shops.": ("filters.shops", ("habits", "quiet")),
    "runs.": ("filters.runs", ("state", "habit")),
    "record.": ("filters.record", ("sold", "levels", "habits", "growth", "closed")),
    "cohorts.": ("filters.cohorts", ("launches", "comebacks", "typical", "opened")),
    "factors.effects.": (
        "filters.factors.effects",
        ("tables", "occasions", "chain", "location", "category", "sku", "series"),
    ),
    "factors.prices.": ("filters.factors.prices", ("state", "counts")),
    "factors.seasons.": (
        "filters.factors.seasons",
        ("mean", "covariance", "weights", "blend", "remembered", "common", "share"),
    ),
    "factors.categories.": ("filters.factors.categories", ("profile", "state")),
    "factors.skus.": ("filters.factors.skus", ("profile", "state")),
    "training.": ("training", ("state", "steps", "averaged", "lessons", "pending")),
}


def arrays_of(beliefs: Beliefs) -> dict[str, Table]:
    """The arrays themselves, not copies."""
    return {name: getattr(part, field) for name, part, field in _places(beliefs)}


def from_arrays(model: Model, period_days: int, arrays: dict[str, Table]) -> Beliefs:
    """The beliefs take the arrays over."""
    beliefs = Beliefs(model, period_days)
    for name, part, field in _places(beliefs):
        array, blank = arrays.get(name), getattr(part, field)
        if array is None or array.dtype != blank.dtype or array.shape[1:] != blank.shape[1:]:
            raise InputError(f"the stored state is damaged: its beliefs have no {name} of the right form")
        setattr(part, field, array.view(blank.dtype))
    return beliefs


def copy(beliefs: Beliefs) -> Beliefs:
    arrays = {name: copied(each) for name, each in arrays_of(beliefs).items()}
    return from_arrays(beliefs.model, beliefs.period_days, arrays)


def _places(beliefs: Beliefs) -> list[tuple[str, object, str]]:
    parts = _PARTS | {"levels.": ("filters.levels", _LEVELS[beliefs.model])}
    return [
        (prefix + field, attrgetter(path)(beliefs), field)
        for prefix, (path, fields) in parts.items()
        for field in fields
    ]
