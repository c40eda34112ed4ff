"""Fits a forecast to a fixed total, or to a budget, in whole units."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints
from restock.contract.errors import InputError
from restock.planning import apportion
from restock.planning.apportion import MAX_TOTAL

Method = Literal["exact", "sample"]
Prior = Literal["uniform", "jeffreys", "haldane"]
PSEUDO_COUNTS: dict[Prior, float] = {"uniform": 1.0, "jeffreys": 0.5, "haldane": 0.0}
_LEAST_SHARE = 1e-100
Line = str | tuple[str, str]
"""An SKU or, where locations are kept apart, a location and an SKU."""
_L = TypeVar("_L", bound=Line)


class Packing(NamedTuple):
    pack_size: int = 1
    min_order: float = 0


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
    """The arrays have an entry for each of `lines`, which are sorted."""

    lines: Sequence[Line]
    forecast: Floats
    quantities: Ints
    method: Method
    ways: list[Way]
    interval: tuple[Ints, Ints] | None
    """The 5% and 95% quantiles of each quantity, if it was sampled."""
    budget: float | None
    unit_costs: Floats | None

    @cached_property
    def skus(self) -> list[str]:
        """The lines' names."""
        return list(map(_name, self.lines))

    @property
    def total(self) -> int:
        return int(self.quantities.sum())

    @property
    def cost(self) -> float | None:
        return None if self.unit_costs is None else float((self.quantities * self.unit_costs).sum())


def allocate(
    forecast: Mapping[_L, float],
    total: int | None = None,
    *,
    budget: float | None = None,
    unit_costs: Mapping[str, float] | None = None,
    packing: Mapping[_L, Packing] | None = None,
    method: Method = "exact",
    prior: Prior = "jeffreys",
    seed: int = 0,
) -> Allocation:
    """Whole units for each SKU that sum to `total`, or to the largest total that `budget` buys at `unit_costs`.

    `exact` is the allocation with the least KL(allocation ‖ forecast). `sample` is one draw from the
    Dirichlet-categorical posterior under `prior`. The order of the SKUs changes neither. With `packing`, either
    shares out whole packs, and a line that would get less than its minimum order gets none.
    """
    limit = _limit(total, budget)
    if method not in ("exact", "sample") or prior not in PSEUDO_COUNTS:
        raise InputError(f"the method must be exact or sample, and the prior one of {', '.join(PSEUDO_COUNTS)}")
    lines: list[_L] = sorted(forecast)
    skus = [line if isinstance(line, str) else line[1] for line in lines]
    wanted = _forecast(list(map(_name, lines)), [forecast[line] for line in lines])
    weights, ones = wanted + PSEUDO_COUNTS[prior], np.ones(len(skus))
    costs = None if budget is None else _costs(skus, unit_costs or {}, (wanted if method == "exact" else weights) > 0)

    def solve(way: Method, prices: Floats, most: float) -> Ints:
        if way == "exact":
            return apportion.closest(wanted, prices, most)
        return apportion.resampled(weights, prices, most, seed)

    def in_packs(prices: Floats, sizes: Floats, least: Floats) -> Ints:
        """Of the lines under their minimum, the half that are furthest under give way to the rest, and so on."""
        kept = np.ones(len(skus), np.bool_)
        while (prices * wanted)[kept].any():
            if method == "exact":
                packs = apportion.closest(wanted * kept / sizes, prices * sizes, limit)
            else:
                packs = apportion.resampled(weights * kept / sizes, prices * sizes, limit, seed)
            units = packs * sizes.astype(np.int64)
            if not len(under := np.flatnonzero((units > 0) & (units < least))):
                return units
            kept[under[np.argsort(units[under] / least[under], kind="stable")[: (len(under) + 1) // 2]]] = False
        return np.zeros(len(skus), np.int64)

    if costs is not None and packing:
        quantities = in_packs(costs, *np.array([packing.get(line, Packing()) for line in lines], np.float64).T)
    else:
        quantities = solve(method, ones if costs is None else costs, limit)
    total = int(quantities.sum())
    ways = {
        "Exact": quantities if method == "exact" else solve("exact", ones, total),
        f"Sample, {prior.title()} prior": quantities if method == "sample" else solve("sample", ones, total),
        "Cut by a percentage and round": apportion.cut_and_round(wanted, total),
        "Keep the best sellers": apportion.best_sellers(wanted, total),
        "Equal shares": apportion.equal_shares(wanted, total),
    }
    return Allocation(
        lines=lines,
        forecast=wanted,
        quantities=quantities,
        method=method,
        ways=[
            Way(name, int(way.sum()), apportion.divergence(way, wanted), chosen=way is quantities)
            for name, way in ways.items()
        ],
        interval=apportion.credible_interval(weights, total) if method == "sample" else None,
        budget=budget,
        unit_costs=costs,
    )


def _name(line: Line) -> str:
    return line if isinstance(line, str) else f"{line[1]} at {line[0]}"


def _limit(total: int | None, budget: float | None) -> float:
    if total is not None and budget is None:
        if not 0 <= total <= MAX_TOTAL or total != int(total):
            raise InputError(f"the total must be a whole number from 0 to {MAX_TOTAL:,}, not {total:,}")
        return total
    if budget is not None and total is None:
        if not 0 <= budget < math.inf:
            raise InputError(f"the budget must be zero or more, and finite, not {budget:g}")
        return budget
    raise InputError("give either --total UNITS or --budget MONEY")


def _forecast(skus: list[str], forecast: list[float]) -> Floats:
    if not skus:
        raise InputError("the forecast is empty: it has no SKUs")
    wanted = _amounts(skus, forecast, "forecast")
    if not wanted.any():
        raise InputError("every forecast is zero, so there is no mix to keep to")
    return np.where(wanted > _LEAST_SHARE * wanted.max(), wanted, 0)


def _costs(skus: list[str], unit_costs: Mapping[str, float], needed: Bools) -> Floats:
    if missing := list(dict.fromkeys(skus[n] for n in np.flatnonzero(needed) if skus[n] not in unit_costs)):
        raise InputError(
            f"a budget needs unit costs, and there is none for {', '.join(map(repr, missing[:5]))}"
            f"{f' and {len(missing) - 5:,} more' if len(missing) > 5 else ''}. "
            "Give a unit_cost column in FORECAST or in --items FILE"
        )
    costs = _amounts(skus, [unit_costs.get(sku, 0) for sku in skus], "unit cost")
    if not costs[needed].any():
        raise InputError("every unit cost is zero, so the budget sets no limit")
    return costs


def _amounts(skus: list[str], values: list[float], what: str) -> Floats:
    amounts = np.array(values, dtype=float)
    for bad, cause in ((amounts < 0, "negative"), (~np.isfinite(amounts), "not a finite number")):
        if bad.any():
            raise InputError(f"the {what} of {skus[bad.argmax()]!r} is {cause}: {amounts[bad.argmax()]:g}")
    return amounts
