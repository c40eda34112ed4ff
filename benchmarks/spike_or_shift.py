"""Spikes and shifts put into real series: python benchmarks/spike_or_shift.py SHARED

Of the series that sold at least 5 a day in the four weeks before, a tenth get one day at 3 to 10 times that mean, and a
tenth double for good. That is done at four dates, and each is compared with the same beliefs fed the real sales.
Precision counts as false every flag on the real sales of all such series in those four weeks.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from ablations import without
from panels import Sales

from restock.demand import stored
from restock.demand.anomalies import SHIFT, SPIKE
from restock.demand.beliefs import Beliefs

DAYS = 28


def follow(sales, beliefs, first):
    """By series and day: the kind of anomaly, and the next week's mean forecast."""
    kinds, means = [], []
    for period in range(first, first + DAYS):
        kinds.append(sales.learn(beliefs, period).kind)
        means.append(sales.forecast(beliefs, period + 1, 7).mean.sum(1))
    return np.array(kinds).T, np.array(means).T


def study(sales):
    beliefs, random, trials = Beliefs("counts", 1), np.random.default_rng(0), []
    dates = sales.origins[:-3][:: (len(sales.origins) - 3) // 4][:4]
    for period in range(max(dates[0] - 200, 0), dates[-1] + 1):
        if period in dates:
            usual = sales.sold[:, period - DAYS : period].mean(1)
            rows = random.permutation(np.flatnonzero(usual >= 5))
            spiked, doubled = np.split(rows[: 2 * (len(rows) // 10)], 2)
            with_spikes, with_shifts = sales.sold.copy(), sales.sold.copy()
            with_spikes[spiked, period] = np.round(usual[spiked] * random.uniform(3, 10, len(spiked)))
            with_shifts[doubled, period:] *= 2
            (real, plain), (spikes, trace), (shifts, followed) = (
                follow(replace(sales, sold=sold), stored.copy(beliefs), period)
                for sold in (sales.sold, with_spikes, with_shifts)
            )
            trace, followed = trace / np.maximum(plain, 1e-9), followed / np.maximum(plain, 1e-9)
            others = followed[np.setdiff1d(rows, doubled), 14]
            trials.append((real[rows], spikes[spiked], shifts[doubled], trace[spiked], followed[doubled], others))
        sales.learn(beliefs, period)
    everyone, spiked, doubled, trace, followed, others = (np.concatenate(part) for part in zip(*trials, strict=True))

    spikes, shifts = (spiked[:, 0] == SPIKE).sum(), (doubled[:, :14] == SHIFT).any(1).sum()
    other_spikes, other_shifts = (everyone == SPIKE).sum(), (everyone == SHIFT).sum()
    adapted = np.where((followed >= 1.8).any(1), (followed >= 1.8).argmax(1) + 1, np.inf)
    return (
        f"{len(spiked)} | {spikes / len(spiked):.0%} | {spikes / (spikes + other_spikes):.0%} "
        f"| {np.abs(trace[:, 0] - 1).mean():.1%} | {np.abs(trace[:, 14] - 1).mean():.1%} "
        f"| {shifts / len(doubled):.0%} | {shifts / (shifts + other_shifts):.0%} | {np.median(adapted):.0f} "
        f"| {np.median(others) - 1:+.1%}"
    )


def main(shared):
    print("| Set | Down-weighting | Of each | Spike recall | precision | Error next day | after two weeks", end=" ")
    print("| Shift recall | precision | Days to adapt | Others after two weeks |")
    for name in ("store_item", "m5_stores", "bakery"):
        sales = Sales.of(shared, name)
        for switch, parts in (("on", []), ("off", ["down-weighting"])):
            with without(*parts):
                print(f"| {name} | {switch} | {study(sales)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
