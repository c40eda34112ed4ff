"""The keyword arguments that the functions share. Each is the command's option of the same name."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any, Literal, TypedDict

import numpy as np

from restock.api.frames import AnyPath, DataFrame, to_source
from restock.contract.decisions import Rejection
from restock.contract.errors import InputError, InputWarning
from restock.contract.settings import Settings
from restock.files.config import read_config
from restock.files.sources import DateOrder, DecimalMark, Overlap, Sources
from restock.report.terminal import checks

_TABLES = ("stock", "open_orders", "items", "plans", "deliveries", "recipes")


class Spelling(TypedDict, total=False):
    """How the tables are written, where they do not show it."""

    columns: dict[str, str]
    decimal: DecimalMark
    sheet: str


class Options(Spelling, total=False):
    stock: DataFrame | AnyPath | None
    open_orders: DataFrame | AnyPath | None
    items: DataFrame | AnyPath | None
    plans: DataFrame | AnyPath | None
    deliveries: DataFrame | AnyPath | None
    recipes: DataFrame | AnyPath | None
    date_order: DateOrder
    online_location: str
    overlap: Overlap
    till: str
    keep: list[str]
    leave_out: list[str]

    config: AnyPath | None
    period: Literal["day", "week"]
    model: Literal["counts", "normal"]
    timezone: str
    country: str
    lead_time_days: float
    review_days: float
    cover_days: float
    service_level: float
    fill_rate: float
    holding_cost: float
    order_cost: float
    stockout_cost: float


def read_options(sales: object, options: Mapping[str, Any], allowed: type = Options) -> tuple[Sources, Settings]:
    if unknown := options.keys() - allowed.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    given = {key: plain(value) for key, value in options.items() if value is not None}
    for key, choices in (("date_order", DateOrder), ("decimal", DecimalMark), ("overlap", Overlap)):
        check_choice(key, given.get(key), choices)
    if isinstance(sales, list | tuple):
        sources = [to_source(f"sales[{n}]", each) for n, each in enumerate(sales)]
    else:
        sources = [to_source("sales", sales)]
    if not sources:
        raise InputError("the list of sales is empty")
    tables: dict[str, Any] = {key: to_source(key, given.pop(key)) for key in _TABLES if key in given}
    spelling = {key: given.pop(key) for key in Sources.__struct_fields__ if key in given}
    config = given.pop("config", None)
    return Sources(sources, **tables, **spelling), read_config(config and Path(config), given)


def check_choice(name: str, value: object, literal: Any) -> None:
    if value is not None and value not in literal.__args__:
        raise InputError(f"{name} must be one of {', '.join(literal.__args__)}, not {value!r}")


def plain(value: Any) -> Any:
    """A number taken out of a frame is NumPy's."""
    return value.item() if isinstance(value, np.generic) else value


def read_day(day: date | str | None, name: str = "start") -> date | None:
    try:
        return None if day is None else date.fromisoformat(str(day)[:10])
    except ValueError:
        raise InputError(f"{name} must be a date such as 2026-01-31, not {day!r}") from None


def warn(doubts: Iterable[str], rejected: Sequence[Rejection]) -> None:
    """Called from a public function, so that the warning points at its caller."""
    for message in checks(doubts, rejected, "`rejected`"):
        warnings.warn(message, InputWarning, stacklevel=3)
