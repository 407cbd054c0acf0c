"""Leave-one-out cross-validation by Pareto smoothed importance sampling.

Blocks must have their draws side by side.
"""

from dataclasses import dataclass

import numpy as np

from arviz_ic.kernels import Array, PerObservation
from arviz_ic.kernels.moments import chain_sums, weighted_sum
from arviz_ic.kernels.pareto import SHORTEST_TAIL, smooth_tail, tail_length

KEYS = 128_000  # ranked at a time, to spare the CPU's cache


@dataclass(frozen=True)
class Psis:
    elpd: PerObservation
    k: PerObservation
    share: PerObservation  # of the weight, held by the largest raw ratio
    ceiling: PerObservation  # whether the ratios pile up at an upper bound
    chain_elpd: Array  # (chain,): with the pooled weights renormalised within the chain
    weight: Array  # (chain, draw): the sum of the normalised weights


@dataclass(frozen=True)
class Tail:
    """The draws with the lowest log-likelihood, and so the largest ratios 1 / exp l."""

    floor: Array  # (observation, 1): the lowest of all
    log_ratios: Array  # the cutoff and then the tail, rising to 0
    where: Array  # the tail's places in the flattened block

    @classmethod
    def of(cls, centred: Array, reff: float) -> "Tail":
        flat = centred.reshape(len(centred), -1)
        where = _lowest(flat, tail_length(flat.shape[1], reff) + 1)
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


def psis(likelihood: Array, mean: Array, tail: Tail, wide: Array, wide_rows: Array) -> Psis:
    """PSIS-LOO from a block's exponential and its `wide` rows as they were. It overwrites both."""
    n, chains, draws = likelihood.shape
    smoothed, k = smooth_tail(tail.log_ratios)
    base = np.zeros((n, 1))  # the raw weights are exp(base - centred)
    base[wide] = tail.floor[wide]
    weights = np.divide(1, likelihood, out=likelihood)
    wide_logs = np.subtract(base[wide, :, None], wide_rows, out=wide_rows)
    weights[wide] = np.exp(wide_logs)
    largest = np.exp(base - tail.floor)
    weights.reshape(-1)[tail.where] = np.exp(smoothed) * largest

    chain_weight = chain_sums(weights)
    total, log_weight = chain_weight.sum(axis=1), np.log(chain_weight)
    rows, lost = np.nonzero(chain_weight[wide] < 1e-200)  # underflow beside another chain
    log_weight[wide[rows], lost] = np.logaddexp.reduce(wide_logs[rows, lost], axis=1)

    # Weight times likelihood is exp(base) for every draw outside the tail.
    change = smoothed - tail.log_ratios[:, 1:]
    shift = change.max(axis=1, keepdims=True)
    chain = (tail.where // draws).ravel()
    inside = np.bincount(chain, np.exp(change - shift).ravel(), n * chains).reshape(n, chains)
    outside = draws - np.bincount(chain, minlength=n * chains).reshape(n, chains)
    log_product = base + np.logaddexp(np.log(outside), shift + np.log(inside))

    elpd = np.logaddexp.reduce(log_product, axis=1) - np.log(total)
    constant = (total == chains * draws) & (tail.floor[:, 0] == 0)
    return Psis(
        elpd=mean + np.where(constant, 0.0, elpd),
        k=k,
        share=largest[:, 0] / total,
        ceiling=tail.at_ceiling(),
        chain_elpd=mean.sum() + (log_product - log_weight).sum(axis=0),
        weight=weighted_sum(1 / total[:, None], weights),
    )


def _lowest(flat: Array, count: int) -> Array:
    """The numbers of each row's lowest draws, the lowest last.

    This is argpartition and argsort at a third of the cost. Read as unsigned integers, negative
    floats rank above all others, the lowest highest. Each draw's number replaces the last bits
    of its value, so only values that agree to about ten digits can change places.
    """
    samples = flat.shape[1]
    bits = np.uint64((1 << (samples - 1).bit_length()) - 1)
    numbers, step = np.arange(samples, dtype=np.uint64), max(KEYS // samples, 1)
    keys = np.empty((len(flat), count), np.uint64)
    for start in range(0, len(flat), step):
        some = flat[start : start + step].view(np.uint64) & ~bits
        some |= numbers
        some.partition(samples - count, axis=1)
        keys[start : start + step] = some[:, -count:]
    keys.sort(axis=1)
    where = (keys & bits).view(np.int64)
    # In a row that is not all 0, too few draws may lie below the mean.
    if (again := (keys[:, 0].view(np.int64) >= 0) & (keys[:, -1] > bits)).any():
        rows = flat[again]
        where[again] = _lowest(-(rows.max(axis=1, keepdims=True) - rows), count)
    return where
