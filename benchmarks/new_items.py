"""What a prior is worth in an item's first four weeks: python benchmarks/new_items.py SHARED

A seventh of each set's series, if they sold in the week before, have their history hidden until one of four launch
dates. Each week is then forecast as it begins, and scored by quantile loss.
A stated prior is the hidden history's last quarter, missed by a random 30%.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from ablations import without
from panels import Sales

from restock.demand.beliefs import Beliefs
from restock.studies.backtest import LEVELS


def weekly_losses(sales, launches):
    """`launches` has each row's first period, or 0."""
    week, beliefs = 7 // sales.period_days, Beliefs("counts", sales.period_days)
    loss, sold = np.zeros((2, 4))
    for period in range(max(launches.max() - 78 * week, 0), launches.max() + 4 * week):
        weeks, part = np.divmod(period - launches, week)
        in_stock = ~sales.sold_out[:, period : period + week].any(1)
        rows = np.flatnonzero((launches > 0) & (weeks >= 0) & (weeks < 4) & (part == 0) & in_stock)
        if len(rows):
            total = sales.forecast(beliefs, period, week).total(np.full(len(launches), 7.0)).take(rows)
            actual = sales.sold[rows, period : period + week].sum(1)
            for level in LEVELS.values():
                miss = actual - total.quantile(level)
                np.add.at(loss, weeks[rows], 2 * np.maximum(level * miss, (level - 1) * miss) / len(LEVELS))
            np.add.at(sold, weeks[rows], actual)
        sales.learn(beliefs, period)
    return " | ".join(f"{value:.3f}" for value in (*(loss / sold), loss.sum() / sold.sum()))


def main(shared):
    print("| Set | Prior | Week 1 | 2 | 3 | 4 | All |")
    for name, source in (("m5_stores", "same SKU"), ("m5_foods", "category"), ("vn2", "same SKU or category")):
        sales, random = Sales.of(shared, name), np.random.default_rng(0)
        size, quarter = len(sales.sold), 91 // sales.period_days
        dates = np.array(sales.origins[:-2])[np.linspace(0, len(sales.origins) - 3, 4).astype(int)]
        launches = np.where(random.random(size) < 1 / 7, random.choice(dates, size), 0)
        periods = np.arange(len(sales.dates)) - launches[:, None]
        launches *= (sales.sold * ((periods < 0) & (periods * sales.period_days >= -7))).any(1)
        periods = np.arange(len(sales.dates)) - launches[:, None]
        recent = (sales.sold * ((periods < 0) & (periods >= -quarter))).sum(1) / 91
        stated = np.where(recent > 0, recent * random.lognormal(0, 0.3, size), np.nan)
        hidden = replace(sales, sold=np.where(periods < 0, 0.0, sales.sold))
        told = replace(hidden, catalog=replace(sales.catalog, expected_daily_demand=stated))
        with without("priors"):
            print(f"| {name} | none | {weekly_losses(hidden, launches)} |")
        print(f"| | {source} | {weekly_losses(hidden, launches)} |")
        print(f"| | stated | {weekly_losses(told, launches)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
