"""Frames in and out. Pandas is imported only by those who hand over its frames, and pyarrow is not needed."""

import os
import sys
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Any, Literal, Protocol, get_args, get_origin

import msgspec
import numpy as np
import polars as pl
from typing_extensions import TypeVar

from restock.contract.errors import InputError
from restock.files.sources import Frame, Source

_DTYPES: dict[object, Any] = {
    str: pl.String,
    int: pl.Int64,
    float: pl.Float64,
    date: pl.Date,
    datetime: pl.Datetime("us", "UTC"),
}


class DataFrame(Protocol):
    """Of pandas or polars."""

    @property
    def dtypes(self) -> Any: ...


F = TypeVar("F", bound=DataFrame, default=pl.DataFrame)
"""The kind of frame that was given, and so comes back. Polars, if it was a path."""
AnyPath = str | os.PathLike[str]


def to_source(name: str, given: object) -> Source:
    if isinstance(given, str | os.PathLike):
        return Path(given)
    if isinstance(given, pl.DataFrame):
        return Frame(name, given)
    if _is_pandas(given):
        return Frame(name, _from_pandas(name, given))
    raise TypeError(f"{name} must be a pandas or polars DataFrame, or a path, not {type(given).__name__}")


def like(given: object, frame: pl.DataFrame) -> Any:
    """The frame, as the kind that was given: or the first of those, if they are a list."""
    if not _is_pandas(given[0] if isinstance(given, Sequence) else given):
        return frame
    import pandas as pd

    def values(column: pl.Series) -> Any:
        return pd.to_datetime(column.to_numpy(), utc=True) if column.dtype == pl.Datetime else column.to_numpy()

    return pd.DataFrame({column.name: values(column) for column in frame})


def structs_to_frame(kind: type[msgspec.Struct], rows: Iterable[msgspec.Struct]) -> pl.DataFrame:
    """A column for each field of `kind`, with the same type whether there are rows or not."""
    schema = {field.name: _dtype(field.type) for field in msgspec.structs.fields(kind)}
    return pl.DataFrame([msgspec.structs.astuple(row) for row in rows], schema, orient="row")


def _dtype(annotation: Any) -> Any:
    """Of a type, a literal, or a type or None."""
    return pl.String if get_origin(annotation) is Literal else _DTYPES[(get_args(annotation) or [annotation])[0]]


def _is_pandas(given: object) -> bool:
    return "pandas" in sys.modules and isinstance(given, sys.modules["pandas"].DataFrame)


def _from_pandas(name: str, frame: Any) -> pl.DataFrame:
    """An index counts as a column if it has a name, or holds dates."""
    columns: dict[str, Any] = {}
    for label, column in frame.items():
        if columns.setdefault(str(label), column) is not column:
            raise InputError(f"{name} has two columns called {str(label)!r}: rename one")
    for level in map(frame.index.get_level_values, range(frame.index.nlevels)):
        if level.name is not None or level.dtype.kind == "M":
            columns.setdefault(str(level.name or "date"), level)
    return pl.DataFrame({label: _column(column) for label, column in columns.items()})


def _column(column: Any) -> pl.Series:
    """All but plain numbers become the text that a CSV file would hold, and so are read as that is."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(column.to_numpy(), nan_to_null=True)
    codes, distinct = column.factorize()
    texts = [str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in distinct]
    return pl.Series([*texts, None], dtype=pl.Categorical).gather(codes)
