"""The SKUs and locations that have sales, against which the other files are checked."""

from collections import defaultdict
from collections.abc import Iterable
from difflib import get_close_matches

import polars as pl

from restock.contract.errors import InputError
from restock.contract.events import MAIN_LOCATION
from restock.files.reading import Reading
from restock.files.sources import Source
from restock.files.tables.cells import listed, spelling
from restock.files.tables.columns import squash

_SHOWN = 5
_OR_ADD_UP = ", or add --column stock.location= if the sales are those of all of them together"


class Catalogue:
    def __init__(self, series: Iterable[tuple[str, str]]) -> None:
        self._sold_at: dict[str, list[str]] = {}
        for location, sku in sorted(series):
            self._sold_at.setdefault(sku, []).append(location)
        self._locations = sorted({location for locations in self._sold_at.values() for location in locations})

    def locations_of(self, sku: str) -> list[str]:
        """Where an SKU sells. One that has never sold could be anywhere."""
        return self._sold_at.get(sku) or self._locations or [MAIN_LOCATION]

    def add_sources(self, names: list[str]) -> dict[str, str]:
        """Add warehouses to the known locations, though they have no sales.

        Return the usual spelling of each misspelt name.
        """
        self._locations += sorted({spelling(name): name for name in names if not self._is_known(name)}.values())
        return {name: respelled for name in names for respelled in _respell([name], self._locations).values()}

    def _is_known(self, location: str) -> bool:
        return spelling(location) in map(spelling, self._locations)

    def add_components(self, pairs: list[tuple[str, str]]) -> dict[str, str]:
        """Note that each component is used wherever its parent sells.

        Return the usual spelling of each misspelt SKU.
        """
        usual = {spelling(sku): sku for sku in self._sold_at}
        names = (name for pair in pairs for name in pair if name not in self._sold_at)
        respelled = {name: usual.setdefault(spelling(name), name) for name in names}
        parts: dict[str, list[str]] = defaultdict(list)
        for parent, component in pairs:
            parts[respelled.get(parent, parent)].append(respelled.get(component, component))
        for parent in (waiting := [sku for sku in parts if sku in self._sold_at]):
            for component in parts.get(parent, ()):
                if not set(self._sold_at[parent]) <= set(known := self._sold_at.get(component, [])):
                    self._sold_at[component] = sorted({*known, *self._sold_at[parent]})
                    waiting.append(component)
        return respelled

    def match(self, source: Source, rows: pl.DataFrame, reading: Reading, strict: bool) -> pl.DataFrame:
        """Spell SKUs and locations as the sales do, and report those that have none.

        With `strict`, a file in which no location has sales is refused.
        """
        if "location" in rows.columns:
            rows = self._place(source, rows, reading)
        for field, what, known in (("location", "location", self._locations), ("sku", "SKU", list(self._sold_at))):
            if field not in rows.columns:
                continue
            given = rows[field].drop_nulls().unique(maintain_order=True).to_list()
            respelled = _respell(given, known)
            strangers = sorted(set(given) - set(known) - respelled.keys())
            if strict and field == "location" and strangers and len(strangers) == len(given):
                raise InputError(
                    f"none of the locations in {source} ({', '.join(given[:_SHOWN])}) is in the sales "
                    f"({', '.join(known[:_SHOWN])}). Spell them alike{_OR_ADD_UP * (known == [MAIN_LOCATION])}"
                )
            if respelled:
                rows = rows.with_columns(pl.col(field).cast(pl.String).replace(respelled))
                shown = ", ".join(f"{name!r} as {usual!r}" for name, usual in list(respelled.items())[:_SHOWN])
                reading.notes.append(
                    f"{source.name}: read the {what} {shown}{', and so on' * (len(respelled) > _SHOWN)}."
                )
            _report(source, what, strangers, sorted(set(known) - {*given, *respelled.values()}), reading)
        return rows

    def _place(self, source: Source, rows: pl.DataFrame, reading: Reading) -> pl.DataFrame:
        """Rename a file's locations to suit sales that name none.

        If the sales name no location and the file has one, it is the same. Online orders get the stock of every
        location that has no sales of its own.
        """
        given = rows["location"].drop_nulls().unique(maintain_order=True).to_list()
        shops = set(map(spelling, self._locations))
        others = [name for name in given if spelling(name) not in shops]
        place = reading.online_location
        if place is None and self._locations == [MAIN_LOCATION] and len(given) == 1:
            place = MAIN_LOCATION
        if not others or place is None or spelling(place) in map(spelling, given):
            return rows
        said = f"{source.name}: {listed(map(repr, others))} counts at {place!r}, with the sales that name no location."
        (reading.warnings if len(others) > 1 else reading.notes).append(said)
        return rows.with_columns(pl.col("location").cast(pl.String).replace(others, place))


def _respell(given: list[str], known: list[str]) -> dict[str, str]:
    """Map each given name to the one known name that differs only in case or the like, unless both are given."""
    alike = defaultdict(list)
    for name in known:
        alike[spelling(name)].append(name)
    present = set(given)
    return {name: found[0] for name in given if len(found := alike[spelling(name)]) == 1 and found[0] not in present}


def _report(source: Source, what: str, strangers: list[str], absent: list[str], reading: Reading) -> None:
    """A stranger may be a misspelling of a name that has sales and is `absent` from the file."""
    if not strangers:
        return
    by_key = {_key(name): name for name in absent}
    shown = []
    for name in sorted(strangers, key=lambda name: _key(name) not in by_key)[:_SHOWN]:
        near = get_close_matches(_key(name), by_key, n=1, cutoff=0.7)
        shown.append(f"{name!r} (is it {by_key[near[0]]!r}?)" if near else repr(name))
    more = f" and {len(strangers) - _SHOWN:,} more" if len(strangers) > _SHOWN else ""
    reading.warnings.append(
        f"{source.name}: no sales match the {what}{'s' * (len(strangers) > 1)} {', '.join(shown)}{more}."
    )


def _key(name: str) -> str:
    """A name without what spreadsheets and typists change: case, punctuation and leading zeros."""
    return squash(name.removesuffix(".0")).lstrip("0")
