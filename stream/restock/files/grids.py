"""CSV, xlsx and Parquet files as a header and a grid of cells, each row with its line in the file."""

import csv
import gzip
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import fastexcel
import polars as pl
from charset_normalizer import from_bytes

from restock.contract.decisions import Rejection
from restock.contract.errors import InputError
from restock.files.sources import DecimalMark

MAX_RECORD = 1000
"""Characters of a rejected row that are kept, to show."""
_TITLE_ROWS = 30
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_ENCODING_SAMPLE = 1 << 27
_BLOCK = 1 << 20

Score = Callable[[list[str]], int]
"""How much a row looks like the header that is wanted."""


class Grid(NamedTuple):
    header: list[str]
    cells: pl.DataFrame
    """`line`, then a column for each header, named by its position. Text is categorical, to keep it small."""
    rejected: list[Rejection]
    decimal: DecimalMark | None
    """The decimal mark that this form of file has, unless its cells show otherwise."""


@contextmanager
def opened(path: Path, mode: str, **options: str) -> Iterator[IO[Any]]:
    """Open a file, gzipped or not. Whatever keeps it from being read is an `InputError`."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, mode, **options) as file:
            yield file
    except (OSError, EOFError, zlib.error, UnicodeError, pl.exceptions.PolarsError, fastexcel.FastExcelError) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"cannot read {path}: {cause}") from None


def read_grid(path: Path, score: Score, sheet: str | None, short_rows: bool) -> Grid:
    if path.suffix.lower() in (".parquet", ".pq"):
        with opened(path, "rb") as file:
            frame = (
                pl.scan_parquet(file)
                .with_columns(pl.col(pl.String, pl.Binary).cast(pl.String).cast(pl.Categorical))
                .with_columns(pl.col(pl.Float32).cast(pl.String).cast(pl.Float64))  # so that 0.1 stays 0.1
                .collect(engine="streaming")
            )
        return Grid(frame.columns, _numbered(frame, 1), [], "point")
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
        return _read_workbook(path, score, sheet)
    return _read_csv(path, score, short_rows)


def _numbered(frame: pl.DataFrame, first_line: int) -> pl.DataFrame:
    return frame.rename({name: str(n) for n, name in enumerate(frame.columns)}).with_row_index("line", first_line)


def _read_workbook(path: Path, score: Score, sheet: str | None) -> Grid:
    with opened(path, "rb") as file:
        book = fastexcel.read_excel(file.read())
        names = [sheet] if sheet in book.sheet_names else book.sheet_names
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
    name, n, header = max(headers, key=lambda found: score(found[2]))
    alike = list(dict.fromkeys(other for other, _, row in headers if score(row) == score(header) > 0))
    if len(alike) > 1:
        raise InputError(f"{path} has several sheets alike ({', '.join(alike)}): choose one with --sheet")
    return Grid(header, _numbered(sheets[name].slice(n + 1).cast(pl.Categorical), n + 2), [], "point")


def _encoding(path: Path) -> str:
    with opened(path, "rb") as file:
        head = file.read(_ENCODING_SAMPLE)
        if file.read(1):
            head = head.rstrip(bytes(range(128, 256)))  # so as not to end inside a character
    # A chunk of one byte turns off guessing by looks, which takes a € in UTF-8 for Windows text. The first encoding
    # that decodes all of the sample is taken.
    text = from_bytes(head, steps=1, chunk_size=1, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if text is None:
        raise InputError(f"cannot read {path}: it is not text in UTF-8, UTF-16 or Windows-1252")
    return text.encoding


def _read_csv(path: Path, score: Score, short_rows: bool) -> Grid:
    encoding = _encoding(path)
    with opened(path, "rt", encoding=encoding, newline="") as file:
        top = [line.lstrip("\ufeff")[: csv.field_size_limit()] for line in islice(file, _TITLE_ROWS)]
    headers = [
        (delimiter, n, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
        for n, line in enumerate(top)
        if line.strip()
        for delimiter in sorted(",;\t|", key=line.count, reverse=True)
    ]
    if not headers:
        raise InputError(f"{path} is empty")
    delimiter, n, header = max(headers, key=lambda found: score(found[2]))
    while len(header) > 1 and not header[-1].strip():
        header.pop()
    dialect = _Dialect(delimiter, len(header), short_rows)
    frames, rejected = [_frame([], [], len(header))], []
    with opened(path, "rt", encoding=encoding, newline="") as file:
        for _ in range(n + 1):
            file.readline()
        first_line, block = n + 2, file.readlines(_BLOCK)
        while block:
            following = file.readlines(_BLOCK)
            frame, faults, done = _split_plain(block, dialect) or _parse(block, dialect, more=bool(following))
            frames.append(frame.with_columns(pl.col("line") + first_line))
            rejected += [
                Rejection(str(path), first_line + at, cause, block[at].strip()[:MAX_RECORD]) for at, cause in faults
            ]
            first_line, block = first_line + done, block[done:] + following
    return Grid(header, pl.concat(frames, rechunk=False), rejected, "point" if delimiter == "," else None)


class _Dialect(NamedTuple):
    delimiter: str
    width: int
    short_rows: bool


_Parsed = tuple[pl.DataFrame, list[tuple[int, str]], int]
"""A block's rows; the place and cause of each broken one; and how many of its lines were taken."""


def _split_plain(block: list[str], dialect: _Dialect) -> _Parsed | None:
    """Most blocks have no quotes and no ragged rows, and need no parser."""
    lines = pl.Series(block).str.strip_chars_end("\r\n")
    parts = lines.str.split(dialect.delimiter)
    if lines.str.contains('"', literal=True).any() or (parts.list.len() != dialect.width).any():
        return None
    columns = {str(column): parts.list.get(column).cast(pl.Categorical) for column in range(dialect.width)}
    return pl.DataFrame(columns).with_row_index("line"), [], len(block)


def _parse(block: list[str], dialect: _Dialect, more: bool) -> _Parsed:
    delimiter, width, short_rows = dialect
    places, cells, faults, at = [], [], [], 0
    while at < len(block):
        start = at
        reader = csv.reader(islice(block, start, None), delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            for row in reader:
                if len(row) != width and (short_rows or len(row) > width) and not "".join(row[width:]).strip():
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


def _frame(places: list[int], cells: list[str], width: int) -> pl.DataFrame:
    """`cells` has the rows end to end."""
    columns = (pl.Series(str(column), cells[column::width], pl.Categorical) for column in range(width))
    return pl.DataFrame([pl.Series("line", places, pl.UInt32), *columns])
