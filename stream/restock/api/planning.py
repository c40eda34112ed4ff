"""`restock.outlook` and `restock.allocate`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, Unpack

import msgspec
import polars as pl

from restock.api.frames import AnyPath, DataFrame, F, like, structs_to_frame, to_source
from restock.api.options import Options, Spelling, check_choice, read_options, warn
from restock.contract.decisions import Rejection
from restock.files.history import read_history
from restock.files.reading import Reading
from restock.planning import allocate as allocating
from restock.planning.allocate_report import allocation_columns
from restock.planning.counting import Measure, count_months
from restock.planning.extra import require_numpyro
from restock.planning.forecast_file import read_forecast


@dataclass(frozen=True)
class Outlook(Generic[F]):
    outlook: F
    """`location`, `month`, `mean`, `q05` and `q95`."""
    holdout: F
    """The months held out, with what was `observed` and a `seasonal_naive` forecast."""
    rejected: F


def outlook(
    sales: F | AnyPath | Sequence[F | AnyPath],
    *,
    months: int = 12,
    holdout: int = 0,
    count: Measure = "units",
    category: str | None = None,
    sku: str | None = None,
    seed: int = 0,
    draws: int = 500,
    **options: Unpack[Options],
) -> Outlook[F]:
    """Forecast monthly demand at each location, with a 5–95% band."""
    require_numpyro()

    from restock.planning import outlook as planning
    from restock.planning.outlook_report import COLUMNS, HOLDOUT_COLUMNS, holdout_rows

    check_choice("count", count, Measure)
    sources, settings = read_options(sales, options)
    sources = msgspec.structs.replace(sources, tickets=count == "orders")
    history = read_history(sources, settings, follow_period=True, allow_monthly=True)
    counted, left_out = count_months(history, count, category, sku)
    warn([*history.reading.warnings, *left_out], history.reading.rejected)
    result = planning.outlook(counted, months, holdout=holdout, seed=seed, draws=draws)
    frames = (
        _by_month(COLUMNS, result.rows()),
        _by_month(HOLDOUT_COLUMNS, holdout_rows(result)),
        structs_to_frame(Rejection, history.reading.rejected),
    )
    return Outlook(*(like(sales, frame) for frame in frames))


def _by_month(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> pl.DataFrame:
    schema = dict.fromkeys(columns, pl.Float64) | {"location": pl.String, "month": pl.Date}
    return pl.DataFrame(rows, schema, orient="row").fill_nan(None)


def allocate(
    forecast: F | AnyPath,
    total: int | None = None,
    *,
    budget: float | None = None,
    items: DataFrame | AnyPath | None = None,
    method: allocating.Method = "exact",
    prior: allocating.Prior = "jeffreys",
    seed: int = 0,
    **spelling: Unpack[Spelling],
) -> F:
    """Fit a forecast to an exact total, or to a budget, in whole units: `sku`, `quantity` and `forecast`."""
    source = to_source("forecast", forecast)
    reading = Reading(read_options(forecast, spelling, Spelling)[0])
    wanted, costs, packing = read_forecast(
        source, reading, budget is not None, None if items is None else to_source("items", items)
    )
    allocation = allocating.allocate(
        wanted, total, budget=budget, unit_costs=costs, packing=packing, method=method, prior=prior, seed=seed
    )
    allocated: F = like(forecast, pl.DataFrame(allocation_columns(allocation)))
    return allocated
