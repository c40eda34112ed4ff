"""The outlook's figures in docs/results.md.

python -m benchmarks.outlook generated [--seeds 0 20]
python -m benchmarks.outlook real SALES [--hide 12 18 24 30]
"""

import argparse
import time
from pathlib import Path

import numpy as np

from benchmarks.warehouses import warehouses, youngest_alone
from restock.contract.settings import Settings
from restock.files.history import read_history
from restock.files.sources import Sources
from restock.planning.counting import count_months
from restock.planning.model import Parameters
from restock.planning.months import Months
from restock.planning.prediction import predict
from restock.planning.sampling import sample

DRAWS = 500


def score(months: Months, hidden: int, draws: Parameters, rows: slice, damped: bool = True) -> dict[str, float]:
    """Error, seasonal-naive error and the band's coverage, over the first twelve hidden months."""
    split = len(months) - hidden
    year, whole = np.s_[rows, split : split + 12], months.whole_counts()
    mean, low, high = (values[year] for values in predict(months.hiding(hidden), draws, 0, 0, damped))
    observed, naive = whole[year], whole[rows, split - 12 : split]
    scored = ~np.isnan(observed + naive)
    return {
        "error": abs(mean - observed)[scored].sum() / observed[scored].sum(),
        "naive": abs(naive - observed)[scored].sum() / observed[scored].sum(),
        "coverage": ((low <= observed) & (observed <= high))[scored].mean(),
    }


def generated(seed: int) -> dict[str, float]:
    months, truth = warehouses(seed)
    draws, _ = sample(months.hiding(12), seed, DRAWS)
    figures = score(months, 12, draws, slice(None))
    figures["undamped"] = score(months, 12, draws, slice(None), damped=False)["error"]
    youngest = slice(-1, None)
    figures["youngest pooled"] = score(months, 12, draws, youngest)["error"]
    alone = youngest_alone(months)
    figures["youngest alone"] = score(alone, 12, sample(alone.hiding(12), seed, DRAWS)[0], youngest)["error"]
    for name, true in truth._asdict().items():
        low, high = np.quantile(getattr(draws, name), [0.05, 0.95], axis=0)
        figures[f"{name} in 90%"] = ((low <= true) & (true <= high)).mean()
    figures["season miss"] = abs(draws.season.mean(axis=0) - truth.season).mean()
    figures["growth miss"] = abs(draws.trend.mean(axis=0) - truth.trend)[:, 1].mean()
    return figures


def real(months: Months, hidden: int) -> dict[str, float]:
    draws, _ = sample(months.hiding(hidden), 0, DRAWS)
    undamped = score(months, hidden, draws, slice(None), damped=False)["error"]
    return score(months, hidden, draws, slice(None)) | {"undamped": undamped}


def show(label: str, figures: dict[str, float]) -> dict[str, float]:
    print(f"{label}: {', '.join(f'{name} {value:.3f}' for name, value in figures.items())}", flush=True)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description="Score the outlook on months that it has not seen.")
    studies = parser.add_subparsers(dest="study", required=True)
    studies.add_parser("generated").add_argument("--seeds", nargs=2, type=int, default=[0, 20], metavar=("FROM", "TO"))
    on_file = studies.add_parser("real")
    on_file.add_argument("sales", type=Path)
    on_file.add_argument("--hide", nargs="+", type=int, default=[12, 18, 24, 30], metavar="MONTHS")
    options = parser.parse_args()
    if options.study == "generated":
        runs = [show(f"seed {seed}", generated(seed)) for seed in range(*options.seeds)]
    else:
        history = read_history(Sources([options.sales]), Settings(), follow_period=True, allow_monthly=True)
        months, _ = count_months(history)
        runs = [show(f"{hidden} months hidden", real(months, hidden)) for hidden in options.hide]
    show("mean", {name: np.mean([run[name] for run in runs]) for name in runs[0]})
    print(f"CPU time: {time.process_time():.0f} s")


if __name__ == "__main__":
    main()
