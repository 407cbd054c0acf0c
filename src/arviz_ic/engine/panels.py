"""Brings every draw of some cells within reach, so that no chunk is read twice."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from arviz_ic.engine.blocks import even_width
from arviz_ic.engine.running import Workers, progress
from arviz_ic.engine.scratch import Scratch
from arviz_ic.engine.slabs import Slabs
from arviz_ic.engine.terms import Box, Reader, Term, boxes
from arviz_ic.kernels import Array

# Sizes in array elements
SMALL_PANEL, PANEL = 3_800_000, 16_000_000  # held at once, from a small and a large file
DECODING = 3.3  # copies of a chunk that exist while it is decompressed


def panels(term: Term, block: int, workers: Workers) -> Iterator[tuple[Array | Reader, Array]]:
    """Each with the numbers of its cells. The next panel takes the space of this one."""
    values, cells = term.values, term.cell_numbers()
    if not isinstance(values, Reader) or values.thrifty:
        yield values, cells
        return
    samples = math.prod(values.shape[:2])
    # Just under half of the memory allowed, as the netCDF library holds what it reads twice.
    most = min(SMALL_PANEL + samples * cells.size // 21 - 2 * samples, PANEL)
    cover = list(boxes(cells.shape, values.chunks[2:], most // samples))
    size = samples * cells[cover[0]].size
    if size > most and size > block:  # the chunks are too wide
        with Scratch(size * np.dtype(values.precision).itemsize) as scratch:
            for box in cover:
                slabs = Slabs(values, cells[box].size, block, workers.threads, scratch)
                _read(values, box, partial(slabs.copy, values), workers)
                yield slabs.reader, cells[box].ravel()
    elif values.any_thread:
        space: Array = np.empty(size, values.precision)  # fresh memory would cost as much again
        for box in cover:
            panel = space[: samples * cells[box].size].reshape(values.shape[:2] + cells[box].shape)
            _read(values, box, partial(_fill, panel, values), workers)
            yield panel, cells[box]
    else:
        for box in cover:
            yield values[(slice(None), slice(None), *box)], cells[box]


def _fill(panel: Array, values: Reader, piece: Box) -> None:
    values.read_into(piece, panel[piece[:2]])


def _read(values: Reader, cells: Box, take: Callable[[Box], None], workers: Workers) -> None:
    """Take every draw of some cells in pieces of whole chunks, on the threads that may read."""
    spare = 2 * SMALL_PANEL + math.prod(values.shape) // 11  # the memory allowed
    # Pieces grow with the file, or else each would add ever less to each slab.
    piece = min(spare // (3 * workers.threads), PANEL)
    width, samples = math.prod(x.stop - x.start for x in cells), math.prod(values.shape[:2])
    draws = even_width(samples, width, piece, workers.threads)
    jobs = [partial(take, box + cells) for box in boxes(values.shape[:2], values.chunks[:2], draws)]
    at_once = max(spare // (DECODING * math.prod(values.chunks)), 1)
    with progress("Reading", len(jobs), " pieces") as bar:
        for _ in (workers if values.any_thread else Workers()).run(jobs, at_once):
            bar.update()
