"""Sums cells into observations a part at a time, and puts the parts together."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from arviz_ic.engine.census import HUGE, Census, screen
from arviz_ic.engine.gather import by_cell
from arviz_ic.kernels import Array
from arviz_ic.kernels.fast import chain_sums

FEWEST_ROWS, STRIPE = 12, 150_000  # draws and values that are transposed at once, within the cache


class Summation:
    """Adds some cells into the observations that they belong to."""

    def __init__(self, index: Array) -> None:
        self.index = index.ravel()
        (cells,) = np.nonzero(self.index >= 0)
        self.whole = cells.size == self.index.size
        self.observations, rows = np.unique(self.index[cells], return_inverse=True)
        shape = self.observations.size, self.index.size
        self.matrix = sparse.csc_array((np.ones(cells.size), (rows, cells)), shape)

    def __call__(self, values: Array) -> tuple[Array, Census | None]:
        """(chain, draw, *cells) to (observation, chain, draw), and a census of the cells."""
        with np.errstate(all="ignore"):
            adjacent = values.strides[-1] == values.itemsize
            if self.whole and adjacent and np.abs(values[0, 0]).min() > 0:  # so none is absent
                sums = self._unscreened(values)
                if np.abs(sums).max() <= HUGE:  # so no cell is faulty either
                    return sums, None
            cells = by_cell(values, draws_adjacent=True)
            usable, census = screen(cells, chain_sums(cells), self.index)
        cells[~usable] = 0.0
        sums = self.matrix @ cells.reshape(len(cells), -1)
        return sums.reshape(-1, *cells.shape[1:]), census

    def _unscreened(self, values: Array) -> Array:
        rows = values.reshape(-1, self.index.size)
        step = max(STRIPE // self.index.size, FEWEST_ROWS)
        parts = [self.matrix @ rows[start : start + step].T for start in range(0, len(rows), step)]
        return np.hstack(parts).reshape(-1, *values.shape[:2])


class Assembly:
    """Finds the partial sums that make up a panel of observations."""

    def __init__(self, summations: Sequence[Summation]) -> None:
        self.parts = [summation.observations for summation in summations]
        self.ends = np.array([part[[0, -1]] if part.size else (-1, -1) for part in self.parts])

    def pieces(self, start: int, stop: int) -> Iterator[tuple[int, slice, slice | Array]]:
        """For observations start to stop: each part's number, its rows, and their places."""
        near = (self.ends[:, 0] < stop) & (self.ends[:, 1] >= start)
        for number in np.flatnonzero(near).tolist():
            observations = self.parts[number]
            first, last = observations.searchsorted((start, stop)).tolist()
            if last - first == stop - start:  # a slice is added to in place
                yield number, slice(first, last), slice(None)
            elif last > first:
                yield number, slice(first, last), observations[first:last] - start


def add_piece(panel: Array, places: slice | Array, sums: Array) -> Array:
    """Add (observation, chain, draw) sums to a (chain, draw, observation) panel, in place."""
    panel[..., places] += sums.transpose(1, 2, 0)
    return panel
