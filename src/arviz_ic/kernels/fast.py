"""Plain NumPy operations, done faster. Each docstring starts with the operation that it equals."""

import math

import numpy as np

from arviz_ic.kernels import Array

GIL_RESULTS = 500  # NumPy holds the GIL for a product of up to this many results
SHORTEST_PIECE = 100  # draws; on fewer, a product is too quick for the GIL to matter
DEGREE, FACTORS = 8, 48  # the most factors in one polynomial, and under one logarithm


def chain_sums(values: Array) -> Array:
    """values.sum(axis=2), for (observation, chain, draw)."""
    pieces = _pieces(values)
    ones = np.ones(pieces.shape[2])
    sums = np.vecdot(pieces, ones) if _along_draws(values) else (pieces.swapaxes(0, 1) @ ones).T
    return _joined(sums, values.shape[1])


def chain_squares(values: Array) -> Array:
    """(values**2).sum(axis=2), for (observation, chain, draw)."""
    x = _pieces(values)
    sums = np.vecdot(x, x) if _along_draws(x) else np.einsum("ocd,ocd->oc", x, x)
    return _joined(sums, values.shape[1])


def draw_squares(values: Array) -> Array:
    """(values**2).sum(axis=0), for (observation, chain, draw)."""
    x = values.transpose(1, 2, 0)
    return np.einsum("cdo,cdo->cd", x, x) if _along_draws(values) else np.vecdot(x, x)


def weighted_sum(weights: Array, values: Array) -> Array:
    """(weights[..., None] * values).sum(axis=0), for weights by (observation, chain or 1)."""
    return (np.ascontiguousarray(weights.T)[:, None] @ values.swapaxes(0, 1))[:, 0]


def sum_log1p(steps: Array, t: Array) -> Array:
    """[np.log1p(g * t).sum(axis=0) for g in steps], where no g or t is negative.

    A product of several factors is a polynomial in g, so one matrix product evaluates it at every
    g, and one logarithm serves several polynomials. No term is negative, so nothing cancels. In
    the Pareto fit no factor exceeds the ratio of the grid's ends, so nothing overflows.
    """
    n, columns = t.shape
    logs = math.ceil(n / FACTORS)
    factors = np.empty((DEGREE, math.ceil(n / logs / DEGREE), logs, columns))
    rows = factors.reshape(-1, columns)
    rows[:n], rows[n:] = t, 0
    coefficients = np.empty((DEGREE + 1, *factors.shape[1:]))
    coefficients[0], coefficients[1] = 1, factors[0]
    for j, factor in enumerate(factors[1:], 1):
        np.multiply(coefficients[j], factor, out=coefficients[j + 1])
        coefficients[2 : j + 1] += coefficients[1:j] * factor
        coefficients[1] += factor
    powers = np.vander(steps, DEGREE + 1, increasing=True)
    first, *others = coefficients.transpose(1, 2, 0, 3)
    product = powers @ first
    for polynomials in others:
        product *= powers @ polynomials
    return np.asarray(np.log(product, out=product).sum(axis=0))


def _along_draws(values: Array) -> bool:
    """BLAS is twice as fast as einsum along memory, and many times slower across it."""
    return values.strides[2] == values.itemsize


def _pieces(values: Array) -> Array:
    """Cut the chains up, if that is what it takes to release the GIL."""
    n, chains, draws = values.shape
    fewest = GIL_RESULTS // (n * chains) + 1
    count = next((count for count in range(fewest, 2 * fewest + 4) if draws % count == 0), 1)
    return values.reshape(n, chains * count, -1) if draws >= SHORTEST_PIECE * count else values


def _joined(sums: Array, chains: int) -> Array:
    return sums if sums.shape[1] == chains else sums.reshape(len(sums), chains, -1).sum(axis=2)
