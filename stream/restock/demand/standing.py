"""What kind of item a series is just now: new, faded, sold out or seasonal. Each function answers by row."""

from datetime import date

import numpy as np

from restock.contract.arrays import Bools, Floats, Table
from restock.demand import parameters
from restock.demand.notes import Note
from restock.demand.record import Extract


def rests_on_little(habits: Table, day: date) -> Bools:
    young = day.toordinal() - habits["first_day"] < parameters.LITTLE_EVIDENCE_DAYS
    little: Bools = young | (habits["sales"] < parameters.LITTLE_EVIDENCE_SALES)
    return little


def has_faded(shelf: Table, habits: Table) -> Bools:
    """On sale for four weeks without selling, against odds of 8,000 to 1; or for a year."""
    stopped = (shelf["gap"] >= parameters.FADED_DAYS) & (shelf["surprise"] > parameters.FADED_SURPRISE)
    faded: Bools = (stopped & _is_overdue(shelf, habits)) | (shelf["idle"] >= parameters.DEAD_DAYS)
    return faded


def stopped_abruptly(shelf: Table, habits: Table) -> Bools:
    """An established series' days since its last sale are too many to be chance, and still recent."""
    stopped = (shelf["surprise"] > parameters.ABRUPT_SURPRISE) & (shelf["gap"] <= parameters.SOLD_OUT_DAYS)
    abrupt: Bools = stopped & _is_overdue(shelf, habits) & (habits["sales"] >= parameters.LITTLE_EVIDENCE_SALES)
    return abrupt


def _is_overdue(shelf: Table, habits: Table) -> Bools:
    overdue: Bools = shelf["gap"] > parameters.OVERDUE_GAPS * habits["gap"]
    return overdue


def agreement(extract: Extract) -> Floats:
    """The correlation between the last two years, four weeks at a time. Zero unless each had a few weeks with sales."""
    correlation = np.zeros(len(extract.sold))
    if len(rows := np.flatnonzero(np.count_nonzero(extract.sold[:, 53:105] > 0, axis=1) >= parameters.SEASON_SALES)):
        years = np.fmax(extract.sold[rows, 1:105], 0).reshape(-1, 2, 52)
        months = np.sqrt(years[..., 0::4] + years[..., 1::4] + years[..., 2::4] + years[..., 3::4], dtype=np.float64)
        months -= months.mean(2, keepdims=True)
        together, apart = (months[:, 0] * months[:, 1]).sum(1), np.sqrt((months**2).sum(2).prod(1))
        correlation[rows] = (
            (np.count_nonzero(years[:, 0], axis=1) >= parameters.SEASON_SALES) * together / (apart + 1e-12)
        )
    return correlation


def is_seasonal(extract: Extract, agreement: Floats, comeback_share: float) -> Bools:
    """Its last two years rose and fell together. Or it has had one short season, and most such items here came back."""
    seasonal = agreement > parameters.SEASON_AGREEMENT
    if comeback_share > 0.5:
        last, before = (np.count_nonzero(extract.sold[:, at : at + 52] > 0, axis=1) for at in (1, 53))
        seasonal |= (before == 0) & (last >= parameters.SEASON_SALES) & (last <= parameters.SEASON_WEEKS)
    return seasonal


def season_is_over(extract: Extract) -> Bools:
    """It sold in the quarter before this week last year, and next to nothing in the three weeks from it."""
    before, after = extract.sold[:, 53:66], extract.sold[:, 50:53]
    over: Bools = np.fmax(after, 0).max(1) < parameters.OUT_OF_SEASON * np.fmax(before, 0).max(1)
    return over & np.isfinite(after).any(1)


def season_notes(extract: Extract, seasonal: Bools, last_year: Table) -> Table:
    """By row and period. `last_year` is the rate of sale about the same days of earlier years."""
    notes = np.zeros(last_year.shape, np.uint8)
    if not seasonal.any():
        return notes
    usual, then = np.fmax(extract.sold[seasonal, 1:53], 0).mean(1, keepdims=True), last_year[seasonal]
    high, low = then > parameters.IN_SEASON * usual, then < parameters.OUT_OF_SEASON * usual
    notes[seasonal] = high * int(Note.IN_SEASON) + low * int(Note.OUT_OF_SEASON)
    return notes
