"""Means, variances and predictive densities over draws: all that WAIC and DIC are made of."""

from dataclasses import dataclass

import numpy as np

from arviz_ic.kernels import Array, Block, PerObservation
from arviz_ic.kernels.exponentials import Likelihoods
from arviz_ic.kernels.fast import chain_squares, chain_sums, draw_squares, weighted_sum


@dataclass(frozen=True)
class Moments:
    """Of the log-likelihood l."""

    mean: PerObservation
    variance: PerObservation
    chain_variance: Array  # (chain,): the sum of var l, from that chain alone
    deviation: Array  # (chain, draw): the sum of l - mean l
    squares: Array | None  # (chain, draw): the sum of (l - mean l)^2

    @property
    def total(self) -> Array:
        """L at each (chain, draw)."""
        return self.mean.sum() + self.deviation


@dataclass(frozen=True)
class Densities:
    lppd: PerObservation  # log mean exp l
    chain_lppd: Array  # (chain,): its sum, from that chain alone
    relative: Array | None  # (chain, draw): the sum of exp l / mean exp l


@dataclass(frozen=True)
class Pointwise:
    values: PerObservation


def moments(block: Block, by_draw: bool) -> Moments:
    n, chains, draws = block.centred.shape
    squares = chain_squares(block.centred)
    variance = squares.sum(axis=1) / (chains * draws - 1)
    within = squares - draws * block.chain_mean**2
    if (apart := variance > 1e3).any():  # a chain may be so far away that this difference cancels
        within[apart] = _squares_within(block.centred[apart])
    return Moments(
        mean=block.mean,
        variance=variance,
        chain_variance=within.sum(axis=0) / (draws - 1),
        deviation=weighted_sum(np.ones((n, 1)), block.centred),
        squares=draw_squares(block.centred) if by_draw else None,
    )


def _squares_within(rows: Array) -> Array:
    rows -= rows.mean(axis=2, keepdims=True)
    return chain_squares(rows)


def densities(likelihoods: Likelihoods, mean: Array, by_draw: bool) -> Densities:
    """lppd = log mean exp l, given `mean` l."""
    chain_density = chain_sums(likelihoods.values) / likelihoods.values.shape[2]
    top = likelihoods.log_scale.max(axis=1, keepdims=True)
    scale = np.exp(likelihoods.log_scale - top)
    density = np.vecdot(chain_density, scale)[:, None] / scale.shape[1]
    return Densities(
        lppd=mean + (top + np.log(density))[:, 0],
        chain_lppd=mean.sum() + (likelihoods.log_scale + np.log(chain_density)).sum(axis=0),
        relative=weighted_sum(scale / density, likelihoods.values) if by_draw else None,
    )


def covariance(block: Block, trace: Array) -> Pointwise:
    """Covariance of each observation's log-likelihood with a (chain, draw) trace."""
    products = block.centred.transpose(1, 0, 2) @ (trace - trace.mean())[:, :, None]
    return Pointwise(products.sum(axis=(0, 2)) / (trace.size - 1))


def lowest(block: Block) -> Pointwise:
    return Pointwise(block.mean + block.centred.min(axis=(1, 2)))
