"""The ratio of two normalising constants, from draws of both (Bennett 1976; Meng and Wong 1996)."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from arviz_ic.kernels import Array


@dataclass(frozen=True, kw_only=True)
class Bridge:
    log_ratio: float  # log (upper constant / lower constant)
    overlap: float  # 1 for equal distributions, and 0 for disjoint ones
    lower_influence: Array  # each draw's first-order effect on `log_ratio`
    upper_influence: Array


def bridge(lower: Array, upper: Array) -> Bridge:
    """Each side gives log (upper density / lower density) at its own draws.

    The log ratio f solves mean expit(lower - f) = mean expit(f - upper). Every term lies between
    0 and 1, so no single draw can dominate, as one does in importance sampling.
    """

    def log_means(f: float) -> tuple[float, float]:
        return log_mean_exp(special.log_expit(lower - f)), log_mean_exp(
            special.log_expit(f - upper)
        )

    if not (np.isfinite(lower).any() and np.isfinite(upper).any()):
        zeros = {"lower_influence": np.zeros(lower.shape), "upper_influence": np.zeros(upper.shape)}
        return Bridge(log_ratio=np.nan, overlap=0.0, **zeros)
    # Each side's best draw brackets the root; the margin allows for infinite values on either.
    best = lower[np.isfinite(lower)].max(), upper[np.isfinite(upper)].min()
    margin = 2 * np.log(lower.size * upper.size)
    f = optimize.brentq(
        lambda f: np.subtract(*log_means(f)), min(best) - margin, max(best) + margin, maxiter=2000
    )
    log_lower, log_upper = log_means(f)
    return Bridge(
        log_ratio=f,
        overlap=2 * np.exp(log_lower),
        lower_influence=np.expm1(special.log_expit(lower - f) - log_lower),
        upper_influence=-np.expm1(special.log_expit(f - upper) - log_upper),
    )


def log_mean_exp(values: Array) -> float:
    peak = values.max()
    return float(peak + np.log(np.exp(values - peak).mean())) if np.isfinite(peak) else float(peak)
