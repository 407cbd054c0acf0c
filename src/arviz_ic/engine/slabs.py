"""Keeps values that come by draw in slabs of cells, to be read a block at a time.

Cells that need no summing go this way, which only copies, and not through a `Spill`.
"""

import math
from collections.abc import Iterator
from contextlib import ExitStack

import numpy as np

from arviz_ic.engine import blocks
from arviz_ic.engine.running import progress
from arviz_ic.engine.scratch import Scratch
from arviz_ic.engine.terms import Box, Reader, Term, boxes
from arviz_ic.kernels import Array


def in_slabs(terms: list[Term], size: int, threads: int, cleanup: ExitStack) -> list[Term]:
    """Compute each batch of draws once, for all terms. A slab has about `size` values."""
    stores = []
    for term in terms:
        scratch = Scratch(math.prod(term.values.shape) * np.dtype(term.values.precision).itemsize)
        cleanup.enter_context(scratch)
        stores.append(Slabs(term.values, term.index.size, size, threads, scratch))
    batches = [
        (number, box)
        for number, term in enumerate(terms)
        for box in boxes(term.values.shape, term.values.chunks, 0)
    ]
    batches.sort(key=lambda batch: (batch[1][0].start, batch[1][1].start))
    with progress("Computing", len(batches), " batches") as bar:
        for number, box in batches:
            stores[number].copy(terms[number].values, box)
            bar.update()
    pairs = zip(stores, terms, strict=True)
    return [Term(store.reader, term.index.ravel()) for store, term in pairs]


def by_column(values: Reader) -> Iterator[Array]:
    """Every draw of one cell after another, from one pass over the (chain, draw, cell) values."""
    if not (cells := values.shape[2]):
        return
    with Scratch(math.prod(values.shape) * np.dtype(values.precision).itemsize) as scratch:
        slabs = Slabs(values, cells, blocks.BLOCK, 1, scratch)
        for box in boxes(values.shape, values.chunks, 0):
            slabs.copy(values, box)
        for box in boxes(values.shape, slabs.reader.chunks, 0):
            yield from slabs.reader[box].reshape(slabs.rows, -1).T.copy()


class Slabs:
    """A file of (chain, draw, cell) arrays, one after another, each for a few adjacent cells."""

    def __init__(
        self, source: Reader, cells: int, size: int, threads: int, scratch: Scratch
    ) -> None:
        self.samples = samples = source.shape[:2]
        self.rows, self.dtype, self.scratch = math.prod(samples), source.precision, scratch
        self.width = blocks.even_width(cells, self.rows, size, threads)
        self.reader = Reader(self._read, (*samples, cells), (*samples, self.width), thrifty=True)

    def copy(self, source: Reader, box: Box) -> None:
        """The box has some draws of all the cells that are kept here."""
        for chain, values in enumerate(source[box], box[0].start):
            row, rows = chain * self.samples[1] + box[1].start, values.reshape(len(values), -1)
            for start in range(0, rows.shape[1], self.width):
                part: Array = np.ascontiguousarray(rows[:, start : start + self.width], self.dtype)
                self.scratch.write(part.itemsize * (start * self.rows + row * part.shape[1]), part)

    def _read(self, box: Box) -> Array:
        slabs = []
        for start in range(box[2].start, box[2].stop, self.width):
            slab: Array = np.empty(
                (*self.samples, min(self.width, box[2].stop - start)), self.dtype
            )
            slabs.append(self.scratch.read(slab.itemsize * start * self.rows, slab))
        return slabs[0] if len(slabs) == 1 else np.concatenate(slabs, axis=2)
