"""Fits the network's weights to lessons, by the same loss and step as its weekly training."""

import numpy as np

from restock.contract.arrays import Table
from restock.demand import network, training
from restock.demand.blend import BLOCK_ENDS
from restock.demand.candidates import FILTERS

_BATCH, _RATE, _DECAY = 256, 4e-3, 0.03
_WARM_UP = 300


def first_guess(random: np.random.Generator) -> Table:
    """The filters' forecast, nearly alone."""
    layers = network.Layers.of(weights := np.zeros(network.SIZE, np.float32))
    for layer, spread in zip(layers, (0.1, 0.12, 0.15, 0.01), strict=False):
        layer[:] = random.normal(0, spread, layer.shape)
    layers.output_bias[[FILTERS, network.LUMPS, network.ABSENCE]] = 2, -3, -2
    return weights


def fit(lessons: Table, steps: int) -> Table:
    random, state, losses = np.random.default_rng(0), np.zeros((3, network.SIZE), np.float32), []
    state[network.WEIGHTS] = first_guess(random)
    weekly = lessons["totals"][:, 0].sum(1) + lessons["known"][:, 0] == 0  # Their first block is empty.
    for step in range(1, steps + 1):
        picked = random.integers(0, len(lessons), _BATCH)
        ends = np.array(BLOCK_ENDS) // np.where(weekly[picked, None], 7, 1)
        loss, slope = training.slope(state[network.WEIGHTS], lessons.take(picked), ends, random)
        rate = _RATE * min(step / _WARM_UP, 1 - step / steps)
        network.step(state, slope, rate, step)
        for layer in network.Layers.of(state[network.WEIGHTS])[:4]:
            layer *= 1 - rate * _DECAY
        losses.append(loss)
        if step % (steps // 5) == 0:
            print(f"step {step}: median loss {np.median(losses):.4f}", flush=True)
            losses = []
    return state[network.WEIGHTS]
