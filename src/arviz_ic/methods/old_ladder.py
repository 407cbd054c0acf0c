"""A ladder of temperatures from the posterior down to the prior, spaced to suit the model."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from arviz_ic.kernels import Array
from arviz_ic.methods.extrapolation import overlap
from arviz_ic.methods.refits import Refits
from arviz_ic.models.capabilities import Run
from arviz_ic.results.diagnostics import mcse

STRIDE = 0.9  # the sd of a stone's log weights that a new rung aims for
SMALLEST_OVERLAP = 0.25  # a stone with less gets a rung in between
MOST_RUNGS = 300
MOST_GROWTH = 50  # a rung's draws, as a multiple of its first run's


@dataclass
class Rung:
    beta: float
    run: Run  # from which its chains go on, and a neighbouring rung's start
    L: Array
    diverging: Array

    def weights(self, beta: float) -> tuple[Array, float]:
        """likelihood^(beta - this rung's), as weights of at most 1 and the log of their scale."""
        log_weights = (beta - self.beta) * self.L
        return np.exp(log_weights - log_weights.max()), float(log_weights.max())


def descend(refits: Refits, stop_at: float | None) -> list[Rung]:
    """Rungs from beta = 0 to 1, one of them at `stop_at`, such that neighbours overlap."""
    top = _rung(refits, None, 1.0)
    rungs = [_rung(refits, refits.run(0.0), 0.0), top]
    if np.isinf(rungs[0].L).all():
        raise ValueError(
            "No draw from the prior gives the data a positive likelihood. Use a narrower prior, "
            "or sample_kwargs={'draws': ...} for more draws."
        )
    gap = 0  # the highest stone not yet known to be sound
    while gap >= 0:
        lower, upper = rungs[gap : gap + 2]
        stop = stop_at if stop_at and lower.beta < stop_at < upper.beta else 0.0
        weights, _ = lower.weights(upper.beta)
        if not stop and overlap(weights[np.isfinite(lower.L)]) >= SMALLEST_OVERLAP:
            gap -= 1
            continue
        if len(rungs) >= MOST_RUNGS:
            raise ValueError(
                f"{MOST_RUNGS} temperatures do not bridge the prior and the posterior: the prior "
                "is too vague or the model too large. Use narrower priors, or wbic(model)."
            )
        log_step = min(STRIDE / max(upper.beta * upper.L.std(), 1e-9), 5)
        beta = max(upper.beta * math.exp(-log_step), math.sqrt(lower.beta * upper.beta), stop)
        rungs.insert(gap + 1, _rung(refits, upper.run, beta))
        gap += 1
    return rungs


def stone_errors(rungs: list[Rung]) -> Array:
    """The Monte Carlo error of the log of each stone's mean weight."""
    weights = (lower.weights(upper.beta)[0] for lower, upper in pairwise(rungs))
    return np.array([mcse(w) / w.mean() for w in weights])


def refine(refits: Refits, rungs: list[Rung], target: float) -> None:
    """Draw more where it helps most, until the total error is at most `target`."""
    first = refits.settings.draws
    while np.linalg.norm(errors := stone_errors(rungs)) > target:
        have = np.array([rung.L.shape[1] for rung in rungs[:-1]])
        spread = errors * np.sqrt(have)
        # Draws in proportion to spread give the least total; the margin saves another round.
        want = np.minimum(
            np.ceil(spread * spread.sum() / (0.95 * target) ** 2), MOST_GROWTH * first
        )
        if (want <= have).all():
            return
        for rung, more in zip(rungs[:-1], want - have, strict=True):
            if more > 0:
                extra = _rung(refits, rung.run, rung.beta, max(int(more), first // 4))
                rung.run, rung.L = extra.run, np.hstack([rung.L, extra.L])
                rung.diverging = np.hstack([rung.diverging, extra.diverging])


def _rung(refits: Refits, near: Run | None, beta: float, draws: int | None = None) -> Rung:
    run = refits.run(beta, near, draws)
    L = refits.log_likelihood(run)
    # Under the prior, L can be undefined. The samplers reject such points, so they weigh 0.
    return Rung(beta, run, np.where(np.isnan(L), -np.inf, L), run.diverging)
