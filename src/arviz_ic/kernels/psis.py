"""Leave-one-out cross-validation by Pareto smoothed importance sampling.

Blocks must have their draws side by side.
"""

from dataclasses import dataclass, replace

import numpy as np

from arviz_ic.kernels import Array, PerObservation
from arviz_ic.kernels.exponentials import Ratios
from arviz_ic.kernels.fast import chain_sums, weighted_sum
from arviz_ic.kernels.pareto import Lowest, smoothed


@dataclass(frozen=True)
class Psis:
    elpd: PerObservation
    k: PerObservation
    share: PerObservation  # of the weight, held by the largest raw ratio
    ceiling: PerObservation  # whether the ratios pile up at an upper bound
    chain_elpd: Array | None  # (chain,): with the pooled weights renormalised within the chain
    weight: Array | None  # (chain, draw): the sum of the normalised weights


@dataclass(frozen=True)
class Unsmoothed:
    """All that PSIS needs of a block, unless it is to give sums by draw."""

    lowest: Lowest
    body: PerObservation  # the sum of the other ratios 1 / exp l, as multiples of the largest

    @classmethod
    def of(cls, ratios: Ratios, lowest: Lowest) -> Unsmoothed:
        ratios.values.put(lowest.places, 0.0)
        return cls(lowest, chain_sums(ratios.values).sum(axis=1) / ratios.largest[:, 0])


class Weights:
    """The ratios w, whose largest `length` are smoothed. elpd = log sum(w exp l) - log sum(w)."""

    def __init__(self, lowest: Lowest, mean: Array, length: int, samples: int) -> None:
        self.lowest, self.length, self.samples = lowest, length, samples
        self.level, log_ratios = mean + lowest.floor, lowest.log_ratios()
        self.listed, self.k = smoothed(log_ratios, length)
        self.ceiling = lowest.at_ceiling(log_ratios, length)
        # w exp(l - level) is 1 wherever w is raw. In the tail it is products x exp(shift).
        log_raw, unfitted = log_ratios[:, -length:], np.isnan(self.k)
        self.shift = -log_raw[:, :1]
        self.products = np.exp(log_raw[:, :1] - log_raw) * self.listed[:, -length:]
        self.shift[unfitted], self.products[unfitted] = 0.0, 1.0

    def psis(self, total: Array) -> Psis:
        """Given the sum of w."""
        in_tail = self.products.sum(axis=1, keepdims=True)
        gain = self._log_sum(in_tail, self.samples - self.length)[:, 0] - np.log(total)
        elpd = self.level + np.where(total == self.samples, 0.0, gain)  # a constant is not rounded
        return Psis(elpd, self.k, 1 / total, self.ceiling, chain_elpd=None, weight=None)

    def by_draw(self, ratios: Ratios) -> Psis:
        """With the sums that Monte Carlo errors need, given the block's raw ratios."""
        n, chains, draws = ratios.values.shape
        where = self.lowest.ordered_places()
        ratios.values.put(where, self.listed * ratios.largest)
        chain_weight = chain_sums(ratios.values) / ratios.largest
        total, chain = chain_weight.sum(axis=1), (where[:, -self.length :] // draws).ravel()
        in_tail = np.bincount(chain, self.products.ravel(), n * chains).reshape(n, chains)
        counts = np.bincount(chain, minlength=n * chains).reshape(n, chains)
        gain = self._log_sum(in_tail, draws - counts) - ratios.log_of(chain_weight)
        weight = weighted_sum(1 / (total[:, None] * ratios.largest), ratios.values)
        return replace(self.psis(total), chain_elpd=self.level.sum() + gain.sum(0), weight=weight)

    def _log_sum(self, in_tail: Array, others: Array | int) -> Array:
        return np.logaddexp(self.shift + np.log(in_tail), np.log(others))
