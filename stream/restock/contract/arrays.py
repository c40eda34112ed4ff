"""Array types, and the decorator for compiled loops."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Table = NDArray[Any]
"""A structured array: a record per row, with named fields."""

_Function = TypeVar("_Function", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
"""Nothing calls these loops from C, and a wrapper for that takes time to compile."""


def compiled(function: _Function) -> _Function:
    """Compile a loop over arrays on first use, and keep the machine code on disk.

    The cache notices edits to the function's own file only: after changing a compiled function that another file
    calls, delete `__pycache__`. Assigning an array to a slice in any loop adds two seconds to compiling.
    """
    try:
        return cast(_Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # Neither the package nor the home folder can be written to, so every run compiles.
        return cast(_Function, numba.njit(**_OPTIONS)(function))


def as_bytes(table: Table) -> Table:
    """A view of each record as one value. NumPy moves those many times faster than it does field by field."""
    return table.view(f"V{table.itemsize}")


def copied(table: Table) -> Table:
    return as_bytes(table).copy().view(table.dtype)


def with_room(array: NDArray[Any], size: int, blank: Any) -> NDArray[Any]:
    """The array itself if it has `size` rows, or else a copy with spare rows, filled with `blank`."""
    if len(array) >= size:
        return array
    larger = np.empty((size + size // 32 + 8, *array.shape[1:]), array.dtype)
    as_bytes(larger)[: len(array)] = as_bytes(array)
    larger[len(array) :] = blank
    return larger
