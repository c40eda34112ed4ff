"""A warehouse's advice and a budget's choice beside the exact optimum, and how long a chain takes to plan.

python -m benchmarks.network optimum
python -m benchmarks.network budget
python -m benchmarks.network speed [STORES SKUS]
"""

import itertools
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from restock.cli.replay import run_replay
from restock.contract.settings import Settings
from restock.files.sources import Sources
from restock.supply.knapsack import solve
from tests.supply.test_knapsack import exactly, gained, problem
from tests.supply.two_stores import Case, least_cost, restocks_cost

WEEKS = 26


def optimum() -> None:
    gaps = []
    for terms in itertools.product([(0.5, 0.5), (1, 1), (2, 1)], (1, 2), (4, 9, 19), (0.25, 0.5)):
        gaps.append(restocks_cost(case := Case(*terms)) / least_cost(case) - 1)
        print(f"{case}: {gaps[-1]:.1%} over the optimum", flush=True)
    within = sum(gap <= 0.03 for gap in gaps)
    print(f"Mean {np.mean(gaps):.1%}, worst {max(gaps):.1%}, and {within} of {len(gaps)} within 3%.")


def budget() -> None:
    gaps = []
    for seed, (lines, orders, share) in enumerate(itertools.product((30, 200), (4, 25), (0.1, 0.3, 0.6))):
        case = problem(np.random.default_rng(seed), lines, 6, orders)
        money = case.cost[:, -1].sum() * share
        gaps.append(1 - gained(case, solve(case, money)) / exactly(case, money))
    print(f"Under the solver's upper bound by {np.mean(gaps):.2%} on average, and at worst {max(gaps):.2%}.")
    case, began = problem(np.random.default_rng(0), 10_000, 17, 200), time.process_time()
    solve(case, case.cost[:, -1].sum() / 3)
    print(f"10,000 lines take {time.process_time() - began:.1f} s.")


def write_chain(folder: Path, stores: int, skus: int) -> dict[str, Sources]:
    """The same stores, buying for themselves and supplied by a warehouse. For half the SKUs, that is short."""
    random = np.random.default_rng(0)
    keys = pl.DataFrame(list(itertools.product(range(stores), range(skus))), ["location", "sku"], orient="row")
    keys, rate = keys.cast(pl.String), np.outer(random.lognormal(0, 0.4, stores), random.lognormal(1.5, 1, skus))
    weeks = (date(2025, 1, 6) + timedelta(weeks=week) for week in range(WEEKS))
    sales = pl.concat(keys.with_columns(date=week, quantity=random.poisson(rate.ravel())) for week in weeks)
    sales.write_parquet(folder / "sales.parquet")
    dc = pl.DataFrame({"location": "dc", "sku": list(map(str, range(skus)))})
    stock = keys.with_columns(on_hand=(rate.ravel() * random.uniform(0, 6, len(keys))).round())
    items = keys.with_columns(lead_time_days=7, pack_size=6, unit_cost=2)
    tables = {
        "stores alone": (stock, items),
        "with a warehouse": (
            pl.concat([stock, dc.with_columns(on_hand=(rate.sum(0) * random.uniform(0, 3, skus)).round())]),
            pl.concat([items.with_columns(source=pl.lit("dc")), dc.with_columns(lead_time_days=21)], how="diagonal"),
        ),
    }
    for name, (stock, items) in tables.items():
        stock.write_csv(folder / f"{name} stock.csv")
        items.write_csv(folder / f"{name} items.csv")
    return {
        name: Sources([folder / "sales.parquet"], folder / f"{name} stock.csv", items=folder / f"{name} items.csv")
        for name in tables
    }


def speed(stores: int = 100, skus: int = 1000) -> None:
    """Of `restock replay`, in processor time, after a small run that loads the compiled code."""
    seconds = {}
    for size in ((3, 20), (stores, skus)):
        with tempfile.TemporaryDirectory() as folder:
            for name, sources in write_chain(Path(folder), *size).items():
                began = time.process_time()
                run_replay(sources, Settings(period="week"), Path(folder, "out"))
                seconds[name] = time.process_time() - began
    alone, supplied = seconds.values()
    print(f"Alone {alone:.1f} s, and with a warehouse {supplied:.1f} s: {supplied / alone:.2f} times as long.")


if __name__ == "__main__":
    {"optimum": optimum, "budget": budget, "speed": speed}[sys.argv[1]](*map(int, sys.argv[2:]))
