"""Keeps values that are computed by draw in slabs of cells, to be read like a stored array.

Cells that need no summing go this way, which only copies, and not through a `Spill`.
"""

import math
from contextlib import ExitStack

import numpy as np

from arviz_ic.engine.running import progress
from arviz_ic.engine.spill import Scratch
from arviz_ic.engine.terms import Box, Reader, Term, boxes
from arviz_ic.kernels import Array


def in_slabs(terms: list[Term], size: int, cleanup: ExitStack) -> list[Term]:
    """Compute each batch of draws once, for all terms. A slab has about `size` values."""
    stores = [Slabs(term.values, term.index.size, size) for term in terms]
    for store in stores:
        cleanup.enter_context(store.scratch.file)
    batches = [
        (number, box)
        for number, term in enumerate(terms)
        for box in boxes(term.values.shape, term.values.chunks, 0)
    ]
    batches.sort(key=lambda batch: (batch[1][0].start, batch[1][1].start))
    with progress("Computing", len(batches), " batches") as bar:
        for number, box in batches:
            stores[number].write(box[0].start, box[1].start, terms[number].values[box][0])
            bar.update()
    pairs = zip(stores, terms, strict=True)
    return [Term(store.reader, term.index.ravel()) for store, term in pairs]


class Slabs:
    """A file of (chain, draw, cell) arrays, one after another, each for a few adjacent cells."""

    def __init__(self, source: Reader, cells: int, size: int) -> None:
        self.samples = samples = source.shape[:2]
        self.rows, self.dtype = math.prod(samples), np.dtype(source.precision)
        self.width = max(size // self.rows, 1)
        self.scratch = Scratch(self.dtype.itemsize * self.rows * cells)
        self.reader = Reader(self._read, (*samples, cells), (*samples, self.width), thrifty=True)

    def write(self, chain: int, draw: int, values: Array) -> None:
        row, values = chain * self.samples[1] + draw, values.reshape(len(values), -1)
        for start in range(0, values.shape[1], self.width):
            part = np.ascontiguousarray(values[:, start : start + self.width], self.dtype)
            self.scratch.write(part.itemsize * (start * self.rows + row * part.shape[1]), part)

    def _read(self, box: Box) -> Array:
        slabs = []
        for start in range(box[2].start, box[2].stop, self.width):
            slab = np.empty((*self.samples, min(self.width, box[2].stop - start)), self.dtype)
            self.scratch.file.seek(slab.itemsize * start * self.rows)
            self.scratch.file.readinto(slab.data.cast("B"))
            slabs.append(slab)
        return slabs[0] if len(slabs) == 1 else np.concatenate(slabs, axis=2)
