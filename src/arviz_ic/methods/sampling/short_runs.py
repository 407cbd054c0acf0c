"""Short runs of the sampler: seeing that each has settled, and adding up their errors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from arviz_ic.kernels import Array
from arviz_ic.methods.sampling.refits import Refits
from arviz_ic.models.capabilities import Run
from arviz_ic.results.diagnostics import ess, mcse, r_hat
from arviz_ic.results.estimate import MonteCarlo, OwnChains

LARGEST_R_HAT = 1.05  # among dozens of short runs, many exceed 1.01 by chance
FEWEST_EFFECTIVE = 100  # draws, for a Monte Carlo error that can be believed
MOST_DIVERGING = 0.005  # of the draws, after a second try
LONGER, CAREFUL_ACCEPT = 4, 0.95  # for that second try


@dataclass(frozen=True)
class ShortRun:
    run: Run
    log_likelihood: Array  # (chain, draw), of the observations that the run is meant to predict
    settled: bool


@dataclass(frozen=True)
class Contribution:
    """One run's part in an estimate. Arrays are (chain, draw); the parameters are not kept."""

    influence: Array  # centred
    log_likelihood: Array
    diverging: Array
    settled: bool

    @classmethod
    def of(cls, source: ShortRun, influence: Array) -> Contribution:
        return cls(influence, source.log_likelihood, source.run.diverging, source.settled)


def short_run(
    refits: Refits, weights: float | Array, scored: float | Array, near: Run | None
) -> ShortRun:
    """Run the chains, and run them again, longer and more carefully, if they have not settled."""
    run = refits.run(weights, near)
    first = judged(run, refits.log_likelihood(run, scored))
    if first.settled and not first.run.diverging.any():
        return first
    settings = refits.settings
    run = refits.run(
        weights,
        first.run,
        draws=settings.draws * (1 if first.settled else LONGER),
        tune=settings.tune * 2,
        target_accept=max(CAREFUL_ACCEPT, settings.target_accept),
    )
    return judged(run, refits.log_likelihood(run, scored))


def judged(run: Run, log_likelihood: Array) -> ShortRun:
    # Where the data have no weight their likelihood can be undefined, which counts as 0.
    values = np.where(np.isnan(log_likelihood), -np.inf, log_likelihood).reshape(
        run.diverging.shape
    )
    order = _ranks(values)
    mixed = not r_hat(order) > LARGEST_R_HAT and ess(order) >= FEWEST_EFFECTIVE
    return ShortRun(run, values, bool(mixed and run.diverging.mean() <= MOST_DIVERGING))


def error(parts: Sequence[Contribution]) -> float:
    """The runs are independent."""
    return float(np.linalg.norm([mcse(part.influence) for part in parts]))


def chain_effects(parts: Sequence[Contribution], chains: int) -> Array:
    """To first order, how the estimate would move with only one chain's share of each run."""
    shares = (np.array_split(part.influence.ravel(), chains) for part in parts)
    return sum((np.array([x.mean() for x in each]) for each in shares), np.zeros(chains))


def pooled(name: str, value: float, parts: Sequence[Contribution], scale: float) -> MonteCarlo:
    """For an estimate, `scale` times a sum, that rests on these runs alone."""
    chains, draws = len(parts[0].influence), sum(part.influence.shape[1] for part in parts)
    return MonteCarlo(
        influence=scale * np.hstack([x.influence * draws / x.influence.shape[1] for x in parts]),
        by_chain=value + scale * chain_effects(parts, chains),
        watched=np.hstack([_ranks(part.log_likelihood) for part in parts]),
        error=abs(scale) * error(parts),
        stationary=False,
        chains=OwnChains(name=name, diverging=np.hstack([x.diverging for x in parts])),
    )


def _ranks(values: Array) -> Array:
    return stats.rankdata(values).reshape(values.shape) / (values.size + 1)
