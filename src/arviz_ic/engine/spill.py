"""Turns cells that need summing into an array that is read by observation."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from arviz_ic.engine.census import Census
from arviz_ic.engine.scratch import Scratch
from arviz_ic.engine.summation import Assembly, Summation, add_piece
from arviz_ic.engine.terms import Box, Reader, Term, boxes
from arviz_ic.kernels import Array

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


class Spill:
    """The tiles' sums, one after another in a scratch file."""

    def __init__(self, tiles: list[Tile], shape: tuple[int, int, int]) -> None:
        self.tiles, self.assembly = tiles, Assembly([tile.summation for tile in tiles])
        self.reader = Reader(self._read, shape, (*shape[:2], 1), thrifty=True)
        end = 0
        for tile in tiles:
            tile.offset = end
            end += 8 * math.prod(tile.samples) * tile.summation.observations.size
        self.scratch = Scratch(end)

    def _read(self, box: Box) -> Array:
        start, stop = box[2].start, box[2].stop
        panel = np.zeros((*self.reader.shape[:2], stop - start))
        for number, rows, places in self.assembly.pieces(start, stop):
            tile = self.tiles[number]
            sums = np.empty((rows.stop - rows.start, *tile.samples))
            self.scratch.read(tile.offset + rows.start * sums[0].nbytes, sums)
            add_piece(panel[tile.box[:2]], places, sums)
        return panel
