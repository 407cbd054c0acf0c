"""Runs a model's sampler under the user's settings, with a seed and a progress bar."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from arviz_ic.engine.running import progress
from arviz_ic.errors import listing
from arviz_ic.kernels import Array
from arviz_ic.models.capabilities import Plan, Points, Refit, Run, Weights
from arviz_ic.models.points import count, take

Seed = int | np.random.Generator | None
FEWEST_DRAWS = 10  # for any estimate of the Monte Carlo error
LEAST_TUNING = 30  # every run has to find its step size
RUNAWAY = 1e12  # no proper prior in use spreads z this far
# The same settings as NumPyro and CmdStanPy spell them
SPELLINGS = {
    **dict.fromkeys(("num_samples", "iter_sampling"), "draws"),
    **dict.fromkeys(("num_warmup", "iter_warmup"), "tune"),
    **dict.fromkeys(("target_accept_prob", "adapt_delta"), "target_accept"),
    **dict.fromkeys(("progress_bar", "show_progress"), "progressbar"),
    "num_chains": "chains",
    "max_tree_depth": "max_treedepth",
}
SCHEDULING = {"cores", "parallel_chains", "chain_method"}  # no bearing on the draws


@dataclass(frozen=True)
class Settings:
    draws: int = 1000
    tune: int = 200
    chains: int = 4
    target_accept: float = 0.8
    max_treedepth: int = 10
    progressbar: bool = True

    @classmethod
    def of(cls, sample_kwargs: Mapping[str, Any] | None, **defaults: int) -> Settings:
        given = {SPELLINGS.get(k, k): v for k, v in (sample_kwargs or {}).items()}
        known = [field.name for field in fields(cls)]
        if unknown := given.keys() - known - SCHEDULING:
            raise ValueError(f"sample_kwargs takes {', '.join(known)}; not {listing(unknown)}.")
        chosen: dict[str, Any] = defaults | {name: given[name] for name in known if name in given}
        settings = cls(**chosen)
        counts = (settings.draws, settings.tune, settings.chains, settings.max_treedepth)
        least = (FEWEST_DRAWS, 0, 1, 1)
        whole = all(isinstance(n, int | np.integer) for n in counts)
        if not (
            whole and np.greater_equal(counts, least).all() and 0.1 <= settings.target_accept < 1
        ):
            raise ValueError(
                "In sample_kwargs, counts must be whole and positive, draws at least 10, and "
                f"target_accept between 0.1 and 1; got {dict(sample_kwargs or {})}."
            )
        return settings


class Sampler:
    def __init__(self, model: Refit, settings: Settings, rng: np.random.Generator) -> None:
        self.model, self.settings, self.rng = model, settings, rng
        self.bar: Any = None

    @contextmanager
    def progress(self, description: str, runs: float | None = None) -> Iterator[Any]:
        """One bar for the block, unless one is open already."""
        if self.bar is not None:
            yield self.bar
            return
        settings = self.settings
        iterations = settings.chains * (settings.tune + settings.draws)
        total = round(runs * iterations) if runs else None
        try:
            with progress(description, total, " iterations", settings.progressbar) as self.bar:
                yield self.bar
        finally:
            self.bar = None

    def run(
        self,
        weights: Weights,
        guide: Points | None,
        starts: Points | None = None,
        draws: int | None = None,
        tune: int | None = None,
        target_accept: float | None = None,
    ) -> Run:
        settings = self.settings
        if starts is None and guide is not None:
            # The ends of equal parts: each chain goes on in the mode that it has found.
            ends = np.arange(1, settings.chains + 1) * count(guide) // settings.chains - 1
            starts = take(guide, ends)
        tune = max(settings.tune if tune is None else tune, LEAST_TUNING)
        draws = draws or settings.draws
        with self.progress("Sampling", (tune + draws) / (settings.tune + settings.draws)) as bar:
            plan = Plan(
                weights=weights,
                chains=settings.chains if starts is None else count(starts),
                starts=starts,
                guide=guide,
                tune=int(tune),
                draws=int(draws),
                target_accept=target_accept or settings.target_accept,
                max_treedepth=int(settings.max_treedepth),
                seed=int(self.rng.integers(2**31)),
                advance=bar.update,
            )
            run = self.model.sample(plan)
        self._refuse_runaway(run.points)
        return run

    def _refuse_runaway(self, points: Points) -> None:
        floats = [x for x in points.values() if x.dtype.kind == "f"]
        overflowed = any(map(_overflows, floats))
        far = not overflowed and any(np.abs(x).max(initial=0) > RUNAWAY for x in floats)
        if overflowed and any(x.dtype == np.float32 for x in floats):
            raise ValueError(
                "With less weight on the data, the draws leave the range of float32, as they do "
                "under a sparse or very vague prior. Call numpyro.enable_x64() first thing (in "
                "PyMC, keep floatX at float64) and fit again, or use a firmer prior."
            )
        if overflowed or (far and np.abs(self.model.unconstrain(points)).max() > RUNAWAY):
            raise ValueError(
                "With less weight on the data, the chains run off without bound: the prior is "
                "improper, or so vague that its draws overflow. Give every parameter a proper, "
                "weakly informative prior."
            )


def parameter_count(model: Refit, points: Points) -> int:
    """The dimension of the continuous parameters, without any imputed values."""
    imputed = [points[name][0] for name in model.imputed if not model.constraints[name].discrete]
    return model.unconstrain(take(points, [0])).size - sum(values.size for values in imputed)


def _overflows(x: Array) -> bool:
    limit, size = min(float(np.finfo(x.dtype).max) ** 0.8, 1e100), np.abs(x[x != 0])
    return not ((size > 1 / limit) & (size < limit)).all()
