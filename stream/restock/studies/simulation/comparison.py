"""Plays every policy, and scores it."""

from collections.abc import Callable
from dataclasses import dataclass

from restock.contract.arrays import Floats
from restock.studies.simulation.scores import PolicyScore, score
from restock.studies.simulation.setup import Scenario
from restock.studies.simulation.world import Case

POLICIES = ("restock", "fixed", "rolling")
CURVE_LEVELS = (0.7, 0.9, 0.99)


@dataclass(frozen=True)
class Comparison:
    case: Case
    left_out: int
    scores: dict[str, PolicyScore]
    by_series: dict[str, list[PolicyScore]]
    stock: dict[str, Floats]
    """Units on hand at the end of each period."""
    curve: dict[float, list[PolicyScore]]
    """By the service level asked for."""


def periods_to_play(simulation: Scenario, curve: bool) -> int:
    return len(simulation.case.dates) * len(POLICIES) * (1 + curve * len(CURVE_LEVELS))


def compare(simulation: Scenario, curve: bool, advance: Callable[[int], None] = lambda periods: None) -> Comparison:
    case = simulation.case
    plays = {name: simulation.play(name, advance) for name in POLICIES}
    variants = {level: simulation.at_service_level(level) for level in CURVE_LEVELS if curve}
    return Comparison(
        case,
        simulation.left_out,
        {name: score(name, case, play) for name, play in plays.items()},
        {
            name: [score(name, case, play, slice(row, row + 1)) for row in range(len(case.keys))]
            for name, play in plays.items()
        },
        {name: play.stock.sum(axis=0) for name, play in plays.items()},
        {
            level: [score(name, case, variant.play(name, advance)) for name in POLICIES]
            for level, variant in variants.items()
        },
    )
