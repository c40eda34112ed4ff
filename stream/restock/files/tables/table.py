"""A file's rows, read field by field. A bad cell costs its row if the row needs it, and otherwise only itself."""

import re
from collections.abc import Callable
from functools import reduce
from operator import and_
from typing import Any

import polars as pl

from restock.contract.decisions import Rejection
from restock.contract.errors import InputError
from restock.contract.events import MAX_SERIES
from restock.contract.redaction import MAX_RECORD
from restock.files.limits import check_bad_rows, check_limit
from restock.files.reading import Reading, require_understood
from restock.files.sources import DecimalMark, Source
from restock.files.tables import cells, dates
from restock.files.tables.columns import Layout
from restock.files.tables.header_words import meanings
from restock.files.tables.long_frames import keep_rows, map_distinct
from restock.files.tables.sheet import Sheet

_TOTAL = re.compile(r"(grand |sub-? ?)?(totals?|sum|summe|gesamt)\s*:?", re.IGNORECASE)
_NUMERIC = ("quantity", "price", "amount", "on_hand", "unit_cost", "holding_cost", "service_level", "uplift")
_PLACE_AND_TIME = ("location", "date")
"""Optional columns in which a bad cell still costs the row: it would count at the wrong shop or on the wrong day."""
_LEAST_FOR_A_BAD_COLUMN = 5
_UNUSED_SHOWN = 8


class Table(Sheet):
    """Call `begin` once the sheet has its shape, then read each field, then `finish`."""

    def __init__(self, source: Source, layout: Layout, reading: Reading) -> None:
        super().__init__(source, layout, reading)
        self._offset = reading.add_file(source, self.cells["line"][-1] if self.cells.height else 0)
        self._good = pl.Series(dtype=pl.Boolean)
        for field in self.columns.keys() & {"location", "sku"}:
            check_limit(source, self.cells[self.columns[field]].n_unique(), MAX_SERIES, "series (SKUs at locations)")

    def begin(self) -> None:
        """Check that the needed columns are there, and set aside blank rows, repeated headers and totals."""
        self.require_columns()
        if "location" in self and self.blank("location").all():
            del self.columns["location"]
        titles = set(filter(None, self.header))
        blank = reduce(and_, map(self.blank, self.columns))
        needed = [self.columns[field] for field in self.layout.required]
        repeated = reduce(and_, (self.where(name, lambda cell: cell.strip("\ufeff ") in titles) for name in needed))
        self._good = ~(blank | repeated)
        keys = [self.columns[field] for field in ("date", "location", "sku") if field in self]
        self.set_aside(self.where_any(keys, lambda cell: bool(_TOTAL.fullmatch(cell.strip()))), "a row of totals")

    def leave_out(self, rows: pl.Series) -> pl.Series:
        """Drop rows without a record of each. Return those of them that were still in."""
        rows = rows.fill_null(False) & self._good
        self._good &= ~rows
        return rows

    def _take(self, rows: pl.Series, cause: Callable[[dict[str, Any]], str]) -> list[Rejection]:
        """Remove rows, and return their rejections.

        Those hold only the fields' cells, as other columns may name a customer.
        """
        if not (rows := self.leave_out(rows)).any():
            return []
        shown = sorted(set(self.columns.values()), key=lambda name: (len(name), name))

        def rejection(row: dict[str, Any]) -> Rejection:
            record = ",".join("" if row[name] is None else str(row[name])[:MAX_RECORD] for name in shown)
            return Rejection(str(self.source), row["line"], cause(row), record[:MAX_RECORD])

        taken = self.cells.select("line", *shown).filter(rows)
        check_bad_rows(self.source, len(self.rejected) + taken.height, rejection(taken.row(0, named=True)))
        return [rejection(row) for row in taken.iter_rows(named=True)]

    def reject(self, rows: pl.Series, cause: str) -> None:
        self.rejected += self._take(rows, lambda _: cause)

    def set_aside(self, rows: pl.Series, cause: str) -> None:
        """Reject rows that were understood, so that they do not count towards refusing the whole file."""
        self.reading.rejected += self._take(rows, lambda _: cause)

    def _skip_cells(self, field: str, bad: pl.Series, faults: dict[Any, str]) -> None:
        """Report the cells that are taken as empty. A list in which a setting is nearly always bad is refused."""
        rows = self.cells.select("line", self.columns[field]).filter(bad.fill_null(False) & self._good)
        if rows.is_empty():
            return
        line, cell = rows.row(0)
        if self.layout.typed and rows.height >= _LEAST_FOR_A_BAD_COLUMN:
            example = Rejection(str(self.source), line, faults[cell], "")
            require_understood(self.source, int(self._good.sum()) - rows.height, [example] * rows.height)
        self.reading.skip_cells(self.source, rows["line"].to_list(), faults[cell])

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
        required = required or field in self.layout.required
        if faults:
            bad = map_distinct(column, faults.__contains__, pl.Boolean)
            if required or field in _PLACE_AND_TIME:
                self.rejected += self._take(bad, lambda row: faults[row[name]])
            else:
                self._skip_cells(field, bad, faults)
        if required:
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
            or self.usual_mark
        )

    def number(self, field: str, limit: float, required: bool = False) -> pl.Series:
        mark = self._mark(field)

        def read(cell: Any) -> float | None:
            value = cells.read_number(cell, mark)
            if value is not None and abs(value) > limit:
                raise ValueError(f"is over the limit of {limit:,.0f}")
            return value

        return self.read(field, read, pl.Float64, required)

    def days(self, field: str) -> pl.Series:
        """A number of days, written as one or as `2 weeks`. A header such as `Lead time (weeks)` gives the unit too."""
        usual, mark = 7 if "week" in meanings(self.title(field)) else 1, self._mark(field)

        def read(cell: Any) -> float | None:
            number, unit = cells.split_days(cell) if isinstance(cell, str) else (cell, None)
            value = cells.read_number(number, mark)
            return None if value is None else value * (unit or usual)

        return self.read(field, read, pl.Float64)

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
        require_understood(self.source, frame.height, self.rejected)
        self.reading.rejected += self.rejected
        how = [field if title.lower() == field else f"{field} from {title!r}" for field, title in self.chosen().items()]
        unused = list(self.unused().values())
        ignored = (
            f" Not used: {', '.join(unused[:_UNUSED_SHOWN])}{'…' * (len(unused) > _UNUSED_SHOWN)}." if unused else ""
        )
        rows = f"{frame.height:,} row{'s' * (frame.height != 1)}"
        self.reading.notes.append(f"{self.source.name}: {rows} of {self.layout.kind}, with {', '.join(how)}.{ignored}")
        return frame
