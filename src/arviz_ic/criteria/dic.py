"""The deviance information criterion: mean D + p, with one of three penalties p."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Unpack

import xarray as xr

from arviz_ic.kernels import Array, Kernel
from arviz_ic.kernels.moments import covariance
from arviz_ic.likelihood.choice import Choice, as_names
from arviz_ic.likelihood.focus import Integrate, focused
from arviz_ic.likelihood.scan import Scan, scan_of
from arviz_ic.methods.cross_validation.own_effects import with_cause
from arviz_ic.methods.cross_validation.repair import RepairOptions, repaired
from arviz_ic.methods.plug_in import Point, plug_in
from arviz_ic.methods.sampling.sampler import Seed
from arviz_ic.methods.stein import stein_doubts
from arviz_ic.results.builder import build
from arviz_ic.results.criterion import Criterion
from arviz_ic.results.crosscheck import cross_check
from arviz_ic.results.diagnostics import mcse
from arviz_ic.results.estimate import Estimate, Findings, from_elpd


def _heading(attrs: Mapping[Any, Any]) -> str:
    point = f" at the {attrs['point']} point" if attrs["estimator"] == "plugin" else ""
    focus = "Marginal " if attrs.get("focus") == "marginal" else ""
    return f"{focus}DIC ({attrs['estimator']} penalty{point})"


DIC = Criterion(
    name="dic",
    variable="dic",
    title="DIC",
    purpose="DIC with the variance or the predictive penalty",
    heading=_heading,
    alike=("estimator", "point", "focus"),
    meanings={
        "deviance_mean": "posterior mean of the deviance",
        "deviance_plugin": "deviance at the plug-in point",
        "p_plugin": "mean deviance minus the deviance at the plug-in point",
        "p_variance": "half the posterior variance of the deviance",
    },
)


@DIC
def dic(
    data: Any,
    model: Any = None,
    *,
    integrate: Integrate = None,
    penalty: Literal["plugin", "variance", "predictive"] | None = None,
    point: Point = "mean",
    loo: bool = True,
    reff: float = 1.0,
    repair: bool = False,
    max_refits: int | None = 20,
    random_seed: Seed = None,
    sample_kwargs: Mapping[str, Any] | None = None,
    **choice: Unpack[Choice],
) -> xr.Dataset:
    """DIC, with its Monte Carlo diagnostics and a PSIS-LOO cross-check.

    Parameters
    ----------
    data, integrate, loo, reff, repair, max_refits, random_seed, sample_kwargs
        As for :func:`waic`.
    model : pymc.Model, bambi.Model, NumPyroModel, StanModel or function, optional
        A function takes one parameter point as a Dataset and returns the pointwise log-likelihood.
    penalty : {"plugin", "variance", "predictive"}, optional
        Spiegelhalter's, the default with a model; half the variance of the deviance, the
        default without one; or Celeux's DIC3.
    point : {"mean", "median", "mode"} or Dataset
        Where the plug-in penalty evaluates the deviance.

    Returns
    -------
    xarray.Dataset
        As for :func:`waic`, with ``dic``, ``deviance_mean`` and the penalty ``p``.

    References
    ----------
    Spiegelhalter, Best, Carlin and van der Linde (2002). *Journal of the Royal Statistical
    Society B* 64, 583-639.

    Examples
    --------
    >>> fit = az.load_arviz_data("centered_eight")
    >>> y, sd = fit.observed_data["obs"], [15, 10, 16, 11, 9, 11, 10, 18]
    >>> result = azic.dic(fit, lambda point: stats.norm.logpdf(y, point["theta"], sd))
    >>> round(float(result.dic)), result.attrs["estimator"]
    (62, 'plugin')
    """
    if penalty not in (None, "plugin", "variance", "predictive"):
        raise ValueError(f"penalty must be 'plugin', 'variance' or 'predictive', not {penalty!r}.")
    if as_names(integrate) and isinstance(point, str) and point == "mode":
        raise ValueError(
            "With integrate= there is no mode to plug in: the joint posterior's is not that of "
            "the other parameters. Use point='mean' or point='median'."
        )
    options = RepairOptions(repair, max_refits, random_seed, sample_kwargs)
    with focused(data, model, choice, integrate) as observations:
        penalty = penalty or ("plugin" if observations.has_model else "variance")
        if penalty == "plugin" and not observations.has_model:
            raise ValueError("The plug-in penalty needs the model: call fit.dic(model).")
        if penalty != "plugin" and not (isinstance(point, str) and point == "mean"):
            raise ValueError(
                "Only the plug-in penalty has a point: call fit.dic(model, point=...)."
            )
        if penalty == "predictive":
            observations.require_pointwise("The predictive penalty")
        scan = scan_of(
            observations, loo=loo, reff=reff, density=penalty == "predictive", weights=repair
        )
        if penalty == "plugin":
            estimate = _plugin(scan, point)
        else:
            estimate = _variance(scan) if penalty == "variance" else _predictive(scan)
        scan, of_loo = repaired(scan, options)
        doubts = with_cause(DIC, scan, _judge(scan, estimate) | of_loo)
        return build(DIC, scan, estimate, stein_doubts(scan), doubts, _either_focus(scan))


def _plugin(scan: Scan, point: Point) -> Estimate:
    """p = mean D - D(point), after Spiegelhalter et al. (2002)."""
    at, twice = plug_in(scan, point), 2 * scan.moments.deviation
    p_i = 2 * (at.pointwise - scan.moments.mean)
    by_chain = 2 * scan.moments.total.mean(axis=1) - at.by_chain
    error = mcse(twice) * at.error_ratio(twice)
    estimate = _estimate("plugin", scan, p_i, twice - at.influence, by_chain, error)
    at_point = Findings(
        variables={"deviance_plugin": -2 * at.pointwise.sum(), "p_plugin": p_i.sum()},
        attrs={"point": at.name},
        notes=at.notes,
    )
    return replace(estimate, findings=estimate.findings | at_point)


def _variance(scan: Scan) -> Estimate:
    """p = var D / 2, after Gelman et al. (2014); pointwise, 2 cov(l, L)."""
    deviation = scan.moments.deviation
    p_i = 2 * scan.again(Kernel(partial(covariance, trace=deviation))).values
    within = deviation.var(axis=1, ddof=int(deviation.shape[1] > 1))
    by_chain = scan.moments.total.mean(axis=1) - within
    return _estimate("variance", scan, p_i, deviation - deviation**2, by_chain)


def _predictive(scan: Scan) -> Estimate:
    """p = 2 (lppd - mean L), the DIC3 of Celeux et al. (2006)."""
    moments, densities = scan.moments, scan.densities
    assert densities.relative is not None
    p_i = 2 * (densities.lppd - moments.mean)
    by_chain = 2 * moments.total.mean(axis=1) - densities.chain_lppd
    return _estimate("predictive", scan, p_i, 2 * moments.deviation - densities.relative, by_chain)


def _estimate(
    penalty: str,
    scan: Scan,
    p_i: Array,
    influence: Array,
    by_chain: Array,
    error: float | None = None,
) -> Estimate:
    elpd_i = scan.moments.mean - p_i / 2
    return from_elpd(
        penalty, scan, elpd_i=elpd_i, p_i=p_i, influence=influence, by_chain=by_chain, error=error
    )


def _judge(scan: Scan, estimate: Estimate) -> Findings:
    p, p_variance = estimate.findings.variables["p"], 2 * scan.moments.deviation.var(ddof=1)
    variables = {"deviance_mean": -2 * scan.moments.mean.sum(), "p_variance": p_variance}
    reasons = []
    if estimate.estimator == "plugin" and p < 0:
        reasons.append(
            f"The plug-in penalty is negative ({p:.2g}), so the point fits worse than a typical "
            "draw. The usual causes are several modes (label switching), a skewed or "
            "ill-identified posterior, or a prior in conflict with the data. Try "
            "point='median' or penalty='predictive', or use waic()."
        )
    elif estimate.estimator == "plugin" and abs(p_variance - p) > _slack(p):
        reasons.append(
            f"The plug-in penalty ({p:.1f}) and the variance penalty ({p_variance:.1f}) are far "
            "apart, so the priors are informative or the posterior is far from normal. DIC then "
            "depends on the penalty and the parameterisation; prefer waic() or azic.loo(fit)."
        )
    if scan.psis is None:
        return Findings(variables=variables, reasons=reasons)
    p_loo = max((scan.densities.lppd - scan.psis.elpd).sum(), 0)
    if estimate.estimator == "variance" and p - p_loo > _slack(p_loo):
        reasons.append(
            f"The variance penalty ({p:.1f}) is well above LOO's ({p_loo:.1f}); it overshoots "
            "under informative priors. For Spiegelhalter's penalty, call fit.dic(model)."
        )
    # DIC scores the fit at a point and LOO the whole posterior, so they differ by design,
    # and by more the more parameters there are.
    monte_carlo = estimate.monte_carlo
    error = mcse(monte_carlo.influence) if monte_carlo.error is None else monte_carlo.error
    tolerance = max(4, p_loo / 5) + (2 * error if error > 0 else 0)
    elpd_i, advice = estimate.findings.pointwise["elpd_i"], "Prefer azic.loo(fit, model)."
    verdict = cross_check(DIC, scan, elpd_i, tolerance, advice)
    return Findings(variables=variables, reasons=reasons) | verdict


def _either_focus(scan: Scan) -> Findings:
    """A model with no parameter to give most of its units an effect has just the one DIC."""
    bound = scan.observations.likelihood.bound
    none = bound is not None and all(cells.size <= scan.n / 2 for cells in bound.cells.values())
    return Findings(attrs={"unit_effects": "none"} if none else {})


def _slack(p: float) -> float:
    """How far two counts of about p parameters may differ without remark."""
    return 2 + p / 3
