"""The posterior mode, for any model that has derivatives."""

import numpy as np
from scipy import optimize

from arviz_ic.kernels import Array
from arviz_ic.models.capabilities import Density, Derivatives, Points
from arviz_ic.models.points import evenly

SPREAD_DRAWS = 200  # the axes only precondition, so they can be rough
HOPELESS = 1e300  # the loss where the density is 0; the line search needs a finite value
# A search that ends this many sd away, and still on a slope, has run off. A kink, as under a
# Laplace prior, leaves a slope too, but the search then stays close.
FAR, SLOPE = 6, 1e-2


def posterior_axes(model: Density, draws: Points) -> Array:
    """Directions, as rows, along which the posterior has about unit spread; or just its sds."""
    z = model.unconstrain(evenly(draws, SPREAD_DRAWS))
    spread = np.maximum(z.std(axis=0), 1e-12)
    if z.shape[1] > len(z) / 5:  # too few draws to tell the correlations
        return spread
    correlation = np.atleast_2d(np.cov(z / spread, rowvar=False))
    return np.linalg.cholesky(correlation + 1e-12 * np.eye(len(spread))).T * spread


def posterior_mode(model: Derivatives, start: Points, draws: Points) -> Points:
    """The mode on the declared scale, searched from `start` in steps of the draws' spread."""
    origin, axes = model.unconstrain(start), posterior_axes(model, draws)
    apply = np.multiply if axes.ndim == 1 else np.matmul

    def loss(u: Array) -> tuple[float, Array]:
        (value,), (slope,) = model.gradient(origin + apply(u, axes))
        return (-value, -apply(axes, slope)) if np.isfinite(value) else (HOPELESS, 0 * u)

    with np.errstate(all="ignore"):
        options = {"ftol": 0.0, "gtol": 1e-7, "maxiter": 2000}
        found = optimize.minimize(loss, 0 * origin[0], jac=True, method="L-BFGS-B", options=options)
    ran_off = np.abs(found.x).max() > FAR and np.abs(found.jac).max() > SLOPE
    if ran_off or not found.fun < HOPELESS or not np.isfinite(found.jac).all():
        raise ValueError(
            "The optimiser found no posterior mode. A centred hierarchical model has none, because "
            "its density grows without bound as a group scale goes to 0. Use a non-centred model, "
            "or dic(model, point='mean')."
        )
    return model.constrain(origin + apply(found.x, axes))
