"""The free energy by bridge sampling: log of the prior's constant - log of the posterior's."""

import math
from dataclasses import dataclass

import numpy as np

from arviz_ic.data.statistics import statistic
from arviz_ic.errors import listing
from arviz_ic.methods.evidence.constants import Constant, bridged_constant, prior_constant
from arviz_ic.methods.evidence.folding import Folding
from arviz_ic.methods.evidence.integral import FEWEST_DRAWS, LARGEST_ERROR
from arviz_ic.methods.evidence.normaliser import Normaliser
from arviz_ic.methods.sampling.refits import Refits
from arviz_ic.methods.sampling.sampler import parameter_count
from arviz_ic.models.constraints import discrete
from arviz_ic.models.points import take
from arviz_ic.results.diagnostics import diagnose
from arviz_ic.results.estimate import Estimate, Findings, MonteCarlo, OwnChains

BRIDGE = "bridge"
# A check of WBIC needs no more than this many draws a chain, and these for each parameter.
QUICK_DRAWS, QUICK_EACH = 200, 5
UNSETTLED_PRIOR = (
    "The chains that were run on the prior, to find its constant, did not settle. A centred "
    "hierarchy's prior is a funnel: write it non-centred. Or pass "
    "sample_kwargs={'draws': ..., 'target_accept': 0.99}."
)


@dataclass(frozen=True, kw_only=True)
class Attempt:
    estimate: Estimate | None
    obstacles: list[str]
    reasons: list[str]


def bridged(refits: Refits, target: float, thorough: bool = True) -> Attempt:
    """Unless `thorough`, a doubt is an obstacle at once, and no chain is run to settle it."""
    bound, model = refits.bound, refits.model
    if whole := discrete(model.constraints):
        return _blocked(f"{listing(whole)} is discrete")
    chains, draws = bound.samples.shape
    if draws < FEWEST_DRAWS:
        return _blocked(f"the fit has under {FEWEST_DRAWS} draws a chain")
    folding = Folding.of(bound, model)
    if not folding.tractable:
        return _blocked(f"the mirror modes are too many to sum, as {folding.mirrors[0]}")

    # The prior comes first, so that an improper one is refused before any other work.
    prior = prior_constant(refits, folding, target, thorough)
    if prior and not thorough and (prior.obstacles or not prior.settled):
        return _blocked(*prior.obstacles)
    points = bound.draws
    if not thorough:
        stride = draws // (QUICK_DRAWS + QUICK_EACH * parameter_count(model, points))
        rows = np.arange(chains * draws).reshape(chains, -1)[:, :: stride or 1]
        points = take(points, rows.ravel())
    normaliser = Normaliser(refits, 1.0, folding, points, chains)
    if prior and prior.error < target:
        target = math.sqrt(target**2 - prior.error**2)
    posterior = bridged_constant(normaliser, target, thorough)
    ends = [posterior] if prior is None else [posterior, prior]
    obstacles = [x for end in ends for x in end.obstacles]
    if not all(np.isfinite(end.log_value) for end in ends):
        return _blocked(*obstacles)
    return Attempt(
        estimate=_estimate(normaliser, posterior, prior),
        obstacles=obstacles,
        reasons=[x for end in ends for x in end.reasons],
    )


def free_energy_beside(refits: Refits) -> Findings:
    """The free energy for another result to carry, if a bridge gives it soundly and at once."""
    if refits.model.improper or refits.scan.observations.beta not in (None, 1):
        return Findings()
    try:
        attempt = bridged(refits, LARGEST_ERROR, thorough=False)
    except ValueError, RuntimeError:  # an improper prior, or a sampler that fails on the prior
        return Findings()
    if (found := attempt.estimate) and not (attempt.obstacles or attempt.reasons):
        error, samples = found.monte_carlo.error, refits.bound.samples
        trace = found.monte_carlo.watched
        diverging = statistic(refits.scan.observations.fit, "diverging", samples)
        if not diagnose(trace, trace, diverging, samples.index("chain"), None).reasons:
            return Findings(variables={"free_energy": found.value, "free_energy_mcse": error})
    note = "The fit's draws give no sound free energy to check against: try azic.free_energy."
    return Findings(notes=[note])


def _blocked(*obstacles: str) -> Attempt:
    return Attempt(estimate=None, obstacles=list(obstacles), reasons=[])


def _estimate(normaliser: Normaliser, posterior: Constant, prior: Constant | None) -> Estimate:
    refits, found, run = normaliser.refits, posterior.integral, posterior.run
    assert found is not None
    value = (prior.log_value if prior else 0.0) - posterior.log_value
    notes = [
        f"Mirror modes are allowed for: {mirror}, which gives {mirror.n_images} images."
        for mirror in normaliser.folding.mirrors
    ]
    if prior:
        how = "chains on the prior alone" if prior.integral else "quadrature"
        notes.append(f"The prior is not known to integrate to 1; its constant comes from {how}.")
    reasons = [] if prior is None or prior.settled else [UNSETTLED_PRIOR]
    if run:
        notes.append("The fit's draws were too few for target_mcse, so longer chains were run.")
    variables = {
        "n_parameters": parameter_count(refits.model, refits.bound.draws),
        "bridge_overlap": found.overlap,
        "bridge_k": found.k,
    }
    return Estimate(
        estimator=BRIDGE,
        value=value,
        monte_carlo=MonteCarlo(
            influence=-found.influence,
            by_chain=value + found.log_value - found.by_chain,
            watched=refits.log_likelihood(run) if run else refits.scan.moments.deviation,
            error=math.hypot(posterior.error, prior.error if prior else 0.0),
            stationary=False,  # each third has a proposal of its own
            chains=OwnChains(name="The longer chains", diverging=run.diverging) if run else None,
        ),
        findings=Findings(variables=variables, reasons=reasons, notes=notes),
    )
