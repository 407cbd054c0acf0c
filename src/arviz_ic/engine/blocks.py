"""Cuts a term into blocks that suit the cache, and deals them out as jobs."""

import math
from collections.abc import Iterator
from functools import cache, partial
from itertools import chain, pairwise

import numpy as np

from arviz_ic.engine.running import Workers
from arviz_ic.engine.terms import Box, Reader, Term, boxes
from arviz_ic.kernels import Array

# Sizes in array elements
BLOCK = 800_000  # stays near the CPU, yet long enough that threads seldom wait for the GIL
FEWEST_CELLS = 10  # in a block, if memory allows; with fewer, most of what is fetched is wasted
MOST_CELLS = 4096  # in a block; with few draws, the Pareto grids outweigh the block
JOB_BLOCKS, JOB_CELLS, JOB_DRAWS = 5, 1000, 200_000  # the most in a job of several blocks
SMALL_PANEL, PANEL = 3_800_000, 16_000_000  # read from disk at once, from a small and a large file
PIECE = 1_500_000  # of a panel, read by one thread
LARGEST_PANEL = 24_000_000  # if every draw of one chunk's cells is more, go through a spill file

Job = list[tuple[Array, Array]]  # blocks: every draw of a few cells, and the numbers of those cells


def share(cells: int, samples: int, threads: int, spilled: bool, panels: bool) -> tuple[int, int]:
    """The threads and the block size that keep all scratch space within 50 MB + 9% of the input."""
    budget = 50e6 + 0.09 * 4 * cells * samples  # bytes, as if the input were float32
    budget -= 18e6 if panels else 0  # with the 14 MB that are spare, that holds a small one
    # At worst three copies of the draws and a Pareto grid; a spill also holds what it has read.
    per_cell = (38 if spilled else 26) * samples + 2500
    # Threads on smaller blocks than this lose to the GIL all that they gain.
    fewest = max(BLOCK // 2 // samples, FEWEST_CELLS)
    threads = max(min(threads, int(budget // (fewest * per_cell))), 1)
    width = min(int(budget // (threads * per_cell)), MOST_CELLS)
    return threads, min(width * samples, max(BLOCK, FEWEST_CELLS * samples))


def cell_numbers(term: Term) -> Array:
    return np.arange(term.index.size).reshape(term.index.shape)


def fits_panels(term: Term) -> bool:
    """Whether every draw of a few cells can be had without reading anything twice."""
    values = term.values
    if not isinstance(values, Reader):
        return True
    return not values.by_draws and math.prod(values.shape[:2] + values.chunks[2:]) <= LARGEST_PANEL


def rounds(term: Term, size: int, workers: Workers) -> Iterator[Iterator[Job]]:
    """The jobs of a round must be done before the next is asked for, which takes their memory."""
    values, cells = term.values, cell_numbers(term)
    split = partial(_split, size=size, threads=workers.threads)
    if not isinstance(values, Reader):
        yield split(values, cells)
        return
    samples = math.prod(values.shape[:2])

    def cover(budget: int) -> list[Box]:
        return list(boxes(cells.shape, values.chunks[2:], min(budget, PANEL) // samples))

    def read(box: Box) -> Iterator[Job]:
        return split(values[(slice(None), slice(None), *box)], cells[box])

    if values.thrifty:  # small panels, each read while those before it are scored
        yield chain.from_iterable(map(read, cover(max(samples * cells.size // 40, size))))
        return
    # Just under half of the memory allowed, as the netCDF library holds what it reads twice.
    panels = cover(SMALL_PANEL + samples * cells.size // 21)
    if not values.any_thread:
        yield from map(read, panels)
        return
    space: Array = np.empty(samples * cells[panels[0]].size, values.precision)
    for box in panels:
        yield split(_filled(space, values, box, workers), cells[box])


def _filled(space: Array, values: Reader, cells: Box, workers: Workers) -> Array:
    """Every draw of some cells, read by all threads. Fresh memory would cost as much again."""
    _keep_freed_memory()
    shape = (*values.shape[:2], *(edge.stop - edge.start for edge in cells))
    panel = space[: math.prod(shape)].reshape(shape)
    size = min(PIECE, panel.size // workers.threads)
    pieces = boxes(values.shape[:2], values.chunks[:2], size // panel[0, 0].size)
    list(workers.run(partial(values.read_into, (*box, *cells), panel[box]) for box in pieces))
    return panel


def _split(panel: Array, cells: Array, size: int, threads: int) -> Iterator[Job]:
    _keep_freed_memory()
    samples = math.prod(panel.shape[:2])
    width, along_memory = max(size // samples, 1), np.argsort(np.abs(panel.strides[2:])).tolist()
    if cells.ndim == 1:  # equal shares, so that no thread waits for another at the end
        width = math.ceil(cells.size / threads / math.ceil(cells.size / threads / width))
    cover = list(boxes(cells.shape, (1,) * cells.ndim, width, along_memory))
    each = min(JOB_BLOCKS, max(JOB_CELLS // width, 1)) if samples <= JOB_DRAWS else 1
    count = min(threads * math.ceil(len(cover) / (threads * each)), len(cover))
    for first, last in pairwise(len(cover) * job // count for job in range(count + 1)):
        yield [
            (panel[(slice(None), slice(None), *box)], cells[box].ravel())
            for box in cover[first:last]
        ]


@cache
def _keep_freed_memory() -> None:
    """glibc hands freed memory back to the system until it has seen a larger array freed.

    Show it one, or every block pays for fresh pages: 40% of the run time.
    """
    np.empty(32_000_000, np.uint8)
