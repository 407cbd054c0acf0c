"""Runs a kernel over cache-sized blocks and adds up what it returns."""

import math
from collections.abc import Iterator
from functools import cache, partial
from typing import Generic

import numpy as np

from arviz_ic.engine.census import Census, screen
from arviz_ic.engine.gather import LINE, by_cell, centred, move_to_front
from arviz_ic.engine.running import Workers
from arviz_ic.engine.terms import Box, Reader, Term, boxes
from arviz_ic.kernels import Array, Kernel, Record, arrays, mapped, of_observations
from arviz_ic.kernels.fast import chain_sums

# Sizes in array elements
BLOCK = 800_000  # stays near the CPU, yet long enough that threads seldom wait for the GIL
MOST_CELLS = 4096  # in a block; with few draws, the Pareto grids outweigh the block
BUFFER = 128  # NumPy copies shorter rows into a buffer before it broadcasts; spare ours that
PANEL = 8_000_000  # read from disk at once
PIECE = 250_000  # of a panel, inflated by one thread
LARGEST_PANEL = 24_000_000  # if every draw of one chunk's cells is more, go through a spill file


def share(cells: int, samples: int, threads: int, spilled: bool) -> tuple[int, int]:
    """The threads and the block size that keep all scratch space within 44 MB + 9% of the input."""
    budget = 44e6 + 0.09 * 4 * cells * samples  # bytes, as if the input were float32
    # At worst three copies of the draws and a Pareto grid; a spill also holds what it has read.
    per_cell = (38 if spilled else 26) * samples + 2500
    # Threads on smaller blocks than this lose to the GIL all that they gain.
    fewest = max(BLOCK // 2 // samples, LINE)
    threads = max(min(threads, int(budget // (fewest * per_cell))), 1)
    width = min(int(budget // (threads * per_cell)), MOST_CELLS)
    return threads, min(width * samples, max(BLOCK, LINE * samples))


def cell_numbers(term: Term) -> Array:
    return np.arange(term.index.size).reshape(term.index.shape)


def fits_panels(term: Term) -> bool:
    """Whether every draw of a few cells can be had without reading anything twice."""
    values = term.values
    if not isinstance(values, Reader):
        return True
    return not values.by_draws and math.prod(values.shape[:2] + values.chunks[2:]) <= LARGEST_PANEL


def blocks(term: Term, size: int, workers: Workers) -> Iterator[tuple[Array, Array]]:
    """Yield every draw of a few cells, and the numbers of those cells."""
    values, cells = term.values, cell_numbers(term)
    samples = math.prod(values.shape[:2])
    if isinstance(values, Reader):
        thrifty = values.thrifty or values.any_thread
        budget = min(max(samples * cells.size // 40, size), PANEL) if thrifty else PANEL
        for box in boxes(cells.shape, values.chunks[2:], budget // samples):
            yield from _split(_panel(values, box, workers), cells[box], size)
    else:
        yield from _split(values, cells, size)


def _panel(values: Reader, cells: Box, workers: Workers) -> Array:
    """Every draw of some cells. Its pieces queue up behind the blocks of the panel before."""
    if not values.any_thread:
        return values[(slice(None), slice(None), *cells)]
    _keep_freed_memory()
    panel = np.empty((*values.shape[:2], *(edge.stop - edge.start for edge in cells)))

    def fill(samples: Box) -> None:
        panel[samples] = values[(*samples, *cells)]

    pieces = boxes(values.shape[:2], values.chunks[:2], PIECE // panel[0, 0].size)
    list(workers.run(partial(fill, samples) for samples in pieces))
    return panel


def _split(panel: Array, cells: Array, size: int) -> Iterator[tuple[Array, Array]]:
    _keep_freed_memory()
    most = max(size // math.prod(panel.shape[:2]), 1)
    width = most // LINE * LINE or most  # whole cache lines, where they fit
    along_memory = np.argsort(np.abs(panel.strides[2:])).tolist()
    for box in boxes(cells.shape, (1,) * cells.ndim, width, along_memory):
        yield panel[(slice(None), slice(None), *box)], cells[box].ravel()


@cache
def _keep_freed_memory() -> None:
    """glibc hands freed memory back to the system until it has seen a larger array freed.

    Show it one, or every block pays for fresh pages: 40% of the run time.
    """
    np.empty(32_000_000, np.uint8)


def apply(
    kernel: Kernel[Record], values: Array, index: Array
) -> tuple[Record | None, Census | None]:
    """The kernel's sums over the usable ones of (chain, draw, *cells), and a census of the rest."""
    # Kernels let exp underflow and failed Pareto fits turn to NaN on purpose.
    with np.errstate(all="ignore"):
        np.setbufsize(BUFFER)  # for this context only
        cells = by_cell(values, kernel.draws_adjacent)
        sums = chain_sums(cells)
        usable, census = screen(cells, sums, index)
        # Cells are cheap to leave out only where their draws lie side by side.
        if usable.all() or not kernel.draws_adjacent:
            cells[~usable], sums[~usable] = 0.0, 0.0
            return kernel.function(centred(cells, sums)), census
        totals, kept = Totals[Record](usable.size), move_to_front(cells, usable)
        if kept.size:
            totals.add(kernel.function(centred(cells[: kept.size], sums[kept])), kept)
        return totals.record(), census


class Totals(Generic[Record]):
    """Merges the records of some observations into one for all `n`."""

    def __init__(self, n: int) -> None:
        self.n = n
        self.merged: Record | None = None

    def add(self, part: Record | None, index: Array) -> None:
        if part is None:
            return
        if self.merged is None:  # the spare last place takes the cells with index -1
            self.merged = mapped(
                part, lambda x, each: np.zeros(self.n + 1 if each else x.shape, x.dtype)
            )
        for (total, each), (values, _) in zip(arrays(self.merged), arrays(part), strict=True):
            if each:
                total[index] = values
            else:
                total += values

    def record(self) -> Record | None:
        """None if no cell was usable."""
        return None if self.merged is None else of_observations(self.merged, slice(-1))
