"""Sums cells into observations, and turns arrays stored by draw into arrays read by observation."""

import errno
import math
import shutil
import tempfile
from dataclasses import dataclass
from typing import IO

import numpy as np
from scipy import sparse

from arviz_ic.engine.census import Census, screen
from arviz_ic.engine.gather import by_cell
from arviz_ic.engine.terms import Box, Reader, Term, boxes
from arviz_ic.kernels import Array
from arviz_ic.kernels.moments import chain_sums

IN_MEMORY = 16_000_000  # bytes; a larger spill moves to a temporary file
TILE = 400_000  # elements
TILE_DRAWS = 32  # the fewer, the more cells are summed before anything is written


class Summation:
    """Adds some cells into the observations that they belong to."""

    def __init__(self, index: Array) -> None:
        self.index = index.ravel()
        (cells,) = np.nonzero(self.index >= 0)
        self.observations, rows = np.unique(self.index[cells], return_inverse=True)
        shape = (self.observations.size, self.index.size)
        self.matrix = sparse.csr_array((np.ones(cells.size), (rows, cells)), shape=shape)

    def __call__(self, values: Array) -> tuple[Array, Census | None]:
        cells = by_cell(values, draws_adjacent=True)
        with np.errstate(all="ignore"):
            usable, census = screen(cells, chain_sums(cells), self.index)
        cells[~usable] = 0.0
        sums = self.matrix @ cells.reshape(len(cells), -1)
        return sums.reshape(-1, *cells.shape[1:]), census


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


def tiles(terms: list[Term], size: int) -> list[Tile]:
    """Cover the terms with tiles of whole chunks and about `size` elements, in draw order."""
    found = []
    for number, term in enumerate(terms):
        values = term.values
        if isinstance(values, Reader):
            cover = boxes(values.shape, values.chunks, 0 if values.by_draws else 2 * size)
        else:
            cover = boxes(values.shape, (1, TILE_DRAWS) + (1,) * term.index.ndim, size)
        summations: dict[tuple[int, ...], Summation] = {}
        for box in cover:
            corner = tuple(edge.start for edge in box[2:])
            if corner not in summations:
                summations[corner] = Summation(term.index[box[2:]])
            found.append(Tile(number, box, summations[corner]))
    return sorted(found, key=lambda tile: (tile.box[0].start, tile.box[1].start))


class Spill:
    """The tiles' sums, in a file that has no name and so vanishes however the process ends."""

    def __init__(self, tiles: list[Tile], shape: tuple[int, int, int]) -> None:
        self.tiles = [tile for tile in tiles if tile.summation.observations.size]
        self.ranges = np.array([tile.summation.observations[[0, -1]] for tile in self.tiles])
        self.reader = Reader(self._read, shape, (*shape[:2], 1), thrifty=True)
        self.bytes = sum(8 * math.prod(t.samples) * t.summation.observations.size for t in tiles)
        if self.bytes > IN_MEMORY and self.bytes > shutil.disk_usage(tempfile.gettempdir()).free:
            raise self._disk_full()
        self.file: IO[bytes] = tempfile.SpooledTemporaryFile(IN_MEMORY, buffering=0)  # noqa: SIM115

    def write(self, tile: Tile, sums: Array) -> None:
        tile.offset = self.file.tell()
        try:
            self.file.write(sums.data)
        except OSError as error:
            raise self._disk_full() from error
        if self.file.tell() != tile.offset + sums.nbytes:
            raise self._disk_full()

    def _read(self, box: Box) -> Array:
        start, stop = box[2].start, box[2].stop
        panel = np.zeros((*self.reader.shape[:2], stop - start))
        for number in np.flatnonzero((self.ranges[:, 0] < stop) & (self.ranges[:, 1] >= start)):
            tile = self.tiles[number]
            observations, row = tile.summation.observations, 8 * math.prod(tile.samples)
            first, last = observations.searchsorted((start, stop))
            self.file.seek(tile.offset + first * row)
            sums = np.frombuffer(self.file.read((last - first) * row)).reshape(-1, *tile.samples)
            places = (
                slice(None) if last - first == stop - start else observations[first:last] - start
            )
            panel[(*tile.box[:2], places)] += sums.transpose(1, 2, 0)
        return panel

    def _disk_full(self) -> OSError:
        return OSError(
            errno.ENOSPC,
            f"Scoring this fit needs {self.bytes / 1e9:.2g} GB of temporary space, and "
            f"{tempfile.gettempdir()} does not have it. Free some space there, or set the "
            "environment variable TMPDIR to a folder on a larger disk.",
        )
