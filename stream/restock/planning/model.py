"""The outlook's model: monthly counts by location, as a log density for the sampler.

For location l in month t, at an age of x years:

    count ~ NegativeBinomial(mean, variance = mean + (noise[l] · mean)²)
    mean  = usual · exp(carry)
    usual = days · exp(season[month of year] + level[l] + growth[l] · u + curve[l] · u²),  u = x − PIVOT_YEARS

`growth`, `curve` and `noise` vary between locations around values that they share. `carry` is what lasts of earlier
months' departures from `usual`, so that a good half-year is not mistaken for a bend in the trend:

    carry[t + 1] = persistence · ((1 − gain) · carry[t] + gain · departure[t])
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.nn import sigmoid
from jax.scipy.linalg import solve_triangular
from jax.scipy.special import gammaln
from numpyro.distributions import Normal
from scipy.linalg import helmert

from restock.contract.arrays import Floats
from restock.planning.months import Months

PIVOT_YEARS = 2.0
CUSHION = 5.0
"""Added to both sides of a departure's ratio: selling 1 where 3 is usual says little."""

_LEVEL_SPREAD = 5.0
_NOISE_SPREAD = 0.3
_LEAST_NOISE = 0.001
_MOST_PERSISTENCE = 0.95
_SUM_TO_ZERO = helmert(12)


class Data(NamedTuple):
    """Arrays by location and month. A month that was not observed has no days."""

    counts: Any
    days: Any
    powers: Any
    """1, u and u², on a last axis."""
    month_of_year: Any
    typical: Any
    """Each location's average count."""
    moments: Any
    """Each location's sums of products of the terms and the log counts: in a month, a month apart, and a month ago."""


class Parameters(NamedTuple):
    """One point of the posterior or, with one more axis in front, many."""

    season: Any
    trend: Any
    """Level, growth and curve for each location."""
    noise: Any
    shared_trend: Any
    """Growth and curve."""
    trend_spread: Any
    persistence: Any
    gain: Any


def trend_powers(age_in_months: Floats) -> Floats:
    return (age_in_months[..., None] / 12 - PIVOT_YEARS) ** np.arange(3)


def model_data(months: Months) -> Data:
    seen, powers, of_year = months.days > 0, trend_powers(months.ages()), months.month_of_year()
    typical = (months.counts.sum(axis=1) + 1) / (seen.sum(axis=1) + 1)
    logs = np.log((months.counts + 0.5 * typical.clip(max=1)[:, None]) / months.days.clip(1))
    contrasts = np.tile(_SUM_TO_ZERO.T[of_year], (len(seen), 1, 1))
    now = seen[..., None] * np.concatenate([powers, contrasts, powers[..., 1:], logs[..., None]], axis=-1)
    before = seen[..., None] * np.pad(now[:, :-1], ((0, 0), (1, 0), (0, 0)))
    same, apart, ago = (a.swapaxes(1, 2) @ b for a, b in ((now, now), (now, before), (before, before)))
    moments = np.stack([same, apart + apart.swapaxes(1, 2), ago])
    return Data(months.counts, months.days, powers, of_year, typical, moments)


def free_shapes(locations: int) -> dict[str, tuple[int, ...]]:
    """The numbers that the sampler moves. Each is unbounded, and of the order of one."""
    single = dict.fromkeys(("season_spread", "shared_noise", "persistence", "gain"), ())
    return single | {"trend_spread": (2,), "noise": (locations,), "shared": (13,), "own": (locations, 3)}


