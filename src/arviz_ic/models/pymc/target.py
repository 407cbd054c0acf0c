"""The weighted density of a PyMC model, as a stand-in model that a sampler can take.

Its one potential is the density, and its data are the weights. Its continuous parameter is u,
where the sampler's coordinates are origin + spread x u. That is how a chain gets a start and a
first metric without compiling again.
"""

import math
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.compile.builders import OpFromGraph
from pytensor.gradient import DisconnectedType, NullTypeGradError, disconnected_grad
from pytensor.graph import rewrite_graph
from pytensor.graph.replace import graph_replace
from pytensor.graph.traversal import ancestors
from pytensor.graph.utils import MethodNotDefined
from pytensor.tensor.elemwise import Elemwise

from arviz_ic.kernels import Array
from arviz_ic.models.effects import mean_and_sd
from arviz_ic.models.pymc.batches import dependents
from arviz_ic.models.pymc.graphs import SIMPLIFY, Unconstrained, total
from arviz_ic.models.traced import Launch

NO_DERIVATIVE = (NotImplementedError, MethodNotDefined, NullTypeGradError)
PULLBACK = "lop_overrides" if pytensor.__version__.startswith("2.") else "pullback"


class Target:
    def __init__(self, graph: Unconstrained, cells: list[tuple[int, ...]]) -> None:
        (self.size,) = graph.z.type.shape
        self.discrete, self.u = graph.discrete, graph.z.type()
        # All in one vector, as each shared variable adds to the time that nutpie takes to compile.
        shapes = [(self.size,)] * 4 + cells
        ends = np.cumsum([0, *map(math.prod, shapes)]).tolist()
        self.settings = pytensor.shared(np.ones(ends[-1]), "settings", shape=(ends[-1],))
        origin, spread, self.precision, self.tilt, *weights = (
            self.settings[start:stop].reshape(shape)
            for (start, stop), shape in zip(pairwise(ends), shapes, strict=True)
        )
        z, jacobian = self._to_z(graph, origin + spread * self.u)
        density = _weighted(graph, weights)
        self.density = graph_replace(density, {graph.z: z}, strict=False) + jacobian
        try:
            self.density, self.smooth = _with_gradient(self.density, self.u), True
        except NO_DERIVATIVE:
            self.smooth = False
        self.shared = [x for x in ancestors([self.density]) if isinstance(x, SharedVariable)]

    def _to_z(self, graph: Unconstrained, v: Any) -> tuple[Any, Any]:
        """As `Coordinates.to_z`, with its log Jacobian."""
        z, jacobian = v, 0.0
        for place, prior in graph.effects:
            loc, scale = graph_replace(list(prior), {graph.z: z}, strict=False)
            mean, sd = mean_and_sd(loc, scale, self.precision[place], self.tilt[place])
            z, jacobian = z[place].set(mean + sd * v[place]), jacobian + pt.log(sd).sum()
        return z, jacobian

    def settings_for(self, launch: Launch, origin: Array) -> Array:
        parts = (origin, launch.spread, launch.coordinates.precision, launch.coordinates.tilt)
        return np.concatenate([np.ravel(x) for x in (*parts, *launch.weights.values())])

    def add_to_model(self, replacements: dict[Any, Any]) -> None:
        u = pm.Flat("u", shape=self.size) if self.size else pt.zeros(0)
        density = graph_replace(self.density, replacements | {self.u: u}, strict=False)
        pm.Potential("density", density)


def _weighted(graph: Unconstrained, weights: list[Any]) -> Any:
    """A cell of weight 0 adds nothing to the density or to its gradient."""
    moving = dependents([graph.z], graph.terms)
    parts = [graph.prior_with_jacobian]
    for term, weight in zip(graph.terms, weights, strict=True):
        kept = pt.neq(weight, 0)
        parts.append(pt.switch(kept, weight * _shielded(term, kept, moving), 0))
    return total(parts)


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
        return pt.switch(kept, x, disconnected_grad(x))

    return rebuilt(term)


def _with_gradient(density: Any, u: Any) -> Any:
    """Differentiate now: a sampler would first simplify the shielding switches away."""
    slope = pytensor.grad(density, u, disconnected_inputs="ignore")
    density, slope = rewrite_graph([density, slope], include=SIMPLIFY)
    inputs = [x.type() for x in (density, slope, u)]

    def pullback(inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> list[Any]:
        return [DisconnectedType()(), DisconnectedType()(), cotangents[0] * inputs[1]]

    attach = OpFromGraph(
        inputs,
        [inputs[0].copy()],
        inline=True,
        connection_pattern=[[False], [False], [True]],
        on_unused_input="ignore",
        **{PULLBACK: pullback},
    )
    return attach(density, slope, u)
