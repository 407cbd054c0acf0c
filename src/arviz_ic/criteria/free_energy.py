"""The free energy, -log of the marginal likelihood, by bridge sampling or by stepping stones."""

import math
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, Literal, Unpack

import xarray as xr

from arviz_ic.errors import listing
from arviz_ic.likelihood.choice import Choice
from arviz_ic.likelihood.observations import Observations, observations_of
from arviz_ic.likelihood.scan import scan_of
from arviz_ic.methods.evidence.bridged import BRIDGE, Attempt, bridged
from arviz_ic.methods.evidence.stones import STONES, stepping_stones, tempered_rungs
from arviz_ic.methods.sampling.refits import Refits
from arviz_ic.methods.sampling.sampler import Seed, parameter_count
from arviz_ic.methods.tempering.mean import observation_count, tempered_mean
from arviz_ic.models.capabilities import Refit, capable
from arviz_ic.results.builder import build
from arviz_ic.results.criterion import NATS, Criterion
from arviz_ic.results.crosscheck import loo_beside
from arviz_ic.results.diagnostics import mcse
from arviz_ic.results.estimate import Estimate, Findings

# Short runs, whose trajectories are cut at 255 steps so that a funnel cannot hold them up
SIZES = {"draws": 250, "tune": 100, "max_treedepth": 8}

FREE_ENERGY = Criterion(
    name="free_energy",
    variable="free_energy",
    title="Free energy",
    purpose="minus the log marginal likelihood",
    scale=NATS,
    heading=lambda attrs: f"Free energy ({attrs['estimator']})",
    negligible=1.0,
    needs_model=True,
    meanings={
        "bridge_overlap": "overlap of the posterior and the bridge's proposal, from 0 to 1",
        "bridge_k": "Pareto k of the bridge's terms; it matters where the overlap is under 0.1",
        "rung_beta": "inverse temperature of each rung of the ladder",
        "rung_mean": "mean of minus the log-likelihood at each rung",
        "rung_draws": "draws per chain at each rung, in the order of draw_influence",
    },
)


@FREE_ENERGY
def free_energy(
    data: Any,
    model: Any = None,
    *,
    estimator: Literal["bridge", "stepping stones"] | None = None,
    loo: bool = True,
    reff: float = 1.0,
    n_obs: int | None = None,
    target_mcse: float = 0.25,
    random_seed: Seed = None,
    sample_kwargs: Mapping[str, Any] | None = None,
    **choice: Unpack[Choice],
) -> xr.Dataset:
    """The free energy: minus the log marginal likelihood, which WBIC approximates.

    Parameters
    ----------
    data, model, loo, reff, n_obs, random_seed
        As for :func:`wbic`. Every prior must be proper.
    estimator : {"bridge", "stepping stones"}, optional
        A bridge uses the fit's draws, and costs a fraction of a fit. Stepping stones run chains
        at many temperatures, and give the path and WBIC too. The default is the bridge, unless
        it would be wrong for this fit.
    target_mcse : float
        Draw until the Monte Carlo error is at most this many nats.
    sample_kwargs : dict, optional
        As for :func:`sample_tempered`, for any chains that have to be run. ``draws`` (250) and
        ``tune`` (100) are those of the first run at a temperature; ``max_treedepth`` is 8.

    Returns
    -------
    xarray.Dataset
        ``free_energy`` and ``free_energy_mcse``, in nats; lower is better. The attribute
        ``estimator`` says which was used, and ``notes`` says why.

    References
    ----------
    Meng and Wong (1996). Simulating ratios of normalizing constants via a simple identity.
    *Statistica Sinica* 6, 831-860.

    Xie, Lewis, Fan, Kuo and Chen (2011). Improving marginal likelihood estimation for Bayesian
    phylogenetic model selection. *Systematic Biology* 60, 150-160.

    Examples
    --------
    A normal mean, for which the answer is 13.75:

    >>> import pymc as pm
    >>> y = np.linspace(-1, 2, 9)
    >>> with pm.Model() as model:
    ...     _ = pm.Normal("y", pm.Normal("mean"), observed=y)
    >>> fit = azic.sample_tempered(model, 1.0, random_seed=0)
    >>> result = azic.free_energy(fit, model, random_seed=0)
    >>> round(float(result.free_energy), 1), result.attrs["estimator"]
    (13.8, 'bridge')
    """
    if estimator not in (None, BRIDGE, STONES):
        raise ValueError(f"estimator must be {BRIDGE!r} or {STONES!r}, not {estimator!r}.")
    if not (isinstance(target_mcse, Real) and target_mcse > 0):
        raise ValueError(f"target_mcse must be a positive number of nats, not {target_mcse!r}.")
    with observations_of(data, model, choice) as observations:
        _refuse_improper(observations)
        scan = scan_of(observations, loo=loo, reff=reff)
        n = scan.n if n_obs is None else observation_count(scan, n_obs)
        refits = Refits(scan, random_seed, sample_kwargs, **SIZES)
        with refits.progress("Free energy"):
            # Before a ladder that was asked for, the bridge only looks for what both would miss.
            attempt = bridged(refits, math.inf if estimator == STONES else target_mcse)
            if estimator == STONES or (estimator is None and attempt.obstacles):
                estimate = _by_stones(refits, n, target_mcse)
            else:
                estimate = _by_bridge(attempt)
        reasons = [*attempt.reasons, *_short_of(target_mcse, estimate)]
        found = Findings(
            variables={"n_data_points": n}, reasons=reasons, notes=[_why(estimator, attempt)]
        )
        return build(FREE_ENERGY, scan, estimate, found, loo_beside(scan))


