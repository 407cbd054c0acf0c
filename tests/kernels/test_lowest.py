"""The shortlist never loses one of the lowest values."""

import numpy as np
import pytest

from arviz_ic.kernels.lowest import rising_order, shortlist
from arviz_ic.kernels.pareto import tail_length


@pytest.mark.parametrize("samples", [2, 9, 100, 4000, 4097, 20_011, 100_003])
def test_equal_to_a_full_sort(samples):
    z = np.random.default_rng(samples).normal(size=samples)
    crowded = np.where(z < 0, -1, 1) + 1e-4 * z  # 32-bit keys cannot tell these apart
    rows = [
        z,
        -(z**2),
        np.exp(5 * z),
        -np.exp(5 * z),
        z.round(),
        crowded,
        np.sort(z),
        np.sort(z)[::-1],
    ]
    rows = np.array([*rows, 1e45 * z, 1e-60 * z, 0 * z])
    rows -= rows.mean(axis=1, keepdims=True)
    count = tail_length(samples) + 1
    with np.errstate(all="ignore"):
        where = shortlist(rows, count)
    for row, places in zip(rows, where, strict=True):
        assert len(set(places)) == len(places) < 1.2 * count + 20
        np.testing.assert_array_equal(np.sort(row[places])[:count], np.sort(row)[:count])


@pytest.mark.parametrize("width", [1, 2, 206, 256, 257, 3100])
def test_rising_order_is_that_of_argsort(width):
    z = np.random.default_rng(width).exponential(size=width)
    rows = np.array([z, z.round(), 1e-200 * z, np.exp(30 * z), 1 + 1e-3 * z, 0 * z])
    np.testing.assert_array_equal(rising_order(rows.copy()), rows.argsort(axis=1, kind="stable"))
