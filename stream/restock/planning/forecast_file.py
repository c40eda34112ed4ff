"""Reads FORECAST, and the unit costs that go with it.

A row left out would hand its units to the other SKUs, so here one bad row refuses the whole file.
"""

from fractions import Fraction
from typing import NamedTuple

import polars as pl

from restock.contract.errors import InputError
from restock.files.limits import MAX_MONEY
from restock.files.reading import Reading, require_known_fields
from restock.files.sources import Source
from restock.files.tables.columns import ITEMS, SALES, Layout
from restock.files.tables.table import Table
from restock.planning.allocate import Line, Packing
from restock.planning.apportion import MAX_TOTAL

_SKU = {"sku": ITEMS.fields["sku"]}
_COST = {field: ITEMS.fields[field] for field in ("unit_cost", "pack_size", "min_order")}
_QUANTITY = "forecast, forecast quantity, forecast qty, forecast units, prediction, predicted, mean, yhat"
_SUMMED_OVER = {"location": SALES.fields["location"], "date": f"month, {SALES.fields['date']}"}
"""Only a budget keeps locations apart, but a row that says "Total" in one of these must not be counted again."""
_FORECAST = Layout(
    "forecast",
    {**_SKU, "quantity": f"{_QUANTITY}, {SALES.fields['quantity']}", **_COST, **_SUMMED_OVER},
    ("sku", "quantity"),
)
_COSTS = Layout("unit costs", _SKU | _COST | {"location": SALES.fields["location"]}, ("sku",))


class ForecastFile(NamedTuple):
    quantities: dict[Line, float]
    unit_costs: dict[str, float]
    packing: dict[Line, Packing]


def read_forecast(
    source: Source, reading: Reading, with_costs: bool = False, items: Source | None = None
) -> ForecastFile:
    """Each SKU's forecast, summed over its rows, and its terms. Those in `items` come before those in `source`.

    `with_costs` is for a budget, which buys for each location by itself, in whole packs.
    """
    if items and not with_costs:
        raise InputError("--items gives the unit costs for --budget, and there is no --budget")
    require_known_fields(reading.sources, _FORECAST.fields)
    rows = _rows(source, _FORECAST, reading, with_costs)
    if rows.is_empty():
        raise InputError(f"the forecast is empty: {source} has no rows under its header")
    located = "location" in rows.columns and rows["location"].n_unique() > 1
    forecast = rows.group_by(*["location"] * located, "sku").agg(pl.col("quantity").sort().sum())
    if forecast.height < rows.height:
        reading.notes.append(f"The rows were summed by {'location and ' * located}SKU, into {forecast.height:,}.")
    tables = {source: rows} | ({items: _rows(items, _COSTS, reading, with_costs)} if items else {})
    costs = {sku: cost for name, table in tables.items() for sku, cost in _costs(table, name, reading).items()}
    reading.require_named_columns()
    quantities = {(row[0], row[1]) if located else row[0]: row[-1] for row in forecast.iter_rows()}
    return ForecastFile(quantities, costs, _packing(list(quantities), list(tables.values())))


def _packing(lines: list[Line], tables: list[pl.DataFrame]) -> dict[Line, Packing]:
    """A line's own location comes first, then the SKU's rows with none, then its largest pack or minimum anywhere."""
    said: dict[str, dict[Line, float]] = {field: {} for field in Packing._fields}
    for table in tables:
        for field in said.keys() & table.columns:
            rows = (_smallest_minimums(table) if field == "min_order" else table).filter(pl.col(field) > 0).sort(field)
            places = rows["location"] if "location" in rows.columns else [""] * rows.height
            for place, sku, value in sorted(zip(places, rows["sku"], rows[field], strict=True), key=lambda r: not r[0]):
                said[field] |= {sku: value, (place, sku): value}
    found = {}
    for line in lines if any(said.values()) else ():
        pack, least = (
            each.get(line, each.get(line if isinstance(line, str) else line[1], 0)) for each in said.values()
        )
        found[line] = Packing(Fraction(pack or 1).limit_denominator(1000).numerator or 1, least)  # 2.5 comes in fives.
    return found


def _smallest_minimums(table: pl.DataFrame) -> pl.DataFrame:
    """Several rows for a line are price breaks, or other suppliers. One with a cost and no minimum sells any amount."""
    least = pl.col("min_order")
    if "unit_cost" in table.columns:
        least = least.fill_null(pl.col("unit_cost") * 0)
    return table.group_by({"location", "sku"} & {*table.columns}).agg(least.min())


def _rows(source: Source, layout: Layout, reading: Reading, with_costs: bool) -> pl.DataFrame:
    table = Table(source, layout, reading)
    if not with_costs:
        table.columns = {field: name for field, name in table.columns.items() if field not in _COST}
    table.begin()
    reading.notes += [f"{source.name}, line {row.line}: {row.cause}, left out." for row in reading.rejected]
    reading.rejected.clear()
    values = [table.text("sku")]
    if with_costs and "location" in table:
        values.append(table.name("location").cast(pl.String).fill_null(""))
    for field, limit in (("quantity", MAX_TOTAL), *((field, MAX_MONEY) for field in _COST)):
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
