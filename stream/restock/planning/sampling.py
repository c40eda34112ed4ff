"""Draws from the model's posterior with NumPyro's No-U-Turn sampler, and refuses draws that have not converged."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from numpyro.diagnostics import effective_sample_size, split_gelman_rubin
from numpyro.infer.hmc import hmc

from restock.contract.errors import InputError
from restock.planning.model import Data, Parameters, free_shapes, model_data, posterior
from restock.planning.months import Months

CHAINS = 4
MOST_R_HAT = 1.01
LEAST_EFFECTIVE_DRAWS = 400
_ACCEPTANCE, _CAREFUL_ACCEPTANCE = 0.9, 0.98
_THINNING = 3
"""The moves for each draw that a second attempt keeps."""
_TREE_DEPTH = (5, 8)
"""While warming up, and after. Before the scales are learnt, long paths cost much and teach little."""

Advance = Callable[[int], None]
"""Told of each chain that ends. A second attempt takes back the first's, so that a fit adds up to `CHAINS`."""


class Diagnostics(NamedTuple):
    """The worst over all parameters."""

    r_hat: float
    effective_draws: float
    divergences: int

    @property
    def converged(self) -> bool:
        return self.r_hat <= MOST_R_HAT and self.effective_draws >= LEAST_EFFECTIVE_DRAWS and not self.divergences

    def __str__(self) -> str:
        return (
            f"R-hat {self.r_hat:.3f}, effective sample size {self.effective_draws:,.0f}, "
            f"divergences {self.divergences:,}"
        )


def sample(
    months: Months, seed: int, draws: int, advance: Advance = lambda chains: None
) -> tuple[Parameters, Diagnostics]:
    """`draws` from each chain, after as many to warm up. Raises `InputError` unless they converge."""
    data = model_data(months)

    def attempt(acceptance: float, thinning: int) -> tuple[Parameters, Diagnostics]:
        chains = []  # One at a time: side by side they take a third less time, and twice the memory.
        with jax.enable_x64(True):
            for key in jax.random.split(jax.random.key(seed), CHAINS):
                chains.append(jax.device_get(_chain(key, data, acceptance, draws, thinning)))
                advance(1)
        parameters, diverged = jax.tree.map(lambda *values: np.stack(values), *chains)
        return Parameters(*map(np.concatenate, parameters)), diagnose(parameters, int(diverged.sum()))

    parameters, diagnostics = attempt(_ACCEPTANCE, 1)
    if not diagnostics.converged:
        advance(-CHAINS)
        # Smaller steps cure divergences. Slow mixing needs only more moves.
        parameters, diagnostics = attempt(_CAREFUL_ACCEPTANCE if diagnostics.divergences else _ACCEPTANCE, _THINNING)
    if diagnostics.converged:
        return parameters, diagnostics
    raise InputError(
        f"the fit did not converge, so there is no outlook: {diagnostics}. It needs R-hat at most {MOST_R_HAT}, an "
        f"effective sample size of {LEAST_EFFECTIVE_DRAWS} and no divergences. Try --draws {4 * draws}, or more SKUs"
    )


def diagnose(chains: Parameters, divergences: int) -> Diagnostics:
    """Each parameter's first two axes are the chain and the draw."""
    values = np.concatenate([np.reshape(value, (*value.shape[:2], -1)) for value in chains], axis=2)
    with np.errstate(all="ignore"):  # a stuck chain gives NaN, which passes no threshold
        r_hat, effective = split_gelman_rubin(values).max(), effective_sample_size(values).min()
    return Diagnostics(float(r_hat), float(effective), divergences)


@partial(jax.jit, static_argnames="draws")
def _chain(key: jax.Array, data: Data, acceptance: float, draws: int, thinning: int) -> Any:
    """One compiled program, which serves every chain and every data set of the same shape."""
    shapes = free_shapes(len(data.counts))
    key, *keys = jax.random.split(key, len(shapes) + 1)
    start = {
        name: jax.random.uniform(own, shape, minval=-1, maxval=1)
        for own, (name, shape) in zip(keys, shapes.items(), strict=True)
    }
    begin, step = hmc(lambda free: -posterior(free, data)[0], algo="NUTS")
    state = begin(start, draws, target_accept_prob=acceptance, max_tree_depth=_TREE_DEPTH, rng_key=key)

    def move(_: int, walk: Any) -> Any:
        state = step(walk[0])
        return state, walk[1] + state.diverging

    def draw(state: Any, done: jax.Array) -> Any:
        state, divergences = jax.lax.fori_loop(0, jax.numpy.where(done < draws, 1, thinning), move, (state, 0))
        return state, (posterior(state.z, data)[1], divergences)

    return jax.tree.map(lambda values: values[draws:], jax.lax.scan(draw, state, jax.numpy.arange(2 * draws))[1])
