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
    chain_elpd: Array  # (chain,): with the pooled weights renormalised within the chain
    weight: Array  # (chain, draw): the sum of the normalised weights


def psis(likelihoods: Likelihoods, tail: Tail, mean: Array) -> Psis:
    """elpd = log sum(w exp l) - log sum(w), for the smoothed ratios w. `mean` is mean l."""
    smoothed, k = tail.smoothed()
    ratios = invert_in_place(likelihoods, tail.floor)
    weights, (_, chains, draws) = ratios.values, ratios.values.shape
    largest = np.exp(-tail.floor - ratios.log_scale)
    tail.put(smoothed, weights, largest)

    log_products = _log_chain_products(tail, smoothed, chains, draws) - ratios.log_scale
    chain_weight = chain_sums(weights)
    total = chain_weight.sum(axis=1)
    elpd = np.logaddexp.reduce(log_products, axis=1) - np.log(total)

    constant = (total == chains * draws) & (tail.floor[:, 0] == 0)  # spared any rounding
    return Psis(
        elpd=mean + np.where(constant, 0.0, elpd),
        k=k,
        share=largest[:, 0] / total,
        ceiling=tail.at_ceiling(),
        chain_elpd=mean.sum() + (log_products - ratios.log_of(chain_weight)).sum(axis=0),
        weight=weighted_sum(1 / total[:, None], weights),
    )


def _log_chain_products(tail: Tail, smoothed: Array, chains: int, draws: int) -> Array:
    """log sum(w exp l) over each chain. Outside the tail w = 1 / exp l, so those draws add 1."""
    n, change = len(smoothed), smoothed - tail.log_ratios[:, 1:]
    shift = change.max(axis=1, keepdims=True)
    chain = (tail.where // draws).ravel()
    inside = np.bincount(chain, np.exp(change - shift).ravel(), n * chains).reshape(n, chains)
    outside = draws - np.bincount(chain, minlength=n * chains).reshape(n, chains)
    return np.logaddexp(np.log(outside), shift + np.log(inside))
