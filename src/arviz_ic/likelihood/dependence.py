"""Finds which of a function's outputs move with which of its inputs, by moving them."""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse

from arviz_ic.kernels import Array
from arviz_ic.models.capabilities import Points
from arviz_ic.models.points import batch_size

ONE_BY_ONE = 200  # inputs; more are moved in sets, of about the square root of their number
RANDOM_ROUNDS = 5  # each lets a false pair through with a chance under 3 in 200
ROUNDING = 1e-11  # relative

Function = Callable[[Array], Array]  # from (row, input) to (row, output)


def dependence(function: Function, here: Array, there: Array, most: int) -> sparse.csr_array | None:
    """A mask over (output, input), or None once an output moves with more than `most` inputs.

    Inputs go from `here` to `there`. Many are laid out in a table and moved a row or a column at
    a time. Random sets then clear those that only share a row and a column with a true one.
    """
    size, numbers = len(here), np.arange(len(here))
    width = min(size, max(ONE_BY_ONE, math.isqrt(size) + 1))
    by_column = _moved_with(function, here, there, numbers % width, most)
    if by_column is None or size == width:
        return by_column
    if (by_row := _moved_with(function, here, there, numbers // width, most)) is None:
        return None
    columns = by_column.tocoo()
    crossings = by_row[columns.row].tocoo()
    outputs, inputs = columns.row[crossings.row], crossings.col * width + columns.col[crossings.row]
    outputs, inputs, rng = outputs[inputs < size], inputs[inputs < size], np.random.default_rng(0)
    for _ in range(RANDOM_ROUNDS if outputs.size > np.unique(outputs).size else 0):
        sets = rng.permutation(size) % width
        if (by_set := _moved_with(function, here, there, sets, most)) is None:
            return None
        kept = np.asarray(by_set[outputs, sets[inputs]]).ravel()
        outputs, inputs = outputs[kept], inputs[kept]
    shape = by_column.shape[0], size
    return sparse.csr_array((np.ones(outputs.size, bool), (outputs, inputs)), shape)


def changed(before: Array, after: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return ~np.isclose(after, before, rtol=ROUNDING, atol=0, equal_nan=True)


def side_by_side(*groups: Points) -> Array:
    """Named (point, ...) arrays as one table, with a column for each cell."""
    return np.hstack([x.reshape(len(x), -1) for group in groups for x in group.values()])


def _moved_with(
    function: Function, here: Array, there: Array, sets: Array, most: int
) -> sparse.csr_array | None:
    """A mask over (output, set of inputs)."""
    total, parts, counts = sets.max() + 1, [], 0
    rows = min(batch_size(max(len(here), function(here[None]).size)), total)
    # Rounding can differ between the rows of a batch, so each is compared with its own kind.
    before = function(np.tile(here, (rows, 1)))
    for start in range(0, total, rows):
        chosen = sets == np.arange(start, start + rows)[:, None]
        moved = changed(before, function(np.where(chosen, there, here)))[: total - start]
        if np.max(counts := counts + moved.sum(axis=0)) > most:
            return None
        parts.append(sparse.csr_array(moved))
    return sparse.csr_array(sparse.vstack(parts).T)
