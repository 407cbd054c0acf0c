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


@dataclass(frozen=True, kw_only=True)
class Outcomes:
    """What is known of the observed value behind each cell of a variable."""

    name: str
    guessed: bool  # paired by shape alone, so it never decides which cells count
    digest: Array  # a hash of the cell's values
    missing: Array  # whether they are all NaN
    unscored: int  # observed values that have no cell
    integer: bool  # by type
    whole: bool  # by value


def outcomes(variable: Draws, data: xr.Dataset, alone: bool) -> Outcomes | None:
    """As `paired`, but a log-likelihood must fit the observed variable of its own name."""
    found = paired(variable, data, alone)
    if found is None and variable.name in data.data_vars and data[variable.name].size:
        _refuse_misfit(Layout.of(data[variable.name]), variable)
    return found


def paired(variable: Draws, data: xr.Dataset, alone: bool) -> Outcomes | None:
    """The observed variable of the same name or, as with Stan's log_lik, the only one that fits."""
    if variable.name in data.data_vars:
        return _per_cell(data[variable.name], variable)
    if not alone or not variable.cells.sizes:
        return None
    fitting = [found for array in data.values() if (found := _per_cell(array, variable))]
    return fitting[0] if len(fitting) == 1 else None


def _refuse_misfit(observed: Layout, variable: Draws) -> None:
    cells, name = variable.cells, variable.name
    labelled = [any(map(side.is_labelled, side.sizes)) for side in (observed, cells)]
    if cells.shape == observed.shape[: len(cells.shape)] and not all(labelled):
        return  # only the numbering differs
    shapes = f"has shape {cells.shape}, but its observed values have shape {observed.shape}"
    if cells.size > observed.size and len(cells.shape) > sum(n > 1 for n in observed.shape):
        raise ValueError(
            f"The log-likelihood {name!r} {shapes}. The model broadcast each value against "
            "several predictions, as a mean of shape (n, 1) does against n values. Give the mean "
            "the shape of the data, and fit again."
        )
    fault = "has other labels than its observed values" if cells.shape == observed.shape else shapes
    raise ValueError(
        f"The log-likelihood {name!r} {fault}, so it is not that of the data that were fitted. "
        "For rows that the fit never saw, use azic.holdout. To score some of the fitted rows, "
        "select them in the whole fit, as fit.sel(...) does."
    )


def _per_cell(array: xr.DataArray, variable: Draws) -> Outcomes | None:
    if array.size == 0:
        return None
    cells = variable.cells
    # A multivariate outcome has event dims that its log-likelihood lacks.
    events = [dim for dim in array.dims if dim not in cells.sizes]
    if array.ndim - len(events) != len(cells.sizes):
        events = [] if array.size == cells.size else list(array.dims[len(cells.sizes) :])
    observed = Layout.of(array, without=events)
    places = match(observed, cells)
    if places is None:
        return None
    values, axes = array.values, array.get_axis_num(events)
    missing, numeric = pd.isna(values), values.dtype.kind in "biuf"
    integer = values.dtype.kind in "biu"
    whole = integer or (numeric and bool((missing | (np.floor(values) == values)).all()))
    if numeric:
        with np.errstate(over="ignore"):  # in float32, so that rounding to it changes nothing
            values = values.astype(np.float32) + np.float32(0)
    digest = np.where(missing, 0, hash_array(np.ravel(values)).reshape(array.shape))
    return Outcomes(
        name=str(array.name),
        guessed=str(array.name) != variable.name,
        digest=np.ravel(digest.sum(axis=axes, dtype=np.uint64))[places.ravel()],
        missing=np.ravel(np.all(missing, axis=axes))[places.ravel()],
        unscored=observed.size - cells.size,
        integer=integer,
        whole=whole,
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
