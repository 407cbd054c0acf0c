"""The Bayesian predictive information criterion (Ando 2007)."""

from typing import Any, Unpack

import numpy as np
import xarray as xr

from arviz_ic.errors import listing
from arviz_ic.kernels import Array
from arviz_ic.likelihood.bound import BoundModel
from arviz_ic.likelihood.checks import check_prior
from arviz_ic.likelihood.choice import Choice
from arviz_ic.likelihood.observations import observations_of
from arviz_ic.likelihood.scan import Scan, scan_of
from arviz_ic.methods.mode import posterior_axes, posterior_mode
from arviz_ic.methods.plug_in import averages, refuse_discrete
from arviz_ic.methods.stein import stein_doubts
from arviz_ic.models.capabilities import Derivatives, Points, capable
from arviz_ic.models.constraints import discrete
from arviz_ic.models.points import weighted
from arviz_ic.results.builder import build
from arviz_ic.results.criterion import Criterion
from arviz_ic.results.crosscheck import loo_beside
from arviz_ic.results.estimate import Estimate, Findings, MonteCarlo

MOST_PARAMETERS, MOST_SCORES = 2_000, 100_000_000  # a Hessian in a minute; 800 MB of scores
# In units of the posterior's spread, a regular mode has curvatures near 1, and a Newton step
# from it goes nowhere.
FLATTEST, LONGEST_STEP = 1e-5, 0.05


BPIC = Criterion(
    name="bpic",
    variable="bpic",
    title="BPIC",
    purpose="Ando's BPIC",
    needs_model=True,
    meanings={"p": "b, the correction for bias"},
)


@BPIC
def bpic(
    data: Any, model: Any = None, *, loo: bool = True, reff: float = 1.0, **choice: Unpack[Choice]
) -> xr.Dataset:
    """BPIC = mean D + 2 b, which does not assume that the model contains the truth.

    Here b = mean(L + log prior) - (L + log prior)(mode) + tr(J^-1 I) + dim / 2. It is
    reported as ``p``.

    Parameters
    ----------
    data, loo, reff
        As for :func:`waic`.
    model : pymc.Model, bambi.Model, NumPyroModel or StanModel

    Returns
    -------
    xarray.Dataset
        ``bpic`` on the deviance scale, its Monte Carlo error, ``p`` and ``deviance_mean``.

    References
    ----------
    Ando (2007). *Biometrika* 94, 443-458.

    Examples
    --------
    Data with half the variance that the model assumes need half the usual correction:

    >>> import pymc as pm
    >>> with pm.Model() as model:
    ...     y = pm.Normal("y", pm.Normal("mean"), observed=np.sin(np.arange(20)))
    >>> fit = azic.sample_tempered(model, 1.0, random_seed=0)
    >>> round(2 * float(azic.bpic(fit, model).p)) / 2
    0.5
    """
    with observations_of(data, model, choice) as observations:
        bound = observations.bound
        smooth = capable(bound.model, Derivatives)
        observations.require_pointwise("BPIC")
        observations.require_likelihood_named()
        if smooth.imputed:
            raise ValueError(
                f"BPIC would count the imputed {listing(smooth.imputed)} as parameters. Fit "
                "the model to the observed rows alone, or use waic()."
            )
        refuse_discrete(discrete(bound.constraints))
        check_prior(bound, observations.fit)
        dim = smooth.unconstrain(averages(bound, np.mean, [[0]])).size
        if dim > MOST_PARAMETERS or dim * observations.candidates.n > MOST_SCORES:
            raise ValueError(
                f"BPIC takes up to {MOST_PARAMETERS} parameters and {MOST_SCORES:.0e} parameters "
                f"x observations; this model has {dim} x {observations.candidates.n}. Use waic()."
            )
        scan = scan_of(observations, loo=loo, reff=reff)

        mode = posterior_mode(smooth, averages(bound, np.mean, [slice(None)]), bound.draws)
        trace = _sandwich_trace(scan, smooth, smooth.unconstrain(mode)[0])
        at_draws, at_mode = (_log_joint(bound, smooth, x) for x in (bound.draws, mode))
        b = at_draws - at_mode + trace + dim / 2
        per_draw = -2 * scan.moments.total + 2 * b.reshape(bound.samples.shape)
        variables = {
            "p": b.mean(),
            "deviance_mean": -2 * scan.moments.total.mean(),
            "n_parameters": dim,
        }
        estimate = Estimate(
            estimator="ando2007",
            value=per_draw.mean(),
            monte_carlo=MonteCarlo(
                influence=per_draw, by_chain=per_draw.mean(axis=1), watched=scan.moments.deviation
            ),
            findings=Findings(variables=variables),
        )
        return build(BPIC, scan, estimate, stein_doubts(scan), loo_beside(scan))


def _log_joint(bound: BoundModel, model: Derivatives, points: Points) -> Array:
    totals = [weighted(terms, bound.unpadded) for terms in bound.pointwise(points)]
    return np.concatenate(totals) + model.log_prior(points)


def _sandwich_trace(scan: Scan, model: Derivatives, mode: Array) -> float:
    """tr(J^-1 I) for l + log prior / n. At a mode it is the same in every parameterisation."""
    axes = posterior_axes(model, scan.observations.bound.draws)
    axes = np.diag(axes) if axes.ndim == 1 else axes
    scores, curvature = np.empty((len(axes), scan.n)), np.empty_like(axes)
    batch = scan.observations.bound.batch
    for rows in (slice(start, start + batch) for start in range(0, len(axes), batch)):
        terms, change = model.directional(mode, axes[rows])
        scores[rows], curvature[rows] = scan.select(terms), -change @ axes.T
    # The gradient vanishes at the mode, so the prior's score is minus the data's.
    scores -= scores.mean(axis=1, keepdims=True)
    curved = np.isfinite(curvature).all() and np.linalg.eigvalsh(curvature)[0] > FLATTEST
    slope = axes @ model.gradient(mode[None])[1][0]
    if not curved or np.abs(np.linalg.solve(curvature, slope)).max() > LONGEST_STEP:
        raise ValueError(
            "The Hessian at the posterior mode is singular or undefined, so BPIC does not exist. "
            "A parameter is unidentified, or the mode lies on a boundary or a kink. Use waic(), "
            "which holds for singular models."
        )
    return float(np.trace(np.linalg.solve(curvature, scores @ scores.T)))
