"""The deviance information criterion: mean D + p, with one of three penalties p."""

from functools import partial
from typing import Any, Literal, Unpack

import xarray as xr

from arviz_ic.kernels import Array, Kernel, Sums
from arviz_ic.kernels.moments import covariance
from arviz_ic.likelihood.observations import Choice, Observations, observe
from arviz_ic.methods.plug_in import Point, plug_in
from arviz_ic.results.builder import build
from arviz_ic.results.crosscheck import cross_check
from arviz_ic.results.diagnostics import mcse
from arviz_ic.results.estimate import Estimate, score, total


def dic(
    data: Any,
    model: Any = None,
    *,
    penalty: Literal["plugin", "variance", "predictive"] | None = None,
    point: Point = "mean",
    loo: bool = True,
    reff: float = 1.0,
    **choice: Unpack[Choice],
) -> xr.Dataset:
    """DIC, with its Monte Carlo diagnostics and a PSIS-LOO cross-check.

    Parameters
    ----------
    data, loo, reff, **choice
        As for :func:`waic`.
    model : pymc.Model, bambi.Model, NumPyroModel, StanModel or function, optional
        A function takes one parameter point as a Dataset and returns the pointwise log-likelihood.
    penalty : {"plugin", "variance", "predictive"}, optional
        Spiegelhalter's, the default with a model; half the variance of the deviance, the
        default without one; or Celeux's DIC3.
    point : {"mean", "median", "mode"} or Dataset
        Where the plug-in penalty evaluates the deviance.

    Examples
    --------
    >>> fit = az.load_arviz_data("centered_eight")
    >>> y, sd = fit.observed_data["obs"], [15, 10, 16, 11, 9, 11, 10, 18]
    >>> result = azic.dic(fit, lambda point: stats.norm.logpdf(y, point["theta"], sd))
    >>> round(float(result.dic)), result.attrs["estimator"]
    (62, 'plugin')
    """
    penalty = penalty or ("variance" if model is None else "plugin")
    if penalty not in ("plugin", "variance", "predictive"):
        raise ValueError(f"penalty must be 'plugin', 'variance' or 'predictive', not {penalty!r}.")
    if penalty == "plugin" and model is None:
        raise ValueError("The plug-in penalty needs the model: call fit.dic(model).")
    if penalty != "plugin" and not (isinstance(point, str) and point == "mean"):
        raise ValueError("Only the plug-in penalty has a point: call fit.dic(model, point=...).")

    with observe(data, model, choice) as observations:
        if penalty == "predictive":
            observations.require_pointwise("The predictive penalty")
        sums = score(observations, loo, reff, ("density",) if penalty == "predictive" else ())
        if penalty == "plugin":
            estimate = _plugin(observations, sums, point)
        else:
            estimate = _variance(observations, sums) if penalty == "variance" else _predictive(sums)
        estimate.variables["deviance_mean"] = -2 * sums["mean_i"].sum()
        estimate.variables["p_variance"] = 2 * sums["deviation"].var(ddof=1)
        _judge(estimate, observations, sums)
        return build(observations, sums, estimate)


def _plugin(observations: Observations, sums: Sums, point: Point) -> Estimate:
    """p = mean D - D(point), after Spiegelhalter et al. (2002)."""
    at, twice = plug_in(observations, point), 2 * sums["deviation"]
    p_i = 2 * (at.pointwise - sums["mean_i"])
    by_chain = 2 * total(sums).mean(axis=1) - at.by_chain
    estimate = _estimate("plugin", sums, p_i, twice - at.influence, by_chain)
    estimate.mcse = 2 * mcse(twice) * at.error_ratio(twice)
    estimate.variables |= {"deviance_plugin": -2 * at.pointwise.sum(), "p_plugin": p_i.sum()}
    estimate.attrs["point"], estimate.notes = at.name, at.notes
    return estimate


def _variance(observations: Observations, sums: Sums) -> Estimate:
    """p = var D / 2, after Gelman et al. (2014); pointwise, 2 cov(l, L)."""
    deviation = sums["deviation"]
    p_i = 2 * observations.scan(Kernel(partial(covariance, trace=deviation)))["cov_i"]
    by_chain = total(sums).mean(axis=1) - deviation.var(axis=1, ddof=int(deviation.shape[1] > 1))
    return _estimate("variance", sums, p_i, deviation - deviation**2, by_chain)


def _predictive(sums: Sums) -> Estimate:
    """p = 2 (lppd - mean L), the DIC3 of Celeux et al. (2006)."""
    p_i = 2 * (sums["lppd_i"] - sums["mean_i"])
    by_chain = 2 * total(sums).mean(axis=1) - sums["chain_lppd"]
    return _estimate("predictive", sums, p_i, 2 * sums["deviation"] - sums["density"], by_chain)


def _estimate(penalty: str, sums: Sums, p_i: Array, influence: Array, by_chain: Array) -> Estimate:
    elpd_i = sums["mean_i"] - p_i / 2
    return Estimate.from_elpd(
        "dic", penalty, sums, elpd_i=elpd_i, p_i=p_i, influence=influence, by_chain=by_chain
    )


def _judge(estimate: Estimate, observations: Observations, sums: Sums) -> None:
    p, p_variance = estimate.variables["p"], estimate.variables["p_variance"]
    if estimate.estimator == "plugin" and p < 0:
        estimate.reasons.append(
            f"The plug-in penalty is negative ({p:.2g}), so the point fits worse than a typical "
            "draw. The usual causes are several modes (label switching), a skewed or "
            "ill-identified posterior, or a prior in conflict with the data. Try "
            "point='median' or penalty='predictive', or use waic()."
        )
    elif estimate.estimator == "plugin" and abs(p_variance - p) > _slack(p):
        estimate.reasons.append(
            f"The plug-in penalty ({p:.1f}) and the variance penalty ({p_variance:.1f}) are far "
            "apart, so the priors are informative or the posterior is far from normal. DIC then "
            "depends on the penalty and the parameterisation; prefer waic() or azic.loo(fit)."
        )
    if "elpd_loo_i" not in sums:
        return
    p_loo = max((sums["lppd_i"] - sums["elpd_loo_i"]).sum(), 0)
    if estimate.estimator == "variance" and p - p_loo > _slack(p_loo):
        estimate.reasons.append(
            f"The variance penalty ({p:.1f}) is well above LOO's ({p_loo:.1f}); it overshoots "
            "under informative priors. For Spiegelhalter's penalty, call fit.dic(model)."
        )
    # DIC scores the fit at a point and LOO the whole posterior, so they differ by design,
    # and by more the more parameters there are.
    error = mcse(estimate.influence) if estimate.mcse is None else estimate.mcse
    tolerance = max(4, p_loo / 5) + (2 * error if error > 0 else 0)
    cross_check(estimate, observations, sums, tolerance, "Prefer waic() or azic.loo(fit).")


def _slack(p: float) -> float:
    """How far two counts of about p parameters may differ without remark."""
    return 2 + p / 3
