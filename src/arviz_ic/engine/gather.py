"""Copies cells out of their array into a kernel's block."""

import math

import numpy as np

from arviz_ic.kernels import Array, Block
from arviz_ic.kernels.fast import chain_sums

LINE = 8  # float64 values in a cache line
STRIPE, STRIPE_VALUES = 340, 50_000  # draws or values transposed at a time, within the cache
WIDE_ENOUGH = 48  # cells; with fewer side by side, NumPy's inner loops are too short


def centred(cells: Array, sums: Array) -> Block:
    """Turn (cell, chain, draw) into a block, in place, given the sums of its chains."""
    mean, chain_mean = _subtract_mean(cells, sums)
    # Where the spread is tiny beside the level, rounding in the mean matters: centre again.
    (flat,) = np.nonzero(np.abs(cells[:, 0, 0]) < 1e-6 * np.abs(mean))
    if flat.size:
        rows = np.ascontiguousarray(cells[flat])
        rounding, chain_mean[flat] = _subtract_mean(rows, chain_sums(rows))
        cells[flat], mean[flat] = rows, mean[flat] + rounding
    return Block(cells, chain_mean, mean)


def by_cell(values: Array, draws_adjacent: bool) -> Array:
    """A float64 copy of (chain, draw, *cells), viewed as (cell, chain, draw)."""
    chains, draws = values.shape[:2]
    stays = not draws_adjacent and values[0, 0].size >= WIDE_ENOUGH
    if stays and min(np.abs(values.strides[2:])) < abs(values.strides[1]):
        copy = _aligned(values.shape)
        # Only a plain copy reads scattered rows at full speed, so any cast comes after it.
        copy[...] = values if values.dtype == copy.dtype else values.copy()
        return copy.reshape(chains, draws, -1).transpose(2, 0, 1)
    if values.strides[1] % 1024 == 0:  # such rows share a few places in the cache
        values = values.copy()
    return _transposed(values.transpose(*range(2, values.ndim), 0, 1)).reshape(-1, chains, draws)


def move_to_front(cells: Array, usable: Array) -> Array:
    """Fill the gaps among the first cells with usable ones from the end. Return who is where."""
    kept = np.arange(np.count_nonzero(usable))
    gaps = np.flatnonzero(~usable[: kept.size])
    kept[gaps] = kept.size + np.flatnonzero(usable[kept.size :])
    cells[gaps] = cells[kept[gaps]]
    return kept


def _transposed(source: Array) -> Array:
    """A float64 copy of (..., chain, draw) in which the draws lie side by side."""
    copy = _aligned(source.shape)
    if abs(source.strides[-1]) <= source.itemsize or source.size < STRIPE_VALUES:
        copy[...] = source
        return copy
    step = max(STRIPE, STRIPE_VALUES // source[..., 0, 0].size)
    for chain in range(source.shape[-2]):
        for start in range(0, source.shape[-1], step):
            copy[..., chain, start : start + step] = source[..., chain, start : start + step]
    return copy


def _aligned(shape: tuple[int, ...]) -> Array:
    """An empty array that starts on a cache line, where vector loads are faster."""
    size = math.prod(shape)
    spare = np.empty(size + LINE)
    start = -spare.__array_interface__["data"][0] // spare.itemsize % LINE
    return spare[start : start + size].reshape(shape)


def _subtract_mean(cells: Array, sums: Array) -> tuple[Array, Array]:
    """Subtract each cell's mean, given its chains' sums. Return it, and the chains' new means."""
    mean = sums.sum(axis=1) / cells[0].size
    if cells.flags.c_contiguous:
        cells -= mean[:, None, None]
    else:  # several draws to a row, as NumPy is slow on short rows
        rows = cells.transpose(1, 2, 0).reshape(-1, math.gcd(cells[0].size, 8) * len(cells))
        rows -= np.tile(mean, rows.shape[1] // len(cells))
    return mean, sums / cells.shape[2] - mean[:, None]
