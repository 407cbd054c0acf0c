"""When draws at one temperature can stand in for draws at WBIC's."""

import math

import numpy as np
from scipy import linalg

from arviz_ic.data.draws import Draws
from arviz_ic.data.statistics import log_density
from arviz_ic.kernels import Array
from arviz_ic.kernels.pareto import smooth_weights
from arviz_ic.likelihood.observations import Observations
from arviz_ic.likelihood.scan import Scan
from arviz_ic.results.diagnostics import ESS_PER_CHAIN, ess

LARGEST_K = 0.5  # up to 0.7, errors of several nats get through
SMALLEST_OVERLAP = 0.3
DRAWS_PER_PARAMETER = 20  # with fewer, the Mahalanobis distance is mostly noise


def overlap(weights: Array) -> float:
    """The share of the draws that importance weights leave effective."""
    return float(weights.mean() ** 2 / np.mean(weights**2))


def reweighting(L: Array, step: float) -> tuple[Array, str]:
    """Weights that move the inverse temperature by `step`, and what, if anything, is wrong."""
    weights, k = smooth_weights(step * L)
    if not k < LARGEST_K:
        return weights, f"the importance weights have Pareto k = {k:.2f}"
    if overlap(weights) < SMALLEST_OVERLAP or not overlap(weights) * ess(L) >= ESS_PER_CHAIN:
        return weights, f"reweighting leaves only {overlap(weights) * ess(L):.0f} effective draws"
    return weights, ""


def extrapolation_bound(scan: Scan, beta: float) -> float:
    """A first-order bound, in nats, on the error of extrapolating from beta = 1.

    Extrapolation is exact if the prior is flat and L is quadratic. With q the posterior's log
    density, q - L measures the prior's pull. L departs from a quadratic by more the more
    parameters there are, and the more a few observations matter, as with rare events.
    """
    observations, L = scan.observations, scan.moments.deviation
    if not ess(L) >= ESS_PER_CHAIN:
        return math.nan
    n, stretch = math.exp(1 / beta), 1 / beta - 1
    leverage = np.sum(scan.moments.variance**2) / 10 if observations.is_pointwise else 0.0
    curvature = max(2 * L.var() ** 2 / n, leverage)
    stored = log_density(observations.fit, observations.samples)
    if stored is not None and stored.shape == L.shape:
        q = min(stored, -stored, key=lambda q: np.var(q - L))
        return float(stretch**2 * (_pull(q, L) + curvature))
    normal = _normal_log_density(observations)
    # Measured against a normal, the pull already takes in the departure from a quadratic.
    return math.nan if normal is None else float(stretch**2 * max(_pull(normal, L), curvature))


def _pull(q: Array, L: Array) -> float:
    covariance = np.cov((q - L).ravel(), q.ravel())
    return abs(covariance[0, 1]) + covariance[0, 0] / 2


def _normal_log_density(observations: Observations) -> Array | None:
    """Minus half of each draw's squared Mahalanobis distance, if the draws can tell it."""
    samples, parameters = observations.samples, observations.parameters().values()
    if not 0 < sum(x.size for x in parameters) / samples.size <= samples.size / DRAWS_PER_PARAMETER:
        return None
    draws = [Draws.of(x).at(samples) for x in parameters]
    if any(x is None or not np.isfinite(x).all() for x in draws):
        return None
    x = np.hstack([np.reshape(x, (samples.size, -1)).astype(float) for x in draws if x is not None])
    x = x[:, x.std(axis=0) > 0]
    # A scale is nearer to normal as a logarithm.
    logs = np.log(x, out=x.copy(), where=(x > 0).all(axis=0))
    skew, log_skew = (np.abs(np.mean(_standard(y) ** 3, axis=0)) for y in (x, logs))
    x = np.where(log_skew < skew / 2, logs, x)
    # An orthonormal basis drops deterministics that are linear in the parameters.
    whitened = linalg.orth(_standard(x), rcond=1e-5)
    return -(samples.size - 1) / 2 * (whitened**2).sum(axis=1).reshape(samples.shape)


def _standard(x: Array) -> Array:
    return (x - x.mean(axis=0)) / x.std(axis=0)
