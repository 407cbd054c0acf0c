"""Pareto smoothing of importance ratios (Vehtari et al. 2024; Zhang and Stephens 2009)."""

import math

import numpy as np

from arviz_ic.kernels import Array

SHORTEST_TAIL = 5
DEGREE, FACTORS = 8, 48  # the most factors in one polynomial, and under one logarithm


def tail_length(samples: int, reff: float = 1.0) -> int:
    """How many of the largest ratios are smoothed."""
    return math.ceil(min(0.2 * samples, 3 * math.sqrt(samples / reff)))


def k_limit(samples: int) -> float:
    """The largest Pareto k at which this many draws give a reliable estimate."""
    return min(1 - 1 / math.log10(samples), 0.7)


def smooth_tail(log_ratios: Array) -> tuple[Array, Array]:
    """Return the smoothed tail and Pareto k of each row.

    A row holds the cutoff and then the tail, ascending and ending at 0. Where no distribution
    can be fitted, the tail is returned as it came and k is NaN.
    """
    tail = log_ratios[:, 1:]
    n = tail.shape[1]
    if n < SHORTEST_TAIL:
        return tail, np.full(len(tail), np.nan)
    ratios = np.exp(log_ratios)
    cutoff = ratios[:, :1]
    k, sigma = _fit((ratios[:, 1:] - cutoff).T.copy())
    k = (n * k + 10 * 0.5) / (n + 10)  # ten pseudo-observations at 0.5
    unfitted = ~np.isfinite(k) | (tail[:, 0] == 0)

    log_survival = np.log1p(-(np.arange(n) + 0.5) / n)
    quantiles = np.expm1(-k[:, None] * log_survival) * (sigma / k)[:, None]
    smoothed = np.minimum(np.log(quantiles + cutoff), 0.0)  # never above the largest raw ratio
    smoothed[unfitted], k[unfitted] = tail[unfitted], np.nan
    return smoothed, k


def smooth_weights(log_ratios: Array) -> tuple[Array, float]:
    """Smoothed weights that average 1, and their Pareto k, for one set of ratios."""
    flat = log_ratios.ravel() - log_ratios.max()
    largest = flat.argsort()[-tail_length(flat.size) - 1 :]
    with np.errstate(all="ignore"):
        tail, k = smooth_tail(flat[largest][None])
    flat[largest[1:]] = tail[0]
    weights = np.exp(flat).reshape(log_ratios.shape)
    return weights / weights.mean(), float(k[0])


def _fit(x: Array) -> tuple[Array, Array]:
    """Shape and scale of a generalised Pareto distribution for each ascending column."""
    n = len(x)
    points = 30 + math.isqrt(n)
    grid = np.sqrt(points / (np.arange(points) + 0.5)) - 1
    unit = 3 * x[int(n / 4 + 0.5) - 1]
    theta = 1 / x[-1] - grid[:, None] / unit
    # The mean of log(1 - theta x), as that at the last theta plus a sum of positive steps
    last = 1 - theta[-1] * x
    k = (np.log(last).sum(axis=0) + _sum_log1p(grid - grid[-1], x / (unit * last))) / n
    profile = n * (np.log(-theta / k) - k - 1)
    posterior = np.exp(profile - profile.max(axis=0))
    estimate = (theta * posterior).sum(axis=0) / posterior.sum(axis=0)
    k = np.log1p(-estimate * x).mean(axis=0)
    return k, -k / estimate


def _sum_log1p(steps: Array, t: Array) -> Array:
    """The sum over the first axis of log(1 + g t), for each g in `steps`.

    This is the fit's main cost. A product of several factors is a polynomial in g, so one
    matrix product evaluates it at every g, and one logarithm serves several polynomials. No
    term is negative, so nothing cancels. No factor exceeds the ratio of the grid's ends, so
    nothing overflows.
    """
    n, columns = t.shape
    logs = math.ceil(n / FACTORS)
    padded = np.zeros((math.ceil(n / logs / DEGREE) * logs * DEGREE, columns))
    padded[:n] = t
    factors = padded.reshape(DEGREE, -1, columns)
    coefficients = np.zeros((DEGREE + 1, *factors.shape[1:]))
    coefficients[0] = 1
    for j, factor in enumerate(factors):
        coefficients[1 : j + 2] += coefficients[: j + 1] * factor
    values = steps[:, None] ** np.arange(DEGREE + 1) @ coefficients.transpose(1, 0, 2)
    return np.log(values.reshape(-1, logs, *values.shape[1:]).prod(axis=0)).sum(axis=0)
