"""Cuts a panel into blocks that suit the cache, and deals them out as jobs."""

import math
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import pairwise

import numpy as np

from arviz_ic.engine.terms import Reader, boxes
from arviz_ic.kernels import Array

# Sizes in array elements
BLOCK = 800_000  # stays near the CPU, yet long enough that threads seldom wait for the GIL
FEWEST_CELLS = 10  # in a block, if memory allows; with fewer, most of what is fetched is wasted
MOST_CELLS = 4096  # in a block; with few draws, the Pareto grids outweigh the block
JOB_BLOCKS, JOB_CELLS, JOB_DRAWS = 5, 1000, 100_000  # the most in a job of several blocks

Job = Iterable[tuple[Array, Array]]  # blocks: every draw of a few cells, and those cells' numbers


def share(size: int, samples: int, threads: int, spilled: bool, panels: bool) -> tuple[int, int]:
    """The threads and the block size that keep scratch space within 50 MB + 9% of `size` bytes."""
    budget = 50e6 + 0.09 * size - 8 * samples  # the totals by draw take the rest
    budget -= 18e6 if panels else 0  # with the 14 MB that are spare, that holds a small one
    # At worst three copies of the draws and a Pareto grid; a spill also holds what it has read.
    per_cell = (38 if spilled else 26) * samples + 2500
    # Threads on smaller blocks than this lose all that they gain.
    fewest = max(BLOCK // 2 // samples, 2)
    threads = max(min(threads, int(budget // (fewest * per_cell))), 1)
    width = min(max(int(budget // (threads * per_cell)), 2), MOST_CELLS)
    return threads, min(width * samples, max(BLOCK, FEWEST_CELLS * samples))


def even_width(cells: int, samples: int, size: int, threads: int) -> int:
    """The cells in a block. Threads get equal shares, so that none waits for another at the end."""
    return math.ceil(cells / threads / math.ceil(cells / threads / max(size // samples, 1)))


def jobs(panel: Array | Reader, cells: Array, size: int, threads: int) -> Iterator[Job]:
    """Blocks of about `size` values, given the numbers of the panel's cells."""
    samples = math.prod(panel.shape[:2])
    width = max(size // samples, 1)
    if cells.ndim == 1:
        width = even_width(cells.size, samples, size, threads)
    if isinstance(panel, Reader):
        cover = list(boxes(cells.shape, panel.chunks[2:], width))
    else:
        along_memory = np.argsort(np.abs(panel.strides[2:])).tolist()
        cover = list(boxes(cells.shape, (1,) * cells.ndim, width, along_memory))
    each = min(JOB_BLOCKS, max(JOB_CELLS // width, 1)) if samples <= JOB_DRAWS else 1
    count = min(threads * math.ceil(len(cover) / (threads * each)), len(cover))
    for first, last in pairwise(len(cover) * job // count for job in range(count + 1)):
        yield (
            (panel[(slice(None), slice(None), *box)], cells[box].ravel())
            for box in cover[first:last]
        )


@cache
def keep_freed_memory() -> None:
    """glibc hands freed memory back to the system until it has seen a larger array freed.

    Show it one, or every block pays for fresh pages: 40% of the run time.
    """
    np.empty(32_000_000, np.uint8)
