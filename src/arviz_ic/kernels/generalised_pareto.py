"""The generalised Pareto distribution, fitted as in Zhang and Stephens (2009)."""

import math

import numpy as np

from arviz_ic.kernels import Array
from arviz_ic.kernels.fast import sum_log1p


def fit(x: Array) -> tuple[Array, Array]:
    """The shape k and the scale sigma of each ascending column. Here theta = -k / sigma."""
    n = len(x)
    points = 30 + math.isqrt(n)  # the grid of Vehtari et al. (2024)
    grid = np.sqrt(points / (np.arange(points) + 0.5)) - 1
    unit = 3 * x[int(n / 4 + 0.5) - 1]  # three times the first quartile
    theta = 1 / x[-1] - grid[:, None] / unit
    k = _shape_on_grid(x, theta, grid, unit)
    profile = n * (np.log(-theta / k) - k - 1)
    posterior = np.exp(profile - profile.max(axis=0))
    estimate = (theta * posterior).sum(axis=0) / posterior.sum(axis=0)
    k = np.log1p(-estimate * x).mean(axis=0)
    return k, -k / estimate


def quantiles(k: Array, sigma: Array, n: int) -> Array:
    """For each k and sigma, a row of the quantiles at (1/2, 3/2, ...) / n."""
    log_survival = np.log1p(-(np.arange(n) + 0.5) / n)
    return np.expm1(-k[:, None] * log_survival) * (sigma / k)[:, None]


def _shape_on_grid(x: Array, theta: Array, grid: Array, unit: Array) -> Array:
    """The mean of log(1 - theta x) at each theta: that at the last one, plus positive steps."""
    last = 1 - theta[-1] * x
    return (np.log(last).sum(axis=0) + sum_log1p(grid - grid[-1], x / (unit * last))) / len(x)