def _refuse_improper(observations: Observations) -> None:
    model = capable(observations.bound.model, Refit)
    observations.require_likelihood_named()
    if model.improper and not observations.likelihood.unassigned:  # a factor may be their prior
        raise ValueError(
            f"{listing(model.improper)} has an improper prior, so the marginal likelihood is "
            "undefined. Give it a proper prior and fit again."
        )


def _by_bridge(attempt: Attempt) -> Estimate:
    trouble = f"{' and '.join(attempt.obstacles)}. Leave estimator out, to use stepping stones."
    if attempt.estimate is None:
        raise ValueError(f"A bridge cannot give this free energy: {trouble}")
    reasons = [f"The bridge may be far off: {trouble}"] if attempt.obstacles else []
    return replace(attempt.estimate, findings=attempt.estimate.findings | Findings(reasons=reasons))


def _by_stones(refits: Refits, n: int, target: float) -> Estimate:
    beta = 1 / math.log(n) if n >= 3 else None
    rungs = tempered_rungs(refits, target, beta)
    variables: dict[str, Any] = {"n_parameters": parameter_count(refits.model, refits.bound.draws)}
    if beta:
        wbic = tempered_mean("tempered", rungs[beta].log_likelihood, beta)
        variables |= {"wbic": wbic.value, "wbic_mcse": mcse(wbic.monte_carlo.influence)}
        variables |= wbic.findings.variables
    estimate = stepping_stones(rungs)
    return replace(estimate, findings=estimate.findings | Findings(variables=variables))


def _why(estimator: str | None, attempt: Attempt) -> str:
    if estimator:
        return f"estimator={estimator!r} was asked for."
    if attempt.obstacles:
        return f"Stepping stones were used, because {' and '.join(attempt.obstacles)}."
    return "A bridge was used, because its proposal overlaps the posterior well enough."


def _short_of(target: float, estimate: Estimate) -> list[str]:
    if (error := estimate.monte_carlo.error or 0.0) <= target:
        return []
    return [
        f"The work was stopped at a Monte Carlo error of {error:.2g}, above target_mcse. Raise "
        "that, or allow more draws: "
        + ("a longer fit." if estimate.estimator == BRIDGE else "sample_kwargs={'draws': ...}.")
    ]
