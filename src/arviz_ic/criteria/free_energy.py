"""The free energy, -log of the marginal likelihood, by stepping stones (Xie et al. 2011)."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any, Unpack

import numpy as np
import xarray as xr
from scipy import special, stats

from arviz_ic.criteria.wbic import observation_count, tempered_mean
from arviz_ic.errors import listing
from arviz_ic.likelihood.choice import Choice
from arviz_ic.likelihood.observations import observations_of
from arviz_ic.likelihood.scan import scan_of
from arviz_ic.methods.old_ladder import Rung, descend, refine, stone_errors
from arviz_ic.methods.refits import Refits
from arviz_ic.methods.sampler import Seed, parameter_count
from arviz_ic.models.capabilities import Refit, capable
from arviz_ic.results.builder import build
from arviz_ic.results.criterion import NATS, Criterion
from arviz_ic.results.crosscheck import loo_beside
from arviz_ic.results.diagnostics import mcse, r_hat
from arviz_ic.results.estimate import Estimate, Findings, MonteCarlo, OwnChains

RUNG_R_HAT = 1.1  # among dozens of short runs, some exceed 1.01 by chance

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
    loo: bool = True,
    reff: float = 1.0,
    n_obs: int | None = None,
    target_mcse: float = 0.25,
    random_seed: Seed = None,
    sample_kwargs: Mapping[str, Any] | None = None,
    **choice: Unpack[Choice],
) -> xr.Dataset:
    """The free energy that WBIC approximates, with WBIC beside it.

    Parameters
    ----------
    data, model, loo, reff, n_obs, random_seed
        As for :func:`wbic`. Every prior must be proper.
    target_mcse : float
        Draw until the Monte Carlo error is at most this many nats.
    sample_kwargs : dict, optional
        As for :func:`sample_tempered`, but ``draws`` (200) is the first run at each temperature.
    """
    if not target_mcse > 0:
        raise ValueError(f"target_mcse must be a positive number of nats, not {target_mcse!r}.")
    with observations_of(data, model, choice) as observations:
        adapter = capable(observations.bound.model, Refit)
        observations.require_likelihood_named()
        if (
            adapter.improper and not observations.likelihood.unassigned
        ):  # a factor may be their real prior
            raise ValueError(
                f"{listing(adapter.improper)} has an improper prior, so the marginal likelihood "
                "is undefined. Give it a proper prior and fit again."
            )
        scan = scan_of(observations, loo=loo, reff=reff)
        refits = Refits(scan, random_seed, sample_kwargs, draws=200, tune=100)
        n = scan.n if n_obs is None else observation_count(scan, n_obs)
        beta = 1 / math.log(n) if n >= 3 else None
        with refits.progress("Tempering"):
            rungs = descend(refits, beta)
            refine(refits, rungs, target_mcse)

        notes = []
        if rough := [rung.beta for rung in rungs if rung.diverging.any()]:
            notes.append(
                f"The tempered chains' divergences are at beta up to {max(rough):.2g}. Near the "
                "prior, a log link or a bound can cause them; narrower priors help."
            )
        dim = parameter_count(adapter, rungs[-1].run.points)
        variables: dict[str, Any] = {"n_data_points": n, "n_parameters": dim}
        for rung in rungs:
            if rung.beta == beta:
                beside = tempered_mean("tempered", rung.L, rung.beta)
                variables |= {"wbic": beside.value, "wbic_mcse": mcse(beside.monte_carlo.influence)}
                variables |= beside.findings.variables
        found = Findings(variables=variables, reasons=_doubts(rungs, target_mcse), notes=notes)
        estimate = _stepping_stones(rungs)
        return build(FREE_ENERGY, scan, estimate, found, loo_beside(scan))


def _stepping_stones(rungs: list[Rung]) -> Estimate:
    """F = -sum over neighbouring rungs of log E_lower[likelihood^(upper beta - lower beta)]."""
    draws = np.array([rung.L.shape[1] for rung in rungs])
    value, by_chain, influence = 0.0, 0.0, []
    for lower, upper in pairwise(rungs):
        weights, log_scale = lower.weights(upper.beta)
        value -= log_scale + math.log(weights.mean())
        by_chain -= special.logsumexp(
            (upper.beta - lower.beta) * lower.L, axis=1, b=1 / weights.shape[1]
        )
        influence.append((1 - weights / weights.mean()) * draws.sum() / weights.shape[1])
    influence.append(np.zeros_like(rungs[-1].L))
    ranks = np.hstack([stats.rankdata(r.L).reshape(r.L.shape) / (r.L.size + 1) for r in rungs])
    path = {
        "rung_beta": np.array([rung.beta for rung in rungs]),
        "rung_mean": np.array([-rung.L.mean() for rung in rungs]),
        "rung_draws": draws,
    }
    diverging = np.hstack([rung.diverging for rung in rungs])
    return Estimate(
        estimator="stepping stones",
        value=value,
        monte_carlo=MonteCarlo(
            influence=np.hstack(influence),
            by_chain=np.asarray(by_chain),
            watched=ranks,
            error=float(np.linalg.norm(stone_errors(rungs))),
            stationary=False,
            chains=OwnChains(name="The tempered chains", diverging=diverging),
        ),
        findings=Findings(variables={name: ("rung", x) for name, x in path.items()}),
    )


def _doubts(rungs: list[Rung], target: float) -> list[str]:
    doubts = []
    if (error := np.linalg.norm(stone_errors(rungs))) > target:
        doubts.append(
            f"The Monte Carlo error stopped at {error:.2g}, above target_mcse. Pass "
            "sample_kwargs={'draws': ...} for more draws."
        )
    if stuck := [f"{r.beta:.2g}" for r in rungs if r_hat(np.maximum(r.L, -1e300)) > RUNG_R_HAT]:
        doubts.append(
            f"The tempered chains mix poorly at beta = {', '.join(stuck[:5])} (R-hat above "
            f"{RUNG_R_HAT}). Reparameterise the model, or draw more at each temperature."
        )
    for lower, upper in pairwise(rungs):
        weights, _ = lower.weights(upper.beta)
        expected = np.average(lower.L[weights > 0], weights=weights[weights > 0])
        if abs(expected - upper.L.mean()) > 2 * upper.L.std() + 1e-9:
            doubts.append(
                f"Near beta = {upper.beta:.2g} the chains jump between regions that they do not "
                "cross in equilibrium, so the free energy is off by an unknown amount. Try "
                "narrower priors."
            )
    return doubts
