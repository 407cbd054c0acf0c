"""Reads a compressed netCDF variable on any number of threads, where HDF5 would use one."""

import itertools
import math
from contextlib import AbstractContextManager
from typing import Any

import deflate
import numpy as np

from arviz_ic.data.readers.on_disk import OnDisk
from arviz_ic.engine.terms import boxes, room
from arviz_ic.kernels import Array

DEFLATE, SHUFFLE = 1, 2  # HDF5's numbers for its filters
BATCH = 32  # chunks fetched at a time, as taking the lock costs more than fetching a small one
CACHED = 300_000  # values unshuffled at a time, so that they stay near the CPU


class Inflated(OnDisk):
    """The raw values of an h5py dataset. xarray applies fill values and scale factors to them."""

    def __init__(self, dataset: Any, lock: AbstractContextManager[None]) -> None:
        self.shape, self.dtype, self.chunk_shape = dataset.shape, dataset.dtype, dataset.chunks
        self.stored, self.filters, self.lock = dataset.id, filters(dataset), lock

    @staticmethod
    def can_read(dataset: Any) -> bool:
        """Checksums, other filters and chunks that were never written are left to HDF5."""
        if filters(dataset) not in ([DEFLATE], [SHUFFLE, DEFLATE]):
            return False
        edges = zip(dataset.shape, dataset.chunks, strict=True)
        return bool(dataset.id.get_num_chunks() == math.prod(-(-n // edge) for n, edge in edges))

    def read(self, key: tuple[int | slice, ...]) -> Array:
        wanted = [range(n)[k] for n, k in zip(self.shape, key, strict=True)]
        spans = [range(w, w + 1) if isinstance(w, int) else w for w in wanted]
        values = room(tuple(map(len, spans)), self.dtype)
        grid = itertools.product(*map(_overlaps, spans, self.chunk_shape, strict=True))
        while some := [tuple(zip(*axes, strict=True)) for axes in itertools.islice(grid, BATCH)]:
            with self.lock:
                stored = [self.stored.read_direct_chunk(corner) for corner, _, _ in some]
            for (_, in_chunk, in_values), (skipped, data) in zip(some, stored, strict=True):
                self._decode(data, skipped, in_chunk, values[in_values])
        return values.reshape([len(w) for w in wanted if isinstance(w, range)])

    def _decode(self, data: Any, skipped: int, part: tuple[slice, ...], place: Array) -> None:
        """`skipped` has a bit for each filter that HDF5 did not apply to this chunk."""
        applied = [kind for bit, kind in enumerate(self.filters) if not skipped >> bit & 1]
        size = math.prod(self.chunk_shape) * self.dtype.itemsize
        try:
            if DEFLATE in applied:
                data = deflate.zlib_decompress(data, size)
            if SHUFFLE in applied:
                planes = np.frombuffer(data, np.uint8).reshape(place.itemsize, *self.chunk_shape)
                _unshuffle(planes[(slice(None), *part)], place)
            else:
                place[...] = np.frombuffer(data, self.dtype).reshape(self.chunk_shape)[part]
        except (deflate.DeflateError, ValueError) as error:
            raise OSError(str(error)) from error


def filters(dataset: Any) -> list[int]:
    settings = dataset.id.get_create_plist()
    return [settings.get_filter(number)[0] for number in range(settings.get_nfilters())]


def _overlaps(span: range, edge: int) -> list[tuple[int, slice, slice]]:
    """Along one axis, each chunk's start, and the places that it shares with a rising span."""
    found, done = [], 0
    while done < len(span):
        start = span[done] // edge * edge
        inside = range(span[done] - start, min(edge, span.stop - start), span.step)
        here = slice(inside.start, inside.stop, inside.step)
        found.append((start, here, slice(done, done + len(inside))))
        done += len(inside)
    return found


def _unshuffle(planes: Array, place: Array) -> None:
    """Shuffling stores the first byte of every value, then the second, and so on."""
    pairs = place[..., None].view("<u2")  # scattered writes are the cost, so make half as many
    for box in boxes(place.shape, (1,) * place.ndim, CACHED):
        for number in range(len(planes) // 2):
            both = np.left_shift(planes[2 * number + 1][box], 8, dtype=np.uint16)
            both |= planes[2 * number][box]
            pairs[box][..., number] = both
