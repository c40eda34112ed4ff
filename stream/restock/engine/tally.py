"""Summing up a period: what each series sold, at what price, and whether it ran short."""

import numpy as np

from restock.contract.arrays import Bools, Ints, Table, compiled, copied
from restock.engine.entries import COUNT, RETURN, SALE, stock_change, tidy
from restock.engine.ledger import Ledger, Window

SHELF = np.dtype([("stock", "f8"), ("wrong", "?"), ("gap", "f4"), ("idle", "f4"), ("fractions", "f4")])
"""Stock at the end of a period, and whether a sale since the last count has proved the books wrong.

`gap` is the usual number of periods from one with a sale to the next, and `idle` the number since the last.
`fractions` is the share of recent periods with a sale in which a fraction was sold.
"""
BLANK_SHELF = np.array((np.nan, False, 0, 0, 0), SHELF)

TALLY = np.dtype([("sold", "f8"), ("priced", "f8"), ("revenue", "f8"), ("promo", "f8"), ("short", "?")])


def sells_fractions(shelves: Table) -> Bools:
    """A stray fraction or two does not make it so."""
    return shelves["fractions"] > 0.2


class Tallies:
    """A closed period's sums are kept, so that learning it again redoes only those of the series that were revised."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._kept: dict[int, tuple[Table, Table]] = {}
        """By period: the tallies, and the shelves at its end."""

    def of(self, period: int, window: Window, shelves: Table) -> Table:
        """Sum up a period for the series that have `shelves`, and move those from its start to its end."""
        stock, tallies = self._ledger.stock[: len(shelves)], np.zeros(len(shelves), TALLY)
        redo = np.ones(len(shelves), np.bool_)
        if period in self._kept:
            kept_tallies, kept_shelves = self._kept[period]
            known = len(kept_tallies)
            redo[:known] = stock["revised"][:known]
        if redo.any():
            (entries, places), slot = self._ledger.of_period(period, redo), period - window.first
            middles = (window.starts[:, slot] + window.starts[:, slot + 1]) // 2
            in_time = places[np.argsort(entries["time"][places] * 8 + entries["kind"][places], kind="stable")]
            _tally(entries, in_time, middles[stock["zone"]], shelves, tallies)
        if period in self._kept:
            np.putmask(tallies[:known], ~redo[:known], kept_tallies)
            np.putmask(shelves[:known], ~redo[:known], kept_shelves)
        self._kept[period] = tallies, copied(shelves)
        return tallies

    def ran_short(self, period: int) -> Bools:
        """By row, of a period that has been summed up: whether the shelf was empty."""
        short: Bools = self._kept[period][0]["short"]
        return short

    def forget(self, period: int) -> None:
        self._kept.pop(period, None)

    def arrays(self) -> dict[str, Table]:
        parts = ("tallies", "shelves")
        return {f"{part}.{period}": kept[at] for period, kept in self._kept.items() for at, part in enumerate(parts)}

    def load(self, arrays: dict[str, Table]) -> None:
        periods = [name.removeprefix("tallies.") for name in arrays if name.startswith("tallies.")]
        self._kept = {int(period): (arrays[f"tallies.{period}"], arrays[f"shelves.{period}"]) for period in periods}


@compiled
def _tally(entries: Table, places: Ints, middle: Ints, shelves: Table, tallies: Table) -> None:
    """A period is short if its last sale or count left nothing, or the shelf was bare half-way through it.

    A sale that the books had no stock for overrules both. Writing off what was left at closing time is neither.
    Books below zero cannot say when the shelf is empty: it is taken to be once sales stop for implausibly long.
    """
    emptied, bare, overdrawn, fraction = np.zeros((4, len(shelves)), np.bool_)
    for row in range(len(shelves)):
        bare[row] = shelves[row]["stock"] == 0
    for place in places:
        entry = entries[place]
        row, kind, quantity = entry["row"], entry["kind"], entry["quantity"]
        shelf, tally = shelves[row], tallies[row]
        if kind == COUNT:
            emptied[row] |= quantity == 0 and shelf["stock"] != 0
            shelf["stock"], shelf["wrong"] = quantity, False
        else:
            shelf["stock"] = tidy(shelf["stock"] + stock_change(entry))
        if entry["time"] <= middle[row]:
            bare[row] = shelf["stock"] == 0

        if kind == RETURN:
            tally["sold"] = tidy(tally["sold"] - quantity)
            emptied[row] &= shelf["stock"] == 0
        elif kind == SALE:
            tally["sold"] = tidy(tally["sold"] + quantity)
            fraction[row] |= quantity != np.floor(quantity)
            tally["promo"] = max(tally["promo"], entry["promo"])
            tally["short"] |= not entry["stocked"]
            if entry["price"] > 0:
                units = max(quantity, 1e-3)  # A row that sold nothing still tells the price.
                tally["priced"] = tidy(tally["priced"] + units)
                tally["revenue"] = tidy(tally["revenue"] + tidy(units * entry["price"]))
            if quantity > 0:
                emptied[row] = shelf["stock"] == 0
                if shelf["stock"] < 0:
                    overdrawn[row] = shelf["wrong"] = True
    for row in range(len(shelves)):
        shelf, tally = shelves[row], tallies[row]
        tally["sold"] = max(tally["sold"], 0.0)
        tally["short"] |= (emptied[row] or bare[row]) and not overdrawn[row]
        if tally["sold"] > 0:
            shelf["fractions"] += (0.1 if shelf["gap"] else 1.0) * (fraction[row] - shelf["fractions"])
            shelf["gap"] += 0.1 * (shelf["idle"] + 1 - shelf["gap"]) if shelf["gap"] else 1.0
            shelf["idle"] = 0
        elif shelf["gap"] and not tally["short"]:
            shelf["idle"] += 1
            tally["short"] = shelf["stock"] < 0 and (1 - 1 / shelf["gap"]) ** shelf["idle"] < 0.05
