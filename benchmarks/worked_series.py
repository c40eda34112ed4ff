"""The table of docs/paper-method.md: python benchmarks/worked_series.py"""

from datetime import date, timedelta

import numpy as np

from restock.demand.beliefs import Beliefs
from restock.demand.inputs import Catalog, Conditions, Observation

PRIOR = [96, 108, 91, 104, 112, 99, 87, 103, 110, 95, 101, 94]
LATER = [106, 180, 98]


def weeks(model):
    """For each later week: the level and the Normal belief's v and σ before it, its verdict, and the next fortnight."""
    zero, none = np.zeros(1, np.int64), np.full(1, -1)
    catalog = Catalog(zero, zero, none, none, np.full(1, np.nan), np.zeros(1, bool), (None,))
    beliefs, day = Beliefs(model, 7), date(2025, 1, 6)
    for week, sold in enumerate(PRIOR + LATER, 1):
        state = beliefs.filters.levels.state[:1].copy() if model == "normal" else None
        observation = Observation(np.array([float(sold)]), np.zeros(1, bool), Conditions.blank(1, 1))
        verdict, day = beliefs.learn(day, catalog, observation), day + timedelta(7)
        if week > len(PRIOR):
            total = beliefs.forecast(day, catalog, zero, Conditions.blank(1, 2)).total(np.array([14.0]))
            yield week, sold, state, verdict, total


def lines():
    for week, sold, (state,), verdict, total in weeks("normal"):
        mean, deviation = verdict.predicted.mean[0], verdict.predicted.variance[0] ** 0.5
        yield (
            f"| {week} | {sold} | {mean:.1f} | {state['noise'] / state['worth']:.1f} | {state['noise']:.1f} "
            f"| {deviation:.2f} | {(sold - mean) / deviation:.2f} | {verdict.weight[0]:.3f} | {total.mean[0]:.1f} "
            f"| {total.variance[0] ** 0.5:.1f} | {total.quantile(0.95)[0]:.1f} |"
        )


if __name__ == "__main__":
    print(*lines(), sep="\n")
    for week, _, _, verdict, total in weeks("counts"):
        print(f"counts {week}: w {verdict.weight[0]:.2f}, mean {total.mean[0]:.0f}, R {total.quantile(0.95)[0]}")
