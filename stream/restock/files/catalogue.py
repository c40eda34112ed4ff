"""The SKUs and locations that have sales, against which the other files are checked."""

from difflib import get_close_matches
from pathlib import Path

import polars as pl

from restock.contract.errors import InputError
from restock.files.columns import squash
from restock.files.tables import Reading

_SHOWN = 5


class Catalogue:
    def __init__(self, sales: pl.DataFrame) -> None:
        self._sold_at: dict[str, list[str]] = {}
        for location, sku in sorted(sales.select("location", "sku").unique().iter_rows()):
            self._sold_at.setdefault(sku, []).append(location)
        self._locations = sorted(sales["location"].unique())

    def locations_of(self, sku: str) -> list[str]:
        """Where an SKU sells. One that has never sold could be anywhere."""
        return self._sold_at.get(sku, self._locations)

    def check(self, path: Path, rows: pl.DataFrame, reading: Reading, strict: bool) -> None:
        """Report SKUs and locations that have no sales. With `strict`, refuse a file with no location that has."""
        if "location" in rows.columns:
            given = rows["location"].drop_nulls().unique(maintain_order=True).to_list()
            strangers = [location for location in given if location not in self._locations]
            if strict and strangers and len(strangers) == len(given):
                raise InputError(
                    f"none of the locations in {path} ({', '.join(given[:_SHOWN])}) is in the sales "
                    f"({', '.join(self._locations[:_SHOWN])}). Spell them alike"
                )
            _report(path, "location", strangers, self._locations, reading)
        unsold = [sku for sku in rows["sku"].unique(maintain_order=True) if sku not in self._sold_at]
        _report(path, "SKU", unsold, list(self._sold_at), reading)


def _report(path: Path, what: str, strangers: list[str], known: list[str], reading: Reading) -> None:
    if not strangers:
        return
    by_key = {_key(name): name for name in known}
    shown = []
    for name in sorted(strangers, key=lambda name: _key(name) not in by_key)[:_SHOWN]:
        near = get_close_matches(_key(name), by_key, n=1, cutoff=0.7)
        shown.append(f"{name!r} (is it {by_key[near[0]]!r}?)" if near else repr(name))
    more = f" and {len(strangers) - _SHOWN:,} more" if len(strangers) > _SHOWN else ""
    reading.warnings.append(
        f"{path.name}: no sales match the {what}{'s' * (len(strangers) > 1)} {', '.join(shown)}{more}."
    )


def _key(name: str) -> str:
    """A name without what spreadsheets and typists change: case, punctuation and leading zeros."""
    return squash(name.removesuffix(".0")).lstrip("0")
