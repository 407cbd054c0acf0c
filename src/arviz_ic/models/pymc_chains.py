"""Samples a weighted PyMC density: with nutpie if it can, and otherwise with `pm.sample`.

Each sampler gets a stand-in model, whose one potential is the density and whose data are the
weights. Its continuous parameter is u, where z = origin + spread x u. That is how a chain gets a
start and a first metric without compiling again.
"""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.gradient import NullTypeGradError
from pytensor.graph.replace import graph_replace
from pytensor.graph.traversal import ancestors
from pytensor.graph.utils import MethodNotDefined

from arviz_ic.engine.running import default_threads
from arviz_ic.kernels import Array
from arviz_ic.models.capabilities import Plan, Points, cannot_start
from arviz_ic.models.pymc_graphs import Unconstrained, weighted_density

NO_DERIVATIVE = (NotImplementedError, MethodNotDefined, NullTypeGradError)
POLL = 0.5  # seconds between looks at nutpie's progress
Chains = tuple[Array, Points, Array]  # z and the discrete parameters, chains joined; diverging


class Target:
    """The weighted density, with its own copy of every shared variable."""

    def __init__(self, graph: Unconstrained, cells: list[tuple[int, ...]]) -> None:
        (self.size,) = graph.z.type.shape
        self.graph = graph
        self.weights = [_data(f"weight{i}", shape) for i, shape in enumerate(cells)]
        self.origin, self.spread = (_data(name, (self.size,)) for name in ("origin", "spread"))
        self.density = weighted_density(graph, self.weights)
        shared = [x for x in ancestors([self.density]) if isinstance(x, SharedVariable)]
        arrays = [x for x in shared if x not in self.weights and isinstance(x.type, pt.TensorType)]
        # nutpie takes dense arrays only, and takes them by name.
        self.dense = len(arrays) + len(self.weights) == len(shared)
        self.copies = {
            x: pytensor.shared(x.get_value(), f"data{i}", shape=x.type.shape)
            for i, x in enumerate(arrays)
        }
        try:
            pytensor.grad(self.density, graph.z, disconnected_inputs="ignore")
            self.smooth = True
        except NO_DERIVATIVE:
            self.smooth = False

    def add_to_model(self, discrete: list[Any], replacements: dict[Any, Any]) -> None:
        u = pm.Flat("u", shape=self.size) if self.size else pt.zeros(0)
        inputs = dict(zip(self.graph.discrete, discrete, strict=True))
        inputs[self.graph.z] = pt.specify_shape(self.origin + self.spread * u, self.size)
        pm.Potential("density", graph_replace(self.density, inputs | replacements, strict=False))


def _data(name: str, shape: tuple[int, ...]) -> Any:
    return pytensor.shared(np.ones(shape), name, shape=shape)


class Nutpie:
    def __init__(self, target: Target) -> None:
        import nutpie

        self.target = target
        with pm.Model(model=None) as model:
            target.add_to_model([], target.copies)
        self.compiled = nutpie.compile_pymc_model(model, jitter_rvs=set(), var_names=[])
        used = set(ancestors(model.potentials))
        self.copies = {x: copy.name for x, copy in target.copies.items() if copy in used}

    def sample(self, plan: Plan, weights: list[Array], z: Array, spread: Array) -> Chains:
        import nutpie

        data = {name: x.get_value(borrow=True) for x, name in self.copies.items()}
        data |= {x.name: w for x, w in zip(self.target.weights, weights, strict=True)}
        compiled = self.compiled.with_data(spread=spread)
        for name, values in data.items():
            try:
                compiled = compiled.with_data(**{name: values})
            except KeyError:  # it was optimised away
                continue
        seeds = np.random.default_rng(plan.seed).integers(2**31, size=plan.chains)
        with ExitStack() as cleanup:
            running = []
            for origin, seed in zip(z, seeds, strict=True):  # nutpie takes one start a run
                chain = nutpie.sample(
                    compiled.with_data(origin=origin),
                    draws=plan.draws,
                    tune=plan.tune,
                    chains=1,
                    seed=int(seed),
                    target_accept=plan.target_accept,
                    maxdepth=plan.max_treedepth,
                    progress_bar=False,
                    return_raw_trace=True,
                    blocking=False,
                )
                cleanup.callback(_cancel, chain)
                running.append(chain)
            traces = list(_finished(running, plan))
        u = np.array([_column(draws, "u")[-plan.draws :] for draws, _ in traces])
        diverging = np.array([_column(stats, "diverging")[-plan.draws :, 0] for _, stats in traces])
        return (z[:, None] + spread * u).reshape(-1, len(spread)), {}, diverging


