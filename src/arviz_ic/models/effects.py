"""Coordinates in which a hierarchical model has no funnel.

With less weight on the data, a group scale reaches down to 0, and chains on centred effects
cannot follow it, however well the fit went. So the sampler moves each effect's standard score
under its prior times a normal stand-in for its likelihood, exp(tilt x - precision x^2 / 2).
That is non-centred where the scale is small and centred where it is large. Any stand-in gives
the right posterior; a good one gives it sooner.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from arviz_ic.kernels import Array

# The precisions to choose from, in units of the inverse variance of the effect's draws
PRECISIONS = (0.0, *2.0 ** np.arange(-5, 2.1, 0.5))
Priors = Callable[[Array], Sequence[tuple[Array, Array]]]  # each effect's loc and scale at each z


def mean_and_sd(loc: Any, scale: Any, precision: Any, tilt: Any) -> tuple[Any, Any]:
    """An effect's mean and sd given its hyperparameters, in any library's arrays."""
    shrinkage = 1 / (1 + precision * scale**2)
    return shrinkage * (loc + tilt * scale**2), scale * shrinkage**0.5


@dataclass(frozen=True, kw_only=True)
class Coordinates:
    """The sampler's v equals z, except in the effects' places. Parents come before children."""

    places: Sequence[slice]
    priors: Priors
    precision: Array
    tilt: Array

    @classmethod
    def fitted(
        cls, places: Sequence[slice], priors: Priors, size: int, z: Array | None
    ) -> Coordinates:
        """With the stand-ins under which some draws are most likely."""
        precision, tilt = np.ones(size), np.zeros(size)
        if places and z is not None:
            for place, (loc, scale) in zip(places, priors(z), strict=True):
                precision[place], tilt[place] = _stand_in(z[:, place], loc, scale)
        return cls(places=places, priors=priors, precision=precision, tilt=tilt)

    def from_z(self, z: Array) -> Array:
        v = z.copy()
        for number, place in enumerate(self.places):
            mean, sd = self._moments(z, number)
            v[:, place] = np.divide(z[:, place] - mean, sd, out=np.zeros_like(mean), where=sd > 0)
        return v

    def to_z(self, v: Array) -> Array:
        z = v.astype(float)
        for number, place in enumerate(self.places):
            mean, sd = self._moments(z, number)
            z[:, place] = mean + sd * v[:, place]
        return z

    def _moments(self, z: Array, number: int) -> tuple[Array, Array]:
        place, (loc, scale) = self.places[number], self.priors(z)[number]
        with np.errstate(all="ignore"):
            return mean_and_sd(loc, scale, self.precision[place], self.tilt[place])


def _stand_in(x: Array, loc: Array, scale: Array) -> tuple[Array, Array]:
    best = np.full(x.shape[1], -np.inf)
    precision, tilt = np.zeros_like(best), np.zeros_like(best)
    with np.errstate(all="ignore"):
        for trial in np.divide.outer(PRECISIONS, x.var(axis=0)):
            untilted, sd = mean_and_sd(loc, scale, trial, 0.0)
            # A likelihood with no curvature cannot keep pulling.
            slope = (trial > 0) * (x - untilted).sum(axis=0) / (sd**2).sum(axis=0)
            score = -np.sum(np.log(sd) + ((x - untilted) / sd - slope * sd) ** 2 / 2, axis=0)
            better = score > best
            for kept, found in ((best, score), (precision, trial), (tilt, slope)):
                kept[better] = found[better]
    return precision, tilt
