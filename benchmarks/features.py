"""Each feature's command on a generated chain, at one size and at ten times that, to find what grows too fast.

python -m benchmarks.features                      (500 and 5,000 series, with half a year of sales)
python -m benchmarks.features --only fresh simulate
"""

import argparse
import sys
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.size import END, STORES, measure, write_history

DAYS, COMPONENTS = 182, 4
REPLAY = "replay sales.csv --stock stock.csv"
FEATURES = {
    "sales alone": "replay sales.csv",
    "order list": f"{REPLAY} --items items.csv",
    "open orders": f"{REPLAY} --items items.csv --open-orders orders.csv",
    "weekly": f"{REPLAY} --items items.csv --period week",
    "long lead time": f"{REPLAY} --lead-time-days 90 --weeks 52",
    "fresh": f"{REPLAY} --items fresh.csv",
    "warehouse": "replay sales.csv --stock all-stock.csv --items sources.csv",
    "budget": f"{REPLAY} --items items.csv --budget 5000",
    "plans": f"{REPLAY} --plans plans.csv",
    "recipes": f"{REPLAY} --recipes recipes.csv",
    "planned recipes": f"{REPLAY} --recipes recipes.csv --plans plans.csv",
    "backtest": f"backtest sales.csv --start {END - timedelta(84)}",
    "simulate": f"simulate sales.csv --start {END - timedelta(84)} --no-curve",
    "simulate fresh": f"simulate sales.csv --start {END - timedelta(84)} --no-curve --items fresh.csv",
    "allocate": "allocate wanted.csv --total 1000000",
    "outlook": "outlook monthly.csv",
    "pandas frames": "pandas sales.csv stock.csv items.csv",
    "polars frames": "polars sales.csv stock.csv items.csv",
    "publish": "publish sales.csv --stock stock.csv --items items.csv --open-orders orders.csv --data data",
    "publish again": "publish sales.csv --stock stock.csv --items items.csv --open-orders orders.csv --data data",
}
FROM_PYTHON = """
import importlib, sys, restock
sales, stock, items = map(importlib.import_module(sys.argv[1]).read_csv, sys.argv[2:])
restock.replay(sales, stock=stock, items=items)
"""


def monthly(locations):
    """Five years of totals that grow a little, with a summer peak."""
    random, months = np.random.default_rng(0), pl.date_range(date(2021, 1, 1), date(2025, 12, 1), "1mo", eager=True)
    shape = np.exp(0.003 * np.arange(len(months)) - 0.2 * np.cos(np.arange(len(months)) * np.pi / 6))
    means = random.lognormal(7, 0.5, (locations, 1)) * shape * random.gamma(200, 1 / 200, (locations, len(months)))
    rows = pl.DataFrame({"store": range(locations)}).join(
        months.to_frame("date"), how="cross", maintain_order="left_right"
    )
    return rows.with_columns(sku=pl.lit("all"), quantity=random.poisson(means).ravel())


def write_files(folder, series):
    write_history(folder, series, DAYS)
    stock = pl.read_csv(folder / "stock.csv").with_columns(pl.col("on_hand") // 3)
    skus, sku = stock.select(sku=pl.col("item").unique(maintain_order=True)), pl.col("sku")
    items = skus.with_columns(supplier=pl.format("V{}", sku % 20), lead_time_days=2 + sku % 12, unit_cost=1 + sku % 9)
    items = items.with_columns(price=2 * pl.col("unit_cost"), pack_size=1 + sku % 3 * 5)
    depot = skus.select(store=pl.lit("DC"), item=sku, on_hand=5 * STORES + sku % 50)
    stores = stock.select(location="store", sku="item", source=pl.lit("DC"), lead_time_days=1)
    days = {"start": END + timedelta(3), "end": END + timedelta(9)}
    parts = [skus.with_columns(component=pl.format("C{}", (sku + 7 * n) % 40), quantity=0.2) for n in range(COMPONENTS)]
    tables = {
        "stock": stock,
        "items": items,
        "fresh": items.with_columns(shelf_life_days=2 + sku % 6, lead_time_days=1),
        "all-stock": pl.concat([stock, depot]),
        "sources": stores,
        "orders": stock.select("store", "item", quantity=6, due=END + timedelta(4)),
        "plans": skus.with_columns(**days, uplift=1.5),
        "recipes": pl.concat(parts),
        "monthly": monthly(series // 50),
        "wanted": stock.select(sku=pl.format("{}-{}", "store", "item"), quantity=pl.col("on_hand") + 1),
    }
    for name, table in tables.items():
        table.write_csv(folder / f"{name}.csv")


def command(feature, folder):
    text, out = FEATURES[feature], folder / f"out of {feature}"
    words = [folder / word if word.endswith(".csv") or word == "data" else word for word in text.split()]
    if words[0] in ("pandas", "polars"):
        return [sys.executable, "-c", FROM_PYTHON, *words]
    return [Path(sys.executable).with_name("restock"), *words, *([] if "--data" in text else ["--out", out])]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, nargs="+", default=[500, 5000])
    parser.add_argument("--only", nargs="+", choices=FEATURES, default=list(FEATURES))
    options = parser.parse_args()
    print("| Feature |", *(f"{series:,} series |" for series in options.series), "Peak memory |")
    with TemporaryDirectory() as name:
        folders = [Path(name, str(series)) for series in options.series]
        for folder, series in zip(folders, options.series, strict=True):
            folder.mkdir()
            write_files(folder, series)
        measure(Path(sys.executable).with_name("restock"), "demo", "--out", Path(name, "demo"))  # compiles, if it must
        for feature in options.only:
            runs = [measure(*command(feature, folder)) for folder in folders]
            print(f"| {feature} |", *(f"{cpu:.1f} s |" for _, cpu, _ in runs), f"{runs[-1][2]:.1f} GB |", flush=True)


if __name__ == "__main__":
    main()
