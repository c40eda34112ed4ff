"""What a closed period turned out to be."""

from dataclasses import dataclass

from restock.contract.arrays import Bools, Floats, Ints
from restock.demand.distribution import Distribution

NONE, SPIKE, DROP, SHIFT = 0, 1, 2, 3


@dataclass(frozen=True)
class Verdict:
    """One period, judged by the beliefs held before it."""

    predicted: Distribution
    observed: Bools
    """False where the series was out of stock or not yet launched, or its location closed or silent."""
    kind: Ints
    z: Floats
    """Zero where `kind` is NONE."""
    weight: Floats
    silent: Bools
    """By location code."""
