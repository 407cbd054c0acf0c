"""The normalising constants of the prior and of the posterior, and what stands against each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from arviz_ic.methods.evidence.folding import Folding
from arviz_ic.methods.evidence.integral import FEWEST_DRAWS, LARGEST_ERROR, Integral
from arviz_ic.methods.evidence.normaliser import Normaliser
from arviz_ic.methods.evidence.separable import separable_integral
from arviz_ic.methods.sampling.refits import Refits
from arviz_ic.methods.sampling.short_runs import CAREFUL_ACCEPT, judged
from arviz_ic.models.capabilities import Run
from arviz_ic.models.points import evenly

GOOD_ERROR = 0.05  # nats; a better proposal is sought above it, whatever the target
LONG_RUN = 4  # the draws of a run that is bridged, as a multiple of a rung's
QUICK_RUN = 400  # draws a chain, where the free energy only checks WBIC
PRIOR_TUNING = 3  # times the usual, as the prior is far wider than the draws that guide it
MOST_GROWTH = 25  # of the draws, to reach the target
MOST_VALUES = 20_000_000  # draws x parameters in such a run
LEAST_TO_GROW = 0.01  # overlap; below it, a ladder does more with the same draws
SOME_DRAWS = 100  # tell where the posterior is, and its spread
MOST_HYPER = 2  # cells of a variable that is taken for a hyperparameter rather than for effects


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


def prior_constant(
    refits: Refits, folding: Folding, target: float, thorough: bool
) -> Constant | None:
    """None if it is 1. By quadrature if it can be, or else bridged from chains on the prior."""
    if refits.model.normalised and not _terms_in_prior(refits):
        return None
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
    long = max(LONG_RUN * settings.draws, FEWEST_DRAWS)
    for draws in (long, 2 * long) if thorough else (QUICK_RUN,):
        try:
            run = refits.run(0.0, near, draws, PRIOR_TUNING * settings.tune, target_accept=accept)
        except ValueError as error:
            raise ValueError(
                f"The prior may be improper, and then there is no free energy. {error}"
            ) from None
        normaliser = Normaliser(refits, 0.0, folding, run.points, len(run.diverging))
        if judged(run, normaliser.at_draws).settled:
            return bridged_constant(normaliser, target / math.sqrt(2), thorough, run)
        near, accept = run, max(CAREFUL_ACCEPT, settings.target_accept)
    # A ladder would end in the same chains.
    return replace(bridged_constant(normaliser, math.inf, False, run), obstacles=[], settled=False)


def bridged_constant(
    normaliser: Normaliser, target: float, thorough: bool, run: Run | None = None
) -> Constant:
    """Unless `thorough`, a lead to another mode is an obstacle, and no chain is run."""
    whose = "the posterior" if normaliser.weight else "the prior"
    growing = thorough and target < math.inf
    found = normaliser.integral(min(target, GOOD_ERROR) if growing else target)
    obstacles, reasons = [], []
    if normaliser.chains_apart:
        obstacles.append(f"the chains are in different modes of {whose}")
    elif not found.faithful:
        obstacles.append(f"the draws do not follow the density of {whose}")
    if not normaliser.folded_well:
        obstacles.append("the prior differs too much between the likelihood's mirror modes")
    if len(normaliser.leads) and not thorough:
        obstacles.append(f"{whose} may have other modes")
    try:
        modes = [] if obstacles or not thorough else normaliser.other_modes(found.log_value)
    except ValueError:
        modes = []
        reasons.append(
            f"Far from the draws, the density of {whose} rises again, but no chain could be run "
            "there. It may have another mode: fit again from many starts, or narrow the prior."
        )
    if any(mode.mirrors for mode in modes):
        obstacles.append("the posterior has mirror modes that the chains never visited")
    if growing and found.overlap >= LEAST_TO_GROW and not (obstacles or modes):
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
        longer = replace(normaliser, points=run.points, chains=len(run.diverging))
        found = longer.integral(min(target, GOOD_ERROR))
    return found, run


def _terms_in_prior(refits: Refits) -> bool:
    weights = refits.cell_weights(0.0)
    return any(np.any(weights.get(name, 1.0)) for name in refits.model.terms)
