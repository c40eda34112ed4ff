"""Measures the scores and the ablation table of docs/results.md.

python benchmarks/accuracy.py SHARED scores [SET...]       `restock backtest` beside the peers
python benchmarks/accuracy.py SHARED horizons [SET...]     coverage and bias from 2 to 26 weeks ahead
python benchmarks/accuracy.py SHARED ablation [SET...]     the loss without each part of the model

SHARED holds `data/` and `yardstick/`, whose `score.py` decides what is scored and how.
"""

import resource
import subprocess
import sys
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from ablations import PARTS, without
from panels import Sales, yardstick

from restock.studies.backtest import LEVELS

COUNTRIES = {"bakery": "FR", "online_retail": "GB", "m5_foods": "US", "m5_stores": "US", "orange_juice": "US"}
"""The yardstick gives no country, so holidays are the one part that is measured by adding it."""
_NOT_OPTIONS = ("data", "young")
_WEEKS = (2, 4, 13, 26)


def scores(shared, names):
    specs, judge, ratios = tomllib.loads((shared / "yardstick/sets.toml").read_text()), yardstick(shared), []
    peers = pl.read_csv(shared / "yardstick/peers.csv").sort("quantile_loss")
    print("| Set | Quantile loss | Best peer | Ratio | 95% covers | Bias | Peer's bias | CPU s |")
    for name in names:
        options = {key: ",".join(value) if isinstance(value, list) else value for key, value in specs[name].items()}
        options = [f"--{key.replace('_', '-')}={value}" for key, value in options.items() if key not in _NOT_OPTIONS]
        data = specs[name].get("data", name)
        with TemporaryDirectory() as folder:
            file, before = Path(folder, "forecasts.csv"), _cpu_of_children()
            command = [Path(sys.executable).with_name("restock"), "backtest", shared / f"data/{data}.parquet"]
            subprocess.run([*command, *options, "--forecasts", file], check=True, capture_output=True)
            seconds, ours = _cpu_of_children() - before, judge.score(judge.load(name), judge.read_forecasts(file))
        best = peers.filter(set=name).row(0, named=True)
        ratios.append(ours["quantile_loss"] / best["quantile_loss"])
        print(
            f"| {name} | {ours['quantile_loss']:.4f} | {best['quantile_loss']:.4f} {best['model']} | {ratios[-1]:.3f} "
            f"| {ours['cover95']:.1%} | {ours['bias']:+.1%} | {best['bias']:+.1%} | {seconds:.0f} |",
            flush=True,
        )
    kinds = np.array([next((kind for kind in ("far", "young") if name.endswith(kind)), "near") for name in names])
    for kind in dict.fromkeys(kinds):
        print(f"Geometric mean, {kind}: {np.exp(np.log(ratios)[kinds == kind].mean()):.3f}")


def _cpu_of_children():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def horizons(shared, names):
    print(f"| Set | 95% covers (bias): {' | '.join(f'{weeks} weeks' for weeks in _WEEKS)} |")
    for name in names:
        sales, sums = Sales.of(shared, name), np.zeros((len(_WEEKS), 4))
        for origin, forecast in sales.forecasts(7 * _WEEKS[-1] // sales.period_days):
            for at, weeks in enumerate(_WEEKS):
                scored, actual, total = sales.outcome(origin, forecast, 7 * weeks // sales.period_days)
                sums[at] += len(scored), (actual <= total.quantile(0.95)).sum(), total.mean.sum(), actual.sum()
        cells = (f"{covered / count:.1%} ({mean / sold - 1:+.0%})" for count, covered, mean, sold in sums)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def ablation(shared, names):
    """Beliefs are fed arrays here, which gives the engine's loss to within a fraction of a percent."""
    for name in names:
        sales = Sales.of(shared, name)
        whole, changes = _loss(sales), []
        for part in filter(sales.exercises, PARTS):
            with without(part):
                changes.append(f"{part} {_loss(sales) / whole - 1:+.1%}")
        if name in COUNTRIES:
            changes.append(f"holidays {whole / _loss(sales.in_country(COUNTRIES[name])) - 1:+.1%}")
        print(f"{name} {whole:.4f}: {', '.join(changes)}", flush=True)


def _loss(sales):
    loss, sold = 0.0, 0.0
    for origin, forecast in sales.forecasts(sales.horizon):
        _, actual, total = sales.outcome(origin, forecast, sales.horizon)
        misses = {level: actual - total.quantile(level) for level in LEVELS.values()}
        loss += np.mean([np.maximum(level * miss, (level - 1) * miss).sum() for level, miss in misses.items()])
        sold += actual.sum()
    return 2 * loss / sold


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    sets = sys.argv[3:] or list(tomllib.loads((folder / "yardstick/sets.toml").read_text()))
    {"scores": scores, "horizons": horizons, "ablation": ablation}[sys.argv[2]](folder, sets)
