"""Chains at one temperature, some of which start where the fit never went."""

import math
from dataclasses import dataclass

import numpy as np

from arviz_ic.kernels import Array
from arviz_ic.methods.sampling.refits import Refits
from arviz_ic.methods.sampling.sampler import Settings
from arviz_ic.models.capabilities import Points, Run
from arviz_ic.models.constraints import discrete
from arviz_ic.models.points import evenly, join, take

PILOT_DRAWS = 60  # a chain; enough to place the bulk and to guide the real run
REACH = 6  # in tempered sd. The likelihood costs 18 nats there, which few priors make up for.
NEGLIGIBLE = 5  # nats of mass: a region with under 1% moves WBIC by less than its own error
CAREFUL = 0.95  # target_accept; at 0.8 a scout would jump out of a narrow spike while it tunes


@dataclass(frozen=True, kw_only=True)
class Tempered:
    run: Run
    L: Array  # the untempered log-likelihood at each (chain, draw)
    gap: float  # how far L differs between regions that matter, if the chains do not cross them


def temper(refits: Refits, beta: float) -> Tempered:
    """Tempering can move the mass to a region that the posterior shuns, such as a prior's spike.

    Scouts look for one, and those that find it become chains.
    """
    settings = refits.settings
    tune = settings.tune // 2
    iterations = 1.5 * (tune + PILOT_DRAWS) + tune + settings.draws
    with refits.progress("Tempering", iterations / (settings.tune + settings.draws)):
        pilot = refits.run(beta, draws=PILOT_DRAWS, tune=tune)
        home = refits.log_likelihood(pilot)
        found = _scouted(refits, beta, pilot, home)
        away = [point for point, _ in found][: settings.chains // 2]
        starts = join([*away, take(_ends(pilot), slice(len(away), None))])
        run = refits.run(beta, pilot, tune=tune, starts=starts)
        if run.diverging.any() and settings.target_accept == Settings.target_accept:
            run = refits.run(beta, pilot, starts=starts, target_accept=CAREFUL)
    L, levels = refits.log_likelihood(run), [home.mean(), *(level for _, level in found)]
    crossed = (L.min(axis=1) <= min(levels)).all() and (L.max(axis=1) >= max(levels)).all()
    return Tempered(run=run, L=L, gap=0.0 if crossed else float(np.ptp(levels)))


def _scouted(refits: Refits, beta: float, pilot: Run, home: Array) -> list[tuple[Points, float]]:
    """A point and the mean of L, for each region that only a scout found and that matters."""
    if discrete(refits.model.constraints) or not len(starts := _far_starts(refits, beta, pilot)):
        return []
    try:
        scouts = refits.run(
            beta,
            pilot,
            PILOT_DRAWS,
            refits.settings.tune // 2,
            refits.model.constrain(starts),
            CAREFUL,
        )
    except ValueError:  # the model is not smooth there, or they ran off
        return []
    levels = refits.log_likelihood(scouts).mean(axis=1)
    apart = np.abs(levels - home.mean()) > home.std()
    if apart.any():
        apart &= _log_mass(refits, beta, scouts) > _log_mass(refits, beta, pilot).max() - NEGLIGIBLE
    return [(take(_ends(scouts), [chain]), levels[chain]) for chain in np.flatnonzero(apart)]


def _far_starts(refits: Refits, beta: float, pilot: Run) -> Array:
    """Priors put their spikes at 0. One scout has every parameter there, one those in reach."""
    z = refits.model.unconstrain(pilot.points)
    # The pilot's own spread falls short if a tight prior holds it.
    fit = refits.model.unconstrain(evenly(refits.bound.draws, len(z)))
    spread = np.maximum(z.std(axis=0), fit.std(axis=0) / math.sqrt(beta))
    in_reach = np.abs(z.mean(axis=0)) < REACH * spread
    # Just off 0, where a gradient may vanish or be undefined
    zero = 1e-4 * spread * refits.rng.normal(size=(2, len(spread)))
    starts = np.where([np.ones_like(in_reach), in_reach], zero, z[-1])[: 1 + in_reach.any()]
    return starts[np.isfinite(refits.model.log_density(starts, refits.cell_weights(beta)))]


def _log_mass(refits: Refits, beta: float, run: Run) -> Array:
    """Each chain's mean log density plus its entropy, as if it were normal. Up to a constant."""
    z, shape = refits.model.unconstrain(run.points), run.diverging.shape
    density = refits.model.log_density(z, refits.cell_weights(beta)).reshape(shape)
    with np.errstate(divide="ignore"):
        return density.mean(axis=1) + np.log(z.reshape(*shape, -1).std(axis=1)).sum(axis=1)


def _ends(run: Run) -> Points:
    draws = run.diverging.shape[1]
    return take(run.points, slice(draws - 1, None, draws))
