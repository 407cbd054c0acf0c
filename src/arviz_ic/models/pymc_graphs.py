"""A PyMC model's densities as PyTensor graphs of one point. Nothing here refers to the model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import pytensor
import pytensor.tensor as pt
from pymc.logprob.basic import conditional_logp
from pymc.logprob.utils import CheckParameterValue, replace_rvs_by_values
from pytensor.graph import rewrite_graph
from pytensor.graph.replace import clone_replace, graph_replace
from pytensor.tensor.basic import MakeVector
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.math import All
from pytensor.tensor.random.op import RandomVariable

from arviz_ic.models.pytensor_batches import dependents

Shapes = Mapping[str, tuple[int, ...]]


@dataclass(frozen=True)
class Declared:
    """In terms of the free parameters, on the scale on which the model declares them."""

    parameters: list[Any]
    terms: list[Any]
    prior: Any
    z: Any


@dataclass(frozen=True)
class Unconstrained:
    """In terms of z and the discrete parameters."""

    z: Any
    discrete: list[Any]
    continuous: list[Any]
    terms: list[Any]
    prior: Any
    prior_with_jacobian: Any


def continuous(model: Any) -> list[Any]:
    return [rv for rv in model.free_RVs if rv.dtype.startswith("float")]


def declared(model: Any, shapes: Shapes) -> Declared:
    free = {rv: rv.type(name=rv.name) for rv in model.free_RVs}
    values = free | {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
    logps = conditional_logp(values)
    z = [pt.zeros(0)]
    for rv in continuous(model):
        transform = model.rvs_to_transforms[rv]
        value = free[rv] if transform is None else transform.forward(free[rv], *rv.owner.inputs)
        z.append(_plain(value).ravel())
    outputs = [
        *(_cellwise(model, rv, logps[values[rv]]) for rv in model.observed_RVs),
        *replace_rvs_by_values([*model.potentials, pt.concatenate(z)], rvs_to_values=values),
        _total([logps[value] for value in free.values()]),
    ]
    inputs = [pt.tensor(dtype=rv.dtype, shape=shapes[rv.name]) for rv in free]
    *terms, flat, prior = _in_terms_of(
        model, outputs, dict(zip(free.values(), inputs, strict=True))
    )
    return Declared(inputs, terms, prior, flat)


def unconstrained(model: Any, shapes: Shapes) -> Unconstrained:
    smooth = [model.rvs_to_values[rv] for rv in continuous(model)]
    z = pt.dvector(shape=(sum(math.prod(shapes[value.name]) for value in smooth),))
    inputs, start = {}, 0
    for value in smooth:
        stop = start + math.prod(shapes[value.name])
        inputs[value], start = z[start:stop].reshape(shapes[value.name]).astype(value.dtype), stop
    others = [model.rvs_to_values[rv] for rv in model.free_RVs]
    discrete = {
        v: pt.tensor(dtype=v.dtype, shape=shapes[v.name]) for v in others if v not in inputs
    }
    rvs = model.observed_RVs + model.potentials
    logps = model.logp(rvs, sum=False) if rvs else []
    outputs = [
        *(_total(model.logp(model.free_RVs, jacobian=j, sum=False)) for j in (False, True)),
        *(_cellwise(model, rv, logp) for rv, logp in zip(rvs, logps, strict=True)),
        *model.replace_rvs_by_values(continuous(model)),
    ]
    prior, with_jacobian, *rest = _in_terms_of(model, outputs, inputs | discrete)
    terms, parameters = rest[: len(rvs)], rest[len(rvs) :]
    return Unconstrained(z, list(discrete.values()), parameters, terms, prior, with_jacobian)


def joint(graph: Unconstrained, jacobian: bool = False) -> Any:
    return _total([graph.prior_with_jacobian if jacobian else graph.prior, *graph.terms])


def directional(graph: Unconstrained, direction: Any) -> list[Any]:
    """Along a direction, the derivatives of the log joint's gradient and of each term."""
    z, loose = graph.z, {"disconnected_inputs": "ignore"}

    def along(output: Any) -> Any:
        # Two reverse passes make one forward pass, for which many operations have no rule.
        weights = output.type()
        pulled = pytensor.grad(None, z, known_grads={output: weights}, **loose)
        pushed = pytensor.grad(pulled @ direction, weights, **loose)
        return graph_replace(pushed, {weights: pt.ones_like(output)}, strict=False)

    curvature = pytensor.grad(pytensor.grad(joint(graph), z) @ direction, z, **loose)
    return [curvature, *map(along, graph.terms)]


def weighted_density(graph: Unconstrained, weights: list[Any]) -> Any:
    """The sampler's target. A cell of weight 0 adds nothing to it or to its gradient."""
    moving = dependents([graph.z], graph.terms)
    parts = [graph.prior_with_jacobian]
    for term, weight in zip(graph.terms, weights, strict=True):
        kept = pt.neq(weight, 0)
        parts.append(pt.switch(kept, weight * _shielded(term, kept, moving), 0))
    return _total(parts)


def _shielded(term: Any, kept: Any, moving: set[Any]) -> Any:
    """The term, with a switch on each input of its cellwise formula.

    A left-out cell's derivative may be NaN, and 0 x NaN is NaN. A switch's gradient selects
    instead of multiplying, so it stops the NaN before the cells are summed.
    """

    @cache
    def rebuilt(x: Any) -> Any:
        if x not in moving or not x.dtype.startswith("float"):
            return x
        if x.owner and isinstance(x.owner.op, Elemwise) and x.broadcastable == term.broadcastable:
            return x.owner.op(*map(rebuilt, x.owner.inputs))
        return pt.switch(kept, x, pt.ones((), x.dtype))

    return rebuilt(term)


def _cellwise(model: Any, rv: Any, logp: Any) -> Any:
    """PyMC makes all cells -inf if one has invalid parameters, but that one may be left out."""
    node = logp.owner
    if not (model.check_bounds and node and isinstance(node.op, CheckParameterValue)):
        return logp
    op = rv.owner.op
    if not isinstance(op, RandomVariable) or op.ndim_supp or any(op.ndims_params):
        return logp
    logp, *conditions = node.inputs
    while conditions:
        condition = conditions.pop()
        if condition.owner and isinstance(condition.owner.op, All | MakeVector):
            conditions += condition.owner.inputs
        else:
            logp = pt.switch(condition, logp, -math.inf)
    return logp


def _in_terms_of(model: Any, outputs: list[Any], inputs: dict[Any, Any]) -> list[Any]:
    """Plain, stabilised copies of the outputs, in which invalid parameters give -inf."""
    replacements = {}
    for value, tensor in inputs.items():
        if dims := getattr(value.type, "dims", None):  # pymc.dims has labelled tensors
            tensor = pytensor.xtensor.as_xtensor(tensor, dims=dims)
        elif dims is not None:
            tensor = pytensor.xtensor.as_xtensor(tensor)
        replacements[value] = value.type.filter_variable(tensor)
    copies = clone_replace([_plain(x) for x in outputs], replacements)
    checks = "check_parameter_to_ninf_switch" if model.check_bounds else "remove_check_parameter"
    passes = ("lower_xtensor", "canonicalize", "stabilize", f"local_{checks}")
    # Removing views would remove any instruction to stop a gradient.
    return list(rewrite_graph(copies, include=passes, exclude=("local_view_op",)))


def _plain(x: Any) -> Any:
    return getattr(x, "values", x)


def _total(parts: list[Any]) -> Any:
    return sum((_plain(x).sum() for x in parts), pt.zeros(()))
