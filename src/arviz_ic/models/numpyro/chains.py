"""Samples a weighted density with `numpyro.infer.hmc.hmc`, the functional form of NumPyro's NUTS.

`MCMC.run` would compile again for each length of run, and could not be interrupted.
"""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer.hmc import hmc

from arviz_ic.engine.running import default_threads
from arviz_ic.kernels import Array
from arviz_ic.models.capabilities import Plan, cannot_start
from arviz_ic.models.numpyro.programs import compiled
from arviz_ic.models.traced import Launch

CHUNK, PATIENCE = 128, 0.2  # the most iterations and about the most seconds of a compiled call
WARMUP = 1_000_000  # fixed at compilation, so a stage starts its count just short of it
WINDOWS = (0.15, 0.15, 0.2)  # shares of the warm-up that each end with a new metric
MORE_WINDOWS, UNSETTLED = 10, 10.0  # the last is repeated while a variance moves by this factor
Data = dict[str, Any]
Energy = Callable[[Any, Data], Any]


def shielded(energy: Energy) -> Energy:
    """The energy, with a gradient that a left-out cell cannot spoil.

    In reverse mode, its NaN derivative times its weight of 0 is NaN. Forward mode selects
    instead of multiplying, but costs a pass for each parameter, so it is the second resort.
    """

    def derivative(primals: Any, tangents: Any) -> Any:
        z, data = primals
        value, slope = jax.value_and_grad(energy)(z, data)

        def along(axis: Any) -> Any:
            direction = jnp.zeros_like(z).at[axis].set(1)
            return jax.jvp(lambda z: energy(z, data), (z,), (direction,))[1]

        spoilt = jnp.isfinite(value) & jnp.isnan(slope).any()
        slope = jax.lax.cond(spoilt, lambda: jax.lax.map(along, jnp.arange(len(z))), lambda: slope)
        return value, slope @ tangents[0]

    function = jax.custom_jvp(energy)
    function.defjvp(derivative)
    return function


class Chains:
    def __init__(self, energy: Energy, launch: Launch) -> None:
        initialise, transition = hmc(potential_fn_gen=lambda data: lambda z: energy(z, data))
        size, depth = len(launch.spread), launch.plan.max_treedepth

        def begin(z: Any, step: Any, variance: Any, data: Data, seed: Any, tune: Any) -> Any:
            state = initialise(
                z,
                WARMUP,
                step,
                variance,
                adapt_mass_matrix=False,
                target_accept_prob=data["target_accept"],
                max_tree_depth=depth,
                model_args=(data,),
                rng_key=jax.random.PRNGKey(seed),
            )
            return state._replace(i=WARMUP - tune)

        def advance(state: Any, data: Data, iterations: Any) -> Any:
            begin(state.z, 1.0, state.z, data, 0, 0)  # `transition` reads the target from here

            def step(row: Any, carried: Any) -> Any:
                state = transition(carried[0], model_args=(data,))
                record = jnp.concatenate([state.z, state.z_grad, state.diverging[None]])
                return state, carried[1].at[row].set(record)

            return jax.lax.fori_loop(0, iterations, step, (state, jnp.zeros((CHUNK, 2 * size + 1))))

        data = _data(launch)
        example = (np.ones(size), np.float64(1), np.ones(size), data, 0, 0)
        self.begin = compiled(begin, *example)
        self.advance = compiled(advance, self.begin(*example), data, 0)

    def sample(self, launch: Launch) -> tuple[Array, Array]:
        """The coordinates with the chains joined, and which iterations diverged."""
        plan, data, stop = launch.plan, _data(launch), Event()
        double = data["tilt"].dtype == np.float64

        def chain(start: Array, rng: np.random.Generator) -> Array:
            with jax.enable_x64(double):  # a thread does not inherit the caller's setting
                return _Chain(self, plan, data, rng, stop).run(start, launch.spread**2)

        rngs = np.random.default_rng(plan.seed).spawn(plan.chains)
        with ThreadPoolExecutor(default_threads()) as pool:
            try:
                running = [
                    pool.submit(chain, *pair) for pair in zip(launch.starts, rngs, strict=True)
                ]
                while wait(running, PATIENCE).not_done:  # a plain wait misses Ctrl-C on Windows
                    pass
            finally:
                stop.set()
        records = np.array([chain.result() for chain in running])
        return np.concatenate(records[..., : len(launch.spread)]), records[..., -1] > 0


def _data(launch: Launch) -> Data:
    """Whatever differs between runs is an argument of the compiled functions."""
    data = {
        "weights": launch.weights,
        "precision": launch.coordinates.precision,
        "tilt": launch.coordinates.tilt,
        "target_accept": np.float64(launch.plan.target_accept),
    }
    return jax.device_put(data)


class _Chain:
    def __init__(
        self, kernel: Chains, plan: Plan, data: Data, rng: np.random.Generator, stop: Event
    ) -> None:
        self.kernel, self.plan, self.data, self.rng, self.stop = kernel, plan, data, rng, stop
        self.step, self.chunk = 0.25, 4

    def run(self, z: Array, variance: Array) -> Array:
        windows = [max(int(share * self.plan.tune), 3) for share in WINDOWS]
        for number, length in enumerate(windows + windows[-1:] * MORE_WINDOWS):
            records = self._stage(z, variance, length, 0, planned=number < len(windows))
            positions, slopes = np.split(records[:, :-1].astype(float), 2, axis=1)
            z, before = positions[-1], variance
            # As in nutpie: exact for independent normals, even from draws that have not mixed.
            with np.errstate(all="ignore"):
                variance = positions.std(axis=0) / slopes.std(axis=0)
            variance = np.where((variance > 0) & (variance < np.inf), variance, before)
            moved = np.maximum(variance / before, before / variance).max()
            if number >= len(windows) - 1 and moved < UNSETTLED:
                break
        tune = self.plan.tune - sum(windows)
        return self._stage(z, variance, tune, self.plan.draws, planned=True)[tune:]

    def _stage(self, z: Array, variance: Array, tune: int, draws: int, planned: bool) -> Array:
        """Adapt the step size under a fixed metric, then draw. Gives a record of each iteration."""
        seed = int(self.rng.integers(2**31))
        state = self.kernel.begin(z, np.float64(self.step), variance, self.data, seed, tune)
        if not (np.isfinite(state.potential_energy) and np.isfinite(state.z_grad).all()):
            raise cannot_start()
        records, left = [], tune + draws
        while left:
            if self.stop.is_set():
                raise InterruptedError
            iterations, started = min(self.chunk, left), time.perf_counter()
            state, chunk = self.kernel.advance(state, self.data, iterations)
            records.append(np.asarray(chunk)[:iterations])
            rate = iterations / (time.perf_counter() - started)
            self.chunk, left = int(np.clip(PATIENCE * rate, 1, CHUNK)), left - iterations
            self.plan.advance(iterations * planned)
        self.step = float(state.adapt_state.step_size)
        return np.concatenate(records)
