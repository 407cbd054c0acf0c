"""The integral of a density, from its draws: a bridge to a proposal that is fitted to them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from arviz_ic.kernels import Array
from arviz_ic.kernels.pareto import smooth_weights
from arviz_ic.methods.bridge import bridge
from arviz_ic.methods.evidence.proposal import from_draws, from_gradients, refined
from arviz_ic.results.diagnostics import mcse

# Each third of every chain is weighed by the proposal of the third before it. Two halves that
# weighed each other would share one error, and the Monte Carlo error would miss that.
FOLDS = 3
FEWEST_DRAWS = 30  # a chain, for a proposal from a third of them
# With this overlap no term exceeds 20 times the mean, so the shape of their tail cannot matter.
AMPLE_OVERLAP = 0.1
LARGEST_K = 0.7
LARGEST_ERROR = 0.3  # nats; beyond that a first-order error is itself unsure
LARGEST_GAP = 0.03  # nats between bridges centred either side; about the bias of wrong draws

LogDensity = Callable[[Array], Array]


@dataclass(frozen=True, kw_only=True)
class Integral:
    log_value: float
    error: float
    by_chain: Array
    influence: Array  # (chain, draw), of the density's own draws
    overlap: float
    k: float  # Pareto k of the bridge's terms, on the worse side
    faithful: bool  # whether the draws behave as the density's own must

    @property
    def sound(self) -> bool:
        tame = self.overlap >= AMPLE_OVERLAP or (self.k < LARGEST_K and self.error < LARGEST_ERROR)
        return bool(tame and np.isfinite([self.log_value, self.error]).all())


def integral(
    log_density: LogDensity,
    z: Array,
    at_draws: Array,
    rng: np.random.Generator,
    slopes: Array | None = None,
) -> Integral:
    """`z` and any gradients, `slopes`, are (chain, draw, dimension); `at_draws` lacks the last."""
    (chains, draws, size), proposed = z.shape, []
    upper, lower = at_draws.copy(), np.zeros((chains, draws))
    folds = np.array_split(np.arange(draws), FOLDS)
    for training, fold in zip([folds[-1], *folds], folds, strict=False):
        seen = z[:, training].reshape(-1, size)
        if slopes is None:
            proposal = refined(from_draws(seen), seen, at_draws[:, training].ravel())
        else:
            proposal = from_gradients(seen, slopes[:, training].reshape(-1, size))
        proposed.append(proposal.draw(rng, chains * len(fold)))
        lower[:, fold] = -proposal.log_density(proposed[-1]).reshape(chains, -1)
        upper[:, fold] -= proposal.log_density(z[:, fold].reshape(-1, size)).reshape(chains, -1)
    new = np.concatenate([x.reshape(chains, -1, size) for x in proposed], axis=1)
    lower += log_density(new.reshape(-1, size)).reshape(chains, draws)

    found = bridge(lower, upper)
    with np.errstate(divide="ignore"):
        terms = np.log1p(found.lower_influence), np.log1p(-found.upper_influence)
    return Integral(
        log_value=found.log_ratio,
        error=_error(found.lower_influence, found.upper_influence),
        by_chain=np.array([bridge(lower, chain).log_ratio for chain in upper]),
        influence=found.upper_influence,
        overlap=found.overlap,
        k=float(np.fmax.reduce([smooth_weights(x)[1] for x in terms])),
        faithful=_faithful(lower - found.log_ratio, upper - found.log_ratio),
    )


def _faithful(lower: Array, upper: Array) -> bool:
    """A bridge gives the same ratio wherever it is centred, but only if the draws are right.

    Variational draws fail this, and so do those of another prior.
    """
    with np.errstate(all="ignore"):
        ours = [special.expit(lower - centre) for centre in (1, -1)]
        theirs = [special.expit(centre - upper) for centre in (1, -1)]
        gap = 2 + np.log(ours[0].mean() / ours[1].mean() * theirs[1].mean() / theirs[0].mean())
        influences = [high / high.mean() - low / low.mean() for high, low in (ours, theirs)]
    return not (np.isfinite(gap) and abs(gap) > LARGEST_GAP + 4 * _error(*influences))


def _error(of_proposal: Array, of_draws: Array) -> float:
    """From each side's influence. The proposal's draws are independent, and the others are not."""
    return float(np.hypot(of_proposal.std() / np.sqrt(of_proposal.size), mcse(of_draws)))
