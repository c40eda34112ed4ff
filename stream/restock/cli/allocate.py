"""`restock allocate`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from restock.cli.history import read_sources
from restock.files.sources import DecimalMark


def allocate(
    forecast: Annotated[
        Path, Argument(metavar="FORECAST", help="A table of sku and quantity, such as replay's forecast.csv.")
    ],
    total: Annotated[int | None, Option(metavar="N", help="The units to share out.")] = None,
    budget: Annotated[float | None, Option(metavar="MONEY", help="Instead of --total: all that this buys.")] = None,
    out: Annotated[Path, Option(metavar="FILE", help="CSV or xlsx. A report goes beside it.")] = Path("allocation.csv"),
    method: Annotated[
        Literal["exact", "sample"], Option(help="The closest mix, or a random draw with credible intervals.")
    ] = "exact",
    prior: Annotated[
        Literal["uniform", "jeffreys", "haldane"], Option(help="For sampling. Under haldane, a zero forecast gets 0.")
    ] = "jeffreys",
    seed: Annotated[int, Option(min=0, help="For sampling.")] = 0,
    items: Annotated[Path | None, Option(metavar="FILE", help="For --budget: sku, unit_cost, pack_size.")] = None,
    column: Annotated[
        list[str] | None, Option(metavar="FIELD=HEADER", help="Names a column, as in sku=Artikel. Repeatable.")
    ] = None,
    decimal: Annotated[DecimalMark | None, Option(help="The decimal mark, if the file does not show.")] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet to read, if a workbook has several.")] = None,
) -> None:
    """Fit a forecast to an exact total, or to a budget, in whole units."""
    from restock.files.reading import Reading
    from restock.planning import allocate as planning
    from restock.planning.allocate_report import allocation_summary, write_allocation
    from restock.planning.forecast_file import read_forecast

    sources = read_sources([forecast], items=items, column=column, decimal=decimal, sheet=sheet)
    reading = Reading(sources)
    wanted, costs, packing = read_forecast(forecast, reading, with_costs=budget is not None, items=items)
    allocation = planning.allocate(
        wanted, total, budget=budget, unit_costs=costs, packing=packing, method=method, prior=prior, seed=seed
    )
    report = write_allocation(allocation, out, reading.notes, sources.paths())
    print(*reading.notes, sep="\n")
    print(f"\n{allocation_summary(allocation)}\n\nThe allocation is {out}, and the report is {report}.")
