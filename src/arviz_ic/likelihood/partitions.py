"""Sorts the observations into folds, or into time points."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from arviz_ic.data.units import Units, labels_of
from arviz_ic.errors import listing
from arviz_ic.kernels import Array
from arviz_ic.likelihood.choice import as_names
from arviz_ic.likelihood.scan import Scan


def fold_numbers(scan: Scan, folds: Any, rng: np.random.Generator) -> Array:
    """Each present observation's fold, counted from 0."""
    if isinstance(folds, Integral):
        fold = rng.permutation(scan.n) % max(int(folds), 1)
    else:
        fold = pd.factorize(_labels(scan, folds, "folds"), sort=True)[0]
    if fold.max() < 1:
        raise ValueError("folds must put the observations into at least 2 folds.")
    return fold


def time_steps(scan: Scan, dim: str | None) -> Array:
    """Each present observation's time point, counted from 0.

    Dates and numbers give the order. Text labels keep the order in which they come.
    """
    dims = list(scan.units.layout.sizes)
    if dim is None and (len(dims) > 1 or len(scan.observations.likelihood.variables) > 1):
        raise ValueError(
            f"The observations have the dims {listing(dims)}, from several variables or for "
            "several series. Name the dim or coordinate that holds time: dim=..."
        )
    labels = pd.Index(_labels(scan, dim or dims[0], "dim"))
    if dim is None and labels.dtype.kind in "iuf" and not labels.is_monotonic_increasing:
        raise ValueError(
            f"The labels of {dims[0]!r} are not in order, so they may be times or row numbers. If "
            f"they are times, pass dim={dims[0]!r}; or else name a coordinate that holds time."
        )
    numbered = labels.dtype.kind in "iuf" and (dim is not None or labels.is_unique)
    if numbered or labels.dtype.kind in "Mm":
        return pd.factorize(labels, sort=True)[0]
    cells = np.concatenate(scan.units.indexes)
    first = np.unique(cells[cells >= 0], return_index=True)[1]  # groups are stored sorted
    if dim is not None:
        first = pd.Series(first).groupby(labels.to_numpy()).transform("min").to_numpy()
    return pd.factorize(first, sort=True)[0]


def _labels(scan: Scan, given: Any, keyword: str) -> Array:
    """One label for each present observation. Groups also take one label for each of their rows."""
    observations, units = scan.observations, scan.units
    choice, layout = observations.choice, units.layout
    named = isinstance(given, str)
    try:
        if given in layout.sizes if named else np.size(given) == layout.size:
            labels = labels_of(given, layout, observations.fit)[units.present]
            if not pd.isna(labels).any():
                return labels
        variables, sum_dims = observations.likelihood.variables, as_names(choice.get("sum_dims"))
        by_label = Units.of(variables, observations.fit, choice.get("combine"), sum_dims, given)
    except ValueError as error:
        raise ValueError(str(error).replace("group_by", keyword)) from None
    unit, code = np.concatenate(units.indexes), np.concatenate(by_label.indexes)
    codes = pd.Series(code[unit >= 0]).groupby(unit[unit >= 0])
    if (split := codes.nunique().to_numpy() > 1).any():
        raise ValueError(
            f"{keyword} would split the group {units.worst(split, split)}. Give all of a group's "
            "rows one label, or give one label for each group."
        )
    return by_label.layout.index(*by_label.layout.sizes).to_numpy()[codes.first()]
