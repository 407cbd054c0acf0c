"""Finds and counts the values that no kernel may see."""

from dataclasses import dataclass

import numpy as np

from arviz_ic.kernels import Array

# Larger magnitudes stand in for infinity, and their fourth powers would overflow.
HUGE = 1e50


@dataclass
class Census:
    """For each cell, how many draws are NaN, infinite, or 0 throughout; for each draw, NaNs."""

    nan: Array
    infinite: Array
    zero: Array
    nan_by_draw: Array

    @classmethod
    def empty(cls, cells: int, chains: int, draws: int) -> Census:
        nan, infinite, zero = np.zeros((3, cells), np.int32)
        return cls(nan, infinite, zero, np.zeros((chains, draws), np.int32))

    def add(self, part: Census | None, cells: Array, samples: tuple[slice, ...] = ()) -> None:
        if part is not None:
            self.nan[cells] += part.nan
            self.infinite[cells] += part.infinite
            self.zero[cells] += part.zero
            self.nan_by_draw[samples] += part.nan_by_draw


def screen(cells: Array, sums: Array, index: Array) -> tuple[Array, Census | None]:
    """Which of the (cell, chain, draw) may be scored, given the sums of their chains.

    The census is None if there is nothing to report.
    """
    samples, totals = cells[0].size, np.abs(sums.sum(axis=1))
    left_out = index < 0
    usable = (totals <= 2 * HUGE * samples) & ~left_out
    (suspects,) = np.nonzero(~left_out & (~usable | (totals == 0)))
    if not suspects.size and not left_out.any():
        return usable, None
    census, first = Census.empty(*cells.shape), cells[suspects, 0, 0]
    # Padding and masks fill whole cells, which is far quicker to see than to count.
    blank, zero = np.isnan(first), first == 0
    blank[blank] = np.isnan(cells[suspects[blank]]).all(axis=(1, 2))
    zero[zero] = (cells[suspects[zero]] == 0).all(axis=(1, 2))
    census.nan[suspects[blank]], census.nan_by_draw[:] = samples, blank.sum()
    census.zero[suspects[zero]] = census.zero[left_out] = samples
    if (faulty := suspects[~blank & ~zero]).size:
        rows = cells[faulty]
        census.nan[faulty] = np.isnan(rows).sum(axis=(1, 2))
        census.nan_by_draw += np.isnan(rows).sum(axis=0)
        census.infinite[faulty] = (np.abs(rows) > HUGE).sum(axis=(1, 2))
    return usable, census
