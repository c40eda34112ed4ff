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
_ATTEMPTS = ((0.9, 1), (0.98, 3))
"""The acceptance rate to aim for, and the steps taken for each draw kept. A second attempt is slower and surer."""
_TREE_DEPTH = (5, 8)
"""While warming up, and after. Before the scales are learnt, long paths cost much and teach little."""
_DRAWS_A_REPORT = 25

Advance = Callable[[float], None]
"""Told of progress, in fits: the calls of one fit add up to 1."""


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


def sample(months: Months, seed: int, draws: int, advance: Advance | None = None) -> tuple[Parameters, Diagnostics]:
    """`draws` from each chain, after as many to warm up. Raises `InputError` unless they converge."""
    data = model_data(months)
    for acceptance, thinning in _ATTEMPTS:
        with jax.enable_x64(True):
            keys = jax.random.split(jax.random.key(seed), CHAINS)
            chains = [jax.device_get(_chain(key, data, acceptance, draws, thinning, advance)) for key in keys]
        parameters, diverged = jax.tree.map(lambda *values: np.stack(values), *chains)
        diagnostics = diagnose(parameters, int(diverged.sum()))
        if diagnostics.converged:
            return Parameters(*map(np.concatenate, parameters)), diagnostics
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


@partial(jax.jit, static_argnames=("draws", "advance"))
def _chain(key: jax.Array, data: Data, acceptance: float, draws: int, thinning: int, advance: Advance | None) -> Any:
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
        if advance:
            report = partial(jax.debug.callback, lambda: advance(_DRAWS_A_REPORT / (2 * draws * CHAINS)))
            jax.lax.cond(done % _DRAWS_A_REPORT == 0, report, lambda: None)
        state, divergences = jax.lax.fori_loop(0, thinning, move, (state, 0))
        return state, (posterior(state.z, data)[1], divergences)

    return jax.tree.map(lambda values: values[draws:], jax.lax.scan(draw, state, jax.numpy.arange(2 * draws))[1])
