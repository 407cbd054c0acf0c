"""Means, variances and predictive densities over draws: all that WAIC and DIC are made of."""

import math
from dataclasses import dataclass

import numpy as np

from arviz_ic.kernels import Array, Block, PerObservation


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
    squares = _joined(sum_of_squares(_pieces(block.centred), axis=2), chains)
    variance = squares.sum(axis=1) / (chains * draws - 1)
    within = squares - draws * block.chain_mean**2
    if (apart := variance > 1e3).any():  # a chain may be so far away that this difference cancels
        within[apart] = draws * block.centred[apart].var(axis=2)
    return Moments(
        mean=block.mean,
        variance=variance,
        chain_variance=within.sum(axis=0) / (draws - 1),
        deviation=weighted_sum(np.ones((n, 1)), block.centred),
        squares=sum_of_squares(block.centred, axis=0) if by_draw else None,
    )


def densities(block: Block, wide: Array, by_draw: bool) -> Densities:
    """Replaces the block by its exponential, rescaled in `wide` rows."""
    # Rows too wide for exp are measured from each chain's peak, as one chain may be far away.
    centred, peak = block.centred, np.zeros_like(block.chain_mean)
    peak[wide] = centred[wide].max(axis=2)
    centred[wide] -= peak[wide, :, None]
    top = peak.max(axis=1, keepdims=True)
    scale = np.exp(peak - top)

    likelihood = np.exp(centred, out=centred)
    chain_density = chain_sums(likelihood) / likelihood.shape[2]
    density = (chain_density * scale).mean(axis=1, keepdims=True)
    return Densities(
        lppd=block.mean + (top + np.log(density))[:, 0],
        chain_lppd=block.mean.sum() + (peak + np.log(chain_density)).sum(axis=0),
        relative=weighted_sum(scale / density, likelihood) if by_draw else None,
    )


def covariance(block: Block, trace: Array) -> Pointwise:
    """Covariance of each observation's log-likelihood with a (chain, draw) trace."""
    products = block.centred.transpose(1, 0, 2) @ (trace - trace.mean())[:, :, None]
    return Pointwise(products.sum(axis=(0, 2)) / (trace.size - 1))


def lowest(block: Block) -> Pointwise:
    return Pointwise(block.mean + block.centred.min(axis=(1, 2)))


def chain_sums(values: Array) -> Array:
    pieces = _pieces(values).transpose(1, 0, 2)
    return _joined((pieces @ np.ones(pieces.shape[2])).T, values.shape[1])


def weighted_sum(weights: Array, values: Array) -> Array:
    """The sum over observations, with weights by observation or by (observation, chain)."""
    return (np.ascontiguousarray(weights.T)[:, None] @ values.transpose(1, 0, 2))[:, 0]


def sum_of_squares(values: Array, axis: int) -> Array:
    """BLAS is twice as fast as einsum along memory, and many times slower across it."""
    values = np.moveaxis(values, axis, -1)
    if values.strides[-1] == values.itemsize:
        return np.vecdot(values, values)
    return np.einsum("...k,...k", values, values)


def _pieces(values: Array) -> Array:
    """Cut the chains up if need be: NumPy holds the GIL for a product of up to 500 results."""
    n, chains, draws = values.shape
    return values.reshape(n, -1, draws // math.gcd(draws, 20)) if n * chains <= 500 else values


def _joined(sums: Array, chains: int) -> Array:
    return sums if sums.shape[1] == chains else sums.reshape(len(sums), chains, -1).sum(axis=2)
