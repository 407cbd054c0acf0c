"""The widely applicable Bayesian information criterion (Watanabe 2013)."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, Unpack

import numpy as np
import xarray as xr

from arviz_ic.kernels import Array, Sums
from arviz_ic.likelihood.observations import Choice, Observations, observe
from arviz_ic.methods.extrapolation import extrapolation_bound, reweighting
from arviz_ic.methods.tempering import TERMS, Seed, Tempering
from arviz_ic.results.builder import build
from arviz_ic.results.diagnostics import mcse
from arviz_ic.results.estimate import Estimate, score, total

LARGEST_BOUND = 2.0  # nats


def wbic(
    data: Any,
    model: Any = None,
    *,
    loo: bool = True,
    sampled_beta: float | None = None,
    n_obs: int | None = None,
    random_seed: Seed = None,
    sample_kwargs: Mapping[str, Any] | None = None,
    **choice: Unpack[Choice],
) -> xr.Dataset:
    """WBIC: the mean of -L under prior x likelihood^beta, at beta = 1 / log n.

    With a model, the tempered chains are run. Without one, the draws are used if they were
    tempered, and otherwise reweighted or extrapolated where the error is bounded. Failing
    that, a ValueError says so.

    Parameters
    ----------
    data, **choice
        As for :func:`waic`. If the model has a Potential or factor, ``var_name`` must name the
        likelihood; everything else is prior.
    model : pymc.Model, bambi.Model, NumPyroModel or StanModel, optional
    loo : bool
        Carry PSIS-LOO from an untempered fit. It answers another question, so there is no verdict.
    sampled_beta : float, optional
        The inverse temperature of draws that were tempered elsewhere.
    n_obs : int, optional
        The number of observations, if the log-likelihood does not show it.
    random_seed, sample_kwargs
        As for :func:`sample_tempered`.

    Examples
    --------
    Exact tempered draws of a normal mean under a flat prior:

    >>> y, beta = stats.norm.ppf(np.linspace(0.01, 0.99, 100)), 1 / np.log(100)
    >>> mean = np.random.default_rng(0).normal(0, (100 * beta) ** -0.5, (4, 1000, 1))
    >>> result = azic.wbic(stats.norm.logpdf(y, mean), sampled_beta=beta)
    >>> round(float(result.wbic)), round(float(result.learning_coefficient), 1)
    (140, 0.5)
    """
    if model is None and sample_kwargs:
        raise ValueError("sample_kwargs needs a model to sample: call fit.wbic(model, ...).")
    with observe(data, model, choice, tempered=True) as observations:
        observations.require_likelihood_named()
        drawn_at = _drawn_at(observations, sampled_beta)
        tempering = model is not None and Tempering.of(observations, random_seed, sample_kwargs)
        sums = score(observations, loo and drawn_at == 1)
        n = observation_count(observations, n_obs)
        beta = 1 / math.log(n)
        if tempering:
            run = tempering.sample(beta)
            estimate = tempered_mean("tempered", run.total, beta)
            estimate.diverging = run.diverging
            estimate.variables["n_parameters"] = run.unconstrained.shape[-1]
        else:
            estimate = _from_draws(observations, sums, drawn_at, beta)
        estimate.variables["n_data_points"] = n
        return build(observations, sums, estimate)


def observation_count(observations: Observations, n_obs: int | None) -> int:
    if n_obs is None and not observations.layout.sizes:
        raise ValueError(
            "With one total per draw, the number of observations is unknown, and WBIC's "
            "temperature is 1 / log n. Pass n_obs=."
        )
    n = observations.n if n_obs is None else n_obs
    if not isinstance(n, Integral) or n < 3:
        raise ValueError(
            f"WBIC needs a whole number of observations, at least 3 so that 1 / log n is below 1; "
            f"got {n!r}. Use azic.free_energy(fit, model), which is exact for any n."
        )
    return int(n)


def tempered_mean(estimator: str, L: Array, beta: float, weights: Array | None = None) -> Estimate:
    """WBIC = E[-L] and the learning coefficient beta^2 var L. Any weights average 1."""
    weights = np.ones_like(L) if weights is None else weights
    mean = np.mean(weights * L)
    squares = (L - mean) ** 2
    variance = np.sum(weights * squares) / (L.size - 1)
    by_chain = -np.average(L, axis=1, weights=np.maximum(weights, 1e-300))
    variables = _learning(beta, beta**2 * variance, beta**2 * weights * (squares - variance))
    return Estimate("wbic", estimator, -mean, -weights * (L - mean), by_chain, L, variables)


def _extrapolated(L: Array, beta: float) -> Estimate:
    """E[-L] rises linearly in 1 / beta, at the rate var L, if the posterior is normal."""
    stretch, squares = 1 / beta - 1, (L - L.mean()) ** 2
    value = -L.mean() + stretch * L.var(ddof=1)
    by_chain = -L.mean(axis=1) + stretch * L.var(axis=1, ddof=1)
    variables = _learning(beta, L.var(ddof=1), squares)
    return Estimate("wbic", "extrapolated", value, stretch * squares - L, by_chain, L, variables)


def _learning(beta: float, coefficient: float, influence: Array) -> dict[str, Any]:
    return {
        "beta": beta,
        "learning_coefficient": coefficient,
        "learning_coefficient_mcse": mcse(influence),
    }


def _from_draws(observations: Observations, sums: Sums, drawn_at: float, beta: float) -> Estimate:
    L = total(sums)
    if math.isclose(drawn_at, beta, rel_tol=1e-9):
        estimate = tempered_mean("tempered", L, beta)
    else:
        weights, obstacle = reweighting(L, beta - drawn_at)
        bound = extrapolation_bound(observations, sums, beta) if drawn_at == 1 else math.nan
        if not obstacle:
            estimate = tempered_mean("reweighted", L, beta, weights)
        elif bound <= LARGEST_BOUND:
            estimate = _extrapolated(L, beta)
            estimate.variables["wbic_bound"] = bound
        else:
            also = f", and extrapolation could be off by {bound:.2g} nats" if bound > 0 else ""
            raise ValueError(
                f"WBIC needs draws at beta = 1 / log n = {beta:.4g}, and these are at "
                f"{drawn_at:.4g}. They cannot stand in: {obstacle}{also}. Call fit.wbic(model) "
                "to run the tempered chains. For draws tempered elsewhere, pass sampled_beta=."
            )
    if count := observations.fit["posterior"].attrs.get("n_parameters"):
        estimate.variables["n_parameters"] = int(count)
    elif count := sum(x.size // L.size for x in observations.parameters().values()):
        estimate.variables["n_parameters"] = count
        estimate.notes.append("The parameter count includes any deterministics in the posterior.")
    return estimate


def _drawn_at(observations: Observations, declared: float | None) -> float:
    recorded = observations.beta
    if declared is not None and not (isinstance(declared, Real) and 0 < declared < math.inf):
        raise ValueError(f"sampled_beta must be a positive number, not {declared!r}.")
    if declared and recorded and not math.isclose(declared, recorded, rel_tol=1e-6):
        raise ValueError(
            f"The fit records beta = {recorded:.6g}, but sampled_beta is {declared:.6g}. "
            "Leave sampled_beta out."
        )
    terms = observations.fit["log_likelihood"].attrs.get(TERMS, "").splitlines()
    if terms and observations.fitted is None and set(terms) != set(observations.names):
        raise ValueError(
            f"These draws temper {terms}, so WBIC must score just those: var_name={terms}, "
            "combine='concat'. For other terms, call fit.wbic(model, var_name=...)."
        )
    return float(recorded or declared or 1)
