"""Samples a weighted PyMC density: with nutpie if it can, and otherwise with `pm.sample`."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

from arviz_ic.engine.running import default_threads, serial_blas
from arviz_ic.kernels import Array
from arviz_ic.models.capabilities import Plan, Points, cannot_start
from arviz_ic.models.pymc.target import Target
from arviz_ic.models.traced import Launch

POLL = 0.5  # seconds between looks at nutpie's progress
ANY_COUNT = 2**52  # bounds a stand-in for a discrete parameter, whose real prior is in the density
# Any other way to start a process runs the user's script again, and only Linux forks safely.
FORKS = sys.platform == "linux"
Chains = tuple[Array, Points, Array]  # the coordinates and discrete parameters; diverging


class Nutpie:
    def __init__(self, target: Target) -> None:
        import nutpie

        # nutpie takes new data by name, and a user's shared variable need not have one.
        self.target, self.names = target, {x: f"data{i}" for i, x in enumerate(target.shared)}
        copies = {
            x: pytensor.shared(x.get_value(), name, shape=x.type.shape)
            for x, name in self.names.items()
        }
        with pm.Model(model=None) as model:
            target.add_to_model(copies)
        self.compiled = nutpie.compile_pymc_model(model, jitter_rvs=set(), var_names=[])

    @staticmethod
    def takes(target: Target) -> bool:
        dense = all(isinstance(x.type, pt.TensorType) for x in target.shared)
        return target.smooth and dense and not target.discrete and bool(find_spec("nutpie"))

    def sample(self, launch: Launch) -> Chains:
        import nutpie

        plan, compiled, target = launch.plan, self.compiled, self.target
        for x, name in self.names.items():
            with suppress(KeyError):  # it was optimised away
                compiled = compiled.with_data(**{name: x.get_value(borrow=True)})
        seeds = np.random.default_rng(plan.seed).integers(2**31, size=plan.chains)
        with serial_blas(), ExitStack() as cleanup:
            running = []
            # nutpie takes one start a run.
            for origin, seed in zip(launch.starts, seeds, strict=True):
                settings = {self.names[target.settings]: target.settings_for(launch, origin)}
                chain = nutpie.sample(
                    compiled.with_data(**settings),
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
        return np.concatenate(launch.starts[:, None] + launch.spread * u), {}, diverging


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


class StepMethods:
    """PyMC's own step methods, for discrete parameters and densities with no gradient."""

    def __init__(self, target: Target, kinds: dict[str, int | None], plan: Plan) -> None:
        """`kinds` has each discrete parameter's number of categories, if it has categories."""
        self.target, self.names = target, list(kinds)
        with pm.Model(model=None) as self.model:
            stand_ins = {}
            for number, (x, k) in enumerate(zip(target.discrete, kinds.values(), strict=True)):
                name, shape = f"k{number}", x.type.shape
                stand_ins[x] = (
                    pm.Categorical(name, np.full(k, 1 / k), shape=shape)
                    if k
                    else pm.DiscreteUniform(name, -ANY_COUNT, ANY_COUNT, shape=shape)
                )
            target.add_to_model({x: rv.astype(x.dtype) for x, rv in stand_ins.items()})
            self.steps = [
                pm.CategoricalGibbsMetropolis([rv]) if k else pm.Metropolis([rv])
                for rv, k in zip(stand_ins.values(), kinds.values(), strict=True)
            ]
            if target.size:
                u = [self.model["u"]]
                options = {"target_accept": plan.target_accept, "max_treedepth": plan.max_treedepth}
                self.steps.append(pm.NUTS(u, **options) if target.smooth else pm.Slice(u))

    def sample(self, launch: Launch, discrete: Points) -> Chains:
        target, plan, origin, spread = self.target, launch.plan, launch.starts[0], launch.spread
        target.settings.set_value(target.settings_for(launch, origin))
        starts = [
            {f"k{i}": discrete[name][chain] for i, name in enumerate(self.names)}
            | ({"u": (launch.starts[chain] - origin) / spread} if target.size else {})
            for chain in range(plan.chains)
        ]
        left = plan.chains * (plan.tune + plan.draws)

        def advance(trace: Any, draw: Any) -> None:
            nonlocal left
            left -= 1
            plan.advance(1)

        try:
            with np.errstate(all="ignore"):
                fit = pm.sample(
                    plan.draws,
                    tune=plan.tune,
                    chains=plan.chains,
                    cores=min(plan.chains, default_threads()) if FORKS else 1,
                    mp_ctx="fork" if FORKS else None,
                    step=self.steps,
                    initvals=starts,
                    random_seed=plan.seed,
                    model=self.model,
                    quiet=True,
                    progressbar=False,
                    compute_convergence_checks=False,
                    callback=advance,
                )
        except pm.exceptions.SamplingError:
            raise cannot_start() from None
        if left:  # PyMC swallows Ctrl-C
            raise KeyboardInterrupt
        # After a Gibbs step, PyMC 5 keeps the tuning draws.
        fit, shape = fit.isel(draw=slice(-plan.draws, None)), (plan.chains, plan.draws)
        draws = {name: np.concatenate(x.values) for name, x in fit["posterior"].data_vars.items()}
        u = draws.get("u", np.zeros((plan.chains * plan.draws, 0)))
        stats = getattr(fit, "sample_stats", {})  # Gibbs steps alone leave none in PyMC 5
        diverging = np.array(stats.get("diverging", np.zeros(shape)), bool)
        return origin + spread * u, {n: draws[f"k{i}"] for i, n in enumerate(self.names)}, diverging
