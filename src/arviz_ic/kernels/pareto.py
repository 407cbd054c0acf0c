"""Pareto smoothing of importance ratios (Vehtari et al. 2024)."""

import math
from dataclasses import dataclass

import numpy as np

from arviz_ic.kernels import Array, PerObservation, generalised_pareto
from arviz_ic.kernels.lowest import in_block, rising_order, shortlist

SHORTEST_TAIL = 5  # no distribution is fitted to fewer ratios
VANISHED = 750.0  # exp(-x) is 0 from here on


def tail_length(samples: int, reff: float = 1.0) -> int:
    """How many of the largest ratios are smoothed."""
    return math.ceil(min(0.2 * samples, 3 * math.sqrt(samples / reff)))


def k_limit(samples: int) -> float:
    """The largest Pareto k at which this many draws give a reliable estimate."""
    return min(1 - 1 / math.log10(samples), 0.7)


@dataclass(frozen=True)
class Lowest:
    """Some draws, in no order, that include the largest ratios 1 / exp l and their cutoff."""

    values: PerObservation  # a row of l - mean l
    places: PerObservation  # a row of their places in the flattened block
    floor: PerObservation  # the lowest of all

    @classmethod
    def of(cls, centred: Array, length: int) -> Lowest:
        flat = centred.reshape(len(centred), -1)
        places = in_block(shortlist(flat, length + 1), flat)
        values = flat.take(places)
        return cls(values, places, values.min(axis=1))

    def log_ratios(self) -> Array:
        """In order, rising to 0."""
        log_ratios = self.floor[:, None] - self.values
        log_ratios.sort(axis=1)
        return log_ratios

    def ordered_places(self) -> Array:
        """Those of `log_ratios`."""
        order = rising_order(self.values - self.floor[:, None])[:, ::-1]
        return self.places.take(in_block(order, self.places))

    def at_ceiling(self, log_ratios: Array, length: int) -> Array:
        """Whether separate draws tie for the largest ratio; a run of repeats is a stuck sampler."""
        if length < SHORTEST_TAIL:
            return np.zeros(len(log_ratios), bool)
        ceiling = log_ratios[:, -SHORTEST_TAIL] == 0
        if ceiling.any():
            tied, places = self.values[ceiling] == self.floor[ceiling, None], self.places[ceiling]
            span = places.max(1, where=tied, initial=0) - np.where(tied, places, np.inf).min(1)
            ceiling[ceiling] = (span >= tied.sum(axis=1)) | (log_ratios[ceiling, -length - 1] == 0)
        return ceiling


def smoothed(log_ratios: Array, length: int) -> tuple[Array, Array]:
    """The ratios with the last `length` smoothed, and Pareto k. It is NaN if nothing fits."""
    ratios = np.exp(log_ratios)
    if length < SHORTEST_TAIL:
        return ratios, np.full(len(ratios), np.nan)
    cutoff, tail = ratios[:, -length - 1, None], ratios[:, -length:]
    k, sigma = generalised_pareto.fit(np.subtract(tail.T, cutoff.T, order="C"))
    k = (length * k + 10 * 0.5) / (length + 10)  # ten pseudo-observations at 0.5
    fitted = generalised_pareto.quantiles(k, sigma, length) + cutoff
    unfitted = ~np.isfinite(k) | (log_ratios[:, -length] == 0)
    fitted[unfitted], k[unfitted] = tail[unfitted], np.nan
    np.minimum(fitted, 1.0, out=tail)  # never above the largest raw ratio
    return ratios, k


def smooth_weights(log_ratios: Array) -> tuple[Array, float]:
    """Smoothed weights that average 1, and their Pareto k, for one set of ratios."""
    drop = np.minimum(log_ratios.max() - log_ratios, VANISHED, dtype=float).reshape(1, -1)
    length = tail_length(drop.size)
    with np.errstate(all="ignore"):
        weights, lowest = np.exp(-drop), Lowest.of(drop - drop.mean(), length)
        largest, k = smoothed(lowest.log_ratios(), length)
    weights.put(lowest.ordered_places(), largest)
    return weights.reshape(log_ratios.shape) / weights.mean(), float(k[0])
