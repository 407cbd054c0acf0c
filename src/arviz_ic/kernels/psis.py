"""Leave-one-out cross-validation by Pareto smoothed importance sampling.

Blocks must have their draws side by side.
"""

from dataclasses import dataclass, replace

import numpy as np

from arviz_ic.kernels import Array, PerObservation
from arviz_ic.kernels.exponentials import Ratios
from arviz_ic.kernels.fast import chain_sums, weighted_sum
from arviz_ic.kernels.pareto import Tail, smoothed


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
    """All that PSIS needs of the ratios 1 / exp l, scaled so that the largest is 1."""

    lowest: PerObservation  # l at that draw
    log_tail: PerObservation  # a row: the cutoff and then the tail
    body: PerObservation  # a row: each chain's sum of the other ratios
    ceiling: PerObservation

    @classmethod
    def of(cls, ratios: Ratios, tail: Tail, mean: Array) -> "Unsmoothed":
        """This clears the tail's places among the ratios."""
        ratios.values.put(tail.where, 0.0)
        body = chain_sums(ratios.values) / ratios.largest
        return cls(mean + tail.floor[:, 0], tail.log_ratios, body, tail.at_ceiling())


class Weights:
    """The smoothed ratios w. elpd = log sum(w exp l) - log sum(w)."""

    def __init__(self, raw: Unsmoothed, draws: int) -> None:
        self.raw, self.draws = raw, draws
        self.tail, self.k = smoothed(raw.log_tail)
        self.total = raw.body.sum(axis=1) + self.tail.sum(axis=1)
        # w exp(l - lowest) is 1 wherever w is raw. In the tail it is products x exp(shift).
        log_raw, unfitted = raw.log_tail[:, 1:], np.isnan(self.k)
        self.shift = -log_raw[:, :1]
        self.products = np.exp(log_raw[:, :1] - log_raw) * self.tail
        self.shift[unfitted], self.products[unfitted] = 0.0, 1.0

    def psis(self) -> Psis:
        raw, samples = self.raw, self.raw.body.shape[1] * self.draws
        in_tail = self.products.sum(axis=1, keepdims=True)
        gain = self._log_sum(in_tail, samples - self.tail.shape[1])[:, 0] - np.log(self.total)
        elpd = raw.lowest + np.where(self.total == samples, 0.0, gain)  # a constant is not rounded
        return Psis(elpd, self.k, 1 / self.total, raw.ceiling, chain_elpd=None, weight=None)

    def by_draw(self, ratios: Ratios, where: Array) -> Psis:
        """With the sums that Monte Carlo errors need, given the block that `raw` came from."""
        n, chains = self.raw.body.shape
        chain = (where // self.draws).ravel()

        def by_chain(values: Array | None) -> Array:
            flat = None if values is None else values.ravel()
            return np.bincount(chain, flat, n * chains).reshape(n, chains)

        log_sum = self._log_sum(by_chain(self.products), self.draws - by_chain(None))
        gain = log_sum - ratios.log_of(self.raw.body + by_chain(self.tail))
        ratios.values.put(where, self.tail * ratios.largest)
        weight = weighted_sum(1 / (self.total[:, None] * ratios.largest), ratios.values)
        return replace(self.psis(), chain_elpd=self.raw.lowest.sum() + gain.sum(0), weight=weight)

    def _log_sum(self, in_tail: Array, others: Array | int) -> Array:
        return np.logaddexp(self.shift + np.log(in_tail), np.log(others))
