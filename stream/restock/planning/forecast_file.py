"""Reads FORECAST, and the unit costs that go with it.

A row left out would hand its units to the other SKUs, so here one bad row refuses the whole file.
"""

import polars as pl

from restock.contract.errors import InputError
from restock.files.limits import MAX_MONEY
from restock.files.reading import Reading, require_known_fields
from restock.files.sources import Source
from restock.files.tables.columns import ITEMS, SALES, Layout
from restock.files.tables.table import Table
from restock.planning.apportion import MAX_TOTAL

_SKU, _COST = {"sku": ITEMS.fields["sku"]}, {"unit_cost": ITEMS.fields["unit_cost"]}
_QUANTITY = "forecast, forecast quantity, forecast qty, forecast units, prediction, predicted, mean, yhat"
_SUMMED_OVER = {"location": SALES.fields["location"], "date": f"month, {SALES.fields['date']}"}
"""Never read, but a row that says "Total" in one of these must not be counted again."""
_FORECAST = Layout(
    "forecast",
    {**_SKU, "quantity": f"{_QUANTITY}, {SALES.fields['quantity']}", **_COST, **_SUMMED_OVER},
    ("sku", "quantity"),
)
_COSTS = Layout("unit costs", _SKU | _COST, ("sku",))


def read_forecast(
    source: Source, reading: Reading, with_costs: bool = False, items: Source | None = None
) -> tuple[dict[str, float], dict[str, float]]:
    """Each SKU's forecast, summed over its rows, and its unit cost. A cost in `items` comes before one in `source`."""
    if items and not with_costs:
        raise InputError("--items gives the unit costs for --budget, and there is no --budget")
    require_known_fields(reading.sources, _FORECAST.fields)
    rows = _rows(source, _FORECAST, reading, with_costs)
    if rows.is_empty():
        raise InputError(f"the forecast is empty: {source} has no rows under its header")
    forecast = rows.group_by("sku").agg(pl.col("quantity").sort().sum())
    if forecast.height < rows.height:
        reading.notes.append(f"The rows were summed by SKU, into {forecast.height:,}.")
    costs = _costs(rows, source, reading)
    if items:
        costs |= _costs(_rows(items, _COSTS, reading, with_costs), items, reading)
    reading.require_named_columns()
    return dict(forecast.iter_rows()), costs


def _rows(source: Source, layout: Layout, reading: Reading, with_costs: bool) -> pl.DataFrame:
    table = Table(source, layout, reading)
    if not with_costs:
        table.columns.pop("unit_cost", None)
    table.begin()
    reading.notes += [f"{source.name}, line {row.line}: {row.cause}, left out." for row in reading.rejected]
    reading.rejected.clear()
    values = [table.text("sku")]
    for field, limit in (("quantity", MAX_TOTAL), ("unit_cost", MAX_MONEY)):
        if field in table:
            values.append(table.number(field, limit))
            table.reject(values[-1] < 0, f"the {field} is negative")
    rows = table.finish(values)
    if reading.rejected:
        first, others = min(reading.rejected, key=lambda row: row.line), len(reading.rejected) - 1
        more = f". Other bad rows: {others:,}" if others else ""
        raise InputError(f"{source}, line {first.line}: {first.cause} ({first.record[:80]}){more}")
    return rows


def _costs(rows: pl.DataFrame, source: Source, reading: Reading) -> dict[str, float]:
    if "unit_cost" not in rows.columns:
        return {}
    cost = pl.col("unit_cost")
    costs = rows.drop_nulls("unit_cost").group_by("sku").agg(cost.max(), differs=cost.max() > cost.min())
    if differing := costs["differs"].sum():
        reading.notes.append(f"{source.name}: SKUs with several unit costs ({differing:,}) count at their highest.")
    return dict(costs.select("sku", "unit_cost").iter_rows())
