"""Pareto smoothing of importance ratios (Vehtari et al. 2024)."""

import math
from dataclasses import dataclass

import numpy as np

from arviz_ic.kernels import Array, generalised_pareto
from arviz_ic.kernels.lowest import lowest_places

SHORTEST_TAIL = 5  # no distribution is fitted to fewer ratios
VANISHED = 750.0  # exp(-x) is 0 from here on


def tail_length(samples: int, reff: float = 1.0) -> int:
    """How many of the largest ratios are smoothed."""
    return math.ceil(min(0.2 * samples, 3 * math.sqrt(samples / reff)))


def k_limit(samples: int) -> float:
    """The largest Pareto k at which this many draws give a reliable estimate."""
    return min(1 - 1 / math.log10(samples), 0.7)


@dataclass(frozen=True)
class Tail:
    """The draws with the lowest log-likelihood, and so the largest ratios 1 / exp l."""

    floor: Array  # (observation, 1): the lowest of all
    log_ratios: Array  # the cutoff and then the tail, rising to 0
    where: Array  # the tail's places in the flattened block

    @classmethod
    def of(cls, centred: Array, reff: float) -> "Tail":
        flat = centred.reshape(len(centred), -1)
        where = lowest_places(flat, tail_length(flat.shape[1], reff) + 1)
        where += np.arange(0, flat.size, flat.shape[1])[:, None]
        values = flat.take(where)
        if (values[:, 1:] > values[:, :-1]).any():  # near-ties that changed places
            values[:, ::-1].sort(axis=1)
        floor = values[:, -1:].copy()
        return cls(floor, floor - values, where[:, 1:])

    def at_ceiling(self) -> Array:
        """Whether separate draws tie for the largest ratio; a run of repeats is a stuck sampler."""
        if self.where.shape[1] < SHORTEST_TAIL:
            return np.zeros(len(self.where), bool)
        ceiling = self.log_ratios[:, -SHORTEST_TAIL] == 0
        if ceiling.any():
            tied, where = self.log_ratios[ceiling, 1:] == 0, self.where[ceiling]
            span = np.ptp(np.where(tied, where, where[:, -1:]), axis=1)
            ceiling[ceiling] = (span >= tied.sum(axis=1)) | (self.log_ratios[ceiling, 0] == 0)
        return ceiling


def smoothed(log_ratios: Array) -> tuple[Array, Array]:
    """A `Tail`'s smoothed ratios and Pareto k; the raw ones and NaN if nothing fits."""
    ratios, n = np.exp(log_ratios), log_ratios.shape[1] - 1
    cutoff, raw = ratios[:, :1], ratios[:, 1:]
    if n < SHORTEST_TAIL:
        return raw, np.full(len(raw), np.nan)
    k, sigma = generalised_pareto.fit(np.subtract(raw.T, cutoff.T, order="C"))
    k = (n * k + 10 * 0.5) / (n + 10)  # ten pseudo-observations at 0.5
    fitted = generalised_pareto.quantiles(k, sigma, n) + cutoff
    np.minimum(fitted, 1.0, out=fitted)  # never above the largest raw ratio
    unfitted = ~np.isfinite(k) | (log_ratios[:, 1] == 0)
    fitted[unfitted], k[unfitted] = raw[unfitted], np.nan
    return fitted, k


def smooth_weights(log_ratios: Array) -> tuple[Array, float]:
    """Smoothed weights that average 1, and their Pareto k, for one set of ratios."""
    drop = np.minimum(log_ratios.max() - log_ratios, VANISHED, dtype=float).reshape(1, -1)
    with np.errstate(all="ignore"):
        weights, tail = np.exp(-drop), Tail.of(drop - drop.mean(), reff=1.0)
        largest, k = smoothed(tail.log_ratios)
    weights.put(tail.where, largest)
    return weights.reshape(log_ratios.shape) / weights.mean(), float(k[0])
