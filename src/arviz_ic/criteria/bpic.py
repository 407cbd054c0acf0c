"""The Bayesian predictive information criterion (Ando 2007)."""

from typing import Any, Unpack

import numpy as np
import xarray as xr

from arviz_ic.kernels import Array
from arviz_ic.likelihood.checks import check_prior
from arviz_ic.likelihood.observations import Choice, Observations, observe
from arviz_ic.methods.plug_in import averages, refuse_discrete
from arviz_ic.models.constraints import discrete
from arviz_ic.models.protocol import Evaluation, summed
from arviz_ic.models.smooth import SmoothModel
from arviz_ic.results.builder import build
from arviz_ic.results.estimate import Estimate, score, total

MOST_PARAMETERS, MOST_SCORES = 2_000, 100_000_000
# In units of the posterior's spread, a regular mode has curvatures near 1, and a Newton step
# from it goes nowhere.
FLATTEST, LONGEST_STEP = 1e-5, 0.05


def bpic(data: Any, model: Any, *, loo: bool = True, **choice: Unpack[Choice]) -> xr.Dataset:
    """BPIC = mean D + 2 b, which does not assume that the model contains the truth.

    Here b = mean(L + log prior) - (L + log prior)(mode) + tr(J^-1 I) + dim / 2. It is
    reported as ``p``.

    Parameters
    ----------
    data, loo, **choice
        As for :func:`waic`.
    model : pymc.Model, bambi.Model or NumPyroModel
        Its library supplies the derivatives.
    """
    with observe(data, model, choice) as observations:
        fitted = observations.fitted
        if fitted is None or not isinstance(fitted.model, SmoothModel):
            raise TypeError(
                "BPIC needs each observation's derivatives, which only PyMC, Bambi and NumPyro "
                "models give. Call bpic(fit, model) with one of those, or use waic(), which does "
                "not assume a true model either."
            )
        observations.require_pointwise("BPIC")
        observations.require_likelihood_named()
        refuse_discrete(discrete(fitted.draws))
        check_prior(fitted, observations.fit)
        dim = fitted.model.unconstrain(averages(fitted, np.mean, [[0]])).size
        if dim > MOST_PARAMETERS or dim * observations.n > MOST_SCORES:
            raise ValueError(
                f"BPIC takes up to {MOST_PARAMETERS} parameters and {MOST_SCORES:.0e} parameters "
                f"x observations; this model has {dim} x {observations.n}. Use waic()."
            )
        sums = score(observations, loo)

        mode = fitted.model.mode(averages(fitted, np.mean, [slice(None)]), fitted.draws)
        trace = _sandwich_trace(observations, fitted.model, fitted.model.unconstrain(mode)[0])
        joint = np.concatenate([_log_joint(at) for at in fitted.evaluations(fitted.draws)])
        b = joint - _log_joint(fitted.model.evaluate(mode)) + trace + dim / 2
        per_draw = -2 * total(sums) + 2 * b.reshape(fitted.samples.shape)
        variables = {"p": b.mean(), "deviance_mean": -2 * total(sums).mean(), "n_parameters": dim}
        parts = (per_draw.mean(), per_draw, per_draw.mean(axis=1), sums["deviation"])
        return build(observations, sums, Estimate("bpic", "ando2007", *parts, variables))


def _log_joint(at: Evaluation) -> Array:
    return summed(at.terms | at.prior, [*at.terms, *at.prior])


def _sandwich_trace(observations: Observations, model: SmoothModel, mode: Array) -> float:
    """tr(J^-1 I) for l + log prior / n. At a mode it is the same in every parameterisation."""
    axes = model.axes(observations.model().draws)
    axes = np.diag(axes) if axes.ndim == 1 else axes
    scores, curvature = np.empty((len(axes), observations.n)), np.empty_like(axes)
    for row, axis in enumerate(axes):
        terms, change = model.directional(mode, axis)
        scores[row] = observations.select({name: x[None] for name, x in terms.items()})[0]
        curvature[row] = -axes @ change
    # The gradient vanishes at the mode, so the prior's score is minus the data's.
    scores -= scores.mean(axis=1, keepdims=True)
    curved = np.isfinite(curvature).all() and np.linalg.eigvalsh(curvature)[0] > FLATTEST
    slope = axes @ model.log_joint(mode)[1]
    if not curved or np.abs(np.linalg.solve(curvature, slope)).max() > LONGEST_STEP:
        raise ValueError(
            "The Hessian at the posterior mode is singular or undefined, so BPIC does not exist. "
            "A parameter is unidentified, or the mode lies on a boundary or a kink. Use waic(), "
            "which holds for singular models."
        )
    return float(np.trace(np.linalg.solve(curvature, scores @ scores.T)))
