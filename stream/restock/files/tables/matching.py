"""Which column holds each field: by its usual names, then by the words of its header, and always by its cells."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache

from restock.contract.fields import MAX_TEXT
from restock.files.tables import cells, dates
from restock.files.tables.columns import VAGUE, Clue, Holds, Layout, squash
from restock.files.tables.header_words import meanings

Sample = Callable[[int], list[str]]
"""Some of a column's filled cells, by its position."""
_LEAST_FITTING = 0.5
_TESTS: dict[Holds, Callable[[str], object]] = {
    "dates": dates.is_time,
    "clocks": dates.is_clock,
    "numbers": lambda cell: cell.isdecimal() or (cells.readings(cell) and not cells.is_money(cell)),
    "money": lambda cell: cell.isdecimal() or cells.readings(cell),
    "days": lambda cell: cells.readings(cells.split_days(cell)[0]),
    "text": lambda cell: True,
}
_UNIT = re.compile(r"[(\[\uff08](?!week|month).*[)\]\uff09]", re.IGNORECASE | re.DOTALL)


def mostly(sample: list[str], test: Callable[[str], object]) -> bool:
    return sum(map(bool, map(test, sample))) > _LEAST_FITTING * len(sample)


def fits(sample: list[str], holds: Holds) -> bool:
    return mostly(sample, _TESTS[holds])


def header_score(row: list[str], layout: Layout, named: Mapping[str, str]) -> int:
    """How much a row looks like the header: 2 for each field that it names, and 1 for each that its words point to."""
    header = _Header(row, layout, named)
    for field in header.open_fields():
        header.take(field, header.by_name(field))
    by_name = len(header.found)
    for field in header.open_fields():
        header.take(field, (n for tier in header.by_words(field) for n in tier))
    return by_name + len(header.found)


def match_columns(
    row: list[str], layout: Layout, named: Mapping[str, str], sample: Sample
) -> tuple[dict[str, int], dict[str, list[int]]]:
    """The position of each field that was found, and the rivals for each field that several columns fit alike.

    `named` is the user's word, and comes first.
    """
    header, rivals = _Header(row, layout, named), {}

    def fitting(field: str, places: Iterable[int]) -> list[int]:
        clue = layout.clues.get(field)
        return [n for n in header.free(places) if not clue or fits(sample(n), clue.holds)]

    for field in header.open_fields():
        header.take(field, fitting(field, (n for n in header.by_name(field) if not header.is_vague(n, field))))
    for field in header.open_fields():
        best = next(filter(None, (fitting(field, tier) for tier in header.by_words(field))), [])
        if any(sample(n) != sample(best[0]) for n in best):
            rivals[field] = best
        else:
            header.take(field, best or fitting(field, header.by_name(field)))
    for field in header.open_fields():  # Under a usual name, cells that do not fit are bad cells.
        if field not in rivals:
            header.take(field, header.by_name(field))
    return {field: header.found[field] for field in layout.fields if field in header.found}, rivals


class _Header:
    def __init__(self, row: list[str], layout: Layout, named: Mapping[str, str]) -> None:
        self._row, self._layout, self._named = [cell[:MAX_TEXT] for cell in row], layout, named
        whole = list(map(squash, self._row))
        self._places = defaultdict(list)
        self._worded: defaultdict[tuple[frozenset[str], ...], list[int]] = defaultdict(list)
        """Columns by what their header means, with its unit and without. A wide sheet has thousands alike."""
        for n, cell in enumerate(self._row):
            if not whole[n].isdigit():
                bare = _UNIT.sub("", cell)
                self._worded[meanings(cell), meanings(bare)].append(n)
                for name in {whole[n], squash(bare)}:
                    self._places[name].append(n)
        self.found = {
            field: whole.index(squash(name))
            for field, name in named.items()
            if name and field in layout.fields and squash(name) in whole
        }

    def open_fields(self) -> list[str]:
        return [field for field in self._layout.fields if field not in self.found and self._named.get(field) != ""]

    def free(self, places: Iterable[int]) -> list[int]:
        return [n for n in places if n not in self.found.values()]

    def take(self, field: str, places: Iterable[int]) -> None:
        if free := self.free(places):
            self.found[field] = free[0]

    def by_name(self, field: str) -> list[int]:
        return [n for name in _names(field, self._layout.fields[field]) for n in self._places.get(name, ())]

    def is_vague(self, n: int, field: str) -> bool:
        return field in self._layout.clues and squash(self._row[n]) in VAGUE

    def by_words(self, field: str) -> list[list[int]]:
        """Tiers of columns, the surest first."""
        if (clue := self._layout.clues.get(field)) is None:
            return []
        tiers: defaultdict[int, list[int]] = defaultdict(list)
        for (whole, bare), places in self._worded.items():
            if rank := _rank(whole, clue) or _rank(bare, clue):
                tiers[rank] += places
        return [sorted(tiers[rank]) for rank in sorted(tiers)]


@lru_cache(maxsize=256)
def _names(field: str, usual: str) -> list[str]:
    return list(filter(None, map(squash, (field, *usual.split(",")))))


@lru_cache(maxsize=65536)
def _rank(words: frozenset[str], clue: Clue) -> int | None:
    """The first of the clue's sets of words that a header fits, counted from 1."""
    for rank, needed in enumerate(map(str.split, clue.words.split(",")), 1):
        if set(needed) <= words <= {*needed, *clue.beside.split()}:
            return rank
    return None
