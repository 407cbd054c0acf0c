"""When draws at one temperature can stand in for draws at WBIC's."""

import math

import numpy as np

from arviz_ic.data.statistics import log_density
from arviz_ic.kernels import Array
from arviz_ic.kernels.pareto import smooth_weights
from arviz_ic.likelihood.scan import Scan
from arviz_ic.methods.cross_validation.importance import LARGEST_K, overlap
from arviz_ic.methods.posterior_shape import DRAWS_PER_COEFFICIENT, Columns
from arviz_ic.results.diagnostics import ESS_PER_CHAIN, ess

SMALLEST_OVERLAP = 0.3  # with less, the target lies mostly where few draws went
LEVERAGE_SCALE = 10  # set on Poisson regressions with 4 to 30 events


def reweighting(L: Array, step: float) -> tuple[Array, str]:
    """Weights that move the inverse temperature by `step`, and what, if anything, is wrong."""
    weights, k = smooth_weights(step * L)
    if not k < LARGEST_K:
        return weights, f"the importance weights have Pareto k = {k:.2f}"
    if overlap(weights) < SMALLEST_OVERLAP or not overlap(weights) * ess(L) >= ESS_PER_CHAIN:
        return weights, f"reweighting leaves only {overlap(weights) * ess(L):.0f} effective draws"
    return weights, ""


def extrapolation_error(scan: Scan, beta: float) -> float:
    """The first-order error, in nats, of extrapolating from beta = 1; NaN if it cannot be told.

    Extrapolation is exact if the prior is flat and L is quadratic. L departs from a quadratic by
    more the more parameters there are, and the more a few observations matter, as with rare
    events. This sees only where the draws went; `methods.beyond_draws` covers the rest.
    """
    observations, L = scan.observations, scan.moments.deviation
    if not ess(L) >= ESS_PER_CHAIN:
        return math.nan
    n, stretch = math.exp(1 / beta), 1 / beta - 1
    leverage = np.sum(scan.moments.variance**2) / LEVERAGE_SCALE if observations.is_pointwise else 0
    non_quadratic = max(2 * L.var() ** 2 / n, leverage)
    if (log_prior := stored_log_prior(scan, 1.0)) is not None:
        return float(stretch**2 * (_prior_influence(log_prior, L) + non_quadratic))

    samples, parameters = observations.samples, observations.parameters().values()
    count = sum(x.size for x in parameters) / samples.size
    few = count <= samples.size / DRAWS_PER_COEFFICIENT
    columns = Columns.of(parameters, samples) if few else None
    if columns is None or not columns.names.size:
        return math.nan
    log_prior = columns.normal_log_density().reshape(L.shape) - L
    # Measured against a normal, the prior's influence takes in the departure from a quadratic.
    return float(stretch**2 * max(_prior_influence(log_prior, L), non_quadratic))


def stored_log_prior(scan: Scan, drawn_at: float) -> Array | None:
    """The sampler's log density less the likelihood: the prior, with the sampler's Jacobian."""
    stored = log_density(scan.observations.fit, scan.observations.samples)
    L = drawn_at * scan.moments.deviation
    if stored is None or stored.shape != L.shape:
        return None
    return min(stored - L, -stored - L, key=np.var)


def _prior_influence(log_prior: Array, L: Array) -> float:
    covariance = np.cov(log_prior.ravel(), (log_prior + L).ravel())
    return abs(covariance[0, 1]) + covariance[0, 0] / 2
