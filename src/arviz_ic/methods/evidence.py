"""The free energy by bridge sampling: log of the prior's constant - log of the posterior's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from arviz_ic.data.statistics import statistic
from arviz_ic.errors import listing
from arviz_ic.methods.folding import Folding
from arviz_ic.methods.integral import FEWEST_DRAWS, LARGEST_ERROR, Integral
from arviz_ic.methods.normaliser import Normaliser
from arviz_ic.methods.refits import Refits
from arviz_ic.methods.sampler import parameter_count
from arviz_ic.methods.separable import separable_integral
from arviz_ic.methods.short_runs import CAREFUL_ACCEPT, judged
from arviz_ic.models.capabilities import Run
from arviz_ic.models.constraints import discrete
from arviz_ic.models.points import evenly
from arviz_ic.results.diagnostics import diagnose
from arviz_ic.results.estimate import Estimate, Findings, MonteCarlo, OwnChains

BRIDGE = "bridge"
LONG_RUN = 4  # the draws of a run that is bridged, as a multiple of a rung's
MOST_GROWTH = 25  # of the draws, to reach the target
MOST_VALUES = 20_000_000  # draws x parameters in such a run
LEAST_TO_GROW = 0.01  # overlap; below it, a ladder does more with the same draws
SOME_DRAWS = 100  # tell where the posterior is, and its spread
MOST_HYPER = 2  # cells of a variable that is taken for a hyperparameter rather than for effects
UNSETTLED_PRIOR = (
    "The chains that were run on the prior, to find its constant, did not settle. A centred "
    "hierarchy's prior is a funnel: write it non-centred. Or pass "
    "sample_kwargs={'draws': ..., 'target_accept': 0.99}."
)


@dataclass(frozen=True, kw_only=True)
class Constant:
    """One end's log normalising constant."""

    log_value: float
    error: float
    integral: Integral | None = None  # over the modes that the draws are in; None by quadrature
    obstacles: Sequence[str] = ()  # clauses on what a ladder could do better
    reasons: Sequence[str] = ()  # doubts that a ladder shares
    run: Run | None = None  # if the draws are not the fit's
    settled: bool = True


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
    prior = None if _normalised(refits) else _prior(refits, folding, target, thorough)
    if prior and not thorough and (prior.obstacles or not prior.settled):
        return _blocked(*prior.obstacles)
    normaliser = Normaliser(refits, 1.0, folding, bound.draws, chains)
    if prior and prior.error < target:
        target = math.sqrt(target**2 - prior.error**2)
    posterior = _constant(normaliser, target, thorough)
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
    except ValueError:  # such as a prior that turns out to be improper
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


def _normalised(refits: Refits) -> bool:
    return refits.model.normalised and not _terms_in_prior(refits)


def _terms_in_prior(refits: Refits) -> bool:
    weights = refits.cell_weights(0.0)
    return any(np.any(weights.get(name, 1.0)) for name in refits.model.terms)


def _prior(refits: Refits, folding: Folding, target: float, thorough: bool) -> Constant:
    """By quadrature if it can be, and otherwise bridged from chains on the prior alone."""
    model, weights = refits.model, refits.cell_weights(0.0)
    points = evenly(refits.bound.draws, SOME_DRAWS)
    z = model.unconstrain(points)
    few = [x[0].ravel() for x in points.values() if x[0].size <= MOST_HYPER]
    hyper = np.isclose(z[0, :, None], np.concatenate([[], *few]), atol=0).any(axis=1)
    exact = separable_integral(lambda x: model.log_density(x, weights), z, hyper, refits.rng)
    if exact is not None:
        return Constant(log_value=exact, error=0.0)
    if not _terms_in_prior(refits):  # without data, no deep valley parts the images
        folding = Folding(refits.model, [], [], [])
    settings, near, accept = refits.settings, None, None
    for length in (LONG_RUN, 2 * LONG_RUN) if thorough else (LONG_RUN // 2,):
        draws = max(length * settings.draws, FEWEST_DRAWS)
        run = refits.run(0.0, near, draws, 3 * settings.tune, target_accept=accept)
        normaliser = Normaliser(refits, 0.0, folding, run.points, len(run.diverging))
        if judged(run, normaliser.at_draws).settled:
            return _constant(normaliser, target / math.sqrt(2), thorough, run)
        near, accept = run, max(CAREFUL_ACCEPT, settings.target_accept)
    # A ladder would end in the same chains.
    return replace(_constant(normaliser, math.inf, False, run), obstacles=[], settled=False)


def _constant(
    normaliser: Normaliser, target: float, thorough: bool, run: Run | None = None
) -> Constant:
    whose = "the posterior" if normaliser.weight else "the prior"
    found, obstacles, reasons = normaliser.integral(target), [], []
    if normaliser.chains_apart:
        obstacles.append(f"the chains are in different modes of {whose}")
    if not normaliser.folded_well:
        obstacles.append("the prior differs too much between the likelihood's mirror modes")
    if len(normaliser.leads) and not thorough:
        obstacles.append(f"{whose} may have other modes")
    modes = [] if obstacles or not thorough else normaliser.other_modes(found.log_value)
    if any(mode.mirrors for mode in modes):
        obstacles.append("the posterior has mirror modes that the chains never visited")
    growing = thorough and target < math.inf and found.overlap >= LEAST_TO_GROW
    if growing and not (obstacles or modes):
        found, run = _grown(normaliser, found, run, target)
    if not found.sound:
        obstacles.append(f"the proposal overlaps {whose} by only {found.overlap:.1g}")

    parts = [found, *(mode.integral for mode in modes)]
    log_values = np.array([part.log_value for part in parts])
    log_value = special.logsumexp(log_values)
    shares = np.exp(log_values - log_value)
    if not all(mode.mirrors for mode in modes):
        reasons.append(
            f"The chains missed a mode of {whose}: those found from other starts hold "
            f"{1 - shares[0]:.0%} of its mass, or {log_value - found.log_value:.2g} nats. A bridge "
            "counts them, but there may be more. Fit again from many starts, or narrow the prior."
        )
    if normaliser.spike:
        reasons.append(
            f"The chains step over a narrow spike of {whose} at 0, or stick in it: about "
            f"{min(normaliser.spike, 1):.0%} of the mass is misplaced. Write the spike with a "
            "discrete indicator, or fit the models with and without the parameter."
        )
    return Constant(
        log_value=log_value,
        error=float(np.linalg.norm(shares * [part.error for part in parts])),
        integral=found,
        obstacles=obstacles,
        reasons=reasons,
        run=run,
    )


def _grown(
    normaliser: Normaliser, found: Integral, run: Run | None, target: float
) -> tuple[Integral, Run | None]:
    """Longer chains, until the error meets the target."""
    refits, (chains, draws, size) = normaliser.refits, normaliser.z.shape
    most = min(MOST_GROWTH * chains * draws, MOST_VALUES // size)
    target = min(target, LARGEST_ERROR)
    while found.error > target:
        have = found.influence.size
        want = min(have * max(1.3 * (found.error / target) ** 2, 2), most)  # 1.3 saves a round
        if want < 1.5 * have:
            break
        run = refits.run(normaliser.weight, run, draws=math.ceil(want / refits.settings.chains))
        found = replace(normaliser, points=run.points, chains=len(run.diverging)).integral(target)
    return found, run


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
