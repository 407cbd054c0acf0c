"""Repairs LOO where PSIS fails: by moment matching if that proves sound, or else by refits.

Leaving an observation out divides the marginal likelihood by its predictive density, so both
cures estimate a ratio of two normalising constants.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from arviz_ic.engine.running import progress
from arviz_ic.engine.scoring import score
from arviz_ic.kernels import Array
from arviz_ic.kernels.one_pass import OnePass
from arviz_ic.likelihood.scan import Repairs, Scan
from arviz_ic.methods.cross_validation.moment_matching import MomentMatching
from arviz_ic.methods.cross_validation.own_effects import (
    conditional,
    integrated_instead,
    with_loo_of,
)
from arviz_ic.methods.ladder import Path, climb, fill
from arviz_ic.methods.sampling.refits import Refits
from arviz_ic.methods.sampling.sampler import Seed
from arviz_ic.methods.sampling.short_runs import Contribution, ShortRun, chain_effects, error
from arviz_ic.models.capabilities import Refit, Run
from arviz_ic.results.crosscheck import loo_doubts, loo_values, psis_fails
from arviz_ic.results.diagnostics import mcse
from arviz_ic.results.estimate import Findings

PSIS, INTEGRATED, MATCHED, REFITTED = "psis", "integration", "moment matching", "refit"
# PSIS errs in one direction, so where many observations are hard, small errors add up.
MANY, MIDDLING_K, MIDDLING_VARIANCE = 3, 0.5, 0.5
GROSS_VARIANCE = 1.5  # with this, a middling k is repaired even if it stands alone
MOST_DECLINED = 5  # in a row, mildest first, before moment matching is given up
RUNS_PER_REFIT = 2  # for an estimate of the time; a gross outlier takes ten


@dataclass(frozen=True)
class RepairOptions:
    repair: bool
    max_refits: int | None
    random_seed: Seed
    sample_kwargs: Mapping[str, Any] | None

    def __post_init__(self) -> None:
        most = self.max_refits
        if most is not None and not (isinstance(most, Integral) and most >= 0):
            raise ValueError(
                f"max_refits must be a whole number, or None for no limit; got {most!r}."
            )


@dataclass(frozen=True, kw_only=True)
class Cure:
    """One observation's elpd, and the effect on it of the fit's draws and of any refits."""

    observation: int
    method: str
    elpd: float
    influence: Array
    refits: list[Contribution]


def repaired(scan: Scan, options: RepairOptions) -> tuple[Scan, Findings]:
    """The scan with its LOO repaired if that was asked for, and all there is to say on that LOO."""
    bound = conditional(scan).observations.likelihood.bound
    if (
        not options.repair
        or scan.psis is None
        or bound is None
        or not isinstance(bound.model, Refit)
    ):
        return scan, loo_values(scan) | loo_doubts(scan)
    methods, advice = np.full(scan.n, PSIS, object), None
    if (needy := _needy(scan)).size:
        marginal, owners = integrated_instead(scan, needy)
        methods[owners], needy = INTEGRATED, _needy(marginal)
        cures, advice = _cures(conditional(marginal), needy, options) if needy.size else ([], None)
        cured = _with_cures(marginal, cures)
        scan = cured if marginal is scan else with_loo_of(scan, cured, owners)
        for cure in cures:
            methods[cure.observation] = cure.method
    doubts = loo_doubts(scan, advice)
    if advice and not psis_fails(scan).any():  # only the middling ones are left
        doubts |= Findings(reasons=[f"PSIS-LOO may be too high where k is middling. {advice}"])
    counts = {how: np.count_nonzero(methods == how) for how in (INTEGRATED, MATCHED, REFITTED)}
    said = " and ".join(f"for {count} by {how}" for how, count in counts.items() if count)
    return scan, loo_values(scan) | doubts | Findings(
        pointwise={"estimated_by": methods},
        notes=[f"Of {scan.n} observations, LOO was repaired {said}."] if said else [],
    )


def _needy(scan: Scan) -> Array:
    """The observations to repair, the mildest first."""
    assert scan.psis is not None
    chosen, variance = psis_fails(scan), scan.moments.variance
    middling = scan.psis.k > MIDDLING_K
    # k is noisy: under its limit by chance, it can hide an error of 3 nats. So variances count too.
    if chosen.sum() >= MANY or scan.observations.likelihood.integrated:
        chosen = chosen | (middling & (variance > MIDDLING_VARIANCE / 5))
        chosen = chosen | (variance > MIDDLING_VARIANCE)
    chosen = chosen | (middling & (variance > GROSS_VARIANCE))
    return np.flatnonzero(chosen)[np.argsort(variance[chosen], kind="stable")]


def _cures(scan: Scan, needy: Array, options: RepairOptions) -> tuple[list[Cure], str | None]:
    """The cures that were found, and advice if some were not."""
    seed = 0 if options.random_seed is None else options.random_seed  # one fit, one LOO
    refits = Refits(scan, seed, options.sample_kwargs, tune=100, draws=250)
    cures: list[Cure] = []
    try:
        # No map of the draws is sure to cover what lies beyond an edge.
        cures += _matched(refits, needy[~scan.edges[needy]])
        rest = needy[~np.isin(needy, [cure.observation for cure in cures])]
        if options.max_refits is not None and rest.size > options.max_refits:
            return cures, _over_budget(refits, rest.size, options.max_refits)
        cures += _refitted(refits, rest)
    except ValueError as obstacle:
        return cures, f"The model could not be refitted: {' '.join(str(obstacle).split())}"
    if len(cures) == needy.size:
        return cures, None
    return cures, (
        "Refits did not settle, or could not reach the data that they left out. Use a more "
        "robust likelihood, or try azic.loo(fit, model, sample_kwargs={'draws': 1000})."
    )


def _matched(refits: Refits, needy: Array) -> Iterator[Cure]:
    scan, bound, declined = refits.scan, refits.bound, 0
    if any(constraint.discrete for constraint in bound.constraints.values()):
        return
    if not MomentMatching.suits(z := refits.model.unconstrain(bound.draws)):
        return
    matching = MomentMatching(refits.model, z, bound.samples.shape)
    with progress(
        "Moment matching", needy.size, " observations", refits.settings.progressbar
    ) as bar:
        for observation, column in zip(needy, scan.columns(bound.draws, needy), strict=True):
            found = matching.ratio(refits.cell_weights(1 - _only(scan, observation)), -column)
            declined = 0 if found and found.reliable else declined + 1
            if found and found.reliable:
                yield Cure(
                    observation=observation,
                    method=MATCHED,
                    elpd=-found.log_mean,
                    influence=-found.influence,
                    refits=[],
                )
            elif declined == MOST_DECLINED:
                return
            bar.update()


def _refitted(refits: Refits, needy: Array) -> Iterator[Cure]:
    """Climb from a refit without the observation to the fit itself."""
    scan, bound, shape = refits.scan, refits.bound, refits.bound.samples.shape
    fit = Run(points=bound.draws, diverging=np.zeros(shape, bool))
    with refits.progress("Refitting", RUNS_PER_REFIT * needy.size):
        for observation, column in zip(needy, scan.columns(bound.draws, needy), strict=True):
            step = _only(scan, observation)
            path, top = Path(refits, 1 - step, step), ShortRun(fit, column.reshape(shape), True)
            ladder = climb(fill(path, {0.0: path.run(0.0, None), 1.0: top}))
            if ladder.sound:
                yield Cure(
                    observation=observation,
                    method=REFITTED,
                    elpd=ladder.log_ratio,
                    influence=ladder.parts[-1].influence,
                    refits=ladder.parts[:-1],
                )


def _only(scan: Scan, observation: int) -> Array:
    return 1.0 * (np.arange(scan.n) == observation)


def _over_budget(refits: Refits, needed: int, most: int) -> str:
    settings, fit = refits.settings, refits.scan.observations.fit
    iterations = needed * RUNS_PER_REFIT * settings.chains * (settings.tune + settings.draws)
    fits = iterations / (2 * refits.bound.samples.size)  # a fit warms up for as long as it draws
    time = f"{fits:.2g} times as long as the fit" if fits < 10 else f"as long as {fits:.0f} fits"
    if seconds := fit.posterior.attrs.get("sampling_time"):
        time += f" ({max(fits * float(seconds), 1):.0f} s)"
    return (
        f"{needed} observations need a refit, more than max_refits={most}, so none was made. They "
        f"would take about {time}: azic.loo(fit, model, max_refits={needed})."
    )


def _with_cures(scan: Scan, cures: list[Cure]) -> Scan:
    """Take each cured observation's part out of PSIS's sums, and put the cure's in."""
    psis, bound = scan.psis, scan.observations.bound
    assert psis is not None and psis.weight is not None and psis.chain_elpd is not None
    if not cures:
        return scan
    which, samples = np.array([cure.observation for cure in cures]), bound.samples
    kernel = OnePass(loo=True, reff=scan.reff, weights=True).kernel
    elpd, weight, by_chain = psis.elpd.copy(), psis.weight.copy(), psis.chain_elpd.copy()
    only = np.zeros(1, int)
    for cure, column in zip(cures, scan.columns(bound.draws, which), strict=True):
        alone = score(kernel, [(column.reshape(*samples.shape, 1), only)], only).record
        assert alone is not None and alone.psis is not None
        assert alone.psis.weight is not None and alone.psis.chain_elpd is not None
        elpd[cure.observation] = cure.elpd
        weight += (1 - cure.influence) / samples.size - alone.psis.weight
        by_chain += cure.elpd + cure.influence.mean(axis=1) - alone.psis.chain_elpd
    parts = [part for cure in cures for part in cure.refits]
    by_chain += chain_effects(parts, samples.shape[0])
    repairs = Repairs(
        done=np.isin(np.arange(scan.n), which),
        psis_elpd=float(psis.elpd.sum()),
        error=float(np.hypot(error(parts), mcse(samples.size * weight))),
    )
    psis = replace(psis, elpd=elpd, weight=weight, chain_elpd=by_chain)
    return replace(scan, sums=replace(scan.sums, psis=psis), repairs=repairs)
