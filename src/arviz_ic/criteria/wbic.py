"""The widely applicable Bayesian information criterion (Watanabe 2013)."""

import math
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, Unpack

import numpy as np
import xarray as xr

from arviz_ic.likelihood.choice import Choice
from arviz_ic.likelihood.observations import Observations, observations_of
from arviz_ic.likelihood.scan import Scan, scan_of
from arviz_ic.methods.evidence.bridged import free_energy_beside
from arviz_ic.methods.sampling.refits import Refits
from arviz_ic.methods.sampling.sampler import Seed, parameter_count
from arviz_ic.methods.tempering.chains import temper
from arviz_ic.methods.tempering.fits import TERMS
from arviz_ic.methods.tempering.mean import observation_count, tempered_mean
from arviz_ic.methods.tempering.other_temperature import from_other_temperature
from arviz_ic.results.builder import build
from arviz_ic.results.criterion import NATS, Criterion
from arviz_ic.results.crosscheck import loo_beside
from arviz_ic.results.diagnostics import mcse
from arviz_ic.results.estimate import Estimate, Findings, OwnChains

WBIC = Criterion(
    name="wbic",
    variable="wbic",
    title="WBIC",
    purpose="WBIC, where the draws allow it",
    scale=NATS,
    heading=lambda attrs: f"WBIC ({attrs['estimator']})",
    negligible=1.0,
    meanings={
        "beta": "WBIC's inverse temperature, 1 / log n",
        "learning_coefficient": "beta squared times the tempered variance of the log-likelihood",
        "learning_coefficient_mcse": "Monte Carlo error of the learning coefficient",
        "wbic_bound": "first-order error of extrapolating WBIC, as far as the draws show, in nats",
        "wbic_at_stake": "the error of WBIC that the draws cannot exclude, in nats",
    },
)


@WBIC
def wbic(
    data: Any,
    model: Any = None,
    *,
    loo: bool = True,
    reff: float = 1.0,
    sampled_beta: float | None = None,
    n_obs: int | None = None,
    random_seed: Seed = None,
    sample_kwargs: Mapping[str, Any] | None = None,
    **choice: Unpack[Choice],
) -> xr.Dataset:
    """WBIC: the mean of -L under prior x likelihood^beta, at beta = 1 / log n.

    With a model, the tempered chains are run. Without one, the draws are used if they were
    tempered, and otherwise reweighted or extrapolated. That is refused where the draws show an
    error of over 2 nats, and doubtful where they cannot exclude one.

    Parameters
    ----------
    data, reff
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

    Returns
    -------
    xarray.Dataset
        ``wbic`` in nats, its Monte Carlo error and the ``learning_coefficient``; with a model,
        also the ``free_energy`` where a bridge gives it.

    References
    ----------
    Watanabe (2013). *Journal of Machine Learning Research* 14, 867-897.

    Examples
    --------
    Exact tempered draws of a normal mean under a flat prior:

    >>> y, beta = stats.norm.ppf(np.linspace(0.01, 0.99, 100)), 1 / np.log(100)
    >>> mean = np.random.default_rng(0).normal(0, (100 * beta) ** -0.5, (4, 1000, 1))
    >>> result = azic.wbic(stats.norm.logpdf(y, mean), sampled_beta=beta)
    >>> round(float(result.wbic)), round(float(result.learning_coefficient), 1)
    (140, 0.5)
    """
    rng = np.random.default_rng(random_seed)
    with observations_of(data, model, choice, tempered=True) as observations:
        if sample_kwargs and not observations.has_model:
            raise ValueError("sample_kwargs needs a model to sample: call fit.wbic(model, ...).")
        observations.require_likelihood_named()
        drawn_at = _drawn_at(observations, sampled_beta)
        if sampled_beta not in (None, 1):
            observations = replace(observations, beta=drawn_at)
        scan = scan_of(observations, loo=loo and drawn_at == 1, reff=reff)
        n = observation_count(scan, n_obs)
        beta = 1 / math.log(n)
        if observations.has_model:
            estimate, beside = Refits(scan, rng, sample_kwargs).side_by_side(
                lambda refits: _from_model(refits, beta),
                lambda refits: free_energy_beside(refits) | loo_beside(scan),
            )
        else:
            estimate, beside = _from_draws(scan, drawn_at, beta), loo_beside(scan)
        return build(WBIC, scan, estimate, Findings(variables={"n_data_points": n}), beside)


def _from_model(refits: Refits, beta: float) -> Estimate:
    tempered = temper(refits, beta)
    estimate = tempered_mean("tempered", tempered.L, beta)
    chains = OwnChains(name="The tempered chains", diverging=tempered.run.diverging)
    monte_carlo, reasons = replace(estimate.monte_carlo, chains=chains), []
    if tempered.gap:
        monte_carlo = replace(monte_carlo, error=max(tempered.gap / 2, mcse(monte_carlo.influence)))
        reasons.append(
            "Tempering gives weight to a region that the fit missed, such as a prior's spike at "
            f"0, where -L differs by {tempered.gap:.2g}. The chains do not cross between the two, "
            "so their shares are unknown. Score each part of the prior as a model of its own."
        )
    count = parameter_count(refits.model, tempered.run.points)
    found = Findings(variables={"n_parameters": count}, reasons=reasons)
    return replace(estimate, monte_carlo=monte_carlo, findings=estimate.findings | found)


def _from_draws(scan: Scan, drawn_at: float, beta: float) -> Estimate:
    L = scan.moments.total
    if math.isclose(drawn_at, beta, rel_tol=1e-9):
        estimate, doubts = tempered_mean("tempered", L, beta), Findings()
    else:
        estimate, doubts = from_other_temperature(scan, drawn_at, beta)
    findings = estimate.findings | doubts | _parameter_count(scan.observations)
    return replace(estimate, findings=findings)


def _parameter_count(observations: Observations) -> Findings:
    if count := observations.fit.posterior.attrs.get("n_parameters"):
        return Findings(variables={"n_parameters": int(count)})
    parameters = observations.parameters().values()
    if count := sum(x.size // observations.samples.size for x in parameters):
        note = "The parameter count includes any deterministics in the posterior."
        return Findings(variables={"n_parameters": count}, notes=[note])
    return Findings()


def _drawn_at(observations: Observations, declared: float | None) -> float:
    recorded = observations.beta
    if declared is not None and not (isinstance(declared, Real) and 0 < declared < math.inf):
        raise ValueError(f"sampled_beta must be a positive number, not {declared!r}.")
    if declared and recorded and not math.isclose(declared, recorded, rel_tol=1e-6):
        raise ValueError(
            f"The fit records beta = {recorded:.6g}, but sampled_beta is {declared:.6g}. "
            "Leave sampled_beta out."
        )
    terms = observations.fit.log_likelihood.attrs.get(TERMS, "").splitlines()
    if terms and not observations.has_model and set(terms) != set(observations.likelihood.names):
        raise ValueError(
            f"These draws temper {terms}, so WBIC must score just those: var_name={terms}, "
            "combine='concat'. For other terms, call fit.wbic(model, var_name=...)."
        )
    return float(recorded or declared or 1)
