"""A network of two hidden layers: its outputs, the slope of a loss against its weights, and Adam's step.

Each forecast has traits of its series and of each block of days ahead, and gets outputs for each block. Everything is
float32. Products are written out, so that no threaded library, whose rounding may vary, has a say in a decision.
"""

from typing import NamedTuple

import numpy as np

from restock.contract.arrays import Table, compiled
from restock.demand.candidates import COUNT
from restock.demand.traits import OF_BLOCK, OF_SERIES

SHIFT, NOISE, LUMPS, LASTING, ABSENCE = range(COUNT, COUNT + 5)
"""The outputs after the candidates' weights. `blend.py` says what they do."""
OUTPUTS = COUNT + 5
_FIRST, _SECOND = 64, 32
_WIDTH = 32
"""Of the last layer, whose spare outputs are never read: the processor multiplies this many as fast as fewer."""
_SHAPES = [
    (OF_SERIES, _FIRST),
    (OF_BLOCK, _FIRST),
    (_FIRST, _SECOND),
    (_SECOND, _WIDTH),
    (_FIRST,),
    (_SECOND,),
    (_WIDTH,),
]
_ENDS = np.cumsum([0] + [np.prod(shape) for shape in _SHAPES]).tolist()
SIZE: int = _ENDS[-1]

WEIGHTS, SPEED, POWER = range(3)
"""Rows of the state that `step` moves: the weights, and running means of their slopes and of the squares of those."""
_SPEED_KEPT, _POWER_KEPT = 0.9, 0.995
_LONGEST_SLOPE = 0.5


class Layers(NamedTuple):
    """Views of one flat array of `SIZE` numbers."""

    series: Table
    block: Table
    second: Table
    output: Table
    first_bias: Table
    second_bias: Table
    output_bias: Table

    @classmethod
    def of(cls, flat: Table) -> "Layers":
        return cls(*(flat[_ENDS[at] : _ENDS[at + 1]].reshape(shape) for at, shape in enumerate(_SHAPES)))


class Pass(NamedTuple):
    """What went into each layer, and what came out of the last. `outputs` is by forecast, block and output."""

    series: Table
    blocks: Table
    first: Table
    second: Table
    outputs: Table


def forward(weights: Table, series: Table, blocks: Table) -> Pass:
    """`series` is by forecast and trait, and `blocks` by forecast, block and trait."""
    layers, (size, count, _) = Layers.of(weights), blocks.shape
    blocks = blocks.reshape(-1, OF_BLOCK)
    first = _times(blocks, layers.block)
    first.reshape(size, count, _FIRST)[:] += (_times(series, layers.series) + layers.first_bias)[:, None]
    second = _times(np.maximum(first, 0, out=first), layers.second) + layers.second_bias
    outputs = _times(np.maximum(second, 0, out=second), layers.output) + layers.output_bias
    return Pass(series, blocks, first, second, outputs.reshape(size, count, _WIDTH)[..., :OUTPUTS])


def backward(weights: Table, done: Pass, slopes: Table) -> Table:
    """The slope of a loss against each weight, from its slopes against the outputs."""
    layers, result = Layers.of(weights), Layers.of(flat := np.empty(SIZE, np.float32))
    outputs = np.zeros((len(done.second), _WIDTH), np.float32)
    outputs[:, :OUTPUTS] = slopes.reshape(-1, OUTPUTS)
    second = _times(outputs, layers.output.T) * (done.second > 0)
    first = _times(second, layers.second.T) * (done.first > 0)
    shared = first.reshape(len(done.series), -1, _FIRST).sum(1)
    result.output[:], result.output_bias[:] = _times(done.second.T, outputs), outputs.sum(0)
    result.second[:], result.second_bias[:] = _times(done.first.T, second), second.sum(0)
    result.block[:], result.series[:] = _times(done.blocks.T, first), _times(done.series.T, shared)
    result.first_bias[:] = shared.sum(0)
    return flat


def step(state: Table, slope: Table, rate: float, number: int) -> None:
    """Adam's step, the `number`th from 1. No batch counts for more than another, however badly it was forecast."""
    slope = np.nan_to_num(slope, posinf=0, neginf=0).astype(np.float64)
    slope /= max(np.sqrt((slope**2).sum()), _LONGEST_SLOPE)
    state[SPEED] += (1 - _SPEED_KEPT) * (slope - state[SPEED])
    state[POWER] += (1 - _POWER_KEPT) * (slope**2 + 1e-14 - state[POWER])
    state[WEIGHTS] -= rate * state[SPEED] / (np.sqrt(state[POWER] / (1 - _POWER_KEPT**number)) + 1e-5)


def _times(left: Table, right: Table) -> Table:
    return _product(np.ascontiguousarray(left, np.float32), np.ascontiguousarray(right, np.float32))


@compiled
def _product(left: Table, right: Table) -> Table:
    """Four terms at a time, which is faster than one."""
    (rows, inner), columns = left.shape, right.shape[1]
    result = np.zeros((rows, columns), np.float32)
    for row in range(rows):
        own, sums = left[row], result[row]
        for k in range(0, inner - 3, 4):
            a, b, c, d = own[k], own[k + 1], own[k + 2], own[k + 3]
            first, second, third, fourth = right[k], right[k + 1], right[k + 2], right[k + 3]
            for at in range(columns):
                sums[at] += a * first[at] + b * second[at] + c * third[at] + d * fourth[at]
        for k in range(inner - inner % 4, inner):
            for at in range(columns):
                sums[at] += own[k] * right[k, at]
    return result
