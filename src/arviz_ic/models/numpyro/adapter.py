"""NumPyro, in the precision that JAX is set to: switching it would corrupt JAX's caches."""

from collections.abc import Callable, Collection
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr

from arviz_ic.errors import listing
from arviz_ic.kernels import Array
from arviz_ic.models.capabilities import Plan, Points, Run, cannot_evaluate
from arviz_ic.models.constraints import discrete
from arviz_ic.models.effects import mean_and_sd
from arviz_ic.models.joint import Joint, Multivariate
from arviz_ic.models.multilevel import Effects, Multilevel
from arviz_ic.models.numpyro.chains import Chains, shielded
from arviz_ic.models.numpyro.joint import NumPyroJoint
from arviz_ic.models.numpyro.multilevel import NumPyroEffects
from arviz_ic.models.numpyro.programs import compiled, current, programs_of
from arviz_ic.models.numpyro.sites import Sites
from arviz_ic.models.numpyro.sums import SUM_OUT, inseparable
from arviz_ic.models.points import batch_size
from arviz_ic.models.traced import TracedModel

MOST_POINTS = 64  # in a compiled batch. Shorter ones are padded, so more would waste work.


class NumPyroAdapter(TracedModel, Multilevel, Multivariate):
    def __init__(
        self,
        fn: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        drawn: Collection[str] = (),
        last_state: Any = None,
    ) -> None:
        """`last_state` is that of the MCMC run, which leaves any `numpyro.param` as it was."""
        args, kwargs = tuple(map(current, args)), {name: current(x) for name, x in kwargs.items()}
        self.kwargs, self.precision = kwargs, jnp.result_type(float).type
        self.sites = sites = Sites(lambda: fn(*args, **kwargs), drawn, last_state is not None)
        self.names, self.terms, self.factors = list(sites.types), sites.terms, sites.factors
        self.constraints, self.improper = sites.constraints, sites.improper
        self.normalised, self.size = sites.normalised, sites.size
        self.shapes = {name: x.shape for name, x in sites.types.items()}
        self.imputed = [
            name
            for name in self.names
            if name.endswith("_unobserved") and f"{name[:-10]}observed" in self.terms
        ]

        traced = jax.jit(sites.outline).trace(sites.types | sites.enumeration.types)
        self._programs = programs_of(
            traced, (self.names, self.terms, self.constraints, self.factors)
        )
        widest = max((x.aval.size for step in traced.jaxpr.eqns for x in step.outvars), default=1)
        self._batch = min(batch_size(widest * sites.enumeration.most_states), MOST_POINTS)
        self._forward_mode = "custom_vjp" not in str(traced.jaxpr)
        if sites.enumeration.types and not self._fixed["checks"].get("separable"):
            raise inseparable(sites.enumeration.types)
        if hasattr(last_state, "potential_energy") and last_state.z.keys() == set(self.names):
            self._check_unchanged(last_state)

    def _check_unchanged(self, state: Any) -> None:
        """An MCMC object holds its model's data by reference, so they can have changed since."""
        if discrete(self.constraints):
            return
        stored = -np.ravel(state.potential_energy)
        z = np.hstack([np.reshape(state.z[name], (len(stored), -1)) for name in self.names])
        # float32 sums of many terms agree to about five digits.
        same = z.shape[1] == self.size and np.allclose(self.log_density(z, {}), stored, 1e-4, 0.02)
        if not same:
            raise ValueError(
                "The model in this MCMC no longer gives the density that its chains ended with: "
                "its data, or something else that it reads, has changed. Undo that or run it again."
            )

    def _batched(self, name: str, function: Callable[..., Any], *given: Any, size: int = 0) -> Any:
        """Apply a function of one point to each, in compiled batches of one size."""
        size, total = size or self._batch, len(jax.tree.leaves(given)[0])

        def batch(start: int) -> Any:
            rows = np.minimum(np.arange(start, start + size), total - 1)
            return jax.tree.map(lambda x: x[rows], given)

        def build() -> Any:
            return compiled(jax.vmap(function), *batch(0))

        def joined(*parts: Any) -> Array:
            return np.concatenate(parts)[:total] if len(parts) > 1 else np.array(parts[0])[:total]

        program = self._programs.get(f"{name} {size}", None, build)
        return jax.tree.map(joined, *(program(*batch(start)) for start in range(0, total, size)))

    def _at(self, name: str, function: Callable[[Points], Any], points: Points) -> Any:
        types = self.sites.types
        given = {n: np.asarray(x, types[n].dtype) for n, x in self._checked(points).items()}
        try:
            return self._batched(name, function, given)
        except (ValueError, TypeError, IndexError) as error:
            raise cannot_evaluate(error) from None

    def pointwise(self, points: Points) -> Points:
        terms = self._at("pointwise", self.sites.pointwise, points)
        return {name: np.asarray(terms[name], float) for name in self.terms}

    def _from_declared(self, points: Points) -> tuple[Array, Array]:
        return self._at("to z", self.sites.from_declared, points)

    def _from_unconstrained(self, z: Array) -> tuple[Points, Array]:
        found = self._batched("from z", self.sites.from_unconstrained, np.asarray(z, float))
        points, prior, jacobian = found
        with np.errstate(invalid="ignore"):
            return {name: points[name] for name in self.sites.z_shapes}, prior + jacobian

    @cached_property
    def _fixed(self) -> dict[str, Points]:
        """The observed values. One that moves with the parameters is not data."""

        def build() -> dict[str, Points]:
            z = np.random.default_rng(0).uniform(-2, 2, (2, self.size))
            whole = {name: np.zeros((2, *shape)) for name, shape in self.shapes.items()}
            facts = self._at("facts", self.sites.facts, whole | self.constrain(z))
            return {
                kind: {
                    name: x[0].copy()
                    for name, x in facts[kind].items()
                    if np.array_equal(x[0], x[1], equal_nan=True)
                }
                for kind in ("observed", "checks")
            }

        return self._programs.get("fixed", None, build)

    def observed(self) -> xr.Dataset:
        fixed = self._fixed["observed"]
        return xr.Dataset({n: self.labelled(n, fixed[n].copy()) for n in self.terms if n in fixed})

    def deterministics(self, points: Points) -> Points:
        return self._at("facts", self.sites.facts, points)["deterministics"]

    def data(self) -> dict[str, Array]:
        arrays = {n: x for n, x in self.kwargs.items() if isinstance(x, np.ndarray | jax.Array)}
        return {n: np.asarray(x) for n, x in arrays.items() if n not in self.terms} | super().data()

    def effects(self) -> Effects:
        return NumPyroEffects(self)

    def joint(self, term: str) -> Joint:
        return NumPyroJoint(self, term)

    def _parts(self, z: Any, jacobian: bool) -> tuple[Any, Points]:
        point, prior, log_jacobian = self.sites.from_unconstrained(z)
        return prior + log_jacobian if jacobian else prior, self.sites.pointwise(point)

    def _slope(self, z: Any, jacobian: bool = False) -> tuple[Any, tuple[Any, Points]]:
        def joint(z: Any) -> Any:
            prior, terms = self._parts(z, jacobian)
            return prior + sum(x.sum() for x in terms.values()), (prior, terms)

        return jax.grad(joint, has_aux=True)(z)

    def gradient(self, z: Array, jacobian: bool = False) -> tuple[Array, Array]:
        values, slopes = [], []
        for start in range(0, len(z), self._batch):
            slope, (prior, terms) = self._batched(
                f"gradient {jacobian}",
                lambda z: self._slope(z, jacobian),
                np.asarray(z[start : start + self._batch], float),
                size=int(len(z) == 1),  # an optimiser asks for one at a time
            )
            # An optimiser needs the sum in double precision.
            sums = (x.reshape(len(x), -1).sum(axis=1, dtype=float) for x in terms.values())
            values.append(sum(sums, prior.astype(float)))
            slopes.append(slope)
        return np.concatenate(values), np.concatenate(slopes, dtype=float)

    def directional(self, z: Array, directions: Array) -> tuple[Points, Array]:
        if not self._forward_mode:
            raise ValueError(
                "JAX has no forward derivative for part of this model, such as odeint, so BPIC "
                "cannot be computed. Use waic(), or a solver that has one."
            )

        def along(z: Any, direction: Any) -> Any:
            curvature, (_, terms) = jax.jvp(self._slope, (z,), (direction,))[1]
            return terms, curvature

        at = np.broadcast_to(np.asarray(z, float), directions.shape)
        return self._batched("directional", along, at, np.asarray(directions, float))

    @cached_property
    def _effects(self) -> list[str]:
        return self._programs.get("effect names", None, self.sites.effects)

    def _effect_places(self) -> list[slice]:
        return [self.sites.places[name] for name in self._effects]

    def _effect_priors(self, z: Array) -> list[tuple[Array, Array]]:
        found = self._batched("effects", self.sites.effect_priors, np.asarray(z, float))
        return [(found[n][0].astype(float), found[n][1].astype(float)) for n in self._effects]

    def _energy(self, v: Any, data: dict[str, Any]) -> Any:
        """Minus the weighted log density, in the sampler's coordinates."""
        z, jacobian = v, 0.0
        for name, place in zip(self._effects, self._effect_places(), strict=True):
            stand_in = data["precision"][place], data["tilt"][place]
            mean, sd = mean_and_sd(*self.sites.effect_priors(z)[name], *stand_in)
            z, jacobian = z.at[place].set(mean + sd * v[place]), jacobian + jnp.log(sd).sum()
        prior, terms = self._parts(z, jacobian=True)
        cells = (jnp.where(w == 0, 0, w * terms[name]) for name, w in data["weights"].items())
        return -prior - jacobian - sum(x.sum() for x in cells)

    def sample(self, plan: Plan) -> Run:
        if whole := discrete(self.constraints):
            raise ValueError(f"NUTS cannot sample the discrete site {listing(whole)}. {SUM_OUT}")
        if self.imputed:
            raise ValueError(
                f"obs_mask leaves the unused entries of {listing(self.imputed)} with no prior, so "
                "the chains would drift. Leave missing values out with handlers.mask instead."
            )

        starts = plan.starts or self._jittered(plan, lambda jitter: self.constrain(2 * jitter))
        launch = self._launch(plan, starts)
        energy = shielded(self._energy) if self._forward_mode else self._energy
        chains = self._programs.get("chains", plan.max_treedepth, lambda: Chains(energy, launch))
        v, diverging = chains.sample(launch)
        return Run(points=self.constrain(launch.coordinates.to_z(v)), diverging=diverging)
