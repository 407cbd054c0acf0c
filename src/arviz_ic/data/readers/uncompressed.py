"""Reads parts of rows from an uncompressed netCDF variable, on any thread and with no detour."""

import math
import os
from itertools import repeat
from typing import IO, Any

import numpy as np

from arviz_ic.data.readers.on_disk import OnDisk
from arviz_ic.engine.terms import room
from arviz_ic.kernels import Array


class Rows(OnDisk):
    """The raw values of an h5py dataset. A row is one draw of one chain."""

    def __init__(self, dataset: Any, starts: Array, file: IO[bytes]) -> None:
        self.shape, self.dtype, self.starts, self.file = dataset.shape, dataset.dtype, starts, file
        self.cells = np.arange(math.prod(self.shape[2:])).reshape(self.shape[2:])

    @classmethod
    def of(cls, dataset: Any, file: IO[bytes]) -> Rows | None:
        """None unless each row is written in one piece."""
        shape, chunks = dataset.shape, dataset.chunks or dataset.shape
        if chunks[2:] != shape[2:] or not hasattr(os, "preadv") or dataset.file.userblock_size:
            return None
        row_bytes = dataset.dtype.itemsize * math.prod(shape[2:])
        corners = np.full([-(-n // edge) for n, edge in zip(shape[:2], chunks, strict=False)], -1)

        def note(chunk: Any) -> None:
            first, second = chunk.chunk_offset[:2]
            corners[first // chunks[0], second // chunks[1]] = chunk.byte_offset

        if dataset.chunks:
            dataset.id.chunk_iter(note)
        else:
            corners[...] = dataset.id.get_offset() or -1
        if (corners < 0).any():  # never written
            return None
        first, second = np.ogrid[: shape[0], : shape[1]]
        within = (first % chunks[0]) * chunks[1] + second % chunks[1]
        starts = corners[first // chunks[0], second // chunks[1]] + within * row_bytes
        return cls(dataset, starts, file)

    def read(self, key: tuple[int | slice, ...]) -> Array:
        starts, cells = self.starts[key[:2]], self.cells[key[2:]]
        first, last = (cells.min(), cells.max() + 1) if cells.size else (0, 0)
        together = last - first == cells.size
        values = room(starts.shape + (cells.shape if together else (last - first,)), self.dtype)
        rows = values.reshape(starts.size, last - first)
        offsets = np.ravel(starts + first * self.dtype.itemsize).tolist()
        # All is made ready first: threads that run Python between reads wait for each other.
        # Lists or views that all lived at once would set off the garbage collector.
        buffers = zip(list(rows))
        if sum(map(os.preadv, repeat(self.file.fileno()), buffers, offsets)) != rows.nbytes:
            raise OSError("it is shorter than its header says")
        values = rows if together else rows[:, np.ravel(cells - first)]
        return values.reshape(starts.shape + cells.shape)
