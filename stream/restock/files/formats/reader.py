"""CSV, xlsx and Parquet files, and frames, as a header and a grid of cells, each row with its line in the file."""

import csv
from collections.abc import Callable, Sequence
from itertools import chain, pairwise, product
from pathlib import Path
from typing import NamedTuple

import fastexcel
import polars as pl

from restock.contract.decisions import Rejection
from restock.contract.errors import InputError
from restock.files.formats.text import encoding_of, lines_of, opened, read_blocks, refusing_unreadable
from restock.files.formats.workbook_size import check_workbook
from restock.files.limits import MAX_COLUMNS, MAX_ROWS, MAX_SHEET_CELLS, check_bad_rows, check_limit
from restock.files.sources import DecimalMark, Frame, Source
from restock.files.tables.dates import is_heading
from restock.files.tables.periods import under_years

_NOT_COPIED = "(not copied: its cells are out of place, and may be a customer's details)"
_TITLE_ROWS = 30
COMPONENTS = "Component Inventory"
"""A sheet of Square's item library. It has SKUs too, and so must not be taken for the main table."""
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_DELIMITERS = ",;\t|"

Score = Callable[[list[str]], int]
"""How much a row looks like the header that is wanted."""


class Grid(NamedTuple):
    header: list[str]
    cells: pl.DataFrame
    """`line`, then a column for each header, named by its position. Text is categorical, to keep it small."""
    rejected: list[Rejection]
    decimal: DecimalMark | None
    """The decimal mark that this form of file has, unless its cells show otherwise."""
    above: Sequence[str] = ()
    """The row just above the header."""


def read_grid(source: Source, score: Score, sheet: str | None, short_rows: bool) -> Grid:
    if isinstance(source, Frame):
        with refusing_unreadable(source):
            return _read_columns(source, source.rows.lazy())
    if source.suffix.lower() in (".parquet", ".pq"):
        with opened(source) as file:
            return _read_columns(source, pl.scan_parquet(file))
    if source.suffix.lower() in _WORKBOOKS:
        return _read_workbook(source, score, sheet)
    return _read_csv(source, score, short_rows)


def has_sheet(source: Source | None, name: str) -> bool:
    if not isinstance(source, Path) or source.suffix.lower() not in _WORKBOOKS:
        return False
    with opened(source) as file:
        check_workbook(source, content := file.read())
        return name in fastexcel.read_excel(content).sheet_names


def _read_columns(source: Source, table: pl.LazyFrame) -> Grid:
    """Read a Parquet file or a frame. Columns of lists, structs and objects hold no field, and are left out."""
    schema = table.collect_schema()
    check_limit(source, len(schema), MAX_COLUMNS, "columns")
    check_limit(source, table.select(pl.len()).collect().item(), MAX_ROWS, "rows")
    plain = {n: name for n, (name, dtype) in enumerate(schema.items()) if not (dtype.is_nested() or dtype.is_object())}
    if not plain:
        raise InputError(f"{source} is empty")
    moments = pl.col(pl.Date, pl.Datetime, pl.Datetime(time_zone="*"))
    frame = (
        table.select(pl.nth(n).alias(str(n)) for n in plain)
        .with_columns(pl.col(pl.String, pl.Binary, pl.Null).cast(pl.String).cast(pl.Categorical))
        .with_columns(pl.col(pl.Float32).cast(pl.String).cast(pl.Float64))  # so that 0.1 stays 0.1
        .with_columns(pl.when(moments.dt.year().is_between(2, 9998)).then(moments))  # Python can hold no others
        .collect(engine="streaming")
    )
    return Grid(list(plain.values()), _numbered(frame, 1), [], "point")


def _numbered(frame: pl.DataFrame, first_line: int) -> pl.DataFrame:
    return frame.rename({name: str(n) for n, name in enumerate(frame.columns)}).with_row_index("line", first_line)


def _read_workbook(path: Path, score: Score, sheet: str | None) -> Grid:
    with opened(path) as file:
        check_workbook(path, content := file.read())
        book = fastexcel.read_excel(content)
        names = [sheet] if sheet in book.sheet_names else [name for name in book.sheet_names if name != COMPONENTS]
        sheets = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars() for name in names
        }
    headers = [
        (name, n, [cell or "" for cell in row])
        for name, frame in sheets.items()
        for n, row in enumerate(frame.head(_TITLE_ROWS).rows())
    ]
    if not headers:
        raise InputError(f"{path} is empty")
    name, n, header = max(headers, key=lambda found: _likeness(found[2], score))
    alike = list(dict.fromkeys(other for other, _, row in headers if score(row) >= max(score(header) - 1, 2)))
    if len(alike) > 1:
        raise InputError(f"{path} has several sheets alike ({', '.join(alike)}): choose one with --sheet")
    header, n, above = _whole_header([row for other, _, row in headers if other == name], n)
    return Grid(header, _numbered(sheets[name].slice(n + 1).cast(pl.Categorical), n + 2), [], "point", above)


def _likeness(row: list[str], score: Score) -> tuple[int, bool]:
    """A sort key for how much a row looks like the header.

    Of two that score alike, one with a single cell is a title.
    """
    points = score(row)
    return points, points > 0 and sum(map(bool, row)) > 1


