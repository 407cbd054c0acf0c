"""Finds each row's lowest values, several times faster than argpartition.

Read as unsigned integers, negative floats rank above all others, the lowest highest. A key is a
value whose last bits are replaced by its place, so a plain partition of keys finds the places.
"""

import math
from typing import Any

import numpy as np

from arviz_ic.kernels import Array

SMALLEST_GROUP = 6  # draws; for fewer, it is quicker to rank them all than the groups' minima


def lowest_places(flat: Array, count: int) -> Array:
    """flat.argsort(axis=1)[:, :count][:, ::-1], for rows that are centred on 0.

    Values that agree to about ten digits can change places.
    """
    bits = _place_bits(flat.shape[1], np.uint64)
    places, bound = _shortlist(flat, count)
    keys = flat.take(places + np.arange(0, flat.size, flat.shape[1])[:, None]).view(np.uint64)
    keys &= ~bits
    keys |= places.view(np.uint64)
    if keys.shape[1] > 2 * count:
        keys.partition(-count, axis=1)
        keys = keys[:, -count:]
    keys.sort(axis=1)
    keys = keys[:, -count:]
    cutoff = (keys[:, 0] & ~bits).view(np.float64).astype(np.float32).view(np.uint32)
    if (unsure := cutoff <= bound).any():
        keys[unsure] = np.sort(_highest_keys(flat[unsure], count, np.float64, np.uint64), axis=1)
    where = (keys & bits).view(np.int64)
    # In a row that is not all 0, too few draws may lie below the mean.
    if (again := (keys[:, 0].view(np.int64) >= 0) & (keys[:, -1] > bits)).any():
        rows = flat[again]
        where[again] = lowest_places(-np.abs(rows.max(axis=1, keepdims=True) - rows), count)
    return where


def _shortlist(flat: Array, count: int) -> tuple[Array, Array]:
    """The likely places, by 32-bit keys, and the highest such key that any other place can have.

    Long rows are cut into groups: the lowest values lie in the groups with the lowest minima.
    """
    n, samples = flat.shape
    size = math.isqrt(samples // count)
    size = size if size >= SMALLEST_GROUP else 1
    groups = samples // size
    minima = flat if size == 1 else flat[:, : size * groups].reshape(n, size, groups).min(axis=1)
    # The more bits the places take, the more values share the cutoff's key.
    listed = min(count + 16 + count * groups // 200_000, groups)
    keys, bits = (
        _highest_keys(minima, listed, np.float32, np.uint32),
        _place_bits(groups, np.uint32),
    )
    places = (keys & bits).astype(np.int64)
    if size > 1:
        members = places[:, None] + groups * np.arange(size)[:, None]
        rest = np.tile(np.arange(size * groups, samples), (n, 1))
        places = np.hstack([members.reshape(n, -1), rest])
    return places, keys[:, 0] | bits


def _highest_keys(rows: Array, count: int, real: Any, unsigned: Any) -> Array:
    """Each row's `count` highest keys, with the lowest first. They may overwrite `rows`."""
    width = rows.shape[1]
    keys = rows.astype(real, copy=False).view(unsigned)
    keys &= ~_place_bits(width, unsigned)
    keys |= np.arange(width, dtype=unsigned)
    keys.partition(width - count, axis=1)
    return keys[:, -count:]


def _place_bits(width: int, unsigned: type) -> Array:
    return np.array((1 << (width - 1).bit_length()) - 1, unsigned)
