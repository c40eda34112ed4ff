"""A file's rows, read field by field. A bad cell rejects its row, and the rest go on."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from operator import and_, or_
from typing import Any

import polars as pl

from restock.contract.decisions import Rejection
from restock.contract.errors import InputError
from restock.contract.events import MAX_SERIES
from restock.files.formats.reader import MAX_RECORD, read_grid
from restock.files.limits import check_bad_rows, check_limit
from restock.files.reading import Reading, require_understood
from restock.files.sources import DecimalMark, Source
from restock.files.tables import cells, dates
from restock.files.tables.columns import Layout, match_columns
from restock.files.tables.long_frames import keep_rows, map_distinct

_TOTAL = re.compile(r"(grand |sub-? ?)?(totals?|sum|summe|gesamt)\s*:?", re.IGNORECASE)
_NUMERIC = ("quantity", "price", "amount", "on_hand", "unit_cost", "holding_cost", "service_level", "uplift")


class Table:
    """The rows of one file. `columns` says which column of `cells` holds each field."""

    def __init__(self, source: Source, layout: Layout, reading: Reading) -> None:
        self.source, self.layout, self.reading = source, layout, reading
        named = reading.sources.columns
        grid = read_grid(
            source, lambda row: len(match_columns(row, layout, named)), reading.sources.sheet, layout.typed
        )
        self.header = [cell.strip() for cell in grid.header]
        self.columns = {field: str(n) for field, n in match_columns(grid.header, layout, named).items()}
        self.cells = grid.cells
        self._rejected = grid.rejected
        self._usual_mark = grid.decimal
        self._offset = reading.add_file(source, self.cells["line"][-1] if self.cells.height else 0)
        self._good = pl.Series(dtype=pl.Boolean)
        reading.headers += self.header
        for field in self.columns.keys() & {"location", "sku"}:
            check_limit(source, self.cells[self.columns[field]].n_unique(), MAX_SERIES, "series (SKUs at locations)")

    def __contains__(self, field: str) -> bool:
        return field in self.columns

    def distinct(self, field: str) -> list[Any]:
        return (
            self.cells[self.columns[field]].unique(maintain_order=True).drop_nulls().to_list() if field in self else []
        )

    def unused(self) -> dict[str, str]:
        """The header of each column that holds no field."""
        return {str(n): name for n, name in enumerate(self.header) if name and str(n) not in self.columns.values()}

    def begin(self) -> None:
        """Check that the needed columns are there, and set aside blank rows, repeated headers and totals."""
        for field in self.layout.required:
            if field not in self:
                found = ", ".join(filter(None, self.header))[:300]
                raise InputError(
                    f"{self.source} has no {field} column. Its headers are: {found!r}. "
                    f"Name the right one with --column {field}=HEADER"
                )
        for field, name in list(self.columns.items()):
            header = self.header[int(name)] if name.isdigit() else None
            if any(
                other == header and not self.cells[n].equals(self.cells[name]) for n, other in self.unused().items()
            ):
                raise InputError(f"{self.source} has two different columns called {header!r}: rename one")
            if field == "location" and not any(str(cell).strip() for cell in self.distinct(field)):
                del self.columns[field]
        titles = set(filter(None, self.header))
        blank = reduce(and_, self._where(self.columns, lambda cell: not cell.strip(), missing=True))
        repeated = reduce(and_, self._where(self.layout.required, lambda cell: cell.strip("\ufeff ") in titles))
        self._good = ~(blank | repeated)
        totals = self._where(("date", "location", "sku"), lambda cell: bool(_TOTAL.fullmatch(cell.strip())))
        self.set_aside(reduce(or_, totals), "a row of totals")

    def _where(self, fields: Iterable[str], test: Callable[[str], bool], missing: bool = False) -> Iterator[pl.Series]:
        for field in fields:
            if field in self:
                column = self.cells[self.columns[field]]
                hits = [cell for cell in self.distinct(field) if isinstance(cell, str) and test(cell)]
                yield column.is_in(hits).fill_null(missing) if hits else column.is_null() & missing

    def _take(self, rows: pl.Series, cause: Callable[[dict[str, Any]], str]) -> list[Rejection]:
        rows = rows.fill_null(False) & self._good
        if not rows.any():
            return []
        self._good &= ~rows
        shown = sorted(set(self.columns.values()), key=lambda name: (len(name), name))

        def rejection(row: dict[str, Any]) -> Rejection:
            record = ",".join("" if row[name] is None else str(row[name])[:MAX_RECORD] for name in shown)
            return Rejection(str(self.source), row["line"], cause(row), record[:MAX_RECORD])

        taken = self.cells.filter(rows)
        check_bad_rows(self.source, len(self._rejected) + taken.height, rejection(taken.row(0, named=True)))
        return [rejection(row) for row in taken.iter_rows(named=True)]

    def reject(self, rows: pl.Series, cause: str) -> None:
        self._rejected += self._take(rows, lambda _: cause)

    def set_aside(self, rows: pl.Series, cause: str) -> None:
        """Leave out rows that are understood, and so say nothing against the file."""
        self.reading.rejected += self._take(rows, lambda _: cause)

    def read(self, field: str, reader: Callable[[Any], Any], dtype: Any, required: bool = False) -> pl.Series:
        name = self.columns[field]
        column = self.cells[name].alias(field)
        faults = {}

        def read_cell(cell: Any) -> Any:
            try:
                return reader(cell)
            except ValueError as error:
                faults[cell] = f"{field} {str(cell)[:40]!r} {error}"
                return None
            except cells.AmbiguousError as error:
                line = self.cells.filter(column == cell)["line"][0]
                raise InputError(f"{self.source}, line {line}: {field} {cell!r} {error}") from None

        parsed = map_distinct(column, read_cell, dtype)
        if faults:
            self._rejected += self._take(
                map_distinct(column, faults.__contains__, pl.Boolean), lambda row: faults[row[name]]
            )
        if required or field in self.layout.required:
            self.reject(parsed.is_null(), f"no {field}")
        return parsed

    def text(self, field: str, required: bool = False) -> pl.Series:
        return self.read(field, cells.read_text, pl.Categorical, required)

    def name(self, field: str, required: bool = False) -> pl.Series:
        """Text whose spellings, such as North and NORTH, all become the commonest."""
        names = self.text(field, required)
        counts = names.to_frame().lazy().drop_nulls().group_by(field).len().collect(engine="streaming")
        usual: dict[str, str] = {}
        for name, _ in sorted(counts.rows(), key=lambda pair: (-pair[1], pair[0])):
            if (first := usual.setdefault(cells.spelling(name), name)) != name:
                self.reading.notes.append(f"{self.source.name}: the {field} {name!r} was read as {first!r}.")
        return map_distinct(names, lambda name: usual[cells.spelling(name)], pl.Categorical)

    def label(self, field: str) -> pl.Series:
        return self.read(field, cells.read_label, pl.Categorical)

    def flag(self, field: str) -> pl.Series:
        return self.read(field, cells.read_flag, pl.Boolean)

    def _mark(self, field: str) -> DecimalMark | None:
        return (
            self.reading.sources.decimal
            or cells.decimal_mark(self.distinct(field))
            or cells.decimal_mark(cell for other in _NUMERIC for cell in self.distinct(other))
            or self._usual_mark
        )

    def number(self, field: str, limit: float, required: bool = False) -> pl.Series:
        mark = self._mark(field)

        def read(cell: Any) -> float | None:
            value = cells.read_number(cell, mark)
            if value is not None and abs(value) > limit:
                raise ValueError(f"is over the limit of {limit:,.0f}")
            return value

        return self.read(field, read, pl.Float64, required)

    def share(self, field: str) -> pl.Series:
        """A number from 0 to 1, written as one, as a percentage, or as yes or no."""
        mark = self._mark(field)

        def read(cell: Any) -> float | None:
            if cells.is_flag(cell):
                return float(bool(cells.read_flag(cell)))
            if field == "promo" and re.search(r"[^\W\d_]{2}", str(cell)) and not cells.is_nothing(cell):
                return 1.0  # the promotion's name
            percent = str(cell).strip().endswith("%")
            value = cells.read_number(cell.strip()[:-1] if percent else cell, mark)
            if value is not None and not 0 <= value <= 100:
                raise ValueError("is not between 0 and 1, nor a percentage")
            return value / 100 if value is not None and (percent or value > 1) else value

        return self.read(field, read, pl.Float64)

    def time(self, field: str, *alike: str) -> pl.Series:
        """Dates or times as ISO 8601 text. The fields `alike` are written the same way, and help to tell how."""
        written = (cell for other in (field, *alike) for cell in self.distinct(other))
        order = dates.date_order(written, self.reading.sources.date_order) or self.reading.date_order
        self.reading.date_order = order
        return self.read(field, lambda cell: dates.read_time(cell, order), pl.Categorical)

    def finish(self, values: list[pl.Series]) -> pl.DataFrame:
        """The rows that are left, with `line` as `Reading.locate` takes it. The table and `values` are used up."""
        line = self.cells["line"] + self._offset if self._offset else self.cells["line"]
        frame = pl.DataFrame([line, *values])
        del self.cells, line, values[:]
        frame = keep_rows(frame, self._good)
        require_understood(self.source, frame.height, self._rejected)
        self.reading.rejected += self._rejected
        how = [
            field if self.header[int(name)].lower() == field else f"{field} from {self.header[int(name)]!r}"
            for field, name in self.columns.items()
            if name.isdigit()
        ]
        unused = list(self.unused().values())
        ignored = f" Not used: {', '.join(unused[:8])}{'…' * (len(unused) > 8)}." if unused else ""
        self.reading.notes.append(
            f"{self.source.name}: {frame.height:,} rows of {self.layout.kind}, with {', '.join(how)}.{ignored}"
        )
        return frame
