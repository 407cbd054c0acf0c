"""Whether draws that no sampler vouches for are the posterior's, by Stein's identity.

For posterior draws u, the gradient g of the log density and any smooth f, E[f g + grad f] = 0.
Half of the draws choose the few f that look worst, and the other half test them.
"""

import numpy as np

from arviz_ic.data.approximations import CONSEQUENCE, approximation
from arviz_ic.kernels import Array
from arviz_ic.likelihood.scan import Scan
from arviz_ic.models.capabilities import Derivatives
from arviz_ic.models.constraints import discrete
from arviz_ic.models.points import evenly
from arviz_ic.results.diagnostics import ess, mcse
from arviz_ic.results.estimate import Findings

MOST_DRAWS, MOST_PARAMETERS = 2000, 2000  # to keep the check to seconds
FEWEST_EFFECTIVE = 100  # draws, for a mean of skewed terms to be near normal
LARGEST_MISS = 8.0  # Monte Carlo errors; far out, as those terms can have heavy tails
SMALLEST_JUMP = 0.25  # in the log density, over a tenth of a posterior sd


def stein_doubts(scan: Scan) -> Findings:
    """For a model that holds the fit's own data. A fit with sampler statistics costs nothing."""
    observations = scan.observations
    fit, bound = observations.fit, observations.likelihood.bound
    if bound is None or fit.sample_stats.data_vars or approximation(fit):
        return Findings()
    model = bound.model.original
    if not isinstance(model, Derivatives) or discrete(bound.constraints):
        return Findings()
    # The draws of a unit vector do not tell where the sampler stood.
    if any(c.unit_rows and not c.correlation_factor for c in bound.constraints.values()):
        return Findings()
    try:
        z = model.unconstrain(evenly(bound.draws, MOST_DRAWS))
        if z.shape[1] > MOST_PARAMETERS or len(z) < 2 * FEWEST_EFFECTIVE:
            return Findings()
        miss, step = worst_miss(z, model.gradient(z, jacobian=True)[1])
        if miss <= LARGEST_MISS or not _smooth(model, z.mean(axis=0), step):
            return Findings()
    except ValueError:  # the library has no gradient for this model
        return Findings()
    reason = (
        "The draws are not from this model's posterior, and may be variational (ADVI, SVI, "
        f"Pathfinder, Laplace): they miss Stein's identity by {miss:.0f} Monte Carlo errors."
    )
    return Findings(reasons=[f"{reason} {CONSEQUENCE}"])


def worst_miss(z: Array, gradient: Array) -> tuple[float, Array]:
    """The largest miss in Monte Carlo errors, and its direction in z, one sd long."""
    half = len(z) // 2
    if not (np.isfinite(gradient).all() and np.ptp(z[:half], axis=0).all()):
        return 0.0, np.zeros(z.shape[1])
    axes = _axes(z[:half])
    u, g = np.linalg.solve(axes, (z - z[:half].mean(axis=0)).T).T, gradient @ axes
    radius = np.sum(u**2, axis=1, keepdims=True) - u.shape[1]

    tests = []
    for terms in (g, radius * g + 2 * u):  # f = 1 tests the centre, and f = |u|^2 the skew
        direction = terms[:half].mean(axis=0)
        tests.append((terms[half:] @ direction, direction))
    products = g[:half].T @ u[:half]
    for direction in np.linalg.eigh(products + products.T)[1].T[[0, -1]]:  # f = u, the spread
        tests.append(((g[half:] @ direction) * (u[half:] @ direction) + 1, direction))

    misses = [_miss(terms[None]) for terms, _ in tests]
    direction = tests[int(np.argmax(misses))][1]
    return max(misses), axes @ direction / np.linalg.norm(direction)


def _axes(z: Array) -> Array:
    """A square root of the covariance, with correlations shrunk where the draws are few."""
    sd = z.std(axis=0)
    u, shrinkage = (z - z.mean(axis=0)) / sd, z.shape[1] / (z.shape[1] + len(z))
    correlation = (1 - shrinkage) * u.T @ u / len(u) + shrinkage * np.eye(len(sd))
    return sd[:, None] * np.linalg.cholesky(correlation)


def _miss(terms: Array) -> float:
    size = ess(terms)
    if not size >= FEWEST_EFFECTIVE:
        return 0.0
    return abs(terms.mean()) / max(mcse(terms, size), 1e-300)


def _smooth(model: Derivatives, centre: Array, step: Array) -> bool:
    """The identity does not hold across an edge or a jump, so look for one along that direction."""
    distances = np.linspace(-3, 3, 61)
    density, gradient = model.gradient(centre + distances[:, None] * step, jacobian=True)
    if not np.isfinite(density).all():
        return False
    slope, change = gradient @ step, np.diff(density)
    expected = (slope[1:] + slope[:-1]) / 2 * np.diff(distances)
    return bool((np.abs(change - expected) <= SMALLEST_JUMP * (1 + np.abs(expected))).all())
