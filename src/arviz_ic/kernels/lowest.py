"""Finds each row's lowest values, several times faster than argpartition.

Read as unsigned integers, negative floats rank above all others, the lowest highest. A key is a
float32 whose last bits are replaced by its place, so a plain partition of keys finds the places.
"""

import math

import numpy as np

from arviz_ic.kernels import Array

SMALLEST_GROUP = 6  # draws; for fewer, it is quicker to rank them all than the groups' minima
NEGATIVE = 2**31  # the lowest key of a negative value


def shortlist(flat: Array, count: int) -> Array:
    """A few more than `count` places in each row, in no order, which hold its `count` lowest.

    Long rows are cut into groups: the lowest values lie in the groups with the lowest minima.
    """
    n, samples = flat.shape
    if (size := math.isqrt(samples // count)) < SMALLEST_GROUP:
        return _by_keys(flat, count)
    groups = samples // size
    minima = flat[:, : size * groups].reshape(n, size, groups).min(axis=1)
    members = _by_keys(minima, count)[:, None] + groups * np.arange(size)[:, None]
    places = np.hstack([members.reshape(n, -1), np.tile(np.arange(size * groups, samples), (n, 1))])
    return np.take_along_axis(places, _by_keys(flat.take(in_block(places, flat)), count), axis=1)


def rising_order(rows: Array) -> Array:
    """argsort of float64 values that are not negative, to 12 digits. It writes over them."""
    width = rows.shape[1]
    keys, bits = rows.view(np.int64), (1 << (width - 1).bit_length()) - 1
    keys &= ~bits
    keys |= np.arange(width)
    keys.sort(axis=1)
    return keys & bits


def in_block(places: Array, block: Array) -> Array:
    """Places in each row, as places in the flattened block."""
    return places + np.arange(0, block.size, block[0].size)[:, None]


def _by_keys(rows: Array, count: int) -> Array:
    width = rows.shape[1]
    bits = np.uint32((1 << (width - 1).bit_length()) - 1)
    # The more bits the places take, the more values share the cutoff's key.
    listed = min(count + 16 + count * width // 200_000, width)
    keys = rows.astype(np.float32).view(np.uint32)
    keys &= ~bits
    keys |= np.arange(width, dtype=np.uint32)
    keys.partition(width - listed, axis=1)
    keys = np.sort(keys[:, -listed:], axis=1)
    # Keys cannot tell if the cutoff ties with a value that was left out, or is not negative.
    (unsure,) = np.nonzero(keys[:, -count] <= np.maximum(keys[:, 0] | bits, NEGATIVE))
    places = (keys & bits).astype(np.intp)
    for row in unsure:
        places[row] = rows[row].argpartition(listed - 1)[:listed]
    return places