def _finished(running: list[Any], plan: Plan) -> Iterator[tuple[Any, Any]]:
    """Each chain's draws and statistics, as Arrow tables."""
    told, length = 0, plan.tune + plan.draws
    for number, chain in enumerate(running):
        trace = None
        while trace is None:
            try:
                trace = chain.wait(timeout=POLL).get_arrow_trace()
                done = max(told, (number + 1) * length)
            except TimeoutError:
                so_far = (other.inspect().get_arrow_trace()[1] for other in running[number:])
                done = number * length + sum(stats.num_rows for part in so_far for stats in part)
            except RuntimeError as error:
                if "initiali" in str(error).lower():
                    raise cannot_start() from None
                raise
            plan.advance(done - told)
            told = done
        yield trace[0][0], trace[1][0]


def _cancel(chain: Any) -> None:
    with suppress(RuntimeError, ValueError):  # it has ended already
        chain.cancel()


def _column(table: Any, name: str) -> Array:
    import pyarrow

    column = pyarrow.array(table.column(name))
    flat = column.flatten() if hasattr(column, "flatten") else column
    return flat.to_numpy(zero_copy_only=False).reshape(table.num_rows, -1)


class Steps:
    """PyMC's own step methods, for discrete parameters and densities with no gradient."""

    def __init__(self, target: Target, kinds: dict[str, int | None], plan: Plan) -> None:
        """`kinds` has each discrete parameter's number of categories, if it has categories."""
        self.target, self.names = target, list(kinds)
        with pm.Model(model=None) as self.model:
            discrete, methods = [], []
            for number, (like, k) in enumerate(
                zip(target.graph.discrete, kinds.values(), strict=True)
            ):
                name, shape = f"k{number}", like.type.shape
                if k is None:
                    rv, method = (
                        pm.DiscreteUniform(name, -(2**52), 2**52, shape=shape),
                        pm.Metropolis,
                    )
                else:
                    rv = pm.Categorical(name, np.full(k, 1 / k), shape=shape)
                    method = pm.CategoricalGibbsMetropolis
                discrete.append(rv)
                methods.append(method)
            casts = [
                rv.astype(x.dtype) for rv, x in zip(discrete, target.graph.discrete, strict=True)
            ]
            target.add_to_model(casts, {})
            self.steps = [method([rv]) for method, rv in zip(methods, discrete, strict=True)]
            if target.size:
                u = [self.model["u"]]
                options = {"target_accept": plan.target_accept, "max_treedepth": plan.max_treedepth}
                self.steps.append(pm.NUTS(u, **options) if target.smooth else pm.Slice(u))

    def sample(
        self, plan: Plan, weights: list[Array], z: Array, spread: Array, discrete: Points
    ) -> Chains:
        target, origin = self.target, z.mean(axis=0)
        values = (origin, spread, *weights)
        for x, value in zip((target.origin, target.spread, *target.weights), values, strict=True):
            x.set_value(value)
        starts = [
            {f"k{i}": discrete[name][chain] for i, name in enumerate(self.names)}
            | ({"u": (z[chain] - origin) / spread} if target.size else {})
            for chain in range(plan.chains)
        ]
        try:
            with np.errstate(all="ignore"):
                trace = pm.sample(
                    plan.draws,
                    tune=plan.tune,
                    chains=plan.chains,
                    cores=min(plan.chains, default_threads()),
                    step=self.steps,
                    initvals=starts,
                    random_seed=plan.seed,
                    model=self.model,
                    quiet=True,
                    progressbar=False,
                    compute_convergence_checks=False,
                    return_inferencedata=False,
                    callback=lambda trace, draw: plan.advance(1),
                )
        except pm.exceptions.SamplingError:
            raise cannot_start() from None
        if (trace.nchains, len(trace)) != (plan.chains, plan.draws):  # PyMC swallows Ctrl-C
            raise KeyboardInterrupt
        shape = (plan.chains, plan.draws)
        u = trace["u"] if target.size else np.zeros((plan.chains * plan.draws, 0))
        nuts = "diverging" in trace.stat_names
        diverging = trace.get_sampler_stats("diverging") if nuts else np.zeros(shape, bool)
        found = {name: trace[f"k{i}"] for i, name in enumerate(self.names)}
        return origin + spread * u, found, diverging.reshape(shape)
