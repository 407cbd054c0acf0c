"""The normalising constant of prior x likelihood^weight, from its draws, over all its modes."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from arviz_ic.kernels import Array
from arviz_ic.methods.cross_validation.importance import overlap
from arviz_ic.methods.evidence.folding import Folding
from arviz_ic.methods.evidence.integral import Integral, integral
from arviz_ic.methods.evidence.unseen import NEGLIGIBLE, elsewhere, missed_spike, peaks
from arviz_ic.methods.sampling.refits import Refits
from arviz_ic.models.capabilities import Derivatives, Points, Weights
from arviz_ic.models.points import take

FEWEST_FOR_GRADIENTS = 20  # dimensions; with fewer, the draws tell the covariance well enough
MOST_FOR_GRADIENTS = 1500  # dimensions; the cost grows with their cube
SCOUTS, SCOUT_DRAWS = 4, 250
# A line can pass a mode at a distance, and so lose this many nats, and more for each observation.
DEPTH, DEPTH_EACH = 50.0, 2.0
EVEN_WEIGHTS = 0.3  # the least overlap of a chain's weights for an uneven prior


@dataclass(frozen=True, kw_only=True)
class Mode:
    """One that the chains never visited."""

    integral: Integral
    mirrors: bool  # whether the likelihood is the same there


@dataclass(frozen=True)
class Normaliser:
    refits: Refits
    weight: float
    folding: Folding
    points: Points
    chains: int

    def log_density(self, z: Array) -> Array:
        """Of the folded draws."""
        model = self.refits.model
        values = model.log_density(z, self._weights)
        values[(np.abs(z[:, self._angles]) > np.pi).any(axis=1)] = -np.inf
        if self.folding.mirrors and (finite := np.isfinite(values)).any():
            points = model.constrain(z[finite])
            inside = self.folding.fold(points)[1]
            values[finite] += np.where(inside, self.folding.log_gain(points), -np.inf)
        return values

    @cached_property
    def z(self) -> Array:
        """(chain, draw, dimension). Under an uneven prior, each chain is resampled in order."""
        points = self.points
        if self.folding.uneven:
            shares = np.cumsum(self._image_weights, axis=1) + np.arange(self.chains)[:, None]
            places = (np.arange(shares.size) + 0.5) / shares.shape[1]
            points = take(points, np.searchsorted(shares.ravel(), places))
        z = self.refits.model.unconstrain(self.folding.fold(points)[0])
        return z.reshape(self.chains, -1, z.shape[1])

    @cached_property
    def at_draws(self) -> Array:
        return self.log_density(self._flat).reshape(self.chains, -1)

    @property
    def folded_well(self) -> bool:
        return not self.folding.uneven or min(map(overlap, self._image_weights)) >= EVEN_WEIGHTS

    def integral(self, enough: float) -> Integral:
        """Gradients have to be compiled, so they are tried only if the error is above `enough`."""
        model, rng = self.refits.model, self.refits.rng
        found = integral(self.log_density, self.z, self.at_draws, rng)
        wanted = not (found.sound and found.error <= enough)
        useful = FEWEST_FOR_GRADIENTS <= self.z.shape[2] <= MOST_FOR_GRADIENTS
        # The gradient is that of the plain posterior.
        known = self.weight == 1 and not self.folding.mirrors
        if wanted and useful and known and isinstance(model, Derivatives):
            with suppress(ValueError):  # the library has no gradient for this model
                slopes = model.gradient(self._flat, jacobian=True)[1].reshape(self.z.shape)
                if np.isfinite(slopes).all():
                    other = integral(self.log_density, self.z, self.at_draws, rng, slopes)
                    return max(found, other, key=lambda x: x.overlap)
        return found

    @property
    def chains_apart(self) -> bool:
        return any(elsewhere(chain, self.z[0]) for chain in self.z[1:])

    @cached_property
    def leads(self) -> Array:
        """Points that may be in other modes."""
        depth = DEPTH + DEPTH_EACH * self.refits.scan.n
        return peaks(self.log_density, self.refits.model, self._flat, self._best, depth)

    @cached_property
    def spike(self) -> float:
        return missed_spike(self.log_density, self.z, self._best)

    def other_modes(self, log_value: float) -> list[Mode]:
        """Send a chain from each lead, and integrate those that settle in some new place."""
        if not len(self.leads):
            return []
        refits, starts = self.refits, self.refits.model.constrain(self.leads[:SCOUTS])
        run = refits.run(self.weight, starts=starts, draws=SCOUT_DRAWS)
        scouts = replace(self, points=run.points, chains=len(run.diverging))
        ours, known, modes = refits.scan.moments.total, [self._flat], []
        for z, at_draws, L in zip(
            scouts.z, scouts.at_draws, refits.log_likelihood(run), strict=True
        ):
            if all(elsewhere(z, region) for region in known):
                known.append(z)
                found = integral(self.log_density, z[None], at_draws[None], refits.rng)
                if found.log_value > log_value + np.log(NEGLIGIBLE):
                    alike = abs(L.mean() - ours.mean()) < ours.std() / 2
                    modes.append(Mode(integral=found, mirrors=bool(alike and self.weight)))
        return modes

    @cached_property
    def _weights(self) -> Weights:
        return {} if self.weight == 1 else self.refits.cell_weights(self.weight)

    @cached_property
    def _angles(self) -> Array:
        """The coordinates in which the density repeats, and of which one turn is to count."""
        model, z = self.refits.model, self._flat[:1]
        if model.normalised:
            return np.zeros(z.size, bool)
        returns = np.isclose(model.unconstrain(model.constrain(z + 2 * np.pi)), z, atol=1e-4)
        return np.asarray(returns & (np.abs(z) <= np.pi))[0]

    @property
    def _flat(self) -> Array:
        return self.z.reshape(-1, self.z.shape[2])

    @property
    def _best(self) -> Array:
        return self._flat[self.at_draws.argmax()]

    @cached_property
    def _image_weights(self) -> Array:
        return special.softmax(self.folding.log_gain(self.points).reshape(self.chains, -1), axis=1)
