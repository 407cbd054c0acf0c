"""One observed vector of a PyMC model, as a function of its value."""

from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.logprob.utils import replace_rvs_by_values
from pytensor.compile import Mode
from pytensor.graph.replace import graph_replace, vectorize_graph

from arviz_ic.kernels import Array
from arviz_ic.models.capabilities import Points, Refit, cannot_evaluate
from arviz_ic.models.joint import EXTRA, Joint, Slopes, conditionals, no_steps, steps
from arviz_ic.models.pymc import graphs
from arviz_ic.models.pymc.batches import FAULTS, Batched
from arviz_ic.models.pymc.target import NO_DERIVATIVE

if TYPE_CHECKING:
    from arviz_ic.models.pymc.adapter import PyMCAdapter


class _Interpreted(Batched):
    """The work is in LAPACK, and Numba would take longer to compile it than all draws take."""

    def _compile(self, inputs: list[Any], outputs: list[Any]) -> Any:
        mode = Mode(linker="py", optimizer="fast_run").excluding("fusion", "inplace", "cxx_only")
        return pm.compile(inputs, outputs, mode=mode, on_unused_input="ignore", trust_input=True)


class PyMCJoint(Joint):
    def __init__(self, adapter: PyMCAdapter, term: str) -> None:
        self.adapter, self.model, self.term = adapter, adapter.model, term
        # Some densities copy the random variables in their graph, so values stand in for those.
        self.free = {rv: rv.type(name=rv.name) for rv in self.model.free_RVs}
        others = {rv: self.model.rvs_to_values[rv] for rv in self.model.observed_RVs}
        self.observed = others.pop(rv := self.model[term])
        (self.rv,) = replace_rvs_by_values([rv], rvs_to_values=self.free | others)
        self.shape = adapter.observed()[term].shape
        self.y = pt.tensor(dtype=self.rv.dtype, shape=(int(np.prod(self.shape)),))
        student = isinstance(self.rv.owner.op, pm.MvStudentT)
        self.nu = self._parameters()[0].sum() if student else None

    def slopes(self, points: Points, y: Array, directions: Array) -> Slopes:
        adapter = self.adapter
        try:
            function = adapter._kept(f"slopes of {self.term}", self._compiled)
        except (*FAULTS, *NO_DERIVATIVE) as error:
            raise cannot_evaluate(error) from None
        given = [*adapter._checked(points).values()]
        same = (np.broadcast_to(x, (len(given[0]), *x.shape)) for x in (y, directions))
        log_density, gradient, hessian, *nu = function(*given, *same)
        return Slopes(log_density, gradient, hessian, nu[0] if nu else None)

    def _compiled(self) -> Batched:
        model, shapes = self.model, self.adapter.shapes
        directions = pt.tensor(dtype=self.y.dtype, shape=(None, *self.y.type.shape))
        outputs = [x for x in self._slopes(directions) if x is not None]
        inputs = {x: pt.tensor(dtype=x.dtype, shape=shapes[x.name]) for x in self.free.values()}
        outputs = graphs._in_terms_of(model, outputs, inputs)
        return _Interpreted([*inputs.values(), self.y, directions], outputs, vectorise=False)

    def _slopes(self, directions: Any) -> Slopes:
        y, direction = self.y, self.y.type()
        log_density = pm.logp(self.rv, y.reshape(self.shape)).sum()
        gradient = pytensor.grad(log_density, y)
        hessian = pytensor.grad(gradient @ direction, y, disconnected_inputs="ignore")
        return Slopes(
            log_density, gradient, vectorize_graph(hessian, {direction: directions}), self.nu
        )

    def extended(self, kind: Literal["conditionals", "steps"], directions: Array) -> Refit:
        from arviz_ic.models.pymc.adapter import PyMCAdapter

        def build() -> Any:
            if kind == "steps":
                extra = self._steps()
            else:
                along = pt.as_tensor(directions.astype(self.y.dtype))
                extra = conditionals(pt, pt, self._slopes(along), directions)
            back = {value: rv for rv, value in self.free.items()}
            back[self.y] = pt.specify_shape(self.observed.ravel(), self.y.type.shape)
            extra = graph_replace(extra, back, strict=False)
            extra.name = EXTRA
            # A clone would copy the data, and cannot hold initial values.
            view = object.__new__(type(self.model))
            vars(view).update(vars(self.model), potentials=[*self.model.potentials, extra])
            return view

        return PyMCAdapter(self.adapter._kept(f"{kind} of {self.term}", build, len(directions)))

    def _steps(self) -> Any:
        op, y, parameters = self.rv.owner.op, self.y, self._parameters()
        if isinstance(op, pm.MvNormal | pm.MvStudentT):
            mean, matrix = parameters[-2].ravel(), parameters[-1].reshape((y.shape[0], -1))
            root = pt.linalg.cholesky(matrix)
            white = pt.linalg.solve_triangular(root, y - mean, lower=True)
            return steps(pt, pt, white, pt.diagonal(root), self.nu)
        if isinstance(op, pm.AR):
            (rho, sigma, start), order = parameters[:3], op.ar_order
            rho = rho.ravel()
            lagged = (y[order - lag : -lag] for lag in range(1, order + 1))
            mean = sum(rho[number] * x for number, x in enumerate(lagged, op.constant_term))
            later = pm.Normal.dist(mean + (rho[0] if op.constant_term else 0), sigma.ravel())
            if start.owner.op.ndim_supp == 0:
                return _joined(pm.logp(start, y[:order]), pm.logp(later, y[order:]))
        if isinstance(op, pm.RandomWalk) and op.ndim_supp == 1:
            start, innovation = parameters[:2]
            return _joined(pm.logp(start, y[:1]), pm.logp(innovation, pt.diff(y)))
        raise no_steps(self.term)

    def _parameters(self) -> list[Any]:
        return list(self.rv.owner.op.dist_params(self.rv.owner))


def _joined(*parts: Any) -> Any:
    return pt.concatenate([part.ravel() for part in parts])
