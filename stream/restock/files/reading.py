"""The account kept while reading a set of files: where each line came from, and what to tell the user."""

from bisect import bisect_left
from collections.abc import Collection

import polars as pl

from restock.contract.decisions import Rejection
from restock.contract.errors import InputError
from restock.contract.redaction import MAX_RECORD
from restock.files.sources import DateOrder, Source, Sources
from restock.files.tables.cells import listed
from restock.files.tables.columns import FIELDS, LAYOUTS, squash

_LEAST_UNDERSTOOD = 0.2


class Reading:
    """What reading a set of files has found so far."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.files: list[str] = []
        self.headers: list[str] = []
        self.rejected: list[Rejection] = []
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.date_order: DateOrder | None = None
        """The order of day and month in the last file that showed one. It is used for a file that shows none."""
        self.online_location: str | None = None
        """The location given to online orders that name none. It gets the stock of locations with no sales."""
        self._offsets = [0]

    def add_file(self, source: Source, lines: int) -> int:
        """Register a file. Lines are numbered on from one file to the next: return what to add to this file's own."""
        self.files.append(str(source))
        self._offsets.append(self._offsets[-1] + lines)
        return self._offsets[-2]

    def locate(self, line: int) -> tuple[str, int]:
        """The file, and the line in it."""
        file = max(bisect_left(self._offsets, line) - 1, 0)
        return self.files[file], line - self._offsets[file]

    def reject(self, line: int, cause: str, record: str) -> None:
        self.rejected.append(Rejection(*self.locate(line), cause, record[:MAX_RECORD]))

    def skip_cells(self, source: Source, lines: list[int], first_cause: str) -> None:
        """Report bad cells of one column, whose rows were used without them. `lines` are the file's own."""
        others = f" So were those of line(s) {listed(map(str, lines[1:]))}." if lines[1:] else ""
        self.warnings.append(f"{source.name}, line {lines[0]}: {first_cause}. That cell was taken as empty.{others}")

    def reject_sales(self, rows: pl.DataFrame, cause: str) -> None:
        for line, *fields, quantity in rows.select("line", "time", "location", "sku", "quantity").iter_rows():
            self.reject(line, cause, f"{','.join(fields)},{quantity:g}")

    def require_named_columns(self) -> None:
        """Raise `InputError` if a header that the user named was in none of the files.

        Call it after reading them all.
        """
        for field, header in self.sources.columns.items():
            if header and squash(header) not in map(squash, self.headers):
                raise InputError(f"--column {field}={header}: no file has a column of that name")


def require_known_fields(sources: Sources, fields: Collection[str]) -> None:
    own = {f"{kind}.{field}" for kind, layout in LAYOUTS.items() for field in layout.fields}
    if unknown := [field for field in sources.columns if field not in fields and field not in own]:
        raise InputError(f"--column: there is no field {min(unknown)!r}. The fields are {', '.join(sorted(fields))}")


def require_understood(source: Source, used: int, rejected: list[Rejection]) -> None:
    """Refuse a file that has bad rows and hardly any good ones."""
    if rejected and used < _LEAST_UNDERSTOOD * (used + len(rejected)):
        first = min(rejected, key=lambda rejection: rejection.line)
        field = first.cause.partition(" ")[0]
        hint = f". If that is no {field} column, add --column {field}=HEADER, or --column {field}=" * (field in FIELDS)
        raise InputError(
            f"cannot understand {source}: {len(rejected):,} of its {used + len(rejected):,} rows are bad. "
            f"Line {first.line}: {first.cause}{hint}"
        )
