"""A PyMC model's densities as PyTensor graphs of one point. Nothing here refers to the model."""

import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pytensor
import pytensor.tensor as pt
from pymc.logprob.basic import conditional_logp
from pymc.logprob.utils import CheckParameterValue, replace_rvs_by_values
from pytensor.graph import rewrite_graph
from pytensor.graph.replace import clone_replace, graph_replace
from pytensor.graph.traversal import ancestors
from pytensor.tensor.basic import MakeVector
from pytensor.tensor.math import All
from pytensor.tensor.random.op import RandomVariable

Shapes = Mapping[str, tuple[int, ...]]
# The families of effects, and where their loc and scale stand among the parameters
LOC_AND_SCALE = {"normal": 0, "laplace": 0, "logistic": 0, "cauchy": 0, "t": 1}
# Without the shapes, PyTensor 2 rewrites 0 / x for ever.
SIMPLIFY = ("ShapeOpt", "canonicalize")


@dataclass(frozen=True)
class Declared:
    """In terms of the free parameters, on the scale on which the model declares them."""

    parameters: list[Any]
    terms: list[Any]
    prior: Any
    z: Any


@dataclass(frozen=True, kw_only=True)
class Unconstrained:
    """In terms of z and the discrete parameters."""

    z: Any
    discrete: list[Any]
    continuous: list[Any]
    terms: list[Any]
    prior: Any
    prior_with_jacobian: Any
    own_priors: list[Any]  # of each free parameter, with the Jacobian, and not summed
    effects: list[tuple[slice, tuple[Any, Any]]]  # each one's place in z, its loc and its scale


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
        total([logps[value] for value in free.values()]),
    ]
    inputs = [pt.tensor(dtype=rv.dtype, shape=shapes[rv.name]) for rv in free]
    *terms, flat, prior = _in_terms_of(
        model, outputs, dict(zip(free.values(), inputs, strict=True))
    )
    return Declared(inputs, terms, prior, flat)


def unconstrained(model: Any, shapes: Shapes) -> Unconstrained:
    smooth = [model.rvs_to_values[rv] for rv in continuous(model)]
    z = pt.dvector(shape=(sum(math.prod(shapes[value.name]) for value in smooth),))
    inputs, places, start = {}, {}, 0
    for value in smooth:
        stop = start + math.prod(shapes[value.name])
        places[value], start = slice(start, stop), stop
        inputs[value] = z[places[value]].reshape(shapes[value.name]).astype(value.dtype)
    others = [model.rvs_to_values[rv] for rv in model.free_RVs]
    discrete = {
        v: pt.tensor(dtype=v.dtype, shape=shapes[v.name]) for v in others if v not in inputs
    }
    rvs = model.observed_RVs + model.potentials
    logps = model.logp(rvs, sum=False) if rvs else []
    effects = {} if discrete else _effects(model, shapes)
    groups = [
        [total(model.logp(model.free_RVs, jacobian=j, sum=False)) for j in (False, True)],
        [_cellwise(model, rv, logp) for rv, logp in zip(rvs, logps, strict=True)],
        model.replace_rvs_by_values(continuous(model)),
        model.logp(model.free_RVs, sum=False),
        *map(model.replace_rvs_by_values, effects.values()),
    ]
    outputs = iter(_in_terms_of(model, [x for group in groups for x in group], inputs | discrete))
    priors, terms, parameters, own, *moments = ([next(outputs) for _ in group] for group in groups)
    return Unconstrained(
        z=z,
        discrete=list(discrete.values()),
        continuous=parameters,
        terms=terms,
        prior=priors[0],
        prior_with_jacobian=priors[1],
        own_priors=own,
        effects=[(places[v], (loc, sd)) for v, (loc, sd) in zip(effects, moments, strict=True)],
    )


def _effects(model: Any, shapes: Shapes) -> dict[Any, list[Any]]:
    """The flat loc and scale of each parameter whose scale depends on other parameters."""
    found = {}
    for rv in model.free_RVs:
        op, value = rv.owner.op, model.rvs_to_values[rv]
        known = isinstance(op, RandomVariable) and op.name in LOC_AND_SCALE
        if known and model.rvs_to_transforms[rv] is None:
            prior = op.dist_params(rv.owner)[LOC_AND_SCALE[op.name] :][:2]
            if not set(ancestors(prior[1:])).isdisjoint(model.free_RVs):
                found[value] = [pt.broadcast_to(x, shapes[rv.name]).ravel() for x in prior]
    return found


def joint(graph: Unconstrained, jacobian: bool = False) -> Any:
    return total([graph.prior_with_jacobian if jacobian else graph.prior, *graph.terms])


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
        if hasattr(value.type, "dims"):  # pymc.dims has labelled tensors
            tensor = pytensor.xtensor.as_xtensor(tensor, dims=value.type.dims)
        replacements[value] = value.type.filter_variable(tensor)
    copies = clone_replace([_plain(x) for x in outputs], replacements)
    checks = "check_parameter_to_ninf_switch" if model.check_bounds else "remove_check_parameter"
    passes = [*SIMPLIFY, "stabilize", f"local_{checks}"]
    if "pytensor.xtensor" in sys.modules:  # under PyTensor 2, asking sooner breaks its import
        passes.append("lower_xtensor")
    # Removing views would remove any instruction to stop a gradient.
    return list(rewrite_graph(copies, include=passes, exclude=("local_view_op",)))


def _plain(x: Any) -> Any:
    return getattr(x, "values", x)


def total(parts: list[Any]) -> Any:
    return sum((_plain(x).sum() for x in parts), pt.zeros(()))
