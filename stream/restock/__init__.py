"""A streaming inventory engine: sales in, reorder decisions out."""

from importlib import import_module
from typing import TYPE_CHECKING

from restock.contract.errors import InputError, InputWarning

__all__ = ["InputError", "InputWarning", "allocate", "backtest", "outlook", "replay", "simulate"]

if TYPE_CHECKING:
    from restock.api.planning import allocate, outlook
    from restock.api.studies import backtest, replay, simulate
else:
    _HOMES = {
        "allocate": "planning",
        "outlook": "planning",
        "backtest": "studies",
        "replay": "studies",
        "simulate": "studies",
    }

    def __getattr__(name: str) -> object:
        """Polars and Numba take a second to import, so the functions are loaded on first use."""
        if name not in _HOMES:
            raise AttributeError(f"module 'restock' has no attribute {name!r}")
        return getattr(import_module(f"restock.api.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
