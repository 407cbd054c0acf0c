"""Leave-one-out cross-validation by Pareto smoothed importance sampling.

Blocks must have their draws side by side.
"""

from dataclasses import dataclass

import numpy as np

from arviz_ic.kernels import Array, PerObservation
from arviz_ic.kernels.exponentials import Likelihoods, invert_in_place
from arviz_ic.kernels.fast import chain_sums, weighted_sum
from arviz_ic.kernels.pareto import Tail


@dataclass(frozen=True)
class Psis:
    elpd: PerObservation
    k: PerObservation
    share: PerObservation  # of the weight, held by the largest raw ratio
    ceiling: PerObservation  # whether the ratios pile up at an upper bound
    chain_elpd: Array | None  # (chain,): with the pooled weights renormalised within the chain
    weight: Array | None  # (chain, draw): the sum of the normalised weights


def psis(likelihoods: Likelihoods, tail: Tail, mean: Array, by_draw: bool) -> Psis:
    """elpd = log sum(w exp l) - log sum(w), for the smoothed ratios w. `mean` is mean l."""
    smoothed, k = tail.smoothed()
    ratios = invert_in_place(likelihoods, tail.floor)
    weights, (n, chains, draws) = ratios.values, ratios.values.shape
    largest = np.exp(-tail.floor - ratios.log_scale)
    tail.put(smoothed, weights, largest)
    chain_weight = chain_sums(weights)
    total = chain_weight.sum(axis=1)

    # In the tail, w exp l is the change that smoothing made. Every other draw adds 1.
    change = smoothed - tail.log_ratios[:, 1:]
    shift = change.max(axis=1, keepdims=True)
    products = np.exp(change - shift)

    def log_sum(in_tail: Array, others: Array | int) -> Array:
        return np.logaddexp(shift + np.log(in_tail), np.log(others)) - ratios.log_scale

    others = chains * draws - products.shape[1]
    elpd = log_sum(products.sum(axis=1, keepdims=True), others)[:, 0] - np.log(total)

    chain_elpd = None
    if by_draw:
        chain = (tail.where // draws).ravel()
        in_tail = np.bincount(chain, products.ravel(), n * chains).reshape(n, chains)
        counts = np.bincount(chain, minlength=n * chains).reshape(n, chains)
        by_chain = log_sum(in_tail, draws - counts) - ratios.log_of(chain_weight)
        chain_elpd = mean.sum() + by_chain.sum(axis=0)

    constant = (total == chains * draws) & (tail.floor[:, 0] == 0)  # spared any rounding
    return Psis(
        elpd=mean + np.where(constant, 0.0, elpd),
        k=k,
        share=largest[:, 0] / total,
        ceiling=tail.at_ceiling(),
        chain_elpd=chain_elpd,
        weight=weighted_sum(1 / total[:, None], weights) if by_draw else None,
    )
