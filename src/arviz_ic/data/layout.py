"""The dims and labels of a set of cells or observations, and how two such sets correspond."""

import math
import re
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import xarray as xr

from arviz_ic.kernels import Array


@dataclass(frozen=True)
class Layout:
    """`labels` holds the index of each dim that has one, and `coords` all other coordinates."""

    sizes: dict[str, int]
    labels: dict[str, pd.Index] = field(default_factory=dict)
    coords: dict[str, xr.Variable] = field(default_factory=dict)

    @classmethod
    def of(cls, array: xr.DataArray, without: Collection[Hashable] = ()) -> Layout:
        sizes = {str(dim): size for dim, size in array.sizes.items() if dim not in without}
        labels: dict[str, pd.Index] = {}
        coords: dict[str, xr.Variable] = {}
        for name, coord in array.coords.variables.items():
            if not coord.dims or any(dim in without for dim in coord.dims):
                continue
            if coord.dims == (name,):
                labels[str(name)] = plain(coord.to_index())
            else:
                values = plain(pd.Index(coord.values.ravel(), tupleize_cols=False)).to_numpy()
                coords[str(name)] = xr.Variable(map(str, coord.dims), values.reshape(coord.shape))
        return cls(sizes, labels, coords)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.sizes.values())

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def numbers(self) -> Array:
        return np.arange(self.size).reshape(self.shape)

    def without(self, dims: Collection[str]) -> Layout:
        return Layout(
            {dim: size for dim, size in self.sizes.items() if dim not in dims},
            {dim: index for dim, index in self.labels.items() if dim not in dims},
            {name: c for name, c in self.coords.items() if set(c.dims).isdisjoint(dims)},
        )

    def index(self, dim: str) -> pd.Index:
        return self.labels[dim] if dim in self.labels else pd.RangeIndex(self.sizes[dim])

    def same(self, other: Layout) -> bool:
        return list(self.sizes.items()) == list(other.sizes.items()) and all(
            np.array_equal(np.asarray(self.index(dim)), np.asarray(other.index(dim)))
            for dim in self.sizes
        )

    def is_labelled(self, dim: str) -> bool:
        """Whether a dim has labels of its own, rather than a count from 0 or 1."""
        index = self.index(dim)
        if index.dtype.kind not in "iu" or index.empty:
            return True
        ordered = index.is_monotonic_increasing and index.is_unique  # pandas caches both
        return not (ordered and index[0] in (0, 1) and index[-1] - index[0] == len(index) - 1)

    def names(self, cells: Array) -> list[str]:
        """The labels of some cells, as text."""
        if not self.sizes:
            return [""] * len(cells)
        places = zip(self.sizes, np.unravel_index(cells, self.shape), strict=True)
        parts = [self.index(dim)[place].astype(str).tolist() for dim, place in places]
        return [", ".join(map(str, part)) for part in zip(*parts, strict=True)]


def plain(index: pd.Index) -> pd.Index:
    """Labels that netCDF can hold: numbers, dates without a time zone, or else text."""
    if isinstance(index, pd.MultiIndex):
        return pd.Index([", ".join(map(str, label)) for label in index])
    if isinstance(index.dtype, np.dtype) and index.dtype.kind in "biufMm":
        return index
    if index.inferred_type == "string" and not index.hasnans:
        return index
    values = pd.Index(index.tolist(), tupleize_cols=False)  # unpacks categories and objects
    if values.inferred_type == "date":
        return pd.DatetimeIndex(values)
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biufMm":
        return values
    return pd.Index([str(label) for label in values])


def match(source: Layout, target: Layout, prefix: bool = False) -> Array | None:
    """For each cell of `target`, the number of the same cell in `source`; None if they conflict.

    Dims are paired by name, else by their labels, else by position. Cells are paired by label
    where the labels allow it, and by position where one side merely counts. A target that counts
    fewer cells may be any selection, numbered afresh; only `prefix` takes it for the first few.
    """
    if len(source.sizes) != len(target.sizes):
        return source.numbers().reshape(target.shape) if source.size == target.size else None
    dims = _paired_dims(source, target)
    places = []
    for ours, theirs in zip(dims, target.sizes, strict=True):
        place = _places(source, ours, target, theirs)
        shorter = target.sizes[theirs] < source.sizes[ours] and not target.is_labelled(theirs)
        if place is None or (shorter and not prefix):
            return None
        places.append(place)
    numbers = source.numbers().transpose([list(source.sizes).index(dim) for dim in dims])
    return np.asarray(numbers[np.ix_(*places)])


def _paired_dims(source: Layout, target: Layout) -> list[str]:
    if source.sizes.keys() == target.sizes.keys():
        return list(target.sizes)
    if len(source.sizes) > 1 and all(map(target.is_labelled, target.sizes)):
        by_labels = [
            dim
            for wanted in target.sizes
            for dim in source.sizes
            if target.index(wanted).isin(source.index(dim)).all()
        ]
        if sorted(by_labels) == sorted(source.sizes):
            return by_labels
    return list(source.sizes)


def _places(source: Layout, ours: str, target: Layout, theirs: str) -> Array | None:
    have, want = source.index(ours), target.index(theirs)
    if have.equals(want):
        return np.arange(len(want))
    if have.is_unique and want.is_unique and ours in source.labels and theirs in target.labels:
        found = have.get_indexer(want)
        if (found >= 0).all():
            return found
    own_labels = source.is_labelled(ours), target.is_labelled(theirs)
    # Counts from 0 and from 1 are the same cells if a converter made one up; else they are a lag.
    made_up = any(
        dim not in layout.labels or re.search(r"(^|_)dim_\d+$", dim)
        for layout, dim in ((source, ours), (target, theirs))
    )
    if len(have) == len(want) and not all(own_labels) and (any(own_labels) or made_up):
        return np.arange(len(want))
    return None