def _whole_header(rows: list[list[str]], n: int) -> tuple[list[str], int, list[str]]:
    """The header at row `n`, which may be one of two rows; the number of its last row; and the row above it."""
    for last in (n + 1, n):
        if 0 < last < len(rows) and (header := under_years(rows[last - 1], rows[last])):
            return header, last, []
    return rows[n], n, rows[n - 1] if n else []


def _read_csv(path: Path, score: Score, short_rows: bool) -> Grid:
    blocks = read_blocks(path, encoding_of(path))
    head: list[str] = []
    while len(head) < _TITLE_ROWS and (block := next(blocks, None)):
        head += lines_of(block)
    top = [line.lstrip("\ufeff") for line in head[:_TITLE_ROWS]]
    for line, mark in product(top, _DELIMITERS):
        check_limit(path, line.count(mark) + 1, MAX_COLUMNS, "columns")
    headers = [
        (delimiter, n, _header_cells(line, delimiter))
        for n, line in enumerate(top)
        if line.strip()
        for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True)
    ]
    if not headers:
        raise InputError(f"{path} is empty")
    delimiter, n, _ = max(headers, key=lambda found: _likeness(found[2], score))
    header, n, above = _whole_header([_header_cells(line, delimiter) for line in top], n)
    while len(header) > 1 and not header[-1].strip():
        header.pop()
    dialect = _Dialect(delimiter, len(header), short_rows)
    frames, rejected = [_frame([], [], len(header))], []
    first_line, unfinished = n + 2, ""
    for block, following in pairwise(chain(["".join(head[n + 1 :])], blocks, [""])):
        if (frame := _split_plain(unfinished + block, dialect)) is not None:
            done, unfinished = frame.height, ""
        else:
            lines = lines_of(unfinished + block)
            if short_rows:  # each is filled out to the header's width
                check_limit(path, (first_line + len(lines)) * dialect.width, MAX_SHEET_CELLS, "cells")
            frame, faults, done = _parse(lines, dialect, more=bool(following))
            unfinished = "".join(lines[done:])
            for at, cause in faults:
                rejected.append(Rejection(str(path), first_line + at, cause, _NOT_COPIED))
                check_bad_rows(path, len(rejected), rejected[0])
        frames.append(frame.with_columns(pl.col("line") + first_line))
        first_line += done
    return Grid(header, pl.concat(frames, rechunk=False), rejected, "point" if delimiter == "," else None, above)


def _header_cells(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:  # a cell too long to be a header
        return [""]


class _Dialect(NamedTuple):
    delimiter: str
    width: int
    short_rows: bool


def _split_plain(block: str, dialect: _Dialect) -> pl.DataFrame | None:
    """Read a block quickly with polars. None if it has ragged rows, or quotes around a delimiter or a line break."""
    if "\r" in block:
        block = block.replace("\r\n", "\n")
    cell = f'(?:"[^"\n{dialect.delimiter}]*"|[^"\n{dialect.delimiter}]*)'
    if '"' in block and pl.Series([block]).str.contains(f"^{cell}(?:[\n{dialect.delimiter}]{cell})*$").item():
        block = block.replace('"', "")
    lines = block.count("\n") + (not block.endswith("\n"))
    if '"' in block or "\r" in block or block.count(dialect.delimiter) != lines * (dialect.width - 1):
        return None
    schema = dict.fromkeys(map(str, range(dialect.width)), pl.Categorical)
    try:
        # The line in front keeps polars from taking text such as "x^" for the mark of a zipped file.
        content = f"-\n{block}".encode()
        frame = pl.read_csv(content, skip_lines=1, has_header=False, separator=dialect.delimiter, schema=schema)
    except pl.exceptions.PolarsError:  # a row too long, and so another too short
        return None
    return frame.fill_null("").rechunk().with_row_index("line") if frame.height == lines else None


def _parse(block: list[str], dialect: _Dialect, more: bool) -> tuple[pl.DataFrame, list[tuple[int, str]], int]:
    """A block's rows; the place and cause of each broken one; and how many of its lines were taken."""
    delimiter, width, _ = dialect
    places, cells, faults, at = [], [], [], 0
    while at < len(block):
        start = at
        reader = csv.reader(
            map(block.__getitem__, range(start, len(block))), delimiter=delimiter, skipinitialspace=True, strict=True
        )
        try:
            for row in reader:
                if len(row) != width and _can_be_fitted(row, dialect):
                    row = (row + [""] * width)[:width]
                if len(row) == width:
                    places.append(at)
                    cells += row
                elif "".join(row).strip():
                    faults.append((at, f"the header has {width} cells, and this row {len(row)}"))
                at = start + reader.line_num
        except csv.Error as error:
            if more and start + reader.line_num == len(block):
                break  # a quoted cell may go on in the next block
            faults.append((at, f"broken quoting: {error}"))
            at += 1
    return _frame(places, cells, width), faults, at


def _can_be_fitted(row: list[str], dialect: _Dialect) -> bool:
    if len(row) > dialect.width:
        return not "".join(row[dialect.width :]).strip()
    return dialect.short_rows or (len(row) == 1 and is_heading(row[0]))


def _frame(places: list[int], cells: list[str], width: int) -> pl.DataFrame:
    """A frame from `cells`, which has the rows end to end, and `places`, which has their line numbers."""
    columns = (pl.Series(str(column), cells[column::width], pl.Categorical) for column in range(width))
    return pl.DataFrame([pl.Series("line", places, pl.UInt32), *columns])
