"""An allocation, for the terminal and as a page."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from restock.contract.arrays import Floats, Ints
from restock.report.charts import bar_chart
from restock.report.page import count, money, number, render

Method = Literal["exact", "sample"]
Prior = Literal["uniform", "jeffreys", "haldane"]
_CHARTED, _LISTED, _PRINTED = 15, 500, 10


class Way(NamedTuple):
    """One way to share out the total, what it sums to, and its KL(allocation ‖ forecast) in nats."""

    name: str
    total: int
    divergence: float
    chosen: bool

    @property
    def shown(self) -> str:
        return "–" if math.isnan(self.divergence) else f"{self.divergence:.4g}".replace("inf", "infinite")


@dataclass(frozen=True)
class Allocation:
    """The arrays have an entry for each of `skus`, which are sorted."""

    skus: list[str]
    forecast: Floats
    quantities: Ints
    method: Method
    ways: list[Way]
    interval: tuple[Ints, Ints] | None
    """The 5% and 95% quantiles of each quantity, if it was sampled."""
    budget: float | None
    unit_costs: Floats | None

    @property
    def total(self) -> int:
        return int(self.quantities.sum())

    @property
    def cost(self) -> float | None:
        return None if self.unit_costs is None else float((self.quantities * self.unit_costs).sum())

    def by_sku(self) -> dict[str, int]:
        return dict(zip(self.skus, self.quantities.tolist(), strict=True))


def _headline(allocation: Allocation) -> str:
    text = (
        f"{count(allocation.total, 'unit')} for {np.count_nonzero(allocation.quantities):,} of "
        f"{count(len(allocation.skus), 'SKU')}, against a forecast of {number(allocation.forecast.sum())}."
    )
    if allocation.budget is None:
        return text
    return f"{text} They cost {money(allocation.cost)} of a budget of {money(allocation.budget)}."


def _largest(allocation: Allocation, most: int) -> list[int]:
    return list(np.argsort(-allocation.forecast, kind="stable")[:most])


def allocation_summary(allocation: Allocation) -> str:
    lines = [_headline(allocation), "", f"  {'KL(allocation ‖ forecast)':<32}{'nats':>10}"]
    for way in allocation.ways:
        miss = f"  sums to {way.total:,}" if way.total != allocation.total else ""
        lines.append(f"{'*' if way.chosen else ' '} {way.name:<32}{way.shown:>10}{miss}")
    interval = allocation.interval
    lines += ["", f"  {'Largest SKUs':<20}{'forecast':>12}{'quantity':>12}{'  5–95%' if interval else ''}"]
    for n in _largest(allocation, _PRINTED):
        ends = f"  {interval[0][n]:,} to {interval[1][n]:,}" if interval else ""
        lines.append(
            f"  {allocation.skus[n]:<20}{number(allocation.forecast[n]):>12}{allocation.quantities[n]:>12,}{ends}"
        )
    return "\n".join(lines)


def allocation_report(allocation: Allocation, notes: Sequence[str]) -> str:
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
                    way.name + f" (sums to {way.total:,})" * (way.total != allocation.total),
                    way.divergence if math.isfinite(way.divergence) else 0,
                    way.shown,
                )
                for way in ways
            ],
            ["main" if way.chosen else "muted" for way in ways],
        ),
        skus_chart=bar_chart(bars, ["main" if n % 2 else "muted" for n in range(len(bars))]),
    )
