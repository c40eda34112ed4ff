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

import jax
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


class _Terms(NamedTuple):
    """What the log of `usual` is linear in."""

    shared: Array
    """Eleven contrasts between months, then growth and curve."""
    own: Array
    """What each location adds to the trend."""

    @property
    def season(self) -> Array:
        return jnp.dot(self.shared[:11], _SUM_TO_ZERO)

    @property
    def trend(self) -> Array:
        return self.own + jnp.append(0, self.shared[11:])


class _Roots(NamedTuple):
    """The terms' precision as L·Lᵀ, by block Cholesky. The blocks on L's diagonal are kept as their inverses."""

    own: Array
    link: Array
    shared: Array

    def standardise(self, pull: _Terms) -> _Terms:
        """L⁻¹ · pull."""
        own = (self.own * pull.own[:, None]).sum(-1)
        return _Terms(self.shared @ (pull.shared - jnp.tensordot(own, self.link)), own)

    def scale(self, scores: _Terms) -> _Terms:
        """L⁻ᵀ · scores."""
        shared = scores.shared @ self.shared
        return _Terms(shared, (self.own * (scores.own - self.link @ shared)[..., None]).sum(-2))

    def log_jacobian(self) -> Array:
        """Of `scale`."""
        return jnp.log(jnp.append(self.own.diagonal(0, 1, 2), self.shared.diagonal())).sum()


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

    shared_scale = jnp.append(jnp.full(11, season_spread), jnp.array([0.2, 0.02]))
    own_scale = jnp.append(_LEVEL_SPREAD, trend_spread)
    fit, roots = _least_squares(data, noise, persistence, gain, _Terms(shared_scale, own_scale))

    def log_density(terms: _Terms) -> Array:
        prior: Array = (
            Normal(0, shared_scale).log_prob(terms.shared).sum() + Normal(0, own_scale).log_prob(terms.own).sum()
        )
        return prior + _log_likelihood(data, terms, noise, persistence, gain)

    # Five years of large counts pin a term down, and five months leave it to the prior: no one step size suits both.
    # So the sampler moves distances from the terms' mode, in units of their uncertainty. Least squares on the logs
    # misses the mode where counts are small or lumpy, and with many locations those misses hold the spreads still.
    # A Newton step mends that. The Jacobian keeps the posterior exact, however rough the mode.
    pull = roots.standardise(jax.grad(log_density)(fit))
    step = roots.scale(_Terms(pull.shared + free["shared"], pull.own + free["own"]))
    terms = _Terms(fit.shared + step.shared, fit.own + step.own)
    parameters = Parameters(terms.season, terms.trend, noise, terms.shared[11:], trend_spread, persistence, gain)
    return standard + log_density(terms) + roots.log_jacobian(), parameters


def _log_likelihood(data: Data, terms: _Terms, noise: Array, persistence: Array, gain: Array) -> Array:
    seen, memory = data.days > 0, _memory(persistence, gain, data.days.shape[1])
    log_days = jnp.log(jnp.maximum(data.days, 1))
    log_usual = seen * (log_days + terms.season[data.month_of_year] + (data.powers * terms.trend[:, None]).sum(-1))
    departure = seen * jnp.log((data.counts + CUSHION) / (jnp.exp(log_usual) + CUSHION))
    return jnp.sum(seen * _log_negative_binomial(data.counts, log_usual + departure @ memory, noise[:, None] ** -2))


def _memory(persistence: Array, gain: Array, length: int) -> Array:
    """The recursion for `carry`, unrolled: the weight of month s's departure in month t, at [s, t]."""
    between = np.arange(length) - np.arange(length)[:, None] - 1
    fading = jnp.exp(between.clip(0) * jnp.log(persistence * (1 - gain)))
    return persistence * gain * fading * (between >= 0)


def _least_squares(
    data: Data, noise: Array, persistence: Array, gain: Array, prior_scale: _Terms
) -> tuple[_Terms, _Roots]:
    """A fit to the logs of the counts, and its uncertainty.

    All of `carry` is put down to the month before, which is near enough, and needs no pass over the months.
    """
    lasting = persistence * gain / (1 - persistence * (1 - gain)) * data.typical / (data.typical + CUSHION)
    weights = jnp.stack([jnp.ones_like(lasting), -lasting, lasting**2]) / (1 / data.typical + noise**2)
    same, apart, ago = weights[..., None, None] * data.moments[:, :, :3]
    own = same + apart + ago
    shared = jnp.tensordot(weights, data.moments[..., 3:, 3:])
    own_root = jnp.linalg.cholesky(own[..., :3] + jnp.diag(prior_scale.own**-2))
    own_inverse = solve_triangular(own_root, jnp.broadcast_to(jnp.eye(3), own_root.shape), lower=True)
    link = own_inverse @ own[..., 3:-1]
    rest = shared[:-1, :-1] - jnp.einsum("lki,lkj->ij", link, link) + jnp.diag(prior_scale.shared**-2)
    roots = _Roots(own_inverse, link, solve_triangular(jnp.linalg.cholesky(rest), jnp.eye(len(rest)), lower=True))
    return roots.scale(roots.standardise(_Terms(shared[:-1, -1], own[..., -1]))), roots


def _log_negative_binomial(count: Array, log_mean: Array, shape: Array) -> Array:
    """Less log(count!), which no parameter changes."""
    log_odds = log_mean - jnp.log(shape)
    return gammaln(count + shape) - gammaln(shape) + count * log_odds - (count + shape) * jnp.logaddexp(0, log_odds)
