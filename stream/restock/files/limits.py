"""How large a file may be. Each check comes before the memory is spent."""

from restock.contract.decisions import Rejection
from restock.contract.errors import InputError

MAX_MONEY = 1e12
MAX_LINE = 1_000_000
MAX_COLUMNS = 20_000
MAX_ROWS = 500_000_000
MAX_BAD_ROWS = 1_000_000
MAX_SHEET_CELLS = 50_000_000
MAX_EXPANSION = 200
"""Exports shrink 5 to 50 times when zipped. One byte or line, repeated, shrinks 400 to 1,000 times."""
_HARMLESS_BYTES = 8 << 20


def check_limit(source: object, size: int, limit: int, what: str) -> None:
    if size > limit:
        raise InputError(f"{source} is over the limit of {limit:,} {what}")


def check_bad_rows(source: object, bad: int, example: Rejection) -> None:
    if bad > MAX_BAD_ROWS:
        raise InputError(
            f"{source} is over the limit of {MAX_BAD_ROWS:,} bad rows. Line {example.line}: {example.cause}"
        )


def check_expansion(source: object, zipped: int, unzipped: int) -> None:
    if unzipped > max(_HARMLESS_BYTES, MAX_EXPANSION * zipped):
        raise InputError(f"{source} unzips to over {MAX_EXPANSION} times its size, which is the limit")
