"""What PyMC and NumPyro have in common: their libraries compile any function of the model."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from arviz_ic.kernels import Array
from arviz_ic.models.capabilities import (
    Derivatives,
    Plan,
    Points,
    Refit,
    Weights,
    cannot_evaluate,
    cannot_start,
)
from arviz_ic.models.effects import Coordinates
from arviz_ic.models.points import batch_size, batches, count, evenly, take, weighted

EDGE = 16.0  # the z of a draw that was rounded onto a bound: float32 resolves about exp(-16)
GUIDE_DRAWS = 400  # they give each spread to within about 5%
START_TRIES = 20  # jittered initial values for each chain, of which the first possible one is used


@dataclass(frozen=True, kw_only=True)
class Launch:
    """A plan in the sampler's own coordinates."""

    plan: Plan
    weights: Points  # for every cell of every term
    coordinates: Coordinates
    starts: Array  # (chain, dimension)
    spread: Array


class TracedModel(Derivatives, Refit):
    shapes: dict[str, tuple[int, ...]]  # of each free parameter
    size: int  # of z

    @abstractmethod
    def _from_declared(self, points: Points) -> tuple[Array, Array]:
        """Each point's z, which is NaN outside the support, and its log prior."""

    @abstractmethod
    def _from_unconstrained(self, z: Array) -> tuple[Points, Array]:
        """The continuous parameters at each z, and log prior + log Jacobian."""

    @abstractmethod
    def _effect_places(self) -> Sequence[slice]:
        """Where in z the parameters are whose prior has a loc and an unknown scale."""

    @abstractmethod
    def _effect_priors(self, z: Array) -> Sequence[tuple[Array, Array]]:
        """The loc and scale of each of those, (point, cell)."""

    def unconstrain(self, points: Points) -> Array:
        z = self._from_declared(self._off_the_edge(points))[0]
        return np.nan_to_num(z.astype(float), posinf=EDGE, neginf=-EDGE)

    def log_prior(self, points: Points) -> Array:
        z, prior = self._from_declared(self._off_the_edge(points))
        # A transform such as `ordered` can bound a parameter where its density does not.
        return np.where(np.isnan(z).any(axis=1) | np.isnan(prior), -np.inf, prior.astype(float))

    def constrain(self, z: Array) -> Points:
        return self._from_unconstrained(z)[0]

    def log_density(self, z: Array, weights: Weights) -> Array:
        points, prior = self._from_unconstrained(z)
        if not self.terms:
            return np.where(prior < np.inf, prior, -np.inf)
        size = batch_size(sum(map(math.prod, self.cells.values())))
        terms = np.concatenate([self._total(part, weights) for part in batches(points, size)])
        with np.errstate(invalid="ignore"):
            density = prior + terms
        return np.where(density < np.inf, density, -np.inf)

    def _total(self, points: Points, weights: Weights) -> Array:
        try:
            return weighted(self.pointwise(points), weights)
        except ValueError:  # such as a matrix that cannot be factored; find the points at fault
            if count(points) == 1:
                return np.full(1, -np.inf)
            halves = batches(points, (count(points) + 1) // 2)
            return np.concatenate([self._total(half, weights) for half in halves])

    @cached_property
    def cells(self) -> dict[str, tuple[int, ...]]:
        """The shape of each term."""
        anywhere = {name: np.zeros((1, *shape), int) for name, shape in self.shapes.items()}
        terms = self.pointwise(anywhere | self.constrain(np.zeros((1, self.size))))
        return {name: values.shape[1:] for name, values in terms.items()}

    def _off_the_edge(self, points: Points) -> Points:
        """A share that underflowed to 0 would spoil the z of all the others."""
        return points | {
            name: np.where(points[name] == 0, np.finfo(np.float32).tiny, points[name])
            for name, constraint in self.constraints.items()
            if constraint.simplex
        }

    def _checked(self, points: Points) -> Points:
        """Compiled code trusts the shapes that it is given."""
        for name, shape in self.shapes.items():
            if (given := points[name].shape[1:]) != shape:
                raise cannot_evaluate(f"{name!r} has the shape {given}, not the model's {shape}")
        return {name: points[name] for name in self.shapes}

    def _launch(self, plan: Plan, starts: Points) -> Launch:
        guide = None if plan.guide is None else self.unconstrain(evenly(plan.guide, GUIDE_DRAWS))
        coordinates = Coordinates.fitted(
            self._effect_places(), self._effect_priors, self.size, guide
        )
        spread = np.ones(self.size)
        if guide is not None:  # quartiles withstand heavy tails
            low, high = np.percentile(coordinates.from_z(guide), [25, 75], axis=0)
            spread = np.where(high > low, (high - low) / 1.349, 1.0)
        return Launch(
            plan=plan,
            weights={
                name: np.full(shape, plan.weights.get(name, 1.0), float)
                for name, shape in self.cells.items()
            },
            coordinates=coordinates,
            starts=coordinates.from_z(self.unconstrain(starts)),
            spread=spread,
        )

    def _jittered(self, plan: Plan, around: Callable[[Array], Points]) -> Points:
        """A start for each chain. `around` moves the library's initial point by each row."""
        rng = np.random.default_rng([plan.seed, 1])
        points = around(rng.uniform(-1, 1, (START_TRIES * plan.chains, self.size)))
        totals = [self._total(point, plan.weights) for point in batches(points, 1)]
        possible = np.flatnonzero(np.isfinite(np.concatenate(totals)))
        if not len(possible):
            raise cannot_start()
        return take(points, np.resize(possible, plan.chains))
