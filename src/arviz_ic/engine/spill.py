"""Turns arrays that are stored by draw, or need summing, into arrays read by observation."""

import errno
import math
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from arviz_ic.engine.census import Census
from arviz_ic.engine.summation import Assembly, Summation, add_piece
from arviz_ic.engine.terms import Box, Reader, Term, boxes
from arviz_ic.kernels import Array

IN_MEMORY = 16_000_000  # bytes; a larger spill moves to a temporary file
TILE = 800_000  # elements
TILE_DRAWS = 36  # the fewer, the more cells are summed before anything is written


@dataclass
class Tile:
    """Some draws of some cells, and where their sums lie in the spill file."""

    term: int
    box: Box
    summation: Summation
    offset: int = 0

    @property
    def samples(self) -> tuple[int, ...]:
        return tuple(edge.stop - edge.start for edge in self.box[:2])

    def job(self, values: Any) -> Callable[[], tuple[Array, Census | None]]:
        """The summing, for any thread to do. It takes in the reading too where that is safe."""
        if isinstance(values, Reader) and values.any_thread:
            return lambda: self.summation(values[self.box])
        return partial(self.summation, values[self.box])


def tiles(terms: list[Term], size: int) -> list[Tile]:
    """Cover the terms with tiles of whole chunks and about `size` elements, in draw order."""
    found = []
    for number, term in enumerate(terms):
        values = term.values
        if isinstance(values, Reader):
            cover = boxes(values.shape, values.chunks, 0 if values.by_draws else size)
        else:
            cover = boxes(values.shape, (1, TILE_DRAWS) + (1,) * term.index.ndim, size)
        summations: dict[tuple[int, ...], Summation] = {}
        for box in cover:
            corner = tuple(edge.start for edge in box[2:])
            if corner not in summations:
                summations[corner] = Summation(term.index[box[2:]])
            found.append(Tile(number, box, summations[corner]))
    return sorted(found, key=lambda tile: (tile.box[0].start, tile.box[1].start))


class Scratch:
    """A file that has no name, and so vanishes however the process ends."""

    def __init__(self, size: int) -> None:
        self.bytes = size
        if size > IN_MEMORY and size > shutil.disk_usage(tempfile.gettempdir()).free:
            raise self._disk_full()
        self.file = tempfile.SpooledTemporaryFile(IN_MEMORY, buffering=0)  # noqa: SIM115

    def write(self, offset: int, values: Array) -> None:
        try:
            if self.bytes > IN_MEMORY:  # before a jump ahead fills the memory with zeros
                self.file.rollover()
            self.file.seek(offset)
            self.file.write(values.data)
        except OSError as error:
            raise self._disk_full() from error
        if self.file.tell() != offset + values.nbytes:
            raise self._disk_full()

    def _disk_full(self) -> OSError:
        return OSError(
            errno.ENOSPC,
            f"Scoring this fit needs {self.bytes / 1e9:.2g} GB of temporary space, and "
            f"{tempfile.gettempdir()} does not have it. Free some space there, or set the "
            "environment variable TMPDIR to a folder on a larger disk.",
        )


class Spill:
    """The tiles' sums, one after another in a scratch file."""

    def __init__(self, tiles: list[Tile], shape: tuple[int, int, int]) -> None:
        self.tiles, self.assembly = tiles, Assembly([tile.summation for tile in tiles])
        self.reader = Reader(self._read, shape, (*shape[:2], 1), thrifty=True)
        values = sum(math.prod(t.samples) * t.summation.observations.size for t in tiles)
        self.scratch = Scratch(8 * values)
        self.file = self.scratch.file

    def write(self, tile: Tile, sums: Array) -> None:
        tile.offset = self.file.tell()
        self.scratch.write(tile.offset, sums)

    def _read(self, box: Box) -> Array:
        start, stop = box[2].start, box[2].stop
        panel = np.zeros((*self.reader.shape[:2], stop - start))
        for number, rows, places in self.assembly.pieces(start, stop):
            tile = self.tiles[number]
            row_bytes = 8 * math.prod(tile.samples)
            self.file.seek(tile.offset + rows.start * row_bytes)
            sums = np.frombuffer(self.file.read((rows.stop - rows.start) * row_bytes))
            add_piece(panel[tile.box[:2]], places, sums.reshape(-1, *tile.samples))
        return panel
