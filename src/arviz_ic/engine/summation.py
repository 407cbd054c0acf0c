"""Sums cells into observations a part at a time, and puts the parts together."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from arviz_ic.engine.census import HUGE, Census, screen
from arviz_ic.engine.gather import by_cell
from arviz_ic.kernels import Array
from arviz_ic.kernels.fast import chain_sums

LARGE_GROUP = 12  # cells; from here on, summing along each draw beats transposing


class Summation:
    """Adds some cells into the observations that they belong to."""

    def __init__(self, index: Array) -> None:
        self.index = index.ravel()
        # The cells, sorted by observation, and where each observation's run of them starts
        self.order = np.argsort(self.index, kind="stable")[np.count_nonzero(self.index < 0) :]
        self.observations, self.starts = np.unique(self.index[self.order], return_index=True)
        self.in_order = np.array_equal(self.order, np.arange(self.index.size))

    def __call__(self, values: Array) -> tuple[Array, Census | None]:
        """(chain, draw, *cells) to (observation, chain, draw), and a census of the cells."""
        with np.errstate(all="ignore"):
            if self._suits_runs(values):
                sums = self._sum_runs(values.reshape(*values.shape[:2], -1))
                if np.abs(sums).max() <= HUGE:  # so no cell is faulty either
                    return sums, None
            cells = by_cell(values, draws_adjacent=True)
            usable, census = screen(cells, chain_sums(cells), self.index)
        cells[~usable] = 0.0
        sums = self._matrix @ cells.reshape(len(cells), -1)
        return sums.reshape(-1, *cells.shape[1:]), census

    def _suits_runs(self, values: Array) -> bool:
        """Whether the groups are large, a draw's cells lie side by side, and none is absent."""
        large = LARGE_GROUP * self.starts.size <= self.order.size == self.index.size
        adjacent = values.strides[-1] == values.itemsize
        return large and adjacent and bool(np.abs(values[0, 0]).min() > 0)

    def _sum_runs(self, values: Array) -> Array:
        runs = values if self.in_order else values.take(self.order, axis=2, mode="wrap")
        sums = np.add.reduceat(runs.astype(float, copy=False), self.starts, axis=2)
        return sums.transpose(2, 0, 1).copy()

    @cached_property
    def _matrix(self) -> sparse.csr_array:
        ones, bounds = np.ones(self.order.size), np.append(self.starts, self.order.size)
        return sparse.csr_array((ones, self.order, bounds), (self.starts.size, self.index.size))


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
