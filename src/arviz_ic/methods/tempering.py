"""Runs a model's sampler at any temperature, with a warm-up that is the same for every library."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from arviz_ic.engine.running import progress
from arviz_ic.errors import listing
from arviz_ic.kernels import Array
from arviz_ic.likelihood.checks import check_prior
from arviz_ic.likelihood.scan import Scan
from arviz_ic.models.protocol import Leg, Model, Points, Run, count, summed, take

Seed = int | np.random.Generator | None
TERMS = "tempered_terms"  # the attribute in which a tempered fit lists what was tempered
STEP_TUNING = 50  # iterations, enough for a step size alone
MOST_WINDOWS = 12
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
    def of(cls, sample_kwargs: Mapping[str, Any] | None, **defaults: int) -> "Settings":
        given = {SPELLINGS.get(k, k): v for k, v in (sample_kwargs or {}).items()}
        known = [field.name for field in fields(cls)]
        if unknown := given.keys() - known - SCHEDULING:
            raise ValueError(f"sample_kwargs takes {', '.join(known)}; not {listing(unknown)}.")
        chosen: dict[str, Any] = defaults | {name: given[name] for name in known if name in given}
        settings = cls(**chosen)
        counts = (settings.draws - 9, settings.tune + 1, settings.chains, settings.max_treedepth)
        if not all(isinstance(n, int | np.integer) and n > 0 for n in counts) or not (
            0.1 <= settings.target_accept < 1
        ):
            raise ValueError(
                "In sample_kwargs, counts must be whole and positive, draws at least 10, and "
                f"target_accept between 0.1 and 1; got {dict(sample_kwargs or {})}."
            )
        return settings


@dataclass(frozen=True)
class Position:
    """Where the chains stand, and the metric that suits them there."""

    state: Any
    variance: Array | None = None


class Tempering:
    def __init__(
        self,
        model: Model,
        likelihood: list[str],
        draws: Points | None,
        seed: Seed,
        settings: Settings,
    ) -> None:
        self.settings, self.rng = settings, np.random.default_rng(seed)
        self.sampler = model.sampler(likelihood, settings.target_accept, settings.max_treedepth)
        if draws is not None:  # evenly spaced, so that any mode that a chain found is represented
            draws = take(draws, np.linspace(0, count(draws) - 1, settings.chains).astype(int))
        self.origin = Position(self.sampler.start(draws, settings.chains, self.rng))
        self.bar: Any = None

    @classmethod
    def of(cls, scan: Scan, seed: Seed, sample_kwargs: Any, **defaults: int) -> "Tempering":
        """Temper the chosen observations, starting from the fit's draws."""
        observations = scan.observations
        bound, likelihood = observations.bound, [x.term for x in observations.likelihood.links]
        if observations.beta is None:
            check_prior(bound, observations.fit)
        terms = bound.at_checks.terms
        scored = np.nansum(scan.select(terms), axis=1)
        whole = summed({name: np.nan_to_num(terms[name]) for name in likelihood}, likelihood)
        if not np.allclose(scored, whole):
            raise ValueError(
                f"The fit's log-likelihood holds only some of the model's {listing(likelihood)}, "
                "and a variable is tempered whole. Pass the fit with all of its observations."
            )
        settings = Settings.of(sample_kwargs, **defaults)
        return cls(bound.model, likelihood, bound.draws, seed, settings)

    def progress(self) -> Any:
        self.bar = progress("Tempering", unit=" iterations", show=self.settings.progressbar)
        return self.bar

    def sample(self, beta: float) -> Run:
        with self.progress():
            return self.run(self.warm_up(beta), beta, 2 * STEP_TUNING, self.settings.draws)

    def run(self, position: Position, beta: float, tune: int, draws: int) -> Run:
        leg = Leg(beta, position.variance, tune, draws, self.rng, self.bar)
        run = self.sampler.run(position.state, leg)
        if any(_overflows(x) for x in run.points.values() if x.dtype.kind == "f"):
            raise improper(beta)
        return run

    def warm_up(self, beta: float) -> Position:
        """Estimate the metric in windows, until it has settled and `tune` is used up."""
        position, left, draws = self.origin, self.settings.tune - 2 * STEP_TUNING, 25
        for _ in range(MOST_WINDOWS):
            before = position.variance
            position = settled(self.run(position, beta, 25, draws), before)
            assert position.variance is not None
            if position.variance.max() > 1e24:
                raise improper(beta)
            left -= 25 + draws
            steady = before is not None and np.abs(np.log10(position.variance / before)).max() < 1.3
            if steady and left <= 0:
                break
            draws = int(np.clip(left - 25, 25, 2 * draws))
        return position


def settled(run: Run, before: Array | None) -> Position:
    """Go on from a run. Quartiles within chains withstand heavy tails and separate modes."""
    low, high = np.percentile(run.unconstrained, [25, 75], axis=1)
    variance = np.mean(((high - low) / 1.349) ** 2, axis=0)
    stuck = 0.01 * (1.0 if before is None else before)
    return Position(run.state, np.where(variance > 0, variance, stuck))


def _overflows(x: Array) -> bool:
    limit, size = min(float(np.finfo(x.dtype).max) ** 0.8, 1e100), np.abs(x[x != 0])
    return not ((size > 1 / limit) & (size < limit)).all()


def improper(beta: float) -> ValueError:
    return ValueError(
        f"At beta = {beta:.3g} the chains run off without bound: the prior is improper, or so "
        "vague that its draws overflow. Give every parameter a proper, weakly informative prior."
    )
