"""Pairs observed values with log-likelihood cells, and fingerprints them."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from pandas.util import hash_array

from arviz_ic.data.draws import Draws
from arviz_ic.data.layout import Layout, match
from arviz_ic.kernels import Array


@dataclass(frozen=True)
class Observed:
    """For each cell of a variable: a hash of its observed values, and whether it has none."""

    digest: Array
    missing: Array
    integer: bool


def observed_values(variable: Draws, data: xr.Dataset, alone: bool) -> Observed | None:
    """The observed variable of the same name or, as with Stan's log_lik, the only one that fits."""
    if variable.name in data.data_vars:
        return _per_cell(data[variable.name], variable.cells)
    if not alone or not variable.cells.sizes:
        return None
    fitting = [found for array in data.values() if (found := _per_cell(array, variable.cells))]
    return fitting[0] if len(fitting) == 1 else None


def _per_cell(array: xr.DataArray, cells: Layout) -> Observed | None:
    if array.size == 0:
        return None
    # A multivariate outcome has event dims that its log-likelihood lacks.
    events = [dim for dim in array.dims if dim not in cells.sizes]
    if array.ndim - len(events) != len(cells.sizes):
        events = [] if array.size == cells.size else list(array.dims[len(cells.sizes) :])
    places = match(Layout.of(array, without=events), cells)
    if places is None:
        return None
    values, axes = array.values, array.get_axis_num(events)
    missing = pd.isna(values)
    if values.dtype.kind in "biuf":
        with np.errstate(over="ignore"):  # in float32, so that rounding to it changes nothing
            values = values.astype(np.float32) + np.float32(0)
    digest = np.where(missing, 0, hash_array(np.ravel(values)).reshape(array.shape))
    return Observed(
        np.ravel(digest.sum(axis=axes, dtype=np.uint64))[places.ravel()],
        np.ravel(np.all(missing, axis=axes))[places.ravel()],
        array.dtype.kind in "biu",
    )


def fingerprint(digests: Array, layout: Layout, present: Array) -> str:
    """Hashes of the observed values: in order, by label, in any order, and in any grouping.

    A result holds only these, so that sharing it does not share the data.
    """
    keys = np.zeros(layout.shape, np.uint64)
    for axis, dim in enumerate(layout.sizes):
        labels = layout.index(dim).to_numpy()
        if labels.dtype.kind in "Mm":
            labels = labels.astype(f"{labels.dtype.kind}8[us]")
        labels = labels.astype(float) if labels.dtype.kind in "biuf" else labels
        keys += hash_array(labels, categorize=False).reshape(-1, *[1] * (keys.ndim - axis - 1))
    labelled = hash_array(hash_array(keys.ravel()) + digests)
    views = (
        digests[present],
        np.sort(labelled[present]),
        np.sort(digests[present]),
        digests.sum(keepdims=True),
    )
    return " ".join(hashlib.sha256(view.astype("<u8").tobytes()).hexdigest()[:16] for view in views)