def posterior(free: dict[str, Array], data: Data) -> tuple[Array, Parameters]:
    """The log density at a point, up to a constant, and the parameters that the point stands for."""
    standard = sum(Normal().log_prob(value).sum() for name, value in free.items() if name not in ("shared", "own"))
    season_spread = 0.15 * jnp.exp(0.6 * free["season_spread"])
    trend_spread = jnp.array([0.06, 0.01]) * jnp.exp(free["trend_spread"])
    noise = _LEAST_NOISE + 0.1 * jnp.exp(free["shared_noise"] + _NOISE_SPREAD * free["noise"])
    persistence = _MOST_PERSISTENCE * sigmoid(1.5 * free["persistence"])
    gain = sigmoid(1.5 * free["gain"])

    # Shared by all: eleven contrasts between months, growth and curve. A location's own: what it adds to the trend.
    shared_scale = jnp.append(jnp.full(11, season_spread), jnp.array([0.2, 0.02]))
    own_scale = jnp.append(_LEVEL_SPREAD, trend_spread)
    products = _normal_equations(data, noise, persistence, gain)
    shared, own, log_jacobian = _place(free, shared_scale, own_scale, products)
    season, shared_trend = shared[:11] @ _SUM_TO_ZERO, shared[11:]
    trend = own + jnp.append(0, shared_trend)

    seen, memory = data.days > 0, _memory(persistence, gain, data.days.shape[1])
    log_days = jnp.log(jnp.maximum(data.days, 1))
    log_usual = seen * (log_days + season[data.month_of_year] + (data.powers * trend[:, None]).sum(-1))
    departure = seen * jnp.log((data.counts + CUSHION) / (jnp.exp(log_usual) + CUSHION))
    likelihood = _log_negative_binomial(data.counts, log_usual + departure @ memory, noise[:, None] ** -2)
    log_density = (
        standard
        + Normal(0, shared_scale).log_prob(shared).sum()
        + Normal(0, own_scale).log_prob(own).sum()
        + log_jacobian
        + (seen * likelihood).sum()
    )
    return log_density, Parameters(season, trend, noise, shared_trend, trend_spread, persistence, gain)


def _memory(persistence: Array, gain: Array, length: int) -> Array:
    """The recursion for `carry`, unrolled: the weight of month s's departure in month t, at [s, t]."""
    between = np.arange(length) - np.arange(length)[:, None] - 1
    fading = jnp.exp(between.clip(0) * jnp.log(persistence * (1 - gain)))
    return persistence * gain * fading * (between >= 0)


def _normal_equations(data: Data, noise: Array, persistence: Array, gain: Array) -> Array:
    """For a least-squares fit to each location's logs: its own terms, the shared terms, then the logs.

    All of `carry` is put down to the month before, which is near enough, and needs no pass over the months.
    """
    lasting = persistence * gain / (1 - persistence * (1 - gain)) * data.typical / (data.typical + CUSHION)
    weights = jnp.stack([jnp.ones_like(lasting), -lasting, lasting**2]) / (1 / data.typical + noise**2)
    return jnp.sum(weights[..., None, None] * data.moments, axis=0)


def _place(free: dict[str, Array], shared_scale: Array, own_scale: Array, products: Array) -> tuple[Array, ...]:
    """Turn standard scores into the shared terms and each location's own, and give the log Jacobian of doing so.

    Five years of large counts pin a term down, and five months leave it to the prior: no one step size suits both.
    So the sampler moves distances from the least-squares fit, in units of that fit's uncertainty, found by block
    Cholesky. The Jacobian keeps the posterior exact, however rough the fit.
    """
    own_root = jnp.linalg.cholesky(products[:, :3, :3] + jnp.diag(own_scale**-2))
    link = solve_triangular(own_root, products[:, :3, 3:], lower=True)
    rest = products[:, 3:, 3:].sum(0) - jnp.einsum("lki,lkj->ij", link, link)
    shared_root = jnp.linalg.cholesky(rest[:-1, :-1] + jnp.diag(shared_scale**-2))
    pull = solve_triangular(shared_root, rest[:-1, -1], lower=True) + free["shared"]
    shared = solve_triangular(shared_root, pull, lower=True, trans="T")
    pull = link[..., -1] - link[..., :-1] @ shared + free["own"]
    own = solve_triangular(own_root, pull[..., None], lower=True, trans="T")[..., 0]
    return shared, own, -jnp.log(jnp.append(own_root.diagonal(0, 1, 2), shared_root.diagonal())).sum()


def _log_negative_binomial(count: Array, log_mean: Array, shape: Array) -> Array:
    """Less log(count!), which no parameter changes."""
    log_odds = log_mean - jnp.log(shape)
    return gammaln(count + shape) - gammaln(shape) + count * log_odds - (count + shape) * jnp.logaddexp(0, log_odds)
