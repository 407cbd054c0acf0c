"""Chains at one temperature, some of which start where the fit never went."""

import math

import numpy as np

from arviz_ic.kernels import Array
from arviz_ic.methods.refits import Refits
from arviz_ic.models.capabilities import Points, Run
from arviz_ic.models.constraints import discrete
from arviz_ic.models.points import evenly, join, take

PILOT_DRAWS = 60  # a chain; enough to place the bulk and to guide the real run
REACH = 6  # in tempered sd. The likelihood costs 18 nats there, which few priors make up for.
NEGLIGIBLE = 5  # nats of mass: a region with under 1% moves WBIC by less than its own error
SCOUT_ACCEPT = 0.95  # small steps, or a scout would jump out of a narrow spike while it tunes


def tempered_run(refits: Refits, beta: float) -> Run:
    """Tempering can move the mass to a region that the posterior shuns, such as a prior's spike.

    Scouts look for one. Those that find it become chains, so that R-hat shows if it is cut off.
    """
    settings = refits.settings
    tune = settings.tune // 2
    iterations = 1.5 * (tune + PILOT_DRAWS) + tune + settings.draws
    with refits.progress("Tempering", iterations / (settings.tune + settings.draws)):
        pilot = refits.run(beta, draws=PILOT_DRAWS, tune=tune)
        found = _scouted(refits, beta, pilot, tune)[: settings.chains // 2]
        starts = join([*found, take(_ends(pilot), slice(len(found), None))])
        return refits.run(beta, pilot, tune=tune, starts=starts)


def _scouted(refits: Refits, beta: float, pilot: Run, tune: int) -> list[Points]:
    """A point in each region that a scout found, that the pilot missed, and that matters."""
    if discrete(refits.model.constraints) or not len(starts := _far_starts(refits, beta, pilot)):
        return []
    try:
        scouts = refits.run(
            beta, pilot, PILOT_DRAWS, tune, refits.model.constrain(starts), SCOUT_ACCEPT
        )
    except ValueError:  # the model is not smooth there, or they ran off
        return []
    home, away = refits.log_likelihood(pilot), refits.log_likelihood(scouts)
    apart = np.abs(away.mean(axis=1) - home.mean()) > home.std()
    if apart.any():
        apart &= _log_mass(refits, beta, scouts) > _log_mass(refits, beta, pilot).max() - NEGLIGIBLE
    return [take(_ends(scouts), [chain]) for chain in np.flatnonzero(apart)]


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
