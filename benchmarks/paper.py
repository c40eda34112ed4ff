"""The study of Xiao's paper, and its three claims: python benchmarks/paper.py SHARED

Weekly totals from Monday 7 January 2013; the first 12 weeks give the prior; each of the last 52 is forecast one week
ahead. As in the paper, a week that is learned before the test year and lies 3σ from its series' mean is marked, and
marked or missing weeks are filled from their neighbours. The test year is left as it was.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from ablations import without
from panels import Sales

from restock.demand.days import occasion

SERIES = [("1", "1"), ("5", "27"), ("8", "43")]
TEST_WEEKS = 52


def weekly(daily):
    first = -daily.dates[0].weekday() % 7
    weeks = (len(daily.dates) - first) // 7
    sold = daily.sold[:, first : first + 7 * weeks].reshape(-1, weeks, 7).sum(2)
    past, marked = sold[:, :-TEST_WEEKS], 0
    for row in past:
        good = (np.abs(row - row.mean()) <= 3 * row.std()) & (row > 0)
        row[:] = np.interp(np.arange(len(row)), np.flatnonzero(good), row[good])
        marked += (~good).sum()
    print(f"{marked} of {past.size:,} weeks were marked and filled.")
    origins = list(range(weeks - TEST_WEEKS, weeks))
    blank = {"sold_out": sold < 0, "price": sold * np.nan, "promo": sold * 0}
    return replace(daily, dates=daily.dates[first::7][:weeks], sold=sold, origins=origins, period_days=7, **blank)


def only(sales, rows):
    columns = {name: values[rows] for name, values in vars(sales.catalog).items() if name != "countries"}
    grids = {name: getattr(sales, name)[rows] for name in ("sold", "sold_out", "price", "promo")}
    return replace(sales, catalog=replace(sales.catalog, **columns), **grids)


def errors(sales, model, parts=()):
    """Forecast less sales, and sales, by series and origin."""
    with without(*parts):
        means = np.array([forecast.mean[:, 0] for _, forecast in sales.forecasts(1, model)]).T
    return means - sales.sold[:, sales.origins], sales.sold[:, sales.origins]


def mape(error, sold, chosen=True):
    return 100 * (np.abs(error) / np.maximum(sold, 1))[(sold > 0) & chosen].mean()


def both(error, sold, chosen):
    wape = (np.abs(error) * chosen).sum() / (sold * chosen).sum()
    return f"MAPE {mape(error, sold, chosen):.1f}% (WAPE {wape:.1%})"


def accuracy(sales, rows, peers):
    def line(name, by_series):
        mean, each = np.mean(by_series, axis=0), ", ".join(f"{figures[2]:.2f}" for figures in by_series)
        print(f"| {name} | {mean[0]:.2f}% | {mean[1]:.2f} | {mean[2]:.2f} | {each} |")

    def measures(error, sold):
        return mape(error, sold), np.sqrt((error**2).mean()), np.abs(error).mean()

    print("| Model | MAPE | RMSE | MAE | MAE by series |")
    for model in ("counts", "normal"):
        error, sold = errors(sales, model)
        line(f"{model}, among all 500", [measures(error[row], sold[row]) for row in rows])
        line(f"{model}, each alone", [measures(*errors(only(sales, [row]), model)) for row in rows])
    for (model,), table in peers.group_by("model", maintain_order=True):
        line(model, table["mape", "rmse", "mae"].rows())


def holidays(name, sales, country):
    """The paper: MAPE in holiday weeks is 17.5% lower."""
    sales = replace(sales, origins=list(range(sales.origins[0], len(sales.dates))))
    on = np.array([occasion(sales.dates[origin], sales.period_days, country) < 0 for origin in sales.origins])
    for model in ("counts", "normal"):
        blind, told = (both(*errors(each, model), on) for each in (sales, sales.in_country(country)))
        print(f"Holidays, {name}, {model}: {blind} without the country, and {told} with")


def promotions(sales):
    """The paper: the error in promotions is 14.2%, against 21.6%."""
    on = (sales.promo[:, sales.origins] > 0) & ~sales.sold_out[:, sales.origins]
    for model in ("counts", "normal"):
        blind, told = (both(*errors(sales, model, parts), on) for parts in (["prices"], []))
        print(f"Promotions, orange_juice, {model}: {blind} without prices, and {told} with")


def adaptation(sales):
    """The paper: 22% faster. Here: weeks until forecasts make 80% of a lasting rise by half, in a tenth of series."""
    rows, first = np.arange(0, len(sales.sold), 10), sales.origins[0]
    sold = sales.sold.copy()
    sold[rows, first:] = np.round(1.5 * sold[rows, first:])
    for model in ("counts", "normal"):
        weeks = []
        for parts in ([], ["shifts", "down-weighting"]):
            with without(*parts):
                plain, raised = (
                    np.array([forecast.mean[rows, 0] for _, forecast in each.forecasts(1, model)])
                    for each in (sales, replace(sales, sold=sold))
                )
            weeks.append(np.vstack([raised >= 1.4 * plain, np.ones(len(rows))]).argmax(0).mean())
        print(f"Adaptation, {model}: {weeks[0]:.1f} weeks, and {weeks[1]:.1f} with plain Bayesian updates")


def main(shared):
    keys = (
        pl.read_parquet(shared / "data/store_item.parquet").select("location", "sku").unique().sort("sku", "location")
    )
    sales = weekly(Sales.of(shared, "store_item"))
    accuracy(sales, [keys.rows().index(key) for key in SERIES], pl.read_csv(shared / "yardstick/paper_peers.csv"))
    holidays("store_item weeks", sales, "US")
    holidays("bakery days", Sales.of(shared, "bakery"), "FR")
    promotions(Sales.of(shared, "orange_juice"))
    adaptation(sales)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
