"""What the engine reads, and how it is cut into boxes."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np

from arviz_ic.kernels import Array

Box = tuple[slice, ...]
_offered: ContextVar[list[Array]] = ContextVar("offered")


@dataclass(frozen=True)
class Reader:
    """An array that is read or computed on demand, most cheaply in whole chunks."""

    read: Callable[[Box], Array]
    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    thrifty: bool = False  # any thread may read a block of it, at no extra cost
    by_draws: bool = False  # computed a batch of draws at a time: only whole chunks will do
    any_thread: bool = False  # threads gain by reading it together
    precision: type = float  # holds its values exactly

    def __getitem__(self, box: Box) -> Array:
        return self.read(box)

    def read_into(self, box: Box, place: Array) -> None:
        """If the source took the place for its `room`, and nothing was decoded, no copy is made."""
        token = _offered.set([place])
        try:
            place[...] = self.read(box)
        finally:
            _offered.reset(token)


def room(shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """An empty array for a source to read into. xarray has no way to hand it one."""
    offered = _offered.get(None)
    if offered and (offered[0].shape, offered[0].dtype) == (shape, dtype):
        return offered.pop()
    return np.empty(shape, dtype)


@dataclass(frozen=True)
class Term:
    """One log-likelihood variable.

    ``values`` is a NumPy array, a dask array or a Reader, shaped (chain, draw, *cells).
    ``index`` gives the observation that each cell is added to, or -1 to leave the cell out.
    """

    values: Any
    index: Array

    def cell_numbers(self) -> Array:
        return np.arange(self.index.size).reshape(self.index.shape)


def boxes(
    shape: Sequence[int], unit: Sequence[int], budget: int, order: Sequence[int] | None = None
) -> Iterator[Box]:
    """Cover an array with boxes of whole units, of about `budget` elements each.

    Boxes grow along the axes in `order`, the last axis first by default.
    """
    size = [min(edge, length) for edge, length in zip(unit, shape, strict=True)]
    for axis in reversed(range(len(shape))) if order is None else order:
        size[axis] = min(size[axis] * max(budget // math.prod(size), 1), shape[axis])
    return itertools.product(
        *(
            [slice(start, min(start + edge, length)) for start in range(0, length, edge)]
            for edge, length in zip(size, shape, strict=True)
        )
    )
