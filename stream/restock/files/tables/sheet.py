"""A file's cells, and which column holds each field. Here a layout is put into shape, before any cell is read."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from operator import or_
from typing import Any

import polars as pl

from restock.contract.errors import InputError
from restock.files.formats.reader import read_grid
from restock.files.reading import Reading
from restock.files.sources import Source
from restock.files.tables import cells
from restock.files.tables.columns import Layout, squash
from restock.files.tables.long_frames import map_distinct
from restock.files.tables.matching import fits, header_score, match_columns

_SAMPLE = 60
_SEARCHED_ROWS = 100_000
"""A column that is empty in a spread of rows is searched this far for any cells at all."""
_HEADERS_SHOWN = 300
_RIVALS_SHOWN = 8
_UNNAMED = "(unnamed)"
"""Pivot tables and pandas leave the first header blank."""


def text(name: str) -> pl.Expr:
    """A column as text, with null for a blank cell."""
    return pl.col(name).cast(pl.String).str.strip_chars().replace("", None)


class Sheet:
    """`cells` has `line`, then a column for each header, named by its position. `columns` gives each field's."""

    def __init__(self, source: Source, layout: Layout, reading: Reading, sheet: str | None = None) -> None:
        self.source, self.layout, self.reading = source, layout, reading
        self._named = reading.sources.columns_of(layout.kind)
        grid = read_grid(
            source, lambda row: header_score(row, layout, self._named), sheet or reading.sources.sheet, layout.typed
        )
        self.header, self.above = [cell.strip() for cell in grid.header], grid.above
        self.cells, self.rejected, self.usual_mark = grid.cells, grid.rejected, grid.decimal
        self.header[0] = self.header[0] or _UNNAMED
        self._samples: dict[str, list[str]] = {}
        self._titles: dict[str, list[str]] = {}
        """For each column that was made here, the headers that it came from."""
        found, rivals = match_columns(self.header, layout, self._named, lambda n: self.sample(str(n)))
        self.columns = {field: str(n) for field, n in found.items()}
        self.rivals = {field: list(map(str, places)) for field, places in rivals.items()}
        """For a field that has no column, those that could hold it."""
        self.doubts: dict[str, str] = {}
        """Fields that are needed besides the layout's, each with what more there is to say of it."""
        reading.headers += self.header

    def __contains__(self, field: str) -> bool:
        return field in self.columns

    def has(self, field: str) -> bool:
        """Whether the field has a column that holds what it should."""
        holds = self.layout.clues[field].holds
        return field in self and (self.is_named(field) or fits(self.sample(self.columns[field]), holds))

    def is_named(self, field: str) -> bool:
        """Whether the user has said which column holds the field, or that none does."""
        return field in self._named and (not self._named[field] or bool(self.find(self._named[field])))

    def headers(self) -> dict[str, str]:
        return {str(n): header for n, header in enumerate(self.header) if header}

    def unused(self) -> dict[str, str]:
        """The header of each column that holds no field."""
        taken = set(self.columns.values())
        parts = {title for name in taken for title in self._titles.get(name, ())}
        return {name: header for name, header in self.headers().items() if name not in taken and header not in parts}

    def title(self, field: str) -> str:
        name = self.columns[field]
        return self.header[int(name)] if name.isdigit() else " + ".join(self._titles.get(name, ()))

    def chosen(self) -> dict[str, str]:
        """The header of each field that has one."""
        return {field: title for field in self.columns if (title := self.title(field))}

    def find(self, *headers: str) -> str | None:
        """The column under the first of these headers that the file has. What follows in brackets does not matter."""
        own = [
            (name, {squash(header), squash(re.split("[(\uff08]", header)[0])})
            for name, header in self.headers().items()
        ]
        return next((name for header in headers for name, forms in own if squash(header) in forms), None)

    def text_of(self, *headers: str) -> pl.Expr:
        return text(name) if (name := self.find(*headers)) else pl.lit(None, pl.String)

    def sample(self, name: str) -> list[str]:
        """Some filled cells, from all through the column."""
        if name not in self._samples:
            column = self.cells[name]
            filled = _filled(column.gather_every(max(len(column) // _SAMPLE, 1)))
            self._samples[name] = filled or _filled(column.head(_SEARCHED_ROWS).unique(maintain_order=True))
        return self._samples[name]

    def distinct(self, field: str) -> list[Any]:
        return self._distinct(self.columns[field]) if field in self else []

    def _distinct(self, name: str) -> list[Any]:
        return self.cells[name].unique(maintain_order=True).drop_nulls().to_list()

    def texts(self, name: str) -> list[str]:
        return list(map(str, self._distinct(name)))

    def where(self, name: str, test: Callable[[str], bool]) -> pl.Series:
        """The rows whose cell passes the test, which is made once for each distinct cell."""
        hits = [cell for cell in self._distinct(name) if test(str(cell))]
        column = self.cells[name]
        return column.is_in(hits).fill_null(False) if hits else self._no_rows()

    def where_any(self, names: Iterable[str], test: Callable[[str], bool]) -> pl.Series:
        return reduce(or_, (self.where(name, test) for name in names), self._no_rows())

    def _no_rows(self) -> pl.Series:
        return pl.repeat(False, self.cells.height, eager=True)

    def blank(self, field: str) -> pl.Series:
        column = self.cells[name := self.columns[field]]
        is_text = column.dtype in (pl.Categorical, pl.String)
        return column.is_null() | self.where(name, lambda cell: not cell.strip()) if is_text else column.is_null()

    def note(self, sentence: str) -> None:
        self.reading.notes.append(f"{self.source.name}: {sentence}")

    def warn(self, sentence: str) -> None:
        self.reading.warnings.append(f"{self.source.name}: {sentence}")

    def assign(self, field: str, name: str | None) -> None:
        """Give the field this column, or none, unless the user has chosen."""
        if not self.is_named(field):
            self.columns.pop(field, None)
            self.columns |= {field: name} if name else {}

    def derive(self, field: str, values: pl.Expr | pl.Series, of: Sequence[str] = ()) -> None:
        """Give the field a column made from those with the headers `of`, unless the user has chosen."""
        if not self.is_named(field):
            self.cells = self.cells.with_columns(values.cast(pl.Categorical).alias(field))
            self.columns[field], self._titles[field] = field, list(of)
            self._samples.pop(field, None)

    def name_missing_skus(self, sku: pl.Expr, name: pl.Expr) -> None:
        """A row with no SKU takes the one that its name has in the other rows, or else goes by that name."""
        own = sku.drop_nulls()
        usual = pl.when(own.n_unique().over(name) == 1).then(own.first().over(name))
        title = [self.title("sku")] if "sku" in self else []
        self.derive("sku", pl.coalesce(sku, pl.when(name.is_not_null()).then(usual), name), of=title)

    def keep(self, rows: pl.Expr) -> None:
        self.cells = self.cells.filter(rows)
        self._samples.clear()

    def unpivot(self, field: str, groups: Mapping[str, Mapping[str, str]]) -> None:
        """Turn columns into rows. `groups` gives, for each value of `field`, the columns that go with it.

        A row is left out where its quantity, or its count, is blank.
        """
        spread = {name for group in groups.values() for name in group.values()}
        fields = list(dict.fromkeys(inner for group in groups.values() for inner in group))
        kept = {key: name for key, name in self.columns.items() if name not in spread and key not in (field, *fields)}

        height, filler = self.cells.height, pl.Series(dtype=pl.Categorical).extend_constant(None, self.cells.height)

        def stacked(inner: str) -> pl.Series:
            parts = (self.cells[group[inner]] if inner in group else filler for group in groups.values())
            column = pl.concat([_categorical(part) for part in parts], rechunk=True).alias(inner)
            return map_distinct(column, lambda cell: None if cell.strip() in ("", "-") else cell, pl.Categorical)

        own = pl.DataFrame([stacked(inner) for inner in fields]).with_row_index("place")
        own = own.drop_nulls("quantity" if "quantity" in fields else "on_hand")
        place, gone = own.drop_in_place("place"), {*spread, *fields, field}
        others = [name for name in self.cells.columns if name not in gone]
        values = pl.Series(field, list(groups), pl.Categorical).gather(place // height)
        self.cells = self.cells.select(others)[place % height].with_columns(*own, values)
        self.columns = kept | {key: key for key in (field, *fields)}
        self.header = ["" if str(n) in spread else header for n, header in enumerate(self.header)]
        self._samples.clear()

    def require_columns(self) -> None:
        """Name at once every needed field that has no column, with the columns that could be it."""
        if missing := [field for field in (*self.layout.required, *self.doubts) if field not in self]:
            found = ", ".join(self.headers().values())[:_HEADERS_SHOWN]
            raise InputError(
                f"{self.source} has {' and '.join(f'no {field} column' for field in missing)}. "
                f"Its headers are: {found!r}. Add {'; and '.join(map(self._advice, missing))}"
            )
        for name in set(self.columns.values()) & self.headers().keys():
            twins = [other for other, header in self.unused().items() if header == self.header[int(name)]]
            if any(not self.cells[other].equals(self.cells[name]) for other in twins):
                raise InputError(
                    f"{self.source} has two different columns called {self.header[int(name)]!r}: rename one"
                )

    def _advice(self, field: str) -> str:
        headers = [self.header[int(name)] for name in self.rivals.get(field, [])[:_RIVALS_SHOWN]] or ["HEADER"]
        options = (f"{field}={header}" if header.isidentifier() else f'"{field}={header}"' for header in headers)
        return " or ".join(f"--column {option}" for option in options) + self.doubts.get(field, "")


def _categorical(column: pl.Series) -> pl.Series:
    return column if column.dtype == pl.Categorical else column.cast(pl.String).cast(pl.Categorical)


def _filled(column: pl.Series) -> list[str]:
    texts = (str(cell).strip() for cell in column.head(2 * _SAMPLE).drop_nulls())
    return [cell for cell in texts if not cells.is_nothing(cell)]
