"""An allocation as a table, a page and a summary for the terminal."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from restock.contract.errors import InputError
from restock.files.output import to_csv, to_xlsx, write_files
from restock.planning.allocate import Allocation
from restock.report.charts import bar_chart
from restock.report.page import count, money, number, render
from restock.report.terminal import paragraphs, table

_CHARTED, _LISTED, _PRINTED = 15, 500, 10


def allocation_columns(allocation: Allocation) -> dict[str, list[Any]]:
    columns = {"quantity": allocation.quantities, "forecast": allocation.forecast.round(6)}
    if allocation.interval:
        columns["q05"], columns["q95"] = allocation.interval
    if allocation.unit_costs is not None:
        columns["unit_cost"] = allocation.unit_costs
    located = [line for line in allocation.lines if not isinstance(line, str)]
    names = {"location": [at for at, _ in located], "sku": [sku for _, sku in located]}
    return (names if located else {"sku": allocation.skus}) | {
        name: column.tolist() for name, column in columns.items()
    }


def write_allocation(allocation: Allocation, out: Path, notes: Sequence[str] = (), inputs: Sequence[Path] = ()) -> Path:
    """Write the table to `out`, a workbook if its name says so, and return the path of the report beside it."""
    if out.exists() and not out.is_file():
        raise InputError(f"--out takes the name of a file, such as allocation.csv, and {out} is not one")
    columns = allocation_columns(allocation)
    header, rows = list(columns), zip(*columns.values(), strict=True)
    out = out.resolve() if out.is_symlink() else out
    content = to_xlsx(header, {"Allocation": rows}, {}) if out.suffix.lower() == ".xlsx" else to_csv(header, rows)
    report = out.with_name(f"{out.stem}.report.html")
    write_files(out.parent, {out.name: content, report.name: _page(allocation, notes).encode()}, inputs)
    return report


def _headline(allocation: Allocation) -> str:
    kind = "SKU" if isinstance(allocation.lines[0], str) else "line"
    text = (
        f"{count(allocation.total, 'unit')} for {np.count_nonzero(allocation.quantities):,} of "
        f"{count(len(allocation.skus), kind)}, against a forecast of {number(allocation.forecast.sum())}."
    )
    if allocation.budget is None:
        return text
    return f"{text} They cost {money(allocation.cost)} of a budget of {money(allocation.budget)}."


def _largest(allocation: Allocation, most: int) -> list[int]:
    return list(np.argsort(-allocation.forecast, kind="stable")[:most])


def allocation_summary(allocation: Allocation) -> str:
    ways = [("  KL(allocation ‖ forecast)", "nats", "")]
    for way in allocation.ways:
        miss = f"sums to {way.total:,}" if way.total != allocation.total else ""
        ways.append((f"{'*' if way.chosen else ' '} {way.name}", way.shown, miss))
    interval = allocation.interval
    skus = [("  Largest SKUs", "forecast", "quantity", "5–95%" if interval else "")]
    for n in _largest(allocation, _PRINTED):
        ends = f"{interval[0][n]:,} to {interval[1][n]:,}" if interval else ""
        skus.append((f"  {allocation.skus[n]}", number(allocation.forecast[n]), f"{allocation.quantities[n]:,}", ends))
    return paragraphs([_headline(allocation)], table(ways), table(skus))


def _page(allocation: Allocation, notes: Sequence[str]) -> str:
    ways, skus = allocation.ways, allocation.skus
    ideal = allocation.forecast / allocation.forecast.sum() * allocation.total
    bars = [
        bar
        for n in _largest(allocation, _CHARTED)
        for bar in (
            (skus[n], allocation.forecast[n], number(allocation.forecast[n])),
            ("", allocation.quantities[n], f"{allocation.quantities[n]:,}"),
        )
    ]
    return render(
        "allocate.html",
        allocation=allocation,
        headline=_headline(allocation),
        notes=notes,
        ideal=ideal,
        listed=_largest(allocation, _LISTED),
        ways_chart=bar_chart(
            [
                (
                    way.name + " (used)" * way.chosen + f" (sums to {way.total:,})" * (way.total != allocation.total),
                    way.divergence if math.isfinite(way.divergence) else 0,
                    way.shown,
                )
                for way in ways
            ],
            ["main" if way.chosen else "muted" for way in ways],
        ),
        skus_chart=bar_chart(bars, ["main" if n % 2 else "muted" for n in range(len(bars))]),
    )
