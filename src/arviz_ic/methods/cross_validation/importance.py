"""The mean of importance ratios, and whether the draws can vouch for it."""

from dataclasses import dataclass

import numpy as np

from arviz_ic.kernels import Array
from arviz_ic.kernels.pareto import smooth_weights
from arviz_ic.methods.bridge import log_mean_exp

LARGEST_K = 0.5  # up to 0.7, errors of several nats get through
FEWEST_EFFECTIVE = 200  # draws
EVEN = 0.7  # at this overlap no draw stands out, whatever the shape of the tail


@dataclass(frozen=True, kw_only=True)
class Mean:
    log_mean: float
    influence: Array  # each draw's first-order effect on `log_mean`
    reliable: bool


def overlap(weights: Array) -> float:
    """The share of the draws that importance weights leave effective."""
    return float(weights.mean() ** 2 / np.mean(weights**2))


def importance_mean(log_ratios: Array) -> Mean:
    log_mean = log_mean_exp(log_ratios)
    if not np.isfinite(log_mean):
        return Mean(log_mean=log_mean, influence=np.zeros(log_ratios.shape), reliable=False)
    weights = np.exp(log_ratios - log_mean)
    share = overlap(weights)
    reliable = share >= EVEN or (
        share * weights.size >= FEWEST_EFFECTIVE and smooth_weights(log_ratios)[1] < LARGEST_K
    )
    return Mean(log_mean=log_mean, influence=weights - 1, reliable=bool(reliable))
