"""PyMC 5 and 6."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pytensor
import xarray as xr
from pymc.pytensorf import extract_obs_data
from pymc.variational.minibatch_rv import MinibatchRandomVariable
from pytensor.compile import SharedVariable
from pytensor.graph.traversal import ancestors

from arviz_ic.kernels import Array
from arviz_ic.models.cache import Programs, digest
from arviz_ic.models.capabilities import Plan, Points, Run, cannot_evaluate
from arviz_ic.models.constraints import discrete
from arviz_ic.models.joint import Joint, Multivariate
from arviz_ic.models.multilevel import Effects, Multilevel
from arviz_ic.models.pymc import graphs, priors
from arviz_ic.models.pymc.batches import FAULTS, Batched, held
from arviz_ic.models.pymc.chains import Nutpie, StepMethods
from arviz_ic.models.pymc.joint import PyMCJoint
from arviz_ic.models.pymc.multilevel import PyMCEffects
from arviz_ic.models.pymc.target import NO_DERIVATIVE, Target
from arviz_ic.models.traced import TracedModel

_programs: WeakKeyDictionary[Any, Programs] = WeakKeyDictionary()


class PyMCAdapter(TracedModel, Multilevel, Multivariate):
    def __init__(self, model: Any) -> None:
        if any(isinstance(rv.owner.op, MinibatchRandomVariable) for rv in model.basic_RVs):
            raise ValueError(
                "The model's likelihood is a rescaled minibatch. Pass the same model built on "
                "all the data, without pm.Minibatch and total_size."
            )
        self.model, free = model, model.free_RVs
        self.names = [rv.name for rv in free]
        self.factors = [potential.name for potential in model.potentials]
        self.terms = [*(rv.name for rv in model.observed_RVs), *self.factors]
        self.imputed = [
            name
            for name in self.names
            if name.endswith("_unobserved") and f"{name[:-10]}observed" in self.terms
        ]
        self.improper = [rv.name for rv in free if priors.improper(rv)]
        self.constraints = {
            rv.name: priors.constraint(rv, model.rvs_to_transforms[rv]) for rv in free
        }
        self._programs = _programs.setdefault(model, Programs())
        self._version, self._all_shapes = _version(model, self._programs)
        self.shapes = {name: self._all_shapes[name] for name in self.names}
        values = (model.rvs_to_values[rv] for rv in graphs.continuous(model))
        self.size = sum(math.prod(self._all_shapes[value.name]) for value in values)
        self.normalised = self._kept(
            "normalised", lambda: all(priors.normalised(model, rv) for rv in free)
        )

    def parameters(self, posterior: xr.Dataset) -> xr.Dataset:
        found = super().parameters(posterior)
        for dim, index in found.indexes.items():
            labels = self.model.coords.get(dim)
            if labels is not None and index.is_unique and set(labels) == set(index):
                found = found.isel({dim: index.get_indexer(list(labels))})
        dims = self.model.named_vars_to_dims
        return found.assign(
            {
                name: array.transpose(..., *dims[name])
                for name, array in found.items()
                if name in dims and set(dims[name]) <= set(array.dims)
            }
        )

    def labelled(self, name: str, values: Array) -> xr.DataArray:
        array = super().labelled(name, values)
        dims = zip(array.dims, self.model.named_vars_to_dims.get(name, ()), strict=False)
        array = array.rename({default: dim for default, dim in dims if dim is not None})
        coords = {dim: self.model.coords.get(dim) or () for dim in array.dims}
        labels = {dim: np.fromiter(c, object) for dim, c in coords.items() if c}
        return array.assign_coords({d: x for d, x in labels.items() if len(x) == array.sizes[d]})

    def observed(self) -> xr.Dataset:
        values = {rv.name: self.model.rvs_to_values[rv] for rv in self.model.observed_RVs}
        return xr.Dataset(
            {name: self.labelled(name, np.array(extract_obs_data(x))) for name, x in values.items()}
        )

    def data(self) -> dict[str, Array]:
        return {x.name: np.asarray(extract_obs_data(x)) for x in self.model.data_vars} | (
            super().data()
        )

    def effects(self) -> Effects:
        return PyMCEffects(self)

    def joint(self, term: str) -> Joint:
        return PyMCJoint(self, term)

    def _kept[T](self, name: str, build: Callable[[], T], *more: object) -> T:
        """Whatever is built from the model is built once for each version of it."""
        return self._programs.get(name, (self._version, more), build)

    def _graph[T](self, build: Callable[[Any, graphs.Shapes], T]) -> T:
        try:
            return self._kept(build.__name__, lambda: build(self.model, self._all_shapes))
        except FAULTS as error:
            raise cannot_evaluate(error) from None

    @cached_property
    def _declared(self) -> graphs.Declared:
        return self._graph(graphs.declared)

    @cached_property
    def _free(self) -> graphs.Unconstrained:
        return self._graph(graphs.unconstrained)

    def pointwise(self, points: Points) -> Points:
        graph = self._declared
        function = self._kept("pointwise", lambda: Batched(graph.parameters, graph.terms))
        terms = function(*self._checked(points).values())
        return {name: np.asarray(x, float) for name, x in zip(self.terms, terms, strict=True)}

    def _from_declared(self, points: Points) -> tuple[Array, Array]:
        graph = self._declared
        function = self._kept(
            "to z", lambda: Batched(graph.parameters, [graph.z, graph.prior], light=True)
        )
        z, prior = function(*self._checked(points).values())
        return z, prior

    def _from_unconstrained(self, z: Array, whole: Points | None = None) -> tuple[Points, Array]:
        graph, names = self._free, discrete(self.constraints)
        outputs = [*graph.continuous, graph.prior_with_jacobian]
        function = self._kept(
            "from z", lambda: Batched([graph.z, *graph.discrete], outputs, light=True)
        )
        whole = whole or {name: np.zeros((len(z), *self.shapes[name])) for name in names}
        *values, prior = function(z, *(whole[name] for name in names))
        return dict(zip((n for n in self.names if n not in names), values, strict=True)), prior

    def gradient(self, z: Array, jacobian: bool = False) -> tuple[Array, Array]:
        def build() -> Batched:
            joint, flat = graphs.joint(self._free, jacobian), self._free.z
            slope = pytensor.grad(joint, flat, disconnected_inputs="ignore")
            return Batched([flat], [joint, slope], vectorise=False)

        try:
            value, slope = self._kept(f"gradient {jacobian}", build)(z)
        except NO_DERIVATIVE:
            raise ValueError(
                "PyTensor has no gradient for part of this model, so its mode cannot be found. "
                "Use dic(model, point='mean') or waic()."
            ) from None
        return value.astype(float), slope.astype(float)

    def directional(self, z: Array, directions: Array) -> tuple[Points, Array]:
        def build() -> Batched:
            inputs = [self._free.z, self._free.z.type()]
            return Batched(inputs, graphs.directional(self._free, inputs[1]), vectorise=False)

        try:
            function = self._kept("directional", build)
        except NO_DERIVATIVE:
            raise ValueError(
                "PyTensor has no second derivative for part of this model, such as a truncated "
                "or censored term, so BPIC cannot be computed. Use waic()."
            ) from None
        curvature, *terms = function(np.broadcast_to(z, directions.shape), directions)
        return dict(zip(self.terms, terms, strict=True)), curvature

    def _effect_places(self) -> list[slice]:
        return [place for place, _ in self._free.effects]

    def _effect_priors(self, z: Array) -> list[tuple[Array, Array]]:
        outputs = [x for _, prior in self._free.effects for x in prior]
        found = self._kept("effects", lambda: Batched([self._free.z], outputs, light=True))(z)
        return list(zip(found[::2], found[1::2], strict=True))

    def sample(self, plan: Plan) -> Run:
        starts = plan.starts or self._jittered(plan, self._around_initial_point)
        launch, cells = self._launch(plan, starts), list(self.cells.values())
        target = self._kept("target", lambda: Target(self._free, cells), cells)
        if Nutpie.takes(target):
            v, whole, diverging = self._kept("nutpie", lambda: Nutpie(target), cells).sample(launch)
        else:
            kinds = {n: priors.categories(self.model[n]) for n in discrete(self.constraints)}
            name = f"steps {plan.target_accept} {plan.max_treedepth}"
            with self._programs.lock:  # step methods have state
                steps = self._kept(name, lambda: StepMethods(target, kinds, plan), cells, kinds)
                v, whole, diverging = steps.sample(launch, starts)
        points = self._from_unconstrained(launch.coordinates.to_z(v), whole)[0] | whole
        return Run(points={name: points[name] for name in self.names}, diverging=diverging)

    def _around_initial_point(self, jitter: Array) -> Points:
        model, centre = self.model, self.model.initial_point(random_seed=0)
        z = [centre[model.rvs_to_values[rv].name].ravel() for rv in graphs.continuous(model)]
        whole = {
            name: np.repeat(centre[name][None], len(jitter), axis=0)
            for name in discrete(self.constraints)
        }
        return self._from_unconstrained(np.concatenate([[], *z]) + jitter, whole)[0] | whole


def _version(model: Any, programs: Programs) -> tuple[object, graphs.Shapes]:
    """Differs whenever compiled functions are outdated. They read shared data as it is now."""
    outputs = [*model.basic_RVs, *model.potentials, *map(model.rvs_to_values.get, model.basic_RVs)]
    variables = list(ancestors(outputs))
    shared = [held(x) for x in variables if isinstance(x, SharedVariable)]
    structure = (
        outputs,
        variables,
        [model.rvs_to_transforms[rv] for rv in model.free_RVs],
        [x.name for x in outputs],
        digest(held(x) for x in variables if not isinstance(x, SharedVariable)),
        [getattr(x, "shape", None) for x in shared],
        model.check_bounds,
    )

    def evaluate_shapes() -> graphs.Shapes:
        return {name: tuple(map(int, shape)) for name, shape in model.eval_rv_shapes().items()}

    try:
        shapes = programs.get("shapes", (structure, digest(shared)), evaluate_shapes)
    except FAULTS as error:
        raise cannot_evaluate(error) from None
    return (structure, shapes), shapes
